"""Functions that make arrays from a shape and at most one value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._core.memory import pinned_bytes
from pyocl._core.queues import Queue
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import forbid_replay, planned
from pyocl._engines.elementwise import fill
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    Place,
    array_shape,
    asks_for_fortran,
    container_of,
    default_dtype,
    element_dtype,
    element_or_default,
    empty_in_order,
    host_array,
    stream_among,
    stream_at,
    view_of,
)
from pyocl.array._creation.conversion import asarray
from pyocl.array._manipulation import shapes

__all__ = [
    "empty",
    "empty_like",
    "empty_pinned",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

ShapeLike = int | np.integer[Any] | Sequence[int | np.integer[Any]]


@planned
def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array whose elements are not initialised."""
    stream = stream_at(device, queue, stream_among(like))
    element, extents = element_or_default(dtype, stream), array_shape(shape)
    return container_of(
        empty_in_order(stream, element, extents, is_fortran=asks_for_fortran(order))
    )


@planned
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of zeros."""
    return _zeroed(empty(shape, dtype, order, like=like, device=device, queue=queue))


@planned
def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ones."""
    return _filled(empty(shape, dtype, order, like=like, device=device, queue=queue), 1)


@planned
def full(
    shape: ShapeLike,
    fill_value: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ``fill_value``, which is broadcast and by default gives the dtype."""
    stream, dtype = _resolved(fill_value, dtype, device, queue, like)
    return _filled(empty(shape, dtype, order, queue=stream.queue), fill_value)


@planned
def empty_like(
    prototype: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an uninitialised array, by default with the given one's shape, dtype and queue."""
    stream, element = _resolved(prototype, dtype, device, queue)
    extents = shapes.shape(prototype) if shape is None else array_shape(shape)
    is_fortran = asks_for_fortran(order, prototype)
    return container_of(empty_in_order(stream, element, extents, is_fortran=is_fortran))


@planned
def zeros_like(
    a: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return zeros, by default with the shape, dtype and queue of ``a``."""
    return _zeroed(empty_like(a, dtype, order, shape=shape, device=device, queue=queue))


@planned
def ones_like(
    a: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return ones, by default with the shape, dtype and queue of ``a``."""
    return full_like(a, 1, dtype, order, shape=shape, device=device, queue=queue)


@planned
def full_like(
    a: Array | ArrayLike,
    fill_value: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return an array of ``fill_value``, by default with the shape, dtype and queue of ``a``."""
    return _filled(empty_like(a, dtype, order, shape=shape, device=device, queue=queue), fill_value)


def _resolved(
    model: Any, dtype: DTypeLike | None, device: Place, queue: Queue | None, like: object = None
) -> tuple[Stream, DType]:
    """Return the stream and the dtype that were asked for, or else those of ``model``."""
    refuse_pyopencl(model, "the data")
    stream = stream_at(device, queue, stream_among(like, model))
    if dtype is None:
        is_typed = hasattr(model, "dtype")
        dtype = model.dtype if is_typed else default_dtype(host_array(model).dtype, stream)
        dtype = canonical(dtype) if isinstance(dtype, np.dtype) else dtype
    return stream, element_dtype(dtype, stream)


def _zeroed(array: Array) -> Array:
    fill(view_of(array), np.zeros((), array.dtype))
    return array


def _filled(array: Array, value: Array | ArrayLike) -> Array:
    if isinstance(value, int | float | complex | np.generic):
        fill(view_of(array), _element(value, array.dtype))
    else:
        array.set(asarray(value, array.dtype, device=array.device))
    return array


def _element(value: Any, dtype: DType) -> NDArray[Any]:
    try:
        with np.errstate(all="raise"):
            return np.full((), value, dtype)
    except FloatingPointError:
        forbid_replay()  # so that NumPy warns every time
        return np.full((), value, dtype)


def empty_pinned(
    shape: int | Sequence[int],
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> NDArray[Any]:
    """Return an uninitialised *NumPy* array in page-locked memory.

    ``array.set(pinned)`` and ``array.get(out=pinned)`` then run at the speed of the bus. Pinning is
    slow, so keep the array for many transfers.
    """
    stream, extents = stream_at(device, queue), array_shape(shape)
    element = element_or_default(dtype, stream)
    nbytes = math.prod(extents) * element.itemsize
    return np.ndarray(extents, element, pinned_bytes(stream.queue, max(nbytes, 1)))
