"""BiCGSTAB, GMRES and the Jacobi iteration: judged by the true residual, and beside SciPy."""

import dataclasses

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import solvers, sparse
from pyocl._runtime.stream import stream_for
from pyocl.errors import InvalidValue
from pyocl.solvers import bicgstab, gmres, jacobi
from pyocl.solvers._base.space import Space

thorough = pytest.mark.thorough
every_solver = pytest.mark.parametrize("solve", [bicgstab, gmres, jacobi])
krylov_solvers = pytest.mark.parametrize("solve", [bicgstab, gmres])


@pytest.fixture(scope="module", autouse=True)
def narrow_groups_on_a_simulator(small):
    """Oclgrind's time goes with the idle work-items of each launch, and solves make hundreds."""
    queue = cl.current_queue()
    if small:
        queue = cl.Queue(queue.context)
        stream = stream_for(queue)
        stream.traits = dataclasses.replace(stream.traits, group_size=8)
    with cl.use(queue):
        yield


@pytest.fixture
def double(device):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")


def system(size=21, dtype="float32", dominance=6):
    """A nonsymmetric, diagonally dominant matrix whose rows differ in scale, and a vector."""
    rng = np.random.default_rng(0)

    def numbers(count):
        phases = np.exp(1j * rng.uniform(-0.7, 0.7, count)) if np.dtype(dtype).kind == "c" else 1
        return rng.uniform(1, 2, count) * phases

    bands = sp.diags([-2.0, dominance, -0.5], [-1, 0, 1], (size, size))
    matrix = sp.csr_array(sp.diags(numbers(size)) @ bands, dtype=dtype)
    return matrix, (numbers(size) * rng.choice([-1, 1], size)).astype(dtype)


def single(rows):
    return sp.csr_array(np.array(rows, "float32"))


def tolerance_for(dtype):
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-10


def true_residual(matrix, b, result):
    b = np.asarray(b, "complex128")
    difference = b - matrix.astype("complex128") @ result.x.get()
    return scipy.linalg.norm(difference) / scipy.linalg.norm(b)


def assert_solved(matrix, b, result, rtol):
    assert result.converged, result
    assert true_residual(matrix, b, result) <= 1.01 * rtol
    assert len(result.history) == result.iterations + 1


@every_solver
def test_solves_and_stops_at_the_first_iteration_that_suffices(solve):
    matrix, b = system()
    on_device = cl.asarray(b)
    result = solve(matrix, on_device, rtol=1e-3)
    assert_solved(matrix, b, result, 1e-3)
    assert result.history[-1] <= 1e-3 < result.history[:-1].min()
    assert result.history[-1] == pytest.approx(result.residual, rel=0.01)
    assert_array_equal(on_device.get(), b)


@every_solver
def test_a_callback_stops_with_the_iterate_that_it_was_told_of(solve):
    matrix, b = system()
    seen = []
    result = solve(matrix, b, callback=lambda *step: seen.append(step) or len(seen) == 2)
    assert (result.reason, result.iterations) == ("callback", 2)
    assert seen == [(1, result.history[1]), (2, result.history[2])]
    assert true_residual(matrix, b, result) == pytest.approx(seen[-1][1], rel=1e-3)


@every_solver
def test_one_unknown(solve):
    result = solve(single([[4]]), [2], rtol=1e-6)
    assert (result.reason, result.iterations) == ("converged", 1)
    assert result.x.get() == pytest.approx([0.5])


def test_gmres_restarts_over_several_tiles_with_a_ragged_end():
    matrix, b = system(1031)
    result = gmres(matrix, b, restart=2, maxiter=3)
    assert (result.reason, result.iterations) == ("iteration limit", 3)
    x = scipy.sparse.linalg.gmres(matrix, b, restart=2, maxiter=1)[0]
    x = scipy.sparse.linalg.gmres(matrix, b, x, restart=1, maxiter=1)[0]
    assert_allclose(result.x.get(), x, atol=1e-5)


@krylov_solvers
def test_an_inconsistent_system_breaks_down(solve):
    result = solve(single([[1, 0], [0, 0]]), [0, 1])
    assert (result.reason, result.iterations, result.residual) == ("breakdown", 0, 1)
    assert_array_equal(result.x.get(), 0)


def test_jacobi_names_the_row_of_a_zero_diagonal():
    with pytest.raises(InvalidValue, match=r"jacobi\(\).*row 1\b"):
        jacobi(single([[1, 1], [1, 0]]), [1, 1])


def test_jacobi_reports_divergence():
    result = jacobi(single([[1, 30], [30, 1]]), [1, 1])
    assert (result.reason, result.iterations) == ("divergence", 5)
    assert result.residual == pytest.approx(30**5, rel=1e-4)


@pytest.mark.parametrize("restart", [0, -1, 2.5, None, True])
def test_gmres_refuses_a_bad_restart(restart):
    with pytest.raises(InvalidValue, match="'restart' must be an integer >= 1"):
        gmres(*system(), restart=restart)


