"""Timing a launch at several local sizes or values of macros, and leaving its data as it was."""

from __future__ import annotations

import contextlib
import itertools
import math
import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyocl._core.arguments import (
    LocalMemory,
    LocalParameter,
    Temporary,
    unwrapped,
    with_temporaries,
)
from pyocl._core.base import whole_numbers
from pyocl._core.compiler import diagnostics
from pyocl._core.devices import context_of
from pyocl._core.kernels import snapshots
from pyocl._core.kernels.geometry import Range, Size, sizes_in
from pyocl._core.kernels.launch import Prepared
from pyocl._core.kernels.local_sizes import Group, default_sizes
from pyocl._core.queues import Queue, WaitFor, device_of, resolve_queue, wait_all
from pyocl.errors import (
    ArgumentError,
    BuildError,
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


Macros = dict[str, Any] | None


class Tuned(NamedTuple):
    """The fastest of what ``kernel.tune(..., defines=)`` has timed."""

    kernel: Kernel
    """The kernel, built with `defines`."""
    defines: dict[str, Any]
    """The value of each macro that was tuned."""
    local_size: int | tuple[int, ...] | None
    """For ``local_size=``."""


class Request(NamedTuple):
    """The launch to tune. Any of it may be a function that gives the value."""

    arguments: Sequence[object]
    sizes: Range
    candidates: Any


class _Trial:
    """One kernel and local size, with the arguments for it."""

    def __init__(self, choice: Tuned, launch: Prepared) -> None:
        self.choice, self.launch = choice, launch
        self.parts = set(snapshots.parts_at_risk(choice.kernel, launch))
        self.times: list[float] = []

    @property
    def best(self) -> float:
        """Other work on the machine only ever adds time, and so does a first run's warm-up."""
        return min(self.times)


def variants(
    kernel: Kernel, defines: object, build: Callable[[Mapping[str, Any]], Kernel]
) -> Iterator[tuple[Kernel, Macros]]:
    """``kernel`` for each combination of values that builds."""
    lists = {
        macro: list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        for macro, values in (defines.items() if isinstance(defines, Mapping) else ())
    }
    if not (lists and all(lists.values())):
        raise InvalidValue(
            f"{kernel.name}(): defines must list the values to try for each macro, such as "
            f'{{"TILE": [8, 16]}}, not {defines!r}'
        )
    combinations = [
        dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())
    ]
    failures = []
    for macros in combinations:
        try:
            yield build(macros), macros
        except BuildError as error:  # some compilers refuse a tile that is too large
            failures.append((macros, error))
    if len(failures) == len(combinations):
        raise failures[0][1]
    for macros, failure in failures:
        diagnostics.warn(RuntimeWarning(f"{kernel.name}(): {macros} is left out: {failure}"))


def tune(
    name: str,
    kernels: Iterable[tuple[Kernel, Macros]],
    request: Request,
    queue: Queue | None,
    wait_for: WaitFor,
    max_seconds: float,
) -> Tuned:
    if not (isinstance(max_seconds, numbers.Real) and max_seconds > 0):
        raise InvalidValue(f"max_seconds must be a positive number, not {max_seconds!r}")
    queue, kernels = resolve_queue(queue), list(kernels)
    if isinstance(request.candidates, Iterator):
        request = request._replace(candidates=list(request.candidates))
    # The trials share these, and nothing is copied back from them.
    arguments, temporaries = with_temporaries(kernels[0][0]._plan.parameters, request.arguments)
    request = request._replace(arguments=arguments)
    # In order and with times, whatever the caller's queue is like.
    timer = Queue(context_of(queue), device_of(queue), profiling=True)
    refusals: list[Error] = []
    trials = [each for pair in kernels for each in _trials(*pair, request, timer, refusals)]
    if not trials:
        raise refusals[-1]
    if len(trials) == 1 or 0 in sizes_in(trials[0].launch.geometry[0])[0]:
        return trials[0].choice
    owners = {queue, *(other for trial in trials for other in trial.launch.usage.other_queues)}
    wait_all(wait_for)
    _fill([*temporaries, *(each for trial in trials for each in trial.launch.temporaries)], owners)
    deadline = time.monotonic() + max_seconds
    saved = snapshots.take(name, {part for trial in trials for part in trial.parts}, timer)
    with _restoring(list(saved.values()), timer, owners):
        return _Benchmark(name, timer, saved, deadline).fastest(trials).choice


