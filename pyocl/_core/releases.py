"""Giving a reference back, at a moment when the driver can take it without harm or delay."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any

from .._native import ffi, lib
from . import release_order, threads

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
_CHEAP = ("cl_event", "cl_device_id", "cl_sampler", "void *")


def give_back(kind: Any, address: int, state: Any) -> None:
    """Release now or later. Finalizers call this, so it neither waits nor locks."""
    if blockers:
        _postponed.append((kind, address, state))
        resume()
    elif _may_wait(kind, address, state):
        _slow.put((kind, address, state))
    else:
        if not state.owners and "wait_style" in state:
            (lib.pyocl_see_off if runs_in_background(state) else _run_to_the_end)(address)
        kind.release(ffi.cast(kind.ctype, address))


def _run_to_the_end(queue: int) -> None:
    """A synchronous driver's release stops at a cancelled command, and frees those before it."""
    while -lib.PYOCL_CALL_FAILED < lib.pyocl_finish(queue, lib.PYOCL_BY_POLLING, 0.0, 0, 0) < 0:
        pass


def runs_in_background(state: Any) -> bool:
    """Whether this is the state of a queue whose commands run on the driver's own threads."""
    return bool(state.get("wait_style", lib.PYOCL_IN_DRIVER) != lib.PYOCL_IN_DRIVER)


def postponed() -> list[tuple[int, Any]]:
    """The address and state of each object whose release is being put off."""
    return [(address, state) for _, address, state in _postponed.copy()]


def block(blocker: object) -> None:
    """Put off every release, also of the events that only C sees. Needs the gates' lock."""
    blockers.add(blocker)
    lib.pyocl_keep_events(True)


def unblock(blocker: object) -> None:
    """Undo `block`, under the same lock. Call `resume` after letting go of that."""
    blockers.discard(blocker)
    lib.pyocl_keep_events(bool(blockers))


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """Release nothing during a block, so that the objects that it lists live until retained."""
    blocker = object()
    blockers.add(blocker)
    try:
        yield
    finally:
        blockers.discard(blocker)
        resume()


def resume() -> None:
    """Make the releases that user events held up, unless some still do."""
    while _postponed and not blockers:
        try:
            release = _postponed.pop()
        except IndexError:  # another thread took the last
            return
        give_back(*release)


def settle(timeout: float | None = None) -> bool:
    """Wait for the releases that were left to the background; return whether they were made."""
    while expect_slow_releases.cache_info().currsize and not lib.pyocl_is_frozen():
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
    threads.start_service("releases", _serve)


def _may_wait(kind: Any, address: int, state: Any) -> bool:
    if state.owners or kind.ctype in _CHEAP or not expect_slow_releases.cache_info().currsize:
        return False
    return bool(lib.pyocl_releases_slowly(address))


def _serve() -> None:
    while True:
        _carry_out(_slow.get())


def _carry_out(errand: Release | _Checkpoint) -> None:
    if isinstance(errand, _Checkpoint):
        errand.was_last = _slow.empty()
        errand.set()
        return
    kind, address, state = errand

    def release() -> None:
        release_order.queues.pop(address, None)
        kind.release(ffi.cast(kind.ctype, address))

    if part := state.get("part"):
        for due in part.release_in_turn(errand, release):
            give_back(*due)
    elif kind.ctype == "cl_context":  # it waits, but keeps nobody else waiting
        release()
    elif not release_order.release_when_idle(release, lambda: blockers, lambda: _awaited):
        give_back(*errand)
