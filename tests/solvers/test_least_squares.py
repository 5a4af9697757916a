"""LSQR and LSMR beside NumPy's dense solution and SciPy's iterates."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose

from pyocl import solvers, sparse
from pyocl.errors import ArgumentError, InvalidValue

thorough = pytest.mark.thorough
both = pytest.mark.parametrize("solve", [solvers.lsqr, pytest.param(solvers.lsmr, marks=thorough)])


def system(rows=9, columns=5, dtype="float32"):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns + 1, 2)) @ [1, 1j]
    values = (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)
    return values[:, 1:].copy(), values[:, 0].copy()


def shortest(A, b, damp=0):
    count = A.shape[1]
    return np.linalg.lstsq(np.vstack([A, damp * np.eye(count)]), np.r_[b, np.zeros(count)], 1e-5)[0]


@both
@pytest.mark.parametrize("shape", [(9, 5), (5, 9)])
@pytest.mark.parametrize("is_deficient", [False, True])
def test_the_shortest_solution(solve, shape, is_deficient):
    A, b = system(*shape)
    if is_deficient:
        A[:, 1], A[1] = A[:, 0], 0
    result = solve(sp.csr_array(A), b, rtol=1e-4)
    assert result.converged
    x = result.x.get()
    assert_allclose(x, shortest(A, b), atol=2e-3)
    assert result.residual == pytest.approx(np.linalg.norm(b - A @ x) / np.linalg.norm(b), abs=1e-5)


@both
def test_the_iterates_are_scipys(solve):
    A, b = system()
    theirs = getattr(scipy.sparse.linalg, solve.__name__)(
        A.astype(float), b.astype(float), 0, 0, 0, 0, 3
    )[0]
    result = solve(sp.csr_array(A), b, maxiter=3)
    assert (result.reason, result.iterations) == ("iteration limit", 3)
    assert_allclose(result.x.get(), theirs, atol=1e-5)
    assert result.history[-1] == pytest.approx(result.residual, rel=1e-4)


@thorough
@pytest.mark.parametrize("kind", ["none", "matrix", "host"])
def test_complex_damping_from_any_start(kind):
    A, b = system(dtype="complex64")
    M = sp.csr_array(np.triu(np.ones((5, 5))) * 0.2j + np.eye(5))
    M = {"none": None, "matrix": M, "host": scipy.sparse.linalg.aslinearoperator(M)}[kind]
    result = solvers.lsmr(sp.csr_array(A), b, np.ones(5), rtol=1e-5, damp=2, M=M)
    assert result.converged
    assert_allclose(result.x.get(), shortest(A, b, 2), atol=1e-4)


@thorough
@pytest.mark.parametrize(("scale", "size"), [(1e25, 1e25), (1e-25, 1e-20), (1, 1e30)])
def test_scale_does_not_matter(scale, size):
    A, b = system()
    result = solvers.lsqr(sp.csr_array(A * scale), b * size, rtol=1e-5)
    assert result.converged
    assert_allclose(result.x.get() / (size / scale), shortest(A, b), atol=1e-4)


@thorough
def test_only_the_true_residuals_decide():
    A, noise = system(40, 5)
    matrix, b = sparse.asmatrix(sp.csr_array(A)), A @ np.arange(5, dtype="float32") / 7
    assert solvers.lsqr(matrix, b + 1e-3 * noise, rtol=1e-5).converged
    assert solvers.lsqr(matrix, noise, rtol=1e-12).reason == "stagnation"
    assert solvers.lsqr(matrix, noise * np.nan).reason == "not finite"


def test_mistakes_raise():
    A, b = system()
    A = sp.csr_array(A)
    with pytest.raises(ArgumentError, match="'A' has no adjoint"):
        solvers.lsqr(solvers.operator(lambda x, out: x, 9, "float32"), b)
    with pytest.raises(InvalidValue, match="'damp' must be"):
        solvers.lsqr(A, b, damp=-1)
    with pytest.raises(InvalidValue, match="'x0' has shape"):
        solvers.lsqr(A, b, b)
    with pytest.raises(InvalidValue, match="must be square"):
        solvers.lsqr(A, b, M="jacobi")
