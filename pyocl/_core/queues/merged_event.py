"""One event in the place of a wait list, for a driver that cannot take a failure in a list."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from pyocl._core.base import UserEvents, address_of, as_address, call, reference_of, state_of
from pyocl._core.queues.event import Event, command_event, internal_user_event
from pyocl._native import ffi, lib

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

EnqueueOn = Callable[[list[Event], "Queue"], int]


def join(queue: Queue, events: list[Event]) -> Event:
    """An event that ends, well or badly, only after all that a command of ``queue`` waits for.

    For an out-of-order queue it never fails, since there the driver makes a hidden command of its
    own wait for every other. Commands that must not run go through a hidden queue.
    """
    in_order = not queue.out_of_order
    awaited = [*events, queue.marker()] if in_order else events
    joined = internal_user_event(queue._context)
    call(lib.pyocl_join, joined, len(awaited), awaited, in_order)
    queue.flush()
    return joined


def enqueue_on_hidden_queue(
    queue: Queue, enqueue: EnqueueOn, events: list[Event], behind: UserEvents
) -> Event:
    """Run an out-of-order queue's command on an in-order queue of its own, which can cancel it.

    On ``queue``, one marker has it follow earlier barriers, and another has later ones follow it.
    """
    hidden = type(queue)(queue._context, queue._device, queue.profiling)
    state_of(hidden).original = address_of(queue), weakref.ref(state_of(queue))
    start = join(hidden, [*events, _marker(queue, events)])
    command = command_event(enqueue([start], hidden), reference_of(queue), behind)
    state_of(command).keeps = hidden  # the driver's event names it, but does not retain it
    hidden.flush()
    _marker(queue, [command])
    return command


def _marker(queue: Queue, events: list[Event]) -> Event:
    made = ffi.new("cl_event *")
    call(lib.clEnqueueMarkerWithWaitList, queue, 1, [join(queue, events)], made)
    marker = command_event(as_address(made[0]), reference_of(queue), ())
    queue.flush()
    return marker
