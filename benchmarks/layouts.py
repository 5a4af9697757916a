"""Elementwise work on layouts that are not contiguous."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .harness import Report, compare, require, square_side, uniform

# Each takes a square array, reads it once and writes as much.
MAIN: dict[str, Callable[[Any, Any], Any]] = {
    "broadcast of a row": lambda _, s: s + s[0],
    "broadcast of a column": lambda _, s: s + s[:, :1],
    "transposed copy": lambda _, s: s.T.copy(),
}
OTHERS: dict[str, Callable[[Any, Any], Any]] = {
    "s - s.T": lambda _, s: s - s.T,
    "u[1:-1, 2:] + u[1:-1, :-2]": lambda _, u: u[1:-1, 2:] + u[1:-1, :-2],
    "v[1:] - v[:-1]": lambda _, s: s.reshape(-1)[1:] - s.reshape(-1)[:-1],
}


def run(report: Report) -> None:
    require()
    square = uniform().reshape(square_side(), -1)
    for name, form in MAIN.items():
        compare(report, name, form, square, nbytes=2 * square.nbytes)
    if report.full:
        single = square.astype("float32")
        for name, form in (MAIN | OTHERS).items():
            compare(report, f"{name}, single precision", form, single, nbytes=2 * single.nbytes)
