"""The ways to launch a kernel. Each ends in one C call that sets the arguments and enqueues.

``_native/checked_launch.c`` is the fast path: it accepts arguments of a kind that has passed
before. It hands the rest to the slow path here, which checks everything and explains a refusal.
``library_launch.c`` launches the library's own kernels, whose arguments are trusted.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, Protocol

from pyocl._core.arguments import Usage, refuse_lone_buffer_image
from pyocl._core.base import (
    address_of,
    invoke,
    launches_must_hold,
    reference_of,
    shared,
    state_of,
)
from pyocl._core.devices import context_of, quirks_of
from pyocl._core.kernels.geometry import GEOMETRY, Size, sizes_in
from pyocl._core.kernels.plan import HEADER
from pyocl._core.memory import SVM, require_unmapped_addresses, slow_path_reasons
from pyocl._core.queues import (
    EnqueueOn,
    Event,
    Queue,
    WaitFor,
    as_events,
    current,
    hold_until_done,
    kernel_title,
    submit,
)
from pyocl._native import lib

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel

_ADDRESSES = struct.Struct(HEADER.removesuffix(f"{GEOMETRY.size}s"))
_exchange: list[Any] = [(Event, current.chosen.get, current.default, slow_path_reasons)]
lib.pyocl_export_launchers(id(_exchange))
_make_checked: Callable[..., Callable[..., Event]] = _exchange[1]
_make_bound: Callable[..., Callable[[], None]] = _exchange[2]
_make_library, _make_packer, _make_prepacked = _exchange[3:]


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
        for svm in state_of(kernel).reaches:
            usage.add_svm(svm)
        if quirks_of(plan.program).remembers_svm_arguments:
            places = tuple(at for at, each in enumerate(self.arguments) if isinstance(each, SVM))
            if places:
                variant = kernel._variant_for(places)
                usage.add(variant)
                self.plan = plan = variant._plan
        self.geometry = plan.geometry(usage.queue, global_size, local_size, offset)
        self.packed = plan.check_and_pack(self.arguments, self.geometry, usage)
        if usage.has_image:
            refuse_lone_buffer_image(usage)

    def enqueue(self, wait_for: WaitFor) -> Event:
        return submit_ordered(self.usage, self._launch, wait_for, self._launch_on)

    def _launch_on(self, events: list[Event], queue: Queue) -> int:
        header = _ADDRESSES.pack(self.plan.address, address_of(queue))
        return self._launch(events, header + self.packed[len(header) :])

    def _launch(self, events: list[Event], packed: bytes = b"") -> int:
        address: int = invoke(lib.pyocl_launch_after, packed or self.packed, len(events), events)
        if address < 0:
            raise self.plan.failure(address, self.packed, self.usage.queue)
        return address


def submit_ordered(
    usage: Usage,
    enqueue: Callable[[list[Event]], int],
    wait_for: WaitFor,
    enqueue_on: EnqueueOn | None = None,
) -> Event:
    """Enqueue a command after what the queues that own its data have, and before what they get."""
    others, unsafe = usage.other_queues, _unheld_by_driver(usage)
    earlier = [*as_events(wait_for), *(other.marker() for other in others)]
    event = submit(usage.queue, enqueue, earlier, enqueue_on)
    if unsafe:
        hold_until_done(event, unsafe)
    for other in others:
        other.barrier(event)
    return event


def needs_no_event(usage: Usage) -> bool:
    """Whether `submit_ordered` would add nothing to the command."""
    return not (usage.other_queues or _unheld_by_driver(usage))


def _unheld_by_driver(usage: Usage) -> list[object]:
    """The references that must outlast a launch, because the driver takes none of its own."""
    return [reference_of(each) for each in usage.handles if launches_must_hold(each)]


def checked_launcher(kernel: Kernel) -> Callable[..., Event]:
    """What calling ``kernel`` runs. It must not hold that wrapper, which holds it."""
    own, plan = shared(kernel), kernel._plan

    def slow_path(
        *given: object,
        global_size: Size | None = None,
        local_size: Size | None = None,
        offset: Size | None = None,
        queue: Queue | None = None,
        wait_for: WaitFor = (),
        **named: object,
    ) -> Event:
        prepared = Prepared(own, given, named, global_size, local_size, offset, queue)
        return prepared.enqueue(wait_for)

    context = address_of(context_of(plan.program))
    accepted = tuple(
        each.convert if each.check == lib.PYOCL_CONVERTED else each.accepted
        for each in plan.parameters
    )
    return _make_checked(
        slow_path, plan.failure, reference_of(own), plan.address, context, plan.geometries, accepted
    )


def bound_launcher(kernel: Kernel, first: Prepared, wait_for: WaitFor) -> Callable[[], None]:
    """A function that repeats a launch. It keeps the arguments alive, but notices their release."""
    events, queue, plan = as_events(wait_for), first.usage.queue, first.plan
    # Values are frozen as they are now; whatever lives on the device is looked at again.
    arguments = [
        parameter.freeze(argument)
        for parameter, argument in zip(plan.parameters, first.arguments, strict=True)
    ]
    placement = sizes_in(first.geometry[0])

    def slow_path() -> None:
        Prepared(kernel, arguments, {}, *placement, queue).enqueue(events)

    if events or not needs_no_event(first.usage):
        return slow_path
    return _make_bound(slow_path, plan.failure, tuple(first.usage.handles), first.packed, queue)


class Launch(Protocol):
    """Enqueues a one-dimensional kernel, without an event.

    A pointer takes None, or an object with ``address`` and ``offset``, which also fills the next
    parameter if the name of that ends in ``_offset_``. Local memory takes a size in bytes, and
    vectors and structs take bytes. Give ``groups``, or ``items`` to be rounded up to whole groups.
    """

    def __call__(
        self, *arguments: Any, groups: int = ..., items: int = ..., group_size: int = ...
    ) -> None: ...


def library_launcher(kernel: Kernel, queue: Queue, group_size: int, name: str, role: str) -> Launch:
    """A profile shows ``role`` after the running operation's name, or else after ``name``."""
    kernel, queue, plan = shared(kernel), shared(queue), kernel._plan

    def check_and_name(*arguments: Any) -> int:
        reference_of(kernel), reference_of(queue)
        require_unmapped_addresses([getattr(each, "address", None) for each in arguments])
        return kernel_title(name, role)

    following = [*(each.info.name for each in plan.parameters[1:]), ""]
    takes_offset = bytes(
        each.check == lib.PYOCL_POINTER and after.endswith("_offset_")
        for each, after in zip(plan.parameters, following, strict=False)
    )
    launch: Launch = _make_library(
        check_and_name,
        plan.failure,
        reference_of(kernel),
        plan.address,
        queue,
        reference_of(queue),
        takes_offset,
        group_size,
    )
    return launch


def prepacked(step: Callable[[], None]) -> Callable[[], None]:
    """Pack the arguments of a ``partial`` of a `Launch` once. Other steps stay as they are."""
    if isinstance(step, partial) and isinstance(step.func, BuiltinFunctionType):
        setup: Any = step.func.__self__
        packed = _make_packer(*setup)(*step.args, **step.keywords)
        step = _make_prepacked(setup, packed, step)
    return step
