"""Large stacks of small matrices, whose errors are held to a multiple of LAPACK's."""

import numpy as np
import pytest
import scipy.linalg
from agreement import require
from awkward_matrices import (
    KINDS,
    adjoint,
    awkward,
    positive_definite,
    random_matrix,
    roundoffs,
    widened,
)
from numpy.testing import assert_allclose, assert_array_equal

import pyocl.array as xp
from pyocl._engines.batched import teams
from pyocl.array import linalg
from pyocl.array._linalg import checks

ALL_KINDS = [*KINDS, "rank-deficient", "zero"]
# Each shape and dtype is a program for each function. The plain tests all share one.
DTYPE, SIDE = "complex64", 3
MARGIN = 6


@pytest.fixture(autouse=True)
def _any_stack_is_large(monkeypatch):
    """Also make sure that these kernels are what is tested."""
    launches, launch = [], teams.TeamKernel.__call__

    def counted(*arguments):
        launches.append(None)
        launch(*arguments)

    monkeypatch.setattr(teams, "MIN_COUNT", 1)
    monkeypatch.setattr(teams, "MIN_COUNT_BESIDE_LAPACK", 1)
    monkeypatch.setattr(teams.TeamKernel, "__call__", counted)
    yield
    assert launches


def stack_of(kinds, dtype, m, n):
    """It has two axes, and leaves part of a work-group idle."""
    return np.stack([awkward(kind, dtype, (3, m, n)) for kind in kinds])


def as_good(errors, function, *hosts, **options):
    """``errors`` takes the results in double precision. Returns ours."""
    found = getattr(linalg, function)(*map(xp.asarray, hosts), **options)
    expected = getattr(np.linalg, function)(*hosts, **options)
    assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
    found, expected = (each if isinstance(each, tuple) else [each] for each in (found, expected))
    assert [(each.shape, each.dtype) for each in found] == [(e.shape, e.dtype) for e in expected]
    ours, lapacks = (np.max(errors(*map(widened, each))) for each in (found, expected))
    # NumPy has double precision inside, so for single its errors are only those of one rounding.
    assert ours <= MARGIN * max(lapacks, 1, max(hosts[0].shape[-2:]) / 6)
    return [each.get() for each in found]


def residual(a, x, b):
    scale = np.abs(widened(a)).max((-2, -1), keepdims=True) * np.abs(x).max(-2, keepdims=True)
    return roundoffs(widened(a) @ x, np.broadcast_to(b, x.shape), a.dtype, scale)


def skew(q, dtype):
    product = adjoint(q) @ q
    return roundoffs(product, np.eye(q.shape[-1]) + 0 * product, dtype)


def check_solve(dtype, n, columns):
    a, b = stack_of(KINDS, dtype, n, n), random_matrix(dtype, (3, n, columns))
    as_good(lambda x: residual(a, x, b), "solve", a, b)


def check_inv(dtype, n):
    a = stack_of(KINDS, dtype, n, n)
    as_good(lambda x: residual(a, x, np.eye(n)), "inv", a)


def check_cholesky(dtype, n):
    info = np.finfo(dtype)
    scales = np.array([1, info.max**0.7, info.tiny**0.7], info.dtype)[:, None, None]
    a = positive_definite(dtype, (3, n, n), 0.01 / info.eps) * scales
    [lower] = as_good(lambda x: roundoffs(x @ adjoint(x), a, dtype), "cholesky", np.tril(a))
    assert_array_equal(lower, np.tril(lower))
    unread = np.tril(np.full((n, n), np.nan, dtype), -1)
    upper = linalg.cholesky(xp.asarray(a + unread), upper=True)
    assert_array_equal(upper.get(), adjoint(lower))


def check_determinants(dtype, n):
    a, rtol = stack_of(["random", "huge", "tiny", "zero"], dtype, n, n), 1e3 * np.finfo(dtype).eps
    for found, expected in zip(linalg.slogdet(xp.asarray(a)), np.linalg.slogdet(a), strict=True):
        assert found.dtype == expected.dtype
        assert_allclose(found.get(), expected, rtol, rtol)
    assert_allclose(linalg.det(xp.asarray(a[::3])).get(), np.linalg.det(a[::3]), rtol)


