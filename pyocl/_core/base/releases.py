"""Giving a reference back, at a moment when the driver can take it without harm or delay."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from pyocl._core.base import release_order, threads
from pyocl._core.base.finalizers import Bracket, in_one_step, native
from pyocl._native import ffi, lib

Release = tuple[Any, int, Any]
"""An object's `Kind` and address, and whatever keeps its parents alive meanwhile."""


class _Checkpoint(threading.Event):
    was_last = False
    """Whether nothing was behind it. Only the releasing thread can tell, between two releases."""


blockers: set[object] = set()
"""Unset user events that commands wait for. While there are any, nothing is released."""
_postponed: list[Release] = []
_slow: SimpleQueue[Release | _Checkpoint] = SimpleQueue()
_awaited: set[_Checkpoint] = set()
MAX_BACKLOG = 1000
_CHEAP = {"cl_event", "cl_device_id", "cl_sampler", "void *"}
_servers: list[threading.Thread] = []
"""The thread that makes slow releases, once a driver needs one."""

native["connect_releases"](blockers, _postponed, _servers, _slow.put, _CHEAP, ffi.cast)
give_back: Callable[[Release], None] = native["give_back"]
"""Releases now or later. Finalizers do the same, so it neither waits nor locks."""
resume: Callable[[], None] = native["resume_releases"]
"""Makes the releases that user events held up, unless some still do."""


def postponed() -> list[tuple[int, Any]]:
    """The address and state of each object whose release is being put off."""
    return [(address, state) for _, address, state in _postponed.copy()]


def block(blocker: object) -> None:
    """Put off every release, also of the events that only C sees. Needs `user_events.lock`."""
    blockers.add(blocker)
    lib.pyocl_keep_events(True)


def unblock(blocker: object) -> None:
    """Undo `block`, under the same lock. Call `resume` after letting go of that."""
    blockers.discard(blocker)
    lib.pyocl_keep_events(bool(blockers))


def held_back() -> Bracket[None]:
    """Release nothing during a block, so that the objects that it lists live until retained."""
    blocker = object()
    leave = in_one_step([functools.partial(blockers.discard, blocker), resume])
    return Bracket(functools.partial(blockers.add, blocker), leave, None)


def settle(timeout: float | None = None) -> bool:
    """Wait for the releases that were left to the background; return whether they were made."""
    while _servers and not lib.pyocl_is_frozen():
        reached = _Checkpoint()
        try:
            _awaited.add(reached)
            _slow.put(reached)
            if not reached.wait(timeout):
                return False
        finally:
            _awaited.discard(reached)
        if reached.was_last:  # a release lets go of parents, which queue behind it
            break
    return True


def keep_up() -> None:
    """Hold a creator back while the background is far behind, so that the backlog is bounded."""
    if _slow.qsize() > MAX_BACKLOG:
        settle()


@functools.cache
def expect_slow_releases() -> None:
    """Start the thread for a driver whose last release of an object waits for the device."""
    _servers.append(threads.start_service("releases", _serve))


def _serve() -> None:
    while True:
        _carry_out(_slow.get())


def _carry_out(request: Release | _Checkpoint) -> None:
    if isinstance(request, _Checkpoint):
        request.was_last = _slow.empty()
        request.set()
        return
    kind, address, state = request

    def release() -> None:
        release_order.queues.pop(address, None)
        kind.release(ffi.cast(kind.ctype, address))

    if part := state.sub_buffer:
        for due in part.release_in_order(request, release):
            give_back(due)
    elif kind.ctype == "cl_context":  # it waits, but keeps nobody else waiting
        release()
    elif not release_order.release_when_idle(release, lambda: blockers, lambda: _awaited):
        give_back(request)
