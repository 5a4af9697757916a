"""Functions that assemble a new array from copies of others, or of their parts."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from pyocl._engines.base import Shape, View, planned
from pyocl._engines.elementwise import copied, deferred_roll, reshaped, store
from pyocl.array._base import (
    Array,
    Casting,
    along,
    array_of,
    array_shape,
    as_view,
    as_views,
    check_cast,
    container_of,
    default_dtype,
    delivered,
    element_dtype,
    integers,
    view_of,
)
from pyocl.array._manipulation.shapes import atleast_1d, atleast_2d, atleast_3d, expand_dims
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "append",
    "block",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "roll",
    "row_stack",
    "stack",
    "tile",
    "vstack",
]

Arrays = Iterable[Array | ArrayLike]


@planned
def concat(
    arrays: Arrays,
    /,
    axis: int | None = 0,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Join arrays along an existing axis, or with ``axis=None`` flattened."""
    if axis is None and np.iterable(arrays):
        arrays = _with_typed_numbers(
            list(arrays), getattr(out, "dtype", None) if dtype is None else dtype
        )
    views = [view_of(each) for each in _gathered("concat", arrays)]
    if out is not None and dtype is not None:
        raise ArgumentError("concat: 'out' has a dtype of its own; drop dtype=")
    first, dtypes = views[0], {view.dtype for view in views}
    if dtype is None:
        dtype = default_dtype(np.result_type(*dtypes), first.stream) if out is None else out.dtype
    element = element_dtype(dtype, first.stream)
    for each in dtypes:
        if not np.can_cast(each, element, casting):
            raise ArgumentError(
                f"concat: casting={casting!r} does not allow {each} to {element}; use astype()"
            )
        check_cast(each, element)
    if axis is None:
        lengths, at, shape = [view.size for view in views], 0, [0]
    else:
        if not first.shape:
            raise InvalidValue("concat: a 0-d array has no axis to join along; use stack")
        at, shape = normalize_axis_index(axis, len(first.shape)), list(first.shape)
        for n, view in enumerate(views):
            others = view.shape[:at] + view.shape[at + 1 :]
            if len(view.shape) != len(shape) or others != first.shape[:at] + first.shape[at + 1 :]:
                raise InvalidValue(
                    f"concat: array {n} has shape {view.shape} and array 0 has {first.shape}, "
                    f"but they may differ only along axis {at}"
                )
        lengths = [view.shape[at] for view in views]
    edges = [0, *itertools.accumulate(lengths)]
    shape[at] = edges[-1]
    result = View.empty(first.stream, element, tuple(shape))
    for view, (start, stop) in zip(views, itertools.pairwise(edges), strict=True):
        part = along(result, at, start, stop)
        # Or else a pending view would become a copy of its part, which the next write computes.
        store(reshaped(part, view.shape) if axis is None else part, (), view, is_private=True)
    return delivered("concat", result, out)


concatenate = concat


