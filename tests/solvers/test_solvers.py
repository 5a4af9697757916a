"""CG, MINRES and what all solvers share: judged by the true residual, and beside SciPy."""

import dataclasses

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator

import pyocl as cl
from pyocl import array as xp, sparse
from pyocl._runtime.stream import stream_for
from pyocl.array._base.array import array_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers import cg, minres, operator
from pyocl.solvers._base.passes import parsed_pass
from pyocl.solvers._base.scalars import struct_dtype
from pyocl.solvers._base.space import Space
from pyocl.solvers._iterative.problem import Observer

thorough = pytest.mark.thorough
both_methods = pytest.mark.parametrize("solve", [cg, minres])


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
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-10


def hermitian(dtype, *, definite, size=24):
    """The same with complex couplings if the dtype allows, and maybe with either sign."""
    matrix, b = system(size, "float64")
    if not definite:
        matrix = matrix + sp.diags(np.where(np.arange(size) % 3, 0, -2 * matrix.diagonal()))
    if np.dtype(dtype).kind == "c":
        phases = np.exp(1j * np.arange(size) ** 2)
        matrix, b = sp.diags(phases) @ matrix @ sp.diags(phases.conj()), b + 1j * b[::-1]
    return sp.csr_array(matrix).astype(dtype), b.astype(dtype)


def true_residual(matrix, b, result):
    difference = b - matrix.astype("complex128") @ result.x.get()
    return np.linalg.norm(difference) / np.linalg.norm(b.astype("complex128"))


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
        xp.multiply(x, self.values, out=out)


def cases(*quick):
    """Every dtype, and every kind of M both real and complex. Each case costs kernel builds."""
    everything = [
        *(("float32", kind) for kind in ("none", "jacobi", "operator")),
        *(("complex64", kind) for kind in ("none", "jacobi")),
        ("float64", "jacobi"),
        ("complex128", "operator"),
    ]
    marked = [pytest.param(*case, marks=() if case in quick else thorough) for case in everything]
    return pytest.mark.parametrize(("dtype", "kind"), marked)


def require(dtype, device):
    if np.finfo(dtype).bits == 64 and not device.has_fp64:
        pytest.skip("needs fp64")


@cases(("float32", "none"), ("float32", "jacobi"), ("complex64", "none"))
def test_cg_agrees_with_scipy(device, dtype, kind):
    require(dtype, device)
    matrix, b = hermitian(dtype, definite=True)
    rtol, weights = tolerance_for(dtype), 1 / matrix.diagonal()
    inverse = None if kind == "none" else sp.diags(weights)
    M = {"jacobi": "jacobi", "operator": Multiplier(weights)}.get(kind)
    result = cg(sparse.asmatrix(matrix), b, rtol=rtol, M=M)
    assert (result.converged, result.reason, result.x.dtype) == (True, "converged", b.dtype)
    assert result.residual <= rtol
    assert result.residual == pytest.approx(true_residual(matrix, b, result), rel=0.02)
    assert result.iterations == pytest.approx(scipy_iterations(matrix, b, rtol, inverse), abs=2)
    assert len(result.history) == result.iterations + 1
    assert result.history[0] == pytest.approx(1)
    assert result.history[-1] <= rtol < result.history[:-1].min()


@cases(("float32", "none"))
def test_minres_solves_indefinite_systems(device, dtype, kind):
    require(dtype, device)
    matrix, b = hermitian(dtype, definite=False)
    # So far from 1 that a residual measured as M weighs it would stop at the wrong step.
    rtol, weights = tolerance_for(dtype), (1e-4 / abs(matrix.diagonal())).astype(dtype)
    if kind == "jacobi":
        matrix, b = hermitian(dtype, definite=True)
    M = {"jacobi": "jacobi", "operator": Multiplier(weights)}.get(kind)
    result = minres(matrix, b, rtol=rtol, M=M)
    assert (result.converged, result.x.dtype) == (True, b.dtype)
    assert true_residual(matrix, b, result) <= 1.02 * rtol
    assert result.history[-1] <= rtol < result.history[:-1].min()
    early = minres(matrix, b, maxiter=5, M=M)
    assert early.history[-1] == pytest.approx(true_residual(matrix, b, early), rel=1e-3)


