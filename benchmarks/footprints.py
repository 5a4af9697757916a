"""The memory that solvers and stored matrices take, as the pool counts it."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import Report, close, require
from .matrices import blocks, poisson, power_law, with_row_lengths
from .targets import SOLVERS

SIDE = 48
# Both lie beyond GMRES's first restart, and before any solver converges.
FEW, MANY = 35, 70
ROWS = 100_000


def run(report: Report) -> None:
    require("scipy")
    with cl.use(cl.Queue()):
        pool = cl.memory_pool()
        pool.idle_limit = 0  # so that `allocations` counts every array
        workspaces(report, pool)
        stored_matrices(report, pool)


def workspaces(report: Report, pool: cl.MemoryPool) -> None:
    matrix, size = sparse.asmatrix(poisson(SIDE)), f"{SIDE}^3"
    b = cl.asarray(np.random.default_rng(0).random(SIDE**3))

    def solve(method: str, iterations: int, **options: Any) -> tuple[int, bool]:
        """Return the number of allocations, and whether every iteration ran."""
        before = pool.allocations
        result = getattr(solvers, method)(matrix, b, rtol=0, maxiter=iterations, **options)
        return pool.allocations - before, result.iterations == iterations

    for method in SOLVERS:
        _, (few, _), (many, is_whole) = (solve(method, count) for count in (FEW, FEW, MANY))
        name, each = f"allocations per iteration: {method}", (many - few) / (MANY - FEW)
        report.amount(name, each, "arrays", correct=is_whole and few > 0, size=size)
    for name, preconditioner in (("CG's vectors", None), ("CG's vectors, with Jacobi", "jacobi")):
        pool.reset_peak()
        given = pool.in_use
        _, is_whole = solve("cg", FEW, M=preconditioner)
        vectors = round((pool.peak - given) / b.nbytes, 1)  # the rest is scalars
        report.amount(name, vectors, "beside b", correct=is_whole, size=size)


def stored_matrices(report: Report, pool: cl.MemoryPool) -> None:
    rows = np.arange(ROWS)
    hosts = {
        "Poisson": poisson(SIDE),
        "blocks": blocks(SIDE // 3, 3),
        "power law": power_law(10 * ROWS),
        "one full row": with_row_lengths(np.where(rows, 1, ROWS)),
        "a long row in each 32": with_row_lengths(np.where(rows % 32, 1, 200)),
        "alternating": with_row_lengths(np.where(rows % 2, 2, 12)),
        "mostly empty": with_row_lengths(np.where(rows % 100, 0, 5)),
    }
    ratios, correct = {}, True
    for name, host in hosts.items():
        before, x = pool.in_use, np.arange(1.0, host.shape[1] + 1)
        matrix = sparse.asmatrix(host)
        correct &= close(matrix @ cl.asarray(x), host @ x)  # which may make the matrix keep more
        stored = max(pool.in_use - before, matrix.nbytes)
        ratios[name] = stored / (host.data.nbytes + host.indices.nbytes + host.indptr.nbytes)
        del matrix
    report.amount(
        "stored matrix over its CSR size",
        max(ratios.values()),
        "times",
        correct=correct,
        size=f"worst of {len(hosts)} patterns",
        each={name: round(ratio, 2) for name, ratio in ratios.items()},
    )
