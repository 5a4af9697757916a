"""One event in the place of a wait list, for a driver that cannot take a failure in a list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import lib
from .event import Event
from .handle import call

if TYPE_CHECKING:
    from .queue import Queue


def join(queue: Queue, events: list[Event]) -> Event:
    """An event that ends, well or badly, only after all that a command of ``queue`` waits for.

    For an out-of-order queue it never fails, so the command runs and only its gates tell of a
    failure. There the driver makes a hidden command of its own wait for every other.
    """
    in_order = not queue.out_of_order
    awaited = [*events, queue.marker()] if in_order else events
    joined = Event._of_host(queue._context)
    call(lib.pyocl_join, joined, len(awaited), awaited, in_order)
    queue.flush()
    return joined
