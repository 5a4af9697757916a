"""Queues: where commands go."""

from __future__ import annotations

import sys
from typing import Any

from .._native import ffi, lib
from ..constants import QueueFlags
from ..errors import ExecStatusErrorForEventsInWaitList
from .context import Context
from .device import Device
from .event import Event, WaitFor, as_events
from .handle import Kind, State, address_of, call, create
from .info import UINT, Info, Kept, flags, handle, integers
from .transfers import Transfers


class Queue(Transfers):
    """A stream of commands for one device, by default the first of ``context``.

    Commands run in order unless ``out_of_order``. With ``profiling``, events carry times.
    Every command returns an `Event`, and starts only after the events in ``wait_for``.
    """

    __slots__ = ("_place", "_stream")
    _kind = Kind(
        "cl_command_queue",
        lib.clGetCommandQueueInfo,
        lib.clRetainCommandQueue,
        lib.clReleaseCommandQueue,
    )
    _parents = ("_context", "_device")

    context = Info(lib.CL_QUEUE_CONTEXT, handle(lambda: Context))
    """The context that the queue belongs to."""
    device = Info(lib.CL_QUEUE_DEVICE, handle(lambda: Device))
    """The device that runs its commands."""
    properties = Info(lib.CL_QUEUE_PROPERTIES, flags(QueueFlags))
    """How it was created."""
    properties_array = Info(
        lib.CL_QUEUE_PROPERTIES_ARRAY, integers("cl_queue_properties"), needs="OpenCL 3.0"
    )
    """The property list that it was created with."""
    reference_count = Info(lib.CL_QUEUE_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)
    _device = Kept(device)

    def __init__(
        self,
        context: Context | None = None,
        device: Device | None = None,
        profiling: bool = False,
        *,
        out_of_order: bool = False,
    ) -> None:
        from .current import current_queue, resolve_context

        if context is None and device is None:
            device = current_queue()._device
        context = resolve_context(context)
        device = context._member(device)
        bits = QueueFlags.PROFILING if profiling else QueueFlags(0)
        if out_of_order:
            bits |= QueueFlags.OUT_OF_ORDER
            device._require(bits in device.queue_on_host_properties, "out-of-order queues")
        if device._platform._at_least(2, 0):
            listed = [lib.CL_QUEUE_PROPERTIES, bits, 0] if bits else None
            pointer = create(lib.clCreateCommandQueueWithProperties, context, device, listed)
        else:
            pointer = create(lib.clCreateCommandQueue, context, device, bits)
        self._own(pointer, State(context=context._share(), device=device._share()))

    def _prepare(self) -> None:
        # Says which launch checks apply. A string, because it remembers its hash.
        self._place = sys.intern(f"{self._context._address} {self._device._address}")
        self._stream: Any = None
        by_stand_in = self._context._quirks.works_while_waiting
        style = lib.PYOCL_BY_STAND_IN if by_stand_in else lib.PYOCL_BY_POLLING
        self._held().state["wait_style"] = style

    def release(self) -> None:
        super().release()
        self._stream = None

    @property
    def profiling(self) -> bool:
        """Whether its events carry times."""
        return QueueFlags.PROFILING in self.properties

    @property
    def out_of_order(self) -> bool:
        """Whether only events and barriers order its commands."""
        return QueueFlags.OUT_OF_ORDER in self.properties

    def marker(self, wait_for: WaitFor = ()) -> Event:
        """An event for the end of ``wait_for`` or, without any, of all earlier commands."""
        return self._enqueue(lib.clEnqueueMarkerWithWaitList, wait_for=wait_for)

    def barrier(self, wait_for: WaitFor = ()) -> Event:
        """Like `marker`, and later commands wait for it too."""
        return self._enqueue(lib.clEnqueueBarrierWithWaitList, wait_for=wait_for)

    def flush(self) -> None:
        """Have the device start on the commands so far. This does not wait."""
        call(lib.clFlush, self)

    def finish(self, timeout: float | None = None) -> None:
        """Wait for all commands so far, for at most ``timeout`` seconds."""
        self.marker().wait(timeout)

    def _dependencies(self, wait_for: WaitFor) -> list[Event]:
        """Check a wait list, and set its commands going: nothing else would flush their queues."""
        events = as_events(wait_for)
        for event in events:
            self._context._require_same(event.context, "the queue", "an event in wait_for")
            if event.done and event.status < 0:
                raise ExecStatusErrorForEventsInWaitList(
                    f"{event!r} in wait_for has failed, so this command cannot run"
                )
        return events

    def _enqueue(self, function: Any, *arguments: Any, wait_for: WaitFor) -> Event:
        """Call a ``clEnqueue*`` function, less its queue, wait list and event parameters."""
        reference, events = self._held(), self._dependencies(wait_for) if wait_for else []
        made = ffi.new("cl_event *")
        call(function, self, *arguments, len(events), events, made)
        return Event._of_command(address_of(made[0]), reference)

    def _settle(self, event: Event, host: object, blocking: bool) -> Event:
        """Wait for a command that uses ``host``, or keep that alive until the command ends."""
        try:
            if blocking:
                event.wait()
                return event
        except BaseException:
            event._hold(host)
            raise
        event._hold(host)
        self.flush()
        return event

    def _summary(self) -> str:
        return f"on {self._device.name!r}"
