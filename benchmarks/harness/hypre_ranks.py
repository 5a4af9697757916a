"""Solve a stored system by CG with hypre's BoomerAMG, and print the seconds and the residual.

petsc4py brings an MPI of its own, so this runs in another environment, and imports none of pyocl.
"""

from __future__ import annotations

import importlib
import statistics
import sys
import time

import numpy as np

# The usual tuning for diffusion: sparse interpolation, and one level of aggressive coarsening.
OPTIONS = {
    "coarsen_type": "HMIS",
    "interp_type": "ext+i",
    "P_max": 4,
    "strong_threshold": 0.25,
    "agg_nl": 1,
}
ROUNDS = 3


def main(path: str, rtol: float) -> None:
    petsc = importlib.import_module("petsc4py.PETSc")
    world = petsc.COMM_WORLD
    with np.load(path) as stored:
        indptr, indices, data, rhs = (stored[name] for name in ("indptr", "indices", "data", "b"))
    first, last = (rhs.size * rank // world.size for rank in (world.rank, world.rank + 1))
    entries = slice(indptr[first], indptr[last])
    rows = indptr[first : last + 1] - indptr[first], indices[entries], data[entries]
    A = petsc.Mat().createAIJ(((last - first, rhs.size),) * 2, csr=rows)
    x, b = A.createVecs()
    b.array[:] = rhs[first:last]
    for name, value in OPTIONS.items():
        petsc.Options()[f"pc_hypre_boomeramg_{name}"] = value

    def solve() -> float:
        cg = petsc.KSP().create()
        cg.setOperators(A)
        cg.setType("cg")
        cg.getPC().setType("hypre")
        cg.setNormType(petsc.KSP.NormType.UNPRECONDITIONED)
        cg.setTolerances(rtol=rtol)
        cg.setFromOptions()
        world.barrier()
        start = time.perf_counter()
        cg.solve(b, x)
        return time.perf_counter() - start

    solve()
    seconds = statistics.median(solve() for _ in range(ROUNDS))
    petsc.Sys.Print(seconds, (b - A @ x).norm() / b.norm())


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