def test_minres_minimises_the_residual():
    matrix, b = hermitian("float32", definite=False)
    dense, result = matrix.toarray().astype("float64"), minres(matrix, b, maxiter=4)
    images = np.stack([np.linalg.matrix_power(dense, k) @ b for k in range(1, 5)], axis=1)
    least = [np.linalg.lstsq(images[:, :k], b)[1][0] ** 0.5 for k in range(1, 5)]
    assert_allclose(result.history[1:], least / np.linalg.norm(b), rtol=1e-4)


@thorough
@pytest.mark.parametrize("M", ["jacobi", "negative", "zero"])
def test_minres_reports_an_indefinite_preconditioner(M):
    matrix, b = hermitian("float32", definite=False)
    M = {"negative": Multiplier(-abs(b)), "zero": Multiplier(0 * b)}.get(M, M)
    result = minres(matrix, b, M=M)
    assert result.reason == "breakdown"
    assert result.residual == pytest.approx(true_residual(matrix, b, result), rel=1e-4)


def test_minres_stops_at_the_least_residual_of_an_inconsistent_system():
    result = minres(Multiplier(np.float32([1, -2, 0, 3])), np.ones(4))
    assert (result.reason, result.residual) == ("breakdown", pytest.approx(0.5, rel=1e-4))


@pytest.mark.parametrize("solve", [cg, pytest.param(minres, marks=thorough)])
def test_a_system_that_spans_many_work_groups(solve, small):
    matrix, b = system(131 if small else 300_001)
    rtol = 0.2 if small else 1e-4
    result, again = (solve(matrix, b, rtol=rtol, M="jacobi") for _ in range(2))
    assert result.converged
    assert true_residual(matrix, b, result) <= 1.02 * rtol
    assert_array_equal(result.x.get(), again.x.get())


@thorough
def test_a_reduction_can_be_shared_among_devices(small):
    """The path of MPI ranks, with one device in the place of three."""
    dtype, body = np.dtype("complex64"), "total.count += FROM_REAL(1); total.sum += z"
    finish = "state[0] = total.sum; state[1] = total.count"
    reduction, _ = parsed_pass(dtype, dtype, (), "", "SCALAR", (("z", cl.Array),), body, finish)
    lengths = (5, 0, 300 if small else 100_000)
    so_far = xp.zeros(2, "complex64")

    def add_earlier_ranks(totals, ufunc):
        assert ufunc == "add"
        assert not out.get().any()
        so_far[...] += array_of(totals)
        array_of(totals)[...] = so_far

    for length in lengths:
        part, out = cl.asarray(np.full(length, 1 + 2j, "complex64")), xp.zeros(2, "complex64")
        reduction.bind(part._view, out._view, all_reduce=add_earlier_ranks)()
    assert out.get().tolist() == [sum(lengths) * (1 + 2j), sum(lengths)]


def test_structs_align_complex_numbers_to_their_size():
    layout = struct_dtype([("a", "i4"), ("z", "c16"), ("b", "f4", (3,))])
    assert [layout.fields[name][1] for name in layout.names] == [0, 16, 32]
    assert layout.itemsize == 48


@both_methods
def test_steps_enqueued_past_the_end_change_nothing(solve, monkeypatch):
    monkeypatch.setattr("pyocl.solvers._iterative.driver.MIN_BATCH", 16)
    matrix, b = system(20)
    calls = []
    batched = solve(matrix, b, rtol=0.05)
    stepped = solve(matrix, b, rtol=0.05, callback=lambda *call: calls.append(call))
    assert batched.iterations % 16, "the last batch should be cut short"
    assert_array_equal(batched.x.get(), stepped.x.get())
    assert calls == list(enumerate(batched.history))[1:]


@thorough
@both_methods
def test_iterations_neither_wait_nor_allocate(solve, monkeypatch):
    size = 100
    matrix = sparse.asmatrix(sp.diags([-1, 2, -1], [-1, 0, 1], (size, size), dtype="float32"))
    stream, calls = matrix._stream, []

    def counted(name, function):
        return lambda *args: calls.append(name) or function(*args)

    def count(maxiter, callback=None):
        calls.clear()
        result = solve(matrix, np.ones(size), maxiter=maxiter, M="jacobi", callback=callback)
        assert result.iterations == maxiter
        return calls.count("allocate"), calls.count("wait")

    count(1)
    monkeypatch.setattr(stream, "allocate", counted("allocate", stream.allocate))
    monkeypatch.setattr(Space, "fetch", counted("wait", Space.fetch))
    (allocations, waits), (more_allocations, more_waits) = count(1), count(40)
    assert more_allocations == allocations > 0
    assert 0 < more_waits - waits <= 5
    seen = []
    assert count(40, Observer(lambda at, residual: seen.append(at))) == (allocations, more_waits)
    assert (len(seen), seen[-1]) == (1 + more_waits - waits, 40)
    calls.clear()
    assert solve(matrix, np.ones(size), np.zeros(size), rtol=1).iterations == 0
    assert calls.count("wait") == 1


