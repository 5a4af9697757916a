"""The solvers and preconditioners on distributed matrices and vectors."""

import dataclasses
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from harness import thorough, uneven, widest_real
from scipy.sparse.linalg import aslinearoperator, splu

import pyocl as cl
from pyocl import distributed, solvers
from pyocl.distributed._base.ranks import Ranks
from pyocl.solvers._base.space import Space

N = 60
RTOL = 1e-4
SPD = sp.diags_array(
    [-0.5, -1, 4 + np.arange(N) % 3, -1, -0.5], offsets=[-7, -1, 0, 1, 7], shape=(N, N)
).tocsr()
WIND = (SPD + sp.diags_array([0.6, -0.6], offsets=[-1, 1], shape=(N, N))).tocsr()
B = np.cos(np.arange(N)) + 0.5
METHODS = {
    solvers.cg: SPD,
    solvers.minres: SPD,
    solvers.bicgstab: WIND,
    solvers.gmres: WIND,
    solvers.jacobi: WIND,
}


def my_rows(comm, block_size=4):
    """By default, ranks begin where block Jacobi's blocks do on a single device."""
    return uneven(N, comm.size, block_size).rows(comm.rank)


def spread(comm, whole, block_size=4):
    part, real = whole[my_rows(comm, block_size)], widest_real(comm)
    dtype = np.result_type(real, np.complex64) if whole.dtype.kind == "c" else real
    make = distributed.matrix if sp.issparse(whole) else distributed.vector
    return make(part.astype(dtype), comm)


def is_last(comm):
    return comm.rank == comm.size - 1


def alone(comm, solve, host, b=B, **options):
    with cl.use(distributed.queue(comm)):
        dtype = np.result_type(widest_real(comm), np.complex64 if host.dtype.kind == "c" else "f")
        return solve(host.astype(dtype), b, rtol=RTOL, **options)


def assert_agrees(comm, result, expected):
    assert isinstance(result.x, distributed.Vector) and result.converged
    assert result.iterations == expected.iterations
    np.testing.assert_allclose(result.history, expected.history, rtol=0.02, atol=RTOL / 10)
    np.testing.assert_allclose(result.x.local.get(), expected.x.get()[my_rows(comm)], atol=2e-5)
    outcomes = comm.allgather((result.residual, result.history.tolist()))
    assert outcomes == outcomes[:1] * comm.size


def case_first_steps_agree_with_a_single_device(comm):
    """Few steps, which a simulator can afford."""
    A, b = spread(comm, SPD), B[my_rows(comm)]
    for solve, options in ((solvers.cg, {"M": "jacobi"}), (solvers.gmres, {"restart": 2})):
        result = solve(A, b, rtol=0.01, maxiter=3, **options)
        x = np.concatenate(comm.allgather(result.x.local.get()))
        with cl.use(A.queue):
            expected = solve(SPD.astype(A.dtype), B, rtol=0.01, maxiter=3, **options)
        assert (result.reason, result.iterations) == (expected.reason, expected.iterations)
        np.testing.assert_allclose(x, expected.x.get(), atol=1e-5)


@thorough
def case_gmres_agrees_across_restarts(comm):
    result = solvers.gmres(spread(comm, WIND), B[my_rows(comm)], rtol=RTOL, restart=4)
    assert_agrees(comm, result, alone(comm, solvers.gmres, WIND, restart=4))


@thorough
def case_every_method_and_preconditioner_agrees(comm):
    for solve, host in METHODS.items():
        A, b = spread(comm, host), spread(comm, B)
        for M in (None, "jacobi", "block_jacobi", *["chebyshev"] * (host is SPD)):
            assert_agrees(comm, solve(A, b, rtol=RTOL, M=M), alone(comm, solve, host, M=M))
        assert_agrees(comm, solve(A, b, b, rtol=RTOL), alone(comm, solve, host, x0=B))
        assert solve(A, spread(comm, 0 * B)).iterations == 0


