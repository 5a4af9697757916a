"""Events: the progress of one command."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .._native import lib
from ..constants import CommandType, ExecutionStatus
from ..errors import Error, WaitTimeout
from . import dispatcher
from .context import Context
from .handle import Handle, Kind, Reference, State, expect
from .info import UINT, Info, handle, open_member, optional_handle
from .status import error_for

if TYPE_CHECKING:
    from .queue import Queue

# Short enough for Ctrl-C to feel immediate.
WAIT_SLICE_SECONDS = 0.05
_LOWEST_STATUS = -(2**31)
_wait = lib.pyocl_wait
_IN_CAPSULE = Kind("cl_event", lib.clGetEventInfo)


def _queue_class() -> type[Queue]:
    from .queue import Queue

    return Queue


class Event(Handle):
    """The progress of one command. Dropping it neither waits for nor cancels the command."""

    __slots__ = ("_counted", "_fresh")
    _counted: Reference | None
    _fresh: tuple[int, object, Reference] | None
    _kind = Kind("cl_event", lib.clGetEventInfo, lib.clRetainEvent, lib.clReleaseEvent)

    status = Info(
        lib.CL_EVENT_COMMAND_EXECUTION_STATUS, open_member(ExecutionStatus, "cl_int"), changes=True
    )
    """How far the command has come, or its negative status if it failed."""
    command_type = Info(lib.CL_EVENT_COMMAND_TYPE, open_member(CommandType), changes=True)
    """What kind of command it is."""
    queue = Info(lib.CL_EVENT_COMMAND_QUEUE, optional_handle(_queue_class), changes=True)
    """The queue that the command is in, or None for a user event."""
    context = Info(lib.CL_EVENT_CONTEXT, handle(lambda: Context), changes=True)
    """The context that the event belongs to."""
    reference_count = Info(lib.CL_EVENT_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""

    def __init__(self) -> None:
        self._reference = None
        raise TypeError("events come from commands; pyocl.UserEvent() makes one that you set")

    @property
    def done(self) -> bool:
        """Whether the command has ended, well or badly. This does not wait."""
        reference = self._held()
        queue = reference.state["queue"]
        outcome = _wait(reference.address, (queue and queue.address) or 0, 0, 0.0, 0.0)
        if outcome < _LOWEST_STATUS:
            raise self._failure(outcome)
        return bool(outcome <= 0)

    def wait(self, timeout: float | None = None) -> None:
        """Wait for the command, and raise if it failed or ``timeout`` seconds pass first."""
        held = self._fresh
        if held is None:
            reference = self._held()
            held = reference.address, reference, reference.state["queue"]
        address, _, queue = held
        home, style = (queue.address or 0, queue.state["wait_style"]) if queue else (0, 0)
        limit = math.inf if timeout is None else timeout
        start, waited, span = time.monotonic(), 0.0, min(limit, WAIT_SLICE_SECONDS)
        while outcome := _wait(address, home, style, waited, span):
            if outcome < 0:
                raise self._failure(outcome)
            if lib.pyocl_hire_stand_in():
                threading.Thread(target=lib.pyocl_stand_in, name="pyocl waits", daemon=True).start()
            waited = time.monotonic() - start
            if waited >= limit:
                raise WaitTimeout(
                    f"{self!r} is not done after {timeout} s; wait again, or look for "
                    "a user event that nobody sets"
                )
            span = min(limit - waited, WAIT_SLICE_SECONDS)

    def _failure(self, status: int) -> Error:
        if status < _LOWEST_STATUS:
            return error_for(status + lib.PYOCL_CALL_FAILED, "clWaitForEvents")
        advice = error_for(status, "the command")
        return error_for(status, "clWaitForEvents", f"{self!r}: {advice}")

    def _hold(self, *objects: object) -> None:
        """Keep ``objects`` alive until the command has ended, whatever becomes of this event."""
        twin = self._share()
        dispatcher.when_true(lambda: twin.done, lambda: objects)

    @property
    def _reference(self) -> Any:
        # The launch shortcut leaves a capsule that owns the handle, and no `Reference` yet.
        fresh = self._fresh
        if fresh:
            address, capsule, queue = fresh
            self._reference = Reference(address, _IN_CAPSULE, State(queue=queue, capsule=capsule))
        return self._counted

    @_reference.setter
    def _reference(self, reference: Reference | None) -> None:
        self._counted, self._fresh = reference, None

    def _prepare(self) -> None:
        state = self._reference.state
        if "queue" not in state:
            queue = self.queue
            state["queue"] = queue and queue._reference

    @staticmethod
    def _of_command(address: int, queue: Reference) -> Event:
        return Event._around(Reference(address, Event._kind, State(queue=queue)))

    def _summary(self) -> str:
        kind, status = self.command_type, self.status
        progress = status.name.lower() if isinstance(status, ExecutionStatus) else "failed"
        return f"{getattr(kind, 'name', 'command').lower()}, {progress}"


WaitFor = Event | Iterable[Event] | None


def as_events(wait_for: WaitFor) -> list[Event]:
    """One event, several or none, as a list."""
    if wait_for is None:
        return []
    events = wait_for if isinstance(wait_for, Iterable) else [wait_for]
    return [expect(event, Event, "each item of wait_for") for event in events]
