"""Interleaved timing."""

from __future__ import annotations

import math
import operator
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyocl as cl
from pyocl.array import Array

# OpenBLAS's threads spin for about this long after a call, on the cores that the kernel needs.
BLAS_SPIN_SECONDS = 0.2
# Long enough that the wait at the end of a turn counts for little.
TURN_SECONDS = 0.015
MOST_CALLS = 100
view_of: Callable[[Array], Any] = operator.attrgetter("_view")
# Release 0.1.0, which some benchmarks time too, defers nothing.
DEFERS = hasattr(cl.MemoryPool, "_flush")


def measure(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int = 15,
    calls: int = 1,
    pause: float = 0.0,
) -> dict[str, float]:
    """Return each contender's median seconds per call.

    A contender makes ``calls`` calls and waits for them. Contenders take turns, so that a noisy
    spell slows all of them. ``pause`` seconds before each turn let the last contender's worker
    threads stop spinning.
    """
    # A GPU takes hundreds of microseconds to switch contexts, which an untimed turn absorbs.
    leads_in = not cl.current_queue().device.is_cpu
    for contender in contenders.values():
        contender()
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if pause:
                time.sleep(pause)
            if leads_in:
                contender()
            start = time.perf_counter()
            contender()
            samples[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(times) for name, times in samples.items()}


def batch(
    call: Callable[[], object], count: int, finish: Callable[[], object]
) -> Callable[[], None]:
    """Return a contender that makes ``count`` calls and then waits with ``finish``."""

    def contender() -> None:
        for _ in range(count):
            result = call()
            if type(result) is Array and DEFERS:  # dropped while pending, it would cost nothing
                view_of(result).stream.flush()
            del result
        finish()

    return contender


class Contender(NamedTuple):
    call: Callable[[], object]
    wait: Callable[[], object]
    weight: float = 1.0
    """How many calls do as much work as one call of the others."""


def race(
    contenders: Mapping[str, Contender], *, rounds: int = 7, pause: float = 0.0
) -> dict[str, float]:
    """`measure` contenders of any speed: each makes as many calls as fill a turn."""
    once = measure({who: batch(c.call, 1, c.wait) for who, c in contenders.items()}, rounds=1)
    counts = {who: min(math.ceil(TURN_SECONDS / once[who]), MOST_CALLS) for who in contenders}
    turns = {who: batch(c.call, counts[who], c.wait) for who, c in contenders.items()}
    seconds = measure(turns, rounds=rounds, pause=pause)
    return {who: seconds[who] * c.weight / counts[who] for who, c in contenders.items()}
