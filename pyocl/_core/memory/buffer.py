"""Buffers: untyped bytes on a device."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import (
    SIZE,
    UNASKED,
    Info,
    Kept,
    SubBuffer,
    SubBuffers,
    byte_range,
    create,
    host_source,
    host_target,
    optional_handle,
    releases,
    state_of,
    typed_range,
    whole_number,
    wrap_created,
)
from pyocl._core.devices import Context, devices_of, quirks_of, refuse_context_first
from pyocl._core.memory.mapping import MapMode, Mappable, Mapped, Mapping, Span
from pyocl._core.memory.memory_object import (
    Access,
    HostAccess,
    Memory,
    MemoryState,
    access_flags,
    creator,
)
from pyocl._core.memory.operand import UNPREPARED
from pyocl._core.memory.region import Region, dense_region
from pyocl._core.queues import (
    CopyRange,
    Event,
    Extent,
    MapCommands,
    Queue,
    Transfer,
    WaitFor,
    resolve_context,
    resolve_queue,
)
from pyocl._native import ffi, lib
from pyocl.constants import MemoryFlags
from pyocl.errors import (
    ArgumentError,
    InvalidBufferSize,
    InvalidValue,
    MemCopyOverlap,
    MemObjectAllocationFailure,
    MisalignedSubBufferOffset,
)

PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
FILL_PIECE_BYTES = 1 << 30
SETTLE_EVERY_PARTS = 256
_siblings_lock = threading.Lock()
F = TypeVar("F", bound=Callable[..., None])


def _explaining_context_first(initialise: F) -> F:
    """For ``Buffer(context, flags, size)``, Python itself would only count the arguments."""

    @functools.wraps(initialise)
    def checked(self: Buffer, *args: object, **named: object) -> None:
        if args and type(args[0]) is not int:
            form = "Buffer(nbytes, context={0}) or Buffer.from_host(array, context={0})"
            refuse_context_first(args[0], form + ", with access= in place of flags")
        initialise(self, *args, **named)

    return cast(F, checked)


@dataclass(eq=False, repr=False, kw_only=True)
class BufferState(MemoryState):
    parent: Buffer | None = UNASKED
    nbytes: int = UNASKED
    offset: int = UNASKED
    siblings: SubBuffers | None = None
    """Its sub-buffers, on a driver that needs them released in order."""
    block: weakref.ref[Any] | None = None
    """The memory pool's block for a buffer that a user has made arrays over."""


@runtime_checkable
class CopiesFromBuffers(Protocol):
    """An image, which has a command of its own for that."""

    def _copy_from_buffer(
        self, queue: Queue, source: Buffer, part: CopyRange, wait_for: WaitFor, /
    ) -> Event: ...


