"""Preconditioned conjugate gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike

from pyocl._algorithms.arithmetic import real_part
from pyocl.array import Array
from pyocl.solvers._cg_passes import Preconditioned, passes, state_dtype
from pyocl.solvers._driver import Progress, iterate
from pyocl.solvers._jacobi import Diagonal
from pyocl.solvers._problem import Callback, Problem, pose
from pyocl.solvers._protocols import V
from pyocl.solvers._result import Result
from pyocl.solvers._scalars import MAX_BATCH, Status, unit_near


def cg(
    A: Any,
    b: Array | ArrayLike,
    x0: Array | ArrayLike | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
) -> Result[Array]:
    """Solve ``A @ x = b`` for a Hermitian positive definite ``A``, and wait for the result.

    ``A`` is a sparse matrix, a 2-d array or an ``Operator``. ``M`` approximates its inverse:
    another such object, or a name such as ``"jacobi"``.

    ``b`` and ``x0`` are left unchanged. The solve has
    converged when ``|b - A @ x| <= max(rtol * |b|, atol)``; ``maxiter`` defaults to ten times the
    number of unknowns. ``callback(iteration, residual)`` runs after each iteration, at the cost
    of a wait, and stops the solve by returning ``True``.
    """
    problem = pose(
        "cg()", A, b, x0, rtol=rtol, atol=atol, maxiter=maxiter, preconditioner=M, callback=callback
    )
    return iterate(problem, _ConjugateGradients)


class _ConjugateGradients(Generic[V]):
    """The recurrence, in three passes over the vectors besides the product.

    ``r`` and ``p`` are kept in units of a power of two near the residual's norm, so that their
    inner products stay in range whatever the scale of ``b``.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        self._space = space = problem.space
        self._state = state = space.record(state_dtype(real_part(space.dtype)))
        self._unit, self._steps = 1.0, 0
        p, q = space.zeros(), space.zeros()
        preconditioner = problem.preconditioner

        update_residual: list[Callable[[], None]]
        if preconditioner is None or isinstance(preconditioner, Diagonal):
            w = () if preconditioner is None else (preconditioner.weights,)
            step = passes(space.dtype, Preconditioned.WEIGHTED if w else Preconditioned.PLAIN)
            update_residual = [space.bind(step.update_residual, q, r, *w, state)]
        else:
            # q is free from the update of r until the next product.
            w = (q,)
            step = passes(space.dtype, Preconditioned.STORED)
            update_residual = [
                space.bind(step.update_residual, q, r, state),
                space.bind_product(preconditioner, r, q),
                space.bind(step.weigh_residual, r, q, state),
            ]
        self._start = [*update_residual, space.bind(step.update_solution, r, *w, p, x, state)]
        self._iteration: list[Callable[[], None]] = [
            space.bind_product(problem.operator, p, q),
            space.bind(step.measure_curvature, p, q, state),
            *self._start,
        ]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        self._unit = unit_near(residual_norm, self._space.dtype)
        self._steps = 0
        # A step of length zero that only rescales r also yields the first rho and direction.
        state = np.zeros((), self._state.dtype)
        state["steps"], state["stepping"] = -1, True
        state["unit"], state["rescale"] = self._unit, 1 / self._unit
        state["threshold"] = (tolerance / self._unit) ** 2
        self._space.store(self._state, state)
        for enqueue in self._start:
            enqueue()

    def advance(self, steps: int) -> Progress:
        for enqueue in self._iteration * steps:
            enqueue()
        state = self._space.fetch(self._state)
        taken = range(self._steps, int(state["steps"]))
        self._steps = taken.stop
        squares = state["squares"].tolist()
        residuals = [math.sqrt(squares[step % MAX_BATCH]) * self._unit for step in taken]
        return Progress(Status(int(state["status"])), residuals)
