"""The Python side of ``profile.c``: which queues it watches, and whom its timings go to."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import (
    Handle,
    HandleState,
    Kind,
    Reference,
    address_of,
    call,
    create,
    dispatcher,
    invoke,
    is_host_queue,
    living_states,
    release_order,
    releases,
    require_driver,
    shared,
    state_of,
    user_events,
    wrap_created,
)
from pyocl._core.devices import quirks, quirks_of
from pyocl._core.queues import profiling
from pyocl._core.queues.event import WAIT_SLICE_SECONDS, driver_threads, start_waiters
from pyocl._core.queues.queue import Queue, new_queue
from pyocl._core.queues.state import QueueState
from pyocl._native import ffi, lib
from pyocl.constants import QueueFlags
from pyocl.errors import Error

TIMING = np.dtype(
    [(name, np.uint64) for name in ("serial", "track", "name", "is_kernel", "nbytes")]
    + [("enqueued", np.float64)]
    + [(name, np.int64) for name in ("queued", "started", "ended", "has_ended")]
)
"""``pyocl_timing``."""
Timings = NDArray[np.void]
EVERY_SERIAL = 2**64 - 1
PATIENCE_SECONDS = 1.0
_BATCH = 4096

now: Callable[[], float] = lib.pyocl_now
"""The clock of ``enqueued``."""


class Track(NamedTuple):
    """What a profile remembers of a queue."""

    device: str
    is_in_order: bool


class _Scratch(Handle):
    _kind = Kind("cl_mem", None, lib.clRetainMemObject, lib.clReleaseMemObject)


class ProfileListener(Protocol):
    def hear(self, timings: Timings, tracks: Callable[[int], Track]) -> None: ...
    def note_build(self, name: str, kind: str, start: float, end: float) -> None: ...


def name_at(address: int, is_kernel: int) -> str:
    """The text of a timing's ``name``."""
    text: str = ffi.string(ffi.cast("char *", address)).decode(errors="replace")
    return profiling.reported_title(text) if is_kernel else text


class Recorder:
    """There is one, however many profiles are open. Each gets a range of the commands' serials."""

    times_new_queues = False
    """Whether a new queue is to have profiling in secret, and keep it for good."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held while a listener is told anything."""
        self._ranges: dict[ProfileListener, tuple[int, int]] = {}
        self._queues: dict[int, Queue] = {}
        """By track. A reference of its own keeps each alive while C holds any of its events."""
        self._numbers = itertools.count(1)
        self._is_polled = False

    def start(self, listener: ProfileListener) -> None:
        require_driver()
        with self.lock:
            profiling.observers[:] = [self]
            self._ranges[listener] = lib.pyocl_set_profiling(True), EVERY_SERIAL
        try:
            for queue in _living_queues():
                self.watch(queue)
        except BaseException:
            self.stop(listener, 0)
            raise

    def stop(self, listener: ProfileListener, patience: float = math.inf) -> None:
        """Wait for the listener's commands, and give it those that are left without times."""
        with self.lock:
            if listener not in self._ranges:
                return
            is_needed = sum(last == EVERY_SERIAL for _, last in self._ranges.values()) > 1
            first, last = self._ranges[listener][0], lib.pyocl_set_profiling(is_needed)
            self._ranges[listener] = first, last
            profiling.observers[:] = [self] * is_needed
            busy = [queue for track, queue in self._queues.items() if lib.pyocl_is_in_use(track)]
        try:
            if patience and threading.get_ident() not in driver_threads:
                deadline = time.monotonic() + patience
                while busy:
                    _drain(shared(busy.pop()), deadline)
        finally:
            with self.lock:
                try:
                    self.collect()
                    self._hand_over(listener, first, last)
                finally:
                    del self._ranges[listener]
                    self._retire()

    def watch(self, queue: Queue) -> None:
        state = state_of(queue)
        if state.original or state.track in self._queues:
            return
        # No lock is held meanwhile, because making an object may wait for other threads.
        if not (queue.profiling or state.is_timed or state.timing_queue):
            with contextlib.suppress(Error):  # its commands are then counted, but have no times
                made = _timing_queue_for(queue)
                state.timing_queue = state.timing_queue or made
        own = _retained(address_of(queue), state)
        with self.lock:
            track = state.track = state.track or next(self._numbers)
            if track in self._queues:
                return
            self._queues[track] = own
            invoke(lib.pyocl_watch, track, own, *state.timing_queue or (None, None))
            # Not before there is a queue: a child that is forked until then may still use OpenCL.
            if not self._is_polled:
                dispatcher.when_true(self._poll, lambda: None)
                self._is_polled = True

    def note_build(self, name: str, kind: str, start: float, end: float) -> None:
        with self.lock:
            for listener, (_, last) in self._ranges.items():
                if last == EVERY_SERIAL:
                    listener.note_build(name, kind, start, end)

    def collect(self) -> None:
        """Pass on the commands that have ended."""
        with self.lock:
            while self._queues and len(self._take(0, 0)) == _BATCH:
                pass

    def _take(self, first: int, last: int) -> Timings:
        timings = np.empty(_BATCH, TIMING)
        pointer = ffi.from_buffer("pyocl_timing[]", timings)
        timings = timings[: lib.pyocl_collect(pointer, _BATCH, first, last)]
        if len(timings):
            for track, queue in self._queues.items():
                if quirks_of(queue).counts_mach_ticks:
                    _convert_ticks(timings, track)
            # What has not ended is given once per listener, by `_hand_over`.
            self._tell(timings[timings["has_ended"] != 0], self._ranges)
        return timings

    def _tell(self, timings: Timings, ranges: dict[ProfileListener, tuple[int, int]]) -> None:
        for listener, (first, last) in ranges.items():
            own = timings[(first <= timings["serial"]) & (timings["serial"] < last)]
            if len(own):
                listener.hear(own, self._track)

    def _hand_over(self, listener: ProfileListener, first: int, last: int) -> None:
        """Count the commands that have not ended. They are not the listener's from here on."""
        while self._queues:
            timings = self._take(first, last)
            pending = timings[timings["has_ended"] == 0]
            if len(pending):
                listener.hear(pending, self._track)
                first = int(pending["serial"][-1]) + 1
                self._ranges[listener] = first, last
            if len(timings) < _BATCH:
                break
        if self._queues and len(self._ranges) == 1:
            lib.pyocl_forget_commands()

    def _track(self, number: int) -> Track:
        queue = self._queues[number]
        return Track(queue._device.name, not queue.out_of_order)

    def _retire(self) -> None:
        """Let go of the queues that nobody else has, or of all if nothing is being recorded."""
        for track, queue in list(self._queues.items()):
            is_wanted = self._ranges and state_of(queue).owners > 1
            if not is_wanted and lib.pyocl_unwatch(track):
                del self._queues[track]

    def _poll(self) -> bool:
        with self.lock:
            self.collect()
            self._retire()
            self._is_polled = bool(self._queues)
            return not self._is_polled

    def _leave_to_parent(self) -> None:
        """After a fork. What is being recorded is the parent's, and so are the queues."""
        self.lock, self.times_new_queues = threading.RLock(), False
        self._ranges, self._queues = {}, {}
        profiling.observers.clear()
        lib.pyocl_set_profiling(False)


