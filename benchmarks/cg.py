"""An iteration of conjugate gradients on Poisson problems, beside SciPy or CuPy.

Each contender runs a whole solve with a fixed number of iterations, set-up included.
"""

from __future__ import annotations

from inspect import signature
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import BLAS_SPIN_SECONDS, Report, cupy_for, measure, peer

# About what the smallest problem needs to converge.
ITERATIONS = 100
CPU_TARGETS = {32: None, 128: 1.8}
GPU_TARGETS = {32: 8.0, 192: 2.0}


def run(report: Report) -> None:
    device = cl.current_queue().device
    if peer("scipy") is None or not device.has_fp64:
        report.skip("cg", "needs SciPy and a device with double precision")
        return
    cupy = cupy_for(device)
    for side, target in (CPU_TARGETS if cupy is None else GPU_TARGETS).items():
        compare(report, side, cupy, target if cupy or device.is_cpu else None)


def poisson(side: int) -> Any:
    """Return the seven-point stencil on a cube, built straight into CSR arrays."""
    rows = np.arange(side**3, dtype=np.int32)
    stencils = np.ones((side, side, side, 7), bool)
    stencils[0, :, :, 0] = stencils[:, 0, :, 1] = stencils[:, :, 0, 2] = False
    stencils[-1, :, :, 6] = stencils[:, -1, :, 5] = stencils[:, :, -1, 4] = False
    present = stencils.reshape(-1, 7)
    offsets = np.array([-(side**2), -side, -1, 0, 1, side, side**2], np.int32)
    indices = (rows[:, None] + offsets)[present]
    data = np.broadcast_to([-1.0, -1, -1, 6, -1, -1, -1], present.shape)[present]
    indptr = np.zeros(side**3 + 1, np.int32)
    np.cumsum(present.sum(axis=1, dtype=np.int32), out=indptr[1:])
    return peer("scipy.sparse").csr_matrix((data, indices, indptr), shape=(side**3, side**3))


def compare(report: Report, side: int, cupy: Any, target: float | None) -> None:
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
        f"cg iteration, Poisson {side}^3",
        seconds,
        against=name,
        min_speedup=target,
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
        report.row("each iteration after the first 100", further, against=name, correct=is_whole)
