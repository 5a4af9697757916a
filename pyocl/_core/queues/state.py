"""What the wrappers of one queue, or of one event, have in common."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pyocl._core.base import UNASKED, Handle, HandleState, QueueUserEvents, Reference, UserEvents

if TYPE_CHECKING:
    from pyocl._core.devices import Context, Device
    from pyocl._core.queues.backlog import Backlog
    from pyocl._core.queues.queue import Queue
    from pyocl.constants import QueueFlags


@dataclass(slots=True)
class ByteCount:
    nbytes: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class QueueState(HandleState):
    context: Context = UNASKED
    device: Device = UNASKED
    properties: QueueFlags = UNASKED
    properties_array: tuple[int, ...] = UNASKED
    user_events: QueueUserEvents = field(default_factory=QueueUserEvents)
    error: Exception | None = None
    """What one of the library's own native kernels has raised, until a wait raises it."""
    original: tuple[int, weakref.ref[QueueState]] | None = None
    """For a hidden queue that runs commands of a user's queue, the address and state of that."""
    is_timed: bool = False
    """Whether it was made with profiling for the profiler, which `properties` does not show."""
    timing_queue: tuple[Queue | None, Handle | None] | None = None
    """The hidden queue on which the profiler times its commands, and that queue's scratch bytes."""
    track: int = 0
    """Its number in profiles, once it has been in one."""
    backlog: weakref.ref[Backlog] | None = None
    """Weak, because its events lead back here. Its pending commands keep it."""
    dropped: ByteCount = field(default_factory=ByteCount)
    """Memory that its commands have used and the user has dropped, but not yet in `backlog`."""
    waits_for_others: bool = False
    """Whether a command has waited for another library's event, directly or not."""
    svm_clone: weakref.ref[Queue] | None = None
    """The one wrapper that all SVM allocations hold."""


@dataclass(eq=False, repr=False, kw_only=True)
class EventState(HandleState):
    queue: Reference | None = UNASKED
    """None for a user event."""
    capsule: object = None
    """What owns the handle of an event that ``checked_launch.c`` has made."""
    user_events: UserEvents = ()
    """Those that the command waits for, directly or not. A user event has itself here."""
    timed_by: Handle | None = None
    """The kernel whose times it reports, if it only marks the end of the copies after that."""
