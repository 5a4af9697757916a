"""solve, inv, det, slogdet and cholesky, by LAPACK on a CPU and by the blocked kernels."""

import numpy as np
import pytest
import scipy.linalg
from awkward_matrices import (
    KINDS,
    adjoint,
    awkward,
    positive_definite,
    random_matrix,
    roundoffs,
    widened,
)

import pyocl as cl
import pyocl.array as xp
from pyocl.array import linalg

pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture
def n(small):
    """More than a work-group's rows, and no whole number of panels."""
    return 11 if small else 75


def backward_error(a, x, b, dtype):
    """The residual over ``eps |a| |x|``, in the largest norms."""
    a, x, b = widened(a), widened(x), widened(b)
    scale = abs(a).sum(-1, keepdims=True).max(-2, keepdims=True) * abs(x).max(-2, keepdims=True)
    return roundoffs(a @ x, np.broadcast_to(b, x.shape), dtype, scale)


def check_solve(a, columns=3):
    b = (a @ random_matrix(a.dtype, (*a.shape[:-1], columns), 1)).astype(a.dtype)
    x = linalg.solve(a, b)
    assert x.dtype == a.dtype
    # Unlike NumPy, SciPy keeps single precision.
    solve = np.vectorize(
        lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
        signature="(n,n),(n,k)->(n,k)",
    )
    lapack = backward_error(a, solve(a, b), b, a.dtype)
    assert backward_error(a, x, b, a.dtype) <= 4 * max(lapack, 1)


def check_cholesky(a, upper=False):
    # The other triangle must not be read.
    unread = np.tri(a.shape[-1], k=-1, dtype=bool)
    factor = linalg.cholesky(np.where(unread if upper else unread.T, np.nan, a), upper=upper)
    assert factor.dtype == a.dtype
    lower = adjoint(widened(factor)) if upper else widened(factor)
    assert not np.triu(lower, 1).any()
    roots = np.sqrt(widened(a).diagonal(0, -2, -1).real)
    scale = roots[..., None] * roots[..., None, :]
    assert roundoffs(lower @ adjoint(lower), a, a.dtype, scale) <= 4 + a.shape[-1] ** 0.5


def check_determinants(a):
    sign, logarithm = linalg.slogdet(a)
    expected, eps = np.linalg.slogdet(widened(a)), np.finfo(a.dtype).eps
    assert (sign.dtype, logarithm.dtype) == (a.dtype, a.real.dtype)
    np.testing.assert_allclose(sign.get(), expected.sign, atol=1e4 * eps)
    np.testing.assert_allclose(logarithm.get(), expected.logabsdet, 100 * eps, 1e4 * eps)


@pytest.mark.parametrize("kind", KINDS)
def test_solve_is_as_backward_stable_as_lapack(kind, n):
    check_solve(awkward(kind, "float32", (n, n)))


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reproduces_an_ill_conditioned_badly_scaled_matrix(upper):
    n = 75
    scales = np.geomspace(1e-15, 1e15, n, dtype="float32")
    check_cholesky(positive_definite("float32", (n, n), 1e5) * scales * scales[:, None], upper)


def test_inverse_has_a_small_residual(n):
    a = awkward("ill-conditioned", "float32", (n, n))
    assert backward_error(a, linalg.inv(a), np.eye(n), "float32") <= 4


def test_determinants_have_the_sign_of_the_swaps(n):
    a = random_matrix("float32", (3, n, n)) / np.float32(n / np.e) ** 0.5
    check_determinants(a)
    np.testing.assert_allclose(linalg.det(a).get(), np.linalg.det(a), 2e-3)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["complex64", "float64"])
def test_other_dtypes(dtype, device):
    if dtype == "float64" and not device.has_fp64:
        pytest.skip("needs doubles")
    for kind in KINDS:
        check_solve(awkward(kind, dtype, (2, 130, 130)), columns=9)
    check_determinants(random_matrix(dtype, (65, 65)))
    for upper in (False, True):
        check_cholesky(positive_definite(dtype, (2, 150, 150), 1e4), upper)


@pytest.mark.parametrize(
    ("a_stack", "b_shape"), [((), (7,)), ((2,), (7,)), ((), (2, 7, 1)), ((2, 1), (3, 7, 5))]
)
def test_stacks_broadcast(a_stack, b_shape):
    a = random_matrix("float32", (*a_stack, 7, 7)) + 20 * np.eye(7, dtype="float32")
    b = random_matrix("float32", b_shape, 1)
    np.testing.assert_allclose(
        linalg.solve(a, b).get(), np.linalg.solve(a, b), 0, 1e-6, strict=True
    )


