"""Conjugate gradients: judged by the true residual, and beside SciPy."""

import dataclasses

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import blas, sparse
from pyocl._runtime.stream import stream_for
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers import cg
from pyocl.solvers._local import LocalSpace


@pytest.fixture(scope="module", autouse=True)
def narrow_groups_on_a_simulator():
    """Oclgrind's time goes with the idle work-items of each launch, and solves make thousands."""
    queue = cl.current_queue()
    if "Oclgrind" in queue.device.name:
        queue = cl.Queue(queue.context)
        stream = stream_for(queue)
        stream.traits = dataclasses.replace(stream.traits, group_size=8)
    with cl.use(queue):
        yield


def system(size=60, dtype="float32"):
    """A tridiagonal SPD matrix whose rows differ in scale, and a right-hand side."""
    rng = np.random.default_rng(0)
    scaling = sp.diags(rng.uniform(1, 3, size))
    matrix = scaling @ sp.diags([-1, 2.5, -1], [-1, 0, 1], (size, size)) @ scaling
    return sp.csr_array(matrix, dtype=dtype), rng.uniform(-1, 1, size).astype(dtype)


def tolerance_for(dtype):
    return 1e-4 if np.dtype(dtype) == np.float32 else 1e-10


def true_residual(matrix, b, result):
    difference = b - matrix.astype("float64") @ result.x.get()
    return np.linalg.norm(difference) / np.linalg.norm(b.astype("float64"))


def scipy_iterations(matrix, b, rtol, inverse=None):
    calls = []
    _, failed = scipy.sparse.linalg.cg(matrix, b, rtol=rtol, M=inverse, callback=calls.append)
    assert not failed
    return len(calls)


class Multiplier:
    """A matrix-free diagonal operator."""

    def __init__(self, values):
        self.values = cl.asarray(values)
        self.shape, self.dtype = (len(values), len(values)), self.values.dtype

    def apply(self, x, *, out):
        out.set(x)
        blas.multiply(out, self.values)


@pytest.mark.parametrize("kind", ["none", "jacobi", "matrix", "operator"])
def test_agrees_with_scipy(real, kind):
    matrix, b = system(dtype=real)
    rtol, weights = tolerance_for(real), 1 / matrix.diagonal()
    inverse = None if kind == "none" else sp.diags(weights)
    M = {"jacobi": "jacobi", "operator": Multiplier(weights)}.get(kind, inverse)
    result = cg(sparse.asmatrix(matrix), b, rtol=rtol, M=M)
    assert (result.converged, result.reason, result.x.dtype) == (True, "converged", b.dtype)
    assert result.residual <= rtol
    assert result.residual == pytest.approx(true_residual(matrix, b, result), rel=0.02)
    assert result.iterations == pytest.approx(scipy_iterations(matrix, b, rtol, inverse), abs=1)
    assert len(result.history) == result.iterations + 1
    assert result.history[0] == pytest.approx(1)
    assert result.history[-1] <= rtol < result.history[:-1].min()


def test_a_system_that_spans_many_work_groups(real, small):
    matrix, b = system(301 if small else 300_001, real)
    rtol = 0.05 if small else tolerance_for(real)
    result = cg(matrix, b, rtol=rtol, M="jacobi")
    assert result.converged
    assert true_residual(matrix, b, result) <= 1.02 * rtol


def test_steps_enqueued_past_the_end_change_nothing():
    matrix, b = system()
    calls = []
    batched = cg(matrix, b, rtol=1e-3, M="jacobi")
    stepped = cg(matrix, b, rtol=1e-3, M="jacobi", callback=lambda *call: calls.append(call))
    assert batched.iterations % 4, "the last batch should be cut short"
    assert_array_equal(batched.x.get(), stepped.x.get())
    assert calls == list(enumerate(batched.history))[1:]


def test_iterations_neither_wait_nor_allocate(monkeypatch):
    size = 150
    matrix = sparse.asmatrix(sp.diags([-1, 2, -1], [-1, 0, 1], (size, size), dtype="float32"))
    stream, calls = matrix._stream, []

    def counted(name, function):
        return lambda *args: calls.append(name) or function(*args)

    def count(maxiter):
        calls.clear()
        assert cg(matrix, np.ones(size), maxiter=maxiter, M="jacobi").iterations == maxiter
        return calls.count("allocate"), calls.count("wait")

    count(1)
    monkeypatch.setattr(stream, "allocate", counted("allocate", stream.allocate))
    monkeypatch.setattr(LocalSpace, "fetch", counted("wait", LocalSpace.fetch))
    (allocations, waits), (more_allocations, more_waits) = count(1), count(61)
    assert more_allocations == allocations > 0
    assert 0 < more_waits - waits <= 60 / 4


def test_inputs_may_be_views_and_are_left_unchanged():
    matrix, b = system()
    host = np.stack([b, np.ones_like(b)], axis=1)
    both = cl.asarray(host)
    result = cg(matrix, both[:, 0], both[:, 1], rtol=1e-4)
    assert true_residual(matrix, b, result) <= 1.02e-4
    assert_array_equal(both.get(), host)
    again = cg(matrix, b, result.x, rtol=1e-4)
    assert (again.converged, again.iterations) == (True, 0)
    assert again.x.buffer != result.x.buffer


