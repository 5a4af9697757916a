"""``lobpcg`` and ``eigsh`` against dense eigenvalues."""

import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import solvers, sparse
from pyocl.errors import InvalidValue
from pyocl.solvers._eigen import direct, transformation
from pyocl.solvers._eigen.pencil import Pencil

thorough = pytest.mark.thorough


def poisson(side, dtype="float32", neumann=False):
    rod = sp.diags([-1.0, 2, -1], [-1, 0, 1], (side, side)).tolil()
    if neumann:
        rod[0, 0] = rod[-1, -1] = 1
    return sp.kronsum(rod, rod).tocsr().astype(dtype)


def mass(side, dtype):
    rod = sp.diags([1.0, 4, 1], [-1, 0, 1], (side, side))
    return (1e-8 * sp.kron(rod, rod)).tocsr().astype(dtype)


def start(A, k):
    return np.random.default_rng(0).normal(size=(A.shape[0], k))


def dense(A):
    return A.toarray().astype(np.result_type(A.dtype, float))


def check(result, A, wanted, B=None):
    """``wanted`` indexes the ascending spectrum."""
    accuracy = np.finfo(A.dtype).eps ** 0.5
    A, B = dense(A), np.eye(A.shape[0]) if B is None else dense(B)
    spectrum = scipy.linalg.eigvalsh(A, B)
    values, vectors = (each.get() for each in result)
    assert result.converged and result
    assert_allclose(values, spectrum[wanted], rtol=0, atol=accuracy / 10 * abs(spectrum).max())
    assert_allclose(vectors.conj().T @ B @ vectors, np.eye(len(values)), atol=accuracy)
    scale = np.linalg.norm(A, 2) * np.linalg.norm(vectors.astype(complex), axis=0).max()
    residuals = np.linalg.norm(A @ vectors - B @ vectors * values.astype(float), axis=0)
    assert residuals.max() <= 2 * accuracy * scale
    assert_allclose(result.residuals, residuals, rtol=0.01, atol=10 * accuracy**2 * scale)


def test_both_find_a_repeated_eigenvalue_twice():
    A = poisson(2)
    check(solvers.eigsh(A, 3), A, [1, 2, 3])
    check(solvers.lobpcg(A, np.ones((4, 3)), largest=False), A, [0, 1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "'k' must be an integer from 1 to 4"),
        ({"k": 5}, "'k' must be an integer from 1 to 4"),
        ({"which": "LR"}, "'which' must be"),
        ({"sigma": 1j}, "finite real"),
        ({"tol": -1}, "'tol'"),
        ({"M": "jacobi"}, "pass preconditioner='jacobi'"),
        ({"preconditioner": "jacobi"}, "near 'sigma'"),
        ({"v0": np.ones(3)}, "'v0' has shape"),
        ({"v0": np.full(4, np.nan)}, "NaN"),
        ({"M": poisson(3)}, "one size"),
        ({"M": -poisson(2)}, "'M' is not positive definite"),
        ({"A": poisson(8), "M": sp.diags(np.arange(64, dtype=poisson(8).dtype))}, "without mass"),
        ({"A": sp.triu(poisson(2))}, "'A' is not symmetric"),
        ({"A": poisson(2) * np.nan}, "NaN"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidValue, match=message):
        solvers.eigsh(**{"A": poisson(2), "k": 2, **options})


@pytest.mark.parametrize("shape", [(4,), (3, 2), (4, 0), (4, 5)])
def test_a_start_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(InvalidValue, match="'X'"):
        solvers.lobpcg(poisson(2), np.ones(shape))


@thorough
@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"which": "LM"}, [60, 61, 62, 63]),
        ({"which": "SM"}, [0, 1, 2]),
        ({"which": "BE"}, [0, 1, 61, 62, 63]),
        ({"which": "SA", "v0": np.ones(64), "tol": 1e-3, "ncv": 12}, [0, 1, 2]),
        ({"sigma": 0, "preconditioner": "jacobi"}, [0, 1, 2]),
        ({"sigma": 0.5, "which": "LA"}, [1, 2, 3]),
        ({"sigma": 7, "which": "SM"}, [0, 1, 2]),
    ],
)
def test_eigsh_misses_no_copy(options, wanted):
    A = poisson(8)
    check(solvers.eigsh(A, len(wanted), **options), A, wanted)


@thorough
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("has_scipy", [True, False])
def test_a_shift_within_the_spectrum_with_factors_and_without(dtype, has_scipy, monkeypatch):
    phases = sp.diags(np.exp(1j * np.arange(25)) if dtype == "complex64" else np.ones(25))
    A, B = (phases @ poisson(5) @ phases.conj()).astype(dtype), mass(5, "float32")
    spectrum = scipy.linalg.eigvalsh(dense(A), dense(B))
    sigma = 0.7 * spectrum[9] + 0.3 * spectrum[10]
    nearest = np.sort(np.argsort(abs(spectrum - sigma))[:4])
    matrix, masses = sparse.asmatrix(A), sparse.asmatrix(B)
    with monkeypatch.context() as patch:
        if has_scipy:
            patch.setattr(transformation, "METHODS", {})
        else:
            patch.setitem(sys.modules, "scipy.sparse", None)
        result = solvers.eigsh(matrix, 4, masses, sigma=sigma)
    check(result, A, nearest, B)