def _fill(temporaries: list[Temporary], owners: set[Queue]) -> None:
    """Wait until the arguments have their values, and their temporaries too."""
    for owner in owners:
        owner.finish()
    for each in temporaries:
        each.copy_in()
        each.queue.finish()


def _trials(
    kernel: Kernel, macros: Macros, request: Request, timer: Queue, refusals: list[Error]
) -> Iterator[_Trial]:
    """The launches to time for one build. What the device rules out joins ``refusals``."""
    plan, (arguments, sizes, candidates) = kernel._plan, request
    if macros is not None:
        given = sizes.global_size, sizes.local_size, candidates
        whole, known, candidates = (each(macros) if callable(each) else each for each in given)
        sizes = sizes._replace(global_size=whole, local_size=known)
        if candidates is None and known is not None:  # a tile usually suits one size alone
            candidates = [known]
    try:
        choices = _local_sizes(kernel, arguments, sizes, candidates, timer)
    except (InvalidWorkGroupSize, OutOfResources) as error:
        refusals.append(error)
        return
    for size in choices:
        groups = _for_size(plan.name, sizes.groups, size, macros)
        chosen = sizes._replace(local_size=size, groups=groups)
        try:
            room = plan.geometry(timer, chosen)[1]
        except (InvalidWorkGroupSize, OutOfResources) as error:
            refusals.append(error)
            continue
        values = [_for_size(plan.name, argument, size, macros) for argument in arguments]
        try:
            launch = Prepared(kernel, values, {}, chosen, timer)
        except ArgumentError as error:
            if _local_bytes(kernel, values) <= room:
                raise
            refusals.append(error)
            continue
        snapshots.require_restorable(kernel, launch)
        yield _Trial(Tuned(kernel, macros or {}, size), launch)


def _local_sizes(
    kernel: Kernel, arguments: Sequence[object], sizes: Range, candidates: Any, queue: Queue
) -> list[Any]:
    plan = kernel._plan
    if sizes.groups is not None:
        if candidates is None:
            raise ArgumentError(
                f"{plan.name}(): with groups=, each local size makes another global size; list "
                "those that are safe in candidates=, or pass global_size= instead"
            )
        listed = list(candidates) if isinstance(candidates, Iterable) else []
        _listed(plan.name, listed or candidates, None, None)
        return listed if sizes.local_size in (None, *listed) else [sizes.local_size, *listed]
    whole, known, _ = sizes_in(plan.geometry(queue, sizes)[0])
    if candidates is None:
        values = [unwrapped(each) for each in arguments]
        groups = default_sizes(plan, device_of(queue), values, whole, known)
    else:
        groups = _listed(plan.name, candidates, None if sizes.local_size is None else known, whole)
    is_number = not isinstance(sizes.global_size, Iterable)
    return [group[0] if group and is_number else group for group in groups]


def _listed(
    name: str, candidates: Iterable[Size | None], known: Group | None, whole: Group | None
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
        if group and whole and len(group) != len(whole):
            raise InvalidWorkDimension(
                f"{name}(): candidates has {size!r}, which must have the same number of dimensions "
                f"as global_size {whole}; list sizes such as [{(8,) * len(whole)}]"
            )
    return list(dict.fromkeys([known, *groups] if known else groups))


def _for_size(name: str, argument: object, size: Size | None, macros: Macros) -> Any:
    if not callable(argument):
        return argument
    if size is None:
        raise ArgumentError(
            f"{name}(): an argument depends on the local size, and the driver does not tell which "
            "it would choose; take None out of candidates"
        )
    try:
        return argument(size) if macros is None else argument(size, macros)
    except (TypeError, ArgumentError) as error:
        hint = "; that is a tuple, as global_size is, and math.prod(size) counts its work-items"
        hint *= isinstance(size, tuple)
        raise ArgumentError(
            f"{name}(): an argument that is a function is called with the local size"
            f"{'' if macros is None else ' and the defines'}, and failed for {size} ({error}){hint}"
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
        event = trial.launch.enqueue_kernel(())
        # A device without a clock makes its events' times up.
        if device_of(self._timer).profiling_timer_resolution:
            trial.times.append(event.duration)
        else:
            event.wait()
            trial.times.append(time.perf_counter() - start)
        for part in trial.parts:
            self._saved[part].restore()
        self._timer.finish()
