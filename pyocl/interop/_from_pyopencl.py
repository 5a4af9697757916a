"""PyOpenCL's objects as pyocl's.

Retaining a handle keeps neither its place in a pool, its SVM nor its host array, so those are held.
"""

from __future__ import annotations

import operator
import sys
import threading
from typing import Any, TypeVar

import numpy as np

from pyocl._core.base import (
    Handle,
    address_of,
    launches_must_hold,
    pyopencl_loader,
    state_of,
)
from pyocl._core.devices import (
    Context,
    Device,
    Platform,
    context_of,
    discovery,
    quirks,
    require_same_context,
)
from pyocl._core.kernels import Kernel, Program
from pyocl._core.memory import Buffer, Image, Memory, Sampler
from pyocl._core.queues import Event, Queue, UserEvent, current_queue, deferred_release, view_at
from pyocl._dtypes import is_native
from pyocl._engines.base import View
from pyocl._runtime import Block, Stream, stream_for
from pyocl.array._base import Array, container_of, element_dtype
from pyocl.constants import MemoryFlags
from pyocl.errors import ArgumentError, InvalidMemObject, InvalidValue, UnsupportedError

_OUR_CLASSES: dict[str, type[Handle]] = {
    "Platform": Platform,
    "Device": Device,
    "Context": Context,
    "CommandQueue": Queue,
    "Sampler": Sampler,
    "UserEvent": UserEvent,
    "Event": Event,
}
_FOR_SVM = "convert pyopencl.array.Array(queue, shape, dtype, data=svm)"
_LIMITS = (
    MemoryFlags.READ_ONLY
    | MemoryFlags.WRITE_ONLY
    | MemoryFlags.HOST_READ_ONLY
    | MemoryFlags.HOST_WRITE_ONLY
    | MemoryFlags.HOST_NO_ACCESS
)
M = TypeVar("M", bound=Memory)
_RELEASES = ("release", "enqueue_release")
_lock = threading.RLock()


def from_pyopencl(x: Any, *, declarations: str | None = None) -> Any:
    """Return pyocl's object for the same array, memory, queue or other handle.

    Nothing is copied, and either side may be dropped first. An array keeps its queue, or gets the
    current one if it has none, and its next operation comes after its ``events``. A kernel becomes
    a new one, with arguments of its own. For a kernel or a program that was built without argument
    info, ``declarations`` is OpenCL C with the kernels' prototypes and the types that they use.
    """
    if not pyopencl_loader.is_pyopencl(x):
        fix = "for host data, use cl.asarray"
        if isinstance(x, Array | Handle):
            fix = "this one is pyocl's already"
        elif isinstance(x, list | tuple) and all(map(pyopencl_loader.is_pyopencl, x)):
            fix = "convert each item: [from_pyopencl(item) for item in items]"
        raise ArgumentError(
            f"from_pyopencl() takes one of PyOpenCL's objects, not {type(x).__name__}; {fix}"
        )
    pyopencl, arrays = sys.modules["pyopencl"], sys.modules.get("pyopencl.array")
    deferred_release.run_due_actions()
    if isinstance(x, pyopencl.Kernel):
        program = _program(pyopencl, x.get_info(pyopencl.kernel_info.PROGRAM), None)
        kernel = program.kernels[quirks.kernel_name(x.function_name)]
        if declarations is not None:
            return Kernel.from_int_ptr(address_of(kernel), declarations=declarations)
        return kernel
    if isinstance(x, pyopencl.Program):
        return _program(pyopencl, x, declarations)
    if declarations is not None:
        raise ArgumentError(
            f"from_pyopencl(): declarations= is for kernels and programs, not a {type(x).__name__}"
        )
    if arrays and isinstance(x, arrays.Array):
        return _array(pyopencl, x)
    if isinstance(x, pyopencl.MemoryObjectHolder):
        return _memory(pyopencl, x)
    for name, ours in _OUR_CLASSES.items():
        if isinstance(x, getattr(pyopencl, name)):
            _admit(x)
            return ours.from_int_ptr(x.int_ptr)
    fix = "convert what it was made from"
    if isinstance(x, getattr(pyopencl, "SVMPointer", ())):
        fix = _FOR_SVM
    raise ArgumentError(f"from_pyopencl(): pyocl has no match for a {type(x).__name__}; {fix}")


