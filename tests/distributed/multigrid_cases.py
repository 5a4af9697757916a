"""Multigrid and local preconditioners on distributed matrices."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from harness import thorough, uneven, widest_real

import pyocl as cl
from pyocl import distributed, solvers
from pyocl.distributed import _multigrid

SIDE = 40
N = SIDE**2


def laplacian(ends=2.0, side=SIDE):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side)).tolil()
    line[0, 0] = line[-1, -1] = ends
    return sp.kronsum(line, line).tocsr()


def spread(comm, whole, block_size=1):
    part = whole[uneven(whole.shape[0], comm.size, block_size).rows(comm.rank)]
    real = widest_real(comm)
    make = distributed.matrix if sp.issparse(whole) else distributed.vector
    return make(part.astype(np.result_type(real, "F") if whole.dtype.kind == "c" else real), comm)


def iterations(comm, host, make, method=solvers.cg, block_size=1):
    """Solve, and check the residual on the host."""
    b = host @ np.random.default_rng(0).random(host.shape[0])
    A, rtol = spread(comm, host, block_size), 1e-8 if widest_real(comm) == "float64" else 1e-4
    # So that this small problem has two levels that are spread over the ranks.
    with mock.patch.object(_multigrid, "MIN_ROWS_PER_RANK", 40):
        result = method(A, spread(comm, b, block_size), rtol=rtol, M=make(A), maxiter=300)
    x = np.concatenate(comm.allgather(result.x.local.get()))
    assert result.converged and np.linalg.norm(b - host @ x) <= 2 * rtol * np.linalg.norm(b)
    return result.iterations


def alone(comm, host, method=solvers.cg, **options):
    with cl.use(distributed.queue(comm)):
        real = widest_real(comm)
        A = host.astype(np.result_type(real, "F") if host.dtype.kind == "c" else real)
        b = (host @ np.random.default_rng(0).random(host.shape[0])).astype(A.dtype)
        rtol = 1e-8 if real == "float64" else 1e-4
        return method(A, b, rtol=rtol, M=solvers.AMG(A, **options)).iterations


def case_iterations_stay_flat(comm):
    assert iterations(comm, laplacian(), lambda A: "amg") <= 1.5 * alone(comm, laplacian())


def case_any_local_preconditioner(comm):
    def exact(A):
        block = A.local_block().to_scipy().tocsc()
        return distributed.LocalPreconditioner(A, sp.linalg.splu(block) if block.nnz else None)

    def named(name):
        return lambda A: distributed.LocalPreconditioner(A, name)

    host = laplacian(side=10)
    plain = iterations(comm, host, named("jacobi"))
    assert iterations(comm, host, exact) < plain
    assert iterations(comm, host, named("ilu")) == iterations(comm, host, lambda A: "ilu") < plain
    with pytest.raises(cl.ArgumentError, match="must be a distributed matrix"):
        distributed.LocalPreconditioner(laplacian().astype("f"), "ilu")


@thorough
def case_other_kinds_of_matrix(comm):
    wind = sp.kronsum(
        sp.diags_array([-0.4, 0.4], offsets=[-1, 1], shape=(SIDE, SIDE)), sp.eye(SIDE)
    )
    for host, method in (
        (laplacian(ends=1.0), solvers.cg),
        ((laplacian() + wind - sp.eye(N)).tocsr(), solvers.gmres),
        ((1 + 0.2j) * laplacian(), solvers.gmres),
        (sp.diags_array(1.0 + np.arange(N)).tocsr(), solvers.cg),
    ):
        counts = iterations(comm, host, solvers.AMG, method), alone(comm, host, method)
        assert counts[0] <= 1.5 * counts[1] + 1, counts


@thorough
def case_a_near_nullspace_of_several_vectors(comm):
    host = sp.kron(laplacian(), [[2.0, 1.0], [1.0, 2.0]]).tocsr()
    vectors = np.tile(np.eye(2), (N, 1)) * (1 + np.arange(2 * N) / N)[:, None]

    def make(A):
        return solvers.AMG(A, vectors[A.partition.rows(comm.rank)], block_size=2)

    serial = alone(comm, host, near_nullspace=vectors, block_size=2)
    assert iterations(comm, host, make, block_size=2) <= 1.5 * serial


@thorough
def case_refresh_follows_new_values(comm):
    A, b = spread(comm, laplacian()), spread(comm, np.ones(N))
    M = solvers.AMG(A)
    before = (M @ b).local.get()
    A.set_values(4 * A.local_rows())
    M.refresh()
    np.testing.assert_allclose((M @ b).local.get(), before / 4, rtol=1e-4)
    assert "on every rank" in str(M)


@thorough
def case_a_zero_on_one_ranks_diagonal_is_raised_on_all(comm):
    host = laplacian().tolil()
    host[N - 2, N - 2] = 0
    with pytest.raises(cl.InvalidValue, match=f"in row {N - 2} that is zero"):
        solvers.AMG(spread(comm, host.tocsr()))


@thorough
def case_gmres_converges_with_a_single_precision_cycle_on_each_rank(comm):
    def make(A):
        return distributed.LocalPreconditioner(A, "amg")

    assert iterations(comm, laplacian(), make, solvers.gmres) < 60
