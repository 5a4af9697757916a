"""Device operators inside SciPy's solvers."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg as linalg
from numpy.testing import assert_allclose

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse
from pyocl.interop import linear_operator

N = 12
SYMMETRIC = scipy.sparse.diags_array(
    [-np.ones(N - 1), np.arange(3.0, N + 3), -np.ones(N - 1)], offsets=[-1, 0, 1], dtype="float32"
).tocsr()
WIDE = scipy.sparse.csr_array(SYMMETRIC[:8])
B = np.linspace(1, 2, N)
WRAPPERS = pytest.mark.parametrize("wrap", [linear_operator, lambda A: A], ids=["wrapped", "as is"])


def function(host, **options):
    return solvers.operator(sparse.asmatrix(host).matvec, N, host.dtype, **options)


OPERATORS = {
    "function": lambda: (function(SYMMETRIC), SYMMETRIC.toarray()),
    "jacobi": lambda: (solvers.Jacobi(SYMMETRIC), np.diag(1 / SYMMETRIC.diagonal())),
}
RARER = {
    "matrix": lambda: (sparse.asmatrix(WIDE), WIDE.toarray()),
    "complex function": lambda: (function(SYMMETRIC * 1j), SYMMETRIC.toarray() * 1j),
    "blocks": lambda: (
        solvers.BlockJacobi(SYMMETRIC, block_size=N),
        np.linalg.inv(SYMMETRIC.toarray()),
    ),
}
DENSE = {"dense": lambda: (cl.asarray(WIDE.toarray() * (1 + 2j)), WIDE.toarray() * (1 + 2j))}


def cases(makers, *marks):
    return [pytest.param(make, id=name, marks=marks) for name, make in makers.items()]


def operands(rows):
    numbers = np.arange(2 * rows).reshape(rows, 2) % 5 - 1
    single = numbers.astype("float32")
    return [single[:, 0], single[:, :1], numbers, numbers[:, 1] * (2 - 1j), single * 1j]


@pytest.mark.parametrize("make", cases(OPERATORS) + cases(RARER | DENSE, pytest.mark.thorough))
def test_products_agree_with_numpy(make):
    A, dense = make()
    wrapped = linear_operator(A)
    assert isinstance(wrapped, linalg.LinearOperator)
    assert (wrapped.shape, wrapped.dtype) == (dense.shape, dense.dtype)
    for x in operands(N):
        assert type(wrapped @ x) is np.ndarray
        assert_allclose(wrapped @ x, dense @ x, rtol=1e-5, atol=1e-6, strict=True)
        if not isinstance(A, cl.Array):
            assert_allclose(linalg.aslinearoperator(A) @ x, dense @ x, rtol=1e-5, atol=1e-6)
    if dense.shape != (N, N):
        for x in operands(len(dense))[:3]:
            assert_allclose(wrapped.H @ x, dense.conj().T @ x, rtol=1e-5, strict=True)


@WRAPPERS
@pytest.mark.parametrize("solve", [linalg.cg, linalg.gmres, linalg.minres])
def test_scipy_solves_with_our_operator_and_preconditioner(wrap, solve):
    for A in sparse.asmatrix(SYMMETRIC), function(SYMMETRIC):
        x, info = solve(wrap(A), B, rtol=1e-5, M=wrap(solvers.Jacobi(SYMMETRIC)))
        assert info == 0
        assert_allclose(SYMMETRIC @ x, B, rtol=1e-3)


@WRAPPERS
def test_eigenvalues_and_least_squares(wrap):
    expected = np.linalg.eigvalsh(SYMMETRIC.toarray())[-2:]
    for A in sparse.asmatrix(SYMMETRIC), function(SYMMETRIC):
        found = linalg.eigsh(wrap(A), 2, v0=B.astype("float32"), return_eigenvectors=False)
        assert_allclose(np.sort(found), expected, rtol=1e-4)
    x = linalg.lsqr(wrap(sparse.asmatrix(WIDE)), B[:8])[0]
    assert_allclose(x, np.linalg.lstsq(WIDE.toarray(), B[:8])[0], atol=1e-4)


@pytest.mark.thorough
@WRAPPERS
def test_scipys_lobpcg_takes_a_matrix(wrap):
    start = np.random.default_rng(0).normal(size=(N, 2)).astype("float32")
    found, _ = linalg.lobpcg(wrap(sparse.asmatrix(SYMMETRIC)), start, tol=1e-2, maxiter=50)
    assert_allclose(np.sort(found), np.linalg.eigvalsh(SYMMETRIC.toarray())[-2:], rtol=1e-4)


@pytest.mark.thorough
def test_a_class_is_not_taken_for_an_operator():
    with pytest.raises(cl.ArgumentError, match="the class Jacobi; pass an instance"):
        linear_operator(solvers.Jacobi)


def test_a_distributed_operator_is_refused(run_python):
    pytest.importorskip("mpi4py")
    output = run_python("""
        from mpi4py import MPI
        from pyocl import distributed, interop, solvers
        like = distributed.vector(np.ones(2, "float32"), MPI.COMM_WORLD)
        A = solvers.operator(lambda x, out: x, like, "float32")
        for use in lambda: interop.linear_operator(A), lambda: A.matvec([1, 2]):
            try:
                use()
            except cl.ArgumentError as error:
                print(error)
    """)
    assert output.count("use pyocl.solvers") == 2


def test_matvec_takes_device_vectors_and_leaves_them_alone():
    x = cl.asarray(np.repeat(B, 2).astype("float32"))
    assert_allclose(function(SYMMETRIC).matvec(x[::2]).get(), SYMMETRIC @ B, rtol=1e-5)
    assert_allclose(x.get()[::2], B, rtol=1e-6)


def test_a_function_stays_on_the_queue_where_it_was_wrapped(queue):
    seen = []
    A = solvers.operator(lambda x, out: seen.append(x.queue) or x, N, "float32")
    wrapped = linear_operator(A)
    with cl.use(cl.Queue(queue.context)):
        assert_allclose(wrapped @ B, B, rtol=1e-6)
    assert seen == [queue]


def test_mistakes_name_the_fix():
    M = solvers.Jacobi(SYMMETRIC)
    for given in SYMMETRIC, SYMMETRIC.toarray(), xp.empty(3, "float32"), len:
        with pytest.raises(cl.ArgumentError, match="asmatrix"):
            linear_operator(given)
    with pytest.raises(cl.ArgumentError, match="int32, not float32"):
        linear_operator(xp.empty((2, 2), "int32"))
    with pytest.raises(NotImplementedError, match="no conjugate transpose"):
        linear_operator(M).H @ np.eye(N)
    with pytest.raises(cl.InvalidValue, match=r"needs \(12,\) or \(12, k\)"):
        M.matvec(B[1:])
    with pytest.raises(cl.ArgumentError, match=r'x.astype\("float32"\)'):
        M.matvec(xp.empty(N, "int32"))
    with pytest.raises(cl.InvalidValue, match="outside the range of float32"):
        linear_operator(M) @ (B * 1e300)
