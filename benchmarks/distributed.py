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
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import blas, solvers, sparse

from .harness import Report, close, peer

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
    device = cl.current_queue().device
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if not (launcher and find_spec("mpi4py") and device.has_fp64):
        report.skip("distributed", "needs mpi4py, mpiexec and a device with double precision")
        return
    with job(launcher, 1) as one, job(launcher, 2) as two:
        _, traffic = one("traffic"), two("traffic")
        turns = {"local": (one, "local"), "1 rank": (one, "ranks"), "2 ranks": (two, "ranks")}
        rounds = [
            {name: ask(order) for name, (ask, order) in turns.items()} for _ in range(1 + ROUNDS)
        ]
    last = rounds[-1]
    for name, target in (("1 rank", 1.1), ("2 ranks", 1.25 if device.is_cpu else None)):
        report.row(
            f"cg iteration, Poisson {SIDE}^3, {name}",
            {
                who: statistics.median(each[who]["seconds"] for each in rounds[1:]) / ITERATIONS
                for who in (name, "local")
            },
            subject=name,
            against="local",
            max_cost=target,
            correct=last[name]["iterations"] == last["local"]["iterations"] == ITERATIONS
            and close(last[name]["figures"], last["local"]["figures"], rtol=1e-6),
            compute_units=f"{last[name]['units']} per rank, {last['local']['units']} local",
        )
    small, large = traffic[str(SMALL_SIDE)], traffic[str(SIDE)]
    report.row(
        "bytes that 2 ranks send in a product",
        {},
        correct=(small, large) == tuple(2 * 8 * side**2 for side in (SMALL_SIDE, SIDE)),
        **{f"at {SMALL_SIDE}^3": small, f"at {SIDE}^3": large},
        growth=f"{large / small:.1f}x for {(SIDE / SMALL_SIDE) ** 3:.0f}x the unknowns",
    )


@contextlib.contextmanager
def job(launcher: str, ranks: int) -> Iterator[Ask]:
    """Start `serve` on so many ranks, and give a function that has it carry out an order."""
    with subprocess.Popen(
        [launcher, "-n", str(ranks), sys.executable, "-m", "mpi4py", "-m", __name__],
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
    """Return some rows of the seven-point stencil on a cube, as CSR arrays."""
    numbers = np.arange(rows.start, rows.stop, dtype=np.int32)
    steps = np.array([side**2, side, 1], np.int32)
    places = numbers[:, None] // steps % side
    present = np.hstack([places > 0, np.ones((len(numbers), 1), bool), places[:, ::-1] < side - 1])
    indices = (numbers[:, None] + np.r_[-steps, np.int32(0), steps[::-1]])[present]
    data = np.broadcast_to([-1.0, -1, -1, 6, -1, -1, -1], present.shape)[present]
    return data, indices, np.append(0, present.sum(axis=1).cumsum())


def serve() -> None:
    """Carry out the orders on rank 0's standard input."""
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
    while (order := next_order(comm)) not in ("stop", ""):
        answer = traffic if order == "traffic" else timed_solve(comm, *systems[order])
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
