import numpy as np
import pytest
import scipy.sparse as sp

import pyocl as cl
from pyocl import solvers, sparse
from pyocl._runtime import stream_for
from pyocl.solvers._incomplete.schedule import launches


def on_device(matrix, dtype="float32"):
    return sparse.asmatrix(sp.csr_array(matrix), dtype=dtype, format="csr")


def convection(side, peclet):
    """Central differences, with the wind at an angle to the mesh."""
    second = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    first = peclet * sp.diags([-1.0, 1.0], [-1, 1], (side, side))
    return sp.csr_array(sp.kronsum(second + first, second + first / 2))


def scattered(n, dtype="float32"):
    """An unsymmetric pattern with a dense row and column."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(n, n)) + (np.dtype(dtype).kind == "c") * 1j * rng.normal(size=(n, n))
    keep = rng.random((n, n)) < 2 / n
    keep[3] = keep[:, 5] = True
    dense = (dense if np.dtype(dtype).kind == "c" else dense.real) * keep
    return (dense + np.diag(1 + abs(dense).sum(axis=1))).astype(dtype)


def by_definition(dense, x, fill=0):
    n = len(dense)
    pattern = (dense != 0) | np.eye(n, dtype=bool)
    for _ in range(fill):
        pattern = np.tril(pattern) @ np.triu(pattern)
    lu = dense.astype(complex)
    for k in range(n):
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :]) * pattern[k + 1 :, k + 1 :]
    return np.linalg.solve((np.tril(lu, -1) + np.eye(n)) @ np.triu(lu), x), pattern.sum()


def check(dense, fill=0, **options):
    M = solvers.ILU(on_device(dense, dense.dtype), fill, **options)
    x = np.cos(np.arange(len(dense))).astype(dense.dtype)
    expected, entries = by_definition(dense, x, fill)
    found = (M @ x).get()
    assert abs(found - expected).max() <= 200 * np.finfo(dense.dtype).eps * abs(expected).max()
    assert M.nnz == entries
    return M, found


def test_the_factors_are_those_of_the_definition():
    M, _ = check(scattered(24))
    assert (M.symmetric, M.shift) == (False, 0)
    assert check(convection(4, 0).toarray().astype("float32"))[0].symmetric


def test_levels_give_the_same_factors_on_every_run(device_kernels, small):
    # The first level is wider than a work-group takes, and the others are narrow.
    wide = 3 * stream_for(None).traits.group_size
    dense = sp.block_diag([convection(4, 0.5), sp.eye(wide)]).toarray().astype("float32")
    dense[15, -1] = dense[-1, 15] = 0.5
    assert check(dense)[1].tobytes() == check(dense)[1].tobytes()


@pytest.mark.thorough
@pytest.mark.parametrize(("dtype", "fill"), [("float32", 1), ("float32", 2), ("complex128", 0)])
def test_fill_and_other_dtypes(either_path, dtype, fill):
    if dtype == "complex128" and not either_path.device.has_fp64:
        pytest.skip("the device has no fp64")
    dense = scattered(40, dtype)
    check(dense, fill)
    assert check(dense + dense.conj().T + 20 * np.eye(40, dtype=dtype), fill)[0].symmetric


@pytest.mark.thorough
def test_elimination_may_fill_a_missing_diagonal_entry():
    check(np.array([[2, 0, 1], [0, 3, 1], [1, 1, 0]], "float32"), shift=0)
    with pytest.raises(cl.InvalidValue, match="row 1 is zero, as 'A' has no diagonal entry"):
        solvers.ILU(on_device([[1.0, 0, 0], [0, 0, 1], [0, 2, 1]]))


def test_a_zero_pivot_names_its_row():
    A = on_device([[1.0, 0, 0, 0], [0, 1, 2, 0], [0, 3, 6, 1], [0, 0, 1, 1]])
    with pytest.raises(cl.InvalidValue, match="pivot in row 2 is zero"):
        solvers.ILU(A)
    assert np.isfinite((solvers.ILU(A, shift=0.1) @ np.ones(4)).get()).all()


def test_the_symmetric_form_shifts_until_it_is_definite():
    kershaw = on_device([[3.0, -2, 0, 2], [-2, 3, -2, 0], [0, -2, 3, -2], [2, 0, -2, 3]])
    with pytest.raises(cl.InvalidValue, match="row 3 is not positive"):
        solvers.ILU(kershaw, shift=0)
    M = solvers.ILU(kershaw)
    inverse = np.array([(M @ row).get() for row in np.eye(4)])
    assert M.shift == 0.25 and np.linalg.eigvalsh(inverse).min() > 0
    assert np.allclose(inverse, inverse.T, atol=1e-5)


def test_refresh_follows_new_values_or_keeps_the_old_factors():
    host = convection(3, 0.5)
    A, x, out = (
        on_device(host),
        cl.asarray(np.ones(9, "float32")),
        cl.asarray(np.ones(9, "float32")),
    )
    M = solvers.ILU(A)
    enqueue, before = M.bind_apply(x, out), (M @ x).get()
    A.set_values(2 * host)
    M.refresh()
    A.set_values(host * np.nan)
    with pytest.raises(cl.InvalidValue, match="row 0 of 'A' holds NaN"):
        M.refresh()
    enqueue()
    assert np.allclose(out.get(), before / 2)


def test_long_sweeps_are_not_cut_short(small):
    n = 50 if small else 70_000
    host = sp.diags([-1.0, 4.0, -2.0], [-1, 0, 1], (n, n))
    assert np.allclose((solvers.ILU(on_device(host)) @ (host @ np.ones(n))).get(), 1)


@pytest.mark.thorough
def test_dominant_convection_converges():
    host = convection(127, 10)
    A, b = on_device(host), np.ones(127**2)
    assert not solvers.gmres(A, b, rtol=1e-4, maxiter=100, M=solvers.ILU(A, shift=0))
    result = solvers.gmres(A, b, rtol=1e-4, maxiter=100, M="ilu")
    assert result and np.linalg.norm(host @ result.x.get() - b) < 2e-4 * np.linalg.norm(b)


def test_launches_keep_within_the_loop_limit():
    bounds = np.cumsum([0, 1, 4, 8, 9, 1, 1, 1, 1, 1])
    assert launches(bounds, 4, 4, False) == [(0, 3, 1), (3, 4, 3), (4, 8, 1), (8, 9, 1)]


def test_an_empty_matrix():
    M = solvers.ILU(on_device((0, 0)))
    M.refresh()
    assert (M @ np.zeros(0)).shape == (0,) and M.nnz == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": -1}, "'fill' must be from 0"),
        ({"shift": -1}, "'shift' must be"),
        ({"symmetric": "yes"}, "'symmetric' must be"),
        ({"symmetric": True}, "row 0 differs from its column"),
        ({"A": np.eye(2, dtype="float32")}, "must be a sparse matrix"),
    ],
)
def test_ilu_mistakes(options, message):
    with pytest.raises(cl.Error, match=message):
        solvers.ILU(**{"A": on_device(convection(2, 0.5)), **options})
