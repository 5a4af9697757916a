"""Solve Poisson's equation on the unit square, with the rows spread over MPI ranks.

    mpiexec -n 4 python -m mpi4py poisson_mpi.py

It also runs as one plain process. No rank ever holds the whole matrix or solution.
"""

import numpy as np
import scipy.sparse
from mpi4py import MPI

from pyocl import blas, distributed, solvers

SIDE = 16  # interior grid points in each direction
H = 1 / (SIDE + 1)

comm = MPI.COMM_WORLD
dtype = np.float64 if distributed.queue(comm).device.has_fp64 else np.float32

# Each rank takes whole lines of the grid, and builds only their rows.
mine = distributed.Partition.even(SIDE**2, comm.size, block_size=SIDE).rows(comm.rank)
i, j = np.divmod(np.arange(mine.start, mine.stop), SIDE)
near_i, near_j = i[:, None] + [0, -1, 1, 0, 0], j[:, None] + [0, 0, 0, -1, 1]
inside = (near_i >= 0) & (near_i < SIDE) & (near_j >= 0) & (near_j < SIDE)
rows, neighbours = np.nonzero(inside)
columns = (near_i * SIDE + near_j)[inside]  # global numbers
values = np.where(neighbours == 0, 4, -1) / H**2
local_rows = scipy.sparse.csr_array((values, (rows, columns)), shape=(i.size, SIDE**2))
A = distributed.matrix(local_rows, comm, dtype=dtype)

# The five-point stencil is exact for this solution, so the error is the solver's alone.
x, y = (i + 1) * H, (j + 1) * H
exact = distributed.vector((x * (1 - x) * y * (1 - y)).astype(dtype), comm)
b = distributed.vector((2 * (x * (1 - x) + y * (1 - y))).astype(dtype), comm)

result = solvers.cg(A, b, rtol=1e-4, M="jacobi")

difference = result.x.copy()
blas.axpy(-1, exact, difference)
error = float(blas.nrm2(difference)) / float(blas.nrm2(exact))
if comm.rank == 0:
    print(f"{result.reason} after {result.iterations} iterations, with an error of {error:.1e}")
assert result.converged and error < 1e-3
