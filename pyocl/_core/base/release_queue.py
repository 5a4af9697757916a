"""Giving a reference back, at a moment when the driver can take it without harm or delay."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from pyocl._core.base import release_order, threads
from pyocl._core.base.finalizers import UninterruptibleBlock, in_one_step, native
from pyocl._native import ffi, lib

Release = tuple[Any, int, Any]
"""An object's `Kind` and address, and whatever keeps its parents alive meanwhile."""
_CHEAP = {"cl_event", "cl_device_id", "cl_sampler", "void *"}


class _Checkpoint(threading.Event):
    was_last = False
    """Whether nothing was behind it. Only the releasing thread can tell, between two releases."""


class ReleaseQueue:
    MAX_BACKLOG = 1000

    def __init__(self) -> None:
        self.blockers: set[object] = set()
        """Unset user events that commands wait for. While there are any, nothing is released."""
        self._postponed: list[Release] = []
        self._slow: SimpleQueue[Release | _Checkpoint] = SimpleQueue()
        self._awaited: set[_Checkpoint] = set()
        self._servers: list[threading.Thread] = []
        """The thread that makes slow releases, once a driver needs one."""
        native["connect_releases"](
            self.blockers, self._postponed, self._servers, self._slow.put, _CHEAP, ffi.cast
        )
        self.give_back: Callable[[Release], None] = native["give_back"]
        """Releases now or later. Finalizers do the same, so it neither waits nor locks."""
        self.resume: Callable[[], None] = native["resume_releases"]
        """Makes the releases that user events held up, unless some still do."""

    def postponed(self) -> list[tuple[int, Any]]:
        """The address and state of each object whose release is being put off."""
        return [(address, state) for _, address, state in self._postponed.copy()]

    def block(self, blocker: object) -> None:
        """Put off every release, also of the events that only C sees. Needs `user_events.lock`."""
        self.blockers.add(blocker)
        lib.pyocl_keep_events(True)

    def unblock(self, blocker: object) -> None:
        """Undo `block`, under the same lock. Call `resume` after letting go of that."""
        self.blockers.discard(blocker)
        lib.pyocl_keep_events(bool(self.blockers))

    def held_back(self) -> UninterruptibleBlock[None]:
        """Release nothing during a block, so that the objects it lists live until retained."""
        blocker = object()
        leave = in_one_step([functools.partial(self.blockers.discard, blocker), self.resume])
        return UninterruptibleBlock(functools.partial(self.blockers.add, blocker), leave, None)

    def settle(self, timeout: float | None = None) -> bool:
        """Wait for the releases that were left to the background; return whether they were made."""
        while self._servers and not lib.pyocl_is_frozen():
            reached = _Checkpoint()
            try:
                self._awaited.add(reached)
                self._slow.put(reached)
                if not reached.wait(timeout):
                    return False
            finally:
                self._awaited.discard(reached)
            if reached.was_last:  # a release lets go of parents, which queue behind it
                break
        return True

    def keep_up(self) -> None:
        """Hold a creator back while the background is far behind, to bound the backlog."""
        if self._slow.qsize() > self.MAX_BACKLOG:
            self.settle()

    def expect_slow_releases(self) -> None:
        """Start the thread for a driver whose last release of an object waits for the device."""
        if not self._servers:
            self._servers.append(threads.start_service("releases", self._serve))

    def _serve(self) -> None:
        while True:
            self._carry_out(self._slow.get())

    def _carry_out(self, request: Release | _Checkpoint) -> None:
        if isinstance(request, _Checkpoint):
            request.was_last = self._slow.empty()
            request.set()
            return
        kind, address, state = request

        def release() -> None:
            release_order.queues.pop(address, None)
            kind.release(ffi.cast(kind.ctype, address))

        if part := state.sub_buffer:
            for due in part.release_in_order(request, release):
                self.give_back(due)
        elif kind.ctype == "cl_context":  # it waits, but keeps nobody else waiting
            release()
        elif not (self.blockers or lib.pyocl_traits_of(address) & lib.PYOCL_ENQUEUE_LOCK):
            release()  # on this driver, no release keeps others waiting
        elif not release_order.release_when_idle(
            release, lambda: self.blockers, lambda: self._awaited
        ):
            self.give_back(request)


releases = ReleaseQueue()
