"""Functions that show the same elements in another shape or order, as views wherever possible."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from pyocl._engines.base import Shape, View
from pyocl._engines.elementwise import copied, dense, reshaped
from pyocl.array._base import (
    Array,
    along,
    array_of,
    array_shape,
    as_view,
    asks_for_fortran,
    checked_broadcast,
    container_of,
    integers,
    reversed_axes,
    stream_among,
    view_of,
    view_to_rearrange,
)
from pyocl.errors import InvalidValue

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "diagonal",
    "dsplit",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "shape",
    "size",
    "split",
    "squeeze",
    "swapaxes",
    "trace",
    "transpose",
    "unstack",
    "vsplit",
]

Integers = int | Sequence[int]


def shape(a: Array | ArrayLike) -> Shape:
    """Return the shape of an array or of host data."""
    return a.shape if isinstance(a, Array) else np.shape(a)


def ndim(a: Array | ArrayLike) -> int:
    """Return the number of axes."""
    return len(shape(a))


def size(a: Array | ArrayLike, axis: Integers | None = None) -> int:
    """Return the number of elements, in all or along ``axis``."""
    extents = shape(a)
    axes = range(len(extents)) if axis is None else normalize_axis_tuple(axis, len(extents))
    return math.prod(extents[at] for at in axes)


def reshape(
    x: Array | ArrayLike, /, shape: Integers, order: str = "C", *, copy: bool | None = None
) -> Array:
    """Return the elements in ``shape``, which may hold one -1: a view, if strides allow it."""
    view = as_view("reshape", x) if copy is False else view_to_rearrange("reshape", x)
    if order in ("K", "k"):
        raise InvalidValue("reshape: order must be 'C', 'F' or 'A'; for 'K', use ravel")
    extents = _completed(integers("shape", shape), view)
    if asks_for_fortran(order, x):
        return reshape(container_of(reversed_axes(view), x), extents[::-1], copy=copy).T
    result = None if copy else view.reshaped(extents)
    if result is None and copy is False:
        raise InvalidValue(
            f"reshape: shape {view.shape} with strides {view.strides} becomes {extents} only in a "
            "copy; drop copy=False"
        )
    return container_of(reshaped(copied(view), extents) if result is None else result, x)


def ravel(a: Array | ArrayLike, order: str = "C") -> Array:
    """Return the elements as a contiguous vector, copied only if need be."""
    view = view_to_rearrange("ravel", a)
    if asks_for_fortran(order, a):
        view = reversed_axes(view)
    elif order in ("K", "k"):
        # A broadcast axis has no place in memory, and so keeps its own.
        stored = [at for at, stride in enumerate(view.strides) if stride]
        by_stride = iter(sorted(stored, key=lambda at: -abs(view.strides[at])))
        view = view.permuted([next(by_stride) if n else at for at, n in enumerate(view.strides)])
    return array_of(reshaped(dense(view), (view.size,)))


def permute_dims(a: Array | ArrayLike, axes: Integers | None = None) -> Array:
    """Return a view with the axes in the order ``axes``, by default reversed."""
    view = as_view("permute_dims", a)
    if axes is None:
        return container_of(reversed_axes(view), a)
    order = normalize_axis_tuple(integers("axes", axes), len(view.shape))
    if len(order) != len(view.shape):
        raise InvalidValue(f"axes {order} must name each of the {len(view.shape)} axes once")
    return container_of(view.permuted(order), a)


transpose = permute_dims


def moveaxis(a: Array | ArrayLike, source: Integers, destination: Integers) -> Array:
    """Return a view with the axes ``source`` at ``destination``, and the rest in their order."""
    view = as_view("moveaxis", a)
    rank = len(view.shape)
    moved = normalize_axis_tuple(integers("source", source), rank, "source")
    places = normalize_axis_tuple(integers("destination", destination), rank, "destination")
    if len(moved) != len(places):
        raise InvalidValue(f"moveaxis: {len(moved)} axes cannot go to {len(places)} places")
    placed = dict(zip(places, moved, strict=True))
    others = (axis for axis in range(rank) if axis not in moved)
    return container_of(
        view.permuted([placed[n] if n in placed else next(others) for n in range(rank)]), a
    )


def rollaxis(a: Array | ArrayLike, axis: int, start: int = 0) -> Array:
    """Return a view with ``axis`` moved to before the axis ``start``."""
    rank = ndim(a)
    axis = normalize_axis_index(axis, rank)
    start = rank if start == rank else normalize_axis_index(start, rank, "start")
    return moveaxis(a, axis, start - (axis < start))


def swapaxes(a: Array | ArrayLike, axis1: int, axis2: int) -> Array:
    """Return a view with two axes exchanged."""
    view = as_view("swapaxes", a)
    order = list(range(len(view.shape)))
    a, b = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[a], order[b] = b, a
    return array_of(view.permuted(order))


def expand_dims(a: Array | ArrayLike, axis: Integers = 0) -> Array:
    """Return a view with new axes of length 1, at the result's positions ``axis``."""
    view, given = view_to_rearrange("expand_dims", a), integers("axis", axis)
    extents = list(view.shape)
    for at in sorted(normalize_axis_tuple(given, len(extents) + len(given))):
        extents.insert(at, 1)
    return container_of(reshaped(view, tuple(extents)), a)


