"""Cumulative sums and compaction, beside CuPy on a GPU and NumPy on a CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, cupy_for, measure


def run(report: Report) -> None:
    queue = cl.current_queue()
    device = queue.device
    real = "float64" if device.has_fp64 else "float32"
    side, tall, calls = (4096, 10**6, 1) if device.is_cpu else (8192, 10**7, 8)
    cupy = cupy_for(device)
    name, library = ("NumPy", np) if cupy is None else ("CuPy", cupy)
    wait = (lambda: None) if cupy is None else cupy.cuda.Device().synchronize
    # Small whole numbers add up exactly in any order.
    host = np.random.default_rng(0).integers(-4, 5, side * side, np.int8)

    def row(
        title: str,
        ours: Callable[[], Any],
        theirs: Callable[[], Any],
        target: float | None = None,
        rounds: int = 3,
        calls: int = calls,
    ) -> None:
        expected = theirs()
        correct = np.array_equal(ours().get(), expected if cupy is None else expected.get())
        contenders = {"pyocl": batch(ours, calls, queue.finish), name: batch(theirs, calls, wait)}
        seconds = measure(contenders, rounds=rounds, calls=calls)
        report.row(title, seconds, against=name, min_speedup=target, correct=correct)

    def twins(values: Any, dtype: str) -> tuple[Any, Any]:
        return cl.asarray(values).astype(dtype), library.asarray(values).astype(dtype)

    def sums(title: str, pair: tuple[Any, Any], axis: int | None = None, **options: Any) -> None:
        ours, theirs = pair
        row(title, lambda: xp.cumsum(ours, axis), lambda: library.cumsum(theirs, axis), **options)

    x, peer_x = twins(host, real)
    target = 1.0 if device.is_cpu else 1.5 if cupy else None
    sums(f"cumulative sum, {x.size:,} {real}", (x, peer_x), target=target, rounds=9)
    sums(f"cumulative sum, {x.size - 1:,} float32", tuple(v[1:] for v in twins(host, "float32")))
    for shape in ((side, side), (tall, 3), (3, tall)):
        pair = twins(host[: shape[0] * shape[1]].reshape(shape), real)
        for axis in (0, 1):
            sums(f"cumulative sum, axis {axis} of {shape} {real}", pair, axis, rounds=3, calls=1)

    mask, peer_mask = twins(host > 0, "bool")
    row(
        f"compact, 44% of {x.size:,} {real}", lambda: xp.compact(x, mask), lambda: peer_x[peer_mask]
    )
    row("the same by expression", lambda: xp.compact(x, "x > 0"), lambda: peer_x[peer_x > 0])
    row("flatnonzero", lambda: xp.flatnonzero(mask), lambda: library.flatnonzero(peer_mask))
