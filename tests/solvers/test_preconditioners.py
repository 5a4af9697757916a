"""Jacobi, block Jacobi and Chebyshev, against dense NumPy and inside the solvers."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.polynomial.chebyshev import Chebyshev as Series
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import solvers, sparse
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError
from pyocl.solvers import BlockJacobi, Chebyshev, Jacobi, cg

thorough = pytest.mark.thorough


@pytest.fixture(
    params=[
        "float32",
        *(pytest.param(name, marks=thorough) for name in ("float64", "complex64", "complex128")),
    ]
)
def dtype(request, device):
    if request.param in ("float64", "complex128") and not device.has_fp64:
        pytest.skip("the device has no fp64")
    return np.dtype(request.param)


def random(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def chain(n, dtype, shift=0.02):
    """A Hermitian positive definite second difference."""
    beside = np.full(n - 1, -np.exp(0.3j) if np.dtype(dtype).kind == "c" else -1)
    dense = np.diag(beside, 1) + np.diag(beside.conj(), -1) + (2 + shift) * np.eye(n)
    return dense.astype(dtype)


def on_device(dense):
    return sparse.asmatrix(scipy.sparse.csr_array(dense), format="csr")


def assert_close(result, expected):
    atol = 300 * np.finfo(result.dtype).eps * abs(expected).max()
    assert_allclose(result.get(), expected, rtol=0, atol=atol)


def iterations(dense, M, A=None, solver=cg, rtol=1e-3):
    """Solve, check the true residual, and return the count."""
    b = random(dense.shape[0], dense.dtype, 1)
    result = solver(on_device(dense) if A is None else A, b, M=M, rtol=rtol)
    true = np.linalg.norm(b - dense @ result.x.get().astype(complex)) / np.linalg.norm(b)
    assert result.converged
    assert true <= 1.1 * rtol
    return result.iterations


def coupled_blocks(n, size, dtype):
    """Ill-conditioned positive definite blocks, weakly coupled."""
    blocks = []
    for seed in range(-(-n // size)):
        q, _ = np.linalg.qr(random((size, size), dtype, seed))
        blocks.append(q * np.geomspace(1, 100 + 20 * seed, size) @ q.conj().T)
    return (scipy.linalg.block_diag(*blocks)[:n, :n] + 0.1 * chain(n, dtype)).astype(dtype)


def test_jacobi_divides_by_the_diagonal(dtype):
    dense, x = random((37, 37), dtype), random(37, dtype, 1)
    M = Jacobi(on_device(dense))
    assert (M.shape, M.dtype) == ((37, 37), dtype)
    assert_close(M @ x, x / dense.diagonal())


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_jacobi_names_the_first_bad_row(dtype, value):
    dense = chain(9, dtype)
    dense[[5, 7], [5, 7]] = value
    with pytest.raises(InvalidValue, match="in row 5 "):
        Jacobi(on_device(dense))


def check_block_jacobi(n, size, dtype):
    # The large entries are off the diagonal, so elimination must pivot.
    dense, x = 0.3 * random((n, n), dtype), random(n, dtype, 1)
    expected, rng = [], np.random.default_rng(2)
    for first in range(0, n, size):
        block = dense[first : first + size, first : first + size]
        order = rng.permutation(len(block))
        block[order, np.roll(order, 1)] += 2 + size
        if len(block) > 1:
            np.fill_diagonal(block, 0)
        expected += [*np.linalg.solve(block, x[first : first + size])]
    assert_close(BlockJacobi(on_device(dense), size) @ x, np.array(expected))


@pytest.mark.parametrize("n", [3, 16, 38])
def test_block_jacobi_solves_each_block(dtype, n):
    check_block_jacobi(n, 4, dtype)


@thorough
@pytest.mark.parametrize(("n", "size"), [(9, 1), (1300, 7), (300, 64)])
def test_block_jacobi_of_other_sizes(n, size):
    check_block_jacobi(n, size, "float32")


def test_the_largest_blocks_are_right_or_refused(small):
    if small:
        pytest.skip("too slow to simulate")
    for size in (64, 30):
        try:
            return check_block_jacobi(70, size, "float32")
        except UnsupportedError as error:
            assert "block_size up to 30" in str(error)
    pytest.fail("the size that the message offers is refused too")


@pytest.mark.parametrize(
    "block", [np.zeros((4, 4)), np.arange(1, 17).reshape(4, 4) / 7, np.full((4, 4), np.nan)]
)
def test_block_jacobi_names_the_singular_rows(dtype, block):
    dense = chain(14, dtype)
    dense[4:8, 4:8] = block
    with pytest.raises(InvalidValue, match="rows 4 to 7 is singular"):
        BlockJacobi(on_device(dense))
    dense = chain(14, dtype)
    dense[12:, 12:] = 1
    with pytest.raises(InvalidValue, match="rows 12 to 13 is singular"):
        BlockJacobi(on_device(dense))


def test_units_do_not_make_a_block_singular():
    units, dense = np.float32([1, 1e-9, 1e6, 1e-4]), chain(4, "float32", shift=2)
    M = BlockJacobi(on_device(units[:, None] * dense * units))
    assert_allclose((M @ units).get() * units, np.linalg.solve(dense, np.ones(4)), rtol=1e-5)


@thorough
def test_the_block_size_defaults_to_the_matrix_s_own():
    host = scipy.sparse.csr_array(np.kron(chain(5, "f"), chain(7, "f") + 1))
    assert BlockJacobi(sparse.asmatrix(host, format="bsr", block_size=7)).block_size == 7
    assert BlockJacobi(sparse.asmatrix(host, format="csr")).block_size == 4


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_chebyshev_is_the_polynomial(dtype, degree):
    n, bounds = 21, (0.1, 2.2)
    units = np.linspace(1, 3, n)
    dense = (units[:, None] * chain(n, dtype) * units).astype(dtype)
    x, s = random(n, dtype), dense.diagonal().real.astype(float) ** -0.5
    values, vectors = np.linalg.eigh(s[:, None] * dense * s)
    error = Series.basis(degree + 1, domain=bounds)
    inverses = (1 - error(values) / error(0)) / values
    expected = s * (vectors * inverses @ vectors.conj().T @ (s * x))
    assert_close(Chebyshev(on_device(dense), degree, bounds) @ x, expected)


@thorough
def test_estimated_bounds_cover_the_spectrum_and_repeat(dtype):
    dense = chain(40, dtype, shift=1)
    values = np.linalg.eigvalsh(dense / 3)
    A = on_device(dense)
    low, high = Chebyshev(A).bounds
    assert 1.05 * values[-1] < high < 1.101 * values[-1]
    assert low == pytest.approx(values[0], rel=0.05)
    assert Chebyshev(A).bounds == (low, high)


def test_the_estimate_is_exact_for_a_small_matrix():
    dense = chain(4, "float32")
    values = np.linalg.eigvalsh(dense / dense[0, 0])
    assert Chebyshev(on_device(dense)).bounds == pytest.approx((values[0], 1.1 * values[-1]), 1e-4)


@thorough
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_a_lone_eigenvalue_of_a_matrix_free_operator_is_found(scale):
    values = np.full(200_000, scale, "float32")
    values[123_456] *= 2
    on = cl.asarray(values)
    A = solvers.operator(lambda x, out: on * x, len(values), "float32")
    M = Chebyshev(A, degree=3)
    assert M.bounds[1] == pytest.approx(2.2 * scale, rel=0.01, abs=0)
    assert_allclose((M @ values).get(), 1, atol=0.01)


@thorough
def test_chebyshev_says_what_it_needs():
    for dense, message in [
        (chain(12, "f", shift=-1), "positive definite 'A', but this has"),
        (-chain(12, "f"), "in row 0 the diagonal"),
        (np.triu(chain(12, "f")), "symmetric or Hermitian"),
        (chain(12, "f") + np.diag(np.full(11, np.nan, "f"), 1), "NaN"),
    ]:
        with pytest.raises(InvalidValue, match=message):
            Chebyshev(on_device(dense))


@pytest.mark.parametrize("kind", [Jacobi, BlockJacobi, Chebyshev])
def test_empty_and_tiny_matrices(kind):
    assert (kind(on_device(np.zeros((0, 0), "f"))) @ np.zeros(0)).shape == (0,)
    assert_close(kind(on_device(4 * np.eye(1, dtype="f"))) @ [2], np.array([0.5]))


@thorough
@pytest.mark.parametrize("kind", [Jacobi, BlockJacobi, Chebyshev])
def test_apply_takes_any_views(kind):
    M, host = kind(on_device(chain(50, "f"))), random(101, "f")
    s = np.s_
    for source, target in [
        (s[1:51], s[51:]),
        (s[:50], s[:50]),
        (s[:50], s[3:53]),
        (s[99::-2], s[:50]),
        (s[:50], s[1::2]),
    ]:
        memory, expected = cl.asarray(host), host.copy()
        expected[target] = (M @ host[source]).get()
        M.apply(memory[source], out=memory[target])
        assert_close(memory, expected)


@pytest.mark.parametrize("kind", [Jacobi, BlockJacobi, partial(Chebyshev, bounds=(0.1, 2))])
def test_apply_neither_allocates_nor_waits_nor_reads_out(kind, monkeypatch):
    M = kind(on_device(chain(9, "f")))
    x, out = cl.asarray(random(9, "f")), cl.asarray(np.full(9, np.nan, "f"))
    expected = (M @ x).get()
    with monkeypatch.context() as patch:
        patch.setattr(x._view.stream, "allocate", None)
        patch.setattr(x._view.stream, "staging", None)
        M.apply(x, out=out)
    assert_array_equal(out.get(), expected)


@thorough
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_jacobi_undoes_bad_scaling(dtype):
    units = np.geomspace(1, 30, 200)
    dense = (units[:, None] * chain(200, dtype, shift=1) * units).astype(dtype)
    named = iterations(dense, "jacobi")
    assert named == iterations(dense, Jacobi(on_device(dense))) < iterations(dense, None) / 4


@thorough
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_block_jacobi_cuts_iterations_on_coupled_unknowns(dtype):
    dense = coupled_blocks(30, 4, dtype)
    assert iterations(dense, "block_jacobi") < iterations(dense, "jacobi") / 3


@thorough
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_chebyshev_cuts_iterations_on_a_laplacian(dtype):
    dense = chain(60, dtype)
    assert iterations(dense, "chebyshev") < iterations(dense, "jacobi") / 3


@thorough
def test_chebyshev_works_matrix_free():
    dense = chain(300, "float32")
    A = solvers.operator(on_device(dense).matvec, 300, "float32")
    counts = [iterations(dense, M, A) for M in (None, Chebyshev(A, 1), "chebyshev")]
    assert counts[0] > 1.5 * counts[1] > 3 * counts[2]


@thorough
def test_chebyshev_gives_a_kernel_only_aligned_vectors():
    program = cl.Program("""
        kernel void ramp(global const float *x, global float *y) {
            y[get_global_id(0)] = (10 + get_global_id(0)) * x[get_global_id(0)];
        }""")
    M = Chebyshev(solvers.operator(lambda x, out: program.ramp(x, out, global_size=9), 9, "f"))
    memory = cl.asarray(np.ones(19, "f"))
    M.apply(memory[1:10], out=memory[10:])
    assert_allclose(memory[10:].get(), 1 / np.arange(10, 19), rtol=2e-3)


@thorough
@pytest.mark.parametrize("name", ["bicgstab", "gmres", "minres"])
@pytest.mark.parametrize("kind", [BlockJacobi, Chebyshev])
def test_the_other_solvers_gain_too(name, kind):
    dense, solver = coupled_blocks(202, 4, "float32"), getattr(solvers, name)
    M = kind(on_device(dense))
    assert iterations(dense, M, solver=solver) < iterations(dense, None, solver=solver) / 2


@thorough
def test_a_real_matrix(matrices, device):
    if not device.has_fp64:
        pytest.skip("needs fp64")
    host = sparse.read(matrices / "494_bus.mtx").to_scipy()
    names = (None, "jacobi", "block_jacobi", "chebyshev")
    plain, jacobi, block, chebyshev = (iterations(host, M, rtol=1e-8) for M in names)
    assert plain / 2 > jacobi > block > chebyshev


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A: BlockJacobi(A, 0), InvalidValue, "from 1 to 64, not 0"),
        (lambda A: BlockJacobi(A, 10**9), InvalidValue, "from 1 to 64"),
        (lambda A: BlockJacobi(A, 2.0), ArgumentError, "an integer"),
        (lambda A: BlockJacobi(solvers.operator(A.matvec, 5, "f")), ArgumentError, "sparse"),
        (lambda A: Jacobi(solvers.operator(A.matvec, 5, "f")), ArgumentError, r"diagonal\(\)"),
        (lambda A: Jacobi(on_device(np.ones((2, 3), "f"))), InvalidValue, "square"),
        (lambda A: Chebyshev(A, degree=-1), InvalidValue, "'degree'"),
        (lambda A: Chebyshev(A, bounds=(2, 1)), InvalidValue, "0 < low < high"),
        (lambda A: Chebyshev(A, bounds=(1, 1e60)), InvalidValue, "range of float32"),
        (lambda A: Chebyshev(A, bounds=2), InvalidValue, "two numbers"),
        (lambda A: Jacobi(A) @ np.ones(4), InvalidValue, r"\(5,\)"),
        (lambda A: Jacobi(A).apply(np.ones(5), out=np.ones(5)), ArgumentError, "device array"),
        (lambda A: cg(A, np.ones(5), M=Jacobi), ArgumentError, r"Jacobi\(A\)"),
        (
            lambda A: cg(A, np.ones(5), M=BlockJacobi(on_device(chain(6, "f")))),
            InvalidValue,
            r"\(6, 6\)",
        ),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(on_device(chain(5, "f")))


@pytest.mark.parametrize("entry", [np.nan, np.inf])
def test_a_diagonal_that_is_not_finite_is_not_blamed_on_the_order(entry):
    with pytest.raises(cl.InvalidValue, match=f"in row 1 that is {entry}; replace the values"):
        solvers.jacobi(np.diag([1, entry, 1]).astype("float32"), np.ones(3))
