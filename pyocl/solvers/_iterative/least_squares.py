"""LSQR and LSMR, for matrices of any shape and rank."""

from __future__ import annotations

import math
import numbers
from functools import partial
from typing import Any

import numpy as np

from pyocl.solvers._base import STOPPED, PassWriter, Step, V, in_turn, state_dtype, unit_near
from pyocl.solvers._iterative.driver import Method, bind_residual, run
from pyocl.solvers._iterative.penalty import solve_with_penalties
from pyocl.solvers._iterative.problem import Callback, Option, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Reason, Result, solver

_REALS = (
    "unit gain threshold goal size damped alpha per_alpha beta per_beta alpha_bar phi_bar rho "
    "of_h of_h_bar step cosine sine rho_bar zeta zeta_bar rho_dot beta_dot theta_tilde tau_tilde"
)
_START_AT_ONE = ("beta", "per_beta", "phi_bar", "rho", "cosine", "rho_bar", "rho_dot", "stepping")
# A restart must bring one of the two residuals below this part of what it was.
PROGRESS = 0.9
# A residual of rounding errors has no direction, so it is far less orthogonal to A than this.
ORTHOGONAL = 0.01


@solver
def lsqr(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    damp: float = 0,
) -> Result[Any]:
    """Minimise ``|b - A @ x|**2 + damp**2 * |x|**2`` for any ``A``, and wait for the result.

    ``A`` and ``M``, which is applied on the right, need an adjoint ``H``. The solve has converged
    when the true residual ``r`` meets the tolerance of ``cg``, whose arguments these are, or when
    ``|A.H @ r| <= rtol * |A| * |r|``. Without ``x0`` and ``M``, ``x`` is the shortest solution.
    """
    return _solve("lsqr()", damp, A, b, x0, rtol, atol, maxiter, M, callback)


@solver
def lsmr(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    damp: float = 0,
) -> Result[Any]:
    """Solve the problem of ``lsqr`` so that ``|A.H @ r|`` never rises, which may end sooner."""
    return _solve("lsmr()", damp, A, b, x0, rtol, atol, maxiter, M, callback)


def _solve(function: str, damp: float, *arguments: Any) -> Result[Any]:
    is_valid = isinstance(damp, numbers.Real) and 0 <= damp < math.inf
    option = Option("damp", damp, is_valid, "a number >= 0")
    problem = checked_problem(function, *arguments, option=option, needs_adjoints=True)  # type: ignore[misc]
    minimise = partial(_minimise, float(damp), function == "lsmr()")
    return solve_with_penalties(problem, minimise, float(damp))


def _minimise(damp: float, is_lsmr: bool, problem: Problem[V]) -> Result[V]:
    """Restart the method until the true residual, or that of the normal equations, decides."""
    rows, columns, rtol = problem.space, problem.columns, problem.rtol
    with rows.group.collective():
        x, b_norm = columns.zeros(), rows.norm(problem.b)
        if b_norm == 0:
            return Result(x, "converged", 0, 0.0, np.zeros(1))
        method = _Bidiagonalisation(problem, x, damp, is_lsmr)
    tolerance = max(rtol * b_norm, problem.atol)
    plain, current, slope = method.measure()
    first_slope = slope
    if problem.x0 is not None:
        PassWriter(columns, x=x, x0=problem.x0)("x = x0")()
        plain, current, slope = method.measure()

    history = [current / b_norm]
    reason: Reason | None = None
    last_residual = last_gradient = math.inf
    while True:
        gradient = slope * (current / b_norm)
        has_stalled = current >= PROGRESS * last_residual and gradient >= PROGRESS * last_gradient
        if not math.isfinite(current + b_norm + slope + method.size):
            reason = "not finite"
        elif current <= tolerance or slope <= rtol * method.size:
            reason = "converged"
        elif reason is None and has_stalled:
            # Rounding errors in a small r can keep it from being as orthogonal as rtol asks.
            is_minimal = gradient <= rtol * first_slope and slope <= ORTHOGONAL * method.size
            reason = "converged" if is_minimal else "stagnation"
        if reason is not None:
            return Result(x, reason, len(history) - 1, plain / b_norm, np.array(history))
        last_residual, last_gradient = current, gradient
        method.restart(current, tolerance)
        reason = run(problem, method, history, b_norm, tolerance / b_norm)
        plain, current, slope = method.measure()