@thorough
def case_preconditioners_apply_as_on_a_single_device(comm):
    A = spread(comm, SPD)
    for kind in (solvers.Jacobi, solvers.BlockJacobi, solvers.Chebyshev):
        with cl.use(A.queue):
            expected = (kind(SPD.astype(A.dtype)) @ B).get()[my_rows(comm)]
        M, x = kind(A), spread(comm, B)
        assert (M.shape, M.partition) == ((N, N), A.partition)
        np.testing.assert_allclose((M @ x).local.get(), expected, atol=1e-5)
        M.apply(x, out=x)
        np.testing.assert_allclose(x.local.get(), expected, atol=1e-5)
        with pytest.raises(cl.ArgumentError, match="'out'"):
            M.apply(x, out=B[my_rows(comm)] if is_last(comm) else x)
        assert solvers.cg(A, x, rtol=RTOL, M=M).converged


@thorough
def case_a_matrix_or_a_function_serves_as_an_operator(comm):
    A, b = spread(comm, SPD), spread(comm, B)
    inverse = sp.diags_array(1 / SPD.diagonal()).tocsr() @ (sp.eye_array(N) * 2)
    result = solvers.cg(A, b, rtol=RTOL, M=spread(comm, inverse.tocsr()))
    assert_agrees(comm, result, alone(comm, solvers.cg, SPD, M=inverse))
    by_size = solvers.operator(lambda x, out: A @ x, N, A.dtype, A.diagonal())
    result = solvers.cg(by_size, b, rtol=RTOL, M="jacobi")
    assert_agrees(comm, result, alone(comm, solvers.cg, SPD, M="jacobi"))
    own = SimpleNamespace(shape=A.shape, dtype=A.dtype, apply=A.apply, _ranks=comm.size)
    assert_agrees(comm, solvers.cg(own, b, rtol=RTOL), alone(comm, solvers.cg, SPD))
    diagonal = SPD.diagonal()[my_rows(comm)]
    like_b = solvers.operator(lambda x, out: A.apply(x, out=out), b, A.dtype, diagonal)
    result = solvers.cg(like_b, B[my_rows(comm)], rtol=RTOL, M=solvers.Chebyshev(like_b))
    assert_agrees(comm, result, alone(comm, solvers.cg, SPD, M="chebyshev"))


@thorough
def case_a_real_matrix_takes_a_complex_b(comm):
    A, b = spread(comm, SPD), B + 1j * (np.arange(N) == N - 1)
    # Only the last rank's part is complex.
    part = (b if is_last(comm) else b.real)[my_rows(comm)]
    for M, given in (("jacobi", spread(comm, b)), ("chebyshev", part)):
        result = solvers.cg(A, given, rtol=RTOL, M=M)
        assert_agrees(comm, result, alone(comm, solvers.cg, SPD, b, M=M))


@thorough
def case_the_inner_products_of_a_step_share_one_all_reduce(comm):
    def count(solve, host, M, maxiter):
        A, b = spread(comm, host), spread(comm, B)
        with mock.patch.object(
            Ranks, "all_reduce", autospec=True, side_effect=Ranks.all_reduce
        ) as reduced:
            assert solve(A, b, rtol=0, maxiter=maxiter, M=M).iterations == maxiter
        return sum(call.args[0].size > 1 for call in reduced.call_args_list)

    for M, counts in (("jacobi", (2, 3, 3, 2, 1)), ("block_jacobi", (3, 3, 3, 2, 1))):
        for (solve, host), each in zip(METHODS.items(), counts, strict=True):
            assert count(solve, host, M, 4) - count(solve, host, M, 1) == 3 * each * (comm.size > 1)