class Buffer(Memory, Mappable):
    """``nbytes`` of device memory, not initialised. Any pointer argument of a kernel takes it.

    ``access`` limits what kernels may do with it, and ``host_access`` what reads, writes and maps
    may. A ``pinned`` buffer lies in host memory that the device reaches directly. ``properties``
    are an extension's names and values, as one flat list of integers.
    """

    _state_type = BufferState
    _parents = ("_context", "_parent")
    _argument = UNPREPARED

    parent: Info[Buffer | None] = Info(
        lib.CL_MEM_ASSOCIATED_MEMOBJECT, optional_handle(lambda: Buffer)
    )
    """The buffer that this one is a part of, or None."""
    offset = Info(lib.CL_MEM_OFFSET, SIZE)
    """Where in `parent` it starts, in bytes."""
    _parent = Kept(parent)

    @_explaining_context_first
    def __init__(
        self,
        nbytes: int,
        *,
        access: Access = "read_write",
        host_access: HostAccess = "read_write",
        pinned: bool = False,
        properties: Sequence[int] | None = None,
        context: Context | None = None,
    ) -> None:
        flags = access_flags(access, host_access) | (lib.CL_MEM_ALLOC_HOST_PTR if pinned else 0)
        nbytes = whole_number(nbytes, "nbytes")
        self._allocate(resolve_context(context), nbytes, flags, None, properties)

    @classmethod
    def from_host(
        cls,
        array: Any,
        copy: bool = True,
        *,
        access: Access = "read_write",
        host_access: HostAccess = "read_write",
        pinned: bool = False,
        properties: Sequence[int] | None = None,
        context: Context | None = None,
    ) -> Buffer:
        """A buffer with the bytes of a host array, in C order.

        Without ``copy`` the buffer uses the array's own memory, and keeps it alive.
        """
        context = resolve_context(context)
        host = host_source(array, "array") if copy else host_target(array, "with copy=False, array")
        if pinned and not copy:
            raise InvalidValue("only the driver can allocate pinned memory; drop copy=False")
        flags = access_flags(access, host_access) | (lib.CL_MEM_ALLOC_HOST_PTR if pinned else 0)
        flags |= lib.CL_MEM_COPY_HOST_PTR if copy else lib.CL_MEM_USE_HOST_PTR
        buffer = cls.__new__(cls)
        buffer._allocate(context, host.nbytes, flags, host, properties)
        if not copy:
            buffer._keep_alive(host)
        return buffer

    def _allocate(
        self,
        context: Context,
        nbytes: int,
        flags: int,
        host: NDArray[Any] | None,
        properties: Sequence[int] | None,
    ) -> None:
        if nbytes < 1:
            raise InvalidBufferSize(f"a buffer needs at least 1 byte, not {nbytes}")
        roomiest = max(devices_of(context), key=lambda device: device.max_mem_alloc_size)
        if nbytes > max(roomiest.max_mem_alloc_size, roomiest.global_mem_size):
            raise _too_large(nbytes, context)
        what = (flags, nbytes, host_pointer(host))
        make = creator(
            lib.clCreateBuffer, lib.clCreateBufferWithProperties, context, properties, *what
        )
        known = functools.partial(
            BufferState, nbytes=nbytes, offset=0, flags=MemoryFlags(flags), parent=None
        )
        try:
            self._create(context, nbytes, flags, make, known)
        except InvalidBufferSize:
            raise _too_large(nbytes, context) from None

    def sub_buffer(self, offset: int, nbytes: int) -> Buffer:
        """A buffer over part of this one's memory. ``offset`` must suit the device's alignment."""
        offset, nbytes = byte_range(offset, nbytes, self.nbytes, "the buffer")
        if not nbytes:
            raise InvalidBufferSize("a sub-buffer needs at least 1 byte")
        if offset % (step := sub_buffer_alignment(self)):
            raise MisalignedSubBufferOffset(
                f"a sub-buffer must start at a multiple of {step} bytes, not at {offset}"
            )
        root, start = (self._parent or self)._share(), self.offset + offset
        region = ffi.new("cl_buffer_region *", (start, nbytes))
        what = (lib.clCreateSubBuffer, root, 0, lib.CL_BUFFER_CREATE_TYPE_REGION, region)
        state = BufferState(context=root._context, parent=root, nbytes=nbytes, offset=start)
        state.flags = root.flags  # not every driver reports the inherited flags
        if not quirks_of(root).tangles_sub_buffers:
            return wrap_created(Buffer, create(*what), state)
        with _siblings_lock:
            siblings = state_of(root).siblings = state_of(root).siblings or SubBuffers()
        if len(siblings.members) % SETTLE_EVERY_PARTS == SETTLE_EVERY_PARTS - 1:
            # In a loop, each temporary could otherwise wait for the next one.
            releases.settle()
        with siblings.lock:
            pointer = create(*what)
            state.sub_buffer = SubBuffer(siblings, start, start + nbytes)
        return wrap_created(Buffer, pointer, state)

    def map(
        self,
        dtype: DTypeLike = "uint8",
        shape: int | Sequence[int] | None = None,
        *,
        offset: int = 0,
        mode: MapMode = "read_write",
        queue: Queue | None = None,
        wait_for: WaitFor = (),
    ) -> Mapping:
        """For ``with``: the bytes from ``offset`` on as a NumPy array. Entry and exit both wait.

        With ``mode="discard"`` the old contents are not fetched, so set every element.
        """
        home = resolve_queue(queue)
        element, lengths, offset, nbytes = typed_range(dtype, shape, offset, self.nbytes)

        def enqueue(commands: MapCommands, flags: int, events: WaitFor) -> Mapped:
            event = commands.map(lib.clEnqueueMapBuffer, flags, offset, nbytes, wait_for=events)
            return Mapped(event, commands.address)

        allocation, start, _ = self._span
        part = Span(allocation, start + offset, start + offset + nbytes)
        return Mapping(self, home, mode, element, lengths, enqueue, wait_for, part)

    def region(
        self, dtype: DTypeLike, shape: int | Sequence[int] | None = None, *, offset: int = 0
    ) -> Region:
        """The bytes from ``offset`` on, laid out in C order, to slice for rectangular transfers."""
        return dense_region(self, *typed_range(dtype, shape, offset, self.nbytes)[:3])

    @property
    def _span(self) -> Span:
        return Span((self._parent or self)._address, self.offset, self.offset + self.nbytes)

    def _read(self, queue: Queue, out: Any, offset: int, wait_for: WaitFor) -> Transfer:
        host = host_target(out, "out")
        self._require_host(reads=True, writes=False)
        return self._transfer(lib.clEnqueueReadBuffer, queue, host, offset, wait_for), host

    def _write(self, queue: Queue, data: Any, offset: int, wait_for: WaitFor) -> Transfer:
        host = host_source(data, "host")
        self._require_host(reads=False, writes=True)
        return self._transfer(lib.clEnqueueWriteBuffer, queue, host, offset, wait_for), host

    def _transfer(
        self, function: Any, queue: Queue, host: NDArray[Any], offset: int, wait_for: WaitFor
    ) -> Event:
        offset, nbytes = byte_range(offset, host.nbytes, self.nbytes, "the buffer")
        if not nbytes:
            return queue.marker(wait_for)
        pointer = host_pointer(host)
        return queue._enqueue(function, self, False, offset, nbytes, pointer, wait_for=wait_for)

    def _copy(self, queue: Queue, target: Any, part: CopyRange, wait_for: WaitFor) -> Event:
        if not isinstance(target, Buffer) and isinstance(target, CopiesFromBuffers):
            return target._copy_from_buffer(queue, self, part, wait_for)
        source_offset, target_offset, nbytes = check_copy(self, target, *part)
        if not nbytes:
            return queue.marker(wait_for)
        source, source_offset = in_parent(self, source_offset)
        target, target_offset = in_parent(target, target_offset)
        arguments = (source, target, source_offset, target_offset, nbytes)
        return queue._enqueue(lib.clEnqueueCopyBuffer, *arguments, wait_for=wait_for)

    def _fill(
        self, queue: Queue, pattern: Any, offset: int, extent: Extent, wait_for: WaitFor
    ) -> Event:
        unit, offset, nbytes = check_fill(self, pattern, offset, extent)
        if not nbytes:
            return queue.marker(wait_for)
        for piece, start, length in fill_pieces(self, offset, nbytes):
            arguments = (piece, unit, len(unit), start, length)
            wait_for = queue._enqueue(lib.clEnqueueFillBuffer, *arguments, wait_for=wait_for)
        return cast(Event, wait_for)


