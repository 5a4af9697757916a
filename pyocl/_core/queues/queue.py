"""Queues: where commands go."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from pyocl._core.base import (
    UINT,
    Handle,
    Info,
    Kept,
    Kind,
    LateBound,
    address_of,
    as_address,
    call,
    create,
    expect,
    flags,
    handle_to,
    integers,
    native,
    reference_of,
    release_order,
    retained,
    shared,
    state_of,
    user_events,
)
from pyocl._core.devices import (
    Context,
    Device,
    has_version,
    member_device,
    platform_of,
    quirks_of,
    require_feature,
    require_linker,
    require_same_context,
)
from pyocl._core.queues import cancellation, deferred_release, merged_event
from pyocl._core.queues.backlog import backlog_of
from pyocl._core.queues.event import (
    QUEUE_CLASS,
    WAIT_SLICE_SECONDS,
    Event,
    WaitFor,
    as_events,
    command_event,
    hold_until_done,
    raise_unreported,
    start_waiters,
    user_event_failure,
    wait_all,
    wait_failure,
)
from pyocl._core.queues.profiling import observers
from pyocl._core.queues.state import QueueState
from pyocl._core.queues.transfers import Transfer, Transfers
from pyocl._native import ffi, lib
from pyocl.constants import QueueFlags
from pyocl.errors import ArgumentError, Error, ExecStatusErrorForEventsInWaitList

PROMPT_TRANSFER_BYTES = 1 << 20
# ``checked_launch.c`` notes in `_last` the count of enqueues, and its event's address and owner.
NO_LAUNCH: tuple[int, int, object] = (0, 0, None)
_finish, _IN_DRIVER = lib.pyocl_finish, lib.PYOCL_IN_DRIVER
_ONLY_ORDERING = (lib.clEnqueueMarkerWithWaitList, lib.clEnqueueBarrierWithWaitList)
flush_pending: Callable[..., None] = native["flush_pending"]
"""Enqueues the deferred array operations of the queue with this address, or with 0 of all.

