"""NumPy's indexing routines: functions that find, pick or overwrite elements."""

from __future__ import annotations

import operator
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from pyocl._engines.base import BOOL, INT64, Expression, Shape, View, element, formula, scalar
from pyocl._engines.elementwise import assign, copied, dense, evaluated, reshaped
from pyocl._engines.indexing import (
    Flag,
    as_positions,
    check_range,
    run_numbers,
    true_positions,
    unravelled,
)
from pyocl._engines.scan import prefix_sums
from pyocl.array._base import (
    Array,
    array_of,
    as_mask,
    as_view,
    as_views,
    container_of,
    delivered,
    download,
    flattened,
    stream_among,
    view_from,
    view_of,
    with_axes,
    writable,
)
from pyocl.array._indexing.keys import index_entry
from pyocl.array._indexing.selection import Choice, Selection, along_axis
from pyocl.array._indexing.subscripts import converted, store_selected, store_where
from pyocl.array._manipulation import tile
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "argwhere",
    "compress",
    "copyto",
    "fill_diagonal",
    "flatnonzero",
    "ix_",
    "nonzero",
    "put_along_axis",
    "repeat",
    "take",
    "take_along_axis",
]

_INTO_RANGE = {"wrap": "given % extent", "clip": "clamp(given, 0L, extent - 1)"}


