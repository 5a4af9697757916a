"""The memory pool of one in-order queue.

Memory is reused without waiting: the next holder's commands run after the last one's.
Nothing here locks, because memory comes back in finalizers, on any thread and at any moment.
``pool.c`` moves chunks and counts them, each time in one step under the GIL.
"""

from __future__ import annotations

import contextlib
import mmap
import sys
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import address_of, native, shared, state_of, whole_number
from pyocl._core.devices import Context, quirks_of
from pyocl._core.memory import Buffer, lasting_bytes, pressure
from pyocl._core.queues import Queue
from pyocl._runtime.traits import Traits
from pyocl.constants import MemoryFlags
from pyocl.errors import ArgumentError, InvalidValue, OutOfMemory, ReleasedError

if TYPE_CHECKING:
    from pyocl._runtime.stream import Stream

# Sixteen sizes in each doubling waste at most a sixteenth.
CLASS_BITS = 4
SMALLEST_STEP = 16
DEFAULT_IDLE_SHARE = 4
# From this size NumPy asks for huge pages, which CPU drivers do not. Kernels stream faster there.
HUGE_PAGES_FROM = 1 << 22
# Each report of dropped memory costs a marker.
REPORTED_FROM = 1 << 24

_ROUNDING = [max(1 << bits >> CLASS_BITS + 1, SMALLEST_STEP) - 1 for bits in range(65)]
"""The low bits that a size class ignores, by the bit length of the size."""

_assign: Callable[..., Block] = native["assign_chunk"]
"""``_assign(pool, owner, nbytes, size, chunk)`` returns a block in a new chunk. Without one, it
takes an idle one of the size class, or returns None."""
_trim: Callable[[MemoryPool, int], int] = native["trim_pool"]
"""Frees the chunks that have been idle longest, down to so many bytes. Returns the bytes freed."""
_new = object.__new__
if TYPE_CHECKING:
    _NativeBlock = object
    _NativeChunk = object
    _NativePool = object
else:
    _NativeBlock, _NativeChunk, _NativePool = native["Block"], native["Chunk"], native["Pool"]


class Chunk(_NativeChunk):
    """A driver's buffer, which one block after another uses."""

    if not TYPE_CHECKING:
        __slots__ = ("buffer", "memory", "owner", "trimmed")

    def __init__(self, buffer: Buffer, size: int) -> None:
        self.buffer, self.address, self.nbytes = buffer, address_of(buffer), buffer.nbytes
        self.size = size
        """The size class."""
        self.exposed = False
        """Whether something that the queue does not order may use it, which rules out reuse."""
        self.owner: object = None
        self.trimmed: Buffer | None = None
        self.memory: NDArray[np.uint8] | None = None


class NoLongerPending(AttributeError):
    """A signal handler or a finalizer has computed a block while its step was being looked at."""


class _Computed(tuple[()]):
    """The step and the inputs of a block that has memory. It is false, and has no other use."""

    def _refuse(self, *_: object) -> NoReturn:
        raise NoLongerPending

    __getattr__ = __getitem__ = __iter__ = _refuse


