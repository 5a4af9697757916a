"""What a release must come after, on a driver that does not see to that itself.

Only the thread that makes slow releases takes anything out of these records.
"""

from __future__ import annotations

import bisect
import itertools
import threading
from collections.abc import Callable
from typing import Any

from .._native import ffi, lib

_SLICE_SECONDS = 0.05
_births = itertools.count()

queues: set[int] = set()
"""The addresses of the queues whose pending launches do not keep their kernels alive."""


def await_launches(gives_up: Callable[[], object]) -> bool:
    """Wait for the commands so far in `queues`. Return False if ``gives_up()`` comes first."""
    return all(_drains(queue, gives_up) for queue in queues.copy())


def _drains(queue: int, gives_up: Callable[[], object]) -> bool:
    # No wrapper, since its wait would take the report of a failed user event from the user.
    made = ffi.new("cl_event *")
    if gives_up():
        return False
    if lib.clEnqueueMarkerWithWaitList(ffi.cast("cl_command_queue", queue), 0, ffi.NULL, made):
        return True
    marker, waited = int(ffi.cast("uintptr_t", made[0])), 0.0
    try:
        while lib.pyocl_wait(marker, queue, lib.PYOCL_BY_POLLING, waited, _SLICE_SECONDS) > 0:
            if gives_up():
                return False
            waited += _SLICE_SECONDS
        return True
    finally:
        lib.clReleaseEvent(made[0])


class Edges:
    """Where the sub-buffers of one buffer start and end, in order."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sorted: list[tuple[int, int, Part]] = []


class Part:
    """One sub-buffer. It outlasts those inside it, and newer ones that lie across its ends."""

    def __init__(self, edges: Edges, start: int, end: int) -> None:
        self._edges, self._start, self._end, self._birth = edges, start, end, next(_births)
        self._awaited: Part | None = None
        self._waiting: list[tuple[Part, Any]] = []
        self._is_listed = True
        with edges.lock:
            for edge in (start, end):
                bisect.insort(edges.sorted, (edge, self._birth, self))

    def defers(self, release: Any) -> bool:
        """If another part must go first, leave ``release`` with that one and return True."""
        edges = self._edges.sorted
        with self._edges.lock:
            inside = (bisect.bisect_left(edges, (at,)) for at in (self._start + 1, self._end))
            for index in range(*inside):
                other = edges[index][2]
                is_within = self._start <= other._start and other._end <= self._end
                if (is_within or other._birth > self._birth) and not other._waits_for(self):
                    self._awaited = other
                    other._waiting.append((self, release))
                    return True
        return False

    def leave(self) -> list[Any]:
        """Note that this has been released, and return the releases that were left with it."""
        with self._edges.lock:
            for edge in (self._start, self._end) if self._is_listed else ():
                del self._edges.sorted[bisect.bisect_left(self._edges.sorted, (edge, self._birth))]
            self._is_listed = False
        waiting, self._waiting = self._waiting, []
        for part, _ in waiting:
            part._awaited = None
        return [release for _, release in waiting]

    def _waits_for(self, other: Part) -> bool:
        part = self._awaited
        while part and part is not other:
            part = part._awaited
        return part is other
