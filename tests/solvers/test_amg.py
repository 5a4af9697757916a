"""The multigrid preconditioner, judged by true residuals and iteration counts."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import solvers, sparse
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers import AMG
from pyocl.solvers._multigrid import galerkin

thorough = pytest.mark.thorough


@pytest.fixture
def double(device):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")


@pytest.fixture
def side(small, monkeypatch):
    """That of a grid with three levels, or on a simulator two."""
    monkeypatch.setattr(galerkin, "MAX_DENSE_ROWS", 30)
    return 7 if small else 32


def differences(side):
    """From the nodes of a square grid to its edges."""
    line, same = scipy.sparse.diags([-1.0, 1], [0, 1], (side - 1, side)), scipy.sparse.eye(side)
    return scipy.sparse.vstack([scipy.sparse.kron(line, same), scipy.sparse.kron(same, line)])


def neumann(side, contrast=1):
    edges = differences(side)
    weights = contrast ** np.random.default_rng(0).random(edges.shape[0])
    return scipy.sparse.csr_array(edges.T @ scipy.sparse.diags(weights) @ edges)


def poisson(side, contrast=1, wall=1.0):
    """Held at one side."""
    held = scipy.sparse.diags(wall * (np.arange(side**2) < side))
    return scipy.sparse.csr_array(neumann(side, contrast) + held)


def random(host, seed=0):
    return np.random.default_rng(seed).normal(size=host.shape[0]).astype(host.dtype)


def iterations(host, M="amg", solver=solvers.cg, b=None, rtol=None):
    """Solve, check the true residual, and return the count."""
    rtol = rtol or (1e-8 if np.finfo(host.dtype).bits == 64 else 1e-3)
    b = random(host) if b is None else b
    result = solver(sparse.asmatrix(host, format="csr"), b, M=M, rtol=rtol, maxiter=100)
    assert result.converged, result
    unit = abs(b).max()
    residual = (b - host.astype(complex) @ result.x.get()) / unit
    assert np.linalg.norm(residual) <= 1.5 * rtol * np.linalg.norm(b / unit)
    return result.iterations


def test_few_iterations_and_the_same_bits(side):
    host = poisson(side).astype("float32")
    M, again, b = AMG(host), AMG(host), random(host)
    assert iterations(host, M) <= 10
    assert_array_equal((M @ b).get(), (again @ b).get())
    lines = str(M).splitlines()
    assert lines[2].split()[:3] == ["0", f"{side**2:,}", f"{host.nnz:,}"]
    assert "inverse" in lines[-2]


@thorough
def test_cycle_is_symmetric_and_allocates_nothing(side, queue):
    host = poisson(side, 10).astype("float32")
    M, u, v = AMG(host), random(host, 1), random(host, 2)
    x, out = cl.asarray(u), cl.asarray(v)
    step = M.bind_apply(x, out)
    queue.finish()
    cl.memory_pool().reset_peak()
    before = cl.memory_pool().peak
    step()
    assert cl.memory_pool().peak == before
    image = out.get()
    assert abs(v @ image - u @ (M @ v).get()) < 1e-4 * (u @ image)


@thorough
def test_refresh_follows_new_values(side):
    host = poisson(side).astype("float32")
    A, b = sparse.asmatrix(host), random(host)
    M, x, out = AMG(A), cl.asarray(b), cl.asarray(b)
    step, first = M.bind_apply(x, out), (M @ b).get()
    changed = (1000 * poisson(side, 3)).astype("float32")
    A.set_values(changed)
    M.refresh()
    assert iterations(changed, M) <= 10
    A.set_values(4 * host)
    M.refresh()
    step()
    assert_allclose(4 * out.get(), first, atol=1e-3 * abs(first).max())
    A.set_values(0 * host)
    with pytest.raises(InvalidValue, match=r"refresh.*row 0"):
        M.refresh()
    assert_array_equal((M @ b).get(), out.get())


@thorough
def test_refresh_renews_a_smoother_that_the_eigenvalues_outgrow(side):
    host, same = poisson(side).astype("float32"), scipy.sparse.eye(side**2, dtype="float32")
    A = sparse.asmatrix(host + 20 * same, format="csr")
    M, smoothers = AMG(A), []
    for values in (host + 20 * same, host, 2 * host):
        A.set_values(values)
        M.refresh()
        smoothers.append(M._hierarchy.levels[0].smoother)
    assert smoothers[0] != smoothers[1] is smoothers[2]
    assert iterations(2 * host, M) <= 10


@thorough
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 0), (0, 1)])
def test_scaled_rows_or_columns(rows, columns, side, double):
    def scaled(seed):
        factors = 1e4 ** np.random.default_rng(seed).random(side**2)
        left, right = (scipy.sparse.diags(factors**power) for power in (rows, columns))
        return scipy.sparse.csr_array(left @ poisson(side) @ right)

    solver = solvers.cg if rows == columns else solvers.gmres
    A = sparse.asmatrix(scaled(0), format="csr")
    M = AMG(A)
    assert iterations(scaled(0), M, solver) <= 25
    A.set_values(scaled(1))
    M.refresh()
    assert iterations(scaled(1), M, solver) <= 25
    A.set_values(poisson(side))
    M = AMG(A)
    A.set_values(scaled(1))
    M.refresh()
    assert iterations(scaled(1), M, solver) <= 25


@thorough
def test_singular_matrices(side):
    pair = scipy.sparse.csr_array([[0.3, -0.3], [-0.3, 0.3]])
    host = scipy.sparse.block_diag([neumann(side, 3), pair], "csr").astype("float32")
    assert iterations(host, b=host @ random(host)) <= 10


@thorough
def test_convection(side):
    """A whirl, upwinded. It is reached by a refresh too, from a matrix that is symmetric."""
    edges, (y, x) = differences(side), np.divmod(np.arange(side**2), side) - np.float64(side / 2)
    flux = 300 / side * (abs(edges) @ np.column_stack([x, -y]))
    flux = np.concatenate([flux[: len(flux) // 2, 0], flux[len(flux) // 2 :, 1]])
    downwind = scipy.sparse.diags(flux) @ (scipy.sparse.diags(flux) @ edges > 0)
    host = (poisson(side) + downwind.T @ edges + scipy.sparse.eye(side**2)).astype("float32")
    assert iterations(host, solver=solvers.bicgstab) <= 10
    A = sparse.asmatrix(poisson(side).astype("float32"))
    M = AMG(A)
    A.set_values(host)
    M.refresh()
    assert iterations(host, M, solvers.bicgstab) <= 10


@pytest.mark.parametrize("size", [0, 1, 5, 50])
def test_diagonal_and_tiny_matrices(size, side):
    values = np.arange(1, size + 1, dtype="float32") * (-1) ** np.arange(size, dtype="float32")
    host = scipy.sparse.csr_array(np.diag(values))
    ratios = (AMG(host) @ values).get()
    assert_allclose(ratios, ratios[:1].repeat(size), rtol=1e-5)
    assert (abs(ratios - 1) < 0.5).all()


def test_bad_input():
    host = poisson(3).astype("float32")
    for value, message in [(0, "in row 4 that is zero"), (np.nan, "row 4 of 'A' holds nan")]:
        bad = host.copy()
        bad[4, 4] = value
        with pytest.raises(InvalidValue, match=message):
            AMG(bad)
    for options, error, message in [
        ({"near_nullspace": np.ones((2, 9))}, InvalidValue, r"needs \(9, k\)"),
        ({"near_nullspace": np.zeros(9)}, InvalidValue, "not all zero"),
        ({"near_nullspace": np.full(9, np.inf)}, InvalidValue, "finite"),
        ({"near_nullspace": np.full(9, 1j)}, ArgumentError, "real numbers"),
        ({"block_size": 2}, InvalidValue, "does not divide"),
        ({"block_size": 1.5}, ArgumentError, "integer"),
    ]:
        with pytest.raises(error, match=message):
            AMG(host, **options)
    with pytest.raises(ArgumentError, match="sparse matrix"):
        AMG(host.toarray())
    with pytest.raises(ArgumentError, match="asmatrix"):
        AMG(host).refresh()


@thorough
@pytest.mark.parametrize(("scale", "b_scale"), [(1, 1), (-1e-150, 1), (1e100, 1e-100)])
def test_single_precision_cycle_at_any_scale(scale, b_scale, side, double):
    host = poisson(side, 3)
    M, b = AMG(scale * host), random(host)
    assert "cycle in float32" in str(M)
    expected = (AMG(host) @ b).get()
    found = (M @ (b_scale * b)).get() * scale / b_scale
    assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
    assert iterations(host) <= 20


@thorough
@pytest.mark.parametrize(
    ("wall", "cycle"), [(1e30, "float32"), (1e200, "float64"), (1e-9, "float64")]
)
def test_penalties_and_near_singularity(wall, cycle, side, double):
    host = poisson(side, wall=wall)
    M = AMG(host)
    assert f"cycle in {cycle}" in str(M)
    assert iterations(host, M, rtol=1e-3 if wall < 1 else 1e-8) <= 20


@thorough
def test_rounding_costs_gmres_nothing_and_few_cycles_are_wasted(side, double, monkeypatch):
    host, cycles = poisson(side, wall=1e-3), []
    M = AMG(host)
    assert "cycle in float32" in str(M)
    assert iterations(host, M, solvers.gmres) == iterations(host, M, solvers.fgmres)
    monkeypatch.setattr(M, "_bind", lambda *pair: partial(counted, AMG._bind(M, *pair), cycles))
    assert iterations(host, M) + 2 >= len(cycles)


def counted(step, calls):
    calls.append(step())


@thorough
def test_complex_matrices(side):
    phases = scipy.sparse.diags(np.exp(1j * np.arange(side**2)))
    host = (phases @ poisson(side) @ phases.conj()).astype("complex64")
    assert iterations(host, AMG(host, phases.diagonal())) <= 10


@thorough
def test_rigid_body_modes(side):
    """A truss: the grid's edges and diagonals are bars."""
    nodes = np.arange(side**2).reshape(side, side)
    places = np.column_stack(np.divmod(nodes.ravel(), side)).astype(float)
    pairs = [(nodes[1:], nodes[:-1]), (nodes[:, 1:], nodes[:, :-1])]
    pairs += [(nodes[1:, 1:], nodes[:-1, :-1]), (nodes[1:, :-1], nodes[:-1, 1:])]
    ends = np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    along = places[ends[:, 0]] - places[ends[:, 1]]
    where = np.arange(len(ends)).repeat(4), (2 * ends[:, :, None] + [0, 1]).ravel()
    strain = scipy.sparse.csr_array((np.hstack([along, -along]).ravel(), where))
    held = scipy.sparse.diags(1.0 * (np.arange(2 * side**2) < 2 * side))
    host = (strain.T @ strain + held).astype("float32")
    turn = (places[:, ::-1] * [-1, 1]).ravel()
    modes = np.column_stack([np.tile(np.eye(2), (side**2, 1)), turn])
    assert iterations(host, AMG(host, modes)) <= 10