@planned
def stack(
    arrays: Arrays,
    axis: int = 0,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Join arrays of one shape along a new axis."""
    parts = _gathered("stack", arrays)
    for n, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InvalidValue(
                f"stack: array {n} has shape {part.shape}, but array 0 has {parts[0].shape}"
            )
    return concat(
        [expand_dims(part, axis) for part in parts], axis, out, dtype=dtype, casting=casting
    )


@planned
def hstack(tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind") -> Array:
    """Join vectors end to end, or matrices side by side."""
    parts = [atleast_1d(each) for each in _gathered("hstack", tup)]
    return concat(parts, int(parts[0].ndim > 1), dtype=dtype, casting=casting)


@planned
def vstack(tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind") -> Array:
    """Join rows or matrices, one below the other."""
    return concat(map(atleast_2d, _gathered("vstack", tup)), dtype=dtype, casting=casting)


row_stack = vstack


@planned
def dstack(tup: Arrays) -> Array:
    """Join arrays along the third axis."""
    return concat(map(atleast_3d, _gathered("dstack", tup)), 2)


@planned
def block(arrays: Any) -> Array:
    """Join nested lists of blocks: the innermost along the last axis, and so on outwards."""
    leaves, depth = [arrays], 0
    while all(type(each) is list and each for each in leaves):
        leaves, depth = [*itertools.chain(*leaves)], depth + 1
    if any(isinstance(each, tuple) for each in leaves):
        raise ArgumentError("block: only lists arrange blocks; replace the tuple with a list")
    if any(isinstance(each, list) for each in leaves):
        raise InvalidValue("block: the lists must be nested equally deep, and none may be empty")
    parts = _gathered("block", leaves)
    rank = max(depth, *(part.ndim for part in parts))
    blocks = (part.reshape((1,) * (rank - part.ndim) + part.shape) for part in parts)

    def joined(level: Any, axis: int) -> Array:
        return concat([joined(each, axis + 1) for each in level], axis) if axis else next(blocks)

    return joined(arrays, -depth) if depth else array_of(copied(view_of(parts[0])))


@planned
def column_stack(tup: Arrays) -> Array:
    """Join columns or matrices side by side."""
    parts = _gathered("column_stack", tup)
    return concat([part if part.ndim > 1 else atleast_2d(part).T for part in parts], 1)


@planned
def append(arr: Array | ArrayLike, values: Array | ArrayLike, axis: int | None = None) -> Array:
    """Return a copy with ``values`` at the end of ``axis``, or of the flattened array."""
    return concat(_gathered("append", [arr, values]), axis)


def roll(
    a: Array | ArrayLike, shift: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Array:
    """Return a copy with the elements moved round by ``shift``, by default in flattened order."""
    view = as_view("roll", a)
    if axis is None and len(view.shape) != 1:
        return roll(array_of(view).reshape(-1), shift, 0).reshape(view.shape)
    axis = 0 if axis is None else axis
    axes = (axis,) if type(axis) is int else integers("axis", axis)
    shifts = (shift,) if type(shift) is int else integers("shift", shift)
    return array_of(deferred_roll(view, _shifts_by_axis(shifts, axes, view.shape)))


@lru_cache(maxsize=1024)
def _shifts_by_axis(shifts: Shape, axes: Shape, shape: Shape) -> Shape:
    axes = normalize_axis_tuple(axes, len(shape), allow_duplicate=True)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InvalidValue(f"roll: {len(shifts)} shifts do not match {len(axes)} axes")
    totals = [0] * len(shape)
    for n in range(len(axes) if len(shifts) == 1 else len(shifts)):
        totals[axes[n % len(axes)]] += shifts[n % len(shifts)]
    return tuple([total % (length or 1) for total, length in zip(totals, shape, strict=True)])


@planned
def tile(A: Array | ArrayLike, reps: int | Sequence[int]) -> Array:
    """Return ``A`` laid out so many times along each axis."""
    view, counts = as_view("tile", A), array_shape(reps)
    rank = max(len(view.shape), len(counts))
    counts, shape = ((1,) * (rank - len(each)) + each for each in (counts, view.shape))
    spaced = reshaped(view, tuple(n for extent in shape for n in (1, extent)))
    pairs = list(zip(counts, shape, strict=True))
    tiles = copied(spaced.broadcast(tuple(itertools.chain(*pairs))))
    return array_of(reshaped(tiles, tuple(count * extent for count, extent in pairs)))


def _with_typed_numbers(items: list[Any], dtype: DTypeLike | None) -> list[Any]:
    """Give Python's numbers the precision of ``dtype``, or else that of the arrays beside them."""
    numbers = {at for at, each in enumerate(items) if type(each) in (int, float, complex)}
    if len(numbers) in (0, len(items)):
        return items
    parts = _gathered("concat", [False if at in numbers else each for at, each in enumerate(items)])
    stream, given = view_of(parts[0]).stream, [items[at] for at in numbers]
    beside = [part.dtype for part in parts] if dtype is None else [element_dtype(dtype, stream)]
    common = default_dtype(np.result_type(*beside, *given), stream)
    return [
        np.asarray(items[at], common) if at in numbers else each for at, each in enumerate(parts)
    ]


def _gathered(function: str, arrays: Arrays) -> list[Array]:
    """Return the arrays, of which there must be some, on one queue."""
    if not np.iterable(arrays):
        raise ArgumentError(f"{function} takes a sequence of arrays, not {type(arrays).__name__}")
    named = {f"arrays[{n}]": each for n, each in enumerate(arrays)}
    if not named:
        raise InvalidValue(f"{function} needs at least one array")
    return [container_of(view) for view in as_views(function, **named)]
