"""Functions that make arrays from existing data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._core.queues import Queue, device_of
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, is_fusing, planned
from pyocl._engines.elementwise import copied, deferred_copy, store
from pyocl._runtime import Stream
from pyocl.array._base import (
    DLPACK_HOST,
    MAX_DIMENSIONS,
    Array,
    Place,
    as_view,
    asks_for_fortran,
    container_of,
    element_dtype,
    host_array,
    is_scalar,
    listed_array,
    reversed_axes,
    shared_with_device,
    stream_at,
    transferred,
    view_from,
    view_from_host,
    view_of,
)
from pyocl.array._math import functions
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "asnumpy",
    "copy",
    "from_dlpack",
    "frombuffer",
    "fromiter",
    "require",
]

_LONG_NAMES = {"C_CONTIGUOUS": "C", "CONTIGUOUS": "C", "F_CONTIGUOUS": "F", "FORTRAN": "F"}
_LONG_NAMES |= {"ALIGNED": "A", "WRITEABLE": "W", "OWNDATA": "O", "ENSUREARRAY": "E"}
_REQUIREMENTS = _LONG_NAMES | {letter: letter for letter in _LONG_NAMES.values()}


class _CopyNeeded(InvalidValue, BufferError):
    """The standard names both of these for a ``from_dlpack`` that may not copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        return InvalidValue, self.args


def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Place = None,
    copy: bool | None = None,
    like: object = None,
    queue: Queue | None = None,
) -> Array:
    """Return ``a`` as a device array.

    Host data is copied, by default in C order, before the call returns. With ``copy=False`` a CPU
    device works in the host data's own memory instead. An ``Array`` is returned as it is, unless
    ``dtype``, ``order``, ``device``, ``queue`` or ``copy`` asks for another.
    """
    if isinstance(like, Array) and device is None and queue is None:
        queue = like.queue
    if order is not None:
        is_array = isinstance(a, Array | np.ndarray)
        if asks_for_fortran(order, a):
            source = a if is_array else asarray(a, dtype, device=device, copy=copy, queue=queue)
            transpose = source.T
            result = asarray(transpose, dtype, "C", device=device, copy=copy, queue=queue)
            return source if result is transpose else container_of(reversed_axes(view_of(result)))
        if order in "Cc" and is_array and not a.flags.c_contiguous:
            if copy is False:
                raise _CopyNeeded("this order= needs a copy of the array; drop copy=False")
            copy = True
    member = a if isinstance(a, Array) else listed_array(a)
    stream = stream_at(device, queue, None if member is None else view_of(member).stream)
    wanted = None if dtype is None else element_dtype(dtype, stream)
    if isinstance(a, Array):
        return _converted(a, a.dtype if wanted is None else wanted, stream, copy)
    if copy is False:
        return _sharing(a, wanted, stream)
    convert = view_from_host if member is None else view_from
    return container_of(convert(a, wanted, stream))


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    order: str | None = None,
    copy: bool | None = True,
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = MAX_DIMENSIONS,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Like `asarray`, but copy by default, and give the result at least ``ndmin`` axes."""
    if not max(ndmin, 0) <= ndmax <= MAX_DIMENSIONS:
        raise InvalidValue(
            f"array: ndmin={ndmin} and ndmax={ndmax} must be in order, and at most 64"
        )
    result = asarray(object, dtype, order, device=device, copy=copy, like=like, queue=queue)
    if result.ndim > ndmax and isinstance(object, list | tuple | range):
        raise InvalidValue(f"array: the lists make shape {result.shape}, but ndmax is {ndmax}")
    missing = ndmin - result.ndim
    return result.reshape((1,) * missing + result.shape) if missing > 0 else result


def copy(a: Array | ArrayLike, order: str | None = "C", subok: bool = False) -> Array:
    """Return a copy in C order, unless ``order`` is ``"F"``, or ``"A"`` for an array in that."""
    is_fortran = order != "C" and asks_for_fortran(order, a)
    if is_fusing() and isinstance(a, Array) and not is_fortran and a.dtype.kind != "V":
        return container_of(deferred_copy("copy", view_of(a), a.dtype), a)
    return _copy(a, is_fortran)


@planned
def _copy(x: Array | ArrayLike, is_fortran: bool) -> Array:
    view = as_view("copy", x)
    if is_fortran:
        return container_of(reversed_axes(copied(reversed_axes(view))), x)
    target = View.empty(view.stream, view.dtype, view.shape)
    store(target, (), view)
    return container_of(target, x)


asanyarray = asarray


def ascontiguousarray(
    a: Array | ArrayLike, dtype: DTypeLike | None = None, *, like: object = None
) -> Array:
    """Return ``a`` in C order and with at least one axis, copied only if need be."""
    return array(a, dtype, order="C", copy=None, ndmin=1, like=like)


def asfortranarray(
    a: Array | ArrayLike, dtype: DTypeLike | None = None, *, like: object = None
) -> Array:
    """Return ``a`` in Fortran order and with at least one axis, copied only if need be."""
    return array(a, dtype, order="F", copy=None, ndmin=1, like=like)


def asarray_chkfinite(
    a: Array | ArrayLike, dtype: DTypeLike | None = None, order: str | None = None
) -> Array:
    """Like `asarray`, but wait, and raise for a NaN or an infinity."""
    result = asarray(a, dtype, order)
    if result.dtype.kind in "fc" and not functions.isfinite(result).all():
        raise InvalidValue("array must not contain infs or NaNs")
    return result


def require(
    a: Array | ArrayLike,
    dtype: DTypeLike | None = None,
    requirements: Iterable[str] | None = None,
    *,
    like: object = None,
) -> Array:
    """Return ``a`` with the flags that ``requirements`` names, copied only if need be."""
    wanted = {_REQUIREMENTS[name.upper()] for name in requirements or ()}
    if {"C", "F"} <= wanted:
        raise InvalidValue('require: an array cannot be asked for in both "C" and "F" order')
    order = "F" if "F" in wanted else "C" if "C" in wanted else "A"
    result = asarray(a, dtype, order, like=like)
    return result if all(result.flags[flag] for flag in wanted - {"E"}) else result.copy(order)


def frombuffer(
    buffer: Any,
    dtype: DTypeLike | None = None,
    count: int = -1,
    offset: int = 0,
    *,
    like: object = None,
) -> Array:
    """Return a copy of host bytes. It is read-only, since no write would reach them."""
    if isinstance(buffer, Array):
        raise ArgumentError("frombuffer takes host bytes; for an Array write x.ravel().view(dtype)")
    result = asarray(np.frombuffer(buffer, dtype, count, offset), like=like)
    result.setflags(write=False)
    return result


def fromiter(
    iter: Iterable[Any], dtype: DTypeLike, count: int = -1, *, like: object = None
) -> Array:
    """Return an iterable's items, which are gathered on the host."""
    return asarray(np.fromiter(iter, dtype, count), like=like)


