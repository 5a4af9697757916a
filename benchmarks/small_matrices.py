"""Linear algebra on large stacks of small matrices."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .harness import Contender, Report, ours, race, require, rival

TOLERANCE = 1e-10
# What is zero for a function's arguments and its results. Vectors may differ between libraries.
RESIDUALS: dict[str, Callable[..., Any]] = {
    "solve": lambda a, b, x: a @ x - b,
    "cholesky": lambda a, factor: np.tril(factor) @ factor.mT - a,
    "inv": lambda a, x: a @ x - np.eye(a.shape[-1]),
    "det": lambda a, x: x / np.linalg.det(a) - 1,
    "qr": lambda a, q, r: q @ np.triu(r) - a,
    "eigh": lambda a, values, v: a @ np.linalg.inv(v).mT - v * values[:, None],
    "svd": lambda a, u, values, vh: (u * values[:, None]) @ vh - a,
}


def run(report: Report) -> None:
    require()
    for function in ("solve", "cholesky", "inv"):
        row(report, function, 100_000, 8)
    for function in ("eigh", "svd"):
        row(report, function, 20_000, 3)
    if report.full:
        for function in RESIDUALS:
            for count, side in ((100_000, 4), (10_000, 16)):
                row(report, function, count, side)


def row(report: Report, function: str, count: int, side: int) -> None:
    rng = np.random.default_rng(0)
    root = rng.normal(size=(count, side, side))
    hosts = [root @ root.mT + np.eye(side)]
    if function == "solve":
        hosts.append(rng.normal(size=(count, side, 1)))
    contenders, correct = {}, True
    for library in (ours(), rival()):
        call = partial(getattr(library.module.linalg, function), *map(library.put, hosts))
        found = call()
        results = map(library.get, found if isinstance(found, tuple) else [found])
        correct &= bool(abs(RESIDUALS[function](*hosts, *results)).max() < TOLERANCE)
        contenders[library.name] = Contender(call, library.wait)
    name, size = f"{function}, stack of {side} x {side}", f"{count:,} float64"
    report.row(name, race(contenders, rounds=3), correct=correct, against=rival().name, size=size)
