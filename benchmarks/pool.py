"""What the memory pool keeps idle, and when it gives that back."""

from __future__ import annotations

from unittest import mock

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, measure, pyopencl_library

LIMIT = 16 << 20
SIZES = np.random.default_rng(0).integers(1, LIMIT // 2, 2000)
CALLS = 500


def run(report: Report) -> None:
    with cl.use(cl.Queue()):
        pool = cl.memory_pool()
        pool.idle_limit = LIMIT
        most = max(churn(pool, nbytes) for nbytes in SIZES)
        size = f"{len(SIZES):,} random sizes"
        report.amount(
            "idle memory over its limit", most / LIMIT, "times", correct=most > 0, size=size
        )

        held = churn(pool, LIMIT // 2)
        freed = pool.release_idle()
        report.amount("idle memory after a request", pool.idle, "bytes", correct=0 < held == freed)

        held, usage = churn(pool, LIMIT // 2), pool._usage
        # Really filling the device would starve whatever else runs on it.
        with mock.patch.object(usage, "capacity", usage.allocated + 8 * LIMIT):
            xp.empty(8 * LIMIT, "uint8")
        size = "simulated capacity"
        report.amount("idle memory under pressure", pool.idle, "bytes", correct=held > 0, size=size)
    if report.full:
        allocation(report)


def churn(pool: cl.MemoryPool, nbytes: int) -> int:
    """Make and drop an array, and return what is then idle."""
    xp.empty(nbytes, "uint8")
    return pool.idle


def allocation(report: Report) -> None:
    host = np.zeros(64, "float32")
    mine = cl.asarray(host)
    contenders = {"pyocl": batch(lambda: xp.empty_like(mine), CALLS, mine.queue.finish)}
    if (pyopencl := pyopencl_library()) is not None:
        theirs, empty_like = pyopencl.put(host), pyopencl.module.empty_like
        contenders["PyOpenCL"] = batch(lambda: empty_like(theirs), CALLS, pyopencl.wait)
    before = cl.memory_pool().allocations
    seconds = measure(contenders, calls=CALLS)
    reused = cl.memory_pool().allocations <= before + 1
    report.row("make and drop an array", seconds, against="PyOpenCL", correct=reused)
