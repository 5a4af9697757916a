"""An iteration of conjugate gradients on Poisson problems, beside SciPy or CuPy.

Each contender runs a whole solve with a fixed number of iterations, set-up included.
"""

from __future__ import annotations

from inspect import signature
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import BLAS_SPIN_SECONDS, Report, cupy_for, measure, peer, require
from .matrices import poisson

# About what the smallest problem needs to converge.
ITERATIONS = 100


def run(report: Report) -> None:
    require("scipy")
    cupy = cupy_for(cl.current_queue().device)
    compare(report, "large", 128 if report.is_cpu else 192, cupy)
    compare(report, "small", 32, cupy)


def compare(report: Report, title: str, side: int, cupy: Any) -> None:
    host, host_b = poisson(side), np.random.default_rng(0).random(side**3)
    matrix, b = sparse.asmatrix(host), cl.asarray(host_b)
    iterations = ITERATIONS if cupy or side < 100 else ITERATIONS // 2
    if cupy is None:
        name, linalg, their_system = "SciPy", peer("scipy.sparse.linalg"), (host, host_b)
    else:
        name, linalg = "CuPy", peer("cupyx.scipy.sparse.linalg")
        their_system = (peer("cupyx.scipy.sparse").csr_matrix(host), cupy.asarray(host_b))
    results: dict[str, Any] = {}

    def ours() -> None:
        results["pyocl"] = solvers.cg(matrix, b, rtol=0, maxiter=iterations)

    def theirs() -> None:
        # CuPy's own name for the tolerance depends on its version.
        tolerance = "rtol" if cupy is None or "rtol" in signature(linalg.cg).parameters else "tol"
        results[name] = linalg.cg(*their_system, maxiter=iterations, **{tolerance: 0})
        if cupy is not None:
            cupy.cuda.Device().synchronize()

    seconds = measure(
        {"pyocl": ours, name: theirs},
        rounds=3 if cupy is None else 7,
        calls=iterations,
        pause=BLAS_SPIN_SECONDS if cupy is None else 0,
    )
    result, (expected, their_iterations) = results["pyocl"], results[name]
    expected = expected if cupy is None else expected.get()
    report.row(
        f"CG iteration, {title}",
        seconds,
        against=name,
        size=f"{side}^3",
        correct=result.iterations == their_iterations == iterations
        and bool(np.allclose(result.x.get(), expected, rtol=1e-6, atol=0)),
        iterations=iterations,
    )
    if cupy is not None and side < 100:
        # So short a solve is a third set-up and waits; a longer one shows the iteration alone.
        iterations *= 2
        longer = measure({"pyocl": ours, name: theirs}, rounds=7, calls=iterations // 2)
        further = {who: longer[who] - seconds[who] for who in seconds}
        is_whole = results["pyocl"].iterations == results[name][1] == iterations
        report.row(
            "CG iteration, small, after the first 100", further, against=name, correct=is_whole
        )
