"""Rows whose huge diagonal entry imposes a value, and hides the other rows from every norm."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._engines.base import INDEX, View, element, formula, real_part, scalar
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import Reduction, extreme
from pyocl.array import Array
from pyocl.array._base import array_of, view_of
from pyocl.solvers._base import (
    Composite,
    Operator,
    PassWriter,
    Space,
    Step,
    V,
    local_part,
    preamble,
)
from pyocl.solvers._iterative.problem import Callback, Observer, Problem
from pyocl.solvers._iterative.result import Reason, Result
from pyocl.solvers._preconditioners import has_diagonal

# A penalty is DOMINANCE times the rest of its row, and GAP times each row that has none.
DOMINANCE = 1e3
GAP = 1e4
# In a diagonal matrix, only size tells a penalty from the other entries.
DIAGONAL_GAP = 1e8
# Each round gains a factor of about GAP.
MAX_ROUNDS = 8


def solve_with_penalties(
    problem: Problem[V], solve: Callable[[Problem[V]], Result[V]]
) -> Result[V]:
    """Return ``solve(problem)``, but if there are penalty rows, give it only the other rows."""
    space = problem.space
    with space.group.collective():
        found = _find_penalties(problem) if _has_wide_range(problem) else None
    if found is None:
        return solve(problem)
    inverse, keep, count = found
    result = _alternate(problem, solve, inverse, keep)
    note = (
        f"a penalty on the diagonal fixes {count:,} of the unknowns, so the other rows must meet "
        "the tolerance by themselves"
    )
    return replace(result, note=note)


def _has_wide_range(problem: Problem[Any]) -> bool:
    """Rule out most systems in one pass: over the diagonal, or else over ``b``."""
    space, operator = problem.space, problem.operator
    values = local_part(operator.diagonal()) if has_diagonal(operator) else None  # type: ignore[attr-defined]
    is_usable = isinstance(values, Array) and values.dtype in (space.dtype, real_part(space.dtype))
    view = view_of(values) if is_usable else space.part(problem.b)
    high, low = 0.0, math.inf
    if view.size:
        extremes = View.empty(view.stream, real_part(view.dtype), (2,))
        _magnitudes(view.dtype).bind(view, extremes)()
        high, low = array_of(extremes).tolist()
    highs, lows = zip(*space.group.gather((high, low)), strict=True)
    return bool(GAP * min(lows) < max(highs) < math.inf)


@cache
def _magnitudes(dtype: DType) -> Reduction:
    real, helpers = real_part(dtype), (preamble(dtype),)
    terms = {
        name: formula(f"{sign}ROUGH_ABS(d)", real, helpers=helpers, d=element(0, dtype))
        for name, sign in (("high", ""), ("low", "-"))
    }
    finish = "state[0] = total.high; state[1] = -total.low"
    return Reduction(extreme(real, largest=True), terms, {}, finish=finish, state_type="REAL")


@cache
def _scatter(dtype: DType) -> ElementwiseKernel:
    """Numbers from 0.5 to 1, of either sign, that depend on the global row alone."""
    row = {"first": scalar(1, np.dtype(np.int64)), "at": INDEX}
    bits = formula("(uint)(first + at) * 2654435761u", np.dtype(np.uint32), **row)
    bits = formula("(h ^ (h >> 15)) * 2246822519u", np.dtype(np.uint32), h=bits)
    value = "FROM_REAL((h >> 31 ? -1 : 1) * (0.5f + (h >> 15 & 65535) * 0x1p-17f))"
    return ElementwiseKernel({0: formula(value, dtype, helpers=(preamble(dtype),), h=bits)})


def _find_penalties(problem: Problem[V]) -> tuple[V, V, int] | None:
    """Return the penalties' reciprocals, a vector that is 1 in the other rows, and their number.

    A row that is all diagonal multiplies any two vectors by the same factor, so two products find
    such rows in any operator.
    """
    space, group = problem.space, problem.space.group
    probe, ones, scattered = space.empty(), space.empty(), space.empty()
    part = local_part(probe)
    part[...] = 1
    space.bind_product(problem.operator, probe, ones)()
    space.bind(_scatter(space.dtype), probe, space.first_row)()
    space.bind_product(problem.operator, probe, scattered)()
    diagonal, factor = local_part(ones), local_part(scattered) / part
    size = xp.maximum(abs(diagonal), abs(factor))
    is_coupled = abs(factor - diagonal) > size / DOMINANCE

    def largest(among: Array) -> float:
        return max(group.gather(float(xp.where(among, size, 0).max(initial=0))))

    def count(rows: Array) -> int:
        return sum(group.gather(int(rows.sum())))

    ordinary, top = largest(is_coupled), largest(~is_coupled)
    if ordinary == 0:
        ordinary = largest(size < top / DIAGONAL_GAP)
        if ordinary == 0 or largest(size / GAP <= ordinary) > ordinary:
            return None
    if not GAP * ordinary < top < math.inf:
        return None
    is_penalty = size > GAP * ordinary
    local_part(scattered)[...] = xp.where(is_penalty, 1 / diagonal, 0)
    part[...] = ~is_penalty
    return scattered, probe, count(is_penalty)


class _Masked(Composite[V]):
    """An operator without the penalty rows, for vectors that are zero there."""

    def __init__(self, space: Space[V], keep: V, whole: Operator[V]) -> None:
        super().__init__(space)
        self._keep, self._whole = keep, whole

    def _steps(self, x: V, out: V) -> list[Step]:
        mask = PassWriter(self._space, w=self._keep, out=out)("out = MUL(w, out)")
        return [self._space.bind_product(self._whole, x, out), mask]


def _alternate(
    problem: Problem[V], solve: Callable[[Problem[V]], Result[V]], inverse: V, keep: V
) -> Result[V]:
    """Solve for the fixed and the free unknowns in turn, until the free ones need no more steps."""
    space = problem.space
    with space.group.collective():
        x, fixed, free, r = (space.zeros() for _ in range(4))
        write = PassWriter(space, b=problem.b, x=x, fixed=fixed, r=r, inverse=inverse, keep=keep)
        write("fixed = MUL(inverse, b)")()
        if problem.x0 is not None:
            write("free = MUL(keep, x0)", free=free, x0=problem.x0)()
        b_norm = space.norm(problem.b)
    others = problem.with_operators(partial(_Masked, space, keep))
    history: list[float] = []
    rtol = problem.rtol
    reason: Reason = "stagnation"
    for _ in range(MAX_ROUNDS):
        done = max(len(history) - 1, 0)
        space.bind_product(problem.operator, fixed, r)()
        write("r = MUL(keep, b - r)")()
        callback = _continued(problem.callback, done)
        rules: dict[str, Any] = {"rtol": rtol, "maxiter": problem.maxiter - done}
        result = solve(replace(others, b=r, x0=free, callback=callback, **rules))
        is_settled = bool(history) and result.iterations == 0
        history += result.history[bool(history) :].tolist()
        free = result.x
        write("x = fixed + free", free=free)()
        space.bind_product(problem.operator, x, r)()
        write("r = b - r; fixed += MUL(inverse, r)")()
        whole = space.norm(r)
        if not (math.isfinite(whole) and math.isfinite(b_norm)):
            reason = "not finite"
            break
        if not result or (is_settled and whole <= max(problem.rtol * b_norm, problem.atol)):
            reason = result.reason
            break
        if is_settled:
            rtol /= 2
    residual = max(whole / b_norm if b_norm else 0.0, result.residual)
    return Result(x, reason, len(history) - 1, residual, np.array(history))


def _continued(callback: Callback | None, done: int) -> Callback | None:
    """Return a callback that counts on from ``done`` iterations."""
    if callback is None:
        return None

    def continued(iteration: int, residual: float) -> object:
        return callback(done + iteration, residual)

    return Observer(continued) if isinstance(callback, Observer) else continued
