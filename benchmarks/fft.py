"""Fourier transforms: their speed, the first call with a new length, and their scratch memory."""

from __future__ import annotations

import statistics
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl

from .harness import Contender, Report, fresh_caches, ours, race, require, rival
from .targets import FFT_SHAPES

FIRST_CALL = """
import sys, time
import numpy as np, pyocl.array as xp
xp.fft.fft(xp.asarray(np.ones(2, "complex64"))).get()  # loads the modules and the compiler
host = np.random.default_rng(0).random(int(sys.argv[1])).astype("complex64")
x = xp.asarray(host)
start = time.perf_counter()
found = xp.fft.fft(x).get()
print(time.perf_counter() - start, np.linalg.norm(found - np.fft.fft(host)) / np.linalg.norm(found))
"""


def noise(shape: tuple[int, ...], dtype: str) -> Any:
    parts = np.random.default_rng(0).random((*shape, 2), np.finfo(dtype).dtype)
    parts -= 0.5
    return parts.view(dtype)[..., 0]


def timed(function: str, host: Any, axes: tuple[int, ...]) -> tuple[dict[str, float], bool]:
    """Return the times of pyocl and its rival, and whether their results agree."""
    mine, other = ours(), rival()
    contenders = {
        each.name: Contender(
            partial(getattr(each.module.fft, function), each.put(host), axes=axes), each.wait
        )
        for each in (mine, other)
    }
    results: list[Any] = [each.call() for each in contenders.values()]
    error = abs(other.put(mine.get(results[0])) - results[1]).max() / abs(results[1]).max()
    del results
    return race(contenders, rounds=7), bool(error < 50 * np.finfo(host.dtype).eps)


def run(report: Report) -> None:
    require()
    row, times = partial(report.row, against=rival().name), []
    for name, (on_gpu, on_cpu, count, dtype) in FFT_SHAPES.items():
        shape = on_cpu if report.is_cpu else on_gpu
        host, axes = noise(shape, dtype), tuple(range(-count, 0))
        size = f"{' x '.join(map(str, shape))} {dtype}"
        seconds, correct = timed("fftn", host, axes)
        row(name, seconds, correct=correct, size=size)
        times.append(seconds)
        if report.full:
            seconds, correct = timed("rfftn", host.real.copy(), axes)
            row(f"{name}, real", seconds, correct=correct, size=size)
    means = {who: statistics.geometric_mean(each[who] for each in times) for who in times[0]}
    row("geometric mean", means, correct=report.all_correct, size=f"{len(times)} rows")
    first_calls(report)
    if not report.is_cpu:  # where NumPy computes, the pool does not see its memory
        scratch_memory(report)


def first_calls(report: Report) -> None:
    for n in (1000, 1009, 100_003, 1 << 20):
        with fresh_caches() as printed:
            seconds, error = printed(FIRST_CALL, str(n))
        report.amount(
            "a new length, cold caches", seconds, "s", correct=error < 1e-6, size=f"{n:,}"
        )


def scratch_memory(report: Report) -> None:
    host, pool = noise((1 << 22,), "complex64"), cl.memory_pool()
    x = cl.asarray(host)
    pool.reset_peak()
    result = cl.array.fft.fft(x)
    copies = (pool.peak - pool.in_use) / host.nbytes
    correct = np.allclose(result.get(), np.fft.fft(host), rtol=0, atol=0.01)
    report.amount("scratch memory", copies, "copies", correct=correct, size=f"{host.size:,}")
