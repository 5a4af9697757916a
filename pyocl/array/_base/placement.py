"""Which queue an array is made on, and which dtypes it gets there by default."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.base import refuse_pyopencl, shared, state_of
from pyocl._core.devices import Device
from pyocl._core.queues import Queue, current_queue, queue_of
from pyocl._dtypes import DType, canonical
from pyocl._runtime import Stream, stream_for
from pyocl.array._base.checks import element_dtype
from pyocl.errors import ArgumentError

Place = Device | Queue | None

_FLOAT64 = canonical(np.float64)
_SINGLE = {
    _FLOAT64: canonical(np.float32),
    canonical(np.complex128): canonical(np.complex64),
}


def stream_at(device: Place, queue: Queue | None, default: Stream | None = None) -> Stream:
    """Return the stream that ``device=`` or ``queue=`` names; else ``default``, or the current."""
    if device is None:
        return default if default is not None and queue is None else stream_for(queue)
    if queue is not None:
        raise ArgumentError("pass device= or queue=, not both; a queue already names its device")
    if isinstance(device, Queue):
        return stream_for(device)
    if not isinstance(device, Device):
        refuse_pyopencl(device, "device")
        raise ArgumentError(
            f"device must be a pyocl.Device or Queue, not {device!r}; cl.devices() lists them"
        )
    if home := vars(device).get("_stream"):
        stream: Stream = home
        return stream
    if default is not None and state_of(default.queue).device == device:
        return default
    current = current_queue()
    return stream_for(current if state_of(current).device == device else queue_of(device))


def device_of(stream: Stream) -> Device:
    """Return the stream's device, in a wrapper that leads `stream_at` back to this stream."""
    device = shared(state_of(stream.queue).device)
    vars(device)["_stream"] = stream
    return device


def default_dtype(dtype: DType, stream: Stream) -> DType:
    """Return ``dtype``, which nobody asked for by name, in a precision that the device has."""
    return dtype if stream.traits.has_fp64 else _SINGLE.get(dtype, dtype)


def default_real(stream: Stream) -> DType:
    """Return float64, or float32 on a device without it."""
    return default_dtype(_FLOAT64, stream)


def element_or_default(dtype: DTypeLike | None, stream: Stream) -> DType:
    """Return what a new array holds, given its ``dtype=``."""
    return default_real(stream) if dtype is None else element_dtype(dtype, stream)
