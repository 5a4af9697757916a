"""Boundary values that a huge diagonal entry imposes must not hide the other rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from pyocl import solvers, sparse

thorough = pytest.mark.thorough


def penalised(penalty=1e30, ends=(1, 3), dtype="float32", size=12, source=0.1):
    """A rod with given values at its ends: the matrix, the right side and the solution."""
    A = sp.diags([-1, 2.5, -1], [-1, 0, 1], (size, size)).tolil()
    b = np.full(size, source, np.result_type(dtype, float))
    A[0, 0], A[-1, -1] = penalty, 2 * penalty
    b[[0, -1]] = np.array([penalty, 2 * penalty]) * ends
    scale = A.diagonal()
    exact = np.linalg.solve(A.toarray() / scale[:, None], b / scale)
    return sp.csr_array(A, dtype=dtype), b.astype(dtype), exact


@pytest.mark.parametrize(
    ("name", "M"),
    [
        ("cg", None),
        pytest.param("cg", "jacobi", marks=thorough),
        pytest.param("lsqr", None, marks=thorough),
    ]
    + [
        pytest.param(name, M, marks=thorough)
        for name, M in (("minres", None), ("gmres", None), ("fgmres", "block_jacobi"))
    ],
)
def test_the_other_rows_are_solved(name, M):
    A, b, exact = penalised()
    result = getattr(solvers, name)(A, b, rtol=1e-5, M=M)
    assert result.converged and len(result.history) == result.iterations + 1
    assert_allclose(result.x.get(), exact, rtol=1e-3)


def test_penalties_that_come_with_new_values():
    A = sparse.asmatrix(penalised(penalty=2)[0])
    host, b, exact = penalised()
    assert not solvers.cg(A, np.ones_like(b), rtol=1e-5).note
    A.set_values(host)
    assert_allclose(solvers.cg(A, b, rtol=1e-5).x.get(), exact, rtol=1e-3)


@thorough
@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e30])
@pytest.mark.parametrize(("ends", "source"), [((1, 3), 0), ((0, 0), 1), ((0, 2), 1)])
def test_any_penalty_and_values_even_without_a_diagonal(penalty, ends, source):
    A, b, exact = penalised(penalty, ends, source=source)
    matrix = sparse.asmatrix(A)
    for operator in (matrix, solvers.operator(matrix.matvec, len(b), "float32")):
        for x0 in (None, np.ones_like(b)):
            result = solvers.cg(operator, b, x0, rtol=1e-5)
            assert result.converged
            assert_allclose(result.x.get(), exact, atol=1e-4)


def test_penalties_that_new_values_bring_are_found():
    (plain, ones, _), (A, b, exact) = penalised(2.5), penalised()
    matrix = sparse.asmatrix(plain)
    assert solvers.cg(matrix, ones, rtol=1e-5).note == ""
    matrix.set_values(A)
    assert_allclose(solvers.cg(matrix, b, rtol=1e-5).x.get(), exact, rtol=1e-3)


def test_a_failure_names_the_penalty():
    A, b, _ = penalised()
    seen = []
    result = solvers.cg(A, b, rtol=1e-5, maxiter=2, callback=lambda k, _: seen.append(k))
    assert result.reason == "iteration limit" and result.residual > 1e-2 and seen == [1, 2]
    assert "2 of the rows have a penalty" in str(result)


def test_large_coefficients_are_no_penalty():
    weights = np.repeat([1, 1e6], [6, 7])
    A = sp.diags([-weights[1:-1], weights[1:] + weights[:-1], -weights[1:-1]], [-1, 0, 1])
    assert solvers.cg(A.astype("float32"), np.ones(12), maxiter=1).note == ""


@thorough
def test_a_penalty_that_couples_its_rows():
    A, b, _ = penalised(2.5)
    boundary = sp.block_diag([[[2, 1], [1, 2]], sp.csr_array((10, 10))]) * 1e30
    exact = np.r_[1, 3, np.linalg.solve(A.toarray()[2:, 2:], (b - A[:, :2] @ [1, 3])[2:])]
    result = solvers.cg((A + boundary).astype("float32"), b + boundary @ exact, rtol=1e-5)
    assert result.converged
    assert_allclose(result.x.get(), exact, atol=1e-3)


@thorough
def test_huge_rows_that_cannot_be_solved_apart_are_reported():
    A, b, _ = penalised()
    result = solvers.lsqr(sp.vstack([A, A[[5]]]), np.r_[b, 1], rtol=1e-5)
    assert result.reason == "stagnation" and "scale them down" in result.note


@thorough
@pytest.mark.parametrize("penalty", [1e7, 1e9, 1e11])
def test_a_moderate_penalty_that_couples_its_rows(penalty):
    A, _, _ = penalised(2.5, size=40, dtype="float64")
    A = A + sp.block_diag([[[2, 1], [1, 2]], sp.csr_array((38, 38))]) * penalty
    exact = np.linspace(1, 2, 40)
    result = solvers.gmres(A, A @ exact, M="jacobi")
    assert result.converged and len(result.history) == result.iterations + 1
    assert_allclose(result.x.get(), exact, rtol=1e-3)


@thorough
def test_damping_also_acts_on_rows_that_dwarf_the_others():
    A, b, _ = penalised(1e6, source=0)
    A, b = A / np.float32(1e6), b / 1e6
    dense = A.toarray().astype(float)
    exact = np.linalg.solve(dense.T @ dense + np.eye(12) / 4, dense.T @ b)
    result = solvers.lsqr(A.astype("float32"), b, rtol=1e-5, damp=0.5)
    assert result.converged
    assert_allclose(result.x.get(), exact, atol=1e-4)
