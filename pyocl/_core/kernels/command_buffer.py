"""``cl_khr_command_buffer``: a recording that the driver itself replays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyocl._core.base import (
    ULONG,
    HandleState,
    Kind,
    Reference,
    Version,
    as_address,
    call,
    check,
    create,
    invoke,
    require_driver,
    shared,
)
from pyocl._core.devices import Device, platform_of, quirks_of, require_feature
from pyocl._core.queues import Event, Queue, device_of
from pyocl._native import ffi, lib
from pyocl.errors import UnsupportedError

# The functions' signatures changed up to the first, and may again after the last.
FIRST_KNOWN, FIRST_UNKNOWN = Version(0, 9, 5), Version(1, 1)
# Before this, enqueueing a buffer that is still pending needs a capability and a flag.
REPEATS_FREELY = Version(0, 9, 8)


def properties_for(queue: Queue) -> list[int] | None:
    """The properties to create a command buffer with, or None if the queue is not to have one."""
    device = device_of(queue)
    if quirks_of(queue).replays_slowly:
        return None
    try:
        version = dict(device.extensions_with_version).get("cl_khr_command_buffer")
    except UnsupportedError:
        return None
    if version is None or not FIRST_KNOWN <= version < FIRST_UNKNOWN:
        return None
    required = _bits(device, lib.CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR)
    # The time of a replay's event should mean the same on every driver: that of its last command.
    if required & ~queue.properties or queue.profiling:
        return None
    if version >= REPEATS_FREELY:
        return []
    capabilities = _bits(device, lib.CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR)
    if not capabilities & lib.CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR:
        return None
    return [lib.CL_COMMAND_BUFFER_FLAGS_KHR, lib.CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR, 0]


def _bits(device: Device, query: int) -> int:
    return ULONG.fetch(lib.clGetDeviceInfo, device, query)


class Extension:
    """One of a platform's extension functions."""

    def __init__(self, device: Device, name: str) -> None:
        address = platform_of(device).extension_address(name)
        require_feature(device, address, name)
        self.__name__, self.pointer = name, ffi.cast(f"{name}_fn", address)

    def __call__(self, *arguments: Any) -> Any:
        return lib.CL_INVALID_OPERATION if lib.pyocl_is_frozen() else self.pointer(*arguments)


class CommandBuffer:
    """Finalised ``pyocl_step`` commands. The caller keeps their objects alive."""

    def __init__(self, queue: Queue, properties: list[int], steps: Sequence[Any]) -> None:
        require_driver()
        names = ("CreateCommandBuffer", "ReleaseCommandBuffer", "FinalizeCommandBuffer")
        new, release, finalize = (Extension(device_of(queue), f"cl{name}KHR") for name in names)
        self._enqueue = Extension(device_of(queue), "clEnqueueCommandBufferKHR")
        self._pointer = create(new, 1, [queue], properties)
        kind = Kind("cl_command_buffer_khr", None, None, release.pointer)
        self._reference = Reference(
            as_address(self._pointer), kind, HandleState(keeps=shared(queue))
        )
        self._record(device_of(queue), steps)
        call(finalize, self._pointer)

    def _record(self, device: Device, steps: Sequence[Any]) -> None:
        names = ("NDRangeKernel", "CopyBuffer", "FillBuffer")
        launch, copy, fill = (Extension(device, f"clCommand{name}KHR") for name in names)
        previous = ffi.NULL
        for step in steps:
            point = ffi.new("cl_sync_point_khr *")
            order = (int(bool(previous)), previous, point, None)
            start = (self._pointer, None, None)
            if step.packed:
                status = lib.pyocl_record_launch(
                    ffi.cast("void *", launch.pointer), self._pointer, step.packed, previous, point
                )
                check(-(-status % lib.PYOCL_ARGUMENT_STEP), launch)
            elif step.source:
                ranges = (step.source_offset, step.target_offset, step.nbytes)
                call(copy, *start, step.source, step.target, *ranges, *order)
            else:
                ranges = (step.pattern_size, step.target_offset, step.nbytes)
                call(fill, *start, step.target, step.pattern, *ranges, *order)
            previous = point

    def enqueue(self, events: list[Event]) -> int:
        require_driver()
        made = ffi.new("cl_event *")
        check(
            invoke(self._enqueue, 0, None, self._pointer, len(events), events, made), self._enqueue
        )
        return as_address(made[0])