def _convert_ticks(timings: Timings, track: int) -> None:
    own, (numerator, denominator) = timings["track"] == track, quirks.mach_tick()
    for point in ("queued", "started", "ended"):
        timings[point][own] = timings[point][own] * numerator // denominator


def _living_queues() -> list[Queue]:
    with user_events.lock, releases.held_back():
        return [
            _retained(address, state)
            for address, state in living_states()
            if is_host_queue(state) and not state.original
        ]


def _retained(address: int, state: QueueState) -> Queue:
    """A bare wrapper with a reference of its own. Making a whole one would call `watch`."""
    call(lib.clRetainCommandQueue, ffi.cast(Queue._kind.ctype, address))
    queue = Queue.__new__(Queue)
    queue._reference = Reference(address, Queue._kind, state)
    return queue


def _timing_queue_for(queue: Queue) -> tuple[Queue | None, Handle | None]:
    """A queue with profiling and, for one that is out of order, the bytes that C fills."""
    context, device = queue._context, queue._device
    if quirks_of(context).ignores_profiling_flag:
        return None, None
    scratch = None
    if queue.out_of_order:
        pointer = create(lib.clCreateBuffer, context, 0, 4, None)
        scratch = wrap_created(_Scratch, pointer, HandleState(keeps=shared(context)))
    state = QueueState(context=shared(context), device=shared(device))
    state.original = address_of(queue), weakref.ref(state_of(queue))
    bits = QueueFlags.PROFILING | (queue.properties & QueueFlags.OUT_OF_ORDER)
    return wrap_created(Queue, new_queue(context, device, bits), state), scratch


def _drain(queue: Queue, deadline: float) -> None:
    """Wait for the commands so far, without raising a failure, which is the user's to meet."""
    behind = queue._user_events.every
    if user_events.any_unset(behind):  # the caller may be the one who is to set it
        return
    if user_events.merged(behind):  # some drivers leave a command behind a failure queued for ever
        deadline = min(deadline, time.monotonic() + PATIENCE_SECONDS)
    with contextlib.suppress(Error):
        queue.flush()
    if queue._wait_style == lib.PYOCL_BY_WAITER and not behind:  # or the kernels lack a core
        lib.pyocl_finish(address_of(queue), queue._wait_style, WAIT_SLICE_SECONDS, 0, 0)
        start_waiters()
    release_order.drains(
        address_of(queue), lambda: time.monotonic() > deadline or queue._user_events.any_unset
    )


RECORDER = Recorder()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=RECORDER._leave_to_parent)
