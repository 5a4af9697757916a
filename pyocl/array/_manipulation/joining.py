"""Functions that assemble a new array from copies of others, or of their parts."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType
from pyocl._engines.base import Shape, View, planned
from pyocl._engines.elementwise import copied, deferred_roll, reshaped
from pyocl.array._base import (
    Array,
    Casting,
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
    joined,
    view_of,
)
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
    return _concat("concat", _gathered("concat", arrays), axis, out, dtype, casting)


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
    shape = parts[0].shape
    for n, part in enumerate(parts):
        if part.shape != shape:
            raise InvalidValue(f"stack: array {n} has shape {part.shape}, but array 0 has {shape}")
    at = normalize_axis_index(axis, len(shape) + 1)
    element = _common_dtype("stack", parts, out, dtype, casting)
    result = joined(parts, element, (*shape[:at], len(parts), *shape[at:]), at)
    return delivered("stack", result, out)


@planned
def hstack(tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind") -> Array:
    """Join vectors end to end, or matrices side by side."""
    parts = [_with_rank(1, each) for each in _gathered("hstack", tup)]
    return _concat("hstack", parts, int(len(parts[0].shape) > 1), None, dtype, casting)


@planned
def vstack(tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind") -> Array:
    """Join rows or matrices, one below the other."""
    parts = [_with_rank(2, each) for each in _gathered("vstack", tup)]
    return _concat("vstack", parts, 0, None, dtype, casting)


row_stack = vstack


@planned
def dstack(tup: Arrays) -> Array:
    """Join arrays along the third axis."""
    parts = [_with_rank(2, each) for each in _gathered("dstack", tup)]
    return _concat("dstack", [_with_last_axis(3, each) for each in parts], 2)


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
    rank = max(depth, *(len(part.shape) for part in parts))
    blocks = (_with_rank(rank, part) for part in parts)

    def assembled(level: Any, axis: int) -> View:
        if not axis:
            return next(blocks)
        return view_of(_concat("block", [assembled(each, axis + 1) for each in level], axis))

    return array_of(assembled(arrays, -depth) if depth else copied(parts[0]))


@planned
def column_stack(tup: Arrays) -> Array:
    """Join columns or matrices side by side."""
    parts = [_with_rank(1, each) for each in _gathered("column_stack", tup)]
    return _concat("column_stack", [_with_last_axis(2, each) for each in parts], 1)


@planned
def append(arr: Array | ArrayLike, values: Array | ArrayLike, axis: int | None = None) -> Array:
    """Return a copy with ``values`` at the end of ``axis``, or of the flattened array."""
    return _concat("append", _gathered("append", [arr, values]), axis)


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
    stream, given = parts[0].stream, [items[at] for at in numbers]
    beside = [part.dtype for part in parts] if dtype is None else [element_dtype(dtype, stream)]
    common = default_dtype(np.result_type(*beside, *given), stream)
    return [
        np.asarray(items[at], common) if at in numbers else container_of(each)
        for at, each in enumerate(parts)
    ]


def _gathered(function: str, arrays: Arrays) -> list[View]:
    """Return the arrays, of which there must be some, on one queue."""
    if not np.iterable(arrays):
        raise ArgumentError(f"{function} takes a sequence of arrays, not {type(arrays).__name__}")
    named = {f"arrays[{n}]": each for n, each in enumerate(arrays)}
    if not named:
        raise InvalidValue(f"{function} needs at least one array")
    return as_views(function, **named)


def _with_rank(rank: int, view: View) -> View:
    missing = rank - len(view.shape)
    return reshaped(view, (1,) * missing + view.shape) if missing > 0 else view


def _with_last_axis(rank: int, view: View) -> View:
    return reshaped(view, (*view.shape, 1)) if len(view.shape) < rank else view


def _concat(
    function: str,
    parts: list[View],
    axis: int | None,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    element, first = _common_dtype(function, parts, out, dtype, casting), parts[0].shape
    if axis is None:
        size = sum(part.size for part in parts)
        return delivered(function, joined(parts, element, (size,), 0), out)
    if not first:
        raise InvalidValue(f"{function}: a 0-d array has no axis to join along; use stack")
    at, shapes = normalize_axis_index(axis, len(first)), [part.shape for part in parts]
    before, after = first[:at], first[at + 1 :]
    for shape in dict.fromkeys(shapes):
        if len(shape) != len(first) or (shape[:at], shape[at + 1 :]) != (before, after):
            raise InvalidValue(
                f"{function}: array {shapes.index(shape)} has shape {shape} and array 0 has "
                f"{first}, but they may differ only along axis {at}"
            )
    length = sum(shape[at] for shape in shapes)
    return delivered(function, joined(parts, element, (*before, length, *after), at), out)


def _common_dtype(
    function: str, parts: list[View], out: Array | None, dtype: DTypeLike | None, casting: Casting
) -> DType:
    if out is not None and dtype is not None:
        raise ArgumentError(f"{function}: 'out' has a dtype of its own; drop dtype=")
    stream, dtypes = parts[0].stream, {part.dtype for part in parts}
    if dtype is None:
        dtype = default_dtype(np.result_type(*dtypes), stream) if out is None else out.dtype
    element = element_dtype(dtype, stream)
    for each in dtypes:
        if not np.can_cast(each, element, casting):
            raise ArgumentError(
                f"{function}: casting={casting!r} does not allow {each} to {element}; use astype()"
            )
        check_cast(each, element)
    return element