def test_a_matrix_free_operator():
    values = np.float32([1, 2, 4] * 5)
    result = cg(Multiplier(values), np.ones(15), rtol=1e-5)
    assert result.iterations == 3
    assert_allclose(result.x.get(), 1 / values, rtol=1e-5)


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_scale_of_b_does_not_matter(real, sign):
    matrix, b = system(12, real)
    factor = 2.0 ** (sign * (np.finfo(real).maxexp * 2 // 3))
    plain, scaled = (cg(matrix, rhs, rtol=1e-4) for rhs in (b, b * factor))
    assert (scaled.converged, scaled.iterations) == (True, plain.iterations)
    assert_array_equal(scaled.x.get(), plain.x.get() * factor)


def test_atol_is_absolute_and_the_residual_relative():
    matrix, b = system()
    b *= 1000 / np.linalg.norm(b)
    result = cg(matrix, b, rtol=0, atol=10)
    assert result.converged
    assert result.residual <= 0.01 < result.history[-2]


@pytest.mark.parametrize("size", [0, 3])
def test_a_zero_right_hand_side_gives_zero(size):
    matrix = sp.csr_array(np.eye(size, dtype="float32"))
    result = cg(matrix, np.zeros(size), np.ones(size), M="jacobi")
    assert (result.converged, result.iterations, result.residual) == (True, 0, 0)
    assert result.x.get().tolist() == [0] * size


def test_one_unknown():
    result = cg(sp.csr_array(np.float32([[4]])), [2])
    assert (result.converged, result.iterations, result.x.get().tolist()) == (True, 1, [0.5])


@pytest.mark.parametrize(
    ("options", "reason", "iterations"),
    [
        ({"maxiter": 0}, "iteration limit", 0),
        ({"maxiter": 7}, "iteration limit", 7),
        ({"callback": lambda iteration, residual: iteration == 3}, "callback", 3),
    ],
)
def test_an_early_stop_reports_the_true_residual(options, reason, iterations):
    matrix, b = system()
    result = cg(matrix, b, **options)
    assert (result.converged, result.reason, result.iterations) == (False, reason, iterations)
    assert result.residual == pytest.approx(true_residual(matrix, b, result), rel=1e-4)


def test_an_unreachable_tolerance_is_not_called_converged():
    matrix, b = system(20)
    result = cg(matrix, b, rtol=1e-10, maxiter=10_000, M="jacobi")
    assert (result.converged, result.reason) == (False, "stagnation")
    assert result.history[-1] < 1e-10 < result.residual < 1e-5
    assert result.iterations < 200


@pytest.mark.parametrize(
    ("diagonal", "b", "reason"),
    [
        ([1, -1], [1, 1], "breakdown"),
        ([0, 0], [1, 1], "breakdown"),
        ([1, np.nan], [1, 1], "not finite"),
        ([1, 1], [1, np.inf], "not finite"),
    ],
)
def test_failures_are_named(diagonal, b, reason):
    result = cg(Multiplier(np.float32(diagonal)), b)
    assert (result.converged, result.reason, result.iterations) == (False, reason, 0)


def test_overflow_during_an_iteration_is_named():
    huge = Multiplier(np.float32([1e30, 1e30]))
    result = cg(huge, [1, 1], M=huge)
    assert (result.reason, result.x.get().tolist()) == ("not finite", [0, 0])


def test_jacobi_names_the_first_zero_on_the_diagonal(small):
    diagonal = np.ones(5000 if small else 100_000, "float32")
    diagonal[[4321, 4322, -1]] = 0
    with pytest.raises(InvalidValue, match="in row 4321 that is zero"):
        cg(sp.diags(diagonal), diagonal, M="jacobi")


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A, b: cg(A[:5], b), InvalidValue, r"square, but has shape \(5, 6\)"),
        (lambda A, b: cg(A.toarray(), b), ArgumentError, "not ndarray"),
        (lambda A, b: cg(A, b[:5]), InvalidValue, r"'b' has shape \(5,\)"),
        (lambda A, b: cg(A, b * 1j), ArgumentError, "real numbers"),
        (lambda A, b: cg(A, cl.asarray(b, "int32")), ArgumentError, "b.astype"),
        (lambda A, b: cg(A, b, b[:2]), InvalidValue, "'x0' has shape"),
        (lambda A, b: cg(A, b, rtol=-1), InvalidValue, "rtol"),
        (lambda A, b: cg(A, b, atol=np.nan), InvalidValue, "atol"),
        (lambda A, b: cg(A, b, maxiter=2.5), InvalidValue, "maxiter"),
        (lambda A, b: cg(A, b, callback=3), ArgumentError, "callback"),
        (lambda A, b: cg(A, b, M="ilu"), InvalidValue, "'jacobi'"),
        (lambda A, b: cg(A, b, M=A[:2, :2]), InvalidValue, r"'M' is .* \(2, 2\)"),
        (lambda A, b: cg(Multiplier(b), b, M="jacobi"), ArgumentError, "A.diagonal"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(*system(6))


@pytest.mark.parametrize("name", ["494_bus", "1138_bus", "bcsstk13"])
def test_collection_matrices_take_scipy_s_iterations(matrices, device, small, name):
    if small or not device.has_fp64:
        pytest.skip("needs a fast device with fp64")
    matrix = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    b = matrix @ np.ones(matrix.shape[0])
    result = cg(sparse.read(matrices / f"{name}.mtx"), b, M="jacobi")
    assert result.converged
    assert true_residual(matrix, b, result) <= 1.01e-8
    expected = scipy_iterations(matrix, b, 1e-8, sp.diags(1 / matrix.diagonal()))
    assert result.iterations == pytest.approx(expected, rel=0.05)
