"""One level of smoothed aggregation, checked on the host."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

import pyocl.array as xp
from pyocl import UnsupportedError
from pyocl._runtime import stream_for
from pyocl.solvers._multigrid.aggregation import aggregate
from pyocl.solvers._multigrid.prolongator import FIRST_THRESHOLD, Coarsening
from pyocl.solvers._multigrid.strength import MAX_WIDTH, measured
from pyocl.sparse._formats import Rows


@pytest.fixture
def side(small):
    return 7 if small else 24


def chain(n):
    return scipy.sparse.diags_array([np.ones(n - 1)] * 2, offsets=[-1, 1])


def grid(n, across=1.0):
    """The weights of a square grid's edges, which are 1 along its rows."""
    eye = scipy.sparse.eye_array(n)
    return (scipy.sparse.kron(eye, chain(n)) + across * scipy.sparse.kron(chain(n), eye)).tocsr()


def laplacian(weights):
    return scipy.sparse.csr_array(scipy.sparse.diags_array(weights.sum(1)) - weights)


def on_device(a, dtype="float32", index="int32"):
    a = scipy.sparse.csr_array(a).astype(dtype)
    a.eliminate_zeros()
    a.sort_indices()
    arrays = (a.data, a.indices.astype(index), a.indptr.astype(index))
    return Rows(*map(xp.asarray, arrays), a.shape)


def on_host(rows):
    a = scipy.sparse.csr_array(tuple(each.get() for each in rows[:3]), rows.shape)
    assert a.has_canonical_format
    return a


def aggregates_of(a):
    found, count = aggregate(measured(on_device(a)), FIRST_THRESHOLD)
    found = found.get()
    assert_array_equal(np.unique(found[found >= 0]), np.arange(count))
    return found


def with_constants(a):
    return Coarsening(on_device(a), xp.ones((a.shape[0], 1), "float32"), 1, 0)


def test_aggregates_are_connected_and_cover_a_grid(side):
    edges = grid(side).tocoo()
    found = aggregates_of(laplacian(edges))
    sizes = np.bincount(found)
    assert sizes.min() >= 3
    assert sizes.max() <= 13
    edges.data *= found[edges.row] == found[edges.col]
    edges.eliminate_zeros()
    assert connected_components(edges)[0] == len(sizes)


def test_aggregates_ignore_the_sign_and_the_scale_of_rows(side):
    a = laplacian(grid(side))
    scales = (-2.0) ** np.random.default_rng(0).integers(-30, 30, side**2)
    assert_array_equal(aggregates_of(scipy.sparse.diags_array(scales) @ a), aggregates_of(a))