@pytest.mark.parametrize("omega", [0, -1, np.nan, np.inf, 1j, "1"])
def test_jacobi_refuses_a_bad_omega(omega):
    with pytest.raises(InvalidValue, match="'omega' must be a number > 0"):
        jacobi(*system(), omega=omega)


@thorough
def test_gmres_refuses_a_basis_that_cannot_be_allocated():
    size = 1 << 20
    with pytest.raises(InvalidValue, match=f"restart={size} needs .* lower 'restart'"):
        gmres(sp.identity(size, "float32", "csr"), np.ones(size, "float32"), restart=size)


@thorough
@every_solver
@pytest.mark.parametrize(
    ("dtype", "form"),
    [
        ("float32", "matrix"),
        ("float64", None),
        ("complex64", "matrix"),
        ("complex128", "jacobi"),
    ],
)
def test_dtypes_and_preconditioners(solve, dtype, form, double):
    matrix, b = system(3001, dtype, dominance=3)
    inverse = sp.diags(1 / matrix.diagonal()).tocsr() if form == "matrix" else form
    options = {"restart": 7} if solve is gmres else {}
    rtol, start = tolerance_for(dtype), b[::-1] / 4
    result = solve(matrix, b, start, rtol=rtol, M=inverse, **options)
    assert_solved(matrix, b, result, rtol)
    assert result.x.dtype == dtype
    assert result.history[-1] == pytest.approx(result.residual, rel=0.05)
    again = solve(matrix, b, start, rtol=rtol, M=inverse, callback=lambda *_: None, **options)
    assert_array_equal(again.history, result.history)
    assert_array_equal(again.x.get(), result.x.get())


@thorough
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gmres_matches_scipy_step_by_step_in_a_long_cycle(dtype, double):
    matrix, b = system(1500, dtype, dominance=2.5)
    expected = []
    scipy.sparse.linalg.gmres(
        matrix, b, rtol=0, restart=70, maxiter=2, callback=expected.append, callback_type="pr_norm"
    )
    result = gmres(matrix, b, rtol=0, restart=70, maxiter=140)
    assert_allclose(result.history[1:], expected, rtol=1e-6)


@thorough
def test_gmres_stays_orthogonal_on_an_ill_conditioned_matrix(double):
    """One round of classical Gram-Schmidt would not finish within as many steps as unknowns."""
    matrix, b = sp.diags(np.logspace(0, -9, 60)).tocsr(), np.ones(60)
    assert_solved(matrix, b, gmres(matrix, b, rtol=1e-6, restart=60, maxiter=60), 1e-6)


@thorough
def test_bicgstab_and_jacobi_take_the_textbook_steps(double):
    matrix, b = system(50, "complex128", dominance=3)
    inverse = sp.diags(1 / matrix.diagonal())
    expected = scipy.sparse.linalg.bicgstab(matrix, b, M=inverse, maxiter=5)[0]
    assert_allclose(bicgstab(matrix, b, M="jacobi", maxiter=5).x.get(), expected, rtol=1e-9)
    x = np.zeros_like(b)
    for _ in range(5):
        x += 0.7 * (inverse @ (b - matrix @ x))
    assert_allclose(jacobi(matrix, b, omega=0.7, maxiter=5).x.get(), x, rtol=1e-12)


@thorough
@every_solver
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float64", 1e200), ("float64", 1e-200), ("float32", 1e25), ("float32", 1e-25)],
)
def test_any_scale_of_the_vector_and_of_the_matrix(solve, dtype, scale, double):
    (matrix, b), rtol = system(50, dtype), tolerance_for(dtype)
    iterations = solve(matrix, b, rtol=rtol).iterations
    for scaled, right in ((matrix, b * scale), (matrix * scale, b), (matrix * scale, b * scale)):
        result = solve(scaled.astype(dtype), right, rtol=rtol)
        assert_solved(scaled, right, result, rtol)
        assert abs(result.iterations - iterations) <= 1


@thorough
@every_solver
def test_matrix_free_with_strided_vectors(solve):
    matrix, b = system(300)
    product = sparse.asmatrix(matrix)
    diagonal = cl.asarray(np.repeat(matrix.diagonal(), 2))[::2]
    operator = solvers.operator(product.matvec, 300, "float32", diagonal=diagonal)
    result = solve(operator, cl.asarray(np.repeat(b, 2))[1::2], rtol=1e-4, M="jacobi")
    assert_solved(matrix, b, result, 1e-4)


@thorough
@krylov_solvers
@pytest.mark.parametrize("distinct", [1, 3])
def test_a_lucky_breakdown_is_convergence(solve, distinct):
    matrix, b = sp.diags(np.resize(np.arange(1, distinct + 1, dtype="float32"), 40)), np.ones(40)
    result = solve(matrix, b, rtol=1e-5)
    assert_solved(matrix, b, result, 1e-5)
    assert result.iterations == distinct


@thorough
def test_a_skew_matrix_defeats_bicgstab_and_the_shortest_cycle_only():
    matrix = sp.diags([-1.1, 1.1], [-1, 1], (20, 20), dtype="float32")
    b = system(20)[1]
    result = bicgstab(matrix, b)
    assert (result.reason, result.iterations, result.residual) == ("breakdown", 0, 1)
    assert gmres(matrix, b, restart=1).reason == "stagnation"
    assert_solved(matrix, b, gmres(matrix, b, rtol=1e-4), 1e-4)


