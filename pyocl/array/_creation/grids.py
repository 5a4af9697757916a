"""Coordinates of grids, and the objects that make arrays from slices between brackets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import Queue
from pyocl.array._base import (
    Array,
    Place,
    array_of,
    array_shape,
    as_views,
    default_dtype,
    element_or_default,
    stream_among,
    stream_at,
)
from pyocl.array._creation.basic import empty
from pyocl.array._creation.conversion import array, asarray
from pyocl.array._creation.ranges import arange, linspace
from pyocl.array._manipulation import broadcast_arrays, concat, moveaxis, stack
from pyocl.errors import InvalidValue

__all__ = ["c_", "fromfunction", "indices", "meshgrid", "mgrid", "ogrid", "r_"]

_COMPLEX: Any = (complex, np.complexfloating)


def meshgrid(
    *arrays: Array | ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Array, ...]:
    """Return each vector laid along its own axis. With ``"xy"`` the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise InvalidValue(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    if not arrays:
        return ()
    views = as_views("meshgrid", **{f"arrays[{n}]": each for n, each in enumerate(arrays)})
    axes = list(range(len(views)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(
        array_of(view).reshape([view.size if n == axis else 1 for n in range(len(axes))])
        for view, axis in zip(views, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    sparse: Literal[False] = ...,
    *,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Array: ...
@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    *,
    sparse: Literal[True],
    device: Place = ...,
    queue: Queue | None = ...,
) -> tuple[Array, ...]: ...
@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    sparse: bool = ...,
    *,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Any: ...
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = np.int64,
    sparse: bool = False,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Any:
    """Return each position's index along each axis: stacked, or if ``sparse`` in a tuple."""
    shape = array_shape(dimensions)
    lines = (arange(n, dtype=dtype, device=device, queue=queue) for n in shape)
    grids = meshgrid(*lines, indexing="ij", sparse=True, copy=False)
    if sparse:
        return grids
    result = empty((len(shape), *shape), dtype, device=device, queue=queue)
    for axis, grid in enumerate(grids):
        result[axis] = grid
    return result


def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: DTypeLike | None = None,
    like: object = None,
    **kwargs: Any,
) -> Any:
    """Return what ``function`` makes of the positions along each axis, by default as floats."""
    stream = stream_at(None, None, stream_among(like))
    return function(
        *indices(shape, element_or_default(dtype, stream), queue=stream.queue), **kwargs
    )


class Grid:
    """Gives the coordinates of a grid, with a slice for each axis.

    An imaginary step, as in ``0:1:50j``, is a number of points, of which the last is the stop.
    """

    def __init__(self, *, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice) and not isinstance(key.step, _COMPLEX):
            return arange(*_bounds(key))
        parts = (key,) if isinstance(key, slice) else key
        stream = stream_at(None, None, stream_among(*(part.stop for part in parts)))
        axes = [_counted(*_bounds(part)) for part in parts]
        numbers = (number for _, *others in axes for number in others)
        dtype = default_dtype(np.result_type(0, *numbers), stream)
        lines = [
            arange(count, dtype=dtype, queue=stream.queue) * step + start
            for count, start, step, _ in axes
        ]
        lines = [line.astype(dtype, copy=False) for line in lines]
        if isinstance(key, slice):
            return lines[0]
        grids = meshgrid(*lines, indexing="ij", sparse=True, copy=False)
        return grids if self._sparse else stack(broadcast_arrays(*grids))


class Concatenator:
    """Joins arrays, numbers and ranges, which are written as slices.

    A first item such as ``"0,2,0"`` gives the axis, the least number of axes, and where an item
    with fewer has its own.
    """

    def __init__(self, axis: int, ndmin: int, place: int) -> None:
        self._defaults = (axis, ndmin, place)

    def __getitem__(self, key: Any) -> Array:
        items = list(key) if isinstance(key, tuple) else [key]
        given = _directive(items.pop(0)) if items and isinstance(items[0], str) else ()
        axis, ndmin, place = *given, *self._defaults[len(given) :]
        if any(isinstance(item, str) for item in items):
            raise InvalidValue("a string such as '0,2' must be the first item")
        stream = stream_at(None, None, stream_among(*items))
        items = [_as_array(item, stream.queue) for item in items]
        types = (item.dtype if isinstance(item, Array) else item for item in items)
        dtype = default_dtype(np.result_type(*types), stream)
        parts = []
        for item in items:
            part = array(item, dtype, copy=None, ndmin=max(ndmin, 1), queue=stream.queue)
            own = item.ndim if isinstance(item, Array) else 0
            if 0 < own < ndmin:
                first = place if place >= 0 else place + ndmin - own + 1
                part = moveaxis(part, range(ndmin - own, ndmin), range(first, first + own))
            parts.append(part)
        return concat(parts, axis)


def _bounds(part: slice) -> tuple[Any, ...]:
    """Return the start, stop and step on the host."""
    given = (part.start, part.stop, part.step)
    numbers = (each.get()[()] if isinstance(each, Array) else each for each in given)
    return tuple(d if n is None else n for n, d in zip(numbers, (0, None, 1), strict=True))


def _counted(start: Any, stop: Any, step: Any) -> tuple[int, Any, Any, Any]:
    """Return the number of points, the start, the real step and the stop."""
    if not isinstance(step, _COMPLEX):
        if (count := math.ceil((stop - start) / step)) < 0:
            raise InvalidValue(f"steps of {step} do not lead from {start} to {stop}")
        return count, start, step, stop
    count = int(abs(step))
    return count, start, 1.0 if count == 1 else (stop - start) / float(count - 1), stop


def _as_array(item: Any, queue: Any) -> Any:
    """Leave Python's numbers as they are, since they take the dtype of the other items."""
    if not isinstance(item, slice):
        is_ready = isinstance(item, Array) or type(item) in (bool, int, float, complex)
        return item if is_ready else asarray(item, queue=queue)
    start, stop, step = _bounds(item)
    if isinstance(step, _COMPLEX):
        return linspace(start, stop, int(abs(step)), queue=queue)
    return arange(start, stop, step, queue=queue)


def _directive(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")[:3]))
    except ValueError:
        raise InvalidValue(
            f"{text!r} is not up to three integers, such as '0,2'; there is no matrix class, so "
            "for a row write '1,2' and for a column '0,2,0'"
        ) from None


mgrid = Grid(sparse=False)
"""``mgrid[0:4, 0:1:50j]`` has the coordinates of a grid's points, stacked along a first axis."""
ogrid = Grid(sparse=True)
"""Like `mgrid`, but a tuple of arrays that broadcast to the grid."""
r_ = Concatenator(0, 1, -1)
"""``r_[0, x, 1:4]`` joins numbers, arrays and ranges along the first axis."""
c_ = Concatenator(-1, 2, 0)
"""``c_[x, y]`` joins along the last axis, and takes vectors for columns."""
