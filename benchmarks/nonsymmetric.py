"""An iteration of BiCGSTAB, GMRES and damped Jacobi on convection-diffusion, beside its peers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .harness import BLAS_SPIN_SECONDS, Report, cupy_for, measure, peer, require
from .matrices import convection_diffusion

RESTART = 30
ITERATIONS = {"bicgstab": 20, "gmres": RESTART, "jacobi": 60}


def run(report: Report) -> None:
    device = cl.current_queue().device
    require("scipy")
    for side in (32, 96 if device.is_cpu else 160):
        compare(report, side, cupy_for(device))


def by_peer(linalg: Any, method: str, matrix: Any, b: Any) -> Any:
    """Take the same steps with SciPy or CuPy. Neither has the Jacobi iteration as a function."""
    if method == "bicgstab":
        return linalg.bicgstab(matrix, b, rtol=0, maxiter=ITERATIONS[method])[0]
    if method == "gmres":
        # SciPy counts cycles, and CuPy rounds its count up to a whole cycle.
        return linalg.gmres(matrix, b, rtol=0, restart=RESTART, maxiter=1)[0]
    x, weights = 0 * b, 1 / matrix.diagonal()
    for _ in range(ITERATIONS[method]):
        x += weights * (b - matrix @ x)
    return x


def compare(report: Report, side: int, cupy: Any) -> None:
    host = convection_diffusion(side)
    host_b = np.random.default_rng(0).random(host.shape[0])
    matrix, b = sparse.asmatrix(host), cl.asarray(host_b)
    peers = {"SciPy": (peer("scipy.sparse.linalg"), host, host_b)}
    if cupy:
        theirs = peer("cupyx.scipy.sparse").csr_matrix(host)
        peers = {"CuPy": (peer("cupyx.scipy.sparse.linalg"), theirs, cupy.asarray(host_b))}
    solutions: dict[str, Any] = {}

    def keep(name: str, solve: Callable[[], Any]) -> None:
        solutions[name] = solve()
        if name == "CuPy":
            cupy.cuda.Device().synchronize()

    for method, count in ITERATIONS.items():
        solves = {"pyocl": partial(getattr(solvers, method), matrix, b, rtol=0, maxiter=count)}
        for name, (linalg, *system) in peers.items():
            if method == "jacobi" or hasattr(linalg, method):
                solves[name] = partial(by_peer, linalg, method, *system)
        solutions.clear()
        seconds = measure(
            {name: partial(keep, name, solve) for name, solve in solves.items()},
            rounds=9 if cupy else 3,
            calls=count,
            pause=0 if cupy else BLAS_SPIN_SECONDS,
        )
        result = solutions.pop("pyocl")
        x = result.x.get()
        residual = np.linalg.norm(host_b - host @ x) / np.linalg.norm(host_b)
        others = (cupy.asnumpy(each) if cupy else each for each in solutions.values())
        report.row(
            f"{method} iteration",
            seconds,
            size=f"{side}^3",
            against="CuPy" if cupy else "SciPy",
            correct=bool(
                result.iterations == count
                and np.isclose(residual, result.residual, rtol=1e-3)
                and all(np.linalg.norm(x - each) <= 1e-3 * np.linalg.norm(x) for each in others)
            ),
        )
