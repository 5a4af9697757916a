"""pyocl's objects as PyOpenCL's."""

from __future__ import annotations

from typing import Any

from pyocl._core.base import (
    Handle,
    address_of,
    launches_must_hold,
    pyopencl_loader,
    shared,
    state_of,
    user_events,
)
from pyocl._core.devices import (
    Context,
    Device,
    Platform,
    context_of,
    devices_of,
    platform_of,
    quirks_of,
)
from pyocl._core.kernels import Kernel, Program, has_filler
from pyocl._core.memory import Buffer, Image, Memory, Sampler, require_unmapped
from pyocl._core.queues import Event, Queue, deferred_release
from pyocl._extras import require
from pyocl.array._base import Array, view_of
from pyocl.errors import ArgumentError, UnsupportedError

_THEIR_CLASSES: dict[type[Handle], str] = {
    Platform: "Platform",
    Device: "Device",
    Context: "Context",
    Queue: "CommandQueue",
    Buffer: "Buffer",
    Image: "Image",
    Sampler: "Sampler",
    Program: "Program",
    Event: "Event",
}


def to_pyopencl(x: Array | Handle) -> Any:
    """Return PyOpenCL's object for the same array, memory, queue or other handle.

    Nothing is copied or waited for, and either side may be dropped first. An array keeps its queue,
    which orders the work of both sides. A kernel becomes a new one, with arguments of its own.
    """
    pyopencl = require("pyopencl", extra="pyopencl", feature="to_pyopencl")
    deferred_release.run_due_actions()
    if isinstance(x, Array):
        return _array(x)
    if isinstance(x, Kernel):
        return _kernel(pyopencl, x)
    for ours, name in _THEIR_CLASSES.items():
        if isinstance(x, ours):
            return _handle(getattr(pyopencl, name), x)
    if pyopencl_loader.is_pyopencl(x):
        raise ArgumentError(f"to_pyopencl(): this {type(x).__name__} is PyOpenCL's already")
    fix = "for host data, use cl.asarray first"
    if isinstance(x, Handle):
        fix = "hand over its int_ptr"
    elif isinstance(x, list | tuple) and all(isinstance(item, Array | Handle) for item in x):
        fix = "convert each item: [to_pyopencl(item) for item in items]"
    raise ArgumentError(
        "to_pyopencl() takes an array, buffer, image, sampler, event, queue, context, device, "
        f"platform, program or kernel, not {type(x).__name__}; {fix}"
    )


def _array(array: Array) -> Any:
    view, queue = view_of(array), view_of(array).stream.queue
    module = require("pyopencl.array", extra="pyopencl", feature="to_pyopencl")
    their_queue = _handle(module.cl.CommandQueue, queue)
    if not view.size:
        return module.Array(their_queue, view.shape, view.dtype)
    # The whole buffer, not the trimmed part: a part cannot be divided further.
    data = _handle(module.cl.Buffer, view.block.buffer, view.block)
    view.block.publish()
    marker = queue.marker()
    _submit(marker, queue)
    return module.Array(
        their_queue,
        view.shape,
        view.dtype,
        data=data,
        offset=view.offset,
        # PyOpenCL compares the strides of axes of length 1 too.
        strides=None if view.contiguous else view.strides,
        # What PyOpenCL waits for if the array is used on another queue.
        events=[module.cl.Event.from_int_ptr(marker.int_ptr)],
    )


def _kernel(pyopencl: Any, kernel: Kernel) -> Any:
    program = kernel.program
    is_bare = quirks_of(program).needs_an_argument and not kernel.num_args
    if is_bare and has_filler(kernel):
        raise UnsupportedError(
            f"to_pyopencl(): on this driver pyocl gives {kernel.name}() a hidden argument, because "
            "it has none; declare one, or build the source with PyOpenCL"
        )
    theirs = pyopencl.Kernel(to_pyopencl(program), kernel.name)
    _keep_alive(theirs, shared(program), context_of(program))
    return theirs


def _handle(their_class: Any, handle: Handle, *also_held: object) -> Any:
    ours: Any = shared(handle)
    context = _context_of(ours)
    _require_shareable(ours, context)
    if isinstance(ours, Memory):
        require_unmapped(ours)
        if launches_must_hold(ours):
            raise UnsupportedError(
                "to_pyopencl(): this driver would let the host memory of this "
                f"{type(ours).__name__} be freed under PyOpenCL's kernels; create it without "
                "copy=False"
            )
    theirs = their_class.from_int_ptr(ours.int_ptr)
    if isinstance(ours, Event):
        _submit(ours, ours.queue)
    elif not isinstance(ours, Platform):
        _keep_alive(theirs, (ours, *also_held), context)
    return theirs


def _keep_alive(theirs: Any, ours: object, context: Context | None) -> None:
    """Keep ``ours``, with its parents and host memory, until just after ``theirs`` has gone."""
    theirs._pyocl_token = deferred_release.token_for(context, lambda: ours)


def _submit(event: Event, queue: Queue | None) -> None:
    """PyOpenCL puts events in wait lists without flushing their queues."""
    with user_events.lock:
        for user_event in state_of(event).user_events:
            user_event.note_waiter()
    if queue:
        queue.flush()


def _context_of(handle: Any) -> Context | None:
    if isinstance(handle, Platform | Device):
        return None
    if isinstance(handle, Context):
        return handle
    return handle.context if isinstance(handle, Event) else context_of(handle)


def _require_shareable(handle: Any, context: Context | None) -> None:
    home = devices_of(context)[0] if context else handle
    platform = home if isinstance(home, Platform) else platform_of(home)
    family = [handle, context, *devices_of(context)] if context else [handle]
    if not all(
        pyopencl_loader.can_reach(address_of(platform), address_of(each)) for each in family
    ):
        raise UnsupportedError(
            f"to_pyopencl(): {platform.name} shares only what was made after PyOpenCL's loader had "
            "opened it; import pyopencl before pyocl's first array or context, and see that "
            "pyopencl.get_platforms() lists the driver, which takes an .icd file"
        )
