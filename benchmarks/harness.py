"""Interleaved timing, and the table of ratios that a benchmark module reports into.

A benchmark is a module of this package with a function ``run(report)``::

    seconds = measure({"pyocl": ours, "NumPy": theirs})
    report.row("dot", seconds, against="NumPy", min_speedup=0.95, correct=close(got, expected))
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

# OpenBLAS's threads spin for about this long after a call, on the cores that the kernel needs.
BLAS_SPIN_SECONDS = 0.2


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
    for contender in contenders.values():
        contender()
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if pause:
                time.sleep(pause)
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
            call()
        finish()

    return contender


def close(actual: Any, expected: Any, rtol: float = 1e-9) -> bool:
    """Whether a result matches its reference."""
    return bool(np.allclose(np.asarray(actual), expected, rtol=rtol, atol=0))


def peer(name: str) -> Any:
    """Import a library to compare with, or return None if it is not installed."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        return None
    return importlib.import_module(name)


def pyopencl_queue(device: Any) -> Any:
    """Return a PyOpenCL queue on a pyocl device, or None if PyOpenCL cannot see that device."""
    pyopencl = peer("pyopencl")
    if pyopencl is None:
        return None
    try:
        twins = [twin for platform in pyopencl.get_platforms() for twin in platform.get_devices()]
    except pyopencl.Error:
        return None
    for twin in twins:
        if twin.int_ptr == device.int_ptr:
            return pyopencl.CommandQueue(_pyopencl_context(twin))
    return None


@functools.cache
def _pyopencl_context(device: Any) -> Any:
    """Cached, because Intel's runtime forgets a context that only a queue refers to."""
    return peer("pyopencl").Context([device])


def cupy_for(device: Any) -> Any:
    """Return CuPy if it is installed and the device is NVIDIA's, else None."""
    return peer("cupy") if "NVIDIA" in device.vendor else None


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.2f} us"


@dataclass
class Report:
    """Prints rows as they arrive and keeps them for ``--json``."""

    files: Sequence[Path] = ()
    """Data files named on the command line."""
    rows: list[dict[str, Any]] = field(default_factory=list)

    def row(
        self,
        name: str,
        seconds: Mapping[str, float],
        *,
        correct: bool,
        subject: str = "pyocl",
        against: str | None = None,
        min_speedup: float | None = None,
        max_cost: float | None = None,
        **details: Any,
    ) -> None:
        """Record ``subject``'s time beside its peers'.

        The target is ``min_speedup`` (their time over ours) or ``max_cost`` (ours over theirs),
        taken against the contender named ``against``. ``correct`` says whether the timed code
        gave the right result; a wrong one meets no target.
        """
        ratio = target = met = None
        verdict = ""
        if against is not None and against not in seconds:
            verdict = f"not compared: {against} is unavailable"
        elif against is not None:
            if max_cost is not None:
                ratio, target = seconds[subject] / seconds[against], f"<= {max_cost}"
                met = correct and ratio <= max_cost
                verdict = f"{ratio:.2f}x the time of {against}"
            else:
                ratio = seconds[against] / seconds[subject]
                verdict = f"{ratio:.2f}x the speed of {against}"
                if min_speedup is not None:
                    target, met = f">= {min_speedup}", correct and ratio >= min_speedup
            if target is not None:
                verdict += f", target {target}: {'met' if met else 'MISSED'}"
        if not correct:
            verdict += "  WRONG RESULT"
        self.rows.append(
            dict(
                name=name,
                seconds=dict(seconds),
                against=against,
                ratio=ratio,
                target=target,
                met=met,
                correct=correct,
                **details,
            )
        )
        print(f"{name}: {verdict}")
        print("    " + ", ".join(f"{who} {format_seconds(t)}" for who, t in seconds.items()))
        if details:
            print("    " + ", ".join(f"{key} {value}" for key, value in details.items()))

    def skip(self, name: str, reason: str) -> None:
        """Record that something was not measured, and why."""
        self.rows.append({"name": name, "skipped": reason})
        print(f"{name}: skipped, {reason}")

    @property
    def all_correct(self) -> bool:
        return all(row.get("correct", True) for row in self.rows)
