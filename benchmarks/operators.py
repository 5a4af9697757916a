"""Operators on arrays: the cost of a call on small ones, and the speed on large ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, close, cupy_for, measure, peer, pyopencl_queue

SMALL: dict[str, Callable[[Any], Any]] = {"a + a": lambda a: a + a, "a * 2.0": lambda a: a * 2.0}
LARGE: list[tuple[str, str, Callable[[Any, Any, Any], Any]]] = [
    ("x + y", "float32", lambda _, x, y: x + y),
    ("x + y", "int32", lambda _, x, y: x + y),
    ("x + y", "int8", lambda _, x, y: x + y),
    ("x < y", "float32", lambda _, x, y: x < y),
    ("x * y", "complex64", lambda _, x, y: x * y),
    ("x ** 2", "float32", lambda _, x, y: x**2),
    ("exp(x)", "float32", lambda lib, x, y: lib.exp(x)),
    ("maximum(x, y)", "float32", lambda lib, x, y: lib.maximum(x, y)),
    ("where(x < y, x, y)", "float32", lambda lib, x, y: lib.where(x < y, x, y)),
]


def run(report: Report) -> None:
    queue = cl.current_queue()
    _small(report, queue)
    _large(report, queue)


def _small(report: Report, queue: cl.Queue, calls: int = 500) -> None:
    host = np.arange(64, dtype="float32")
    arrays = {"pyocl": (cl.asarray(host), queue.finish)}
    if their_queue := pyopencl_queue(queue.device):
        tools = peer("pyopencl.tools")
        pool = tools.MemoryPool(tools.ImmediateAllocator(their_queue))
        theirs = peer("pyopencl.array").to_device(their_queue, host, allocator=pool)
        arrays["PyOpenCL"] = theirs, their_queue.finish
    if cupy := cupy_for(queue.device):
        arrays["CuPy"] = cupy.asarray(host), cupy.cuda.Device().synchronize
    for name, call in SMALL.items():
        contenders = {
            who: batch(partial(call, array), calls, wait) for who, (array, wait) in arrays.items()
        }
        report.row(
            f"{name}, 64 float32",
            measure(contenders, calls=calls),
            against="PyOpenCL",
            max_cost=0.7,
            correct=close(call(arrays["pyocl"][0]), call(host)),
        )


def _large(report: Report, queue: cl.Queue) -> None:
    length, calls = (1 << 23, 2) if queue.device.is_cpu else (1 << 25, 10)
    cupy = cupy_for(queue.device)
    other, library, wait = (
        ("CuPy", cupy, cupy.cuda.Device().synchronize) if cupy else ("NumPy", np, lambda: None)
    )
    numbers = np.random.default_rng(0).random((2, length), "float32") * 50
    for name, dtype, call in LARGE:
        host = numbers.astype(dtype)
        ours = partial(call, xp, *map(cl.asarray, host))
        theirs = partial(call, library, *map(library.asarray, host))
        contenders = {"pyocl": batch(ours, calls, queue.finish), other: batch(theirs, calls, wait)}
        report.row(
            f"{name}, {length:,} {dtype}",
            measure(contenders, rounds=7, calls=calls),
            against=other,
            correct=close(ours()[::1001], call(np, *host[:, ::1001]), rtol=1e-5),
        )