def asnumpy(x: Array | ArrayLike, /) -> NDArray[Any]:
    """Wait, and return a device array's values in a NumPy array. Host data passes through."""
    refuse_pyopencl(x, "asnumpy: the data")
    return x.get() if isinstance(x, Array) else np.asarray(x)


def from_dlpack(
    x: Any, /, *, device: Place = None, copy: bool | None = None, queue: Queue | None = None
) -> Array:
    """Return another library's array as a device array, in the same memory if that can be."""
    if not hasattr(x, "__dlpack__"):
        refuse_pyopencl(x, "from_dlpack: the data")
        raise ArgumentError(f"from_dlpack: {type(x).__name__} does not speak DLPack; use asarray")
    if not isinstance(x, Array):
        is_on_host = tuple(x.__dlpack_device__()) == DLPACK_HOST
        if copy is False and not is_on_host:
            raise _CopyNeeded("from_dlpack: another device's memory needs a copy; drop copy=False")
        if not isinstance(x, np.ndarray):
            x = np.from_dlpack(x) if is_on_host else np.from_dlpack(x, device="cpu")
    if not copy:
        try:
            return asarray(x, device=device, copy=False, queue=queue)
        except _CopyNeeded:
            if copy is False:
                raise
    return asarray(x, device=device, copy=True, queue=queue)


def _converted(source: Array, dtype: DType, stream: Stream, copy: bool | None) -> Array:
    view = view_of(source)
    if view.stream is stream and view.dtype == dtype and not copy:
        if not is_scalar(source):
            return source
        # A scalar keeps its value when the array that is made from it changes.
        return container_of(view if copy is False else copied(view))
    if copy is False:
        raise _CopyNeeded("another dtype or queue needs a copy of the array; drop copy=False")
    return container_of(transferred(view, dtype, stream))


def _sharing(data: object, dtype: DType | None, stream: Stream) -> Array:
    refuse_pyopencl(data, "the data")
    try:
        host = np.asarray(
            host_array(data) if np.ma.isMaskedArray(data) else data, dtype, copy=False
        )
    except ValueError:
        raise _CopyNeeded(
            f"this {type(data).__name__} becomes such an array only in a copy; drop copy=False"
        ) from None
    element = element_dtype(canonical(host.dtype), stream)
    view = shared_with_device(host.view(element), stream) if element == host.dtype else None
    if view is None:
        raise _CopyNeeded(
            f"{device_of(stream.queue).name} needs a copy: only a CPU device works in host memory, "
            "which must be writable, aligned and in native byte order; drop copy=False"
        )
    return container_of(view)
