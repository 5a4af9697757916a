"""Time to solution with multigrid, beside PyAMG and hypre on a CPU, and Jacobi on a GPU."""

from __future__ import annotations

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

from .distributed import LAUNCHER_SETTINGS
from .harness import BLAS_SPIN_SECONDS, Report, batch, measure, peer, require
from .matrices import diffusion

RTOL = 1e-8
# The dimensions, and the largest coefficient over the smallest.
PROBLEMS = {"Poisson 3-D": (3, 1.0), "jumps 3-D": (3, 1e4), "Poisson 2-D": (2, 1.0)}
GROWTH = 30


def run(report: Report) -> None:
    require("scipy")
    for name, (dimensions, contrast) in PROBLEMS.items():
        if report.is_cpu or dimensions == 3:
            unknowns = 100**3 if report.is_cpu else 160**3
            large, small = (
                diffusion((round(count ** (1 / dimensions)),) * dimensions, contrast)
                for count in (unknowns, unknowns / GROWTH)
            )
            compare(report, name, large, small)


def right_side(host: Any) -> Any:
    return np.random.default_rng(1).random(host.shape[0])


def solves(host: Any, result: Any) -> bool:
    b = right_side(host)
    return bool(np.linalg.norm(b - host @ result.x.get()) <= 1.01 * RTOL * np.linalg.norm(b))


def hypre_seconds(environment: Path, host: Any) -> float:
    """Return hypre's time for the set-up and the solve, on two ranks of one thread each."""
    script, programs = Path(__file__).parent / "harness" / "hypre_ranks.py", environment / "bin"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "system.npz")
        np.savez(path, indptr=host.indptr, indices=host.indices, data=host.data, b=right_side(host))
        command = [programs / "mpiexec", "-n", "2", programs / "python", "-I", script, path, RTOL]
        variables = LAUNCHER_SETTINGS | os.environ | {"OMP_NUM_THREADS": "1"}
        output = subprocess.check_output([*map(str, command)], env=variables)
    seconds, residual = map(float, output.split())
    if residual > 2 * RTOL:
        raise RuntimeError(f"hypre stopped at a residual of {residual:.1e}")
    return seconds


def compare(report: Report, name: str, host: Any, smaller: Any) -> None:
    queue, size, host_b = cl.current_queue(), f"{host.shape[0]:,}", right_side(host)
    A, b = sparse.asmatrix(host), cl.asarray(host_b)
    contenders: dict[str, Any] = {"pyocl": partial(solvers.cg, A, b, rtol=RTOL, M="amg")}
    if not report.is_cpu:
        contenders["Jacobi"] = partial(solvers.cg, A, b, rtol=RTOL, M="jacobi")
    elif pyamg := peer("pyamg"):
        contenders["PyAMG"] = lambda: pyamg.smoothed_aggregation_solver(host).solve(
            host_b, tol=RTOL, accel="cg"
        )
    timed = partial(measure, rounds=3, pause=BLAS_SPIN_SECONDS if report.is_cpu else 0)
    seconds = timed(contenders, rounds=3 if report.full or not report.is_cpu else 1)
    if report.hypre and report.is_cpu:
        seconds["hypre"] = hypre_seconds(report.hypre, host)

    before = cl.memory_pool().in_use
    cl.memory_pool().reset_peak()
    M = solvers.AMG(A)
    queue.finish()
    held, peak = cl.memory_pool().in_use - before, cl.memory_pool().peak - before
    result = solvers.cg(A, b, rtol=RTOL, M=M)
    correct = solves(host, result)
    report.row(f"{name}, set-up and solve", seconds, correct=correct, size=size)
    amount = partial(report.amount, correct=correct, size=size)
    amount(f"{name}, iterations", result.iterations, "iterations")
    few = solvers.cg(smaller, right_side(smaller), rtol=RTOL, M="amg")
    growth = result.iterations / few.iterations
    amount(f"{name}, growth of iterations", growth, "times", correct=solves(smaller, few))
    csr_bytes = host.data.nbytes + host.indices.nbytes + host.indptr.nbytes
    for what, nbytes in (("memory", held), ("peak memory", peak)):
        stored = round(nbytes / A.nbytes, 2)
        amount(f"{name}, {what}", nbytes / csr_bytes, "times CSR", times_stored=stored)

    A.set_values(2 * host.data, order="csr")
    seconds = timed(
        {
            "pyocl": batch(M.refresh, 1, queue.finish),
            "a set-up": batch(partial(solvers.AMG, A), 1, queue.finish),
        }
    )
    again = solvers.cg(A, b, rtol=RTOL, M=M)
    correct = solves(2 * host, again) and again.iterations <= result.iterations + 1
    report.row(f"{name}, refresh", seconds, correct=correct, size=size)