class Block(_NativeBlock):
    """An allocation. The memory is the holder's, and ``address`` valid, while the block lives.

    A *pending* block has no memory yet: see ``_engines/elementwise/pending.py``. Kernels and
    `buffer` get it computed, so only that module has to tell the difference.
    """

    if not TYPE_CHECKING:
        __slots__ = ("__weakref__", "facts")
    else:
        facts: tuple[object, dict[object, Any]]
        """A `version`, and what ``_engines/indexing/facts.py`` knows of it. Unset at first."""
        _chunk: Chunk
        _listener: object
        """Keeps the context's ``on_error``, which the finalizer that returns the chunk must not."""
        address: int
        nbytes: int
        buffer: Buffer
        """For a command that is enqueued at once on the stream's queue. It may exceed `nbytes`."""
        buffer_to_read: Buffer
        """The same for a command that does not write, which spares pending readers."""
        is_shared: bool
        """Whether NumPy has the same memory, so that any other such block may overlap this one."""
        is_exposed: bool
        """Whether its reuse is forbidden, because other code or another queue may use it."""
        is_constant: bool
        """Whether a script may keep it and use it in each replay, though it is no argument."""
        read_only: str | None
        """Why users may not write to any view of this block, and what to do instead."""
        owner: Any
        """The array that is the ``base`` of the others, or None. This does not keep it alive."""
        version: object
        """Changes whenever the elements may have. None if that cannot be known."""
        views: int
        """How many views hold it, beside the inputs of pending blocks."""
        readers: int
        """How many inputs of pending blocks hold it."""

        step: Any
        """The operation that gives a pending block its elements; false for any other block."""
        inputs: Any
        """The step's views and scalars."""
        shape: Any
        label: str | None
        """The function that made it, if a profile was open."""
        reuse: int
        """0 if no kernel has computed it on the way yet, 1 if a few have, and 2 if many."""

        def whole(self) -> Any:
            """Return a view of all of a pending block, which does not count among its `views`."""

        def expect_reader(self) -> None:
            """Raise `reuse` to 1, for a block that will be read again after the next kernel."""

        def adopt(self, memory: Block) -> None:
            """Take another block's memory, which has the elements, if this is pending."""

        def redefine(self, step: Any, source: Any) -> None:
            """Get the same elements from a stored view, if this is pending."""

        supersede: Callable[[Block], bool]
        """Takes the elements of a private pending block of this layout, if that is possible."""

    @staticmethod
    def around(buffer: Buffer) -> Block:
        """Return a block that is no pool's, for a buffer over NumPy's memory."""
        block = Block()
        block._chunk = Chunk(buffer, buffer.nbytes)
        block.address, block.nbytes, block.is_shared = address_of(buffer), buffer.nbytes, True
        return block

    @staticmethod
    def of(buffer: Buffer) -> Block:
        """Return the one block of a whole buffer, so that its views know when they overlap."""
        known = state_of(buffer).block
        block: Block | None = known() if known else None
        if block is None:
            block = Block.around(shared(buffer))
            block.is_shared = MemoryFlags.USE_HOST_PTR in buffer.flags
            block.publish()
        return block

    def publish(self) -> None:
        """Forbid reuse, and let `of` find this block when its buffer comes back."""
        self.forbid_reuse()
        state_of(self.buffer).block = weakref.ref(self)

    def forbid_reuse(self) -> None:
        """Have the driver free the memory after its last use, so that the pool never reuses it."""
        self.is_exposed = True
        _ = self.buffer  # computes all that is pending on it, which from now on nothing will be
        self._chunk.exposed = True

    def expose(self) -> Buffer:
        """Return a wrapper for code that may keep it, release it or use it on another queue."""
        self.publish()
        if self.nbytes in (0, self._chunk.nbytes):
            return shared(self.buffer)
        if self._chunk.trimmed is None:
            # A map or a copy of the whole buffer must not take in the size class's spare bytes.
            self._chunk.trimmed = self.buffer.sub_buffer(0, self.nbytes)
        return shared(self._chunk.trimmed)

    def host_bytes(self, queue: Queue) -> NDArray[np.uint8]:
        """Return a CPU's memory of a block that is not pending. It is ready once the queue is."""
        chunk = self._chunk
        if chunk.memory is None:
            chunk.memory = lasting_bytes(queue, chunk.buffer)
        return chunk.memory

    def disown(self) -> None:
        """Stop keeping the pool's owner alive. A block that the owner itself holds needs this."""
        self._chunk.owner = self._listener = None


native["connect_to"]("Block", Block)
native["connect_to"]("computed", _Computed())
native["connect_to"]("NoLongerPending", NoLongerPending)