def in_parent(buffer: Buffer, offset: int) -> tuple[Buffer, int]:
    """The same place in the whole buffer: a driver may refuse a part of unaligned memory."""
    return buffer._parent or buffer, buffer.offset + offset


def check_copy(
    source: Buffer, target: Buffer, extent: Extent, source_offset: int, target_offset: int
) -> tuple[int, int, int]:
    """The two offsets and the size of a copy that is allowed."""
    if not isinstance(target, Buffer):
        raise ArgumentError(
            f"a buffer cannot be copied to {target!r}; make both sides the same kind, or read "
            "into a NumPy array and write that"
        )
    source_offset, nbytes = byte_range(
        source_offset, extent.in_bytes(), source.nbytes, "the source"
    )
    target_offset, nbytes = byte_range(target_offset, nbytes, target.nbytes, "the target")
    distance = abs(source.offset + source_offset - target.offset - target_offset)
    if (source._parent or source) == (target._parent or target) and distance < nbytes:
        raise MemCopyOverlap(
            f"source and target share {nbytes - distance} bytes; copy through a third buffer"
        )
    return source_offset, target_offset, nbytes


def check_fill(buffer: Buffer, pattern: Any, offset: int, extent: Extent) -> tuple[bytes, int, int]:
    """The pattern's bytes, the offset and the size of a fill that is allowed."""
    unit = fill_pattern(pattern)
    offset, nbytes = byte_range(offset, extent.in_bytes(), buffer.nbytes, "the buffer")
    require_whole_patterns(unit, offset, nbytes)
    return unit, offset, nbytes


def fill_pieces(buffer: Buffer, offset: int, nbytes: int) -> Iterator[tuple[Buffer, int, int]]:
    """The buffers, offsets and sizes in which the driver can fill a range."""
    whole, offset = in_parent(buffer, offset)
    end = offset + nbytes
    if end < 2 * FILL_PIECE_BYTES or not quirks_of(buffer).fills_in_32_bits:
        yield whole, offset, nbytes
        return
    for origin in range(offset - offset % FILL_PIECE_BYTES, end, FILL_PIECE_BYTES):
        start, stop = max(offset - origin, 0), min(end - origin, FILL_PIECE_BYTES)
        yield whole.sub_buffer(origin, stop), start, stop - start


def sub_buffer_alignment(buffer: Buffer) -> int:
    return math.lcm(*(device.mem_base_addr_align for device in devices_of(buffer._context))) // 8


def host_pointer(host: NDArray[Any] | None) -> Any:
    return None if host is None else ffi.cast("void *", host.__array_interface__["data"][0])


def fill_pattern(pattern: Any) -> bytes:
    if type(pattern) in (int, float, bool, complex):
        if pattern == 0:
            return b"\0"
        raise ArgumentError(
            f"a buffer has no dtype, so {pattern!r} could mean several byte patterns; "
            f"pass a NumPy scalar such as np.float32({pattern!r})"
        )
    unit = host_source(pattern, "pattern").tobytes()
    if len(unit) not in PATTERN_SIZES:
        raise InvalidValue(f"a pattern has 1, 2, 4, ... or 128 bytes, not {len(unit)}")
    return unit


def require_whole_patterns(unit: bytes, offset: int, nbytes: int) -> None:
    if offset % len(unit) or nbytes % len(unit):
        raise InvalidValue(
            f"offset {offset} and size {nbytes} must be multiples of the pattern's "
            f"{len(unit)} bytes"
        )


def _too_large(nbytes: int, context: Context) -> MemObjectAllocationFailure:
    limit = max(device.max_mem_alloc_size for device in devices_of(context))
    return MemObjectAllocationFailure(
        f"{nbytes:,} bytes are more than the {limit:,} that one buffer in {context!r} can hold; "
        "split the data"
    )