A second argument says that a wait follows, and no command that might use the arrays.
"""
CURRENT_QUEUE: LateBound[Callable[[], Queue]] = LateBound()


class AnyQueue(Handle):
    """What host queues and on-device queues have in common."""

    __slots__ = ()
    _kind = Kind(
        "cl_command_queue",
        lib.clGetCommandQueueInfo,
        lib.clRetainCommandQueue,
        lib.clReleaseCommandQueue,
    )
    _state_type = QueueState
    _parents = ("_context", "_device")

    context = Info(lib.CL_QUEUE_CONTEXT, handle_to(lambda: Context))
    """The context that the queue belongs to."""
    device = Info(lib.CL_QUEUE_DEVICE, handle_to(lambda: Device))
    """The device that runs its commands."""
    properties = Info(lib.CL_QUEUE_PROPERTIES, flags(QueueFlags))
    """How it was created."""
    properties_array = Info(
        lib.CL_QUEUE_PROPERTIES_ARRAY, integers("cl_queue_properties"), needs="OpenCL 3.0"
    )
    """The property list that it was created with."""
    reference_count = Info(lib.CL_QUEUE_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)
    _device = Kept(device)

    def _summary(self) -> str:
        return f"on {self._device.name!r}"


class Queue(AnyQueue, Transfers):
    """A stream of commands for one device, by default the first of ``context``.

    Commands run in order unless ``out_of_order``. With ``profiling``, events carry times.
    Every command returns an `Event`, and starts only after the events in ``wait_for``.
    """

    __slots__ = (
        "_is_ordinary",
        "_is_private",
        "_kept_listener",
        "_last",
        "_place",
        "_stream",
        "_user_events",
        "_wait_style",
    )

    def __init__(
        self,
        context: Context | None = None,
        device: Device | None = None,
        profiling: bool = False,
        *,
        out_of_order: bool = False,
    ) -> None:
        context, device = resolve_place(context, device)
        if quirks_of(context).links_through_path and device.is_cpu:
            require_linker(platform_of(device).name)
        bits = QueueFlags.PROFILING if profiling else QueueFlags(0)
        if out_of_order:
            bits |= QueueFlags.OUT_OF_ORDER
            require_feature(device, bits in device.queue_on_host_properties, "out-of-order queues")
        state = QueueState(context=shared(context), device=shared(device))
        if not profiling and any(observer.times_new_queues for observer in observers):
            state.is_timed, state.properties = True, bits
            if has_version(platform_of(device), 3, 0):
                state.properties_array = (lib.CL_QUEUE_PROPERTIES, bits, 0) if bits else ()
            bits |= QueueFlags.PROFILING
        self._own(new_queue(context, device, bits), state)
        listener = state_of(context).listener
        self._kept_listener = listener and listener()

    def _prepare(self) -> None:
        state, bits = state_of(self), self.properties
        if QueueFlags.ON_DEVICE in bits:
            raise ArgumentError("this is an on-device queue; use DeviceQueue.from_int_ptr")
        # Says which launch checks apply. A string, because it remembers its hash.
        self._place = sys.intern(f"{address_of(self._context)} {address_of(self._device)}")
        self._stream: Any = None
        self._is_private = False
        self._last = NO_LAUNCH
        quirks, style = quirks_of(self), lib.PYOCL_BY_POLLING
        if quirks.is_synchronous or quirks.works_while_waiting:
            style = lib.PYOCL_IN_DRIVER if quirks.is_synchronous else lib.PYOCL_BY_WAITER
        if quirks.waits_for_device:
            release_order.queues.setdefault(self._address, None)
        self._user_events = state.user_events
        self._user_events.in_order = QueueFlags.OUT_OF_ORDER not in bits
        self._wait_style = state.wait_style = style
        for observer in observers:
            observer.watch(self)
        self._is_ordinary = not bits
        if deferred_release.borrowed:
            deferred_release.note_queue(self)

    def release(self) -> None:
        super().release()
        self._stream, self._last = None, NO_LAUNCH

    @property
    def int_ptr(self) -> int:
        """The handle as an integer, for other libraries. It is valid while this object is."""
        address = super().int_ptr
        flush_pending(address)
        return address

    @property
    def profiling(self) -> bool:
        """Whether its events carry times."""
        return QueueFlags.PROFILING in self.properties

    @property
    def out_of_order(self) -> bool:
        """Whether only events and barriers order its commands."""
        return QueueFlags.OUT_OF_ORDER in self.properties

    def marker(self, wait_for: WaitFor = ()) -> Event:
        """An event for the end of ``wait_for`` or, without any, of all earlier commands."""
        return self._join(lib.clEnqueueMarkerWithWaitList, as_events(wait_for))

    def barrier(self, wait_for: WaitFor = ()) -> Event:
        """Like `marker`, and later commands wait for it too."""
        event = self._join(lib.clEnqueueBarrierWithWaitList, as_events(wait_for))
        if event._user_events:
            self._user_events.note_barrier(event._user_events)
        return event

    def flush(self) -> None:
        """Have the device start on the commands so far. This does not wait."""
        if not self._is_private:
            flush_pending(self._held().address, True)
        if not quirks_of(self).is_synchronous:
            call(lib.clFlush, self)
            return
        with user_events.lock:
            self._held()
            if not self._user_events.any_unset:
                call(lib.clFlush, self)

    def finish(self, timeout: float | None = None) -> None:
        """Wait for all commands so far, for at most ``timeout`` seconds."""
        if not self._is_private:
            flush_pending(self._held().address, True)
        if timeout is not None or not finishes_soon(self):
            self.marker().wait(timeout)

    def _join(self, function: Any, events: list[Event]) -> Event:
        event = self._enqueue(function, wait_for=events)
        if not events and self._user_events.every:
            state_of(event).user_events = self._user_events.remaining()
        return event

    def _enqueue(
        self, function: Any, *arguments: Any, wait_for: WaitFor, made: Any = None
    ) -> Event:
        """Call a ``clEnqueue*`` function, less its queue, wait list and event parameters.

        The driver writes the event to ``made``, which tells an interrupted caller that it has.
        """
        made = made or ffi.new("cl_event *")

        def enqueue(events: list[Event], queue: Queue = self) -> int:
            call(function, queue, *arguments, len(events), events, made)
            return as_address(made[0])

        return self._submit(enqueue, wait_for, None if function in _ONLY_ORDERING else enqueue)

    def _submit(
        self,
        enqueue: Callable[[list[Event]], int],
        wait_for: WaitFor,
        enqueue_on: merged_event.EnqueueOn | None = None,
    ) -> Event:
        """Check a wait list and pass it to ``enqueue``, which returns its event's address.

        ``enqueue_on`` does the same on another queue, for a driver that cannot cancel on this.
        """
        reference, events = self._held(), as_events(wait_for) if wait_for else []
        if not self._is_private:
            flush_pending(reference.address)
        self._last = NO_LAUNCH
        for event in events:
            require_same_context(self._context, event.context, "the queue", "an event in wait_for")
            if _depends_on_others(event):
                reference.state.waits_for_others = True
        # User events are noted before their command is enqueued and read after any other is, so
        # that no command gets behind one unawares, whichever thread is first.
        if not any(event._user_events for event in events):
            _refuse_failed(events)
            address = enqueue(self._cancellable((), events) if self._user_events.ahead else events)
            ahead = self._user_events.ahead
            return command_event(address, reference, ahead and user_events.merged(ahead))
        with user_events.lock:
            own = user_events.merged(*(event._user_events for event in events))
            if user_event := user_events.failed(own):
                raise user_event_failure(user_event, own, reference)
            if own:
                self.flush()  # or a driver may hold earlier commands back in one batch with this
                for other in filter(None, (event.queue for event in events)):
                    other.flush()  # nothing would, once the user events are set
            _refuse_failed(events)
            if own and quirks_of(self).fails_commands_twice:
                # To the driver, an out-of-order queue's marker passes no failure on.
                events += [user_event.event for user_event in own]
                if enqueue_on and self.out_of_order:
                    with self._user_events.adding(own) as behind:
                        return merged_event.enqueue_on_hidden_queue(
                            self, enqueue_on, events, behind
                        )
            events = self._cancellable(own, events)
            with self._user_events.adding(own) as behind:
                return command_event(enqueue(events), reference, behind)

    def _cancellable(self, own: user_events.UserEvents, events: list[Event]) -> list[Event]:
        """The wait list with which the driver can cancel a command unharmed."""
        quirks = quirks_of(self)
        if events and quirks.overtakes_after_failure:
            return events + cancellation.note(
                self._held(), own, [reference_of(each) for each in events]
            )
        return [merged_event.join(self, events)] if own and quirks.fails_commands_twice else events

    def _transfer(
        self,
        start: Callable[[Queue, Any, Any, WaitFor], Transfer],
        host: Any,
        offset: object,
        wait_for: WaitFor,
        blocking: bool,
    ) -> Event:
        """Have a storage ``start`` a read or a write, and wait for it or hold its memory."""
        is_large = getattr(host, "nbytes", 0) > PROMPT_TRANSFER_BYTES
        if blocking and is_large and quirks_of(self).waits_for_device:
            # The driver would wait for these inside the call, deaf to Ctrl-C.
            wait_for = as_events(wait_for)
            wait_all(wait_for if self.out_of_order else [self.marker(), *wait_for])
        try:
            return wait_or_hold(self, *start(self, host, offset, wait_for), blocking)
        except Error:
            raise
        except BaseException as interrupt:
            # The command may be enqueued though its event was lost. The frames hold its memory.
            hold_until_done(self.marker(), interrupt.__traceback__)
            raise


QUEUE_CLASS.value = Queue


def resolve_place(context: Context | None, device: Device | None) -> tuple[Context, Device]:
    """Where a new queue goes: by default on the context's first device, or the current one."""
    if context is None:
        current = CURRENT_QUEUE.get()()
        context, device = current._context, current._device if device is None else device
    return context, member_device(expect(context, Context, "context"), device)


