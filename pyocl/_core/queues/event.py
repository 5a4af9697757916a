"""Events: the progress of one command."""

from __future__ import annotations

import contextlib
import gc
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any

from pyocl._core.base import (
    UINT,
    ULONG,
    UNASKED,
    Handle,
    Info,
    Kind,
    LateBound,
    Reference,
    UserEvents,
    call,
    create,
    dispatcher,
    error_for,
    expect,
    handle_to,
    open_member,
    optional_handle,
    reference_of,
    require_driver,
    shared,
    state_of,
    threads,
    user_events,
    wrap_borrowed,
    wrap_created,
    wrap_reference,
)
from pyocl._core.devices import Context, quirks, quirks_of
from pyocl._core.queues.state import EventState
from pyocl._native import lib
from pyocl.constants import CommandType, ExecutionStatus, QueueFlags
from pyocl.errors import (
    ArgumentError,
    Error,
    ExecStatusErrorForEventsInWaitList,
    InvalidOperation,
    InvalidValue,
    ProfilingInfoNotAvailable,
    WaitTimeout,
)

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

# Short enough for Ctrl-C to feel immediate.
WAIT_SLICE_SECONDS = 0.05
COLLECT_AFTER_SECONDS = 0.5
_LOWEST_STATUS = -(2**31)
_CANCELLED = -1  # PoCL's status for a command behind a failed event
_IN_CAPSULE = Kind("cl_event", lib.clGetEventInfo)
driver_threads: set[int] = set()
"""The threads that are inside a native kernel, and so hold up its queue."""
_ON_EVENT = dispatcher.c_callback("pyocl_on_event")
_wait, _IN_DRIVER = lib.pyocl_wait, lib.PYOCL_IN_DRIVER
QUEUE_CLASS: LateBound[type[Queue]] = LateBound()


class _Status(Info[ExecutionStatus | int]):
    def ask(self, owner: Event) -> ExecutionStatus | int:
        user_event = user_events.failed(owner._user_events)
        return user_event.status if user_event and user_event.status else super().ask(owner)


class _Queue(Info["Queue | None"]):
    def ask(self, owner: Event) -> Queue | None:
        queue = super().ask(owner)
        # The profiler may have run the command on a hidden queue.
        if queue and (original := state_of(queue).original):
            address, state = original[0], original[1]()
            if state is not None and state.owners:
                return wrap_borrowed(type(queue), address)
        return queue


class _Time(Info[int]):
    def __init__(self, code: int, needs: str | None = None) -> None:
        super().__init__(code, ULONG, changes=True, needs=needs)

    def query(self, owner: Event) -> tuple[Any, ...]:
        queue = owner.queue
        if queue is None or not queue.profiling:
            raise ProfilingInfoNotAvailable("only commands of a Queue(profiling=True) have times")
        owner.wait()
        return lib.clGetEventProfilingInfo, state_of(owner).timed_by or owner, self.code

    def ask(self, owner: Event) -> int:
        reported = super().ask(owner)
        if not quirks_of(owner.context).counts_mach_ticks:
            return reported
        numerator, denominator = quirks.mach_tick()
        return reported * numerator // denominator


