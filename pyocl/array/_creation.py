"""Functions that make arrays from a shape and a rule."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import pyocl.array as xp
from pyocl._algorithms.elementwise import assign
from pyocl._algorithms.filling import fill
from pyocl._algorithms.view import View
from pyocl._core.queue import Queue
from pyocl._dtypes import DType, canonical
from pyocl._runtime.stream import Stream
from pyocl.array._array import Array
from pyocl.array._checks import array_shape, check_order, element_dtype, host_array
from pyocl.array._conversion import asarray
from pyocl.array._layout import along
from pyocl.array._manipulation import broadcast_arrays, broadcast_to, diagonal
from pyocl.array._operands import as_view, as_views
from pyocl.array._placement import Place, default_dtype, stream_at
from pyocl.errors import InvalidValue

__all__ = [
    "diag",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "meshgrid",
    "ones",
    "ones_like",
    "tri",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

ShapeLike = int | np.integer[Any] | Sequence[int | np.integer[Any]]
_FLOAT64, _BOOL = canonical(np.float64), canonical(np.bool_)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array whose elements are not initialised."""
    check_order(order)
    stream = stream_at(device, queue)
    element = default_dtype(_FLOAT64, stream) if dtype is None else element_dtype(dtype, stream)
    return Array._container(View.empty(stream, element, array_shape(shape)))


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of zeros."""
    return _zeroed(empty(shape, dtype, order, device=device, queue=queue))


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ones."""
    return _filled(empty(shape, dtype, order, device=device, queue=queue), 1)


def full(
    shape: ShapeLike,
    fill_value: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ``fill_value``, which is broadcast and by default gives the dtype."""
    stream, dtype = _resolved(fill_value, dtype, device, queue)
    return _filled(empty(shape, dtype, order, queue=stream.queue), fill_value)


def empty_like(
    x: Array | ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an uninitialised array, by default with the shape, dtype and queue of ``x``."""
    check_order(order)
    stream, element = _resolved(x, dtype, device, queue)
    return Array._container(
        View.empty(stream, element, xp.shape(x) if shape is None else array_shape(shape))
    )


def zeros_like(
    x: Array | ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return zeros, by default with the shape, dtype and queue of ``x``."""
    return _zeroed(empty_like(x, dtype, order, shape=shape, device=device, queue=queue))


def ones_like(
    x: Array | ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return ones, by default with the shape, dtype and queue of ``x``."""
    return full_like(x, 1, dtype, order, shape=shape, device=device, queue=queue)


def full_like(
    x: Array | ArrayLike,
    /,
    fill_value: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ``fill_value``, by default with the shape, dtype and queue of ``x``."""
    return _filled(empty_like(x, dtype, order, shape=shape, device=device, queue=queue), fill_value)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return a matrix with ones on diagonal ``k`` and zeros elsewhere."""
    result = zeros((N, N if M is None else M), dtype, order, device=device, queue=queue)
    line = diagonal(result, k)._view
    assign(line, ones_like(result, shape=())._view.broadcast(line.shape))
    return result


def identity(
    n: int, dtype: DTypeLike | None = None, *, device: Place = None, queue: Queue | None = None
) -> Array:
    """Return the identity matrix."""
    return eye(n, dtype=dtype, device=device, queue=queue)


def diag(v: Array | ArrayLike, /, k: int = 0) -> Array:
    """Return a view of a matrix's diagonal ``k``, or a matrix that has a vector there."""
    given = Array._of(as_view("diag", v))
    if given.ndim == 2:
        return diagonal(given, k)
    if given.ndim != 1:
        raise InvalidValue(f"diag takes a vector or a matrix, not shape {given.shape}")
    result = zeros_like(given, shape=(given.size + abs(k),) * 2)
    assign(diagonal(result, k)._view, given._view)
    return result


def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return a matrix with ones on and below diagonal ``k``, and zeros above."""
    result = empty((N, N if M is None else M), dtype, device=device, queue=queue)
    result.set(Array._of(_triangle(result._view, k, lower=True)))
    return result


def tril(x: Array | ArrayLike, /, k: int = 0) -> Array:
    """Return a copy with zeros above diagonal ``k`` of the last two axes."""
    return _cut("tril", x, k, lower=True)


def triu(x: Array | ArrayLike, /, k: int = 0) -> Array:
    """Return a copy with zeros below diagonal ``k`` of the last two axes."""
    return _cut("triu", x, operator.index(k) - 1, lower=False)


def meshgrid(
    *arrays: Array | ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Array, ...]:
    """Return each vector spread along its own axis. With ``"xy"`` the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise InvalidValue(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    if not arrays:
        return ()
    views = as_views("meshgrid", **{f"arrays[{n}]": each for n, each in enumerate(arrays)})
    axes = list(range(len(views)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(
        Array._of(view).reshape([view.size if n == axis else 1 for n in range(len(axes))])
        for view, axis in zip(views, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


def _resolved(
    model: Any, dtype: DTypeLike | None, device: Place, queue: Queue | None
) -> tuple[Stream, DType]:
    """Return the stream and the dtype that were asked for, or else those of ``model``."""
    stream = stream_at(device, queue, model._view.stream if isinstance(model, Array) else None)
    if dtype is None:
        is_typed = hasattr(model, "dtype")
        dtype = model.dtype if is_typed else default_dtype(host_array(model).dtype, stream)
    return stream, element_dtype(dtype, stream)


def _zeroed(array: Array) -> Array:
    fill(array._view, np.zeros((), array.dtype))
    return array


def _filled(array: Array, value: Array | ArrayLike) -> Array:
    if isinstance(value, int | float | complex | np.generic):
        fill(array._view, np.full((), value, array.dtype))
    else:
        array.set(asarray(value, array.dtype, device=array.device))
    return array


def _triangle(matrix: View, k: int, *, lower: bool) -> View:
    """Return a mask of the elements up to diagonal ``k``, or beyond: one flag per diagonal."""
    rows, columns = matrix.shape[-2:]
    count = rows + columns
    flags, edge = View.empty(matrix.stream, _BOOL, (count,)), rows + operator.index(k) + 1
    edge = min(max(edge, 0), count)
    fill(along(flags, 0, 0, edge), np.array(lower))
    fill(along(flags, 0, edge, count), np.array(not lower))
    return flags.rearranged((rows, columns), (-1, 1), rows)


def _cut(function: str, x: Array | ArrayLike, k: int, *, lower: bool) -> Array:
    given = Array._of(as_view(function, x))
    if not given.ndim:
        raise InvalidValue(f"{function} needs a matrix, not a 0-d array")
    if given.ndim == 1:
        given = broadcast_to(given, given.shape * 2)
    if not given.size:
        return empty_like(given)
    mask = Array._of(_triangle(given._view, k, lower=lower))
    result: Array = xp.where(mask, given, given.dtype.type(0))
    return result
