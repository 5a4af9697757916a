"""`einsum`, beside the other library's with `optimize=True`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .harness import BLAS_SPIN_SECONDS, Report, compare


def run(report: Report) -> None:
    rng = np.random.default_rng(0)
    n = 10**6 if report.is_cpu else 10**7

    def row(text: str, **lengths: int) -> None:
        def form(xp: Any, *operands: Any) -> Any:
            return xp.einsum(text, *operands, optimize=True)

        shapes = [[lengths[label] for label in term] for term in text.split("->")[0].split(",")]
        # Sums of small whole numbers are exact in any order.
        hosts = [rng.integers(-1, 2, shape, np.int8).astype("float32") for shape in shapes]
        pause = BLAS_SPIN_SECONDS if report.is_cpu else 0
        compare(report, f"einsum {text}", form, *hosts, rounds=3, pause=pause)

    row("nij,nj->ni", n=n, i=3, j=3)
    if not report.full:
        return
    row("ni,ni->n", n=n, i=3)
    row("ij,ij,j->i", i=n // 100, j=1000)
    row("ni,nij,nj->n", n=n, i=3, j=3)
    row("ij,bjk->bik", b=n // 10**4, i=128, j=128, k=128)
    row("pqrs,pi,qj,rk,sl->ijkl", **dict.fromkeys("pqrsijkl", 48))
