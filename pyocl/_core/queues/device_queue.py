"""On-device queues: where kernels put the kernels that they enqueue."""

from __future__ import annotations

from typing import Any

from pyocl._core.base import (
    UINT,
    HandleState,
    Info,
    Reference,
    address_of,
    call,
    create,
    offered,
    optional_handle,
    shared,
    state_of,
    whole_number,
)
from pyocl._core.devices import (
    Context,
    Device,
    context_of,
    has_version,
    platform_of,
    require_feature,
)
from pyocl._core.queues.queue import AnyQueue, device_of, resolve_place
from pyocl._core.queues.state import QueueState
from pyocl._native import lib
from pyocl.constants import DeviceEnqueueCapability, QueueFlags
from pyocl.errors import ArgumentError, InvalidValue


class _Default(Info["DeviceQueue | None"]):
    def ask(self, owner: DeviceQueue) -> DeviceQueue | None:
        device = device_of(owner)
        require_feature(device, has_version(platform_of(device), 2, 1), "asking for the default")
        try:
            return super().ask(owner)
        except InvalidValue:  # one driver's way to say that there is none
            return None


class DeviceQueue(AnyQueue):
    """The argument for a ``queue_t``, with ``size`` bytes of room. The host cannot enqueue on it.

    With ``default`` it is what a kernel's ``get_default_queue()`` returns. A context has one such
    queue per device, and asking again gives the same one. A queue that kernels have been given,
    or that has been the default, lasts as long as its context.
    """

    size = Info(lib.CL_QUEUE_SIZE, UINT)
    """Its room for commands, in bytes."""
    default = _Default(
        lib.CL_QUEUE_DEVICE_DEFAULT, optional_handle(lambda: DeviceQueue), changes=True
    )
    """The default on-device queue of its context and device, or None."""

    def __init__(
        self,
        context: Context | None = None,
        device: Device | None = None,
        profiling: bool = False,
        *,
        size: int | None = None,
        default: bool = False,
    ) -> None:
        context, device = resolve_place(context, device)
        require_feature(device, offered(device, "max_on_device_queues"), "on-device queues")
        bits = QueueFlags.ON_DEVICE | QueueFlags.OUT_OF_ORDER
        if profiling:
            bits |= QueueFlags.PROFILING
        if default:
            bits |= QueueFlags.ON_DEVICE_DEFAULT
        listed = [lib.CL_QUEUE_PROPERTIES, bits]
        if size is not None:
            most = device.queue_on_device_max_size
            if not 1 <= whole_number(size, "size") <= most:
                raise InvalidValue(
                    f"an on-device queue on {device.name} has 1 to {most} bytes, not {size}"
                )
            listed += [lib.CL_QUEUE_SIZE, size]
        pointer = create(lib.clCreateCommandQueueWithProperties, context, device, [*listed, 0])
        self._own(pointer, QueueState(context=shared(context), device=shared(device)))
        if default:
            keep_with_context(self)

    def make_default(self) -> None:
        """Have ``get_default_queue()`` return this queue in kernels launched from now on."""
        able = offered(self._device, "device_enqueue_capabilities")
        replaceable = able is None or DeviceEnqueueCapability.REPLACEABLE_DEFAULT in able
        require_feature(self._device, replaceable, "replacing the default on-device queue")
        call(lib.clSetDefaultDeviceCommandQueue, self._context, self._device, self)
        keep_with_context(self)

    @classmethod
    def _foreign(cls, pointer: int) -> Any:
        queue = super()._foreign(pointer)
        bits = cls.properties.decoder.fetch(cls._kind.get_info, queue, lib.CL_QUEUE_PROPERTIES)
        if QueueFlags.ON_DEVICE not in bits:
            raise ArgumentError("this cl_command_queue is a host queue; use Queue.from_int_ptr")
        return queue


def keep_with_context(queue: DeviceQueue) -> None:
    """Keep a queue for as long as its context: drivers do not retain it for kernels."""
    context, address = context_of(queue), address_of(queue)
    if address in state_of(context).device_queues:
        return
    # References of their own, because sharing the wrappers' would tie the context in a cycle.
    call(context._kind.retain, context)
    state = HandleState(keeps=Reference(address_of(context), context._kind, HandleState()))
    call(queue._kind.retain, queue)
    state_of(context).device_queues[address] = Reference(address, queue._kind, state)
