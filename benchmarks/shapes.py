"""Making and rearranging arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .harness import Report, compare, require, square_side, uniform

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
    require()
    matrix = uniform().astype("float32").reshape(square_side(), -1)
    for name, form in CASES.items():
        compare(report, name, form, matrix, rtol=1e-12, rounds=3)