def check_qr(dtype, m, n, mode):
    a = stack_of(ALL_KINDS, dtype, m, n)
    a[0, 0] = np.triu(a[0, 0].real)  # LAPACK does not reflect these columns
    _, r = as_good(lambda q, r: (roundoffs(q @ r, a, dtype), skew(q, dtype)), "qr", a, mode=mode)
    assert_array_equal(r, np.triu(r))
    assert roundoffs(r[0], np.linalg.qr(a[0], mode).R, dtype) < 100
    return a, r


def check_eigh(dtype, n):
    a = stack_of(ALL_KINDS, dtype, n, n)
    q = np.linalg.qr(widened(a[0])).Q
    repeated = (q * np.where(np.arange(n) % 3, 1, -1)) @ adjoint(q)
    a = np.concatenate([a, [repeated, np.ones_like(q), np.eye(n)[::-1] + 0 * q]]).astype(dtype)
    a += adjoint(a)

    def errors(values, v):
        return roundoffs((v * values[..., None, :]) @ adjoint(v), a, dtype), skew(v, dtype)

    values, _ = as_good(errors, "eigh", np.tril(a))
    as_good(errors, "eigh", np.triu(a), UPLO="U")
    assert_array_equal(values, np.sort(values))
    return a, values


def check_svd(dtype, m, n, full_matrices):
    a, k = stack_of(ALL_KINDS, dtype, m, n), min(m, n)
    a[0, 0], a[0, 1], a[0, 2, 1:] = 1, np.eye(m, n), 0

    def errors(u, s, vh):
        product = (u[..., :k] * s[..., None, :]) @ vh[..., :k, :]
        return roundoffs(product, a, dtype), skew(u, dtype), skew(adjoint(vh), dtype)

    _, s, _ = as_good(errors, "svd", a, full_matrices=full_matrices)
    assert_array_equal(s, np.sort(abs(s))[..., ::-1])
    return a, s


def check_factors(dtype, n):
    a, b = random_matrix(dtype, (5, n, n)), random_matrix(dtype, (5, n, 1), 1)
    lu, pivots = linalg.lu_factor(xp.asarray(a), check_finite=False)
    expected_lu, expected_pivots = zip(*map(scipy.linalg.lu_factor, a), strict=True)
    assert_array_equal(pivots.get(), expected_pivots)
    assert roundoffs(lu, np.array(expected_lu), dtype) < 10 * n
    for trans, matrix in enumerate((a, a.mT, adjoint(a))):
        x = linalg.lu_solve((lu, pivots), xp.asarray(b), trans, check_finite=False)
        assert residual(matrix, widened(x), b) < MARGIN
    for options, matrix in (
        ({}, np.triu(a)),
        ({"trans": "C", "lower": True}, adjoint(np.tril(a))),
        ({"trans": "T", "unit_diagonal": True}, (np.triu(a, 1) + np.eye(n, dtype=dtype)).mT),
    ):
        x = linalg.solve_triangular(xp.asarray(a), xp.asarray(b), check_finite=False, **options)
        assert residual(matrix, widened(x), b) < MARGIN


def test_solve_and_inv():
    check_solve(DTYPE, SIDE, 1)
    check_inv(DTYPE, SIDE)


def test_cholesky():
    check_cholesky(DTYPE, SIDE)


def test_determinants():
    check_determinants(DTYPE, SIDE)


def test_a_determinant_whose_first_factors_overflow():
    a = np.diag([2.0**100, 2.0**100, -(2.0**-120)]).astype(DTYPE)
    assert linalg.det(xp.asarray(a)) == -(2.0**80)


def test_qr():
    check_qr(DTYPE, 4, SIDE, "complete")


def test_eigh():
    check_eigh(DTYPE, SIDE)


def test_svd():
    check_svd(DTYPE, SIDE, 4, full_matrices=True)
    check_svd(DTYPE, 4, SIDE, full_matrices=True)


def test_factors():
    check_factors(DTYPE, SIDE)


