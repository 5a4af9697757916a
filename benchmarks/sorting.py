"""Sorting beside PyOpenCL's radix sort, and beside NumPy on a CPU or CuPy on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, cupy_for, measure, peer, pyopencl_queue


def run(report: Report) -> None:
    queue = cl.current_queue()
    device, cupy = queue.device, cupy_for(queue.device)
    length = 1 << (22 if device.is_cpu else 24)
    keys = np.random.default_rng(0).integers(0, 1 << 32, length, dtype=np.uint32)
    reals = np.random.default_rng(1).standard_normal(length // 4 + 1, dtype=np.float32)
    library, name = (np, "NumPy") if cupy is None else (cupy, "CuPy")
    wait = (lambda: None) if cupy is None else cupy.cuda.Device().synchronize

    def row(
        title: str,
        call: Callable[[Any, Any], Any],
        host: Any,
        calls: int = 1,
        target: float | None = None,
    ) -> None:
        ours, theirs = cl.asarray(host), library.asarray(host)
        contenders = {
            "pyocl": batch(lambda: call(xp, ours), calls, queue.finish),
            name: batch(lambda: call(library, theirs), calls, wait),
        }
        if target is not None:
            contenders |= radix_sort(device, host)
        expected = call(library, theirs)
        report.row(
            f"{title}, {' x '.join(f'{n:,}' for n in host.shape)} {host.dtype}",
            measure(contenders, rounds=5, calls=calls),
            against=name if target is None else "PyOpenCL",
            min_speedup=target,
            correct=np.array_equal(call(xp, ours), expected if cupy is None else expected.get()),
        )

    def sort(module: Any, x: Any) -> Any:
        return module.sort(x)

    row("sort", sort, keys, target=10 if device.is_cpu else 4)
    row("sort, already in order", sort, np.arange(length, dtype=np.uint32))
    row("sort", sort, keys.view(np.int64))
    row("sort", sort, reals)
    row("stable argsort", lambda module, x: module.argsort(x, kind="stable"), reals)
    for width in (8, 100, 1000, 20_000):
        row("sort of rows", sort, reals[: reals.size // width * width].reshape(-1, width))
    for count in (1000, 30_000):
        row("sort", sort, reals[:count], calls=20)
    row("unique", lambda module, x: module.unique(x), keys[: length // 4] >> 16)
    row("sort and search", lambda module, x: module.searchsorted(module.sort(x), x), reals)


def radix_sort(device: cl.Device, host: Any) -> dict[str, Callable[[], None]]:
    """Return PyOpenCL's contender, if it and the template engine that it needs are installed."""
    queue = pyopencl_queue(device)
    if queue is None or peer("mako") is None:
        return {}
    keys = peer("pyopencl.array").to_device(queue, host)
    tools = peer("pyopencl.tools")
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    sorter = peer("pyopencl.algorithm").RadixSort(
        queue.context, "unsigned *keys", key_expr="keys[i]", sort_arg_names=["keys"]
    )
    return {"PyOpenCL": batch(lambda: sorter(keys, queue=queue, allocator=pool), 1, queue.finish)}