class MemoryPool(_NativePool):
    """The memory of one queue's arrays. `pyocl.memory_pool` returns it. All sizes are in bytes."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError("each queue has its own pool; get it with cl.memory_pool(queue)")

    @classmethod
    def _of(cls, owner: Stream, context: Context, traits: Traits) -> MemoryPool:
        self = _new(cls)
        self._set_up(owner, context, traits)
        return self

    def _set_up(self, owner: Stream, context: Context, traits: Traits) -> None:
        self._owner, self._context, self._traits = weakref.ref(owner), context, traits
        self._usage = pressure.usage_of(context)
        self._rounding = [0] * len(_ROUNDING) if traits.checks_bounds else _ROUNDING
        self._free_lists: dict[int, list[Chunk]] = {}
        """The idle chunks of each size class, oldest first."""
        self._limit = self._usage.capacity // DEFAULT_IDLE_SHARE
        self._in_use = self._idle = self._peak = self._allocations = 0
        self._obtained = 0
        """The bytes of all chunks, less the dropped ones that the owner has been told of."""
        self._listener = state_of(context).listener
        pressure.caches[id(self)] = self

    @property
    def in_use(self) -> int:
        """What living arrays hold."""
        self._flush()
        return self._in_use

    @property
    def idle(self) -> int:
        """What is kept for later arrays."""
        self._flush()
        return self._idle

    @property
    def peak(self) -> int:
        """The highest `in_use` since the start or `reset_peak`."""
        self._flush()
        return self._peak

    @property
    def allocations(self) -> int:
        """How often the pool has had to ask the driver for memory."""
        self._flush()
        return self._allocations

    @property
    def idle_limit(self) -> int:
        """The most that `idle` may be: at first a quarter of the device. 0 switches reuse off."""
        return self._limit

    @idle_limit.setter
    def idle_limit(self, nbytes: int) -> None:
        nbytes = whole_number(nbytes, "idle_limit")
        if nbytes < 0:
            raise InvalidValue(f"idle_limit must be 0 or more bytes, not {nbytes}")
        self._limit = min(nbytes, sys.maxsize)
        _trim(self, self._limit)

    def release_idle(self) -> int:
        """Give the idle memory back to the driver, and return how much that was."""
        # Pending arrays may keep dropped ones. A thread that computes them may wait for us.
        if (owner := self._owner()) and not owner.is_locked:
            with contextlib.suppress(MemoryError):
                owner.flush()
        return _trim(self, 0)

    def reset_peak(self) -> None:
        """Start measuring `peak` afresh."""
        self._peak = self.in_use

    def __repr__(self) -> str:
        return (
            f"<pyocl.MemoryPool on {self._usage.name!r}: {self.in_use:,} bytes in use, "
            f"{self._idle:,} idle, peak {self._peak:,}>"
        )

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a MemoryPool cannot be copied or pickled; share the object itself")

    def _flush(self) -> None:
        if owner := self._owner():
            owner.flush()

    def _allocate(self, nbytes: int) -> Block:
        """Return ``nbytes`` of uninitialised memory; zero is allowed."""
        owner = self._owner()
        if owner is None or nbytes > self._traits.max_allocation:
            raise self._refusal(nbytes)
        size = ((nbytes - 1) | self._rounding[nbytes.bit_length()]) + 1
        return _assign(self, owner, nbytes, size) or _assign(
            self, owner, nbytes, size, self._new_chunk(size, owner)
        )

    def _new_chunk(self, size: int, owner: Stream) -> Chunk:
        # Nothing idle fitted. Only memory that keeps being reused may fill the limit.
        if self._idle > self._limit // 2:
            _trim(self, self._limit // 4)
        # What the pool has let go of stays allocated for as long as commands on it are pending.
        dropped = self._obtained - self._in_use - self._idle
        if dropped >= REPORTED_FROM:
            self._obtained -= dropped
            owner.note_dropped(dropped)
        nbytes = min(size or SMALLEST_STEP, self._traits.max_allocation)
        can_borrow = self._traits.is_cpu and not quirks_of(self).frees_under_launches
        if nbytes >= HUGE_PAGES_FROM and can_borrow:
            buffer = self._on_huge_pages(nbytes)
        else:
            buffer = Buffer(nbytes, context=self._context)
        self._free_lists.setdefault(size, [])
        self._allocations += 1
        self._obtained += nbytes
        return Chunk(buffer, size)

    def _on_huge_pages(self, nbytes: int) -> Buffer:
        host: Any = self._usage.retrying(nbytes, lambda: np.empty(nbytes + mmap.PAGESIZE, "u1"))
        # Drivers use host memory in place only if it starts on a page.
        start = -host.ctypes.data % mmap.PAGESIZE
        return Buffer.from_host(host[start : start + nbytes], copy=False, context=self._context)

    def _refusal(self, nbytes: int) -> Exception:
        if self._owner() is None:
            return ReleasedError("this queue has been collected as garbage; create another")
        return OutOfMemory(
            f"cannot allocate {nbytes:,} bytes: the device allows at most "
            f"{self._traits.max_allocation:,} in one array; split the data"
        )
