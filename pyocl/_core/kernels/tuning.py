"""Timing a launch at several local sizes, and leaving its data as it was."""

from __future__ import annotations

import contextlib
import math
import numbers
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pyocl._core.arguments import LocalMemory, LocalParameter
from pyocl._core.base import whole_numbers
from pyocl._core.compiler import diagnostics
from pyocl._core.devices import context_of
from pyocl._core.kernels import snapshots
from pyocl._core.kernels.geometry import Size, sizes_in
from pyocl._core.kernels.launch import Prepared
from pyocl._core.kernels.local_sizes import Group, default_sizes
from pyocl._core.queues import Queue, WaitFor, device_of, resolve_queue, wait_all
from pyocl.errors import (
    ArgumentError,
    Error,
    InvalidValue,
    InvalidWorkDimension,
    InvalidWorkGroupSize,
    OutOfResources,
)

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel

# Rounds go on for this long after the warm-up, which also lets a GPU reach its full clock.
ENOUGH_SECONDS = 0.25
FEWEST_ROUNDS, MOST_ROUNDS = 7, 100
# After this many runs, a size that is this much slower than the best is dropped.
RUNS_BEFORE_DROP, DROP_RATIO = 4, 1.5
# A run this long is repeated only once every size has had its turn.
LONG_RUN_SECONDS = 0.05


class _Trial:
    """One local size, with the arguments for it."""

    def __init__(self, kernel: Kernel, size: int | Group | None, launch: Prepared) -> None:
        self.size, self.launch = size, launch
        self.parts = set(snapshots.parts_at_risk(kernel, launch))
        self.times: list[float] = []

    @property
    def best(self) -> float:
        """Other work on the machine only ever adds time, and so does a first run's warm-up."""
        return min(self.times)


def tune(
    kernel: Kernel,
    given: Sequence[object],
    named: Mapping[str, object],
    global_size: Size | None,
    local_size: Size | None,
    offset: Size | None,
    queue: Queue | None,
    wait_for: WaitFor,
    candidates: Iterable[Size | None] | None,
    max_seconds: float,
) -> int | Group | None:
    if not (isinstance(max_seconds, numbers.Real) and max_seconds > 0):
        raise InvalidValue(f"max_seconds must be a positive number, not {max_seconds!r}")
    plan, queue = kernel._plan, resolve_queue(queue)
    arguments = plan.in_order(given, named)
    whole, known, _ = sizes_in(plan.geometry(queue, global_size, local_size, offset)[0])
    if candidates is None:
        groups = default_sizes(plan, device_of(queue), arguments, whole, known)
    else:
        groups = _listed(plan.name, candidates, known if local_size is not None else None, whole)
    # In order and with times, whatever the caller's queue is like.
    timer = Queue(context_of(queue), device_of(queue), profiling=True)
    trials, refusals = [], list[Error]()
    for group in groups:
        size = group[0] if group and not isinstance(global_size, Iterable) else group
        try:
            room = plan.geometry(timer, global_size, size, offset)[1]
        except (InvalidWorkGroupSize, OutOfResources) as error:
            refusals.append(error)
            continue
        values = [_for_size(plan.name, argument, size) for argument in arguments]
        try:
            launch = Prepared(kernel, values, {}, global_size, size, offset, timer)
        except ArgumentError as error:
            if _local_bytes(kernel, values) <= room:
                raise
            refusals.append(error)
            continue
        snapshots.require_restorable(kernel, launch)
        trials.append(_Trial(kernel, size, launch))
    if not trials:
        raise refusals[-1]
    if len(trials) == 1 or 0 in whole:
        return trials[0].size
    owners = {queue, *(other for trial in trials for other in trial.launch.usage.other_queues)}
    wait_all(wait_for)
    for owner in owners:
        owner.finish()
    deadline = time.monotonic() + max_seconds
    saved = snapshots.take(plan.name, {part for trial in trials for part in trial.parts}, timer)
    with _restoring(list(saved.values()), timer, owners):
        return _Benchmark(plan.name, timer, saved, deadline).fastest(trials).size


