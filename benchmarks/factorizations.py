"""Factorisations of large matrices, and of stacks of middling ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from .harness import BLAS_SPIN_SECONDS, Report, compare, require


def solve(module: Any, a: Any, b: Any) -> Any:
    return module.linalg.solve(a, b)


def cholesky(module: Any, a: Any) -> Any:
    return module.linalg.cholesky(a)


def inv(module: Any, a: Any) -> Any:
    return module.linalg.inv(a)


def qr(module: Any, a: Any) -> Any:
    """The last row of the product, which needs both factors and costs little."""
    q, r = module.linalg.qr(a)
    return q[..., -1:, :] @ r


def run(report: Report) -> None:
    require()
    rng = np.random.default_rng(0)
    side, count = (2048, 100) if report.is_cpu else (4096, 1000)

    def row(name: str, form: Any, *hosts: Any) -> None:
        rounds, pause = (3, BLAS_SPIN_SECONDS) if report.is_cpu else (7, 0)
        # The tolerance is relative to each element, and some are nearly 0.
        compare(report, name, form, *hosts, rtol=1e-4, rounds=rounds, pause=pause)

    def rows(suffix: str, *shape: int) -> None:
        a, n = rng.standard_normal(shape), shape[-1]
        definite = a + a.swapaxes(-1, -2) + 4 * n**0.5 * np.eye(n)
        row("solve" + suffix, solve, a, rng.standard_normal((*shape[:-1], 1)))
        row("cholesky" + suffix, cholesky, definite)
        row("qr" + suffix, qr, a)
        if report.full:
            row("inv" + suffix, inv, definite)

    rows("", side, side)
    tall = 10**5 if report.is_cpu else 10**6
    row("qr, tall", qr, rng.standard_normal((tall, 32)))
    if report.full:
        row("qr, 256 columns", qr, rng.standard_normal((tall // 10, 256)))
        for n in (64, 200):
            rows(f", stack of {n} x {n}", count, n, n)
