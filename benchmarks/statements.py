"""The host's time for everyday statements on small arrays.

Every result of a batch is kept until the queue has finished, so none can go uncomputed.
"""

from __future__ import annotations

import ast
import contextlib
import statistics
from collections import defaultdict
from typing import Any

import numpy as np

from . import launch
from .harness import NUMPY, Library, Report, close, measure, ours, require, rival
from .harness.processes import pyocl_from
from .harness.worker import Worker
from .targets import LIMIT, RELEASE, STATEMENTS

CALLS = launch.CALLS
# Two versions of pyocl need two processes, which take this many turns.
TURNS = 3


class Batch:
    """Runs a statement `CALLS` times in one library."""

    def __init__(self, statement: str, library: Library) -> None:
        rng = np.random.default_rng(0)
        hosts = rng.random(64), rng.random(64), rng.random((16, 16)), rng.integers(0, 64, 20)
        if isinstance(ast.parse(statement).body[0], ast.Expr):
            statement = f"keep({statement})"
        scope = {"xp": library.module}
        exec(f"def loop(keep, a, b, m, i):\n    for _ in range({CALLS}): {statement}", scope)
        self._loop, self._library = scope["loop"], library
        self._arrays = [library.put(host) for host in hosts]
        self._results: list[Any] = []

    def __call__(self) -> None:
        self._results.clear()
        self._loop(self._results.append, *self._arrays)
        self._library.wait()

    def values(self) -> list[Any]:
        """Return the operands, and some of the last batch's results."""
        kept = self._arrays + self._results[:: CALLS // 5] + self._results[-1:]
        return [each if isinstance(each, float) else self._library.get(each) for each in kept]


def timed(statement: str, rounds: int) -> tuple[dict[str, float], bool]:
    """Return the seconds of each library and of a checked launch, and whether pyocl was right."""
    batches = {each.name: Batch(statement, each) for each in (ours(), rival(), NUMPY)}
    contenders: dict[str, Any] = {**batches, "a checked launch": launch.checked()[0]}
    seconds = measure(contenders, rounds=rounds, calls=CALLS)
    pairs = zip(batches["pyocl"].values(), batches["NumPy"].values(), strict=True)
    return seconds, all(np.shape(x) == np.shape(y) and close(x, y) for x, y in pairs)


def run(report: Report) -> None:
    require()
    rounds = 9 if report.full else 3
    with pyocl_from(report.released), contextlib.closing(Worker(None)) as released:
        for name, statement in STATEMENTS.items():
            samples, correct = defaultdict(list), True
            for _ in range(TURNS):
                seconds, is_right = timed(statement, rounds)
                correct &= is_right
                if report.released:
                    seconds[RELEASE] = released.call(timed, statement, rounds)[0]["pyocl"]
                for who, each in seconds.items():
                    samples[who].append(each)
            seconds = {who: statistics.median(each) for who, each in samples.items()}
            if report.released and report.is_cpu:
                seconds[LIMIT] = max(seconds[RELEASE] / 3, 2 * seconds["a checked launch"])
            report.row(name, seconds, correct=correct, against=rival().name)
