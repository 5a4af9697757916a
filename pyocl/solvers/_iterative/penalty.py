"""Solve a system that has penalty rows, so that the other rows meet the tolerance too."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyocl.solvers._base import (
    Composite,
    Operator,
    PassWriter,
    Space,
    Step,
    V,
)
from pyocl.solvers._iterative.penalty_rows import GAP, Penalties, penalties_of
from pyocl.solvers._iterative.problem import Callback, Observer, Problem
from pyocl.solvers._iterative.result import Reason, Result

# Each round gains a factor of about GAP.
MAX_ROUNDS = 8


def solve_with_penalties(
    problem: Problem[V], solve: Callable[[Problem[V]], Result[V]], damp: float = 0
) -> Result[V]:
    """Return ``solve(problem)``, but if there are penalty rows, solve the others by themselves."""
    rows = penalties_of(problem)
    # Division ignores damping, and rows hide nothing from damping that is near their own size.
    if rows is None or GAP * damp > rows.size:
        return solve(problem)
    note = f"{rows.count:,} of the rows have a penalty, which hides the others from the residual"
    history: list[float] = []
    if rows.inverse is None:
        # These may be ordinary rows with large coefficients, so the usual solve goes first.
        result = solve(problem)
        if not result:
            return replace(result, note=note) if rows.is_certain else result
        if problem.columns.size != problem.space.size:
            if not rows.is_certain:
                return result
            return replace(result, reason="stagnation", note=f"{note}; scale them down")
        is_solved, goal = _judge_other_rows(problem, rows.keep, result.x)
        if is_solved:
            return result
        if not rows.is_certain:
            result = _solve_further(problem, solve, result, goal)
            if result.reason == "callback":
                return result
            if result and _judge_other_rows(problem, rows.keep, result.x)[0]:
                return replace(result, note=f"{note}, so the solve went on to a smaller one")
        history = result.history.tolist()
    result = _alternate(problem, solve, rows, history)
    return replace(result, note=f"{note}, so those must meet the tolerance by themselves")


def _judge_other_rows(problem: Problem[V], keep: V, x: V) -> tuple[bool, float]:
    """Return whether they have half of the digits asked for, and the residual for all digits."""
    space, norms = problem.space, []
    with space.group.collective():
        fixed, r = space.zeros(), space.zeros()
        write = PassWriter(space, b=problem.b, x=x, fixed=fixed, r=r, keep=keep)
        write("fixed = x - MUL(keep, x)")()
        for each in (x, fixed):
            space.bind_product(problem.operator, each, r)()
            write("r = MUL(keep, b - r)")()
            norms.append(space.norm(r))
    is_solved = norms[0] <= max(math.sqrt(problem.rtol) * norms[1], problem.atol)
    return is_solved, max(problem.rtol * norms[1], problem.atol)


def _solve_further(
    problem: Problem[V], solve: Callable[[Problem[V]], Result[V]], first: Result[V], goal: float
) -> Result[V]:
    """Go on from a converged solve to a residual of ``goal``, or as near as rounding allows."""
    rules: dict[str, Any] = {
        "rtol": min(problem.rtol, 100 * float(np.finfo(problem.space.dtype).eps)),
        "atol": goal,
        "maxiter": problem.maxiter - first.iterations,
        "callback": _continued(problem.callback, first.iterations),
    }
    result = solve(replace(problem, x0=first.x, **rules))
    history = np.concatenate([first.history, result.history[1:]])
    is_enough = result.reason != "callback" and result.residual <= first.residual
    reason = "converged" if is_enough else result.reason
    return replace(result, reason=reason, iterations=len(history) - 1, history=history)


class _Masked(Composite[V]):
    """An operator with only the rows that ``keep`` has, for vectors that are zero elsewhere."""

    def __init__(self, space: Space[V], keep: V, whole: Operator[V]) -> None:
        super().__init__(space)
        self._keep, self._whole = keep, whole

    def _steps(self, x: V, out: V) -> list[Step]:
        mask = PassWriter(self._space, w=self._keep, out=out)("out = MUL(w, out)")
        return [self._space.bind_product(self._whole, x, out), mask]


def _alternate(
    problem: Problem[V],
    solve: Callable[[Problem[V]], Result[V]],
    rows: Penalties[V],
    history: list[float],
) -> Result[V]:
    """Solve for the fixed and the free unknowns in turn, until the free ones need no more steps."""
    space, keep = problem.space, rows.keep
    with space.group.collective():
        x, fixed, free, r = (space.zeros() for _ in range(4))
        write = PassWriter(space, b=problem.b, x=x, fixed=fixed, r=r, keep=keep)
        if problem.x0 is not None:
            write("free = MUL(keep, x0)", free=free, x0=problem.x0)()
        b_norm = space.norm(problem.b)
        rest = space.zeros() if rows.inverse is None else keep
    others = problem.with_operators(partial(_Masked, space, keep))

    def correct(residual: V) -> None:
        """Move the fixed unknowns so that their rows lose this residual."""
        if rows.inverse is not None:
            return write("fixed += MUL(inverse, r)", inverse=rows.inverse, r=residual)()
        write("rest = FROM_REAL(1) - keep; r = MUL(rest, given)", rest=rest, given=residual)()
        own = problem.with_operators(partial(_Masked, space, rest))
        write("fixed += step", step=solve(replace(own, b=r, x0=None, callback=None)).x)()

    correct(problem.b)
    rtol = problem.rtol
    reason: Reason = "stagnation"
    for round_ in range(MAX_ROUNDS):
        done = max(len(history) - 1, 0)
        space.bind_product(problem.operator, fixed, r)()
        write("r = MUL(keep, b - r)")()
        callback = _continued(problem.callback, done)
        rules: dict[str, Any] = {"rtol": rtol, "maxiter": problem.maxiter - done}
        result = solve(replace(others, b=r, x0=free, callback=callback, **rules))
        is_settled = round_ > 0 and result.iterations == 0
        history += result.history[bool(history) :].tolist()
        free = result.x
        write("x = fixed + free", free=free)()
        space.bind_product(problem.operator, x, r)()
        write("r = b - r")()
        whole = space.norm(r)
        if not (math.isfinite(whole) and math.isfinite(b_norm)):
            reason = "not finite"
            break
        if not result or (is_settled and whole <= max(problem.rtol * b_norm, problem.atol)):
            reason = result.reason
            break
        if is_settled:
            rtol /= 2
        correct(r)
    residual = max(whole / b_norm if b_norm else 0.0, result.residual)
    return Result(x, reason, len(history) - 1, residual, np.array(history))


def _continued(callback: Callback | None, done: int) -> Callback | None:
    """Return a callback that counts on from ``done`` iterations."""
    if callback is None:
        return None

    def continued(iteration: int, residual: float) -> object:
        return callback(done + iteration, residual)

    return Observer(continued) if isinstance(callback, Observer) else continued
