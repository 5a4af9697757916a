"""Showing device memory to NumPy for the length of a ``with`` block.

NumPy cannot take a view back. So a view is over the driver's pointer only where that memory lasts
as long as its object, which the view then keeps alive. Elsewhere it is over a copy.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import Step, UninterruptibleExit, choice, reference_of, to_completion
from pyocl._core.devices import quirks_of, require_same_context
from pyocl._core.memory.operand import slow_path_reasons
from pyocl._core.queues import (
    MAP_FLAGS,
    Event,
    MapCommands,
    Storage,
    WaitFor,
    as_events,
    device_of,
    flush_pending,
    view_at,
    wait_or_hold,
)
from pyocl._dtypes import DType
from pyocl.errors import ArgumentError, Error, InvalidOperation

if TYPE_CHECKING:
    from pyocl._core.queues import Queue

MapMode = Literal["read_write", "read", "discard"]


class Span(NamedTuple):
    """A range of bytes in one allocation."""

    allocation: int
    start: int
    end: int

    def overlaps(self, other: Span) -> bool:
        same = self.allocation == other.allocation
        return same and self.start < other.end and other.start < self.end


class Mappable(Storage):
    """A storage that knows which bytes it shares with others."""

    __slots__ = ()

    @property
    def _span(self) -> Span:
        raise NotImplementedError


class Mapped(NamedTuple):
    """What a map command gives."""

    event: Event
    address: int
    strides: tuple[int, ...] | None = None


open_mappings: list[Mapping] = []
_opening = threading.Lock()


class Mapping(UninterruptibleExit):
    """A context manager that maps ``storage`` on entry, as a NumPy array, and unmaps it on exit.

    ``enqueue(commands, flags, wait_for)`` starts the map. ``part`` is what it covers, by
    default all. ``storage`` has ``_span``, ``_require_host``, ``_maps_in_place`` and ``_unmap``.
    """

    def __init__(
        self,
        storage: Any,
        queue: Queue,
        mode: MapMode,
        dtype: DType,
        shape: tuple[int, ...],
        enqueue: Callable[[MapCommands, int, WaitFor], Mapped],
        wait_for: WaitFor = (),
        part: Span | None = None,
    ) -> None:
        self._flags = choice(MAP_FLAGS, mode, "mode")
        self._reads, self._writes = mode != "discard", mode != "read"
        require_same_context(queue._context, storage._context, "the queue", "the memory to map")
        storage._require_host(reads=self._reads, writes=self._writes)
        self._storage, self._queue, self._enqueue = storage, queue, enqueue
        self._dtype, self._shape, self._wait_for = dtype, shape, as_events(wait_for)
        self._whole: Span = storage._span
        self._part = part or self._whole

    def __enter__(self) -> NDArray[Any]:
        # Shared, so that a release inside the block leaves something to unmap.
        storage, queue = self._storage._share(), self._queue._share()
        undo: list[Step] = []
        flush_pending(reference_of(queue).address)  # while kernels may still read the memory
        try:
            self._claim(undo)
            if 0 in self._shape:
                view = np.empty(self._shape, self._dtype)
            else:
                view = self._open(storage, queue, undo)
            view.flags.writeable = self._writes
            undo.append(partial(view.setflags, write=False))
        except BaseException:
            to_completion(partial(_take_steps, undo))
            raise
        self._undo = undo
        return view

    def _exit(self) -> None:
        _take_steps(self._undo)

    def __getitem__(self, key: object) -> NoReturn:
        raise ArgumentError("map() gives the view to a `with` block: `with x.map(...) as view:`")

    def _open(self, storage: Any, queue: Queue, undo: list[Step]) -> NDArray[Any]:
        commands, event, is_mapped = MapCommands(queue, storage), None, False

        def unmap() -> None:
            if commands.unmapped[0]:  # the driver has the command, and an interrupt came after that
                wait_or_hold(queue, queue.marker(), storage, False)
            elif is_mapped:
                wait_or_hold(queue, commands.unmap_or_retry() or queue.marker(), storage, True)
            elif commands.mapped[0]:
                with contextlib.suppress(Error):  # an unmap behind a failed map is refused
                    # Drivers count a cancelled map too. Unmapping a copy would write garbage back.
                    is_in_place = storage._maps_in_place(device_of(queue))
                    is_harmless = is_in_place and not queue.out_of_order
                    if ended := commands.unmap(() if is_harmless else event or queue.marker()):
                        wait_or_hold(queue, ended, storage, False)

        undo.append(unmap)
        event, address, strides = self._enqueue(commands, self._flags, self._wait_for)
        event.wait()
        is_mapped = True
        window = view_at(
            address, self._dtype, self._shape, strides, reference_of(storage), self._writes
        )
        if quirks_of(queue).maps_once and not self._writes:  # only readers can overlap
            copy = window.copy()
            _take_steps(undo, leaving=len(undo) - 1)
            return copy[...]
        if storage._maps_in_place(device_of(queue)):
            return window
        copy = window.copy() if self._reads else np.zeros(self._shape, self._dtype)
        if self._writes:
            undo.append(partial(np.copyto, window, copy))
        return copy[...]

    def _claim(self, undo: list[Step]) -> None:
        with _opening:
            for other in open_mappings.copy():
                clash = self._part.overlaps(other._part) and (self._writes or other._writes)
                if clash or other is self:
                    raise InvalidOperation(
                        f"{self._storage!r} is already mapped there; use that view, leave its "
                        "`with` block first, or map both with mode='read'"
                    )
            undo.append(self._unclaim)
            open_mappings.append(self)
            slow_path_reasons.append(self)

    def _unclaim(self) -> None:
        for claims in (open_mappings, slow_path_reasons):
            with contextlib.suppress(ValueError):
                claims.remove(self)


def _take_steps(steps: list[Step], leaving: int = 0) -> None:
    """Take them from the last. One that is interrupted stays, so each must be safe to repeat."""
    while len(steps) > leaving:
        try:
            steps[-1]()
        except Error:
            steps.pop()
            raise
        steps.pop()


def require_unmapped(storage: object) -> None:
    """Raise if a command on ``storage`` could reach memory that is mapped."""
    span = storage._span if open_mappings and isinstance(storage, Mappable) else None
    if span and any(span.overlaps(each._whole) for each in open_mappings.copy()):
        raise _still_mapped(repr(storage))


def require_unmapped_addresses(values: Sequence[object]) -> None:
    """The same for the values of an unchecked launch, which names whole buffers by address."""
    mapped = {each._whole.allocation for each in open_mappings.copy()} - {0}  # SVM has no buffer
    if any(type(value) is int and value in mapped for value in values):
        raise _still_mapped("an array's buffer")


def _still_mapped(culprit: str) -> InvalidOperation:
    return InvalidOperation(
        f"{culprit} is mapped, or shares memory with something that is, so the device cannot use "
        "it; leave the `with ....map()` block first"
    )
