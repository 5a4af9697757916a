"""Native kernels: Python functions that a CPU device runs in its queue."""

from __future__ import annotations

import contextlib
import itertools
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from pyocl._core.base import address_of, dispatcher, shared, state_of, to_completion
from pyocl._core.devices import context_of, quirks_of, require_feature, require_same_context
from pyocl._core.queues.event import Event, WaitFor, driver_threads
from pyocl._core.queues.map_commands import MapCommands, view_at
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.constants import ExecutionCapability, MemoryFlags
from pyocl.errors import ArgumentError, Error

if TYPE_CHECKING:
    from pyocl._core.memory import Buffer, Location
    from pyocl._core.queues.queue import Queue

_RUN = dispatcher.c_callback("pyocl_run_native")


@runtime_checkable
class WholeBuffer(Protocol):
    """What a native kernel needs of a `Buffer`."""

    def sub_buffer(self, offset: int, nbytes: int) -> Buffer: ...
    def _before_command(self, queue: Queue) -> None: ...
    def _require_host(self, *, reads: bool, writes: bool) -> None: ...
    def _maps_in_place(self, device: Any) -> bool: ...
    def _unmap(self, queue: Queue, address: int, wait_for: WaitFor) -> Event: ...


@runtime_checkable
class PartOfBuffer(Protocol):
    """An array."""

    def _locate(self) -> Location: ...


class Operand(NamedTuple):
    buffer: Buffer
    offset: int
    dtype: DType
    shape: tuple[int, ...]
    owner: object = None


class Job:
    """One call that a driver's thread is to make."""

    def __init__(
        self, function: Callable[..., object], operands: list[Operand], in_place: bool
    ) -> None:
        self.function, self.operands, self.in_place = function, operands, in_place

    def run(self, addresses: Sequence[int]) -> None:
        with contextlib.ExitStack() as undo:
            views = []
            for operand, address in zip(self.operands, addresses, strict=True):
                writable = MemoryFlags.READ_ONLY not in operand.buffer.flags
                place = (address + operand.offset, operand.dtype, operand.shape, None)
                view = view_at(*place, operand, writable)
                if not self.in_place:
                    window, view = view, view.copy()
                    view.flags.writeable = writable
                    if writable:
                        undo.callback(np.copyto, window, view)
                undo.callback(view.setflags, write=False)
                views.append(view)
            self.function(*views)


_tokens = itertools.count(1)
_jobs: dict[int, Job] = {}


def run_native(
    queue: Queue, function: Callable[..., object], data: Sequence[object], wait_for: WaitFor
) -> Event:
    device = queue._device
    require_feature(
        device, ExecutionCapability.NATIVE_KERNEL in device.execution_capabilities, "native kernels"
    )
    if not callable(function):
        raise ArgumentError(f"function must be callable, not {type(function).__name__}")
    operands = [_operand(queue, each) for each in data]
    buffers, token = [operand.buffer for operand in operands], next(_tokens)
    enqueue = _enqueue_mapped if quirks_of(queue).native_kernels_need_maps else _enqueue
    _jobs[token] = Job(function, operands, all(each._maps_in_place(device) for each in buffers))
    try:
        event = enqueue(queue, token, buffers, wait_for)
    except Error:
        del _jobs[token]
        raise
    wrapper = shared(event)
    dispatcher.when_true(lambda: wrapper.done, lambda: _jobs.pop(token, None))
    return event


def _enqueue(queue: Queue, token: int, buffers: list[Buffer], wait_for: WaitFor) -> Event:
    # The driver copies the block, and replaces each handle in it by the buffer's address.
    block = ffi.new("uintptr_t[]", [token, *(address_of(buffer) for buffer in buffers)])
    slots = [block + 1 + index for index in range(len(buffers))]
    what = (_RUN, block, ffi.sizeof(block), len(buffers), buffers, slots)
    return queue._enqueue(lib.clEnqueueNativeKernel, *what, wait_for=wait_for)


def _enqueue_mapped(queue: Queue, token: int, buffers: list[Buffer], wait_for: WaitFor) -> Event:
    """The same, with addresses from maps, so that the driver's native kernel sees no buffer."""
    for buffer in buffers:
        buffer._require_host(reads=True, writes=True)
    maps = {buffer: MapCommands(queue, buffer) for buffer in buffers}
    last = queue.marker(wait_for) if wait_for else None

    def unmap() -> None:
        nonlocal last
        for commands in maps.values():
            last = commands.unmap(last) or last

    try:
        for commands in maps.values():
            last = commands.map_whole_buffer(last)
        block = ffi.new("uintptr_t[]", [token, *(maps[buffer].address for buffer in buffers)])
        what = (_RUN, block, ffi.sizeof(block), 0, None, None)
        last = queue._enqueue(lib.clEnqueueNativeKernel, *what, wait_for=last)
    finally:
        to_completion(unmap)
    return last


def _operand(queue: Queue, data: Any) -> Operand:
    if isinstance(data, WholeBuffer):
        buffer = shared(cast("Buffer", data))
        operand = Operand(buffer, 0, np.dtype(np.uint8), (buffer.nbytes,))
    elif isinstance(data, PartOfBuffer):
        place = data._locate()
        if place.queue != queue or not place.contiguous:
            raise ArgumentError(
                "a native kernel takes arrays that are in C order and belong to its queue; pass a "
                "copy made on that queue, and assign it back if the kernel writes to it"
            )
        shape = getattr(data, "shape", ())
        operand = Operand(shared(place.buffer), place.offset, place.dtype, shape, place.owner)
    else:
        raise ArgumentError(
            f"a native kernel takes buffers and arrays, not {type(data).__name__}; "
            "bind other values with functools.partial"
        )
    require_same_context(context_of(queue), context_of(operand.buffer), "the queue", "the buffer")
    operand.buffer._before_command(queue)
    # One address for each allocation, so that views of its parts alias as they should.
    whole = state_of(operand.buffer).parent or operand.buffer
    return operand._replace(buffer=whole, offset=operand.buffer.offset + operand.offset)


def _enter(block: Any) -> None:
    words = ffi.cast("uintptr_t *", block)
    driver_threads.add(threading.get_ident())
    try:
        job = _jobs.pop(words[0], None)
        if job:
            job.run(list(words[1 : 1 + len(job.operands)]))
    except BaseException:
        threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), None)))
    finally:
        driver_threads.discard(threading.get_ident())


ffi.def_extern(name="pyocl_enter_native")(_enter)
