"""Reductions, whole and by axis."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl as cl

from .harness import Report, compare, require, square_side, uniform, whole_numbers


def run(report: Report) -> None:
    require()
    square = uniform().reshape(square_side(), -1)
    for axis in (0, 1):
        row(report, f"sum over axis {axis}", "sum", square, axis, rtol=1e-10)
    if report.full:
        other_shapes(report)
        accuracy(report)


def row(
    report: Report,
    name: str,
    function: str,
    host: Any,
    axis: Any = None,
    view: Any = lambda x: x,
    rtol: float = 0.0,
) -> None:
    def form(lib: Any, x: Any) -> Any:
        return getattr(lib, function)(view(x), axis=axis)

    compare(report, name, form, host, rtol=rtol, nbytes=host.nbytes)


def other_shapes(report: Report) -> None:
    side, flat, reals = square_side(), whole_numbers("float32"), uniform().astype("float32")
    for function, rtol in (("max", 0.0), ("argmax", 0.0), ("var", 1e-4)):
        for axis in (None, 0, 1):
            square = reals.reshape(side, side)
            row(report, f"{function}, axis {axis}", function, square, axis, rtol=rtol)
    row(report, "sum from an odd offset", "sum", flat, view=lambda x: x[1:])
    row(report, "sum of a transpose, axis 0", "sum", flat.reshape(side, side), 0, lambda x: x.T)
    tall = min(10**7, flat.size // 4)
    shapes = [(side, side), (side - 1, side - 1), (tall, 3), (3, tall), (tall // 16, 48)]
    cases: list[tuple[tuple[int, ...], Any]] = [(each, axis) for each in shapes for axis in (0, 1)]
    cases += [((flat.size,), None), *(((256, 256, flat.size >> 16), axes) for axes in (1, (0, 2)))]
    for shape, axes in cases:
        row(report, f"sum, axis {axes}", "sum", flat[: np.prod(shape)].reshape(shape), axes)
    row(report, "any, true at the end", "any", np.arange(flat.size) == flat.size - 1)
    row(report, "count", "sum", flat > 0)


def accuracy(report: Report) -> None:
    host = np.random.default_rng(0).random(10**8, "float32")
    truth = host.sum(dtype="float64")
    mine, theirs = (abs(float(each.sum()) / truth - 1) * 1e9 for each in (cl.asarray(host), host))
    report.amount(
        "error of a float32 sum",
        mine,
        "parts in 10^9",
        size="10^8 float32",
        correct=bool(mine <= 2e9 * np.finfo("float32").eps),
        numpy=round(theirs, 1),
    )