def finishes_soon(queue: Queue) -> bool:
    """Wait for one slice of time, without an `Event`, and return whether all commands ended."""
    reference, style = reference_of(queue), queue._wait_style
    if style == _IN_DRIVER or queue._user_events.every:
        return False
    count, last, owner = queue._last if queue._is_ordinary else NO_LAUNCH
    if reference.state.is_shared:  # another library's commands may follow the launch
        last = 0
    # The next launch releases the event, while the device is busy anyway.
    queue._last = 0, 0, owner
    outcome = _finish(reference.address, style, WAIT_SLICE_SECONDS, count, last)
    if not outcome and not queue._user_events.every:
        if user_events.has_cancelled or reference.state.error:
            raise_unreported(reference)
        return True
    if outcome < 0:
        raise_unreported(reference)
        raise wait_failure(outcome)
    start_waiters()
    return False


def device_of(queue: AnyQueue) -> Device:
    """The kept wrapper of its device, which is not for users."""
    return queue._device


def place_key(queue: Queue) -> str:
    """Equal for the queues of one context and device. ``checked_launch.c`` reads it too."""
    return queue._place


def private_wrapper(queue: Queue) -> Queue:
    """A wrapper for the arrays' own commands, before which nothing that is deferred is enqueued."""
    private = retained(queue)
    private._is_private = True
    return private


def attached_stream(queue: Queue) -> Any:
    """What `attach_stream` has left with this wrapper; None at first and after its release."""
    return queue._stream


def attach_stream(queue: Queue, stream: object) -> None:
    queue._stream = stream


submit = Queue._submit


def wait_or_hold(queue: Queue, event: Event, host: object, blocking: bool) -> Event:
    """Wait for a command that uses ``host``, or keep that alive until the command ends."""
    try:
        if blocking:
            event.wait()
            return event
    except BaseException:
        hold_until_done(event, host)
        raise
    nbytes = host.nbytes if isinstance(host, np.ndarray) else 0
    backlog = backlog_of(queue) if nbytes else None
    hold_until_done(event, host, backlog)
    queue.flush()
    if backlog:
        backlog.add(shared(event), nbytes)
    return event


def new_queue(context: Context, device: Device, bits: QueueFlags) -> Any:
    if has_version(platform_of(device), 2, 0):
        listed = [lib.CL_QUEUE_PROPERTIES, bits, 0] if bits else None
        return create(lib.clCreateCommandQueueWithProperties, context, device, listed)
    return create(lib.clCreateCommandQueue, context, device, bits)


def _depends_on_others(event: Event) -> bool:
    state = state_of(event)
    home = state.queue and state.queue.state
    return state.is_shared or bool(home and (home.is_shared or home.waits_for_others))


def _refuse_failed(events: list[Event]) -> None:
    """Refuse a failed event, and set the others going: nothing else would flush their queues."""
    for event in events:
        # One behind an unset user event may have been cancelled by another, now forgotten.
        if (event.done or user_events.has_cancelled) and event.status < 0:
            raise ExecStatusErrorForEventsInWaitList(
                f"{event!r} in wait_for has failed, so this command cannot run"
            )


def own_enqueue_count() -> int:
    """How many commands this thread has enqueued, on all queues."""
    return int(lib.pyocl_own_enqueue_count())
