import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import pyocl as cl
from pyocl import solvers, sparse
from pyocl.solvers._automatic import plan

N = 12
SPD = sp.diags([-1, 4, -1], [-1, 0, 1], (N, N), "csr", "float32")
B = np.arange(1, N + 1, dtype="float32")


def solved(A, b=B, rtol=1e-5, **options):
    result = solvers.solve(A, b, rtol=rtol, **options)
    assert result, result.attempts
    assert np.linalg.norm(A @ result.x.get() - b) <= 2 * rtol * np.linalg.norm(b)
    assert len(result.history) == result.iterations + 1
    assert result.attempts[-1].startswith(f"{result.method}: converged")
    return result


def grid(side, peclet=0):
    line = sp.diags([-1 - peclet, 2, -1 + peclet], [-1, 0, 1], (side, side), dtype="float32")
    return sp.kronsum(line, line, format="csr")


def test_a_definite_matrix_gets_cg():
    assert solved(SPD).method == "cg with jacobi"
    assert solved(SPD, 0 * B).iterations == 0


@pytest.mark.thorough
def test_the_first_pair_suits_the_matrix():
    assert solved(sp.triu(SPD)).method == "bicgstab with jacobi"
    assert solved(SPD - 4 * sp.eye(N, dtype="float32")).method == "minres"
    assert solved(SPD, M="ilu").method == "cg with ilu"


def test_a_stalled_pair_hands_on_its_iterations(monkeypatch):
    monkeypatch.setattr(plan, "PATIENCE", 1)
    A, b, seen = grid(5), np.arange(25.0), []
    result = solvers.solve(A, b, maxiter=3, callback=lambda step, _: seen.append(step))
    assert result.attempts[0].startswith("cg with jacobi: stagnation after 2 ")
    assert (result.method, result.reason, seen) == ("cg with ilu", "iteration limit", [1, 2, 3])


def test_the_callback_stops_all_attempts():
    result = solvers.solve(SPD, B, callback=lambda step, _: step == 2)
    assert (result.reason, result.iterations, len(result.attempts)) == ("callback", 2, 1)


def test_a_tolerance_below_rounding_ends_the_search():
    result = solvers.solve(SPD, B / 7, rtol=1e-12)
    assert result.reason == "stagnation" and "raise rtol" in result.note
    assert result.residual < 1e-6 and len(result.attempts) == 1


@pytest.mark.thorough
def test_data_that_is_not_finite_is_named():
    for name, A, b in (("A", SPD * np.float32("nan"), B), ("b", SPD, B * np.inf)):
        result = solvers.solve(A, b)
        assert result.reason == "not finite" and f"'{name}' holds NaN" in result.note


@pytest.mark.thorough
def test_zeros_on_the_diagonal_are_permuted_away():
    result = solved(SPD[np.roll(np.arange(N), 5)])
    assert result.method == "bicgstab with permuted ilu" and "row 0" in result.attempts[0]


@pytest.mark.thorough
def test_a_singular_system_is_not_solved():
    empty_column = SPD @ sp.diags(np.arange(N, dtype="float32"))
    for A in (sp.csr_array(np.ones((N, N), "float32")), np.ones((N, N), "float32"), empty_column):
        result = solvers.solve(A, B, rtol=1e-5)
        assert not result and "not solved: 'A' is singular" in str(result)


@pytest.mark.thorough
def test_a_dense_array_is_factored(either_path):
    assert solved(np.roll(SPD.toarray(), 1, axis=0)).method == "gmres with dense LU"


@pytest.mark.thorough
def test_rectangular_complex_and_matrix_free_systems():
    assert solved(SPD[:5], B[:5]).method == "lsmr"
    assert solved(SPD, B * (1 + 2j)).method == "cg with jacobi"
    for host, method in ((SPD, "cg"), (sp.triu(SPD), "bicgstab")):
        A = sparse.asmatrix(host)
        free = solvers.operator(lambda x, out, A=A: A.apply(x, out=out), N, "float32")
        result = solvers.solve(free, B, rtol=1e-5)
        assert result.method == method and np.allclose(host @ result.x.get(), B, atol=1e-3)


@pytest.mark.thorough
def test_large_systems_get_stronger_preconditioners():
    assert solved(grid(80), np.ones(6400), 1e-3).method == "cg with amg"
    assert solved(grid(80, 10), np.ones(6400), 1e-3).method == "bicgstab with ilu"


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["bcsstk13", "watt_2", "Pd", "adder_dcop_05"])
def test_hard_matrices(matrices, device, name):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")
    A = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    solved(A, A @ np.ones(A.shape[0]), 1e-8)


def test_mistakes_name_solve():
    with pytest.raises(cl.InvalidValue, match=r"solve\(\): 'rtol'"):
        solvers.solve(SPD, B, rtol=-1)
    with pytest.raises(cl.ArgumentError, match=r"solve\(\): 'A' must be"):
        solvers.solve("A", B)
