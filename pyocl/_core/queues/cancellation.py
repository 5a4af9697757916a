"""Keeping queues in order when a failed user event cancels commands.

With the quirk ``overtakes_after_failure``, a cancelled command no longer waits for its
predecessors: the commands before it and those in its wait list. So each user event remembers those,
and once it fails, barriers wait for them in the cancelled commands' place.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any

from pyocl._core.base import (
    Reference,
    UserEvents,
    UserEventStatus,
    as_address,
    call,
    dispatcher,
    reference_of,
    releases,
    threads,
    user_events,
)
from pyocl._core.devices import Context
from pyocl._core.queues.event import Event, command_event, internal_user_event
from pyocl._native import ffi, lib
from pyocl.constants import QueueFlags
from pyocl.errors import ExecStatusErrorForEventsInWaitList

_HOLD_SECONDS = 2.0
# A command takes about 200 bytes of stack, and some systems give a thread only 512 KiB.
_SHALLOW_COMMANDS, _COMMANDS_PER_MEBIBYTE = 1000, 1000


class _Predecessors:
    """What the commands behind one user event wait for, and the queues that they are in."""

    def __init__(self, context: Context) -> None:
        self.guard = internal_user_event(context)
        """Also awaited, or a predecessor that ends during the failure would start the command."""
        self.queues: dict[int, Reference] = {}
        self.counts: dict[int, int] = {}
        """Each queue's count of commands when it got behind the user event."""
        self.events: dict[int, Reference] = {}

    def __call__(self, user_event: UserEventStatus, status: int) -> None:
        if not status:
            user_event.tell_driver(status)
            self._complete_guard()
            return
        try:
            # A failure that reaches a command which is still being enqueued crashes the driver.
            lib.pyocl_hold_enqueues(_HOLD_SECONDS, _HOLD_SECONDS / 2)
            depth = sum(lib.pyocl_command_count(each) - at for each, at in self.counts.items())
            _with_stack_for(depth, lambda: user_event.tell_driver(status))
            self._complete_guard()
            self._restore_order(user_event)
        finally:
            lib.pyocl_end_hold()

    def _complete_guard(self) -> None:
        call(lib.clSetUserEventStatus, self.guard, lib.CL_COMPLETE)

    def _restore_order(self, failed: UserEventStatus) -> None:
        queues = self.queues.values()
        ends = [_marker(queue) for queue in queues if not _is_in_order(queue)]
        spared = [event for event in self.events.values() if failed not in event.state.user_events]
        pending = list(filter(_is_pending, spared + ends))
        _release_nothing_until_ended(pending)
        for queue in filter(_is_in_order, queues):
            # Waiting for a user event that the queue is not known to be behind could hang.
            ahead = set(queue.state.user_events.ahead)
            awaited = [event for event in pending if _unset(event.state.user_events) <= ahead]
            if awaited and not _barrier(queue, awaited):
                # A driver that cancels on a thread of its own has reached one of them meanwhile.
                for event in filter(_is_pending, awaited):
                    _barrier(queue, [event])


def _barrier(queue: Reference, awaited: list[Reference]) -> bool:
    """Enqueue a barrier, unless the driver refuses because one of ``awaited`` has failed."""
    guards = note(queue, (), awaited)  # another user event may yet cancel the barrier
    try:
        _enqueue(lib.clEnqueueBarrierWithWaitList, queue, [*awaited, *map(reference_of, guards)])
    except ExecStatusErrorForEventsInWaitList:
        return False
    return True


def note(queue: Reference, own: UserEvents, awaited: Iterable[Reference]) -> list[Event]:
    """Prepare for a command that waits for ``awaited``, and so for the user events ``own``.

    Returns further events that it must wait for.
    """
    events, marker, guards = {event.address: event for event in awaited}, None, []
    with user_events.lock:
        ahead = set(queue.state.user_events.ahead)
        for user_event in _unset([*ahead, *own]):
            predecessors = user_event.setter
            if not isinstance(predecessors, _Predecessors):
                predecessors = user_event.setter = _Predecessors(queue.state.context)
            if user_event in own or not own:
                guards.append(predecessors.guard)
            if user_event not in ahead and _is_in_order(queue):
                marker = marker or _marker(queue)
                predecessors.events[marker.address] = marker
            predecessors.queues[queue.address] = queue
            predecessors.counts.setdefault(queue.address, lib.pyocl_command_count(queue.address))
            predecessors.events.update(events)
    return guards


def _with_stack_for(commands: int, cancel: Callable[[], None]) -> None:
    """The driver recurses once for each command that it cancels."""
    if commands < _SHALLOW_COMMANDS:
        cancel()
        return
    errors: list[Exception] = []

    def run() -> None:
        try:
            cancel()
        except Exception as error:
            errors.append(error)

    # An executor would refuse the work once the main thread has ended.
    usual = threading.stack_size((commands // _COMMANDS_PER_MEBIBYTE + 8) << 20)
    try:
        thread = threads.start_task("cancellation of many commands", run)
    finally:
        threading.stack_size(usual)
    thread.join()
    if errors:
        raise errors[0]


def _release_nothing_until_ended(events: list[Reference]) -> None:
    """The driver may touch a cancelled command's event as each of its predecessors ends."""
    blocker = object()
    left: list[Reference] | None = None

    def have_ended() -> bool:
        nonlocal left
        # The touch follows the change of status, so wait for one more poll.
        if left == []:
            return True
        left = list(filter(_is_pending, events if left is None else left))
        return False

    def resume() -> None:
        with user_events.lock:
            releases.unblock(blocker)
        releases.resume()

    releases.block(blocker)
    dispatcher.when_true(have_ended, resume)


def _unset(behind: Iterable[UserEventStatus]) -> set[UserEventStatus]:
    return {user_event for user_event in behind if user_event.status is None}


def _is_in_order(queue: Reference) -> bool:
    return QueueFlags.OUT_OF_ORDER not in queue.state.properties


def _is_pending(event: Reference) -> bool:
    """Ask the driver alone. To an `Event`, whatever is behind a failed user event has ended."""
    return bool(lib.pyocl_wait(event.address, 0, lib.PYOCL_BY_POLLING, 0.0, 0.0) > 0)


def _marker(queue: Reference) -> Reference:
    return _enqueue(lib.clEnqueueMarkerWithWaitList, queue, [])


def _enqueue(function: Any, queue: Reference, awaited: list[Reference]) -> Reference:
    """Unlike a `Queue`, this leaves a failed user event for the user's own calls to report."""
    handle, made = ffi.cast("cl_command_queue", queue.address), ffi.new("cl_event *")
    listed = [ffi.cast("cl_event", event.address) for event in awaited]
    call(function, handle, len(listed), listed, made)
    event = command_event(as_address(made[0]), queue, queue.state.user_events.every)
    call(lib.clFlush, handle)
    return reference_of(event)
