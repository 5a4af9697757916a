"""The ways to launch a kernel. Each ends in one C call with one packed argument.

The thorough way checks everything and explains what it refuses. In front of it stands a function
generated from the signature, which accepts the common case in a microsecond and hands on the rest.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native import lib
from . import current
from .event import Event, EventReference, WaitFor, as_events
from .geometry import Size, sizes_in
from .handle import invoke
from .operand import detours
from .parameters import Usage
from .queue import Queue

if TYPE_CHECKING:
    from .kernel import Kernel

MISSING = object()

CHECKED = """
def launch({arguments} *extra, global_size=None, local_size=None, offset=None, queue=None,
           wait_for=(), **named):
    packed = None
    try:
        target = (chosen() or default[0]) if queue is None else queue
        held = target._reference
        home = held.address
        sizes, room = geometries[global_size, local_size, offset, target._place]
        {setup}
        if not (extra or named or wait_for or detours) {conditions}:
            packed = pack(reference.address and plan, home, sizes, {values})
    except Exception:
        pass
    if packed is None:
        given = [a for a in ({names}) if a is not MISSING]
        return thorough([*given, *extra], named, global_size, local_size, offset, queue, wait_for)
    address = enqueue(packed)
    if address < 0:
        raise failure(address, packed, target)
    count = EventReference()
    count.address = address
    count.state = held
    event = new(Event)
    event._reference = count
    return event
"""

BOUND = """
def relaunch():
    {setup}
    if {conditions} and not detours:
        status = enqueue(packed)
        if status:
            raise failure(status, packed, queue)
    else:
        thorough()
"""


class Prepared:
    """One launch whose arguments have passed every check."""

    def __init__(
        self,
        kernel: Kernel,
        given: Sequence[object],
        named: Mapping[str, object],
        global_size: Size | None,
        local_size: Size | None,
        offset: Size | None,
        queue: Queue | None,
    ) -> None:
        self.plan = plan = kernel._plan
        self.arguments = plan.in_order(given, named)
        self.usage = usage = Usage(current.resolve_queue(queue))
        usage.add(kernel)
        self.geometry = plan.geometry(usage.queue, global_size, local_size, offset)
        self.packed = plan.check_and_pack(self.arguments, self.geometry, usage)

    def enqueue(self, wait_for: WaitFor) -> Event:
        queue, others = self.usage.queue, self.usage.other_queues
        reference = queue._held()
        events = queue._dependencies([*as_events(wait_for), *(other.marker() for other in others)])
        address = invoke(lib.pyocl_launch_after, self.packed, len(events), events)
        if address < 0:
            raise self.plan.failure(address, self.packed, queue)
        event = Event._of_command(address, reference)
        for other in others:
            other.barrier(event)
        return event


def checked_launcher(kernel: Kernel) -> Callable[..., Event]:
    """What calling ``kernel`` runs. It must not hold that wrapper, which holds it."""
    twin, plan = kernel._share(), kernel._plan

    def thorough(given: Sequence[object], named: Mapping[str, object], *launch: Any) -> Event:
        *placement, wait_for = launch
        return Prepared(twin, given, named, *placement).enqueue(wait_for)

    setup, conditions, values = [], [], []
    for index, parameter in enumerate(plan.parameters):
        value, condition, statement = parameter.shortcut or ("None", "False", "")
        setup.append(statement.format(index) or "pass")
        conditions += [f" and {condition.format(index)}"] if condition else []
        values.append(value.format(index))
    names = [f"a{index}" for index in range(len(plan.parameters))]
    source = CHECKED.format(
        arguments="".join(f"{name}=MISSING, " for name in names) + ("/, " if names else ""),
        names="".join(f"{name}, " for name in names),
        setup="; ".join(setup),
        conditions="".join(conditions),
        values=", ".join(values),
    )
    scope = {f"p{index}": parameter.constant for index, parameter in enumerate(plan.parameters)}
    return _define(
        source,
        **scope,
        MISSING=MISSING,
        Event=Event,
        EventReference=EventReference,
        new=object.__new__,
        chosen=current.chosen.get,
        default=current.default,
        context=plan.program._context._address,
        reference=twin._reference,
        plan=plan.address,
        geometries=plan.geometries,
        pack=plan.pack,
        enqueue=lib.pyocl_launch,
        failure=plan.failure,
        thorough=thorough,
    )


def bound_launcher(kernel: Kernel, first: Prepared, wait_for: WaitFor) -> Callable[[], None]:
    """A function that repeats a launch. It keeps the arguments alive, but notices their release."""
    events, queue, plan = as_events(wait_for), first.usage.queue, first.plan
    handles, is_plain = first.usage.handles, not (events or first.usage.other_queues)
    # Values are frozen as they are now; whatever lives on the device is looked at again.
    arguments = [_frozen(argument) for argument in first.arguments]
    placement = sizes_in(first.geometry[0])

    def thorough() -> None:
        Prepared(kernel, arguments, {}, *placement, queue).enqueue(events)

    if not is_plain:
        return thorough
    indices = range(len(handles))
    source = BOUND.format(
        setup="; ".join(f"r{index} = h{index}._reference" for index in indices),
        conditions=" and ".join(f"r{index} and r{index}.address" for index in indices),
    )
    return _define(
        source,
        **{f"h{index}": handle for index, handle in enumerate(handles)},
        packed=first.packed,
        queue=queue,
        enqueue=lib.pyocl_launch_quietly,
        failure=plan.failure,
        thorough=thorough,
    )


def _frozen(argument: Any) -> object:
    is_host_value = type(argument) in (list, np.ndarray, np.void)
    return argument.copy() if is_host_value else argument


def unchecked_launcher(kernel: Kernel, queue: Queue) -> Callable[..., None]:
    """``launch(global_size, local_size, *values)`` for the library's own one-dimensional kernels.

    It makes no event and no checks. Pointers are addresses, local memory is a size in bytes,
    vectors and structs are bytes, and a local size of 0 lets the driver choose.
    """
    kernel, queue, plan = kernel._share(), queue._share(), kernel._plan
    pack = struct.Struct("=QQQ24xQ16xQ16x" + plan.formats).pack
    enqueue, address = lib.pyocl_launch_quietly, plan.address
    kernel_reference, queue_reference = kernel._held(), queue._held()

    def launch(*sizes_and_values: Any) -> None:
        packed = pack(
            kernel_reference.address and address, queue_reference.address, 1, *sizes_and_values
        )
        status = enqueue(packed)
        if status:
            raise plan.failure(status, packed, queue)

    return launch


def _define(source: str, **scope: Any) -> Callable[..., Any]:
    """The one function that ``source`` defines. No text of the user's is ever part of it."""
    defined: dict[str, Callable[..., Any]] = {}
    exec(_compile(source), {**scope, "detours": detours}, defined)
    return defined.popitem()[1]


@functools.lru_cache(maxsize=512)
def _compile(source: str) -> CodeType:
    return compile(source, "<pyocl launcher>", "exec")
