"""Preconditioned conjugate gradients."""

from __future__ import annotations

from functools import partial
from typing import Any

from pyocl.solvers._base import STOPPED, PassWriter, V, state_dtype
from pyocl.solvers._iterative.driver import Method, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Result, solver

_REALS = "unit rescale threshold rho alpha beta gauge"
_MOVE_R = "r = state->rescale * r - state->alpha * q; total.square += ABS2(r);"
_MOVE_X = "x += state->alpha * p * state->unit;"


@solver
def cg(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
) -> Result[Any]:
    """Solve ``A @ x = b`` for a Hermitian positive definite ``A``, and wait for the result.

    ``A`` is a sparse matrix, a 2-d array or an ``Operator``. ``M`` approximates its inverse:
    another such object, or a name such as ``"jacobi"``.

    ``b`` and ``x0`` are left unchanged. The solve has
    converged when ``|b - A @ x| <= max(rtol * |b|, atol)``; ``maxiter`` defaults to ten times the
    number of unknowns. ``callback(iteration, residual)`` runs after each iteration, at the cost
    of a wait, and stops the solve by returning ``True``.

    With distributed arguments the call is collective, and ``x`` is a distributed vector.
    """
    problem = checked_problem("cg()", A, b, x0, rtol, atol, maxiter, M, callback)
    return iterate(problem, _ConjugateGradients)


class _ConjugateGradients(Method[V]):
    """The recurrence, in two passes besides the product, or four around an operator ``M``.

    ``r`` and ``p`` are kept in units of a power of two near the residual's norm, so that their
    inner products stay in range whatever the scale of ``b``.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space = problem.space
        super().__init__(space, state_dtype(space.dtype, _REALS, integers="stepping"))
        p, q, w = space.zeros(), space.zeros(), problem.weights
        writer = partial(PassWriter, space, "cg.cl", state=self._state, x=x, p=p, q=q, r=r, w=w)
        write, write_step = writer(skip_if=STOPPED), writer(skip_if="!state->stepping")
        after_product = partial(write.after_product, problem.operator, p, "q")
        curvature = "total.curvature += REAL_DOT(p, q);"
        choose_step = "choose_step(state, total.curvature);"
        judge = "judge_residual(state, total.square);"
        if problem.preconditioner is None:
            weighted = "({})".format if w is None else "MUL(w, {})".format
            scaled, z = "(state->gauge * q)", weighted("r")
            measure = after_product(
                f"{curvature} total.r_dot_q += REAL_DOT({z}, {scaled});"
                f"total.q_dot_q += REAL_DOT({scaled}, {weighted(scaled)})",
                f"{choose_step} predict_direction(state, total.r_dot_q, total.q_dot_q)",
            )
            update = f"{_MOVE_X} {_MOVE_R} total.rho += REAL_DOT(r, {z}); p = {z} + state->beta * p"
            self._start = [write_step(update, f"{judge} state->rho = total.rho")]
            self._iteration = [*measure, *self._start]
            self._lagging = []
        else:
            # An iteration ends with the verdict on r, so that the last one spares a product with M.
            # q is free for M @ r until the product with A.
            self._start = [write_step(_MOVE_R, judge)]
            self._lagging = [write_step(f"{_MOVE_X} p = q + state->beta * p")]
            self._iteration = [
                space.bind_product(problem.preconditioner, r, q),
                write_step("total.rho += REAL_DOT(r, q)", "choose_direction(state, total.rho)"),
                *self._lagging,
                *after_product(curvature, choose_step),
                *self._start,
            ]

    def settle(self) -> None:
        for enqueue in self._lagging:
            enqueue()

    def _first_state(self, norm: float, unit: float) -> dict[str, float]:
        # A step of length zero that only rescales r also yields the first rho and direction.
        return {"steps": -1, "stepping": True, "rescale": 1 / unit, "gauge": 1}
