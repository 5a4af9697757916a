"""Restarted GMRES, preconditioned on the right."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pyocl.solvers._base import V, state_dtype
from pyocl.solvers._iterative.driver import Progress, bind_residual, iterate
from pyocl.solvers._iterative.gmres_basis import Basis
from pyocl.solvers._iterative.problem import Callback, Option, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence, Step
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners import Diagonal


@solver
def gmres(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    restart: int = 30,
) -> Result[Any]:
    """Solve ``A @ x = b`` for any square ``A``, and wait for the result.

    The method keeps ``restart`` vectors, and begins afresh when they are used up. ``maxiter``,
    the callback and the result count inner iterations, of one product each. ``M`` is applied on the
    right, so the history follows ``b - A @ x`` itself. The other arguments are those of ``cg``.
    """
    is_count = isinstance(restart, int | np.integer) and not isinstance(restart, bool)
    problem = checked_problem(
        "gmres()",
        A,
        b,
        x0,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        preconditioner=M,
        option=Option("restart", restart, is_count and restart >= 1, "an integer >= 1"),
    )
    length = max(1, min(int(restart), problem.space.size, problem.maxiter))
    return iterate(problem, partial(_Gmres, length), recovers=True)


class _Gmres(Recurrence[V]):
    """Cycles of ``length`` Arnoldi steps, which follow each other without a wait."""

    def __init__(self, length: int, problem: Problem[V], x: V, w: V) -> None:
        space, preconditioner = problem.space, problem.preconditioner
        reals, integers = "tolerance opening remainder scale inverse", "columns solved correcting"
        super().__init__(space, state_dtype(space.dtype, reals, integers=integers))
        self._length, self._count = length, 0
        z = space.zeros()
        weights = preconditioner.weights if isinstance(preconditioner, Diagonal) else None
        self._basis = basis = Basis(space, self._state, length, w, z, weights)
        if preconditioner is None or isinstance(preconditioner, Diagonal):
            self._product = [space.bind_product(problem.operator, z, w)]
            self._update = basis.expand(x, is_added=True)
        else:
            between = space.zeros()
            self._product = [
                space.bind_product(preconditioner, z, between),
                space.bind_product(problem.operator, between, w),
            ]
            self._update = [
                *basis.expand(z, is_added=False),
                space.bind_product(preconditioner, z, w),
                basis.add_correction(x),
            ]
        self._residual = bind_residual(problem, x, w)
        # Bound when first needed, since most solves with a long cycle end early.
        self._extensions = [basis.extend(0)]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        self._count = 0
        self._begin(self._extensions[0], tolerance=tolerance)

    def advance(self, steps: int) -> Progress:
        return self._run(each for _ in range(steps) for each in self._next_step())

    def settle(self) -> None:
        for enqueue in self._update:
            enqueue()

    def _next_step(self) -> list[Step]:
        restart: list[Step] = []
        if self._count == self._length:
            self._count, restart = 0, [*self._update, *self._residual, *self._extensions[0]]
        self._count += 1
        if self._count == len(self._extensions):
            self._extensions.append(self._basis.extend(self._count))
        return [*restart, *self._product, *self._extensions[self._count]]
