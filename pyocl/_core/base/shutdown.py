"""Leaving the process while drivers still have work."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from pyocl._core.base import release_order, user_events
from pyocl._core.base.callbacks import dispatcher
from pyocl._core.base.handle import background_queues
from pyocl._core.base.release_queue import releases
from pyocl._native import lib

if TYPE_CHECKING:
    from pyocl._core.queues import QueueState

GRACE_SECONDS = 1.0


def before_exit() -> None:
    """Give commands a moment to end, then keep drivers' threads and callbacks out of Python."""
    if lib.pyocl_is_frozen():
        # The commands and locks that a forked child inherits have no threads left to end them.
        lib.pyocl_leave(True)
        return
    deadline, is_busy = time.monotonic() + GRACE_SECONDS, True
    # From here on no other thread frees a queue under us, or is in the driver when it unloads.
    releases.blockers.add(before_exit)
    try:
        is_drained = (
            all(_drains(address, state, deadline) for address, state in background_queues().items())
            and not lib.pyocl_busy_dropped_queues(_left_until(deadline))
            and releases.settle(_left_until(deadline))
        )
        is_busy = user_events.has_cancelled or not is_drained
        dispatcher.stop(deadline + GRACE_SECONDS)
    finally:
        lib.pyocl_leave(is_busy)


def _left_until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.1)


def _drains(address: int, state: QueueState, deadline: float) -> bool:
    if state.user_events.any_unset:  # no marker would end, but earlier commands may be running
        time.sleep(_left_until(deadline))
        return False
    end = time.monotonic() + _left_until(deadline)
    return release_order.drains(address, lambda: time.monotonic() > end)
