"""Functions that make arrays from existing data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import pyocl.array as xp
from pyocl._core.base.pyopencl_loader import refuse_pyopencl
from pyocl._core.devices.context import context_of
from pyocl._core.queues.queue import Queue, device_of
from pyocl._dtypes import DType, canonical
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import copied
from pyocl._runtime.stream import Stream
from pyocl.array._base.array import Array, container_of, from_host, view_of
from pyocl.array._base.checks import (
    as_stored,
    check_cast,
    check_order,
    element_dtype,
    host_array,
    is_fortran,
    listed_array,
)
from pyocl.array._base.exchange import DLPACK_HOST
from pyocl.array._base.operands import Traced, as_view
from pyocl.array._base.placement import Place, default_dtype, stream_at
from pyocl.array._base.transfer import download, shared_with_device
from pyocl.array._base.views import reversed_axes
from pyocl.array._manipulation.joining import stack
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
    if isinstance(obj, Traced):
        traced: Any = obj
        is_new = bool(copy) or traced._is_scalar
        result = xp.astype(traced, traced.dtype if dtype is None else dtype, copy=is_new)
        result._is_container = True
        return result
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
    if member is not None:
        items = obj if wanted is None else [as_stored(item, wanted) for item in obj]
        # `stack` copies, so a scalar needs no copy of its own.
        items = [container_of(view_of(each)) if isinstance(each, Array) else each for each in items]
        return stack([asarray(item, wanted, queue=stream.queue) for item in items])
    host = host_array(obj, wanted)
    if wanted is None and not hasattr(obj, "dtype"):
        host = np.asarray(host, default_dtype(host.dtype, stream))
    return from_host(host, stream)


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
    if isinstance(x, Traced):
        traced: Any = x
        return xp.astype(traced, traced.dtype)
    view = as_view("copy", x)
    if is_fortran("copy", order):
        return container_of(copied(reversed_axes(view)), x).T
    return container_of(copied(view), x)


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
        if not source._is_scalar:
            return source
        # A scalar keeps its value when the array that is made from it changes.
        return container_of(view if copy is False else copied(view))
    if copy is False:
        raise _CopyNeeded("another dtype or queue needs a copy of the array; drop copy=False")
    check_cast(view.dtype, dtype)
    if view.stream is stream:
        return container_of(copied(view, dtype))
    if context_of(view.stream.queue) != context_of(stream.queue):
        return from_host(np.asarray(download(view), dtype), stream)
    return container_of(_handed_over(view, dtype, stream))


def _handed_over(view: View, dtype: DType, stream: Stream) -> View:
    """Copy to another queue of the same context. The host waits only if that is far behind."""
    target = View.empty(stream, dtype, view.shape)
    if view.size:
        # The other queue may read much later, when the source has been overwritten or reused.
        snapshot = copied(view, dtype).block
        snapshot.withdraw()
        ready = view.stream.queue.marker()
        done = stream.queue.copy(
            snapshot.buffer, target.block.buffer, target.nbytes, wait_for=ready
        )
        stream.backlog.add(done, snapshot.nbytes)
    return target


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