def _listed(
    name: str, candidates: Iterable[Size | None], known: Group | None, whole: Group
) -> list[Group | None]:
    role = f"{name}(): each of candidates"
    listed = list(candidates) if isinstance(candidates, Iterable) else []
    groups = [None if size is None else whole_numbers(size, role) for size in listed]
    if not groups or any(min(group, default=0) < 1 for group in groups if group is not None):
        raise InvalidValue(
            f"{name}(): candidates must list positive local sizes, such as [64, 256] or "
            f"[(16, 16), (32, 8)], not {listed or candidates!r}"
        )
    for size, group in zip(listed, groups, strict=True):
        if group and len(group) != len(whole):
            raise InvalidWorkDimension(
                f"{name}(): candidates has {size!r}, which must have the same number of dimensions "
                f"as global_size {whole}; list sizes such as [{(8,) * len(whole)}]"
            )
    return list(dict.fromkeys([known, *groups] if known else groups))


def _for_size(name: str, argument: object, size: Size | None) -> object:
    if not callable(argument):
        return argument
    if size is None:
        raise ArgumentError(
            f"{name}(): an argument depends on the local size, and the driver does not tell which "
            "it would choose; take None out of candidates"
        )
    try:
        return argument(size)
    except (TypeError, ArgumentError) as error:
        hint = "; that is a tuple, as global_size is, and math.prod(size) counts its work-items"
        raise ArgumentError(
            f"{name}(): an argument that is a function is called with the local size, and failed "
            f"for {size} ({error}){hint * isinstance(size, tuple)}"
        ) from error


def _local_bytes(kernel: Kernel, values: Sequence[object]) -> int:
    return sum(
        parameter.nbytes(value)
        for parameter, value in zip(kernel._plan.parameters, values, strict=True)
        if isinstance(parameter, LocalParameter) and isinstance(value, LocalMemory)
    )


@contextlib.contextmanager
def _restoring(saved: list[snapshots.Snapshot], timer: Queue, owners: set[Queue]) -> Iterator[None]:
    """Put the data back after a block that was cut short."""
    try:
        yield
    except BaseException:
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                for snapshot in saved:
                    snapshot.restore()
                restored = timer.marker()
                timer.flush()
                # If the wait below is interrupted too, later commands still find the data whole.
                for owner in owners:
                    owner.barrier(restored)
                break
        restored.wait()
        raise


class _Benchmark:
    """Runs trials in turns, so that a change in the machine's load affects them all alike."""

    def __init__(
        self,
        name: str,
        timer: Queue,
        saved: Mapping[snapshots.Part, snapshots.Snapshot],
        deadline: float,
    ) -> None:
        self._name, self._timer, self._saved, self._deadline = name, timer, saved, deadline

    def fastest(self, trials: list[_Trial]) -> _Trial:
        trials = self._warm_up(trials)
        enough = time.monotonic() + ENOUGH_SECONDS
        for rounds in range(MOST_ROUNDS):
            if len(trials) == 1 or (rounds >= FEWEST_ROUNDS and time.monotonic() > enough):
                break
            for trial in trials:
                if self._has_time():
                    self._run(trial)
            cut = DROP_RATIO * min(trial.best for trial in trials)
            trials = [
                each for each in trials if len(each.times) < RUNS_BEFORE_DROP or each.best <= cut
            ]
        return min(trials, key=lambda trial: trial.best)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _warm_up(self, trials: list[_Trial]) -> list[_Trial]:
        """Give each a first run, which may compile, and a second. Return those that ran."""
        timed: list[_Trial] = []
        for index, trial in enumerate(trials):
            if timed and not self._has_time():
                diagnostics.warn(
                    RuntimeWarning(
                        f"{self._name}(): time ran out after {index} of {len(trials)} local "
                        "sizes; raise max_seconds, or tune on less data"
                    )
                )
                break
            try:
                self._run(trial)
            except (InvalidWorkGroupSize, OutOfResources):
                # Only a launch shows whether the kernel's own limit is real.
                most = trial.launch.plan.limits[device_of(self._timer)].group_size
                is_too_large = math.prod(sizes_in(trial.launch.geometry[0])[1] or ()) > most
                if not is_too_large or (trial is trials[-1] and not timed):
                    raise
                continue
            timed.append(trial)
            if self._has_time() and trial.best < LONG_RUN_SECONDS:
                self._run(trial)
        return timed

    def _run(self, trial: _Trial) -> None:
        start = time.perf_counter()
        event = trial.launch.enqueue(())
        # A device without a clock makes its events' times up.
        if device_of(self._timer).profiling_timer_resolution:
            trial.times.append(event.duration)
        else:
            event.wait()
            trial.times.append(time.perf_counter() - start)
        for part in trial.parts:
            self._saved[part].restore()
        self._timer.finish()
