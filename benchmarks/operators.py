"""Operators on arrays: the cost of a call on small ones, and the speed on large ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .harness import (
    Report,
    batch,
    compare,
    measure,
    ours,
    pyopencl_library,
    require,
    rival,
    uniform,
)

CALLS = 500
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
    require()
    small(report, "a + a", lambda a: a + a)
    if not report.full:
        return
    small(report, "a * 2.0", lambda a: a * 2.0)
    numbers = uniform().reshape(2, -1) * 50
    for name, dtype, form in LARGE:
        compare(report, name, form, *numbers.astype(dtype), rtol=1e-5)


def small(report: Report, name: str, operation: Callable[[Any], Any]) -> None:
    host = np.arange(64.0)
    calls = {
        library: partial(operation, library.put(host))
        for library in (ours(), pyopencl_library(), rival())
        if library
    }
    contenders = {library.name: batch(call, CALLS, library.wait) for library, call in calls.items()}
    report.row(
        name,
        measure(contenders, rounds=31, calls=CALLS),
        against=rival().name if rival().name == "CuPy" else "PyOpenCL",
        size="64 float64",
        correct=all(
            np.array_equal(each.get(call()), operation(host)) for each, call in calls.items()
        ),
    )
