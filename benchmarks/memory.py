"""Growth over many cycles of creating and dropping, and what the pool costs and holds."""

from __future__ import annotations

import gc
import mmap
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, measure, peer, pyopencl_queue

SOURCE = "kernel void count(global int *n) { ++*n; }"
STATM = Path("/proc/self/statm")
CYCLES, BATCH = 1_000_000, 500
SECONDS_EACH = 8.0
# Allocators keep a few pages; a leak of 8 bytes in each of a million cycles shows above that.
FLAT_BYTES = 4 << 20


def run(report: Report) -> None:
    allocation(report)
    idle_bound(report)
    solver(report)
    if STATM.exists():
        growth(report, CYCLES)
    else:
        report.skip("growth", "resident memory is read from /proc")


def allocation(report: Report) -> None:
    queue = cl.current_queue()
    contenders = {"pyocl": batch(lambda: xp.empty(64, "float32"), BATCH, queue.finish)}
    if (theirs := pyopencl_queue(queue.device)) is not None:
        tools, arrays = peer("pyopencl.tools"), peer("pyopencl.array")
        pool = tools.MemoryPool(tools.ImmediateAllocator(theirs))
        contenders["PyOpenCL"] = batch(
            lambda: arrays.empty(theirs, 64, "float32", allocator=pool), BATCH, theirs.finish
        )
    before = cl.memory_pool().allocations
    seconds = measure(contenders, calls=BATCH)
    reused = cl.memory_pool().allocations <= before + 1
    report.row("make and drop an array", seconds, against="PyOpenCL", correct=reused)


def idle_bound(report: Report) -> None:
    queue, most = cl.Queue(), 0
    pool = cl.memory_pool(queue)
    pool.idle_limit = 16 << 20
    for nbytes in np.random.default_rng(0).integers(1, 8 << 20, 2000):
        xp.empty(nbytes, "uint8", queue=queue)
        most = max(most, pool.idle)
    verdict(report, "idle bytes, over random sizes", most, pool.idle_limit)


def solver(report: Report) -> None:
    n = 1 << 16
    diagonal = np.linspace(1, 1e4, n, dtype="float32")
    with cl.use(cl.Queue()):
        pool = cl.memory_pool()
        pool.idle_limit = 0  # so that `allocations` counts every array
        matrix = cl.sparse.asmatrix((diagonal, np.arange(n), np.arange(n + 1)), shape=(n, n))
        b = cl.asarray(np.ones(n, "float32"))

        def solve(iterations: int, preconditioner: str | None = None) -> int:
            before = pool.allocations
            result = cl.solvers.cg(matrix, b, rtol=1e-6, maxiter=iterations, M=preconditioner)
            assert preconditioner or result.iterations == iterations
            return pool.allocations - before

        solve(10)
        verdict(report, "CG, allocations in 190 more iterations", solve(200) - solve(10), 0)
        for preconditioner in (None, "jacobi"):
            pool.reset_peak()
            given = pool.in_use
            solve(10, preconditioner)
            vectors = round((pool.peak - given) / b.nbytes)
            verdict(report, f"CG with M={preconditioner}, vectors beside b", vectors, 6)


def growth(
    report: Report, cycles: int, seconds: float = SECONDS_EACH, only: Collection[str] = ()
) -> None:
    queue = cl.current_queue()
    program, counter, parent = cl.Program(SOURCE), xp.zeros(1, "int32"), cl.Buffer(64)
    kernel, device = program.count, queue.device
    works: dict[str, Callable[[], object]] = {
        "launch": lambda: kernel(counter, global_size=1),
        "array": lambda: xp.empty(64, "float32"),
        "Buffer": lambda: cl.Buffer(64),
        "sub-buffer": lambda: parent.sub_buffer(0, 16),
        "Image": lambda: cl.Image((4, 4, 4), "uint8"),
        "Pipe": lambda: cl.Pipe("int32", 4),
        "SVM": lambda: cl.SVM(16, "int32"),
        "Sampler": cl.Sampler,
        "Event": queue.marker,
        "UserEvent": lambda: cl.UserEvent().complete(),
        "Kernel": kernel.clone,
        "Queue": cl.Queue,
        "Context": lambda: cl.Context(device),
        "Program": lambda: cl.Program(SOURCE),
    }
    for name, work in works.items():
        if only and name not in only:
            continue
        try:
            repeat(work, cycles // 10, seconds / 4)
        except cl.UnsupportedError as error:
            report.skip(name, str(error))
            continue
        warm, start = resident_bytes(), time.perf_counter()
        count = repeat(work, cycles, seconds)
        each = round((time.perf_counter() - start) / count * 1e6, 1)
        grown = resident_bytes() - warm
        verdict(report, f"{name}, bytes grown", grown, FLAT_BYTES, cycles=count, us_each=each)


def repeat(work: Callable[[], object], most: int, seconds: float) -> int:
    """Do ``work`` at least once, until either limit is reached, and return how often."""
    queue, deadline, done = cl.current_queue(), time.perf_counter() + seconds, 0
    while not done or (done < most and time.perf_counter() < deadline):
        work()
        done += 1
        if not done % BATCH:
            queue.finish()
    queue.finish()
    return done


def resident_bytes() -> int:
    gc.collect()
    return int(STATM.read_text().split()[1]) * mmap.PAGESIZE


def verdict(report: Report, name: str, value: int, most: int, **details: Any) -> None:
    met = value <= most
    report.rows.append(dict(name=name, value=value, target=f"<= {most}", met=met, **details))
    notes = "".join(f", {key} {each}" for key, each in details.items())
    print(f"{name}: {value:,}, target <= {most:,}: {'met' if met else 'MISSED'}{notes}")
