"""A user's class that implements a protocol is treated as the library's own are."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import pyocl as cl
from pyocl import solvers, sparse
from pyocl.errors import ArgumentError, InvalidValue

SIZE = 42
HOST = sp.diags_array(
    [-1, 2 + np.arange(SIZE) / 999, -1], offsets=[-1, 0, 1], shape=(SIZE, SIZE), dtype="float32"
)
B = np.arange(SIZE, dtype="float32")


class Plain:
    def __init__(self, inner):
        self.inner, self.shape, self.dtype = inner, inner.shape, inner.dtype

    def apply(self, x, *, out):
        self.inner.apply(x, out=out)


class Complete(Plain):
    apply = NotImplemented

    def bind_apply(self, x, out):
        return self.inner.bind_apply(x, out)

    def takes_complex_vectors(self):
        return True

    def diagonal(self):
        return self.inner.diagonal()

    def diagonal_blocks(self, size):
        return self.inner.diagonal_blocks(size)


class Weights(Plain):
    def elementwise_weights(self):
        return self.inner.elementwise_weights()


@pytest.fixture
def A():
    return sparse.asmatrix(HOST)


def profiled(solver, A, b=B, **options):
    """Return the solution and the launches by name, of a solve that is not the first."""
    solver(A, b, maxiter=1, **options)
    getattr(A, "inner", A).set_values(HOST)  # or a matrix would skip the search for penalty rows
    with cl.profile(show=False) as profile:
        result = solver(A, b, rtol=0, maxiter=3, **options)
    kernels = Counter({each.name: each.calls for each in profile.totals if each.kind == "kernel"})
    # The first few vectors of a size are cleared by the driver, and later ones by a kernel.
    kernels[solver.__name__] += sum(t.calls for t in profile.totals if t.name == "fill buffer")
    assert kernels.total() > result.iterations == 3
    return result.x.get(), kernels


def test_the_librarys_classes_implement_the_protocols(A):
    of_matrix = (solvers.HasDiagonal, solvers.HasDiagonalBlocks, solvers.TakesComplexVectors)
    for protocol in (solvers.Bindable, *of_matrix):
        assert isinstance(A, protocol) and not isinstance(Plain(A), protocol)
    assert isinstance(Plain(A), solvers.Operator) and not isinstance(HOST, solvers.Operator)
    assert isinstance(solvers.Jacobi(A), solvers.HasElementwiseWeights)
    assert not isinstance(solvers.BlockJacobi(A), solvers.HasElementwiseWeights)


@pytest.mark.parametrize(
    ("b", "M"), [(B, "jacobi"), (B, "block_jacobi"), (B * 1j, None)], ids=["jacobi", "blocks", "1j"]
)
def test_an_operator_gets_the_launches_of_a_matrix(A, b, M):
    (x, ours), (y, theirs) = (profiled(solvers.cg, each, b, M=M) for each in (A, Complete(A)))
    assert_array_equal(x, y)
    assert theirs.total() == ours.total()
    # The user's code stands between the solver and the matrix.
    assert theirs["matmul: csr product"] == ours["cg: csr product"] > 0


@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "gmres", "jacobi"])
def test_weights_get_the_launches_of_jacobi(A, name):
    solver, M = getattr(solvers, name), solvers.Jacobi(A)
    (x, ours), (y, theirs) = (profiled(solver, A, M=each) for each in (M, Weights(M)))
    assert_array_equal(x, y)
    assert theirs == ours
    assert profiled(solver, A, M=Plain(M))[1].total() > ours.total()


def test_gmres_is_flexible_with_a_preconditioner_that_rounds(A):
    rounding = type("Rounding", (Plain,), {"uses_lower_precision": lambda _: True})
    M = solvers.Jacobi(A)
    assert isinstance(rounding(M), solvers.UsesLowerPrecision)
    assert profiled(solvers.gmres, A, M=rounding(M))[1]["gmres: keep"] == 3
    assert profiled(solvers.gmres, A, M=Plain(M))[1]["gmres: keep"] == 0


def test_a_callback_is_profiled_under_its_own_names(A):
    x, kept = cl.asarray(B), []
    assert profiled(solvers.cg, A, callback=lambda *_: kept.append(x + x))[1]["add"] == 3


@pytest.mark.parametrize(
    ("method", "result", "error", "message"),
    [
        ("bind_apply", None, ArgumentError, "must return a function"),
        ("bind_apply", lambda: None, InvalidValue, "did not overwrite 42"),
        ("diagonal_blocks", np.ones((11, 4, 4), "f"), InvalidValue, "must return a device array"),
    ],
)
def test_a_wrong_method_is_explained(A, method, result, error, message):
    wrong = type("Wrong", (Complete,), {method: lambda *_: result})
    for _ in range(2):
        with pytest.raises(error, match=message):
            solvers.cg(wrong(A), B, M="block_jacobi")


def test_blocks_and_weights_of_another_size_are_refused(A):
    short = sparse.asmatrix(HOST.tocsr()[:8, :8])
    with pytest.raises(InvalidValue, match=r"'M' has shape \(8,\)"):
        solvers.cg(A, B, M=Weights(solvers.Jacobi(short)))
    wrong = Complete(A)
    wrong.inner = short
    with pytest.raises(InvalidValue, match=r"shape \(11, 4, 4\) of float32, not \(2, 4, 4\)"):
        solvers.BlockJacobi(wrong)
    with pytest.raises(InvalidValue, match="1 or more"):
        A.diagonal_blocks(0)


@pytest.mark.parametrize("make", [lambda A: A, solvers.BlockJacobi], ids=["matrix", "blocks"])
def test_binding_checks_its_vectors(A, make):
    operator, long = make(A), cl.asarray(np.tile(B, 2))
    x, out = long[:SIZE], long[SIZE:]
    operator.bind_apply(x, out)()
    assert_array_equal(out.get(), (operator @ B).get())
    for wrong in (B, out, long.copy()[::2]):
        with pytest.raises(ArgumentError, match="contiguous device vectors that do not overlap"):
            operator.bind_apply(wrong, out)
    with pytest.raises(InvalidValue, match="'out' has shape"):
        operator.bind_apply(x, out[1:])
    with pytest.raises(ArgumentError, match="int32"):
        operator.bind_apply(x.astype("int32"), out)
