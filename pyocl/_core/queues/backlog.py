"""Holding the host back while commands that are still pending keep too much memory."""

from __future__ import annotations

from collections import deque

from pyocl._core.base.handle import state_of
from pyocl._core.queues.event import Event

# Enough to keep a device busy, and little beside the memory of any.
MAX_BYTES = 256 << 20
# A command and its events take memory too, so tiny ones must not be counted as free.
LEAST_BYTES = 64 << 10
# However large they are, the host can prepare one step while the device works on another.
ALWAYS_ALLOWED = 2


class Backlog:
    """The memory that nothing holds but one in-order queue's pending commands."""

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
                        gate.status != 0 for gate in state_of(oldest).user_events
                    ):
                        return
                    oldest.wait()
                pending.popleft()
        except IndexError:
            return
