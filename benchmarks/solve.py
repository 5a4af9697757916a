"""Conjugate gradients with Jacobi, beside SciPy, on the files given."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import Report, measure, peer, require

RTOL = 1e-8
ITERATION_MARGIN = 0.05


def run(report: Report) -> None:
    require("scipy")
    if not report.files:
        report.skip("CG with Jacobi", "name some .mtx files on the command line")
    for path in report.files:
        try:
            solve_file(report, path)
        except (cl.Error, ValueError) as error:
            report.fail(f"CG with Jacobi, {path.name}", str(error))


def solve_file(report: Report, path: Path) -> None:
    sp, linalg = peer("scipy.sparse"), peer("scipy.sparse.linalg")
    matrix = sparse.read(path)
    host = sp.csr_array(peer("scipy.io").mmread(path, spmatrix=False))
    b = host @ np.ones(host.shape[1])
    inverse = sp.diags(1 / host.diagonal())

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
        f"CG with Jacobi, {path.name}",
        measure({"pyocl": ours, "SciPy": theirs}, rounds=5),
        against="SciPy",
        correct=bool(result.converged and residual <= 1.01 * RTOL and as_many),
        iterations=result.iterations,
        scipy_iterations=len(steps),
        true_residual=float(f"{residual:.2e}"),
    )
