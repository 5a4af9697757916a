"""What the host knows about user events, since drivers disagree on what follows from one.

Behind a failed event, one driver skips a command and calls it complete, one runs the next, and one
leaves it queued for ever. So every command carries the user events that it is behind, and a wait
asks those before it asks the driver.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyocl._core.base import threads
from pyocl._core.base.callbacks import dispatcher
from pyocl._core.base.handle import Handle, call
from pyocl._core.base.release_queue import releases
from pyocl._native import lib
from pyocl.errors import Error

lock = threading.RLock()
"""Held from checking a user event to enqueueing behind it, and while setting one."""
_changed = threading.Condition(lock)
has_cancelled = False
"""Whether a user event has failed with commands behind it. Then a marker proves nothing."""


class UserEventStatus:
    """One user event."""

    abandoned = False
    """Whether the last wrapper went away without setting it. The first assignment stands."""

    def __init__(self, event: Handle) -> None:
        self._event: Handle | None = event
        self.status: int | None = None
        """None until it is set; then 0, or negative for a failure."""
        self.setter: Callable[[UserEventStatus, int], None] | None = None
        """Calls `tell_driver` for `set`, with the precautions that some drivers need."""
        self.afterwards: list[Callable[[], None]] = []
        """What to do once it is set, before a command is enqueued behind another user event."""

    @property
    def event(self) -> Any:
        """The user event, until it is set."""
        return self._event

    def note_waiter(self) -> None:
        """Note that a command waits for this."""
        if self.status is None:
            releases.block(self)

    def set(self, status: int) -> bool:
        """Set the event, unless that has been done; return whether it was set now."""
        with lock:
            if self._event is None:
                return False
            try:
                if self.setter:
                    self.setter(self, status)
                else:
                    self.tell_driver(status)
            finally:
                if self._event is None:
                    releases.unblock(self)
                    _changed.notify_all()
            while self.afterwards:
                self.afterwards.pop()()
        releases.resume()
        return True

    def tell_driver(self, status: int) -> None:
        global has_cancelled
        # A failure is known before the driver's callbacks can ask about it.
        self.status = status or None
        has_cancelled |= status < 0 and self in releases.blockers
        try:
            call(lib.clSetUserEventStatus, self._event, status)
        except Error:
            self.status = None
            raise
        self._event, self.status, self.setter = None, status, None
        vars(self).setdefault("abandoned", False)

    def fail(self) -> bool:
        return self.set(lib.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)


UserEvents = tuple[UserEventStatus, ...]


class QueueUserEvents:
    """The user events that one queue's commands are behind. Reading them takes no lock."""

    __slots__ = ("ahead", "every", "in_order", "unreported")

    def __init__(self) -> None:
        self.in_order = True
        self.ahead: UserEvents = ()
        """Those that a new command is behind. ``checked_launch.c`` reads this too."""
        self.every: UserEvents = ()
        """Those that any command so far is behind."""
        self.unreported: dict[threading.Thread, UserEventStatus] = {}
        """For each thread that has yet to be told, a failed user event that another was told of."""

    @property
    def any_unset(self) -> bool:
        return any_unset(self.every)

    @contextlib.contextmanager
    def adding(self, own: UserEvents) -> Iterator[UserEvents]:
        """Surround enqueueing a command that waits for ``own``. Gives all that it is behind."""
        # The caller holds the lock. Taken here, an interrupt could leave it with this generator.
        for each in own:
            each.note_waiter()
        before = self.ahead, self.every
        behind, self.every = merged(self.ahead, own), merged(self.every, own)
        if self.in_order:
            self.ahead = behind
        try:
            yield behind
        except Error:
            self.ahead, self.every = before
            raise

    def note_barrier(self, behind: UserEvents) -> None:
        """Note a barrier that is ``behind`` these."""
        with lock:
            self.ahead = merged(behind)

    def remaining(self) -> UserEvents:
        """Forget the user events that are complete, and return the rest."""
        with lock:
            self.every = merged(self.every)
            return self.every

    def forget_failed(self, reported: UserEvents) -> None:
        """This thread is being told. Others may read what was cancelled, so each is told once."""
        with lock:
            gone = {each for each in reported if failed((each,))}
            if news := gone.intersection(self.every):
                self.unreported = dict.fromkeys(threads.of_the_program(), news.pop())
            self.unreported.pop(threading.current_thread(), None)
            self.ahead = tuple(each for each in self.ahead if each not in gone)
            self.every = tuple(each for each in self.every if each not in gone)


def merged(*groups: Iterable[UserEventStatus]) -> UserEvents:
    """The user events that still matter: all but those that are complete."""
    return tuple({each: None for group in groups for each in group if each.status != 0})


def failed(events: UserEvents) -> UserEventStatus | None:
    for each in events:
        if each.abandoned:
            each.fail()
        if each.status:
            return each
    return None


def any_unset(events: UserEvents) -> bool:
    return any(each.status is None for each in events)


def pause(events: UserEvents, seconds: float) -> None:
    """Sleep until some user event is set, or for ``seconds``."""
    if dispatcher.serve_if_within(seconds):  # a later callback may be the one that sets it
        return
    with _changed:
        if any_unset(events):
            _changed.wait(seconds)
