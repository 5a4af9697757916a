"""Events that the host sets."""

from __future__ import annotations

from functools import partial

from pyocl._core.base import (
    UserEventStatus,
    create,
    dispatcher,
    in_one_step,
    on_drop,
    shared,
    wrap_reference,
)
from pyocl._core.devices import Context
from pyocl._core.queues.current import resolve_context
from pyocl._core.queues.event import Event
from pyocl._core.queues.state import EventState
from pyocl._native import lib
from pyocl.errors import InvalidOperation


def _setter(status: UserEventStatus) -> object:
    """The right to set the event. Once nobody has it, that fails, so that no wait is for ever."""
    # Setting takes a lock, so the dispatcher does it, or else the first thread that waits.
    abandon = partial(vars(status).setdefault, "abandoned", True)
    return on_drop(in_one_step([abandon, dispatcher.when_posted(status.fail)]))


class UserEvent(Event):
    """An event for ``wait_for`` that you set, with `complete` or `fail`.

    One that is released or dropped before it is set fails.
    """

    _setter: object = None

    def __init__(self, *, context: Context | None = None) -> None:
        self._reference = None
        context = resolve_context(context)
        pointer = create(lib.clCreateUserEvent, context)
        self._own(pointer, EventState(queue=None, keeps=shared(context)))
        self._setter = _setter(self._new_status())

    def complete(self) -> None:
        """Let the commands that wait for this run."""
        self._require_unset(self._status().set(lib.CL_COMPLETE))

    def fail(self) -> None:
        """Cancel the commands that wait for this. Waiting for any of them raises."""
        self._require_unset(self._status().fail())

    def _status(self) -> UserEventStatus:
        # An event of another library is not tracked until it is set through this wrapper.
        return self._user_events[0] if self._user_events else self._new_status()

    def _new_status(self) -> UserEventStatus:
        reference = self._held()
        status = UserEventStatus(wrap_reference(Event, reference))  # a cycle until it is set
        reference.state.user_events = (status,)
        return status

    @staticmethod
    def _require_unset(was_unset: bool) -> None:
        if not was_unset:
            raise InvalidOperation("a user event is set only once; create another")
