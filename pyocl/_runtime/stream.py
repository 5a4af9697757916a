"""A stream: an in-order queue with the memory and kernels that its arrays use."""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pyocl._core.base import WeakValues, address_of, native, state_of
from pyocl._core.queues import (
    Backlog,
    Queue,
    attach_stream,
    attached_stream,
    private_wrapper,
    resolve_queue,
)
from pyocl._runtime.pool import Block, MemoryPool
from pyocl._runtime.staging import Staging
from pyocl._runtime.traits import Traits
from pyocl.errors import InvalidValue

# A program holds about a megabyte of the driver's, and comes back from the disk in milliseconds.
MAX_PROGRAMS = 1024
MAX_PLANS = 4096
T = TypeVar("T")
if TYPE_CHECKING:
    _NativeStream = object
else:
    _NativeStream = native["Stream"]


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


class Stream(_NativeStream):
    """There is one per driver queue, however many wrappers that queue has.

    Threads share it, and their commands interleave. So an operation allocates the memory through
    which its commands pass data, and holds that block until the last of them is enqueued.
    """

    if TYPE_CHECKING:
        is_locked: bool
        """Whether some thread is computing pending blocks."""
        holds_lock: bool
        """Whether that is this thread."""

        def flush(self, spared: Block = ..., /) -> None:
            """Enqueue the work of the pending arrays that are still held."""

    def __init__(self, queue: Queue) -> None:
        # A wrapper of its own, so that arrays outlive the release of the caller's.
        self.queue = private_wrapper(queue)
        self.traits = Traits.of(queue.device)
        # C reads these four.
        self.queue_address, self.state = address_of(queue), state_of(queue)
        self.max_allocation = self.traits.max_allocation
        self.defers = os.environ.get("PYOCL_FUSE") != "0"
        self.unrepeated_builds = 0
        """How many fused kernels have been built for small arrays, and not used again."""
        self.backlog = Backlog()
        self.pool = MemoryPool._of(self, self.queue.context, self.traits)
        self.allocate = self.pool._allocate
        is_discrete = not (self.traits.is_cpu or queue.device.host_unified_memory)
        self.staging = Staging(self.queue, is_discrete)
        self.clear_flags: list[Block] = []
        """Words that are zero on the device."""
        self.programs = BoundedCache(MAX_PROGRAMS)
        """The kernels of each `KernelSpec`, by its compile-time parameters."""
        self.plans = BoundedCache(MAX_PLANS)
        """Whatever engines work out once for a shape of call. Nothing here may hold a view."""
        self.tables: dict[Hashable, Block] = {}
        """The FFT's constants on the device, the oldest first."""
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
            block.is_constant = True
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


native["connect_to"]("current_stream", partial(stream_for, None))


def memory_pool(queue: Queue | None = None) -> MemoryPool:
    """Return the pool that serves the arrays of ``queue``, or of the current queue."""
    return stream_for(queue).pool
