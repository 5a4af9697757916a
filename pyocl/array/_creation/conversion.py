"""Functions that make arrays from existing data."""

from __future__ import annotations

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
    Array,
    Place,
    as_view,
    check_order,
    container_of,
    element_dtype,
    host_array,
    is_fortran,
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
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["array", "asarray", "ascontiguousarray", "asnumpy", "copy", "from_dlpack"]


class _CopyNeeded(InvalidValue, BufferError):
    """The standard names both of these for a ``from_dlpack`` that may not copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        return InvalidValue, self.args


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    order: str | None = None,
    device: Place = None,
    copy: bool | None = None,
    queue: Queue | None = None,
) -> Array:
    """Return ``obj`` as a device array.

    Host data is copied, in C order, before the call returns. With ``copy=False`` a CPU device
    works in the host data's own memory instead. An ``Array`` is returned as it is, unless
    ``dtype``, ``device``, ``queue`` or ``copy`` asks for another.
    """
    if order is not None:
        check_order(order)
        if order == "C" and isinstance(obj, Array | np.ndarray) and not obj.flags.c_contiguous:
            if copy is False:
                raise _CopyNeeded('order="C" needs a copy of this array; drop copy=False')
            copy = True
    member = obj if isinstance(obj, Array) else listed_array(obj)
    stream = stream_at(device, queue, None if member is None else view_of(member).stream)
    wanted = None if dtype is None else element_dtype(dtype, stream)
    if isinstance(obj, Array):
        return _converted(obj, obj.dtype if wanted is None else wanted, stream, copy)
    if copy is False:
        return _sharing(obj, wanted, stream)
    convert = view_from_host if member is None else view_from
    return container_of(convert(obj, wanted, stream))


def array(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    order: str | None = None,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Like `asarray`, but copy by default, and give the result at least ``ndmin`` axes."""
    result = asarray(obj, dtype, order=order, device=device, copy=copy, queue=queue)
    missing = ndmin - result.ndim
    return result.reshape((1,) * missing + result.shape) if missing > 0 else result


def copy(x: Array | ArrayLike, /, order: str = "C") -> Array:
    """Return a copy in C order, or in Fortran order if ``order`` is ``"F"``."""
    if is_fusing() and isinstance(x, Array) and order == "C" and x.dtype.kind != "V":
        return container_of(deferred_copy("copy", view_of(x), x.dtype), x)
    return _copy(x, order)


@planned
def _copy(x: Array | ArrayLike, order: str) -> Array:
    view = as_view("copy", x)
    if is_fortran("copy", order):
        return container_of(copied(reversed_axes(view)), x).T
    target = View.empty(view.stream, view.dtype, view.shape)
    store(target, (), view)
    return container_of(target, x)


def ascontiguousarray(x: Array | ArrayLike, /, dtype: DTypeLike | None = None) -> Array:
    """Return ``x`` in C order and with at least one axis, copied only if need be."""
    result = array(x, dtype, copy=None, ndmin=1)
    return result if view_of(result).contiguous else result.copy()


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
