"""Preconditioned conjugate gradients."""

from __future__ import annotations

from functools import cache
from typing import Any

from pyocl._dtypes import DType
from pyocl.solvers._base import Pass, PassWriter, V, state_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners import Diagonal

_REALS = "unit rescale threshold rho alpha beta gauge"
_STOPPED, _IDLE = "state->status != RUNNING", "!state->stepping"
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
    problem = checked_problem(
        "cg()", A, b, x0, rtol=rtol, atol=atol, maxiter=maxiter, preconditioner=M, callback=callback
    )
    return iterate(problem, _ConjugateGradients)


class _ConjugateGradients(Recurrence[V]):
    """The recurrence, in two passes besides the product, or four around an operator ``M``.

    ``r`` and ``p`` are kept in units of a power of two near the residual's norm, so that their
    inner products stay in range whatever the scale of ``b``.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space = problem.space
        super().__init__(space, state_dtype(space.dtype, _REALS, integers="stepping"))
        state = self._state
        p, q = space.zeros(), space.zeros()
        preconditioner = problem.preconditioner

        if preconditioner is None or isinstance(preconditioner, Diagonal):
            w = () if preconditioner is None else (preconditioner.weights,)
            measuring, update = _fused_passes(space.dtype, bool(w))
            measure = space.bind(measuring, p, q, r, *w, state)
            self._start = [space.bind(update, x, p, q, r, *w, state)]
        else:
            # q is free for M @ r from the update of r until the next product.
            measuring, update_residual, weigh_residual, update_solution = _separate_passes(
                space.dtype
            )
            measure = space.bind(measuring, p, q, state)
            self._start = [
                space.bind(update_residual, q, r, state),
                space.bind_product(preconditioner, r, q),
                space.bind(weigh_residual, r, q, state),
                space.bind(update_solution, x, p, q, state),
            ]
        self._iteration = [space.bind_product(problem.operator, p, q), measure, *self._start]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        # A step of length zero that only rescales r also yields the first rho and direction.
        self._begin(
            self._start,
            steps=-1,
            stepping=True,
            unit=unit,
            rescale=1 / unit,
            gauge=1,
            threshold=(tolerance / unit) ** 2,
        )

    def advance(self, steps: int) -> Progress:
        return self._run(self._iteration * steps)


@cache
def _fused_passes(dtype: DType, is_weighted: bool) -> tuple[Pass, Pass]:
    """Return the passes for no ``M``, or for a diagonal one with the weights ``w``."""
    w, weighted = (" w", "MUL(w, {})".format) if is_weighted else ("", "({})".format)
    q, z = "(state->gauge * q)", weighted("r")
    measure = PassWriter(dtype, "cg.cl", skip_if=_STOPPED).reduction(
        f"p q r{w}",
        f"total.curvature += REAL_DOT(p, q); total.r_dot_q += REAL_DOT({z}, {q});"
        f"total.q_dot_q += REAL_DOT({q}, {weighted(q)})",
        finish="choose_step(state, total.curvature);"
        "predict_direction(state, total.r_dot_q, total.q_dot_q)",
    )
    return measure, PassWriter(dtype, "cg.cl", skip_if=_IDLE).reduction(
        f"x p q r{w}",
        f"{_MOVE_X} {_MOVE_R} total.rho += REAL_DOT(r, {z}); p = {z} + state->beta * p",
        finish="judge_residual(state, total.square); state->rho = total.rho",
    )


@cache
def _separate_passes(dtype: DType) -> tuple[Pass, Pass, Pass, Pass]:
    """Return the passes of the classic recurrence, in which ``z`` holds ``M @ r``."""
    write = PassWriter(dtype, "cg.cl", skip_if=_IDLE)
    return (
        PassWriter(dtype, "cg.cl", skip_if=_STOPPED).reduction(
            "p q", "total.curvature += REAL_DOT(p, q)", finish="choose_step(state, total.curvature)"
        ),
        write.reduction("q r", _MOVE_R, finish="judge_residual(state, total.square)"),
        write.reduction(
            "r z", "total.rho += REAL_DOT(r, z)", finish="choose_direction(state, total.rho)"
        ),
        write.elementwise("x p z", f"{_MOVE_X} p = z + state->beta * p"),
    )
