"""Copies of all that a launch could change, from which it is put back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from pyocl._core.base import shared, state_of
from pyocl._core.compiler import global_variable
from pyocl._core.devices import context_of
from pyocl._core.memory import SVM, Buffer, DeviceData, Image, Pipe, locate, whole_allocation
from pyocl._core.queues import DeviceQueue, device_of
from pyocl.constants import AccessQualifier, AddressQualifier, MemoryFlags
from pyocl.errors import ArgumentError, InvalidOperation, OutOfMemory

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel
    from pyocl._core.kernels.launch import Prepared
    from pyocl._core.queues import Queue


class Part(NamedTuple):
    """A range of a buffer, or all of an image or of an `SVM`."""

    storage: Any
    offset: int
    nbytes: int


class Snapshot:
    """The contents that ``part`` has when ``queue`` gets here."""

    def __init__(self, part: Part, queue: Queue) -> None:
        self._part, self._queue = part, queue
        self._extent = None if isinstance(part.storage, Image) else part.nbytes
        self._copy: Buffer | SVM
        if isinstance(part.storage, SVM):
            self._copy = SVM(part.nbytes, "uint8", context=context_of(queue))
        else:
            self._copy = Buffer(part.nbytes, context=context_of(queue))
        queue.copy(part.storage, self._copy, self._extent, source_offset=part.offset)

    def restore(self) -> None:
        """Enqueue the copy back. Parts may overlap, since all were copied before any changed."""
        part = self._part
        self._queue.copy(self._copy, part.storage, self._extent, target_offset=part.offset)


def take(name: str, parts: set[Part], queue: Queue) -> dict[Part, Snapshot]:
    try:
        snapshots = {part: Snapshot(part, queue) for part in parts}
        queue.finish()
    except MemoryError as error:
        raise OutOfMemory(
            f"{name}(): tuning keeps a copy of the arguments, and {device_of(queue).name} has "
            f"no room for {sum(part.nbytes for part in parts):,} more bytes; tune on less data"
        ) from error
    return snapshots


def require_restorable(kernel: Kernel, launch: Prepared) -> None:
    """Refuse a launch whose effects no copy can undo."""
    for parameter, argument in zip(launch.plan.parameters, launch.arguments, strict=True):
        if isinstance(argument, Pipe | DeviceQueue):
            reason = (
                "a pipe's packets cannot be put back"
                if isinstance(argument, Pipe)
                else "the kernels that it enqueues are not timed with it"
            )
            raise ArgumentError(
                f"{kernel.name}() cannot be tuned with {parameter.info.name!r}: {reason}; "
                "time launches of your own instead"
            )
    if state_of(kernel).reaches_host_memory:
        raise InvalidOperation(
            f"{kernel.name}() cannot be tuned: with system=True it may write to any host memory, "
            "which cannot be put back; name what it reaches in with_svm() instead"
        )
    if culprit := global_variable(kernel._program, device_of(launch.usage.queue)):
        raise InvalidOperation(
            f"{kernel.name}() cannot be tuned: its program has {culprit}, which cannot be put "
            "back; pass such data in a buffer, or declare it `constant`"
        )


def parts_at_risk(kernel: Kernel, launch: Prepared) -> Iterator[Part]:
    """What the launch may write. That includes `const` pointers, which a cast makes writable."""
    for parameter, argument in zip(launch.plan.parameters, launch.arguments, strict=True):
        only_reads = (
            parameter.info.address_qualifier is AddressQualifier.CONSTANT
            or parameter.info.access_qualifier is AccessQualifier.READ_ONLY
        )
        if not only_reads and (part := part_of(argument)):
            yield part
    for svm in state_of(kernel).reaches:
        # Naming a slice opens its whole allocation to the kernel.
        if part := part_of(whole_allocation(svm)):
            yield part


def part_of(argument: object) -> Part | None:
    """The memory behind an argument, if it has any that kernels may write."""
    if isinstance(argument, DeviceData):
        place = locate(argument, only_reads=True)
        is_writable = place.nbytes and not place.is_read_only
        return Part(shared(place.buffer), place.offset, place.nbytes) if is_writable else None
    if not isinstance(argument, Buffer | Image | SVM) or MemoryFlags.READ_ONLY in argument.flags:
        return None
    if not isinstance(argument, Image):
        return Part(shared(argument), 0, argument.nbytes) if argument.nbytes else None
    if isinstance(state_of(argument).parent, Buffer):
        return part_of(state_of(argument).parent)
    return Part(shared(argument), 0, math.prod(argument.global_size) * argument.element_size)
