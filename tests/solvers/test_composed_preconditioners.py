"""Preconditioners on the host, in single precision, from parts, and ones that vary."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, aslinearoperator, splu

from pyocl import solvers, sparse
from pyocl.errors import ArgumentError, InvalidValue

thorough = pytest.mark.thorough
N = 10
K = sp.diags([-1, 2.5, -1], [-1, 0, 1], (N, N), "csc", "float32")
B = sp.diags([1, -1], [0, 2], (3, N), "csr", "float32")
RIGHT = np.cos(np.arange(N + 3, dtype="float32"))
SADDLE = sp.block_array([[K, B.T], [B, None]], format="csr")
SCHUR_INVERSE = sp.csr_array(np.linalg.inv(B @ np.linalg.solve(K.toarray(), B.T.toarray())))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_factorisation_on_the_host(dtype, is_wrapped):
    factors = splu(K.astype(dtype))
    M = LinearOperator(K.shape, factors.solve, dtype=dtype) if is_wrapped else factors
    result = solvers.cg(K, RIGHT[:N], rtol=1e-5, M=M)
    assert result.converged and result.iterations == 1


@thorough
@pytest.mark.parametrize("kind", ["host", "matrix", "weights"])
def test_single_precision_does_not_underflow(device, kind):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")
    inverse = sparse.asmatrix(sp.csr_array(np.linalg.inv(K.toarray())))
    M = {"host": splu(K), "matrix": inverse, "weights": solvers.Jacobi(K)}[kind]
    A, b = K.astype(float), RIGHT[:N].astype(float) * 1e-100
    for solve in (solvers.fgmres, solvers.gmres):
        result = solve(A, b, rtol=1e-13, M=M)
        assert result.converged and result.iterations <= (N if kind == "weights" else 4)
        assert_allclose(A @ result.x.get(), b, rtol=1e-10)


def test_fgmres_takes_a_preconditioner_that_varies():
    rng = np.random.default_rng(0)
    M = LinearOperator(K.shape, lambda x: x * rng.uniform(0.7, 1.3, N), dtype="float32")
    result = solvers.fgmres(K, RIGHT[:N], rtol=0, maxiter=5, restart=3, M=M)
    assert result.residual == pytest.approx(result.history[-1], rel=1e-3)
    assert result.residual < 0.2


@pytest.mark.parametrize("side", ["above", "below"])
def test_exact_triangular_blocks_take_two_iterations(side):
    above, below = (B.T, None) if side == "above" else (None, aslinearoperator(B))
    M = solvers.BlockTriangular([[splu(K), above], [below, -SCHUR_INVERSE]])
    result = solvers.fgmres(SADDLE, RIGHT, rtol=1e-4, M=M)
    assert result.converged and result.iterations == 2


def test_exact_diagonal_blocks_take_three_iterations():
    M = solvers.BlockDiagonal([splu(K.astype(float)), solvers.BlockDiagonal([SCHUR_INVERSE])])
    result = solvers.fgmres(SADDLE, RIGHT, rtol=1e-4, M=M)
    assert result.converged and result.iterations == 3


def test_blocks_multiply():
    M = solvers.BlockDiagonal([K, SCHUR_INVERSE])
    assert_allclose((M @ RIGHT).get(), sp.block_diag([K, SCHUR_INVERSE]) @ RIGHT, atol=1e-5)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: solvers.BlockDiagonal(K), ArgumentError, "must be a list"),
        (lambda: solvers.BlockDiagonal([K, "jacobi"]), ArgumentError, r"'parts\[1\]' must be"),
        (lambda: solvers.BlockDiagonal([B]), InvalidValue, "must be square"),
        (lambda: solvers.BlockTriangular([K, K]), ArgumentError, "list of lists"),
        (lambda: solvers.BlockTriangular([[K, K], [K, K]]), InvalidValue, "above and below"),
        (lambda: solvers.BlockTriangular([[K, B], [None, K]]), InvalidValue, r"parts\[0\]\[1\]"),
        (lambda: solvers.cg(K, RIGHT[:N], M=aslinearoperator(1j * K)), InvalidValue, "complex"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