@thorough
@pytest.mark.parametrize("M", [None, "jacobi"])
def test_cg_holds_at_most_six_vectors(M):
    host, b = system(2**16)
    queue = cl.Queue(cl.current_queue().context)
    matrix, b = sparse.asmatrix(host, queue=queue), cl.asarray(b, queue=queue)
    pool = cl.memory_pool(queue)
    pool.reset_peak()
    before = pool.in_use
    assert cg(matrix, b, b, M=M, rtol=1e-4).converged
    assert 4 <= (pool.peak - before) / b.nbytes <= 6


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


def test_cg_applies_the_preconditioner_once_for_each_iteration():
    (host, b), calls = system(), []

    def halve(x, out):
        calls.append(None)
        out[...] = x / 2

    result = cg(host, b, maxiter=3, M=operator(halve, len(b), "float32"))
    assert result.iterations == len(calls) == 3
    assert_allclose(result.x.get(), cg(host, b, maxiter=3).x.get(), atol=1e-4)


def test_a_matrix_free_operator():
    values = np.float32([1, 2, 4] * 5)
    result = cg(Multiplier(values), np.ones(15), rtol=1e-5)
    assert result.iterations == 3
    assert_allclose(result.x.get(), 1 / values, rtol=1e-5)


def test_a_kernel_as_an_operator():
    matrix, b = system(20)
    bands = cl.asarray(np.append(matrix.diagonal(1), np.float32(0)))
    diagonal = cl.asarray(matrix.diagonal())
    kernel = cl.Program("""
        kernel void apply(global const float *d, global const float *e, global const float *x,
                          global float *y) {
            int i = get_global_id(0), last = get_global_size(0) - 1;
            y[i] = d[i] * x[i] + (i ? e[i - 1] * x[i - 1] : 0) + (i < last ? e[i] * x[i + 1] : 0);
        }""").apply
    A = operator(
        lambda x, out: kernel(diagonal, bands, x, out, global_size=20), 20, "float32", diagonal
    )
    strided = cl.asarray(np.repeat(b, 2))[1::2]
    result = cg(A, strided, strided, M="jacobi", rtol=1e-4)
    assert true_residual(matrix, b, result) <= 1.02e-4


@thorough
@pytest.mark.parametrize("M", [None, "jacobi", "same"])
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("kind", ["scipy", "matrix", "numpy", "device", "function"])
def test_every_kind_of_operator_takes_real_and_complex_vectors(kind, is_complex, M):
    def as_kind(host):
        matrix, dense = sparse.asmatrix(host), host.toarray()
        function = operator(lambda x, out: matrix @ x, 30, "float32", host.diagonal())
        kinds = {"matrix": matrix, "numpy": dense, "device": cl.asarray(dense)}
        return (kinds | {"function": function}).get(kind, host)

    matrix, b = system(30)
    b = b + 1j * b[::-1] if is_complex else b
    M = as_kind(sp.diags(1 / matrix.diagonal())) if M == "same" else M
    result = cg(as_kind(matrix), b, M=M, rtol=1e-4)
    assert (result.converged, result.x.dtype) == (True, b.dtype)
    assert true_residual(matrix, b, result) <= 1.02e-4


@both_methods
@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_the_scale_of_the_matrix_does_not_matter(solve, factor):
    matrix, b = system(12)
    plain, scaled = (solve(A, b, rtol=1e-3) for A in (matrix, matrix * np.float32(factor)))
    assert scaled.converged
    assert scaled.iterations <= plain.iterations + 2
    assert_allclose(scaled.x.get() * factor, plain.x.get(), atol=1e-2)


@both_methods
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_scale_of_b_does_not_matter(solve, sign):
    matrix, b = system(12)
    factor = 2.0 ** (sign * 85)
    plain, scaled = (solve(matrix, rhs, rtol=1e-4) for rhs in (b, b * factor))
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


@both_methods
def test_one_unknown(solve):
    result = solve(sp.csr_array(np.float32([[4]])), [2])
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


