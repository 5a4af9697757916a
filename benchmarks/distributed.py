"""Conjugate gradients under MPI beside the local solver, and the bytes that a product sends.

Two jobs stay alive side by side, one of one rank and one of two. They take turns to solve, so
that a noisy spell slows all contenders, and sleep in between.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import blas, solvers, sparse

from .harness import Report, Unavailable, close, peer, require
from .matrices import poisson_arrays

SIDE, SMALL_SIDE = 128, 64
ITERATIONS = 30
ROUNDS = 7
ANSWER = "answer: "
IDLE_NAP_SECONDS = 0.01
JOB_SECONDS = 300
# Open MPI would refuse root, and bind a single rank to a single core.
LAUNCHER_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "MPIEXEC_TIMEOUT": str(JOB_SECONDS),
}
Ask = Callable[[str], dict[str, Any]]


def run(report: Report) -> None:
    require("mpi4py")
    with job(__name__, 1) as one, job(__name__, 2) as two:
        _, traffic = one("traffic"), two("traffic")
        turns = {"local": (one, "local"), "1 rank": (one, "ranks"), "2 ranks": (two, "ranks")}
        rounds = [
            {name: ask(order) for name, (ask, order) in turns.items()} for _ in range(1 + ROUNDS)
        ]
    last = rounds[-1]
    for name in ("1 rank", "2 ranks"):
        report.row(
            f"CG iteration, {name}",
            {
                who: statistics.median(each[who]["seconds"] for each in rounds[1:]) / ITERATIONS
                for who in (name, "local")
            },
            subject=name,
            against="local",
            size=f"{SIDE}^3",
            correct=last[name]["iterations"] == last["local"]["iterations"] == ITERATIONS
            and close(last[name]["figures"], last["local"]["figures"], rtol=1e-6),
            compute_units=f"{last[name]['units']} per rank, {last['local']['units']} local",
        )
    small, large = traffic[str(SMALL_SIDE)], traffic[str(SIDE)]
    report.amount(
        "bytes sent for 8 times the rows",
        large / small,
        "times",
        size=f"{SMALL_SIDE}^3 to {SIDE}^3",
        correct=(small, large) == tuple(2 * 8 * side**2 for side in (SMALL_SIDE, SIDE)),
        bytes=[small, large],
    )


@contextlib.contextmanager
def job(module: str, ranks: int) -> Iterator[Ask]:
    """Start a module on so many ranks, and give a function that has it carry out an order."""
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if launcher is None:
        raise Unavailable("mpiexec is not installed")
    with subprocess.Popen(
        [launcher, "-n", str(ranks), sys.executable, "-m", "mpi4py", "-m", module],
        cwd=Path(__file__).parent.parent,
        env=LAUNCHER_SETTINGS | os.environ,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(order: str) -> dict[str, Any]:
            print(order, file=process.stdin, flush=True)
            for line in process.stdout or ():
                if line.startswith(ANSWER):
                    return dict(json.loads(line.removeprefix(ANSWER)))
            raise RuntimeError(f"the job of {ranks} ranks ended before it answered {order!r}")

        try:
            yield ask
            process.communicate("stop\n", timeout=JOB_SECONDS)
        finally:
            process.terminate()


def poisson_rows(side: int, rows: slice) -> tuple[Any, Any, Any]:
    data, indices, indptr = poisson_arrays(side)
    entries = slice(indptr[rows.start], indptr[rows.stop])
    return data[entries], indices[entries], indptr[rows.start : rows.stop + 1] - entries.start


def serve() -> None:
    distributed, comm = peer("pyocl.distributed"), peer("mpi4py.MPI").COMM_WORLD
    traffic = {}
    for side in (SMALL_SIDE, SIDE):
        rows = distributed.Partition.even(side**3, comm.size).rows(comm.rank)
        arrays = poisson_rows(side, rows)
        matrix = distributed.matrix(arrays, comm)
        traffic[side] = comm.allreduce(matrix.bytes_sent)
    host_b = np.random.default_rng(0).random(SIDE**3)
    systems = {"ranks": (matrix, distributed.vector(host_b[rows], comm))}
    if comm.size == 1:
        systems["local"] = sparse.asmatrix(arrays, shape=matrix.shape), cl.asarray(host_b)
    answer_orders(
        lambda order: traffic if order == "traffic" else timed_solve(comm, *systems[order])
    )


def answer_orders(carry_out: Callable[[str], object]) -> None:
    """Carry out the orders on rank 0's standard input."""
    comm = peer("mpi4py.MPI").COMM_WORLD
    while (order := next_order(comm)) not in ("stop", ""):
        answer = carry_out(order)
        if comm.rank == 0:
            print(ANSWER + json.dumps(answer), flush=True)


def next_order(comm: Any) -> str:
    """MPI's own wait would spin on a core that the other job needs."""
    line = sys.stdin.readline().strip() if comm.rank == 0 else ""
    arrived = comm.Ibarrier()
    while not arrived.Test():
        time.sleep(IDLE_NAP_SECONDS)
    return str(comm.bcast(line))


def timed_solve(comm: Any, matrix: Any, b: Any) -> dict[str, Any]:
    comm.Barrier()
    start = time.perf_counter()
    result = solvers.cg(matrix, b, rtol=0, maxiter=ITERATIONS)
    seconds = time.perf_counter() - start
    return {
        "seconds": max(comm.allgather(seconds)),
        "iterations": result.iterations,
        "figures": [result.residual, float(blas.dot(result.x, b))],
        "units": matrix.queue.device.max_compute_units,
    }


if __name__ == "__main__":
    serve()