@pytest.mark.parametrize(
    ("function", "last", "message"),
    [
        ("inv", 0, "is singular: pivot 2 "),
        *(("cholesky", last, "is not positive definite: pivot 2 ") for last in (0, -1, np.inf)),
        *(
            (name, last, ".*a NaN or an infinity")
            for name in ("eigh", "svd")
            for last in (np.inf, np.nan)
        ),
    ],
)
def test_an_error_names_the_matrix(function, last, message):
    a = np.tile(np.eye(SIDE + (function == "svd"), SIDE, dtype=DTYPE), (2, 5, 1, 1))
    a[1, 3, 2, 2] = last
    with pytest.raises(linalg.LinAlgError, match=rf"matrix \[1, 3\] of the stack {message}[^(]*$"):
        getattr(linalg, function)(xp.asarray(a))


def test_a_long_status_is_reduced_first(monkeypatch):
    monkeypatch.setattr(checks, "MAX_STATUS_TO_READ", 4)
    a = xp.asarray(np.tile(np.eye(SIDE, dtype=DTYPE), (5, 1, 1)))
    assert_array_equal(linalg.inv(a).get(), a.get())
    a[4] = 0
    with pytest.raises(linalg.LinAlgError, match=r"matrix \[4\] of the stack is singular"):
        linalg.inv(a)


def test_a_singular_matrix_is_named_by_its_place_before_broadcasting():
    a = np.tile(np.eye(SIDE, dtype=DTYPE), (4, 1, 1, 1))
    a[2, 0, 1] = 0
    with pytest.raises(linalg.LinAlgError, match=r"matrix \[2, 0\] of the stack is singular[^(]*$"):
        linalg.solve(xp.asarray(a), xp.ones((2, 4, 5, SIDE, 1), DTYPE))


def test_strides_and_neighbours_change_no_bit():
    host = stack_of(KINDS, DTYPE, SIDE, SIDE)
    a, b = xp.asarray(host), xp.ones(SIDE, DTYPE)
    scattered = xp.asarray(host.transpose(3, 1, 2, 0).copy()).transpose(3, 1, 2, 0)
    for function in (linalg.inv, lambda a: linalg.solve(a, b), lambda a: linalg.eigh(a)[1]):
        whole = function(a).get()
        assert_array_equal(function(scattered).get(), whole)
        assert_array_equal(function(a[::-2, 1]).get(), whole[::-2, 1])
    assert_array_equal(a.get(), host)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("dtype", "n", "path"),
    [
        ("float32", 1, "device_kernels"),
        ("float64", 8, "queue"),
        ("complex128", 2, "device_kernels"),
    ],
)
def test_other_shapes(dtype, n, path, request):
    request.getfixturevalue(path)
    require(dtype)
    check_solve(dtype, n, n + 1)
    check_cholesky(dtype, n)
    check_qr(dtype, n, n + 2, "reduced")
    check_eigh(dtype, n)
    check_svd(dtype, n + 2, n, full_matrices=False)


@pytest.mark.thorough
def test_the_largest_shape(device_kernels):
    check_inv("float32", 32)
    check_eigh("float32", 32)
    check_svd("float32", 31, 32, full_matrices=True)


@pytest.mark.thorough
def test_results_without_vectors_have_the_same_bits():
    a, r = check_qr(DTYPE, 4, SIDE, "complete")
    assert_array_equal(linalg.qr(xp.asarray(a), "r").get(), r[..., :SIDE, :])
    a, values = check_eigh(DTYPE, SIDE)
    assert_array_equal(linalg.eigvalsh(xp.asarray(a)).get(), values)
    a, values = check_svd(DTYPE, SIDE, 4, full_matrices=True)
    assert_array_equal(linalg.svdvals(xp.asarray(a)).get(), values)


def test_empty_stacks_and_matrices_are_left_to_the_general_path():
    assert linalg.inv(xp.eye(SIDE, dtype=DTYPE)).shape == (SIDE, SIDE)
    for shape in ((0, SIDE, SIDE), (40, 0, 0)):
        a = xp.zeros(shape, DTYPE)
        assert linalg.inv(a).shape == linalg.eigh(a)[1].shape == linalg.svd(a).U.shape == shape
    a = xp.ones((40, SIDE, SIDE), DTYPE)
    assert linalg.solve(a, a[..., :0]).shape == (40, SIDE, 0)