class Event(Handle):
    """The progress of one command. Dropping it neither waits for nor cancels the command.

    ``await event`` waits without blocking an asyncio loop.
    """

    __slots__ = ("_counted", "_fresh")
    _counted: Reference | None
    _fresh: tuple[int, object, Reference, UserEvents] | None
    _state_type = EventState
    _kind = Kind("cl_event", lib.clGetEventInfo, lib.clRetainEvent, lib.clReleaseEvent)

    status = _Status(
        lib.CL_EVENT_COMMAND_EXECUTION_STATUS, open_member(ExecutionStatus, "cl_int"), changes=True
    )
    """How far the command has come, or its negative status if it failed."""
    command_type = Info(lib.CL_EVENT_COMMAND_TYPE, open_member(CommandType), changes=True)
    """What kind of command it is."""
    queue = _Queue(lib.CL_EVENT_COMMAND_QUEUE, optional_handle(QUEUE_CLASS.get), changes=True)
    """The queue that the command is in, or None for a user event."""
    context = Info(lib.CL_EVENT_CONTEXT, handle_to(lambda: Context), changes=True)
    """The context that the event belongs to."""
    reference_count = Info(lib.CL_EVENT_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    time_queued = _Time(lib.CL_PROFILING_COMMAND_QUEUED)
    """When the command was enqueued, in the device's nanoseconds. Every time waits for it."""
    time_submitted = _Time(lib.CL_PROFILING_COMMAND_SUBMIT)
    """When it went to the device."""
    time_started = _Time(lib.CL_PROFILING_COMMAND_START)
    """When it started."""
    time_ended = _Time(lib.CL_PROFILING_COMMAND_END)
    """When it ended."""
    time_completed = _Time(lib.CL_PROFILING_COMMAND_COMPLETE, needs="OpenCL 2.0")
    """When it and the kernels that it enqueued had all ended."""

    def __init__(self) -> None:
        self._reference = None
        raise TypeError("events come from commands; pyocl.UserEvent() makes one that you set")

    @property
    def duration(self) -> float:
        """Wait, and return the seconds that the command ran. Needs ``Queue(profiling=True)``."""
        return (self.time_ended - self.time_started) * 1e-9

    @property
    def done(self) -> bool:
        """Whether the command has ended, well or badly. This does not wait."""
        return bool(user_events.failed(self._user_events)) or self._has_left_driver()

    def wait(self, timeout: float | None = None) -> None:
        """Wait for the command, and raise if it failed or ``timeout`` seconds pass first."""
        if driver_threads and threading.get_ident() in driver_threads:
            raise InvalidOperation("a native kernel must not wait; use the views that it is given")
        held = self._fresh
        if held is None:
            reference = self._held()
            held = reference.address, reference, reference.state.queue, reference.state.user_events
        address, _, queue, behind = held
        limit = math.inf if timeout is None else seconds(timeout)
        start, span = time.monotonic(), min(limit, WAIT_SLICE_SECONDS)
        if behind:
            _wait_for_user_events(behind, queue, start + limit, timeout)
        home, style = wait_route(queue)
        waited, begun = 0.0, time.monotonic() if behind else start
        while outcome := _wait(address, home, style, waited, span):
            if outcome < 0:
                if queue:
                    raise_unreported(queue)
                raise wait_failure(outcome)
            start_waiters()
            if user_events.has_cancelled:
                _wait(address, home, style, 0.0, 0.0)  # a flush may stop at a cancelled command
            now = time.monotonic()
            if now - start >= limit:
                raise _timed_out(timeout, "wait again, or for longer")
            waited, span = now - begun, min(start + limit - now, WAIT_SLICE_SECONDS)
        if queue and (user_events.has_cancelled or queue.state.error):
            raise_unreported(queue)

    def add_callback(
        self,
        fn: Callable[[Event], object],
        status: ExecutionStatus = ExecutionStatus.COMPLETE,
    ) -> None:
        """Call ``fn(event)`` once the command has reached ``status`` or has failed.

        Callbacks run one at a time on a thread of pyocl's, and may use the library freely.
        What they raise goes to ``threading.excepthook``.
        """
        if not callable(fn):
            raise ArgumentError(f"a callback must be a function that takes an event, not {fn!r}")
        if status not in list(ExecutionStatus) or status == ExecutionStatus.QUEUED:
            raise InvalidValue(f"status must be SUBMITTED, RUNNING or COMPLETE, not {status!r}")
        wrapper = wrap_reference(Event, self._held())

        def action() -> None:
            fn(shared(wrapper))

        def is_due() -> bool:
            # After a failure here the callback is made, which is better than never.
            return dispatcher.guarded(lambda: wrapper.done or wrapper.status <= status) is not False

        token = dispatcher.when_called(
            action, lambda token: call(lib.clSetEventCallback, wrapper, status, _ON_EVENT, token)
        )
        # Polling sets the command going, and covers drivers that forget a failed one's callbacks.
        dispatcher.when_true(is_due, action, token)
        self._has_left_driver()

    def __await__(self) -> Generator[Any, None, None]:
        import asyncio

        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        wrapper = wrap_reference(Event, self._held())

        def wake(event: Event) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(ended.set)

        timer: asyncio.TimerHandle

        def collect(patience: float) -> None:
            nonlocal timer
            if user_events.any_unset(wrapper._user_events):  # one may have been dropped in a cycle
                gc.collect()
                timer = loop.call_later(patience, collect, 2 * patience)

        if not wrapper.done:
            wrapper.add_callback(wake)
            timer = loop.call_later(COLLECT_AFTER_SECONDS, collect, COLLECT_AFTER_SECONDS)
            try:
                yield from ended.wait().__await__()
            finally:
                timer.cancel()
        wrapper.wait()

    def _has_left_driver(self) -> bool:
        """Set the command going if it can be, and return whether the driver is done with it."""
        reference = self._held()
        queue = reference.state.queue
        if user_events.any_unset(reference.state.user_events):
            return False
        outcome = _wait(reference.address, *wait_route(queue), 0.0, 0.0)
        if outcome < _LOWEST_STATUS:
            raise wait_failure(outcome)
        return bool(outcome <= 0)

    @property
    def _user_events(self) -> UserEvents:
        behind: UserEvents = state_of(self).user_events
        return behind

    @property
    def _reference(self) -> Any:
        # ``checked_launch.c`` leaves a capsule that owns the handle, and no `Reference` yet.
        fresh = self._fresh
        if fresh:
            address, capsule, queue, behind = fresh
            state = EventState(queue=queue, capsule=capsule, user_events=behind)
            self._reference = Reference(address, _IN_CAPSULE, state)
        return self._counted

    @_reference.setter
    def _reference(self, reference: Reference | None) -> None:
        self._counted, self._fresh = reference, None

    def _prepare(self) -> None:
        state = self._reference.state
        if state.queue is UNASKED:
            queue = self.queue
            state.queue = queue and queue._reference

    def _summary(self) -> str:
        kind, status = self.command_type, self.status
        progress = status.name.lower() if isinstance(status, ExecutionStatus) else "failed"
        return f"{getattr(kind, 'name', 'command').lower()}, {progress}"


WaitFor = Event | Iterable[Event] | None


def command_event(address: int, queue: Reference, behind: UserEvents) -> Event:
    """Wrap the event that an enqueue call has made, for a command ``behind`` these user events."""
    state = EventState(queue=queue, user_events=behind)
    return wrap_reference(Event, Reference(address, Event._kind, state))


def internal_user_event(context: Context) -> Event:
    """A user event for pyocl's own use. It is not tracked, and must never be left unset."""
    return wrap_created(Event, create(lib.clCreateUserEvent, context), EventState(queue=None))


def hold_until_done(event: Event, *objects: object) -> None:
    """Keep ``objects`` alive until the command has ended, whatever becomes of ``event``."""
    dispatcher.when_true(
        wrap_reference(Event, reference_of(event))._has_left_driver, lambda: objects
    )


def wait_all(events: WaitFor, timeout: float | None = None) -> None:
    """Wait for events of any queues and contexts, for ``timeout`` seconds in all.

    If some failed, the first failure is raised once all have ended.
    """
    events = as_events(events)
    deadline = math.inf if timeout is None else time.monotonic() + seconds(timeout)
    failures = []
    for event in [event for event in events if not event.done or event.status < 0] + events:
        try:
            event.wait(max(deadline - time.monotonic(), 0))
        except WaitTimeout:
            raise _timed_out(timeout, "wait again, or for longer") from None
        except Error as error:
            failures.append(error)
    if failures:
        raise failures[0]


def as_events(wait_for: WaitFor) -> list[Event]:
    """One event, several or none, as a list."""
    if wait_for is None:
        return []
    events = wait_for if isinstance(wait_for, Iterable) else [wait_for]
    return [expect(event, Event, "each item of wait_for") for event in events]


def seconds(timeout: Any) -> float:
    if not (hasattr(timeout, "__float__") and timeout >= 0):
        raise InvalidValue(f"timeout must be a number of seconds or None, not {timeout!r}")
    return float(timeout)


def start_waiters() -> None:
    """Start as many threads as ``wait.c`` has asked for."""
    while lib.pyocl_needs_waiter():
        threads.start_service("waits", lib.pyocl_run_waiter)


def wait_failure(outcome: int) -> Error:
    if outcome < _LOWEST_STATUS:
        return error_for(outcome + lib.PYOCL_CALL_FAILED, "clWaitForEvents")
    if outcome == _CANCELLED and user_events.has_cancelled:  # and another thread took the report
        outcome = lib.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
    return error_for(outcome, "clWaitForEvents", str(error_for(outcome, "the command")))


def user_event_failure(
    user_event: user_events.UserEventStatus, behind: UserEvents, queue: Reference | None
) -> Error:
    """The error for a command ``behind`` a failed ``user_event``. It clears the queue."""
    if queue:
        with user_events.lock:
            queue.state.user_events.forget_failed(behind)
            _let_failure_pass(queue)
    how = "was dropped before it was set" if user_event.abandoned else "has failed"
    consequence = ", so commands behind it may not have run; enqueue them again" if queue else ""
    return ExecStatusErrorForEventsInWaitList(f"a user event {how}{consequence}")


def raise_unreported(queue: Reference) -> None:
    """Raise a call's error, or for a failed user event that only other threads were told of."""
    if error := queue.state.error:
        queue.state.error = None
        raise error
    unreported = queue.state.user_events.unreported
    if unreported and (user_event := unreported.get(threading.current_thread())):
        raise user_event_failure(user_event, (), queue)


def _let_failure_pass(queue: Reference) -> None:
    """Until a failure has passed down the queue, a driver may fail new commands too."""
    for user_event in queue.state.user_events.every:
        if user_event.status is None:
            user_event.afterwards.append(lambda: _let_failure_pass(queue))
            return
    lib.pyocl_finish(*wait_route(queue), WAIT_SLICE_SECONDS, 0, 0)
    start_waiters()


def wait_route(queue: Reference | None) -> tuple[int, int]:
    """The queue that ``wait.c`` is to set going, and how it is to wait."""
    if queue is None:
        return 0, lib.PYOCL_BY_POLLING
    state = queue.state
    style = state.wait_style
    # A synchronous driver's own wait ignores an out-of-order queue's barriers; its flush does not.
    is_unordered = style == _IN_DRIVER and QueueFlags.OUT_OF_ORDER in state.properties
    if is_unordered and not state.user_events.any_unset:
        style = lib.PYOCL_BY_POLLING
    return queue.address or 0, style


def _wait_for_user_events(
    behind: UserEvents, queue: Reference | None, deadline: float, timeout: float | None
) -> None:
    require_driver()
    start, patience = time.monotonic(), COLLECT_AFTER_SECONDS
    while not (user_event := user_events.failed(behind)):
        if not user_events.any_unset(behind):
            return
        left = deadline - time.monotonic()
        if left <= 0:
            raise _timed_out(timeout, "it waits for a user event, so call complete() on that")
        if time.monotonic() - start > patience:
            # The event may have been dropped in a cycle, and waiting sets off no collection.
            gc.collect()
            patience *= 2
        user_events.pause(behind, min(left, WAIT_SLICE_SECONDS))
    raise user_event_failure(user_event, behind, queue)


def _timed_out(timeout: float | None, advice: str) -> WaitTimeout:
    return WaitTimeout(f"the command is not done after {timeout} s; {advice}")
