"""SciPy's functions for triangles and factors, against SciPy."""

import numpy as np
import pytest
from awkward_matrices import awkward, positive_definite, random_matrix, roundoffs, widened

import pyocl as cl
from pyocl._engines.factorization import scipy_lapack
from pyocl.array import linalg

scipy_linalg = pytest.importorskip("scipy.linalg")
pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture
def n(small):
    return 35 if small else 75


@pytest.fixture(params=["float32", pytest.param("complex64", marks=pytest.mark.thorough)])
def dtype(request):
    return request.param


def transposed(a, trans):
    return [a, a.T, a.conj().T][trans]


def residual(a, x, b):
    """The largest backward error of any equation."""
    a, found = widened(a), widened(x)
    return roundoffs(a @ found, b, x.dtype, abs(a) @ abs(found))


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(("trans", "unit"), [(0, False), (1, True), (2, False)])
def test_substitution_is_backward_stable_in_each_equation(dtype, lower, trans, unit, n):
    a, b = random_matrix(dtype, (n, n)) / 4, random_matrix(dtype, (n, 5), 1)
    a[np.diag_indices(n)] += 1
    is_read = np.tri(n, k=-unit, dtype=bool) if lower else np.tri(n, k=-unit, dtype=bool).T
    given = np.where(is_read, a, np.nan)
    x = linalg.solve_triangular(given, b, trans, lower, unit, check_finite=False)
    assert x.dtype == dtype
    assert residual(transposed(np.where(is_read, a, unit * np.eye(n)), trans), x, b) <= 4


