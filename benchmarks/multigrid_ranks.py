"""How multigrid's iterations grow from one rank to eight, each with a slab of the grid."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl import solvers

from .distributed import answer_orders, job
from .harness import Report, peer, require
from .matrices import diffusion
from .multigrid import PROBLEMS, RTOL

UNKNOWNS = 64**3


def run(report: Report) -> None:
    require("mpi4py", "scipy")
    found = {}
    for ranks in (1, 8):
        with job(__name__, ranks) as ask:
            found[ranks] = {name: ask(name) for name in PROBLEMS}
    for name in PROBLEMS:
        one, eight = found[1][name], found[8][name]
        report.amount(
            f"{name}, iterations on 8 ranks over 1",
            eight["iterations"] / one["iterations"],
            "times",
            size=f"{UNKNOWNS:,}: {eight['iterations']} and {one['iterations']}",
            correct=max(one["residual"], eight["residual"]) <= 1.01 * RTOL,
        )


def solve(name: str) -> dict[str, Any]:
    distributed, comm = peer("pyocl.distributed"), peer("mpi4py.MPI").COMM_WORLD
    dimensions, contrast = PROBLEMS[name]
    host = diffusion((round(UNKNOWNS ** (1 / dimensions)),) * dimensions, contrast)
    b = np.random.default_rng(1).random(UNKNOWNS)
    mine = distributed.Partition.even(UNKNOWNS, comm.size).rows(comm.rank)
    result = solvers.cg(distributed.matrix(host[mine]), b[mine], rtol=RTOL, M="amg")
    x = np.concatenate(comm.allgather(result.x.local.get()))
    residual = np.linalg.norm(b - host @ x) / np.linalg.norm(b)
    return {"iterations": result.iterations, "residual": float(residual)}


if __name__ == "__main__":
    answer_orders(solve)
