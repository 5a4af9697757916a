"""Counting the memory allocated on each device, and making room when it runs short."""

from __future__ import annotations

import ctypes
import gc
import mmap
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from pyocl._core.base import (
    Step,
    WeakValues,
    add_to,
    background_queues,
    dispatcher,
    in_one_step,
    on_drop,
    release_order,
    releases,
    state_of,
)
from pyocl._core.devices import Context, devices_of, lineage, quirks_of
from pyocl.errors import Error, OutOfHostMemory, OutOfMemory

if sys.platform == "linux":
    import resource

T = TypeVar("T")

# A driver that overcommits never fails, so garbage is also collected from this share on.
NEARLY_FULL = 3 / 4
# The growth between two such collections, so that a device full of live data stays quick.
COLLECTION_STEP = 1 / 16
FREE_WAIT_SECONDS = 1.0
# Drivers abort when they find no memory for a command or a build. One of malloc's arenas is 64 MiB.
DRIVER_RESERVE = 128 << 20


class _MallocInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_uint * 8),
        ("fordblks", ctypes.c_uint),
        ("keepcost", ctypes.c_uint),
    )


class Cache(Protocol):
    def release_idle(self) -> int: ...


caches: WeakValues[Cache] = WeakValues()
"""Whatever holds memory that nobody is using, by its id."""


class MemoryUsage:
    """The bytes that this process has allocated on one device, over all its contexts."""

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity = name, capacity
        self.allocated = 0
        self.being_freed = 0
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
        if is_address_space_limited():
            _await_commands()
        releases.settle()
        self.wait_for_frees()
        try:
            return attempt()
        except MemoryError as error:
            raise self._exhausted(nbytes, error) from None

    def wait_for_frees(self) -> None:
        dispatcher.catch_up(lambda: self.being_freed, FREE_WAIT_SECONDS)

    def _exhausted(self, nbytes: int, cause: MemoryError) -> Error:
        error = cause if isinstance(cause, OutOfMemory) else OutOfHostMemory()
        source = f"{error.function} failed: " if error.function else ""
        raise_limit = "or raise the process's limit on memory (ulimit -v, ulimit -d)"
        share_less = "or stop other programs that use the device"
        error.args = (
            f"{source}cannot allocate {nbytes:,} bytes on {self.name}, even after collecting "
            f"garbage and emptying the memory pools; pyocl has {self.allocated:,} bytes in use of "
            f"the device's {self.capacity:,}. Drop or release other data, work in smaller parts, "
            + (raise_limit if is_address_space_limited() else share_less),
        )
        return error


def is_address_space_limited() -> bool:
    """Whether ``ulimit -v`` or ``ulimit -d`` is in force."""
    if sys.platform != "linux":
        return False
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


def require_address_space(nbytes: int) -> None:
    """Raise unless the process can take ``nbytes`` more, and still leave drivers their reserve."""
    if _can_map(nbytes + DRIVER_RESERVE):
        return
    # What malloc has kept of freed memory serves too, for all but loading a kernel's code. It is
    # asked for that figure: allocating to find out would grow a heap that may never shrink again.
    taken = np.empty(nbytes, np.uint8)
    has_room = _can_map(max(DRIVER_RESERVE - _kept_by_malloc(), DRIVER_RESERVE // 8))
    del taken  # or the traceback would keep it
    if not has_room:
        raise MemoryError


def require_room_for_binaries(context: Context) -> None:
    """PoCL assembles a binary in 256 MiB from malloc, and crashes if it does not get them."""
    is_at_risk = quirks_of(context).compiles_for_binaries and is_address_space_limited()
    if is_at_risk and not _can_map((256 << 20) + DRIVER_RESERVE // 8):
        error = OutOfHostMemory()
        error.args = (
            "the driver needs 256 MiB to hand over a program's binary; raise the process's limit "
            "on memory (ulimit -v, ulimit -d)",
        )
        raise error


def _kept_by_malloc() -> int:
    """The free bytes in glibc's heaps, modulo 4 GiB. Other C libraries do not tell."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = _MallocInfo
    return int(mallinfo().fordblks)


def _can_map(nbytes: int) -> bool:
    try:
        mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True


class CountedBytes:
    """Counts one allocation in a device's usage, for as long as this lives."""

    __slots__ = ("_nbytes", "_token", "_undoing", "_usage", "hosts")

    def __init__(self, usage: MemoryUsage, nbytes: int) -> None:
        self._usage, self._nbytes = usage, nbytes
        self.hosts: list[object] = []
        """The host memory that the allocation lies in, which this keeps alive."""
        # The host goes first, so that whoever waits for the count finds the memory free.
        self._undoing: list[Step] = [self.hosts.clear]
        self._token = on_drop(in_one_step(self._undoing))
        self._counting("allocated")()

    def note_unused(self) -> Step:
        """Return the step which notes that the memory has no user left, and is worth a wait."""
        return self._counting("being_freed")

    def _counting(self, total: str) -> Step:
        add, undo = (partial(add_to, self._usage, total, n) for n in (self._nbytes, -self._nbytes))
        return in_one_step([add, partial(self._undoing.append, undo)])


_usages: dict[int, MemoryUsage] = {}


def usage_of(context: Context) -> MemoryUsage:
    """The usage of the context's roomiest device. Sub-devices share their parent's."""
    state = state_of(context)
    usage = state.usage
    if usage is None:
        device = lineage(max(devices_of(context), key=lambda device: device.global_mem_size))[-1]
        fresh = MemoryUsage(device.name, device.global_mem_size)
        usage = state.usage = _usages.setdefault(device._address, fresh)
    return usage


def _await_commands() -> None:
    """Give pending commands a moment to end, since they keep the memory that was dropped."""
    deadline = time.monotonic() + FREE_WAIT_SECONDS
    with releases.held_back():
        for address, state in background_queues().items():
            if not state.user_events.every:
                release_order.drains(address, lambda: time.monotonic() > deadline)


def _free_unused() -> None:
    gc.collect()  # first, because the arrays in cycles go to the pools
    for _, cache in caches.items():
        cache.release_idle()
