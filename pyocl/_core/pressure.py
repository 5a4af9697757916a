"""Counting the memory allocated on each device, and making room when it runs short."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

from ..errors import Error, OutOfHostMemory, OutOfMemory
from . import dispatcher, releases
from .context import Context
from .finalizers import Step, WeakValues, add_to, in_one_step, on_drop

T = TypeVar("T")

# A driver that overcommits never fails, so garbage is also collected from this share on.
NEARLY_FULL = 3 / 4
# The growth between two such collections, so that a device full of live data stays quick.
COLLECTION_STEP = 1 / 16
DEPARTURE_PATIENCE_SECONDS = 1.0


class Cache(Protocol):
    def release_idle(self) -> int: ...


caches: WeakValues[Cache] = WeakValues()
"""Whatever holds memory that nobody is using, by its id."""


class Ledger:
    """The bytes that this process has allocated on one device, over all its contexts."""

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity = name, capacity
        self.allocated = 0
        self.departing = 0
        """The part of `allocated` that another thread is about to free."""
        self._baseline = 0

    def make_room(self, nbytes: int) -> None:
        """Free what nobody uses, if ``nbytes`` more would nearly fill the device."""
        self._baseline = min(self._baseline, self.allocated)
        wanted = self.allocated + nbytes
        has_grown = wanted > self._baseline + self.capacity * COLLECTION_STEP
        if has_grown and wanted > self.capacity * NEARLY_FULL:
            _free_unused()
            self._baseline = self.allocated + nbytes

    def retrying(self, nbytes: int, attempt: Callable[[], T]) -> T:
        """Return ``attempt()``. If it runs out of memory, free all that can be, and try again."""
        try:
            return attempt()
        except MemoryError:
            pass
        _free_unused()
        releases.settle()
        self.await_departures()
        try:
            return attempt()
        except MemoryError as error:
            raise self._exhausted(nbytes, error) from None

    def await_departures(self) -> None:
        dispatcher.catch_up(lambda: self.departing, DEPARTURE_PATIENCE_SECONDS)

    def _exhausted(self, nbytes: int, cause: MemoryError) -> Error:
        error = cause if isinstance(cause, OutOfMemory) else OutOfHostMemory()
        source = f"{error.function} failed: " if error.function else ""
        error.args = (
            f"{source}cannot allocate {nbytes:,} bytes on {self.name}, even after collecting "
            f"garbage and emptying the memory pools; pyocl has {self.allocated:,} bytes in use of "
            f"the device's {self.capacity:,}. Drop or release other data, work in smaller parts, "
            "or stop other programs that use the device",
        )
        return error


class Charge:
    """Counts one allocation in its ledger, for as long as this lives."""

    __slots__ = ("_ledger", "_nbytes", "_token", "_undoing", "hosts")

    def __init__(self, ledger: Ledger, nbytes: int) -> None:
        self._ledger, self._nbytes = ledger, nbytes
        self.hosts: list[object] = []
        """The host memory that the allocation lies in, which this keeps alive."""
        # The host goes first, so that whoever waits for the count finds the memory free.
        self._undoing: list[Step] = [self.hosts.clear]
        self._token = on_drop(in_one_step(self._undoing))
        self._counting("allocated")()

    def departure(self) -> Step:
        """Return the step which notes that the memory has no user left, and is worth a wait."""
        return self._counting("departing")

    def _counting(self, total: str) -> Step:
        add, undo = (partial(add_to, self._ledger, total, n) for n in (self._nbytes, -self._nbytes))
        return in_one_step([add, partial(self._undoing.append, undo)])


_ledgers: dict[int, Ledger] = {}


def ledger_of(context: Context) -> Ledger:
    """The ledger of the context's roomiest device. Sub-devices share their parent's."""
    state = context._held().state
    ledger: Ledger | None = state.get("ledger")
    if ledger is None:
        device = max(context._devices, key=lambda device: device.global_mem_size)._lineage()[-1]
        fresh = Ledger(device.name, device.global_mem_size)
        ledger = state["ledger"] = _ledgers.setdefault(device._address, fresh)
    return ledger


def _free_unused() -> None:
    gc.collect()  # first, because the arrays in cycles go to the pools
    for _, cache in caches.items():
        cache.release_idle()
