"""Making a lazy driver allocate a buffer at its creation, where a failure can still be handled."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyocl._core.base import (
    HandleState,
    Reference,
    as_address,
    call,
    create,
    state_of,
)
from pyocl._core.devices import Context, devices_of
from pyocl._core.queues import Queue, new_queue
from pyocl._native import ffi, lib
from pyocl.constants import MemoryType, QueueFlags

if TYPE_CHECKING:
    from pyocl._core.memory.memory_object import Memory

_ON_HOST = lib.CL_MEM_USE_HOST_PTR | lib.CL_MEM_ALLOC_HOST_PTR


def commit(memory: Memory, context: Context, flags: int) -> None:
    """Use a new buffer once, harmlessly. Among several devices, only a real use says where."""
    if flags & _ON_HOST or len(devices_of(context)) > 1 or memory.type is not MemoryType.BUFFER:
        return
    held = _queue_and_sink(context, memory)
    queue, sink = (ffi.cast(each.kind.ctype, each.address) for each in held)
    # Not a migration, which can crash the driver that needs this.
    event = ffi.new("cl_event *")
    call(lib.clEnqueueCopyBuffer, queue, memory, sink, 0, 0, 1, 0, None, event)
    call(lib.clReleaseEvent, event[0])
    call(lib.clFlush, queue)


def _queue_and_sink(context: Context, memory: Memory) -> tuple[Reference, Reference]:
    """Bare references, since wrappers would hold the context in a cycle, and show in profiles."""
    state = state_of(context)
    kept = state.first_use
    if kept is None or not all(each.address for each in kept):
        queue = new_queue(context, devices_of(context)[0], QueueFlags(0))
        retained = Reference(as_address(queue), Queue._kind, HandleState())
        sink = create(lib.clCreateBuffer, context, 0, 1, None)
        kept = state.first_use = retained, Reference(as_address(sink), memory._kind, HandleState())
    return kept[0], kept[1]
