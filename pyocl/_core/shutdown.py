"""Leaving the process while drivers still have work."""

from __future__ import annotations

import contextlib
import time

from .._native import ffi, lib
from ..errors import Error, WaitTimeout
from . import dispatcher, releases
from .handle import living_states
from .queue import Queue

GRACE_SECONDS = 1.0


def before_exit() -> None:
    """Give commands a moment to end, then keep drivers' threads and callbacks out of Python."""
    if lib.pyocl_is_frozen():
        return
    deadline, is_busy = time.monotonic() + GRACE_SECONDS, True
    # From here on no other thread frees a queue under us, or is in the driver when it unloads.
    releases.blockers.add(before_exit)
    try:
        is_drained = all(_drains(address, deadline) for address in _active_queues())
        is_busy = not (is_drained and releases.settle(max(deadline - time.monotonic(), 0.1)))
        dispatcher.stop(deadline + GRACE_SECONDS)
    finally:
        lib.pyocl_leave(is_busy)


def _active_queues() -> list[int]:
    """Queues whose commands could be running on a thread of the driver's."""
    return [
        address
        for address, state in living_states()
        if state.get("wait_style", lib.PYOCL_IN_DRIVER) != lib.PYOCL_IN_DRIVER
        and not state["queue_gates"].are_closed
    ]


def _drains(address: int, deadline: float) -> bool:
    with contextlib.suppress(Error):
        try:
            queue = Queue._borrow(ffi.cast("cl_command_queue", address))
            queue.finish(max(deadline - time.monotonic(), 0.01))
        except WaitTimeout:
            return False
    return True
