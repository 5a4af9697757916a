"""The damped Jacobi iteration."""

from __future__ import annotations

import math
import numbers
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyocl.solvers._base import STOPPED, PassWriter, V, state_dtype
from pyocl.solvers._iterative.driver import Method, iterate
from pyocl.solvers._iterative.problem import Callback, Option, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Result, solver

# Unlike a Krylov method, this one does not finish sooner because the system is small.
MIN_DEFAULT_ITERATIONS = 1000
_REALS = "unit rescale damping omega threshold ceiling"


@solver
def jacobi(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    omega: float = 1.0,
) -> Result[Any]:
    """Solve ``A @ x = b`` by repeating ``x += omega * M @ (b - A @ x)``, and wait for the result.

    ``M`` defaults to the inverse of the diagonal, and ``maxiter`` to ten times the number of
    unknowns, but at least 1000. The reason is ``"divergence"`` once the residual has grown by the
    inverse of the dtype's precision. The other arguments are those of ``cg``.
    """
    is_valid = isinstance(omega, numbers.Real) and 0 < omega < math.inf
    M = "jacobi" if M is None else M
    option = Option("omega", omega, is_valid, "a number > 0")
    problem = checked_problem("jacobi()", A, b, x0, rtol, atol, maxiter, M, callback, option)
    if maxiter is None:
        problem = replace(problem, maxiter=max(problem.maxiter, MIN_DEFAULT_ITERATIONS))
    return iterate(problem, partial(_Stationary, float(omega)))


class _Stationary(Method[V]):
    """Updates the residual along with ``x``, so that one pass takes a step and judges it."""

    def __init__(self, omega: float, problem: Problem[V], x: V, r: V) -> None:
        space, inverse = problem.space, problem.preconditioner
        super().__init__(space, state_dtype(space.dtype, _REALS))
        self._omega = omega
        d, q = space.zeros(), space.zeros()
        write = PassWriter(space, "stationary.cl", skip_if=STOPPED, state=self._state)
        body = (
            "x += state->damping * d * state->unit; r = state->rescale * r - state->damping * q;"
            "total.square += ABS2(r);" + ("d = MUL(w, r)" if inverse is None else "")
        )
        judge = "judge_residual(state, total.square)"
        self._start = [write(body, judge, q=q, w=problem.weights, d=d, r=r, x=x)]
        if inverse is not None:
            self._start.append(space.bind_product(inverse, r, d))
        self._iteration = [space.bind_product(problem.operator, d, q), *self._start]

    def _first_state(self, norm: float, unit: float) -> dict[str, float]:
        # Past this, rounding errors in x alone outweigh the residual that the method began with.
        ceiling = norm / float(np.finfo(self._space.dtype).eps)
        # A step of length zero that only rescales r also yields the first direction.
        return {"steps": -1, "rescale": 1 / unit, "omega": self._omega, "ceiling": ceiling**2}
