"""A stream: an in-order queue with the memory and kernels that its arrays use."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import WeakValues, address_of, retained
from pyocl._core.queues import Backlog, Queue, attach_stream, attached_stream, resolve_queue
from pyocl._runtime.pool import Block, MemoryPool
from pyocl._runtime.staging import Staging
from pyocl._runtime.traits import Traits
from pyocl.errors import InvalidValue

# A program holds about a megabyte of the driver's, and comes back from the disk in milliseconds.
MAX_PROGRAMS = 1024
MAX_PLANS = 4096
T = TypeVar("T")


class BoundedCache(dict[Hashable, Any]):
    """Read it as a dict, and fill it with `add`. When it is full, its older half goes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    def add(self, key: Hashable, value: T) -> T:
        """Return ``value``, or what another thread has added for ``key`` meanwhile."""
        if len(self) >= self.capacity:
            for old in list(self.copy())[: (self.capacity + 1) // 2]:
                self.pop(old, None)
        kept: T = self.setdefault(key, value)
        return kept


class Stream:
    """There is one per driver queue, however many wrappers that queue has.

    Threads share it, and their commands interleave. So an operation allocates the memory through
    which its commands pass data, and holds that block until the last of them is enqueued.
    """

    def __init__(self, queue: Queue) -> None:
        # A wrapper of its own, so that arrays outlive the release of the caller's.
        self.queue = retained(queue)
        self.traits = Traits.of(queue.device)
        self.backlog = Backlog()
        self.pool = MemoryPool._of(self, self.queue.context, self.traits)
        self.allocate = self.pool._allocate
        is_discrete = not (self.traits.is_cpu or queue.device.host_unified_memory)
        self.staging = Staging(self.queue, is_discrete)
        self.clear_flags: list[tuple[Block, NDArray[np.uint8]]] = []
        """Words that are zero on the device, each with host memory to read it into."""
        self.programs = BoundedCache(MAX_PROGRAMS)
        """The kernels of each `KernelSpec`, by its compile-time parameters."""
        self.plans = BoundedCache(MAX_PLANS)
        """Whatever engines work out once for a shape of call. Nothing here may hold a view."""
        self._counter: Block | None = None

    def note_dropped(self, nbytes: int) -> None:
        """Count memory that the driver frees after the commands so far. This may wait."""
        self.backlog.add(self.queue.marker(), nbytes)

    def counter(self) -> Block:
        """Return a ``uint`` that is zero between kernels: whichever counts in it resets it."""
        block = self._counter
        if block is None:
            block = self.allocate(4)
            block.disown()
            self.queue.fill(block.buffer, np.uint32(0))
            self._counter = block
        return block


_streams: WeakValues[Stream] = WeakValues()
_streams_lock = threading.Lock()


def stream_for(queue: Queue | None) -> Stream:
    """Return the stream of ``queue``, or of the current queue."""
    queue = resolve_queue(queue)
    address = address_of(queue)
    stream: Stream | None = attached_stream(queue)
    if stream is None:
        if queue.out_of_order:
            raise InvalidValue(
                "arrays need an in-order queue, but this one is out of order; "
                "create another with cl.Queue(queue.context, queue.device)"
            )
        with _streams_lock:
            stream = _streams.get(address)
            if stream is None:
                stream = _streams[address] = Stream(queue)
        attach_stream(queue, stream)
    return stream


def memory_pool(queue: Queue | None = None) -> MemoryPool:
    """Return the pool that serves the arrays of ``queue``, or of the current queue."""
    return stream_for(queue).pool
