"""What a release must come after, on a driver that does not see to that itself.

Only the thread that makes slow releases takes anything out of these records.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

from pyocl._native import ffi, lib

_SLICE_SECONDS = 0.05
# Both are well within the time in which a wait must answer Ctrl-C.
_HOLD_SECONDS, _DRAIN_SECONDS = 0.1, 0.02
# Other libraries' commands are not counted, so this many queues are all asked, each time.
_FEW_QUEUES = 8

queues: dict[int, int | None] = {}
"""The queues that a release would wait for, each with its count of commands when last idle."""


def release_when_idle(
    release: Callable[[], object], gives_up: Callable[[], object], is_urgent: Callable[[], object]
) -> bool:
    """Call ``release`` while no command is pending. Return False if ``gives_up()`` comes first.

    The driver's own wait would hold a lock that every flush and launch needs. An urgent release
    takes that risk, once the commands that were pending at the start have ended.
    """
    while _all_drain(gives_up, _SLICE_SECONDS):
        try:
            if _stays_idle() or is_urgent():
                if gives_up():
                    break
                release()
                return True
        finally:
            lib.pyocl_admit_enqueues()
    return False


def _stays_idle() -> bool:
    """Hold new commands back, and return whether the others end at once."""
    deadline = time.monotonic() + _DRAIN_SECONDS
    is_held = bool(lib.pyocl_hold_enqueues(_HOLD_SECONDS, _DRAIN_SECONDS))
    return is_held and _all_drain(lambda: time.monotonic() > deadline, _DRAIN_SECONDS)


def _all_drain(gives_up: Callable[[], object], seconds: float) -> bool:
    known, count_of = queues.copy(), lib.pyocl_command_count
    are_few = len(known) <= _FEW_QUEUES
    for queue, idle_at in known.items():
        count = count_of(queue)
        if are_few or count != idle_at:
            if not drains(queue, gives_up, seconds):
                return False
            queues[queue] = count
    return True


def drains(queue: int, gives_up: Callable[[], object], seconds: float = _SLICE_SECONDS) -> bool:
    """Wait for the commands so far. Return False if ``gives_up()`` comes first."""
    # No wrapper, since its wait would take the report of a failed user event from the user.
    made = ffi.new("cl_event *")
    if gives_up():
        return False
    if lib.clEnqueueMarkerWithWaitList(ffi.cast("cl_command_queue", queue), 0, ffi.NULL, made):
        return True
    marker, waited = int(ffi.cast("uintptr_t", made[0])), 0.0
    try:
        while lib.pyocl_wait(marker, queue, lib.PYOCL_BY_POLLING, waited, seconds) > 0:
            if gives_up():
                return False
            waited += seconds
        return True
    finally:
        lib.clReleaseEvent(made[0])


class SubBuffers:
    """The sub-buffers of one buffer. Where two overlap, the newer is released first."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held while the driver creates or releases one, so that the order here is its order."""
        self.members: dict[SubBuffer, None] = {}
        """Oldest first."""


class SubBuffer:
    """One sub-buffer. Make it with the lock of its `SubBuffers` held."""

    def __init__(self, siblings: SubBuffers, start: int, end: int) -> None:
        self._siblings, self._start, self._end = siblings, start, end
        self._followers: list[Any] = []
        siblings.members[self] = None

    def release_in_order(self, request: Any, release: Callable[[], object]) -> list[Any]:
        """Call ``release``, or leave ``request`` with a newer one. Return the requests now due."""
        siblings = self._siblings
        with siblings.lock:
            if self in siblings.members:  # not so for a second reference to the same sub-buffer
                newer = itertools.takewhile(
                    lambda other: other is not self, reversed(siblings.members)
                )
                for other in newer:
                    if other._start < self._end and self._start < other._end:
                        other._followers.append(request)
                        return []
                del siblings.members[self]
            release()
            due, self._followers = self._followers[::-1], []
        return due