@pytest.mark.parametrize("is_bilinear", [False, True])
def test_anisotropy_coarsens_along_lines_without_fill(side, is_bilinear):
    a = laplacian(grid(side, across=1e-3))
    if is_bilinear:  # has positive entries across the lines
        mass = chain(side) + 4 * scipy.sparse.eye_array(side)
        a = scipy.sparse.kron(mass, laplacian(chain(side))).tocsr()
    p = on_host(with_constants(a).prolongator)
    entries = p.tocoo()
    assert len(set(zip(entries.col, entries.row // side, strict=True))) == p.shape[1]
    assert_allclose(p.sum(1), 1, 1e-5)


def test_no_aggregate_joins_two_stiff_regions(side):
    """The line between them has only weak links, and must still be covered."""
    region = np.sign(np.arange(side**2) % side - side // 2)
    edges = grid(side).tocoo()
    edges.data[(region[edges.row] == 0) & (region[edges.col] == 0)] = 1e-3
    edges.data[(region[edges.row] != 0) & (region[edges.col] != 0)] = 1e4
    found = aggregates_of(laplacian(edges))
    assert found.min() == 0
    assert not set(found[region < 0]) & set(found[region > 0])


def test_a_flow_in_one_direction_is_coarsened(side):
    found = aggregates_of(laplacian(scipy.sparse.tril(grid(side)).tocsr()))
    assert set(np.flatnonzero(found < 0)) <= {0, 1, side}  # the source, and what only it feeds
    assert found.max() < side**2 / 2


def test_penalised_rows_get_no_aggregate(side):
    is_fixed = np.arange(side**2) < side
    p = on_host(
        with_constants(
            laplacian(grid(side)) + scipy.sparse.diags_array(1e30 * is_fixed)
        ).prolongator
    )
    assert_array_equal(np.diff(p.indptr) == 0, is_fixed)
    assert_allclose(p.sum(1)[2 * side :], 1, 1e-5)
    assert (p.sum(1)[side : 2 * side] < 0.9).all()


def test_a_diagonal_matrix_has_no_coarse_level():
    coarsening = with_constants(scipy.sparse.eye_array(9))
    assert coarsening.prolongator.shape == (9, 0)
    assert coarsening.nullspace.shape == (0, 1)


def test_a_dense_row_does_not_fill_the_prolongator(small):
    n = 300 if small else 2000
    hub = np.full((1, n), 1e-4)
    a = laplacian(scipy.sparse.block_array([[chain(n), hub.T], [hub, None]]))
    if not small and stream_for(None).traits.max_loop_steps < n * MAX_WIDTH:
        with pytest.raises(UnsupportedError, match="use another device"):
            with_constants(a)
        return
    p = on_host(with_constants(a).prolongator)
    assert np.diff(p.indptr).max() == MAX_WIDTH
    assert_allclose(p.sum(1), 1, 1e-3)


def test_refresh_follows_the_values(side):
    edges = grid(side)
    coarsening = with_constants(laplacian(edges))
    before = on_host(coarsening.prolongator)
    edges.data *= np.random.default_rng(0).uniform(0.5, 2, edges.nnz)
    a = laplacian(edges)
    coarsening.refresh(on_device(a))
    tentative = np.eye(before.shape[1])[aggregates_of(laplacian(grid(side)))]
    expected = tentative - 0.8 / a.diagonal()[:, None] * (a @ tentative)
    assert_allclose(on_host(coarsening.prolongator).toarray(), expected, atol=1e-6)
    coarsening.refresh(on_device(laplacian(grid(side))))
    assert_array_equal(coarsening.prolongator.data.get(), before.data)


def test_smoothing_with_the_adjoint_of_scaled_rows_keeps_the_constants(side):
    scales = scipy.sparse.diags_array(np.random.default_rng(0).uniform(1, 10, side**2))
    a = scales @ laplacian(grid(side))
    coarsening = with_constants(a)
    coarsening.refresh(on_device(a.T), is_adjoint=True)
    assert_allclose(on_host(coarsening.prolongator).sum(1), 1, 1e-5)


def truss(n, across):
    """The stiffness of a braced grid of springs, and its rigid motions."""
    edges = scipy.sparse.triu(
        grid(n, across) + across * scipy.sparse.kron(chain(n), chain(n))
    ).tocoo()
    y, x = np.divmod(np.arange(n * n), n)
    strain = np.zeros((edges.nnz, n * n, 2))
    along = np.stack([x[edges.col] - x[edges.row], y[edges.col] - y[edges.row]], 1)
    springs = np.arange(edges.nnz)
    strain[springs, edges.row], strain[springs, edges.col] = -along, along
    strain = scipy.sparse.csr_array(strain.reshape(edges.nnz, -1))
    motions = np.stack([np.stack([x**0, 0 * x, -y], 1), np.stack([0 * x, x**0, x], 1)], 1)
    return strain.T @ scipy.sparse.diags_array(edges.data) @ strain, motions.reshape(-1, 3)


def check_motions(a, motions, dtype="float32", index="int32"):
    """Return the coarsening, if it reproduces the null space, whose columns it may scale."""
    coarsening = Coarsening(on_device(a, dtype, index), xp.asarray(motions.astype(dtype)), 2, 0)
    found = on_host(coarsening.prolongator) @ coarsening.nullspace.get()
    assert_allclose(found, motions / abs(motions).max(0), atol=200 * np.finfo(dtype).eps)
    return coarsening


def test_rigid_motions_are_reproduced(side):
    coarsening = check_motions(*truss(side, 1))
    assert coarsening.block_size == 3
    assert coarsening.prolongator.shape[1] < side**2 / 2


def test_dependent_vectors_give_zero_columns(side):
    a, motions = truss(side, 1)
    motions[:, 1] = 3 * motions[:, 0]
    p = on_host(check_motions(a, motions).prolongator)
    assert_array_equal(abs(p).sum(0) == 0, np.arange(p.shape[1]) % 3 == 1)


def test_weak_blocks_are_filtered_and_keep_the_motions(side):
    p = on_host(check_motions(*truss(side, 1e-2)).prolongator)
    assert np.diff(p.indptr).max() == 2 * 3


@pytest.mark.thorough
@pytest.mark.parametrize(("dtype", "index"), [("complex128", "int32"), ("float64", "int64")])
def test_wide_types(side, dtype, index, either_path):
    a, motions = truss(side, 1)
    if dtype == "complex128":
        phases = scipy.sparse.diags_array(np.exp(1j * np.arange(a.shape[0])))
        a, motions = phases @ a @ phases.conj(), phases @ motions
    check_motions(a, motions, dtype, index)
