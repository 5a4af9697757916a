"""Indexing with arrays, beside NumPy on a CPU and CuPy on a GPU.

CuPy neither checks indices nor settles repeated ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, cupy_for, measure


def _get(library: Any, x: Any, *key: Any) -> Any:
    return x[key]


def _get_columns(library: Any, x: Any, columns: Any) -> Any:
    return x[:, columns]


def _set(library: Any, x: Any, key: Any, values: Any = 1.0) -> Any:
    x[key] = values
    return x


def _take_along_rows(library: Any, x: Any, indices: Any) -> Any:
    return library.take_along_axis(x, indices, axis=1)


def _repeat(library: Any, x: Any, counts: Any = 3) -> Any:
    return library.repeat(x, counts)


def run(report: Report) -> None:
    queue = cl.current_queue()
    cupy = cupy_for(queue.device)
    size, calls = (1 << 22, 1) if queue.device.is_cpu else (1 << 24, 5)
    rng = np.random.default_rng(0)
    flat = rng.random(size, np.float32)

    def row(name: str, call: Callable[..., Any], *hosts: Any, has_cupy: bool = True) -> None:
        ours, theirs = [cl.asarray(each) for each in hosts], [each.copy() for each in hosts]
        correct = np.array_equal(call(xp, *ours).get(), call(np, *theirs))
        contenders = {"pyocl": batch(lambda: call(xp, *ours), calls, queue.finish)}
        if queue.device.is_cpu:
            contenders["NumPy"] = batch(lambda: call(np, *theirs), calls, lambda: None)
        elif cupy and has_cupy:
            theirs, wait = [cupy.asarray(each) for each in hosts], cupy.cuda.Device().synchronize
            contenders["CuPy"] = batch(lambda: call(cupy, *theirs), calls, wait)
        seconds = measure(contenders, rounds=7, calls=calls)
        against = "NumPy" if queue.device.is_cpu else "CuPy"
        report.row(f"{name}, {size:,} float32", seconds, against=against, correct=correct)

    def matrix(width: int) -> Any:
        return flat[: size - size % width].reshape(-1, width)

    anywhere, mask = rng.integers(0, size, size), flat < 0.5
    row("x[random]", _get, flat, anywhere)
    row("x[ascending]", _get, flat, np.arange(size))
    for width in (3, 128, 1001):
        rows = anywhere[: size // width] % (size // width)
        row(f"x[rows] of {width}", _get, matrix(width), rows)
    row("x[:, columns] of 1024", _get_columns, matrix(1024), anywhere[:1024] & 1023)
    row("x[rows, columns]", _get, matrix(1024), anywhere >> 10, anywhere & 1023)
    row("take_along_axis", _take_along_rows, matrix(1024), anywhere.reshape(-1, 1024) & 1023)
    row("x[mask]", _get, flat, mask)
    row("x[mask] = 1", _set, flat, mask)
    row("x[random] = 1", _set, flat, anywhere)
    row("x[random] = values", _set, flat, anywhere, flat)
    row("x[rows] = values", _set, matrix(128), anywhere[: size // 128] >> 7, matrix(128))
    row("repeat 3 times", _repeat, flat)
    row("repeat by counts", _repeat, flat, anywhere & 3, has_cupy=False)
