"""Keeping what PyOpenCL's memory depends on: its place in a pool, its SVM or its host array.

Retaining the handle covers none of these.
"""

from __future__ import annotations

import threading
from typing import Any, TypeVar

import numpy as np

from pyocl._core.base import state_of
from pyocl._core.devices import Context
from pyocl._core.memory import Buffer, Memory
from pyocl._core.queues import deferred_release, view_at
from pyocl.constants import MemoryFlags
from pyocl.errors import ArgumentError, UnsupportedError

M = TypeVar("M", bound=Memory)
_RELEASES = ("release", "enqueue_release")
_lock = threading.RLock()


class Hold:
    """Keeps one of PyOpenCL's allocations, and puts off a ``release()`` of it, until `end`."""

    def __init__(self, allocation: Any) -> None:
        self._allocation = allocation
        with _lock:
            holds = vars(allocation).setdefault("_pyocl_holds", _Holds())
            holds.count += 1
            for name in _RELEASES:
                if hasattr(allocation, name):
                    setattr(allocation, name, holds.put_off)

    def end(self) -> None:
        allocation, self._allocation = self._allocation, None
        with _lock:
            holds = allocation._pyocl_holds
            holds.count -= 1
            if holds.count:
                return
            for name in ("_pyocl_holds", *_RELEASES):
                vars(allocation).pop(name, None)
        if holds.is_released:
            allocation.release()


class _Holds:
    count, is_released = 0, False

    def put_off(self, *args: object, **kwargs: object) -> None:
        self.is_released = True


def borrowed_memory(memory: M, theirs: Any, is_pooled: bool) -> M:
    """Return ``memory``, which wraps ``theirs``, made safe to outlive it."""
    state = state_of(memory)
    if is_pooled:
        if state.loan is None:
            deferred_release.borrow(memory, Hold(theirs).end)
    elif MemoryFlags.USE_HOST_PTR in memory.flags and not _has_its_host(memory):
        if theirs.hostbuf is None:
            raise ArgumentError(
                f"from_pyopencl(): this {type(memory).__name__} lies in host memory that PyOpenCL "
                "does not hold for it; convert the buffer that was given the hostbuf, and divide "
                "that with sub_buffer()"
            )
        host = theirs.hostbuf
        # An array's view rules out resizing it, as a memoryview does for anything else.
        held = host.view() if isinstance(host, np.ndarray) else memoryview(host)
        memory.add_destructor_callback(lambda: held)
        state.has_host = True
    return memory


def _has_its_host(memory: Memory | None) -> bool:
    """Whether pyocl already keeps the host memory: it made this or its parent, or took it over."""
    if memory is None:
        return False
    state = state_of(memory)
    return bool(state.counted or state.has_host or _has_its_host(getattr(state, "parent", None)))


def buffer_over_svm(svm: Any, context: Context) -> Buffer:
    """Return a buffer that is the same memory as ``svm``, and keeps it until the driver is done."""
    if not getattr(svm, "svm_ptr", 0) or not svm.size:
        raise ArgumentError(
            f"from_pyopencl(): the array's data is a {type(svm).__name__} without an address and a "
            "size; give it a Buffer or an SVMAllocation that has not been released"
        )
    place = view_at(svm.svm_ptr, np.dtype(np.uint8), (svm.size,), None, None)
    buffer = Buffer.from_host(place, copy=False, context=context)
    if not buffer.uses_svm_pointer:
        raise UnsupportedError(
            "from_pyopencl(): this driver makes no buffer over the array's SVM; allocate the array "
            "without an SVM allocator"
        )
    buffer.add_destructor_callback(Hold(svm).end)
    return buffer