def squeeze(a: Array | ArrayLike, axis: Integers | None = None) -> Array:
    """Return a view without the axes ``axis``, by default all those of length 1."""
    view = as_view("squeeze", a)
    dropped = tuple(at for at, n in enumerate(view.shape) if n == 1)
    if axis is not None:
        dropped = normalize_axis_tuple(integers("axis", axis), len(view.shape))
    if any(view.shape[at] != 1 for at in dropped):
        raise InvalidValue(f"squeeze: axis {axis} of shape {view.shape} does not have length 1")
    kept = [at for at in range(len(view.shape)) if at not in dropped]
    return container_of(view.permuted(kept), a)


@overload
def atleast_1d(x: Array | ArrayLike, /) -> Array: ...
@overload
def atleast_1d(
    x: Array | ArrayLike, y: Array | ArrayLike, /, *more: Array | ArrayLike
) -> tuple[Array, ...]: ...
@overload
def atleast_1d(*arrays: Array | ArrayLike) -> Any: ...
def atleast_1d(*arrays: Array | ArrayLike) -> Any:
    """Return a view with at least one axis; for several arrays, a tuple of such views."""
    return _at_least("atleast_1d", 1, arrays)


@overload
def atleast_2d(x: Array | ArrayLike, /) -> Array: ...
@overload
def atleast_2d(
    x: Array | ArrayLike, y: Array | ArrayLike, /, *more: Array | ArrayLike
) -> tuple[Array, ...]: ...
@overload
def atleast_2d(*arrays: Array | ArrayLike) -> Any: ...
def atleast_2d(*arrays: Array | ArrayLike) -> Any:
    """Return a view with at least two axes; for several arrays, a tuple of such views."""
    return _at_least("atleast_2d", 2, arrays)


def atleast_3d(*arrays: Array | ArrayLike) -> Any:
    """Return a view with at least three axes; for several arrays, a tuple of such views."""
    results = [x if x.ndim > 2 else x[..., None] for x in map(atleast_2d, arrays)]
    return results[0] if len(results) == 1 else tuple(results)


def flip(m: Array | ArrayLike, axis: Integers | None = None) -> Array:
    """Return a view that runs backwards along ``axis``, by default along every axis."""
    view = as_view("flip", m)
    rank, strides, offset = len(view.shape), list(view.strides), view.offset
    for at in range(rank) if axis is None else normalize_axis_tuple(integers("axis", axis), rank):
        offset += (view.shape[at] - 1) * strides[at]
        strides[at] *= -1
    return array_of(view.rearranged(view.shape, tuple(strides), offset))


def flipud(m: Array | ArrayLike) -> Array:
    """Return a view with the rows in reverse order."""
    return flip(m, 0)


def fliplr(m: Array | ArrayLike) -> Array:
    """Return a view with the columns in reverse order."""
    return flip(m, 1)