def test_lu_has_lapacks_pivots_in_any_shape(dtype, n):
    # The last has more rows than a work-group of 64 holds in registers.
    for shape in [(n, n), (n, n + 9), (n + 9, 33), (1, 3), (3, 1), (1100, n // 4)]:
        a = random_matrix(dtype, shape)
        (lu, piv), expected = linalg.lu_factor(a), scipy_linalg.lu_factor(a)
        np.testing.assert_array_equal(piv.get(), expected[1].astype("int32"), strict=True)
        assert roundoffs(lu, expected[0], dtype) <= 4 * n


@pytest.mark.gpu_only
@pytest.mark.parametrize("rows", [3000, 6000, 9000])
def test_panels_that_fill_or_exceed_a_gpus_registers(dtype, rows):
    a = random_matrix(dtype, (rows, 40))
    (lu, piv), expected = linalg.lu_factor(a), scipy_linalg.lu_factor(a)
    np.testing.assert_array_equal(piv.get(), expected[1])
    assert roundoffs(lu, expected[0], dtype) <= 160


@pytest.mark.thorough
def test_scipy_is_not_needed(monkeypatch):
    monkeypatch.setattr(scipy_lapack, "_scipy_linalg", lambda: None)
    a, b = random_matrix("float32", (270, 270)), random_matrix("float32", (270, 2), 1)
    assert residual(a, linalg.lu_solve(linalg.lu_factor(a), b), b) <= 8


def test_the_first_of_equal_pivots_wins(n):
    # Every step is exact.
    a = np.tri(n, dtype="float32")[np.random.default_rng(0).permutation(n)]
    for found, expected in zip(linalg.lu_factor(a), scipy_linalg.lu_factor(a), strict=True):
        np.testing.assert_array_equal(found.get(), expected)


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_factors_are_exchanged_with_scipy(dtype, trans, n):
    a, b = awkward("ill-conditioned", dtype, (n, n)), random_matrix(dtype, (n, 2), 1)
    ours = tuple(each.get() for each in linalg.lu_factor(a))
    theirs = scipy_linalg.lu_factor(a)
    for x in (linalg.lu_solve(theirs, b, trans), scipy_linalg.lu_solve(ours, b, trans)):
        assert residual(transposed(a, trans), x, b) <= 8


@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_factors_are_exchanged_with_scipy(dtype, lower, n):
    a, b = positive_definite(dtype, (n, n), 1e5), random_matrix(dtype, (n,), 1)
    c, flag = linalg.cho_factor(a, lower)
    theirs = scipy_linalg.cho_factor(a, lower)
    for x in (linalg.cho_solve(theirs, b), scipy_linalg.cho_solve((c.get(), flag), b)):
        assert residual(a, x[:, None], b[:, None]) <= 8


def test_stacks_of_factors_broadcast():
    a, b = positive_definite("float32", (2, 1, 7, 7)), random_matrix("float32", (3, 7, 2))
    expected = np.linalg.solve(a, b)
    assert roundoffs(linalg.lu_solve(linalg.lu_factor(a), b), expected, "float32") <= 30
    assert roundoffs(linalg.cho_solve(linalg.cho_factor(a), b), expected, "float32") <= 30


@pytest.mark.parametrize("scale", [2.0**-125, 2.0**127])
def test_a_divisor_may_be_too_large_or_small_to_invert(scale):
    a = np.float32(scale) * np.eye(7, dtype="float32") * np.float32(1.75)
    x = linalg.lu_solve(linalg.lu_factor(a), a[0])
    np.testing.assert_allclose(x.get(), np.eye(7)[0], 1e-6)


def test_a_zero_on_the_diagonal_raises():
    a, b = np.diag(np.arange(7) % 3 != 2).astype("float32"), np.ones(7, "float32")
    for call in (
        lambda: linalg.solve_triangular(a, b),
        lambda: linalg.lu_factor(a),
        lambda: linalg.lu_solve((a, np.arange(7)), b),
        lambda: linalg.cho_factor(a),
        lambda: linalg.cho_solve((a, True), b, check_finite=False),
    ):
        with pytest.raises(linalg.LinAlgError, match=r"the matrix is .*: pivot 2 "):
            call()
    assert (linalg.solve_triangular(a, b, unit_diagonal=True).get() == 1).all()


def test_infs_and_nans_are_refused_unless_allowed():
    good, bad = np.eye(7, dtype="float32"), np.full((7, 7), np.nan, "float32")
    for name, call in [
        ("a", lambda: linalg.solve_triangular(bad, good)),
        ("b", lambda: linalg.solve_triangular(good, bad)),
        ("a", lambda: linalg.lu_factor(bad)),
        ("b", lambda: linalg.lu_solve(linalg.lu_factor(good), bad)),
        ("a", lambda: linalg.cho_factor(bad)),
        ("c", lambda: linalg.cho_solve((bad, True), good)),
    ]:
        with pytest.raises(cl.InvalidValue, match=f"'{name}' has infs or NaNs"):
            call()
    assert np.isnan(linalg.solve_triangular(good, bad, check_finite=False).get()).all()


def test_bad_arguments_are_refused():
    a, rows = np.eye(7, dtype="float32"), np.arange(7)
    for piv in (rows + 1, rows - 1, rows + 2**32, rows * 10**7):
        with pytest.raises(cl.InvalidValue, match="'piv' must hold rows from 0 to 6"):
            linalg.lu_solve((a, piv), a)
    with pytest.raises(cl.InvalidValue, match=r"'piv' must be integers of shape \(7,\)"):
        linalg.lu_solve((a, rows[1:]), a)
    with pytest.raises(cl.InvalidValue, match="'trans' must be"):
        linalg.solve_triangular(a, a, "H")
    with pytest.raises(cl.ArgumentError, match="the pair that cho_factor returns"):
        linalg.cho_solve(a, a)


@pytest.mark.parametrize(("shape", "b_shape"), [((0, 0), (0,)), ((3, 3), (3, 0))])
def test_empty_input(shape, b_shape):
    a, b = np.eye(*shape, dtype="float32"), np.ones(b_shape, "float32")
    assert linalg.solve_triangular(a, b).shape == b_shape
    assert linalg.lu_solve(linalg.lu_factor(a), b).shape == b_shape
    assert linalg.cho_solve(linalg.cho_factor(a), b).shape == b_shape
