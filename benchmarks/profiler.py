"""What the profiler costs while it is on, its start and end included."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl as cl

from .harness import Report, batch, describe, measure, require, uniform


def run(report: Report) -> None:
    require()
    row(report, "profiled a + a, small", np.arange(64.0), calls=500)
    row(report, "profiled a + a, large", uniform(), calls=2 if report.is_cpu else 20)


def row(report: Report, name: str, host: Any, calls: int) -> None:
    a, profiles = cl.asarray(host), []
    plain = batch(lambda: a + a, calls, a.queue.finish)

    def profiled() -> None:
        with cl.profile(show=False) as profile:
            plain()
        profiles.append(profile)

    seconds = measure({"pyocl": profiled, "unprofiled": plain}, rounds=9, calls=calls)
    timed = [each for each in profiles[-1].records if each.kind == "kernel" and each.seconds]
    report.row(
        name, seconds, against="unprofiled", size=describe(host), correct=len(timed) == calls
    )