def rot90(m: Array | ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Return a view turned by ``k`` right angles, from the first of ``axes`` to the second."""
    if len(plane := normalize_axis_tuple(tuple(axes), ndim(m), "axes")) != 2:
        raise InvalidValue(f"rot90: 'axes' must name the 2 axes of a plane, not {axes}")
    turns = operator.index(k) % 4
    flipped = flip(m, ((), plane[1], plane, plane[0])[turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped


def broadcast_shapes(*shapes: Integers) -> Shape:
    """Return the shape that arrays of these shapes broadcast to."""
    return np.broadcast_shapes(*map(array_shape, shapes))


def broadcast_to(array: Array | ArrayLike, shape: Integers, subok: bool = False) -> Array:
    """Return a view that repeats ``array`` to fill ``shape``. Repeated elements are read-only."""
    view = as_view("broadcast_to", array)
    return container_of(checked_broadcast("broadcast_to", view, array_shape(shape)))


def broadcast_arrays(*arrays: Array | ArrayLike, subok: bool = False) -> tuple[Array, ...]:
    """Return views of the arrays, all broadcast to one shape.

    Strings, None and NumPy's arrays of objects give NumPy arrays.
    """
    stream = stream_among(*arrays)
    parts: list[Any] = [
        np.asarray(each) if _is_for_the_host(each) else as_view("broadcast_arrays", each, stream)
        for each in arrays
    ]
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    results: list[Any] = [
        container_of(part.broadcast(shape)) if type(part) is View else np.broadcast_to(part, shape)
        for part in parts
    ]
    return tuple(results)


def _is_for_the_host(value: object) -> bool:
    """Matplotlib's bars broadcast their styles together with their numbers."""
    if type(value) is np.ndarray:
        return value.dtype.kind in "OSTU"
    first = value[0] if isinstance(value, list | tuple) and value else value
    return first is None or isinstance(first, str | bytes)


def unstack(x: Array | ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return the subarrays along ``axis``."""
    return tuple(moveaxis(x, axis, 0))


def array_split(
    ary: Array | ArrayLike, indices_or_sections: Integers, axis: int = 0
) -> list[Array]:
    """Return views of the parts between indices, or of so many nearly equal parts."""
    view = as_view("array_split", ary)
    axis = normalize_axis_index(axis, len(view.shape))
    length, cuts = view.shape[axis], integers("indices_or_sections", indices_or_sections)
    if not np.iterable(indices_or_sections):
        if cuts[0] < 1:
            raise InvalidValue(f"an array splits into at least 1 section, not {cuts[0]}")
        each, longer = divmod(length, cuts[0])
        cuts = tuple(n * each + min(n, longer) for n in range(1, cuts[0]))
    parts = (range(length)[start:stop] for start, stop in itertools.pairwise((0, *cuts, length)))
    return [array_of(along(view, axis, part.start, part.start + len(part))) for part in parts]


def split(ary: Array | ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """Return views of the parts between indices, or of so many equal parts."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise InvalidValue(
            f"split: {size(ary, axis)} elements make no {len(parts)} equal parts; use array_split"
        )
    return parts


def hsplit(ary: Array | ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` a vector, or else between columns."""
    return split(ary, indices_or_sections, int(ndim(ary) > 1))


def vsplit(ary: Array | ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` between rows."""
    if ndim(ary) < 2:
        raise InvalidValue(f"vsplit: shape {shape(ary)} has no rows; use split")
    return split(ary, indices_or_sections, 0)


def dsplit(ary: Array | ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along the third axis."""
    return split(ary, indices_or_sections, 2)


def diagonal(a: Array | ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a view whose last axis is a diagonal of two axes, ``offset`` above the main one."""
    view, offset = view_of(moveaxis(a, (axis1, axis2), (-2, -1))), operator.index(offset)
    (*outer, rows, columns), (*steps, down, right) = view.shape, view.strides
    top, left = max(-offset, 0), max(offset, 0)
    length = max(min(rows - top, columns - left), 0)
    start = view.offset + top * down + left * right
    return array_of(view.rearranged((*outer, length), (*steps, down + right), start))


def trace(
    a: Array | ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return the sum along a `diagonal`."""
    return diagonal(a, offset, axis1, axis2).sum(axis=-1, dtype=dtype, out=out)


def _completed(extents: Shape, view: View) -> Shape:
    """Return a shape for the view's elements, with its -1 worked out."""
    known, unknown = math.prod(n for n in extents if n != -1), extents.count(-1)
    if unknown > 1 or any(n < -1 for n in extents):
        raise InvalidValue(f"reshape: shape {extents} may hold one -1 and no other negative")
    if (not known or view.size % known) if unknown else known != view.size:
        raise InvalidValue(f"reshape: {view.size} elements do not fit shape {extents}")
    return array_shape([view.size // known if n == -1 else n for n in extents])


def _at_least(function: str, rank: int, arrays: Sequence[Array | ArrayLike]) -> Any:
    views = (view_to_rearrange(function, each) for each in arrays)
    results = [array_of(reshaped(v, (1,) * (rank - len(v.shape)) + v.shape)) for v in views]
    return results[0] if len(results) == 1 else tuple(results)
