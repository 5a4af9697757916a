"""The programs of ``benchmarks/programs``: the same text on pyocl, and on CuPy or else NumPy."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import statistics
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pyocl as cl

from .harness import (
    BLAS_SPIN_SECONDS,
    NUMPY,
    Library,
    Report,
    Unavailable,
    close,
    fresh_caches,
    measure,
    ours,
    require,
    rival,
)
from .harness.processes import checkout, pyocl_from
from .harness.table import table
from .harness.worker import Worker
from .programs import NAMES
from .targets import SIZES

# Relative to a result's greatest element. The libraries add up in different orders.
TOLERANCES = {"float32": 1e-3, "float64": 1e-9}
FIRST_RUN = """
import sys
sys.path[:] = sys.argv[4:]
from benchmarks.whole_programs import first_run
print(*first_run(*sys.argv[1:4]))
"""


class Case(NamedTuple):
    """A program with its inputs."""

    program: Any
    elements: int
    steps: int
    inputs: Sequence[Any]

    @classmethod
    def of(cls, name: str, size: str) -> Case:
        program = importlib.import_module(f"benchmarks.programs.{name}")
        if size == "small":
            elements, steps = 100_000, 8 * program.STEPS
        elif cl.current_queue().device.is_cpu:
            elements, steps = 3_000_000 // getattr(program, "SHRINK", 1), program.STEPS
        else:
            elements, steps = 18_000_000 // getattr(program, "SHRINK", 1), 4 * program.STEPS
        return cls(program, elements, steps, program.setup(elements, np.random.default_rng(0)))


class Runner:
    """Runs a case in one library, and keeps the results."""

    def __init__(self, case: Case, library: Library) -> None:
        inputs = [library.put(x) if isinstance(x, np.ndarray) else x for x in case.inputs]
        self._run = partial(case.program.run, library.module, case.steps, *inputs)
        self._library = library
        self._results: list[Any] = []
        library.wait()

    def __call__(self) -> Runner:
        self._results = self._run()
        self._library.wait()
        return self

    def results(self) -> list[Any]:
        return [self._library.get(each) for each in self._results]


def agree(results: Sequence[Any], expected: Sequence[Any]) -> bool:
    """Integers must be equal. A NaN is wrong even if both have it."""
    return all(
        (got.shape, got.dtype) == (want.shape, want.dtype)
        and abs(got - want).max() <= TOLERANCES.get(want.dtype.name, 0) * abs(want).max()
        for got, want in zip(results, expected, strict=True)
    )


def warm(name: str, size: str, rounds: int) -> tuple[dict[str, float], bool, str]:
    """Return each library's time, whether the timed runs were right, and the size in words."""
    case, other = Case.of(name, size), rival()
    mine, theirs = Runner(case, ours()), Runner(case, other)
    mine()  # with the run that `measure` adds, so that what is planned on repetition is ready
    pause = BLAS_SPIN_SECONDS if other is NUMPY and hasattr(case.program, "USES_BLAS") else 0
    seconds = measure({"pyocl": mine, other.name: theirs}, rounds=rounds, pause=pause)
    # NumPy would take minutes over a GPU's large size.
    judge = Runner(case, NUMPY)() if other is not NUMPY and size == "small" else theirs
    correct = agree(mine.results(), judge.results())
    return seconds, correct, f"{case.elements:,} x {case.steps} steps"


def cold(name: str, size: str) -> tuple[dict[str, float], bool, str]:
    """As `warm`, for the first run in a process whose compile caches are empty."""
    runs = {}
    for who in ("pyocl", rival().name):
        with fresh_caches() as printed:
            runs[who] = printed(FIRST_RUN, name, size, who, *sys.path)
    return {who: seconds for who, (seconds, _) in runs.items()}, bool(runs["pyocl"][1]), ""


def first_run(name: str, size: str, who: str) -> tuple[float, int]:
    case = Case.of(name, size)
    runner = Runner(case, ours() if who == "pyocl" else rival())
    start = time.perf_counter()
    runner()
    seconds = time.perf_counter() - start
    return seconds, int(who != "pyocl" or agree(runner.results(), Runner(case, NUMPY)().results()))


def run(
    report: Report, names: Sequence[str] = NAMES, sizes: Sequence[str] = SIZES, first: bool = False
) -> None:
    require()
    prefix = "first run: " if first else ""
    row = partial(report.row, against=rival().name)
    times: dict[str, list[Mapping[str, float]]] = {size: [] for size in sizes}
    for size in sizes:
        rounds = (5 if size == "small" else 3) * (3 if report.full else 1)
        for name in names:
            seconds, correct, extent = cold(name, size) if first else warm(name, size, rounds)
            row(f"{prefix}{name}, {size}", seconds, correct=correct, size=extent)
            times[size].append(seconds)
    groups = {f"geometric mean, {size}": each for size, each in times.items()}
    if len(sizes) > 1:
        title = "geometric mean" if set(names) == set(NAMES) else "geometric mean of these"
        groups[title] = [seconds for each in times.values() for seconds in each]
    for title, group in groups.items():
        means = {who: statistics.geometric_mean(each[who] for each in group) for who in group[0]}
        row(prefix + title, means, correct=report.all_correct, size=f"{len(group)} rows")
    if not first:
        peak_memory(report)


def peak_memory(report: Report) -> None:
    def statement(module: Any, x: Any, y: Any) -> Any:
        return (x + y) * (x - 2 * y) + module.sqrt(x * x + y * y) + 4

    hosts = np.random.default_rng(0).random((2, 1 << 22))
    with cl.use(cl.Queue()):
        pool, (x, y) = cl.memory_pool(), map(cl.asarray, hosts)
        pool.reset_peak()
        result = statement(cl.array, x, y)
        result.queue.finish()
        report.amount(
            "peak memory of a statement",
            pool.peak / (x.nbytes + y.nbytes + result.nbytes),
            "of inputs and result",
            correct=close(result, statement(np, *hosts)),
            size="2^22 float64",
        )


def chosen(options: argparse.Namespace) -> Report:
    print(f"{cl.current_queue().device.name}, with {Path(cl.__file__).resolve().parent}")
    report = Report("whole_programs", options.full)
    try:
        run(report, options.names or NAMES, options.size or SIZES, options.first_run)
    except Unavailable as reason:
        report.abandon("skipped", str(reason))
    return report


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.whole_programs", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"only these of {', '.join(NAMES)}")
    add("--size", nargs=1, choices=SIZES, help="only the size that fits a cache, or the other")
    add("--first-run", action="store_true", help="time first runs, with empty compile caches")
    add("--checkout", type=checkout, help="measure the pyocl that is built in this folder")
    add("--device", help="gpu, cpu, an index, or part of a name (default: PYOCL_DEVICE)")
    add("--full", action="store_true", help="time three times as many rounds")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"{', '.join(sorted(unknown))}: not among {', '.join(NAMES)}")
    with pyocl_from(options.checkout), contextlib.closing(Worker(options.device)) as worker:
        report = worker.call(chosen, options)
    print(f"\n{table(report.rows)}")
    if not report.all_correct:
        return 1
    return 3 if any(row.verdict == "missed" for row in report.rows) else 0


if __name__ == "__main__":
    raise SystemExit(main())
