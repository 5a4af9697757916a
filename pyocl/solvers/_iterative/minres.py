"""The preconditioned minimum residual method, for Hermitian matrices that may be indefinite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from pyocl.solvers._base import STOPPED, PassWriter, Step, V, state_dtype
from pyocl.solvers._iterative.driver import Method, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Result, solver

_REALS = (
    "unit threshold alpha gauge of_older of_newer length per_length cosine sine delta_bar "
    "next_epsilon phi_bar largest_gamma epsilon delta per_gamma phi r_kept r_of_u"
)


@solver
def minres(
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
    """Solve ``A @ x = b`` for a Hermitian ``A``, definite or not, and wait for the result.

    The arguments are those of ``cg``. ``M`` must be positive definite: one that is found not to
    be ends the solve with a breakdown. The tolerance is for the 2-norm of ``b - A @ x``, with or
    without ``M``.
    """
    problem = checked_problem("minres()", A, b, x0, rtol, atol, maxiter, M, callback)
    return iterate(problem, _MinimumResidual)


class _MinimumResidual(Method[V]):
    """The recurrence, in three passes besides the product, or four around an operator ``M``.

    A new Lanczos vector ``u`` or direction ``w`` overwrites the older of the last two, so even
    and odd steps are bound to the same vectors in opposite roles.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space = problem.space
        super().__init__(space, state_dtype(space.dtype, _REALS))
        v, q, u_even, u_odd, w_even, w_odd = (space.zeros() for _ in range(6))
        m, weighted = problem.weights, "u" if problem.weights is None else "MUL(m, u)"
        if problem.preconditioner is not None:
            # q is free for M @ u once u is known.
            m, weighted = q, "m"
        write = PassWriter(space, "minres.cl", skip_if=STOPPED, state=self._state, x=x, r=r, v=v)
        next_u = "u = state->gauge * (q - state->of_older * u - state->of_newer * newer);"
        weigh = f"total.weight += REAL_DOT(u, {weighted})"
        rotate = "rotate_column(state, total.weight)"
        update = (
            "w = state->per_gamma * (v - state->epsilon * w - state->delta * newer);"
            "x += state->phi * w * state->unit;"
            "r = state->r_kept * r - state->r_of_u * u; total.square += ABS2(r);"
            f"v = state->per_length * {weighted}"
        )
        sums = "total.alpha += REAL_DOT(v, q - state->of_older * u); total.size += ROUGH_ABS(q)"

        def extend(source: V, u: V, newer: V, w: V, newer_w: V) -> Iterator[Step]:
            if problem.preconditioner is None:
                yield write(next_u + weigh, rotate, u=u, q=source, newer=newer, m=m)
            else:
                yield write(next_u, u=u, q=source, newer=newer)
                yield space.bind_product(problem.preconditioner, u, q)
                yield write(weigh, rotate, u=u, m=m)
            yield write(update, "judge_residual(state, total.square)", w=w, newer=newer_w, u=u, m=m)

        finish = "project(state, total.alpha, total.size)"
        project = partial(write.after_product, problem.operator, v, "q", sums, finish, q=q)
        self._start = list(extend(r, u_odd, u_even, w_odd, w_even))
        self._by_parity = [
            [*project(u=u), *extend(q, u, *others)]
            for u, *others in ((u_even, u_odd, w_even, w_odd), (u_odd, u_even, w_odd, w_even))
        ]

    def _first_state(self, norm: float, unit: float) -> dict[str, float]:
        # A step that leaves x alone rescales r, and makes the first u and v from it.
        return {"steps": -1, "cosine": -1, "gauge": 1 / unit, "r_kept": 1 / unit}

    def _iterations(self, count: int) -> Iterable[Step]:
        numbers = range(self._reported, self._reported + count)
        return (each for number in numbers for each in self._by_parity[number % 2])
