"""The damped Jacobi iteration."""

from __future__ import annotations

import math
import numbers
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from pyocl._dtypes import DType
from pyocl.solvers._base import Pass, PassWriter, V, state_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Option, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners import Diagonal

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
    inverse = "jacobi" if M is None else M
    problem = checked_problem(
        "jacobi()",
        A,
        b,
        x0,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        preconditioner=inverse,
        option=Option("omega", omega, is_valid, "a number > 0"),
    )
    if maxiter is None:
        problem = replace(problem, maxiter=max(problem.maxiter, MIN_DEFAULT_ITERATIONS))
    return iterate(problem, partial(_Stationary, float(omega)))


class _Stationary(Recurrence[V]):
    """Updates the residual along with ``x``, so that one pass takes a step and judges it."""

    def __init__(self, omega: float, problem: Problem[V], x: V, r: V) -> None:
        space, inverse = problem.space, problem.preconditioner
        assert inverse is not None
        super().__init__(space, state_dtype(space.dtype, _REALS))
        self._omega = omega
        d, q = space.zeros(), space.zeros()
        if isinstance(inverse, Diagonal):
            step = _step(space.dtype, is_weighted=True)
            self._start = [space.bind(step, q, inverse.weights, d, r, x, self._state)]
        else:
            self._start = [
                space.bind(_step(space.dtype, is_weighted=False), q, d, r, x, self._state),
                space.bind_product(inverse, r, d),
            ]
        self._iteration = [space.bind_product(problem.operator, d, q), *self._start]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        # Past this, rounding errors in x alone outweigh the residual that the method began with.
        ceiling = residual_norm / unit / float(np.finfo(self._space.dtype).eps)
        # A step of length zero that only rescales r also yields the first direction.
        self._begin(
            self._start,
            steps=-1,
            unit=unit,
            rescale=1 / unit,
            omega=self._omega,
            threshold=(tolerance / unit) ** 2,
            ceiling=ceiling**2,
        )

    def advance(self, steps: int) -> Progress:
        return self._run(self._iteration * steps)


@cache
def _step(dtype: DType, *, is_weighted: bool) -> Pass:
    """Return the pass that steps along ``d``, given ``q = A @ d``."""
    return PassWriter(dtype, "stationary.cl", skip_if="state->status != RUNNING").reduction(
        "q w d r x" if is_weighted else "q d r x",
        "x += state->damping * d * state->unit; r = state->rescale * r - state->damping * q;"
        "total.square += ABS2(r);" + ("d = MUL(w, r)" if is_weighted else ""),
        finish="judge_residual(state, total.square)",
    )