@thorough
def case_one_ranks_callback_stops_all(comm):
    A, b = spread(comm, SPD), spread(comm, B)
    seen = []

    def stop(iteration, residual):
        seen.append(iteration)
        return is_last(comm) and iteration == 3

    for callback in (stop, stop if is_last(comm) else None):
        seen.clear()
        result = solvers.cg(A, b, rtol=RTOL, M="jacobi", callback=callback)
        assert (result.reason, result.iterations) == ("callback", 3)
        assert seen == ([1, 2, 3] if callback else [])
    with pytest.raises(ZeroDivisionError):
        solvers.cg(A, b, M="jacobi", callback=(lambda *_: 1 / 0) if is_last(comm) else None)


@thorough
def case_ranks_that_round_apart_still_stop_together(comm):
    def fetch(space, record, exact=Space.fetch):
        found = exact(space, record)
        return found * 1e-6 if comm.rank and found.dtype.kind == "f" else found

    A, b = spread(comm, SPD), spread(comm, B)
    with mock.patch.object(Space, "fetch", fetch):
        result = solvers.cg(A, b, rtol=RTOL, M="jacobi")
    assert_agrees(comm, result, alone(comm, solvers.cg, SPD, M="jacobi"))


@thorough
def case_an_operator_that_fails_on_one_rank_raises_on_all(comm):
    A, b, calls = spread(comm, SPD), spread(comm, B), []

    def product(x, out):
        A.apply(x, out=out)
        calls.append(None)
        if is_last(comm) and len(calls) == 2:
            raise KeyError("only here")

    with pytest.raises(KeyError, match="only here"):
        solvers.cg(solvers.operator(product, b, A.dtype, A.diagonal()), b, M="jacobi")
    assert solvers.cg(A, b, rtol=RTOL, M="jacobi").converged


def case_a_product_that_one_rank_does_not_store_raises_on_all(comm):
    A, b = spread(comm, SPD), spread(comm, B)

    def forgetful(x, out):
        product = (A @ x).local
        if not is_last(comm):
            out.local[...] = product

    own = SimpleNamespace(shape=A.shape, dtype=A.dtype, apply=forgetful)
    for operator in (own, solvers.operator(forgetful, b, A.dtype)):
        with pytest.raises(cl.InvalidValue, match=r"`out.local\[...\] = product`"):
            solvers.cg(operator, b)


def case_a_users_classes_implement_the_protocols(comm):
    A, b = spread(comm, SPD), spread(comm, B)
    common = {"shape": A.shape, "dtype": A.dtype, "apply": None}
    own = SimpleNamespace(**common, bind_apply=A.bind_apply, diagonal_blocks=A.diagonal_blocks)
    weights = SimpleNamespace(**common, elementwise_weights=solvers.Jacobi(A).elementwise_weights)
    for ours, theirs in (("block_jacobi", "block_jacobi"), ("jacobi", weights)):
        expected, found = (
            solvers.cg(A, b, rtol=RTOL, M=ours),
            solvers.cg(own, b, rtol=RTOL, M=theirs),
        )
        assert found.converged
        np.testing.assert_array_equal(found.history, expected.history)


def case_bad_arguments_on_one_rank_raise_on_all(comm):
    A, b = spread(comm, SPD), spread(comm, B)
    wrong_dtype = cl.asarray(np.ones(b.local.size, "int32"), queue=A.queue)
    faults = [
        ({"b": np.ones(N + 1)}, cl.InvalidValue, f"{N + 1},.*of the {N} rows"),
        ({"b": wrong_dtype}, cl.ArgumentError, "int32"),
        ({"rtol": -1}, cl.InvalidValue, "'rtol' must"),
        ({"restart": 0}, cl.InvalidValue, "'restart' must"),
        ({"callback": 3}, cl.ArgumentError, "'callback' must"),
        ({"A": SPD.astype(A.dtype)}, cl.ArgumentError, "'A' is not distributed"),
    ]
    differences = {"rtol": 0.5, "atol": 1, "maxiter": 3, "restart": 2, "M": "jacobi", "x0": b}
    for name, value in differences.items() if comm.size > 1 else ():
        faults.append(({name: value}, cl.InvalidValue, f"'{name}' is .* on rank {comm.size - 1}"))
    for fault, kind, message in faults:
        with pytest.raises(kind, match=message):
            solvers.gmres(**{"A": A, "b": b, **(fault if is_last(comm) else {})})
    with pytest.raises(cl.ArgumentError, match="'M' is not distributed"):
        solvers.cg(A, b, M=SPD)
    if comm.size > 1:
        with pytest.raises(cl.InvalidValue, match=r"the solver is cg\(\) on rank 0, but gmres"):
            (solvers.gmres if is_last(comm) else solvers.cg)(A, b)
        with pytest.raises(cl.InvalidValue, match="'degree' is 4 on rank 0, but 2"):
            solvers.Chebyshev(A, 2 if is_last(comm) else 4)
        with pytest.raises(cl.InvalidValue, match="'b' has Partition"):
            solvers.cg(A, distributed.vector(B[: N * is_last(comm)].astype(A.dtype), comm))


