"""The libraries that pyocl is compared with, each in its best normal form."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import pyocl as cl


class Library(NamedTuple):
    """An array library, and how to get data into and out of it."""

    name: str
    module: Any
    put: Callable[[Any], Any]
    get: Callable[[Any], Any]
    wait: Callable[[], object]


NUMPY = Library("NumPy", np, np.array, np.asarray, lambda: None)


def peer(name: str) -> Any:
    """Import a library to compare with, or return None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def ours(name: str = "pyocl") -> Library:
    """Return pyocl's arrays, or under another name what else works on them."""
    return Library(name, cl.array, cl.asarray, np.asarray, cl.current_queue().finish)


def rival() -> Library:
    """Return CuPy if it can use the current device, or else NumPy."""
    if cupy := cupy_for(cl.current_queue().device):
        return Library("CuPy", cupy, cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize)
    return NUMPY


def pyopencl_library() -> Library | None:
    """Return PyOpenCL's arrays on the current device, with a memory pool."""
    queue = pyopencl_queue(cl.current_queue().device)
    if queue is None or peer("mako") is None:
        return None
    arrays, tools = peer("pyopencl.array"), peer("pyopencl.tools")
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    put = functools.partial(arrays.to_device, queue, allocator=pool)
    return Library("PyOpenCL", arrays, put, arrays.Array.get, queue.finish)


def pyopencl_queue(device: Any) -> Any:
    """Return a PyOpenCL queue on a pyocl device, or None if PyOpenCL cannot see that device."""
    pyopencl = peer("pyopencl")
    if pyopencl is None:
        return None
    try:
        twins = [twin for platform in pyopencl.get_platforms() for twin in platform.get_devices()]
    except pyopencl.Error:
        return None
    for twin in twins:
        if twin.int_ptr == device.int_ptr:
            return pyopencl.CommandQueue(_pyopencl_context(twin))
    return None


@functools.cache
def _pyopencl_context(device: Any) -> Any:
    """Cached, because Intel's runtime forgets a context that only a queue refers to."""
    return peer("pyopencl").Context([device])


def cupy_for(device: Any) -> Any:
    """Return CuPy if it is installed and the device is NVIDIA's, else None."""
    return peer("cupy") if "NVIDIA" in device.vendor else None
