"""Holding on to something for as long as another library, or a command, may be using it."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from pyocl._core.base import (
    address_of,
    dispatcher,
    is_host_queue,
    living_states,
    releases,
    retained,
    state_of,
    threads,
    user_events,
    wrap_borrowed,
)
from pyocl._core.devices import devices_of, quirks_of
from pyocl._core.queues.event import QUEUE_CLASS
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.devices import Context
    from pyocl._core.memory import Memory
    from pyocl._core.queues.event import Event
    from pyocl._core.queues.queue import Queue

# Long enough for a device to catch up, short enough for Ctrl-C and for an unset user event.
BACKLOG_SECONDS = 0.15
BACKLOG_SHARE = 8

_actions: dict[int, tuple[object, Callable[[], object]]] = {}
_due: SimpleQueue[object] = SimpleQueue()
_due_for_caller: SimpleQueue[object] = SimpleQueue()
"""For a driver without locks, which a thread of ours must not enter beside the other library."""
# Queues get wrappers and markers under that lock, so a second could deadlock.
_lock = user_events.lock
_returned = threading.Condition(_lock)
_abandoned: list[object] = []
borrowed: dict[int, BorrowedMemory] = {}
"""By the address of each context that has borrowed memory."""


def token_for(context: Context | None, action: Callable[[], object]) -> object:
    """Return a token. Some time after its holder has gone, ``action`` is called and dropped.

    Never during the holder's destructor: PyOpenCL releases a handle after its attributes, and the
    last release must be pyocl's, which knows when the driver can take it.
    """
    is_synchronous = context is not None and quirks_of(context).is_synchronous
    if not is_synchronous:
        _start_serving()
    # The cycle collector does not know NumPy arrays, so this dies only when out of all reach.
    token = np.empty(0)
    # The callback is C and keeps the GIL, so the holder is gone before another thread runs.
    watcher = weakref.ref(token, (_due_for_caller if is_synchronous else _due).put)
    _actions[id(watcher)] = watcher, action
    return token


def run_due_actions() -> None:
    """Carry out the actions that were left for a caller's thread."""
    while True:
        try:
            _carry_out(_due_for_caller.get_nowait())
        except Empty:
            return


def _carry_out(watcher: object) -> None:
    dispatcher.guarded(_actions.pop(id(watcher))[1])


@functools.cache
def _start_serving() -> None:
    def serve() -> None:
        while True:
            _carry_out(_due.get())

    threads.start_service("loans", serve)


class BorrowedMemory:
    """The queues that may have commands on a context's borrowed memory, dropped ones included."""

    def __init__(self) -> None:
        self.loans = 0
        self.backlog = 0
        """The bytes that nothing holds any more but commands."""
        self._queues: dict[int, Queue] = {}
        self._last_markers: list[Event] = []

    def add(self, queue: Queue) -> None:
        with _lock:
            if address_of(queue) in self._queues:
                return
            self._last_markers = [event for event in self._last_markers if not _have_ended([event])]
            for address, known in list(self._queues.items()):
                if state_of(known).owners == 1:
                    self._last_markers.append(self._queues.pop(address).marker())
            # Entered first, because making the clone comes back here.
            self._queues[address_of(queue)] = queue
            self._queues[address_of(queue)] = retained(queue)

    def markers(self) -> list[Event]:
        with _lock:
            return [*self._last_markers, *(queue.marker() for queue in self._queues.values())]


def note_queue(queue: Queue) -> None:
    record = borrowed.get(address_of(queue._context))
    if record and address_of(queue) not in record._queues:
        record.add(queue)


def borrow(memory: Memory, give_back: Callable[[], object]) -> None:
    """Call ``give_back`` once ``memory`` has no wrapper, and pyocl's commands so far have ended.

    This is for memory of another library's pool, which the driver never frees and so never reports.
    """
    context, nbytes = retained(memory._context), memory.nbytes
    record = _start_loan(context)

    def finish() -> None:
        give_back()
        with _returned:
            record.backlog -= nbytes
            record.loans -= 1
            if not record.loans:
                del borrowed[address_of(context)]
            _returned.notify_all()

    def end() -> None:
        with _lock:
            record.backlog += nbytes
        try:
            markers = record.markers()
        except Error:  # commands may still be running, and a leak is the lesser harm
            _abandoned.append(give_back)
            return
        if _have_ended(markers):
            finish()
        else:
            dispatcher.when_true(lambda: _have_ended(markers), finish)

    state_of(memory).loan = token_for(context, end)
    # A host that runs ahead of the device would have the lender allocate for every step.
    room = min(device.global_mem_size for device in devices_of(context)) // BACKLOG_SHARE
    with _returned:
        _returned.wait_for(lambda: record.backlog <= room, BACKLOG_SECONDS)


def _have_ended(markers: list[Event]) -> bool:
    # Behind a failed user event a marker is `done` at once, while earlier commands still run.
    return all(marker._has_left_driver() for marker in markers)


def _start_loan(context: Context) -> BorrowedMemory:
    with _lock:
        record = borrowed.get(address_of(context))
        if record is None:
            record = borrowed[address_of(context)] = BorrowedMemory()
            with releases.held_back():
                for address, state in living_states():
                    if is_host_queue(state) and state.context == context:
                        record.add(wrap_borrowed(QUEUE_CLASS.get(), address))
        record.loans += 1
        return record