class _Bidiagonalisation(Method[V]):
    """The recurrence of Golub and Kahan, in three passes besides the products.

    Damping adds the rows ``damp * I`` to ``A``, and ``s`` is their part of ``u``. Unlike the usual
    extra rotation, that also holds from a start other than zero.
    """

    def __init__(self, problem: Problem[V], x: V, damp: float, is_lsmr: bool) -> None:
        rows, columns, m = problem.space, problem.columns, problem.weights
        super().__init__(rows, state_dtype(rows.dtype, _REALS, integers="stepping is_lsmr"))
        assert problem.adjoint is not None
        self._problem, self._damp, self._is_lsmr = problem, damp, is_lsmr
        self._has_m = m is not None or problem.preconditioner is not None
        self._goal, self._slope = problem.rtol, 0.0
        self.size = 0.0
        """At most the 2-norm of ``A`` with its damping."""
        u, q = rows.zeros(), rows.zeros()
        p, v, h = (columns.zeros() for _ in range(3))
        z, s, h_bar = (columns.zeros() if used else v for used in (self._has_m, damp, is_lsmr))
        self._u, self._q, self._p, self._x, self._z = u, q, p, x, z
        named: dict[str, Any] = {"x": x, "p": p, "v": v, "h": h, "s": s, "h_bar": h_bar}
        named |= {"z": z, "m": m, "damp": damp, "state": self._state}
        self._on_rows, self._on_columns = PassWriter(rows, u=u), PassWriter(columns, **named)
        write = PassWriter(columns, "least_squares.cl", skip_if=STOPPED, **named)

        self._clear = [self._on_columns("x = 0", x=each) for each in (v, h, h_bar, z)]
        self._residual = in_turn(bind_residual(problem, x, u))
        self._gradient = [columns.bind_product(problem.adjoint, u, p)]
        self._gradient += [self._on_columns("p += damp * s")] if damp else []
        self._image = rows.bind_product(problem.operator, p, q)
        # t is M.H @ p. With an operator M, z is free for it from the update of h until its own.
        t, z_name = "p" if m is None else "DOT(m, p)", "z" if self._has_m else "v"
        turn_h, self._weigh = f"h = {z_name} - state->of_h * h;", []
        before: list[Step] = []
        if problem.preconditioner_adjoint is not None:
            before, t, turn_h = [write(turn_h)], "z", ""
            self._weigh = [columns.bind_product(problem.preconditioner_adjoint, p, z)]
        move = "h_bar = h - state->of_h_bar * h_bar;" if is_lsmr else ""
        move += f"x += state->step * {'h_bar' if is_lsmr else 'h'} * state->gain * state->unit;"
        move += "v *= state->per_alpha;" + ("" if m is None else "z = MUL(m, v)")
        self._start = [
            *self._gradient,
            *before,
            *self._weigh,
            write(
                f"{turn_h} v = state->per_beta * (state->gain * {t}) - state->beta * v;"
                "total.square += ABS2(v)",
                "rotate_column(state, total.square)",
            ),
            PassWriter(columns, "least_squares.cl", skip_if="!state->stepping", **named)(move),
        ]
        if problem.preconditioner is not None:
            self._start.append(columns.bind_product(problem.preconditioner, v, z))
        turn = "{0} = state->gain * {1} - state->alpha * state->per_beta * {0};"
        turn += "total.square += ABS2({0})"
        self._iteration = [rows.bind_product(problem.operator, z, q)]
        if damp:
            self._iteration.append(
                write(turn.format("s", f"damp * {z_name}"), "state->damped = total.square")
            )
        write_rows = PassWriter(rows, "least_squares.cl", skip_if=STOPPED, state=self._state)
        self._iteration += [
            write_rows(turn.format("u", "q"), "measure_u(state, total.square)", u=u, q=q),
            *self._start,
        ]

    def measure(self) -> tuple[float, float, float]:
        """Return ``|r|`` without and with damping, and ``|A.H @ r| / |r|``. Prepare a restart."""
        rows, columns = self._space, self._problem.columns
        if self._reported and not self._has_m:
            state = rows.fetch(self._state)
            self.size = max(self.size, float(state["size"]) / float(state["gain"]))
        self._residual()
        plain = rows.norm(self._u)
        whole = math.hypot(plain, self._damp * columns.norm(self._x) if self._damp else 0)
        if not 0 < whole < math.inf:
            return plain, whole, 0
        self._on_rows("u = u / norm", norm=whole)()
        if self._damp:
            self._on_columns("s = -damp * x / norm", norm=whole)()
        in_turn(self._gradient)()
        slope = columns.norm(self._p)
        if 0 < slope < math.inf:
            self._on_columns("p = p / norm", norm=slope)()
            self._image()
            self.size = max(self.size, math.hypot(rows.norm(self._q), self._damp))
        self._slope = slope
        return plain, whole, slope

    def restart(self, residual_norm: float, tolerance: float) -> None:
        """Begin from what ``measure`` left."""
        problem, dtype, scale = self._problem, self._space.dtype, self.size
        if self._has_m:
            in_turn(self._weigh or [self._on_columns("z = DOT(m, p)")])()
            scale *= problem.columns.norm(self._z)
        if self._reported:  # The device was content, but it judges A @ M, and by estimates.
            self._goal *= min(problem.rtol * self.size / self._slope, 0.5)
        self._begin(
            [*self._clear, *self._start],
            **dict.fromkeys(_START_AT_ONE, 1),
            steps=-1,
            is_lsmr=self._is_lsmr,
            unit=residual_norm,
            gain=1 / unit_near(scale, dtype),
            threshold=(tolerance / residual_norm) ** 2,
            # Past the precision, a rank-deficient A would gain directions from rounding errors.
            goal=max(self._goal, float(np.finfo(dtype).eps)),
        )
