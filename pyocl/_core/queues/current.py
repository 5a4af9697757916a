"""The current queue, which stands in wherever ``queue=`` or ``context=`` is left out."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from contextlib import ContextDecorator
from contextvars import ContextVar, Token
from functools import partial
from itertools import repeat

from pyocl._core.base.finalizers import Bracket, WeakValues
from pyocl._core.base.handle import address_of, expect, retained, state_of
from pyocl._core.base.pyopencl_loader import refuse_pyopencl
from pyocl._core.compiler import debugging
from pyocl._core.devices import discovery, quirks
from pyocl._core.devices.context import Context, member_device
from pyocl._core.devices.device import Device, platform_of
from pyocl._core.devices.platform import devices
from pyocl._core.queues.queue import Queue
from pyocl._extras import install_command
from pyocl.errors import ArgumentError, NoDeviceError

chosen: ContextVar[Queue | None] = ContextVar("pyocl_queue", default=None)
default: list[Queue | None] = [None]
"""A list, so that the launch path can hold on to it and still see the queue arrive."""

_lock = threading.RLock()
_default_device: Device | None = None
_queues: WeakValues[Queue] = WeakValues()
_whole_device_queues: list[Queue] = []


def current_queue() -> Queue:
    """The queue of the innermost `use`, or else that of the default device.

    The default is what ``PYOCL_DEVICE`` names, or else the best GPU, or else a CPU.
    """
    global _default_device
    queue = chosen.get()
    if queue is not None:
        return queue
    queue = default[0]
    if queue is None or queue._reference is None:
        with _lock:
            _default_device = _default_device or select_device(os.environ.get("PYOCL_DEVICE", ""))
            queue = default[0] = retained(queue_of(_default_device))
    return queue


class Use(Bracket[Queue], ContextDecorator):
    """What `use` returns."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        tokens: list[Token[Queue | None]] = []
        # The maps are lazy, so that the steps set and reset the variable without any bytecode.
        setting = map(tokens.append, map(chosen.set, repeat(queue)))
        resetting = map(chosen.reset, iter(tokens.pop, None))
        super().__init__(partial(next, setting), partial(next, resetting), queue)

    def _recreate_cm(self) -> Use:
        """Each call of a decorated function gets its own, since threads may make them at once."""
        return Use(self._queue)


def use(target: Device | Queue) -> Use:
    """Make a queue, or a device's own queue, the current one in this thread or task."""
    if not isinstance(target, Device | Queue):
        refuse_pyopencl(target, "the argument of use()")
        raise ArgumentError(
            f"use() takes a Device or a Queue, not {type(target).__name__}; "
            "pyocl.devices() lists the devices"
        )
    return Use(retained(queue_of(target)) if isinstance(target, Device) else resolve_queue(target))


def queue_of(device: Device) -> Queue:
    """The one queue, in a context of its own, that a device gets by default."""
    with _lock:
        queue = _queues.get(address_of(device))
        if queue is None:
            queue = _queues[address_of(device)] = Queue(Context(device))
            if state_of(device).parent is None:
                _whole_device_queues.append(queue)
        # A sub-device can be given back, so its queue lasts only as long as its wrapper.
        vars(device)["_default_queue"] = queue
        return queue


def resolve_queue(queue: Queue | None) -> Queue:
    return expect(current_queue() if queue is None else queue, Queue, "queue")


def resolve_context(context: Context | None) -> Context:
    return current_queue()._context if context is None else expect(context, Context, "context")


def resolve_place(context: Context | None, device: Device | None) -> tuple[Context, Device]:
    """Where a new queue goes: by default on the context's first device, or the current one."""
    if context is None and device is None:
        device = current_queue()._device
    context = resolve_context(context)
    return context, member_device(context, device)


def select_device(wish: str, source: str = "PYOCL_DEVICE") -> Device:
    """The best of the `suitable_devices`."""
    return max(suitable_devices(wish, source), key=_merit)


def suitable_devices(wish: str, source: str = "PYOCL_DEVICE") -> Sequence[Device]:
    """The devices that suit ``wish``: a type, an index, part of a name, or nothing. Never empty.

    A device that computes wrongly suits only its own name or index.
    """
    everything = devices()
    if not everything:
        searched = "".join(f"\n  {place}: {found}" for place, found in discovery.search().report)
        raise NoDeviceError(
            f"no OpenCL device was found. Searched:{searched}\n"
            f"Install your GPU's driver, or a CPU runtime: {install_command('cpu')} on x86-64 "
            "Linux, or PoCL (apt install pocl-opencl-icd). If you have a driver, run "
            "`pyocl doctor` to see why it does not work."
        )
    text = "oclgrind" if debugging.is_on() else wish.strip().lower()
    if text in ("gpu", "cpu", "accelerator"):
        matches = devices(text)
    elif text.isdecimal() and int(text) < len(everything):
        return [everything[int(text)]]
    elif text.isdecimal() and len(text) < 3:  # a longer number is a model's, such as 4090
        matches = []
    else:
        matches = [device for device in everything if text in _platform_names(device)]
        matches = matches or [device for device in everything if text in device.name.lower()]
    if not matches:
        listing = "".join(
            f"\n  {index}: {device.name} ({platform_of(device).name})"
            for index, device in enumerate(everything)
        )
        raise NoDeviceError(
            f"{source}={wish!r} matches no device. Give gpu, cpu, or an index or "
            f"part of a name from:{listing}\nIf a device is missing, run `pyocl doctor`."
        )
    named = [device for device in matches if quirks.name_to_ask_by(device) in text]
    if not named:
        word = quirks.name_to_ask_by(matches[0])
        raise NoDeviceError(
            f"only {word} is on offer, which ends long loops early with no error, so it is used "
            f"only by name: set {source}={word}, or install another driver, such as PoCL"
        )
    return named


def _platform_names(device: Device) -> str:
    platform = platform_of(device)
    return f"{platform.name} {quirks.of(platform).alias}".lower()


def _merit(device: Device) -> tuple[int, ...]:
    # A simulator claims every type, and comes last.
    real_gpu = device.is_gpu and not device.type & device.type.CPU
    if not real_gpu:
        return (device.available, 0, device.is_cpu, device.has_fp64, device.max_compute_units)
    power = device.max_compute_units * device.max_clock_frequency
    return (device.available, 1, not device.host_unified_memory, power)
