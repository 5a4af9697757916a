"""Conjugate gradients beside SciPy: with Jacobi on the files given, and on Poisson problems."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import BLAS_SPIN_SECONDS, Report, batch, close, measure, peer

RTOL = 1e-8
ITERATION_MARGIN = 0.05
POISSON_ITERATIONS = 50


def run(report: Report) -> None:
    device = cl.current_queue().device
    if peer("scipy") is None or not device.has_fp64:
        report.skip("cg", "needs SciPy and a device with double precision")
        return
    if not report.files:
        report.skip("cg with Jacobi", "name some .mtx files on the command line")
    for path in report.files:
        solve_file(report, path)
    for side in (32, 128 if device.is_cpu else 192):
        poisson(report, side)


def solve_file(report: Report, path: Path) -> None:
    sp, linalg = peer("scipy.sparse"), peer("scipy.sparse.linalg")
    host = sp.csr_array(peer("scipy.io").mmread(path, spmatrix=False))
    b = host @ np.ones(host.shape[0])
    matrix, inverse = sparse.read(path), sp.diags(1 / host.diagonal())

    def ours() -> solvers.Result[cl.Array]:
        return solvers.cg(matrix, b, rtol=RTOL, M="jacobi")

    def theirs(callback: Any = None) -> None:
        linalg.cg(host, b, rtol=RTOL, M=inverse, callback=callback)

    result = ours()
    steps: list[object] = []
    theirs(steps.append)
    residual = np.linalg.norm(b - host @ result.x.get()) / np.linalg.norm(b)
    as_many = abs(result.iterations - len(steps)) <= ITERATION_MARGIN * len(steps)
    report.row(
        f"cg with Jacobi, {path.name}",
        measure({"pyocl": ours, "SciPy": theirs}, rounds=5),
        against="SciPy",
        correct=bool(result.converged and residual <= 1.01 * RTOL and as_many),
        iterations=result.iterations,
        scipy_iterations=len(steps),
        true_residual=float(f"{residual:.2e}"),
    )


def poisson(report: Report, side: int) -> None:
    """Time the product and a CG iteration for the seven-point stencil on a cube."""
    sp, linalg = peer("scipy.sparse"), peer("scipy.sparse.linalg")
    line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    host = sp.kronsum(sp.kronsum(line, line), line).tocsr()
    host_b = np.random.default_rng(0).random(host.shape[0])
    matrix, b = sparse.asmatrix(host), cl.asarray(host_b)
    out, calls = matrix @ b, 10

    contenders = {
        "pyocl": batch(lambda: matrix.matvec(b, out), calls, matrix.queue.finish),
        "SciPy": batch(lambda: host @ host_b, calls, lambda: None),
    }
    report.row(
        f"product, Poisson {side}^3",
        measure(contenders, rounds=5, calls=calls),
        against="SciPy",
        correct=bool(np.allclose(out.get(), host @ host_b)),
    )

    solutions = {}

    def ours() -> None:
        solutions["pyocl"] = solvers.cg(matrix, b, rtol=0, maxiter=POISSON_ITERATIONS).x

    def theirs() -> None:
        solutions["SciPy"] = linalg.cg(host, host_b, rtol=0, maxiter=POISSON_ITERATIONS)[0]

    seconds = measure(
        {"pyocl": ours, "SciPy": theirs},
        rounds=3,
        calls=POISSON_ITERATIONS,
        pause=BLAS_SPIN_SECONDS,
    )
    report.row(
        f"cg iteration, Poisson {side}^3",
        seconds,
        against="SciPy",
        correct=close(solutions["pyocl"], solutions["SciPy"], rtol=1e-6),
    )