def _admit(x: Any) -> None:
    """Make sure that pyocl knows the driver of ``x``, before its first call on it."""
    pyopencl = sys.modules["pyopencl"]
    if not isinstance(x, pyopencl.Platform | pyopencl.Device | pyopencl.Context):
        x = x.context
    if isinstance(x, pyopencl.Context):
        x = x.devices[0]
    discovery.admit((x.platform if isinstance(x, pyopencl.Device) else x).int_ptr)


def _program(pyopencl: Any, x: Any, declarations: str | None) -> Program:
    # Any public query would have PyOpenCL create the program, and warn.
    if vars(x).get("_prg", True) is None:
        raise InvalidValue("from_pyopencl(): this program has not been built; call its build()")
    _admit(x.get_info(pyopencl.program_info.CONTEXT))
    return Program.from_int_ptr(x.int_ptr, declarations=declarations)


def _memory(pyopencl: Any, x: Any) -> Any:
    is_pooled = not isinstance(x, pyopencl.MemoryObject)
    _admit(x)
    kind = x.get_info(pyopencl.mem_info.TYPE)
    if kind == getattr(pyopencl.mem_object_type, "PIPE", None):
        raise ArgumentError("from_pyopencl(): for a pipe, use cl.Pipe.from_int_ptr(pipe.int_ptr)")
    ours = Buffer if kind == pyopencl.mem_object_type.BUFFER else Image
    try:
        memory = ours.from_int_ptr(x.int_ptr)
    except InvalidMemObject:
        # The driver may name a parent of its own, which nobody can retain.
        if not (x.flags & pyopencl.mem_flags.USE_HOST_PTR and x.uses_svm_pointer):
            raise
        raise UnsupportedError(
            f"from_pyopencl(): this driver cannot share a buffer from as_buffer(); {_FOR_SVM}"
        ) from None
    return borrowed_memory(memory, x, is_pooled)


def _array(pyopencl: Any, x: Any) -> Array:
    stream = _stream_of(x)
    if not is_native(x.dtype):
        raise ArgumentError(
            f"from_pyopencl(): {x.dtype} is not in native byte order; convert the data before "
            "it goes to the device"
        )
    dtype = element_dtype(x.dtype, stream)
    shape, strides = (tuple(map(operator.index, each)) for each in (x.shape, x.strides))
    if 0 in shape:
        return container_of(View.empty(stream, dtype, shape))
    if isinstance(x.base_data, pyopencl.MemoryObjectHolder):
        buffer = _memory(pyopencl, x.base_data)
    else:
        buffer = buffer_over_svm(x.base_data, context_of(stream.queue))
    _require_usable(buffer, stream)
    # An axis of length 1 may have any stride, and the engines divide them all by the item size.
    strides = tuple(step if n > 1 else 0 for n, step in zip(shape, strides, strict=True))
    block = Block.of(state_of(buffer).parent or buffer)
    view = View(stream, block, dtype, shape, strides, buffer.offset + operator.index(x.offset))
    _require_layout(view, buffer)
    if view.contiguous:
        view = View(stream, block, dtype, shape, None, view.offset)
    if pending := [event for event in x.events if event.command_execution_status]:
        stream.queue.barrier([Event.from_int_ptr(event.int_ptr) for event in pending])
    return container_of(view)


def _stream_of(x: Any) -> Stream:
    fix = "pass array.with_queue(pyopencl.CommandQueue(array.context))"
    if x.queue is None:
        queue = current_queue()
        if x.context is not None and x.context.int_ptr != address_of(context_of(queue)):
            raise ArgumentError(
                "from_pyopencl(): the array has no queue, and the current one is in another "
                f"context; {fix}, or convert inside `with cl.use(from_pyopencl(queue))`"
            )
    else:
        queue = from_pyopencl(x.queue)
    if queue.out_of_order:
        raise InvalidValue(
            f"from_pyopencl(): arrays need an in-order queue, but this one is out of order; {fix}"
        )
    return stream_for(queue)