@thorough
def test_bicgstab_recovers_when_the_residual_turns_orthogonal_to_its_shadow():
    matrix, b = sp.diags([-1, 2], [-1, 0], (8, 8), dtype="float32"), np.eye(8)[0]
    assert_solved(matrix, b, bicgstab(matrix, b, rtol=1e-5), 1e-5)


@thorough
@krylov_solvers
def test_singular_systems(solve, double):
    matrix = sp.diags([1.0, 2.0, 3.0, 0.0]).tocsr()
    assert_solved(matrix, [1, 1, 1, 0], solve(matrix, [1, 1, 1, 0]), 1e-8)
    result = solve(matrix, np.ones(4))
    assert not result.converged
    if solve is gmres:
        assert result.reason in ("breakdown", "stagnation")
        assert true_residual(matrix, np.ones(4), result) == pytest.approx(0.5)


@thorough
def test_gmres_never_raises_the_residual_of_a_system_without_a_solution():
    rng = np.random.default_rng(0)
    for _ in range(20):
        rows = np.triu(rng.integers(0, 3, (10, 10)))
        rows[-1] = 0
        result = gmres(single(rows), np.ones(10))
        assert not result.converged
        assert true_residual(single(rows), np.ones(10), result) <= 1


@thorough
@every_solver
def test_nan_is_reported_wherever_it_enters(solve):
    matrix, b = system()
    spoiled = b.copy()
    spoiled[3] = np.nan
    assert solve(matrix, spoiled).reason == "not finite"
    assert solve(matrix, b, spoiled).reason == "not finite"
    result = solve(matrix, b, M=sp.diags(spoiled))
    assert result.reason == "not finite"
    assert result.iterations <= 1


@thorough
@every_solver
def test_an_unreachable_tolerance_ends_early_and_honestly(solve):
    matrix, b = system(500)
    result = solve(matrix, b, rtol=1e-12)
    assert result.reason == "stagnation"
    assert result.iterations < 1000
    assert true_residual(matrix, b, result) < 1e-6


@thorough
@every_solver
def test_nothing_to_do(solve):
    matrix, b = system()
    assert solve(matrix, b, maxiter=0).reason == "iteration limit"
    for result in (solve(matrix, 0 * b), solve(matrix, matrix @ b, b, rtol=1e-5)):
        assert (result.reason, result.iterations) == ("converged", 0)


@thorough
@every_solver
def test_the_host_seldom_waits(solve, double, monkeypatch):
    matrix, b = system(1000, "float64", dominance=2.5)
    waits, fetch = [], Space.fetch
    monkeypatch.setattr(Space, "fetch", lambda *given: waits.append(1) or fetch(*given))
    options = {"restart": 3} if solve is gmres else {}
    assert solve(matrix, b, rtol=0, maxiter=200, **options).iterations == 200
    assert len(waits) <= 20


# SciPy's iterations for BiCGSTAB and GMRES, or None where it fails.
COLLECTION = [
    ("bfwa62", None, 50, 269),
    ("bfwa62", "jacobi", 49, 115),
    ("watt_2", None, None, 7),
    ("watt_2", "jacobi", 225, 432),
    ("Pd", None, 169, None),
    ("Pd", "jacobi", 169, None),
    ("adder_dcop_05", None, None, None),
    ("young1c", None, 474, 3594),
    ("young1c", "jacobi", 384, 3174),
]


@thorough
@pytest.mark.parametrize(("name", "inverse", "by_bicgstab", "by_gmres"), COLLECTION)
def test_converges_wherever_scipy_does(matrices, double, name, inverse, by_bicgstab, by_gmres):
    matrix = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    b = matrix @ np.ones(matrix.shape[0])
    for solve, theirs in ((bicgstab, by_bicgstab), (gmres, by_gmres)):
        result = solve(matrix, b, M=inverse, maxiter=6000 if theirs else 600)
        assert result.residual == pytest.approx(true_residual(matrix, b, result), rel=0.01)
        assert result.converged == (result.residual <= 1e-8)
        if theirs:
            assert result.converged
            # SciPy stops at the first such residual. With penalty rows, we go on.
            first = np.flatnonzero(result.history <= 1e-8)[0]
            steps = first if result.note else result.iterations
            assert steps <= (3 if solve is bicgstab else 1.2) * theirs


@thorough
def test_rows_that_are_ten_million_times_smaller_are_solved_too(matrices, double):
    """Seven steps reach a residual of 1e-8 here, with x still 97% off."""
    matrix = sp.csr_array(scipy.io.mmread(matrices / "watt_2.mtx", spmatrix=False))
    result = gmres(matrix, matrix @ np.ones(matrix.shape[0]), maxiter=6000)
    assert result.converged
    assert "127 of the rows have a penalty" in result.note
    np.testing.assert_allclose(result.x.get(), 1, rtol=1e-3)
