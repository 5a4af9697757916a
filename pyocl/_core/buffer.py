"""Buffers: untyped bytes on a device."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._native import ffi, lib
from ..constants import MemoryFlags
from ..errors import (
    ArgumentError,
    InvalidBufferSize,
    InvalidValue,
    MemCopyOverlap,
    MemObjectAllocationFailure,
    MisalignedSubBufferOffset,
)
from .checks import byte_range, host_source, host_target, whole_number
from .context import Context
from .current import resolve_context
from .event import Event, WaitFor
from .handle import State, create
from .info import SIZE, Info, Kept, optional_handle
from .memory import Memory
from .operand import UNPREPARED
from .queue import Queue
from .transfers import Extent

if TYPE_CHECKING:
    from .parameters import Usage

PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Buffer(Memory):
    """``nbytes`` of device memory, not initialised. Any pointer argument of a kernel takes it."""

    _parents = ("_context", "_parent")
    _argument = UNPREPARED

    parent: Info[Buffer | None] = Info(
        lib.CL_MEM_ASSOCIATED_MEMOBJECT, optional_handle(lambda: Buffer)
    )
    """The buffer that this one is a part of, or None."""
    offset = Info(lib.CL_MEM_OFFSET, SIZE)
    """Where in `parent` it starts, in bytes."""
    _parent = Kept(parent)

    def __init__(self, nbytes: int, *, context: Context | None = None) -> None:
        self._allocate(resolve_context(context), whole_number(nbytes, "nbytes"), 0, None)

    @classmethod
    def from_host(cls, array: Any, copy: bool = True, *, context: Context | None = None) -> Buffer:
        """A buffer with the bytes of a host array, in C order.

        Without ``copy`` the buffer uses the array's own memory, and keeps it alive.
        """
        context = resolve_context(context)
        host = host_source(array, "array") if copy else host_target(array, "with copy=False, array")
        flags = MemoryFlags.COPY_HOST_PTR if copy else MemoryFlags.USE_HOST_PTR
        buffer = cls.__new__(cls)
        buffer._allocate(context, host.nbytes, flags, host)
        if not copy:
            # Commands may outlive every wrapper, so only the driver knows when the use ends.
            buffer.add_destructor_callback(lambda: host)
        return buffer

    def _allocate(
        self, context: Context, nbytes: int, flags: int, host: NDArray[Any] | None
    ) -> None:
        if nbytes < 1:
            raise InvalidBufferSize(f"a buffer needs at least 1 byte, not {nbytes}")
        roomiest = max(context._devices, key=lambda device: device.max_mem_alloc_size)
        if nbytes > max(roomiest.max_mem_alloc_size, roomiest.global_mem_size):
            raise _too_large(nbytes, context)
        flags |= MemoryFlags.READ_WRITE
        try:
            pointer = create(lib.clCreateBuffer, context, flags, nbytes, host_pointer(host))
        except InvalidBufferSize:
            raise _too_large(nbytes, context) from None
        self._own(pointer, State(context=context._share(), parent=None, nbytes=nbytes, offset=0))

    def sub_buffer(self, offset: int, nbytes: int) -> Buffer:
        """A buffer over part of this one's memory. ``offset`` must suit the device's alignment."""
        offset, nbytes = byte_range(offset, nbytes, self.nbytes, "the buffer")
        if not nbytes:
            raise InvalidBufferSize("a sub-buffer needs at least 1 byte")
        if offset % self._alignment:
            raise MisalignedSubBufferOffset(
                f"a sub-buffer must start at a multiple of {self._alignment} bytes, not at {offset}"
            )
        root, start = self._parent or self, self.offset + offset
        region = ffi.new("cl_buffer_region *", (start, nbytes))
        pointer = create(lib.clCreateSubBuffer, root, 0, lib.CL_BUFFER_CREATE_TYPE_REGION, region)
        state = State(context=self._context, parent=root._share(), nbytes=nbytes, offset=start)
        return Buffer._adopt(pointer, state)

    @property
    def _alignment(self) -> int:
        return math.lcm(*(device.mem_base_addr_align for device in self._context._devices)) // 8

    def _as_pointer(self, usage: Usage) -> int:
        ready = (None, self._context._address, self._held(), self.nbytes)
        self._argument = ready
        if self._reference is None:  # released by another thread just now
            self._argument = UNPREPARED
        return usage.add(self)

    def _read(self, queue: Queue, out: Any, offset: int, wait_for: WaitFor) -> tuple[Event, object]:
        host = host_target(out, "out")
        return self._transfer(lib.clEnqueueReadBuffer, queue, host, offset, wait_for), host

    def _write(
        self, queue: Queue, data: Any, offset: int, wait_for: WaitFor
    ) -> tuple[Event, object]:
        host = host_source(data, "host")
        return self._transfer(lib.clEnqueueWriteBuffer, queue, host, offset, wait_for), host

    def _transfer(
        self, function: Any, queue: Queue, host: NDArray[Any], offset: int, wait_for: WaitFor
    ) -> Event:
        offset, nbytes = byte_range(offset, host.nbytes, self.nbytes, "the buffer")
        if not nbytes:
            return queue.marker(wait_for)
        pointer = host_pointer(host)
        return queue._enqueue(function, self, False, offset, nbytes, pointer, wait_for=wait_for)

    def _copy(
        self,
        queue: Queue,
        target: Buffer,
        extent: Extent,
        source_offset: int,
        target_offset: int,
        wait_for: WaitFor,
    ) -> Event:
        source_offset, nbytes = byte_range(source_offset, extent.nbytes, self.nbytes, "the source")
        target_offset, nbytes = byte_range(target_offset, nbytes, target.nbytes, "the target")
        if not nbytes:
            return queue.marker(wait_for)
        distance = abs(self.offset + source_offset - target.offset - target_offset)
        if (self._parent or self) == (target._parent or target) and distance < nbytes:
            raise MemCopyOverlap(
                f"source and target share {nbytes - distance} bytes; copy through a third buffer"
            )
        ranges = (source_offset, target_offset, nbytes)
        return queue._enqueue(lib.clEnqueueCopyBuffer, self, target, *ranges, wait_for=wait_for)

    def _fill(
        self, queue: Queue, pattern: Any, offset: int, extent: Extent, wait_for: WaitFor
    ) -> Event:
        unit = fill_pattern(pattern)
        offset, nbytes = byte_range(offset, extent.nbytes, self.nbytes, "the buffer")
        if offset % len(unit) or nbytes % len(unit):
            raise InvalidValue(
                f"offset {offset} and size {nbytes} must be multiples of the pattern's "
                f"{len(unit)} bytes"
            )
        if not nbytes:
            return queue.marker(wait_for)
        arguments = (self, unit, len(unit), offset, nbytes)
        return queue._enqueue(lib.clEnqueueFillBuffer, *arguments, wait_for=wait_for)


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
    unit = np.asarray(host_source(pattern, "pattern")).tobytes()
    if len(unit) not in PATTERN_SIZES:
        raise InvalidValue(f"a pattern has 1, 2, 4, ... or 128 bytes, not {len(unit)}")
    return unit


def _too_large(nbytes: int, context: Context) -> MemObjectAllocationFailure:
    limit = max(device.max_mem_alloc_size for device in context._devices)
    return MemObjectAllocationFailure(
        f"{nbytes:,} bytes are more than the {limit:,} that one buffer in {context!r} can hold; "
        "split the data"
    )