def take(
    a: Array | ArrayLike,
    indices: Array | ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Array:
    """Return the elements at ``indices`` along ``axis``, or in the flattened array.

    Waits to check indices that are on the device, unless ``mode`` is "wrap" or "clip".
    """
    if mode != "raise" and mode not in _INTO_RANGE:
        raise InvalidValue(f'take(): mode is "raise", "wrap" or "clip", not {mode!r}')
    view, axis = _along(as_view("take()", a, stream_among(indices)), axis)
    chosen = _indices(view, indices)
    if chosen.dtype == BOOL:
        chosen = copied(chosen, INT64) if isinstance(chosen, View) else chosen.astype(INT64)
    is_trusted = mode != "raise" and view.shape[axis] > 0
    if is_trusted:
        given = chosen if isinstance(chosen, View) else as_view("take()", chosen, view.stream)
        inside = formula(_INTO_RANGE[mode], INT64, given=element(0, INT64), extent=scalar(1, INT64))
        operands = dense(given, INT64), view.shape[axis]
        chosen = evaluated(Expression(inside, operands, given.shape, view.stream))
    return delivered("take()", along_axis(view, chosen, axis, is_trusted=is_trusted).read(), out)


def take_along_axis(
    arr: Array | ArrayLike, indices: Array | ArrayLike, axis: int | None = -1
) -> Array:
    """Return, from each line along ``axis``, the elements at the matching line of ``indices``.

    Waits to check indices that are on the device.
    """
    view, axis = _along(as_view("take_along_axis()", arr, stream_among(indices)), axis)
    return array_of(_lines("take_along_axis()", view, indices, axis).read())


def put_along_axis(
    arr: Array, indices: Array | ArrayLike, values: Array | ArrayLike, axis: int | None
) -> None:
    """Store ``values`` where `take_along_axis` would read. The last of repeated indices wins.

    Waits to check indices that are on the device.
    """
    target = writable("put_along_axis()", "arr", arr)
    view, axis = _along(target, axis)
    store_selected(_lines("put_along_axis()", view, indices, axis), converted(view, values), view)
    if view.block is not target.block:
        assign(target, reshaped(view, target.shape))


def repeat(
    a: Array | ArrayLike, repeats: int | Array | ArrayLike, axis: int | None = None
) -> Array:
    """Repeat each element along ``axis``, or of the flattened array.

    ``repeats`` is one count, or one for each element. Waits unless it is a single host number.
    """
    view, axis = _along(as_view("repeat()", a, stream_among(repeats)), axis)
    extent = view.shape[axis]
    try:
        counts = _indices(view, repeats)
    except IndexError:
        raise ArgumentError("repeat(): 'repeats' must be integers; use astype()") from None
    if len(counts.shape) > 1 or counts.size not in (1, extent):
        raise InvalidValue(
            f"repeat(): 'repeats' has shape {counts.shape}; pass one count, or {extent} of them"
        )
    if counts.size == 1:
        count = int((download(counts) if isinstance(counts, View) else counts).item())
        return array_of(_repeated_evenly(view, count, axis))
    if not isinstance(counts, View):
        counts = as_view("repeat()", counts, view.stream)
    return array_of(along_axis(view, _sources(counts), axis, is_trusted=True).read())


def compress(
    condition: Array | ArrayLike,
    a: Array | ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
) -> Array:
    """Return the slices along ``axis``, or the elements, where ``condition`` holds. Waits."""
    mask, view = as_views("compress()", condition=condition, a=a)
    if len(mask.shape) != 1:
        raise InvalidValue(f"compress(): 'condition' has shape {mask.shape}; pass a 1-d array")
    view, axis = _along(view, axis)
    chosen = true_positions(dense(mask, BOOL))
    is_trusted = mask.size <= view.shape[axis]
    return delivered(
        "compress()", along_axis(view, chosen, axis, is_trusted=is_trusted).read(), out
    )


def ix_(*sequences: Array | ArrayLike) -> tuple[Array, ...]:
    """Return indices that select every combination of 1-d ones. Waits if any is a mask."""
    if not sequences:
        return ()
    named = {f"sequences[{axis}]": each for axis, each in enumerate(sequences)}
    indices = []
    for axis, view in enumerate(as_views("ix_()", **named)):
        if len(view.shape) != 1:
            raise InvalidValue(f"ix_(): argument {axis} has shape {view.shape}; pass 1-d arrays")
        if view.dtype == BOOL:
            view = true_positions(view)
        elif not (view.size or hasattr(sequences[axis], "dtype")):
            view = View.empty(view.stream, INT64, (0,))
        shape = tuple(view.size if at == axis else 1 for at in range(len(sequences)))
        indices.append(array_of(reshaped(view, shape)))
    return tuple(indices)


def _along(view: View, axis: int | None) -> tuple[View, int]:
    if axis is None or not view.shape:
        view, axis = flattened(view), axis or 0
    return view, normalize_axis_index(operator.index(axis), len(view.shape))


def _indices(view: View, indices: object) -> Any:
    entry = index_entry(view, indices)
    return index_entry(view, np.asarray(entry)) if isinstance(entry, int) else entry


def _lines(function: str, view: View, indices: object, axis: int) -> Selection:
    chosen = _indices(view, indices)
    if chosen.dtype == BOOL:
        raise IndexError(f"{function}: 'indices' must be integers, not booleans; use x[mask]")
    if len(chosen.shape) != len(view.shape):
        raise InvalidValue(
            f"{function}: 'indices' has shape {chosen.shape}, but needs {len(view.shape)} axes, "
            "as the array has; add them with None"
        )
    firsts = (*view.shape[:axis], 1, *view.shape[axis + 1 :])
    try:
        shape = np.broadcast_shapes(firsts, chosen.shape)
    except ValueError:
        raise IndexError(
            f"{function}: 'indices' has shape {chosen.shape}, which does not match the array's "
            f"{view.shape} outside axis {axis}"
        ) from None
    table = with_axes(view, axis, (1,), replacing=1).broadcast(shape)
    return Selection(table, [Choice(chosen, view.shape[axis], view.strides[axis], axis)], shape)


def _repeated_evenly(view: View, count: int, axis: int) -> View:
    if count < 0:
        raise InvalidValue(f"repeat(): a count must not be negative, but one is {count}")
    before, extent, after = view.shape[:axis], view.shape[axis], view.shape[axis + 1 :]
    repeated = copied(with_axes(view, axis + 1, (count,)))
    return reshaped(repeated, (*before, extent * count, *after))


def _sources(counts: View) -> View:
    """Return each element's position as often as it is to be repeated."""
    if not counts.size:
        return View.empty(counts.stream, INT64, (0,))
    # Within this bound, the sum cannot overflow.
    flag, most = Flag(counts.stream), (2**63 - 1) // counts.size
    check_range(as_positions(counts), 0, most, flag.word)
    ends = prefix_sums(counts, INT64, inclusive=True)
    if flag.is_set():
        host = download(counts)
        worst = host.min() if host.min() < 0 else host.max()
        raise InvalidValue(f"repeat(): a count must not be negative or huge, but one is {worst}")
    total = download(ends.rearranged((), (), ends.offset + ends.nbytes - INT64.itemsize))
    return run_numbers(ends, int(total))


def nonzero(a: Array | ArrayLike) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero. Waits for the count."""
    view = as_view("nonzero()", a)
    if not view.shape:
        raise InvalidValue("nonzero(): a 0-d array has no indices; pass a.reshape(1)")
    positions = _nonzero_positions("nonzero()", view)
    if len(view.shape) == 1:
        return (array_of(positions),)
    indices = [View.empty(view.stream, INT64, positions.shape) for _ in view.shape]
    _unravel(positions, view.shape, indices)
    return tuple(map(array_of, indices))


def flatnonzero(a: Array | ArrayLike) -> Array:
    """Return the positions in C order of the elements that are not zero. Waits for the count."""
    return array_of(_nonzero_positions("flatnonzero()", as_view("flatnonzero()", a)))


def argwhere(a: Array | ArrayLike) -> Array:
    """Return a row of indices for each element that is not zero. Waits for the count."""
    view = as_view("argwhere()", a)
    positions = _nonzero_positions("argwhere()", view)
    table = View.empty(view.stream, INT64, (positions.size, len(view.shape)))
    row, cell = table.strides
    columns = [table.rearranged(positions.shape, (row,), n * cell) for n in range(len(view.shape))]
    _unravel(positions, view.shape, columns)
    return array_of(table)


def _nonzero_positions(function: str, view: View) -> View:
    if view.dtype.kind == "V":
        raise ArgumentError(f"{function}: structs are neither true nor false; pass numbers")
    return true_positions(view)


def _unravel(positions: View, shape: Shape, indices: list[View]) -> None:
    if not positions.size:
        return
    step = 1
    for extent, target in zip(shape[::-1], indices[::-1], strict=True):
        unravelled(positions, step, extent, target)
        step *= extent


def copyto(
    dst: Array, src: Array | ArrayLike, casting: Any = "same_kind", where: Array | ArrayLike = True
) -> None:
    """Store ``src`` in the elements of ``dst`` where ``where`` holds. Both are broadcast."""
    if isinstance(dst, np.ndarray):
        mask_text = "" if where is True else ", where=xp.asnumpy(where)"
        raise ArgumentError(
            f"copyto: 'dst' is a NumPy array; write np.copyto(dst, src.get(){mask_text})"
        )
    target = writable("copyto", "dst", dst)
    if type(src) in (int, float, complex):
        source = np.result_type(target.dtype, src)
    else:
        src = container_of(as_view("copyto", src, target.stream))
        source = src.dtype
    if not np.can_cast(source, target.dtype, casting):
        raise ArgumentError(
            f"copyto: casting={casting!r} does not allow {source} to {target.dtype}; "
            "convert 'src' with astype()"
        )
    if where is True:
        dst.set(src)
    else:
        mask = view_of(as_mask("copyto", where, target))
        store_where(target, converted(target, src, checks_range=True), mask)


def fill_diagonal(a: Array, val: Array | ArrayLike, wrap: bool = False) -> None:
    """Store ``val``, repeated or cut to fit, where all the indices of ``a`` are equal."""
    view = writable("fill_diagonal", "a", a)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise InvalidValue(
            f"fill_diagonal needs a matrix, or more axes of one length, not shape {a.shape}"
        )
    line = array_of(view.rearranged((min(a.shape),), (sum(a.strides),), view.offset))
    values = array_of(view_from(val, a.dtype, view.stream)).ravel()
    rows, columns = a.shape[:2]
    # A wrapped diagonal starts again after a gap of one row.
    blocks, rest = divmod(rows, columns + 1) if wrap else (0, line.size)
    count = blocks * columns + rest
    if 0 < values.size < count and (blocks or values.size > 1):
        values = tile(values, -(-count // values.size))
    if values.size and blocks:
        steps = ((columns + 1) * a.strides[0], sum(a.strides))
        whole = array_of(view.rearranged((blocks, columns), steps, view.offset))
        values = values[:count].copy()  # they may be a part of `a`
        whole.set(values[: whole.size].reshape(whole.shape))
        fill_diagonal(a[rows - rest :], values[whole.size :])
    elif values.size:
        line.set(values[: line.size])
