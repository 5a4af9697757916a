"""Solve the problem of poisson.py with the rows spread over MPI ranks, and check the solution.

    mpiexec -n 4 python -m mpi4py poisson_mpi.py

It also runs as one plain process. No rank ever holds the whole matrix or solution.
"""

import argparse

import numpy as np
import scipy.sparse
from mpi4py import MPI
from numpy.typing import NDArray

from pyocl import blas, distributed, solvers


def laplacian(side: int, rows: slice) -> scipy.sparse.csr_array:
    """Some rows of the five-point stencil for -Δ, with global column numbers."""
    i, j = np.divmod(np.arange(rows.start, rows.stop), side)
    near_i, near_j = i[:, None] + [0, -1, 1, 0, 0], j[:, None] + [0, 0, 0, -1, 1]
    inside = (near_i >= 0) & (near_i < side) & (near_j >= 0) & (near_j < side)
    local_rows, neighbours = np.nonzero(inside)
    columns = (near_i * side + near_j)[inside]
    values = np.where(neighbours == 0, 4.0, -1.0) * (side + 1) ** 2
    return scipy.sparse.csr_array((values, (local_rows, columns)), shape=(i.size, side**2))


def problem(side: int, rows: slice) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """u and f at some points. The stencil is exact for this u, so any error is the solver's."""
    i, j = np.divmod(np.arange(rows.start, rows.stop), side)
    x, y = (j + 1) / (side + 1), (i + 1) / (side + 1)
    return x**2 * (1 - x) * y * (1 - y), (6 * x - 2) * y * (1 - y) + 2 * x**2 * (1 - x)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--side", type=int, default=16, help="interior points along x and y (16)")
    parser.add_argument("--rtol", type=float, help="the relative residual (1e-8; in float32, 1e-3)")
    parser.add_argument("--preconditioner", choices=["block_jacobi", "chebyshev"], help="(none)")
    options = parser.parse_args()
    if options.side < 2:
        parser.error("--side must be at least 2")

    comm = MPI.COMM_WORLD
    has_fp64 = comm.allreduce(distributed.queue(comm).device.has_fp64, MPI.LAND)
    dtype, rtol = ("float64", 1e-8) if has_fp64 else ("float32", 1e-3)
    rtol = options.rtol or rtol

    # Each rank takes whole lines of the grid, and builds only their rows.
    partition = distributed.Partition.even(options.side**2, comm.size, block_size=options.side)
    mine = partition.rows(comm.rank)
    A = distributed.matrix(laplacian(options.side, mine), comm, dtype=dtype)
    exact, f = (distributed.vector(v.astype(dtype), comm) for v in problem(options.side, mine))
    result = solvers.cg(A, f, rtol=rtol, M=options.preconditioner)

    difference = result.x.copy()
    blas.axpy(-1, exact, difference)
    error = float(blas.nrm2(difference)) / float(blas.nrm2(exact))
    if comm.rank == 0:
        print(f"{A.shape[0]} unknowns in {dtype}, on {comm.size} ranks")
        print(f"{result.reason} after {result.iterations} iterations, with an error of {error:.1e}")
    if not (result.converged and error < 10 * rtol):
        raise SystemExit(f"The solve missed --rtol {rtol:g}")


if __name__ == "__main__":
    main()
