"""What the host knows about user events, since drivers disagree on what follows from one.

Behind a failed event, one driver skips a command and calls it complete, one runs the next, and one
leaves it queued for ever. So every command carries the gates that it is behind, and a wait asks
those before it asks the driver.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyocl._core.base import dispatcher, releases, threads
from pyocl._core.base.handle import Handle, call
from pyocl._native import lib
from pyocl.errors import Error

lock = threading.RLock()
"""Held from checking a gate to enqueueing behind it, and while setting one."""
_changed = threading.Condition(lock)
has_cancelled = False
"""Whether a gate has failed with commands behind it. Then a marker's end proves no queue idle."""


class UserEventStatus:
    """One user event."""

    abandoned = False
    """Whether the last wrapper went away without setting it. The first assignment stands."""

    def __init__(self, event: Handle) -> None:
        self._event: Handle | None = event
        self.status: int | None = None
        """None until it is set; then 0, or negative for a failure."""
        self.escort: Callable[[UserEventStatus, int], None] | None = None
        """Calls `tell_driver` for `set`, with the precautions that some drivers need."""
        self.afterwards: list[Callable[[], None]] = []
        """What to do once it has been set, before any command is enqueued behind another gate."""

    @property
    def event(self) -> Any:
        """The user event, until it is set."""
        return self._event

    def arm(self) -> None:
        """Note that a command waits for this."""
        if self.status is None:
            releases.block(self)

    def set(self, status: int) -> bool:
        """Set the event, unless that has been done; return whether it was set now."""
        with lock:
            if self._event is None:
                return False
            try:
                if self.escort:
                    self.escort(self, status)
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
        self._event, self.status, self.escort = None, status, None
        vars(self).setdefault("abandoned", False)

    def fail(self) -> bool:
        return self.set(lib.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)


UserEvents = tuple[UserEventStatus, ...]


class QueueUserEvents:
    """The gates that one queue's commands are behind. Reading them takes no lock."""

    __slots__ = ("ahead", "every", "in_order", "unheard")

    def __init__(self) -> None:
        self.in_order = True
        self.ahead: UserEvents = ()
        """Those that a new command is behind. The launch shortcut reads this too."""
        self.every: UserEvents = ()
        """Those that any command so far is behind."""
        self.unheard: dict[threading.Thread, UserEventStatus] = {}
        """For each thread that has yet to be told, a failed gate that another was told of."""

    @property
    def any_unset(self) -> bool:
        return any_unset(self.every)

    @contextlib.contextmanager
    def adding(self, own: UserEvents) -> Iterator[UserEvents]:
        """Surround the enqueueing of a command that waits for ``own``, and give all its gates."""
        # The caller holds the lock. Taken here, an interrupt could leave it with this generator.
        for gate in own:
            gate.arm()
        before = self.ahead, self.every
        behind, self.every = merged(self.ahead, own), merged(self.every, own)
        if self.in_order:
            self.ahead = behind
        try:
            yield behind
        except Error:
            self.ahead, self.every = before
            raise

    def bar(self, behind: UserEvents) -> None:
        """Note a barrier that is ``behind`` these."""
        with lock:
            self.ahead = merged(behind)

    def remaining(self) -> UserEvents:
        """Forget the gates that were opened, and return the rest."""
        with lock:
            self.every = merged(self.every)
            return self.every

    def forget_failed(self, reported: UserEvents) -> None:
        """This thread is being told. Others may read what was cancelled, so each is told once."""
        with lock:
            gone = {gate for gate in reported if failed((gate,))}
            if news := gone.intersection(self.every):
                self.unheard = dict.fromkeys(threads.of_the_program(), news.pop())
            self.unheard.pop(threading.current_thread(), None)
            self.ahead = tuple(gate for gate in self.ahead if gate not in gone)
            self.every = tuple(gate for gate in self.every if gate not in gone)


def merged(*groups: Iterable[UserEventStatus]) -> UserEvents:
    """The gates that still matter: all but those that were opened."""
    return tuple({gate: None for group in groups for gate in group if gate.status != 0})


def failed(gates: UserEvents) -> UserEventStatus | None:
    for gate in gates:
        if gate.abandoned:
            gate.fail()
        if gate.status:
            return gate
    return None


def any_unset(gates: UserEvents) -> bool:
    return any(gate.status is None for gate in gates)


def pause(gates: UserEvents, seconds: float) -> None:
    """Sleep until some gate is set, or for ``seconds``."""
    if dispatcher.serve_if_within(seconds):  # a later callback may be the one that sets it
        return
    with _changed:
        if any_unset(gates):
            _changed.wait(seconds)
