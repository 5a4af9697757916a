"""BiCGSTAB, preconditioned on the right."""

from __future__ import annotations

import enum
from functools import cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType
from pyocl.solvers._base import Pass, PassWriter, V, state_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners import Diagonal


@solver
def bicgstab(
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
    """Solve ``A @ x = b`` for any square ``A`` in little memory, and wait for the result.

    An iteration takes two products. After a breakdown the method begins afresh, provided that the
    true residual has fallen since it last began. The arguments are those of ``cg``.
    """
    problem = checked_problem(
        "bicgstab()",
        A,
        b,
        x0,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        preconditioner=M,
    )
    return iterate(problem, _Bicgstab, recovers=True)


class _Bicgstab(Recurrence[V]):
    """The recurrence, in five passes besides the products. Halfway, ``r`` holds the usual ``s``."""

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space, preconditioner = problem.space, problem.preconditioner
        super().__init__(
            space, state_dtype(space.dtype, "unit threshold gain", numbers="rho alpha omega beta")
        )
        state = self._state
        shadow, p, v, t = (space.zeros() for _ in range(4))
        # y and z are M @ p and M @ r.
        if preconditioner is None:
            y, z, step = p, r, _passes(space.dtype, _Form.PLAIN)
            direction = [space.bind(step.direction, r, v, p, state)]
            half_step = [space.bind(step.half_step, v, r, state)]
            complete = space.bind(step.complete, shadow, t, p, r, x, state)
        elif isinstance(preconditioner, Diagonal):
            y = z = space.zeros()
            w, step = preconditioner.weights, _passes(space.dtype, _Form.WEIGHTED)
            direction = [space.bind(step.direction, r, v, p, w, y, state)]
            half_step = [space.bind(step.half_step, v, r, w, z, state)]
            complete = space.bind(step.complete, shadow, t, p, w, r, x, state)
        else:
            y, z, step = space.zeros(), space.zeros(), _passes(space.dtype, _Form.STORED)
            direction = [
                space.bind(step.direction, r, v, p, state),
                space.bind_product(preconditioner, p, y),
            ]
            half_step = [
                space.bind(step.half_step, v, r, state),
                space.bind_product(preconditioner, r, z),
            ]
            complete = space.bind(step.complete, shadow, t, y, z, r, x, state)
        self._start = [space.bind(step.start, r, shadow, p, v, state)]
        self._iteration = [
            *direction,
            space.bind_product(problem.operator, y, v),
            space.bind(step.find_alpha, shadow, v, state),
            *half_step,
            space.bind_product(problem.operator, z, t),
            space.bind(step.find_omega, t, r, state),
            complete,
        ]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        rho, threshold = (residual_norm / unit) ** 2, (tolerance / unit) ** 2
        self._begin(self._start, unit=unit, rho=rho, threshold=threshold)

    def advance(self, steps: int) -> Progress:
        return self._run(self._iteration * steps)


class _Form(enum.Enum):
    """The correction to ``x``, for each way of having ``M``, and the vectors that it reads."""

    PLAIN = "MUL(state->alpha, p) + MUL(state->omega, r)", "p"
    WEIGHTED = "MUL(w, MUL(state->alpha, p) + MUL(state->omega, r))", "p w"
    STORED = "MUL(state->alpha, y) + MUL(state->omega, z)", "y z"


class _Passes(NamedTuple):
    start: Pass
    direction: Pass
    find_alpha: Pass
    half_step: Pass
    find_omega: Pass
    complete: Pass


@cache
def _passes(dtype: DType, form: _Form) -> _Passes:
    correction, sources = form.value
    w, weigh = (" w weighted", "weighted = MUL(w, {})") if form is _Form.WEIGHTED else ("", "")
    write = PassWriter(dtype, "bicgstab.cl", skip_if="state->status != RUNNING")
    return _Passes(
        start=write.elementwise("r shadow p v", "r *= 1 / state->unit; shadow = r; p = 0; v = 0"),
        direction=write.elementwise(
            f"r v p{w}", "p = r + MUL(state->beta, p - MUL(state->omega, v));" + weigh.format("p")
        ),
        find_alpha=write.reduction(
            "shadow v",
            "total.sigma += DOT(shadow, v);"
            "total.overlap += FROM_REAL(ROUGH_ABS(shadow) * ROUGH_ABS(v))",
            finish="choose_alpha(state, total.sigma, REAL_PART(total.overlap))",
            has_real_totals=False,
        ),
        half_step=write.elementwise(f"v r{w}", "r -= MUL(state->alpha, v);" + weigh.format("r")),
        find_omega=write.reduction(
            "t r",
            "s = state->gain * t; total.along += DOT(s, r); total.square += FROM_REAL(ABS2(s))",
            finish="choose_omega(state, total.along, REAL_PART(total.square))",
            has_real_totals=False,
        ),
        complete=write.reduction(
            f"shadow t {sources} r x",
            f"x += ({correction}) * state->unit; r -= MUL(state->omega, t);"
            "total.rho += DOT(shadow, r); total.square += FROM_REAL(ABS2(r))",
            finish="choose_beta(state, total.rho, REAL_PART(total.square))",
            has_real_totals=False,
        ),
    )
