"""Holding the host back while commands that are still pending keep too much memory."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from pyocl._core.base import add_to, on_drop, state_of
from pyocl._core.queues.event import Event, driver_threads, hold_until_done

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

# Enough to keep a device busy, and little beside the memory of any.
MAX_BYTES = 256 << 20
# A command and its events take memory too, so tiny ones must not be counted as free.
LEAST_BYTES = 64 << 10
# However large they are, the host can prepare one step while the device works on another.
ALWAYS_ALLOWED = 2
# Dropped memory is counted in batches, since each takes a marker.
BATCH_BYTES = 16 << 20


class Backlog:
    """The memory that nothing holds but one queue's pending commands."""

    def __init__(self) -> None:
        self._pending: deque[tuple[Event, int, int]] = deque()
        """Oldest first: an event, and the running total of bytes before and after its own."""

    def add(self, event: Event, nbytes: int) -> None:
        """Note memory that is freed at ``event``, and wait for older ones if there is too much."""
        pending, nbytes = self._pending, max(nbytes, LEAST_BYTES)
        try:
            before = pending[-1][2]
        except IndexError:
            before = 0
        pending.append((event, before, before + nbytes))
        try:
            while True:
                oldest, start, _ = pending[0]
                if not oldest.done:
                    is_over = len(pending) > ALWAYS_ALLOWED and before + nbytes - start > MAX_BYTES
                    # Only the caller might set a user event, and its failure is for a real wait.
                    if not is_over or any(
                        user_event.status != 0 for user_event in state_of(oldest).user_events
                    ):
                        return
                    oldest.wait()
                pending.popleft()
        except IndexError:
            return


def backlog_of(queue: Queue) -> Backlog | None:
    """Its backlog, which the caller keeps until the command has ended; None if a wait may hang."""
    state = state_of(queue)
    # pyocl cannot see another library's user events, and a native kernel holds up its own queue.
    if state.is_shared or state.waits_for_others or threading.get_ident() in driver_threads:
        return None
    backlog = (state.backlog and state.backlog()) or Backlog()
    state.backlog = weakref.ref(backlog)
    return backlog


def count_when_dropped(queue: Queue, nbytes: int) -> object:
    """Return a token for memory that ``queue`` is about to use. Its end adds to the backlog."""
    dropped = state_of(queue).dropped
    if (batch := dropped.nbytes) >= BATCH_BYTES:
        dropped.nbytes = 0
        if backlog := backlog_of(queue):
            hold_until_done(marker := queue.marker(), backlog)
            backlog.add(marker, batch)
    return on_drop(partial(add_to, dropped, "nbytes", max(nbytes, LEAST_BYTES)))
