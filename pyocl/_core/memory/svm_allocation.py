"""When shared virtual memory is freed. Drivers count no references to it, so pyocl does."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pyocl._core.base import (
    UNASKED,
    HandleState,
    Kind,
    Reference,
    WeakValues,
    as_address,
    dispatcher,
    in_one_step,
    invoke,
    state_of,
)
from pyocl._core.devices import Context
from pyocl._core.memory import pressure
from pyocl._core.queues import wait_or_hold
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.errors import Error, MemObjectAllocationFailure

if TYPE_CHECKING:
    from pyocl._core.queues import Event, Queue


class Layout(NamedTuple):
    offset: int
    """In bytes, from the start of the allocation."""
    dtype: DType
    shape: tuple[int, ...]


@dataclass(eq=False, repr=False, kw_only=True)
class SVMState(HandleState):
    allocation: Allocation = UNASKED
    flags: int = 0
    layout: Layout = UNASKED
    """That of the whole allocation. A slice has its own."""


class _Findable(Reference):
    __slots__ = ("__weakref__",)


owned: WeakValues[Reference] = WeakValues()
"""The references of the blocks that pyocl will free, by address."""
# On NVIDIA even the smallest block takes megabytes, and making blocks can outrun freeing them.
MAX_DROPPED, CATCH_UP_SECONDS = 8, 0.05
_dropped: set[Allocation] = set()
"""Blocks that the dispatcher has yet to come to."""
_abandoned: list[Allocation] = []
"""Blocks behind a failed command. Those before it may still be running, so these are leaked."""


class Allocation:
    """A block of shared memory, and the queues whose commands may be using it.

    Wrappers, views and calls in progress hold its one `Reference`. When that goes, the finalizer
    only posts a token, and the dispatcher frees the block behind those queues' commands.
    """

    def __init__(self, context: Context, address: int, lender: object = None) -> None:
        self.context, self.address = context._share(), address
        self.lender = lender
        """Whatever owns the memory, if that is not for pyocl to free."""
        self.queues: dict[int, Queue] = {}
        self._ends: list[Event] = []
        """Markers behind the last commands of queues that their users have dropped."""
        self._noting = threading.RLock()
        self.counted: pressure.CountedBytes | None = None

    @classmethod
    def new(cls, context: Context, flags: int, nbytes: int) -> Allocation:
        def attempt() -> int:
            # NVIDIA fails about one call in four with memory to spare.
            for _ in range(16):
                if pointer := invoke(lib.clSVMAlloc, context, flags, nbytes, 0):
                    return as_address(pointer)
            raise MemObjectAllocationFailure

        context, usage = context._share(), pressure.usage_of(context)
        dispatcher.catch_up(lambda: len(_dropped) > MAX_DROPPED, CATCH_UP_SECONDS)
        usage.make_room(nbytes)
        allocation = cls(context, usage.retrying(nbytes, attempt))
        allocation.counted = pressure.CountedBytes(usage, nbytes)
        return allocation

    def reference(self, state: SVMState) -> Reference:
        steps = [self.counted.note_unused()] if self.counted else []
        steps += partial(_dropped.add, self), dispatcher.when_posted(self._retire)
        kind = Kind("void *", None, None, in_one_step(steps))
        reference = _Findable(self.address, kind, state)
        if self.lender is None:
            owned[self.address] = reference
        return reference

    def note(self, queue: Queue) -> None:
        """Call this before ``queue`` gets a command that uses the memory."""
        with self._noting:
            if queue._address not in self.queues:
                self._forget_dropped_queues()
                self.queues[queue._address] = _common_clone(queue)

    def _forget_dropped_queues(self) -> None:
        self._ends = [marker for marker in self._ends if not marker.done or marker.status]
        for address, queue in self.queues.copy().items():
            if state_of(queue).owners == 1:
                self._ends.append(queue.marker())
                del self.queues[address]

    def _retire(self) -> None:
        _dropped.discard(self)
        try:
            self._free_behind_commands()
        except Error:
            _abandoned.append(self)

    def _free_behind_commands(self) -> None:
        queues = list(self.queues.values())
        if len(queues) == 1 and not self._ends and self.lender is None:
            [queue] = queues
            what = (1, [ffi.cast("void *", self.address)], None, None)
            earlier = queue.marker() if queue.out_of_order else ()
            wait_or_hold(
                queue, queue._enqueue(lib.clEnqueueSVMFree, *what, wait_for=earlier), self, False
            )
            return
        # No queue is made to wait for another, which could deadlock them.
        markers = [*self._ends, *(queue.marker() for queue in queues)]

        def free() -> None:
            _abandoned.append(self)  # unless it turns out otherwise
            if not any(marker.status for marker in markers):
                _abandoned.remove(self)
                if self.lender is None:
                    invoke(lib.clSVMFree, self.context, ffi.cast("void *", self.address))

        if markers:
            dispatcher.when_true(lambda: all(marker.done for marker in markers), free)
        else:
            free()


def _common_clone(queue: Queue) -> Queue:
    """The one reference that all blocks hold, so that they can tell when it is the last."""
    state = state_of(queue)
    known = state.svm_clone
    clone = known() if known else None
    if clone is None:
        # Not `shared`: the cycle collector may finalize the caller's reference along with ours.
        clone = queue._clone()
        state.svm_clone = weakref.ref(clone)
    return clone
