"""Making and rearranging arrays, beside CuPy on NVIDIA's devices and NumPy elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, cupy_for, measure

CALLS = 4
CASES: dict[str, Callable[[Any, Any], Any]] = {
    "zeros": lambda lib, m: lib.zeros(m.shape, "float32"),
    "full, odd length": lambda lib, m: lib.full(m.size - 1, 2.5, "float32"),
    "full of bytes, odd length": lambda lib, m: lib.full(4 * m.size - 1, 7, "uint8"),
    "arange": lambda lib, m: lib.arange(m.size, dtype="int32"),
    "linspace": lambda lib, m: lib.linspace(0, 1, m.size // 2),
    "concatenate rows": lambda lib, m: lib.concatenate([m, m]),
    "concatenate columns": lambda lib, m: lib.concatenate([m, m], axis=1),
    "stack on a last axis": lambda lib, m: lib.stack([m, m], axis=-1),
    "roll": lambda lib, m: lib.roll(m, 3, axis=1),
    "tile": lambda lib, m: lib.tile(m[:64, :64], (len(m) // 64,) * 2),
    "tril": lambda lib, m: lib.tril(m),
    "pad": lambda lib, m: lib.pad(m, 1, "edge"),
}


def run(report: Report) -> None:
    queue = cl.current_queue()
    cupy, side = cupy_for(queue.device), 4096 if queue.device.is_cpu else 8192
    matrix = xp.random.default_rng(0).random((side, side), dtype="float32")
    name, other = ("CuPy", cupy) if cupy else ("NumPy", np)
    theirs = other.asarray(matrix.get())
    wait = cupy.cuda.Device().synchronize if cupy else lambda: None
    for label, case in CASES.items():
        contenders = {
            "pyocl": batch(partial(case, xp, matrix), CALLS, queue.finish),
            name: batch(partial(case, other, theirs), CALLS, wait),
        }
        seconds = measure(contenders, rounds=3, calls=CALLS)
        got, expected = case(xp, matrix), case(other, theirs)
        correct = bool(other.allclose(other.asarray(got.get()), expected, rtol=1e-12, atol=0))
        report.row(f"{label}, {got.nbytes >> 20} MiB", seconds, against=name, correct=correct)