def case_a_basis_too_large_for_one_rank_raises_on_all(comm):
    A, b = spread(comm, WIND), spread(comm, B)
    stream = b.local._view.stream
    traits = stream.traits
    if is_last(comm):
        traits = dataclasses.replace(traits, max_allocation=1 << 16)
    with (
        mock.patch.object(stream, "traits", traits),
        pytest.raises(cl.InvalidValue, match="restart=50"),
    ):
        solvers.gmres(A, b, restart=50)


def case_a_zero_diagonal_is_named_by_its_global_row(comm):
    host = SPD.tolil()
    host[N - 2, N - 2] = 0
    A = spread(comm, host.tocsr())
    for build in (solvers.Jacobi, solvers.Chebyshev, lambda A: solvers.jacobi(A, B[my_rows(comm)])):
        with pytest.raises(cl.InvalidValue, match=f"in row {N - 2} "):
            build(A)


@thorough
def case_a_singular_block_ends_with_its_ranks_rows(comm):
    end = uneven(N, comm.size).counts[0]
    host = SPD.tolil()
    host[end - 1, :] = 0
    with pytest.raises(
        cl.InvalidValue, match=f"rows {(end - 1) // 7 * 7} to {end - 1} is singular"
    ):
        solvers.BlockJacobi(spread(comm, host.tocsr(), 1), 7)


@thorough
def case_penalty_rows_on_one_rank_and_host_factors(comm):
    host, b = SPD.tolil(), B.copy()
    host[0, 0], b[0] = 1e30, 2e30
    host, mine = host.tocsr(), my_rows(comm)
    exact = np.r_[2, np.linalg.solve(SPD.toarray()[1:, 1:], (B - 2 * SPD.toarray()[0])[1:])]
    A, block = spread(comm, SPD), host[mine, mine].tocsc()
    assert not solvers.cg(A, B[mine], rtol=1e-5).note
    A.set_values(host[mine])
    factors = splu(block) if block.shape[0] else aslinearoperator(block)
    for solve, M in ((solvers.cg, None), (solvers.cg, "jacobi"), (solvers.fgmres, factors)):
        result = solve(A, b[mine], rtol=1e-5, M=M)
        assert result.converged and "penalty" in result.note
        np.testing.assert_allclose(result.x.local.get(), exact[mine], atol=1e-4)


@thorough
def case_ilu_factors_each_ranks_block_and_solve_chooses(comm):
    for host, method in ((SPD, "cg"), (WIND, "bicgstab")):
        A, b = spread(comm, host), B[my_rows(comm)]
        exact = np.linalg.solve(host.toarray(), B)[my_rows(comm)]
        chosen, factored = (solvers.solve(A, b, rtol=RTOL, M=M) for M in (None, "ilu"))
        assert (chosen.method, factored.method) == (f"{method} with jacobi", f"{method} with ilu")
        assert chosen and factored and factored.iterations < chosen.iterations
        np.testing.assert_allclose(factored.x.local.get(), exact, atol=1e-3)