def test_strided_arguments_are_left_as_they_were(n):
    host = random_matrix("float32", (2 * n, n + 1))
    whole = xp.asarray(host)
    x = linalg.solve(whole[::-2, 1:].T, whole[1::2, :1])
    assert backward_error(host[::-2, 1:].T, x, host[1::2, :1], "float32") <= 4
    np.testing.assert_array_equal(whole.get(), host)


def test_bits_repeat_when_a_call_is_replayed_on_other_arrays(n):
    a, b = positive_definite("float32", (2, n, n)), random_matrix("float32", (n,))
    first = [(linalg.solve(each, b).get(), linalg.cholesky(each).get()) for each in a]
    for turn in (0, 1, 0, 1):
        np.testing.assert_array_equal(linalg.solve(a[turn], b).get(), first[turn][0])
        np.testing.assert_array_equal(linalg.cholesky(a[turn]).get(), first[turn][1])


@pytest.mark.thorough
def test_panels_of_every_height():
    check_solve(random_matrix("float32", (530, 530)), columns=1)


@pytest.mark.thorough
def test_integers_count_as_floats():
    x = linalg.solve([[2, 0], [0, 49]], [1, 49])
    assert x.dtype == xp.zeros(1).dtype
    assert x.get().tolist() == [0.5, 1]


def test_a_singular_matrix_is_named_with_its_pivot(n):
    a = random_matrix("float32", (3, n, n))
    a[1, :, n - 2] = a[2] = 0
    message = rf"matrix \[1\] of the stack is singular: pivot {n - 2} is zero.*1 more"
    with pytest.raises(np.linalg.LinAlgError, match="solve: " + message):
        linalg.solve(a, np.ones(n, "float32"))
    with pytest.raises(linalg.LinAlgError, match="inv: " + message):
        linalg.inv(a)
    assert linalg.det(a).get()[1:].tobytes() == bytes(8)
    sign, logarithm = linalg.slogdet(a)
    assert (sign.get()[1:] == 0).all()
    assert (logarithm.get()[1:] == -np.inf).all()


def test_a_matrix_that_is_singular_within_rounding_gives_no_nans(n):
    check_solve(awkward("rank-deficient", "float32", (n, n)))


@pytest.mark.parametrize("bad", [-1, 0, np.nan, np.inf])
def test_an_indefinite_matrix_is_named_with_its_pivot(bad, n):
    a = positive_definite("float32", (2, n, n))
    a[1, n - 2, n - 2] = bad
    with pytest.raises(linalg.LinAlgError, match=rf"\[1\].* not positive definite: pivot {n - 2} "):
        linalg.cholesky(a)


def test_a_nan_spreads_as_in_numpy(n):
    a = random_matrix("float32", (2, n, n))
    a[0, 5, 7] = np.nan
    x = linalg.solve(a, np.ones(n, "float32")).get()
    assert np.isnan(x[0]).all()
    assert np.isfinite(x[1]).all()
    assert np.isnan(linalg.det(a).get()[0])


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
@pytest.mark.parametrize("name", ["inv", "det", "slogdet", "cholesky", "solve"])
def test_empty_input(name, shape):
    arguments = [np.ones(shape, "float32")] * (2 if name == "solve" else 1)
    found, expected = (getattr(module, name)(*arguments) for module in (linalg, np.linalg))
    for pair in zip(found, expected, strict=True) if name == "slogdet" else [(found, expected)]:
        np.testing.assert_array_equal(pair[0].get(), pair[1], strict=True)


def test_wrong_shapes_are_refused():
    for function in (linalg.inv, linalg.det, linalg.slogdet, linalg.cholesky):
        with pytest.raises(linalg.LinAlgError, match="must be square"):
            function(np.ones((2, 3), "float32"))
    with pytest.raises(cl.InvalidValue, match=r"pass b\[\.\.\., None\]"):
        linalg.solve(np.ones((2, 3, 3), "float32"), np.ones((2, 3), "float32"))
    with pytest.raises(cl.InvalidValue, match="must be a vector of 3"):
        linalg.solve(np.ones((3, 3), "float32"), 1)
