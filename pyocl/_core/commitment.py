"""Making a lazy driver allocate memory at its creation, where a failure can still be handled."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import ffi, lib
from .context import Context
from .handle import Reference, State, call
from .queue import Queue

if TYPE_CHECKING:
    from .memory import Memory

_ON_HOST = lib.CL_MEM_USE_HOST_PTR | lib.CL_MEM_ALLOC_HOST_PTR


def commit(memory: Memory, context: Context, flags: int) -> None:
    """Move new memory to its device. Among several, only its first use says which that is."""
    if flags & _ON_HOST or len(context._devices) > 1:
        return
    how = 0 if flags & lib.CL_MEM_COPY_HOST_PTR else lib.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED
    queue = _private_queue(context)
    # Unless this has ended, it could discard what another queue writes.
    queue._enqueue(lib.clEnqueueMigrateMemObjects, 1, [memory], how, wait_for=()).wait()


def _private_queue(context: Context) -> Queue:
    state = context._held().state
    kept: Reference | None = state.get("private_queue")
    if kept is not None and kept.address is not None:
        return Queue._borrow(ffi.cast(Queue._kind.ctype, kept.address))
    queue = Queue(context)
    call(Queue._kind.retain, queue)
    # A bare reference, since a wrapper would hold the context in a cycle.
    state["private_queue"] = Reference(queue._address, Queue._kind, State())
    return queue
