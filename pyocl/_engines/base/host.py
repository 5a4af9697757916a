"""Calls of NumPy's BLAS, LAPACK and FFT on the memory of a CPU device.

Usually the caller waits for the queue and makes the call itself. Where that wait might never end,
as behind a user event, the call becomes a native kernel.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import state_of, user_events
from pyocl._core.memory import Buffer
from pyocl._core.queues import (
    Queue,
    commands_titled,
    driver_threads,
    finishes_soon,
    observers,
    running_operation,
)
from pyocl._engines.base.view import View
from pyocl.errors import WaitTimeout

T = TypeVar("T")
Bytes = NDArray[np.uint8]

# A queue that is busy for longer may wait for the caller, such as for another library's event.
PATIENCE_SECONDS = 1.0


def on_host(function: Callable[..., object], reads: Sequence[View], writes: Sequence[View]) -> None:
    """Call ``function(*reads, *writes)`` with NumPy's views of their memory, in the queue's order.

    The device `Traits.uses_host_libraries`. The call may come later and on another thread, so the
    function gives its results only through ``writes``, which it may also read, and calls nothing
    of pyocl's. What it raises then is raised by the next wait for the queue.
    """
    views = [*reads, *writes]
    queue = views[0].stream.queue
    buffers = [view.block.buffer_to_read for view in reads] + [view.block.buffer for view in writes]
    layouts = [(view.shape, view.dtype, view.offset, view.strides) for view in views]

    def call(*memories: Bytes) -> None:
        with np.errstate(all="ignore"):
            function(*map(_array_in, memories, layouts))

    # Only the driver knows where exposed memory is now, and only it times commands for a profile.
    if not (observers or any(view.block.is_exposed for view in views) or _must_not_wait(queue)):
        memories = [view.block.host_bytes(queue) for view in views]
        if _drains(queue):
            return call(*memories)
    name = running_operation.get() or getattr(function, "__name__", "call")
    return _enqueue(queue, call, buffers, f"{name}: NumPy")


def on_host_now(function: Callable[..., T], reads: Sequence[View], writes: Sequence[View]) -> T:
    """The same for a caller that needs the function's result or exception, and so must wait."""
    results: list[T] = []
    errors: list[Exception] = []

    def call(*arrays: NDArray[Any]) -> None:
        try:
            results.append(function(*arrays))
        except Exception as error:
            errors.append(error)

    on_host(call, reads, writes)
    if not (results or errors):
        (*reads, *writes)[0].stream.queue.finish()
    if errors:
        raise errors.pop()
    return results[0]


def _array_in(memory: Bytes, layout: tuple[Any, ...]) -> NDArray[Any]:
    shape, dtype, offset, strides = layout
    if 0 in shape:  # its offset may lie anywhere
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, memory, offset, strides)


def _must_not_wait(queue: Queue) -> bool:
    behind = state_of(queue).user_events.every
    return bool(behind and user_events.merged(behind)) or threading.get_ident() in driver_threads


def _drains(queue: Queue) -> bool:
    """Wait for the commands so far, but not for long. The marker also keeps this out of scripts."""
    try:
        if not finishes_soon(queue):
            queue.finish(PATIENCE_SECONDS)
    except WaitTimeout:
        return False
    return True


def _enqueue(queue: Queue, call: Callable[..., None], buffers: list[Buffer], title: str) -> None:
    state = state_of(queue)
    ahead = state.user_events.ahead

    def native_kernel(*memories: Bytes) -> None:
        # Some drivers run a command behind a failed event. Unlike `failed`, this takes no lock.
        if any(each.status for each in ahead):
            return
        try:
            call(*memories)
        except Exception as error:
            state.error = state.error or error
            raise  # to `threading.excepthook`, since nobody may ever wait

    if user_events.failed(ahead):
        queue.marker()  # stands for the cancelled call, of which the next wait tells
        return
    with commands_titled(title.encode(errors="backslashreplace")):
        queue.run_native(native_kernel, *buffers)
