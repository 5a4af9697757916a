"""BiCGSTAB, preconditioned on the right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyocl.solvers._base import STOPPED, PassWriter, Step, V, state_dtype
from pyocl.solvers._iterative.driver import Method, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Result, solver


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
    problem = checked_problem("bicgstab()", A, b, x0, rtol, atol, maxiter, M, callback)
    return iterate(problem, _Bicgstab, recovers=True)


class _Bicgstab(Method[V]):
    """The recurrence, in five passes besides the products. Halfway, ``r`` holds the usual ``s``."""

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space, preconditioner = problem.space, problem.preconditioner
        super().__init__(
            space, state_dtype(space.dtype, "unit threshold gain", numbers="rho alpha omega beta")
        )
        shadow, p, v, t = (space.zeros() for _ in range(4))
        # y and z are M @ p and M @ r.
        y, z, weigh, correction = p, r, "", "MUL(state->alpha, p) + MUL(state->omega, r)"
        if problem.weights is not None:
            y = z = space.zeros()
            weigh, correction = "weighted = MUL(w, {})", f"MUL(w, {correction})"
        elif preconditioner is not None:
            y, z = space.zeros(), space.zeros()
            correction = "MUL(state->alpha, y) + MUL(state->omega, z)"
        named: dict[str, Any] = {"r": r, "shadow": shadow, "p": p, "v": v, "t": t, "x": x}
        named |= {"y": y, "z": z, "weighted": y, "w": problem.weights, "state": self._state}
        write = PassWriter(space, "bicgstab.cl", skip_if=STOPPED, has_real_totals=False, **named)

        def multiply(source: V, between: V, out: str, sums: str, finish: str) -> Iterator[Step]:
            if preconditioner is not None:
                yield space.bind_product(preconditioner, source, between)
            yield from write.after_product(problem.operator, between, out, sums, finish)

        alpha_sums = (
            "total.sigma += DOT(shadow, v);"
            "total.overlap += FROM_REAL(ROUGH_ABS(shadow) * ROUGH_ABS(v))"
        )
        choose_alpha = "choose_alpha(state, total.sigma, REAL_PART(total.overlap))"
        omega_sums = (
            "s = state->gain * t; total.along += DOT(s, r); total.square += FROM_REAL(ABS2(s))"
        )
        choose_omega = "choose_omega(state, total.along, REAL_PART(total.square))"
        self._start = [write("r *= 1 / state->unit; shadow = r; p = 0; v = 0")]
        self._iteration = [
            write("p = r + MUL(state->beta, p - MUL(state->omega, v));" + weigh.format("p")),
            *multiply(p, y, "v", alpha_sums, choose_alpha),
            write("r -= MUL(state->alpha, v);" + weigh.format("r")),
            *multiply(r, z, "t", omega_sums, choose_omega),
            write(
                f"x += ({correction}) * state->unit; r -= MUL(state->omega, t);"
                "total.rho += DOT(shadow, r); total.square += FROM_REAL(ABS2(r))",
                "choose_beta(state, total.rho, REAL_PART(total.square))",
            ),
        ]

    def _first_state(self, norm: float, unit: float) -> dict[str, float]:
        return {"rho": norm**2}