def _require_usable(buffer: Buffer | Image, stream: Stream) -> None:
    if not isinstance(buffer, Buffer):
        raise ArgumentError("from_pyopencl(): the array's data is an image; convert that itself")
    require_same_context(
        context_of(stream.queue), context_of(buffer), "its queue", "the array's memory"
    )
    if limits := (buffer.flags | (state_of(buffer).parent or buffer).flags) & _LIMITS:
        names = " and ".join(str(flag.name) for flag in MemoryFlags if flag in limits)
        raise ArgumentError(
            f"from_pyopencl(): the array's memory is {names}, but any pyocl array can be read and "
            "written; allocate it as READ_WRITE, or convert array.base_data to a Buffer"
        )
    if launches_must_hold(buffer):
        raise UnsupportedError(
            "from_pyopencl(): this driver would let the array's host memory be freed under a "
            "kernel; allocate it without USE_HOST_PTR"
        )


def _require_layout(view: View, buffer: Buffer) -> None:
    """PyOpenCL takes any offset and strides on trust."""
    start, stop = (place - buffer.offset for place in view.span())
    room = min(buffer.nbytes, view.block.nbytes - buffer.offset)
    if start < 0 or stop > room:
        raise InvalidValue(
            f"from_pyopencl(): the array spans bytes {start} to {stop} of a buffer that has "
            f"{room}; correct its shape, strides or offset"
        )
    size = view.dtype.itemsize
    if np.any(np.mod([view.offset, *view.strides], size)):
        raise InvalidValue(
            f"from_pyopencl(): offset {view.offset} and strides {view.strides} must be multiples "
            f"of the {size} bytes of {view.dtype}; copy the elements to an array of their own"
        )


class Hold:
    """Keeps one of PyOpenCL's allocations, and defers a ``release()`` of it, until `end`."""

    def __init__(self, allocation: Any) -> None:
        self._allocation = allocation
        with _lock:
            holds = vars(allocation).setdefault("_pyocl_holds", _Holds())
            holds.count += 1
            for name in _RELEASES:
                if hasattr(allocation, name):
                    setattr(allocation, name, holds.defer_release)

    def end(self) -> None:
        allocation, self._allocation = self._allocation, None
        with _lock:
            holds = allocation._pyocl_holds
            holds.count -= 1
            if holds.count:
                return
            for name in ("_pyocl_holds", *_RELEASES):
                vars(allocation).pop(name, None)
        if holds.is_released:
            allocation.release()


class _Holds:
    count, is_released = 0, False

    def defer_release(self, *args: object, **kwargs: object) -> None:
        self.is_released = True


def borrowed_memory(memory: M, theirs: Any, is_pooled: bool) -> M:
    """Return ``memory``, which wraps ``theirs``, made safe to outlive it."""
    state = state_of(memory)
    if is_pooled:
        if state.loan is None:
            deferred_release.borrow(memory, Hold(theirs).end)
    elif MemoryFlags.USE_HOST_PTR in memory.flags and not _has_its_host(memory):
        if theirs.hostbuf is None:
            raise ArgumentError(
                f"from_pyopencl(): this {type(memory).__name__} lies in host memory that PyOpenCL "
                "does not hold for it; convert the buffer that was given the hostbuf, and divide "
                "that with sub_buffer()"
            )
        host = theirs.hostbuf
        # An array's view rules out resizing it, as a memoryview does for anything else.
        held = host.view() if isinstance(host, np.ndarray) else memoryview(host)
        memory.add_destructor_callback(lambda: held)
        state.has_host = True
    return memory


def _has_its_host(memory: Memory | None) -> bool:
    """Whether pyocl already keeps the host memory: it made this or its parent, or took it over."""
    if memory is None:
        return False
    state = state_of(memory)
    return bool(state.counted or state.has_host or _has_its_host(getattr(state, "parent", None)))


def buffer_over_svm(svm: Any, context: Context) -> Buffer:
    """Return a buffer that is the same memory as ``svm``, and keeps it until the driver is done."""
    if not getattr(svm, "svm_ptr", 0) or not svm.size:
        raise ArgumentError(
            f"from_pyopencl(): the array's data is a {type(svm).__name__} without an address and a "
            "size; give it a Buffer or an SVMAllocation that has not been released"
        )
    place = view_at(svm.svm_ptr, np.dtype(np.uint8), (svm.size,), None, None)
    buffer = Buffer.from_host(place, copy=False, context=context)
    if not buffer.uses_svm_pointer:
        raise UnsupportedError(
            "from_pyopencl(): this driver makes no buffer over the array's SVM; allocate the array "
            "without an SVM allocator"
        )
    buffer.add_destructor_callback(Hold(svm).end)
    return buffer