@thorough
@both_methods
def test_an_unreachable_tolerance_is_not_called_converged(solve):
    matrix, b = system(20)
    result = solve(matrix, b, rtol=1e-10, maxiter=10_000, M="jacobi")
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


@pytest.mark.parametrize(("value", "reason"), [(0, "breakdown"), (np.nan, "not finite")])
def test_minres_names_failures(value, reason):
    result = minres(Multiplier(np.float32([value, value])), [1, 1])
    assert (result.reason, result.iterations) == (reason, 0)


@thorough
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
        (lambda A, b: cg(b, b), InvalidValue, r"square, but has shape \(6,\)"),
        (lambda A, b: cg("A.mtx", b), ArgumentError, "not str"),
        (lambda A, b: cg(lambda x: x, b), ArgumentError, r"solvers.operator\(function"),
        (lambda A, b: cg(aslinearoperator(A), b), ArgumentError, "on the host; pass the matrix"),
        (lambda A, b: cg(A, b, M=aslinearoperator(A[:2])), InvalidValue, r"'M' has shape \(2, 6"),
        (lambda A, b: cg(A.toarray().astype("float16"), b), ArgumentError, "'A' is float16"),
        (lambda A, b: cg(A, b, M=A * 1j), InvalidValue, "'M' is complex64"),
        (lambda A, b: operator(A, 6, "float32"), ArgumentError, "callable"),
        (lambda A, b: operator(max, (6, 6), "float32"), InvalidValue, "number of rows"),
        (lambda A, b: operator(max, 6, int), ArgumentError, "'dtype'"),
        (lambda A, b: operator(max, 5, "float32", b), InvalidValue, "'diagonal' has shape"),
        (lambda A, b: cg(operator(lambda x: x, 6, "f4"), b), ArgumentError, r"function\(x, out\)"),
        (lambda A, b: cg(operator(lambda x, out: b, 6, "f4"), b), ArgumentError, "NumPy array"),
        (lambda A, b: cg(operator(lambda x, y: x[:1], 6, "f4"), b), InvalidValue, "shape"),
        (lambda A, b: cg(A, b[:5]), InvalidValue, r"'b' has shape \(5,\)"),
        (lambda A, b: cg(A, cl.asarray(b, "int32")), ArgumentError, "b.astype"),
        (lambda A, b: cg(A, b, b[:2]), InvalidValue, "'x0' has shape"),
        (lambda A, b: cg(A, b, rtol=-1), InvalidValue, "rtol"),
        (lambda A, b: cg(A, b, atol=np.nan), InvalidValue, "atol"),
        (lambda A, b: cg(A, b, maxiter=2.5), InvalidValue, "maxiter"),
        (lambda A, b: cg(A, b, callback=3), ArgumentError, "callback"),
        (lambda A, b: cg(A, b, M="sor"), InvalidValue, "'jacobi'"),
        (lambda A, b: cg(A, b, M=A[:2, :2]), InvalidValue, r"'M' is .* \(2, 2\)"),
        (lambda A, b: cg(Multiplier(b), b, M="jacobi"), ArgumentError, "A.diagonal"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(*system(6))


@thorough
@pytest.mark.parametrize(
    ("name", "M"),
    [
        *((bus, M) for bus in ("494_bus", "1138_bus") for M in (None, "jacobi")),
        ("bcsstk13", "jacobi"),
    ],
)
def test_collection_matrices_converge_as_with_scipy(matrices, device, name, M):
    require("float64", device)
    matrix = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    b = matrix @ np.ones(matrix.shape[0])
    results = [solve(matrix, b, M=M) for solve in (cg, minres)]
    for result in results:
        assert result.converged
        assert true_residual(matrix, b, result) <= 1.01e-8
    expected = scipy_iterations(matrix, b, 1e-8, M and sp.diags(1 / matrix.diagonal()))
    assert results[0].iterations == pytest.approx(expected, rel=0.05)


def test_scipy_habits_do_not_pass_for_success():
    host, b = sp.diags_array(np.arange(1, 5, dtype="float32")), np.ones(4)
    assert cg(host, b, rtol=1e-3)
    unfinished = cg(host, b, maxiter=1)
    assert not unfinished
    with pytest.raises(ArgumentError, match=r"\.x and \.converged"):
        _x, _info = unfinished
    with pytest.raises(InvalidValue, match=r"b\.ravel"):
        cg(host, b[:, None])