@thorough
def test_a_stiff_matrix_that_iterations_cannot_invert(matrices):
    A = sparse.read(matrices / "bcsstk13.mtx").to_scipy()
    lowest = scipy.linalg.eigvalsh(dense(A), subset_by_index=[0, 3])
    result = solvers.eigsh(A, 4, sigma=0)
    assert result.converged
    assert_allclose(result.values.get(), lowest, rtol=1e-5)


@thorough
def test_only_a_narrow_band_is_factored():
    order = np.random.default_rng(0).permutation(2500)
    shuffled = poisson(50)[order][:, order]
    cases = (shuffled, True), (shuffled + poisson(50), False)
    for A, is_factored in cases:
        assert bool(direct.factors_of(Pencil("eigsh()", A, "M", None), -1.0)) == is_factored


@thorough
def test_eigsh_with_many_copies_and_both_signs():
    A = sp.diags(np.r_[-9, -9, np.linspace(-3, -1, 10), 0.5, np.linspace(2, 7, 20), 8, 8, 8, 8])
    A = A.astype("float32")
    check(solvers.eigsh(A, 6, ncv=14), A, [0, 1, -4, -3, -2, -1])
    check(solvers.eigsh(A, 2, which="SM"), A, [11, 12])
    identity = sp.eye(40, dtype="float32")
    check(solvers.eigsh(identity, 3), identity, [0, 1, 2])


@thorough
def test_generalised_problems_in_any_units(real):
    A, B = poisson(5, real) * real.type(1e20), mass(5, real)
    check(solvers.lobpcg(A, start(A, 3), B, "jacobi", largest=False), A, [0, 1, 2], B)
    check(solvers.eigsh(A, 3, B), A, [22, 23, 24], B)
    check(solvers.eigsh(A, 3, B, sigma=-1e26), A, [0, 1, 2], B)


@thorough
def test_complex_problems():
    phases = sp.diags(np.exp(1j * np.arange(25)))
    A, B = (phases @ poisson(5) @ phases.conj()).astype("complex64"), mass(5, "float32")
    check(solvers.lobpcg(A, start(A, 3), B), A, [24, 23, 22], B)
    check(solvers.eigsh(A, 3, ncv=12), A, [22, 23, 24])
    with pytest.raises(InvalidValue, match="Hermitian"):
        solvers.eigsh(poisson(5, "complex64") * (1 + 1j))


@thorough
def test_a_singular_matrix_and_constraints():
    A = poisson(5, neumann=True)
    check(solvers.lobpcg(A, start(A, 3), largest=False), A, [0, 1, 2])
    check(solvers.lobpcg(A, start(A, 2), Y=np.ones((25, 2)), largest=False), A, [1, 2])
    check(solvers.eigsh(A, 3, which="SM"), A, [0, 1, 2])
    with pytest.raises(InvalidValue, match="below 0 for a singular"):
        solvers.eigsh(A, 3, sigma=0)


@thorough
@pytest.mark.parametrize("k", [4, 8, 9])
def test_nearly_all_pairs_from_a_nearly_dependent_start(k):
    A = poisson(3)
    check(solvers.lobpcg(A, np.vander(np.linspace(1, 2, 9), k), largest=False), A, slice(k))
    check(solvers.eigsh(A, k, which="SA"), A, slice(k))


@thorough
def test_no_false_claim():
    A = poisson(4)
    for result in (
        solvers.lobpcg(A, start(A, 2), maxiter=1),
        solvers.eigsh(A, 2, ncv=6, maxiter=1),
        solvers.eigsh(A, 2, maxiter=0),
    ):
        assert not result and result.reason == "iteration limit"
        assert result.vectors.shape == (16, 2) and result.residuals.max() > 1e-3
    unreachable = solvers.lobpcg(poisson(2), np.eye(4, 2), tol=1e-30)
    assert not unreachable and unreachable.residuals.max() < 1e-5
    penalised = A + sp.diags(np.eye(16)[0] * 1e12).astype("float32")
    assert not solvers.eigsh(penalised, 2, which="SA")


@thorough
def test_any_operator_gives_the_same_bits_again():
    A = poisson(4)
    matrix, X = sparse.asmatrix(A), cl.asarray(start(A, 1).astype("float32"))
    own = solvers.operator(lambda x, out: matrix.apply(x, out=out), 16, "float32")
    assert_array_equal(solvers.eigsh(own, 2).vectors.get(), solvers.eigsh(A, 2)[1].get())
    assert_array_equal(solvers.lobpcg(own, X).vectors.get(), solvers.lobpcg(A, X)[1].get())
    check(solvers.eigsh(A.toarray(), 1), A, [15])
