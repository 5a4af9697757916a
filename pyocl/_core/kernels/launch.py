"""The ways to launch a kernel. Each ends in one C call that sets the arguments and enqueues.

``_native/checked_launch.c`` is the fast path: it accepts arguments of a kind that has passed
before. It hands the rest to the slow path here, which checks everything and explains a refusal.
``library_launch.c`` launches the library's own kernels, whose arguments are trusted.
"""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, Protocol

from pyocl._core.arguments import (
    Usage,
    refuse_lone_buffer_image,
    rewrapped,
    unchecked_bytes,
    unwrapped,
    with_temporaries,
)
from pyocl._core.base import (
    address_of,
    invoke,
    launches_must_hold,
    reference_of,
    shared,
    state_of,
)
from pyocl._core.devices import context_of, quirks_of
from pyocl._core.kernels.geometry import GEOMETRY, Range, Size, sizes_in
from pyocl._core.kernels.plan import HEADER, LAUNCH_KEYWORDS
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
# Another thread's launch on the same view must not come between a copy and its copy back.
_temporaries_lock = threading.RLock()
_LOWEST_STATUS = -(1 << 40)


class Prepared:
    """One launch whose arguments have passed every check."""

    def __init__(
        self,
        kernel: Kernel,
        given: Sequence[object],
        named: Mapping[str, object],
        sizes: Range,
        queue: Queue | None,
    ) -> None:
        self.plan = plan = kernel._plan
        groups, named = plan.take_keyword("groups", given, named)
        sizes = sizes if groups is None else sizes._replace(groups=groups)
        self.given = plan.in_order(given, named)
        passed, self.temporaries = with_temporaries(plan.parameters, self.given)
        self.arguments = [unwrapped(each) for each in passed]
        """What the kernel gets."""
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
        self.geometry = plan.geometry(usage.queue, sizes)
        self.packed = plan.check_and_pack(passed, self.geometry, usage)
        if usage.has_image:
            refuse_lone_buffer_image(usage)

    def enqueue(self, wait_for: WaitFor) -> Event:
        """Enqueue the kernel, between the copies to and from its temporaries."""
        if not self.temporaries:
            return self.enqueue_kernel(wait_for)
        queue, events = self.usage.queue, as_events(wait_for)
        owners = list(dict.fromkeys(each.queue for each in self.temporaries))
        with _temporaries_lock:
            for owner in owners:
                if earlier := events if owner == queue else [*events, queue.marker()]:
                    owner.barrier(earlier)
            for each in self.temporaries:
                each.copy_in()
            event = self.enqueue_kernel(events)
            if not any(each.is_written for each in self.temporaries):
                return event
            for each in self.temporaries:
                each.copy_back()
            last = queue.barrier([event, *(owner.marker() for owner in owners)])
        state_of(last).timed_by = event
        return last

    def enqueue_kernel(self, wait_for: WaitFor) -> Event:
        return submit_ordered(self.usage, self._launch, wait_for, self._launch_on)

    def _launch_on(self, events: list[Event], queue: Queue) -> int:
        header = _ADDRESSES.pack(self.plan.address, address_of(queue))
        return self._launch(events, header + self.packed[len(header) :])

    def _launch(self, events: list[Event], packed: bytes = b"") -> int:
        address: int = invoke(lib.pyocl_launch_after, packed or self.packed, len(events), events)
        if is_status(address):
            raise self.plan.failure(address, self.packed, self.usage.queue)
        return address % 2**64


def is_status(result: int) -> bool:
    """Whether C returned a failure. An event's address is negative too if it has a tag (Arm)."""
    return _LOWEST_STATUS < result < 0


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
        prepared = Prepared(own, given, named, Range(global_size, local_size, offset), queue)
        return prepared.enqueue(wait_for)

    context = address_of(context_of(plan.program))
    accepted = tuple(
        each.convert if each.check == lib.PYOCL_CONVERTED else each.accepted
        for each in plan.parameters
    )
    names = (each.info.name for each in plan.parameters)
    positions = {name: at for at, name in enumerate(names) if name not in LAUNCH_KEYWORDS}
    known = plan.geometries, accepted, positions
    return _make_checked(slow_path, plan.failure, reference_of(own), plan.address, context, *known)


def bound_launcher(kernel: Kernel, first: Prepared, wait_for: WaitFor) -> Callable[[], None]:
    """A function that repeats a launch. It keeps the arguments alive, but notices their release."""
    events, queue, plan = as_events(wait_for), first.usage.queue, first.plan
    # Values are frozen as they are now; whatever lives on the device is looked at again.
    arguments = [
        each if unchecked_bytes(each) else rewrapped(each, parameter.freeze(unwrapped(each)))
        for parameter, each in zip(plan.parameters, first.given, strict=True)
    ]
    sizes = Range(*sizes_in(first.geometry[0]))

    def slow_path() -> None:
        Prepared(kernel, arguments, {}, sizes, queue).enqueue(events)

    if events or first.temporaries or not needs_no_event(first.usage):
        return slow_path
    return _make_bound(slow_path, plan.failure, tuple(first.usage.handles), first.packed, queue)


class Launch(Protocol):
    """Enqueues a one-dimensional kernel, without an event.

    A pointer takes None, a block or a view, which also fills the next parameter if the name of that
    ends in ``_offset_``. One that is not const counts as a write. Local memory takes a size in
    bytes, and vectors and structs take bytes. Give ``groups``, or ``items`` to be rounded up to
    whole groups.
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
    # The bits say whether a pointer takes an offset, and whether the kernel may write there.
    roles = bytes(
        after.endswith("_offset_") | (not each.only_reads) << 1
        if each.check == lib.PYOCL_POINTER
        else 0
        for each, after in zip(plan.parameters, following, strict=False)
    )
    launch: Launch = _make_library(
        check_and_name,
        plan.failure,
        reference_of(kernel),
        plan.address,
        queue,
        reference_of(queue),
        roles,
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
