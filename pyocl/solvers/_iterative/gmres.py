"""Restarted GMRES, preconditioned on the right, and its flexible form."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from pyocl.solvers._base import Step, V, state_dtype, uses_lower_precision
from pyocl.solvers._iterative.driver import Method, bind_residual, iterate
from pyocl.solvers._iterative.gmres_basis import Basis
from pyocl.solvers._iterative.problem import Callback, Option, Problem, Values, checked_problem
from pyocl.solvers._iterative.result import Result, solver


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
    return _solve("gmres()", restart, A, b, x0, rtol, atol, maxiter, M, callback)


@solver
def fgmres(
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
    """Solve ``A @ x = b`` as ``gmres`` does, with an ``M`` that may differ from call to call.

    ``M`` may be an inner iteration, or work in a lower precision. The method keeps twice as many
    vectors as ``gmres``, whose arguments it takes.
    """
    return _solve("fgmres()", restart, A, b, x0, rtol, atol, maxiter, M, callback, is_flexible=True)


def _solve(function: str, restart: int, *arguments: Any, is_flexible: bool = False) -> Result[Any]:
    is_count = isinstance(restart, int | np.integer) and not isinstance(restart, bool)
    option = Option("restart", restart, is_count and restart >= 1, "an integer >= 1")
    problem = checked_problem(function, *arguments, option=option)  # type: ignore[misc]
    length = max(1, min(int(restart), problem.space.size, problem.maxiter))
    # A last product with M would add its rounding errors, times A's condition, to the residual.
    M = problem.preconditioner
    is_flexible = M is not None and (is_flexible or uses_lower_precision(M))
    return iterate(problem, partial(_Gmres, length, is_flexible), recovers=True)


class _Gmres(Method[V]):
    """Cycles of ``length`` Arnoldi steps, which follow each other without a wait."""

    def __init__(self, length: int, is_flexible: bool, problem: Problem[V], x: V, w: V) -> None:
        space, preconditioner = problem.space, problem.preconditioner
        reals, integers = "tolerance opening remainder scale inverse", "columns solved correcting"
        super().__init__(space, state_dtype(space.dtype, reals, integers=integers))
        self._length, self._count = length, 0
        z = space.zeros()
        self._basis = basis = Basis(space, self._state, length, w, z, problem.weights, is_flexible)
        self._kept: V | None = None
        if preconditioner is None:
            self._product = [space.bind_product(problem.operator, z, w)]
        else:
            between = space.zeros()
            self._product = [
                space.bind_product(preconditioner, z, between),
                space.bind_product(problem.operator, between, w),
            ]
            self._kept = between if is_flexible else None
        if preconditioner is None or is_flexible:
            self._update = basis.expand(x, is_added=True)
        else:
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

    def settle(self) -> None:
        for enqueue in self._update:
            enqueue()

    def _iterations(self, count: int) -> Iterable[Step]:
        for _ in range(count):
            if self._count == self._length:
                self._count = 0
                yield from (*self._update, *self._residual, *self._extensions[0])
            self._count += 1
            if self._count == len(self._extensions):
                self._extensions.append(self._extension(self._count))
            yield from (*self._product, *self._extensions[self._count])

    def _extension(self, count: int) -> list[Step]:
        kept = [] if self._kept is None else [self._basis.keep(count - 1, self._kept)]
        return [*kept, *self._basis.extend(count)]
