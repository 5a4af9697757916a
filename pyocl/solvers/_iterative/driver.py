"""The host's side of an iteration: batches of steps, the true residual and the verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import View, real_part
from pyocl._engines.reduce import norm_reduction
from pyocl.solvers._base import MAX_BATCH, PassWriter, Space, Status, Step, V, in_turn, unit_near
from pyocl.solvers._iterative.penalty import solve_with_penalties
from pyocl.solvers._iterative.problem import Observer, Problem, asks_to_stop
from pyocl.solvers._iterative.result import Reason, Result

MIN_BATCH = 4
BATCH_GROWTH = 4
_FAILURES: dict[Status, Reason] = {
    Status.BREAKDOWN: "breakdown",
    Status.NOT_FINITE: "not finite",
    Status.DIVERGENCE: "divergence",
}


class Method(Generic[V]):
    """A recurrence that improves ``x``, given a vector that holds ``b - A @ x``.

    Its state on the device has the fields ``steps``, ``status`` and the ring ``residuals``.
    """

    _start: list[Step]
    _iteration: list[Step]

    def __init__(self, space: Space[V], state_dtype: DType) -> None:
        self._space, self._state = space, space.record(state_dtype)
        self._reported = 0

    def restart(self, residual_norm: float, tolerance: float) -> None:
        """Begin from that vector, whose norm is given."""
        unit = unit_near(residual_norm, self._space.dtype)
        own = self._first_state(residual_norm / unit, unit)
        self._begin(self._start, unit=unit, threshold=(tolerance / unit) ** 2, **own)

    def advance(self, steps: int) -> tuple[Status, list[float]]:
        """Take at most ``steps`` (up to ``MAX_BATCH``) steps, and return their residual norms."""
        for enqueue in self._iterations(steps):
            enqueue()
        state = self._space.fetch(self._state)
        taken = range(self._reported, int(state["steps"]))
        self._reported = taken.stop
        ring = state["residuals"].tolist()
        return Status(int(state["status"])), [ring[step % MAX_BATCH] for step in taken]

    def settle(self) -> None:
        """Enqueue bringing ``x`` up to date, if it lags behind the steps."""

    def _first_state(self, norm: float, unit: float) -> dict[str, float]:
        """Return the method's own fields for a restart, given the residual's norm in ``unit``s."""
        return {}

    def _iterations(self, count: int) -> Iterable[Step]:
        return self._iteration * count

    def _begin(self, start: Iterable[Step], **fields: complex) -> None:
        """Set these fields of the state and clear the others, then enqueue ``start``."""
        state = np.zeros((), self._state.dtype)
        for name, value in fields.items():
            state[name] = value
        self._space.store(self._state, state)
        self._reported = 0
        for enqueue in start:
            enqueue()


def iterate(
    problem: Problem[V],
    method_for: Callable[[Problem[V], V, V], Method[V]],
    *,
    recovers: bool = False,
) -> Result[V]:
    """Run ``method_for(problem, x, residual)`` until the true residual settles the outcome.

    An estimate drifts from the true residual. When only the estimate meets the tolerance, the
    method restarts from the true residual, for as long as that keeps falling. One that
    ``recovers`` does the same after a breakdown.
    """
    return solve_with_penalties(problem, partial(_iterate, method_for, recovers))


def _iterate(
    method_for: Callable[[Problem[V], V, V], Method[V]], recovers: bool, problem: Problem[V]
) -> Result[V]:
    space, x0, real = problem.space, problem.x0, real_part(problem.space.dtype)
    with space.group.collective():
        x, residual = space.zeros(), space.zeros()
        multiply, subtract = bind_residual(problem, x, residual)
        subtract()
        if x0 is not None:
            _bind_subtraction(space, x0, x)()  # A plain copy would be one more kernel to build.
        # The latest residual's norm is beside that of b, so that one wait gives both.
        norms = View.empty(space.stream, real, (2,))
        find_b_norm, find_norm = (
            space.bind(norm_reduction(space.dtype), residual, norms.rearranged((), (), offset))
            for offset in (norms.offset, norms.offset + real.itemsize)
        )
        find_b_norm()
    recompute = in_turn([multiply, subtract, find_norm])
    if x0 is not None:
        recompute()
    b_norm, current = space.fetch(norms).tolist()
    if b_norm == 0:
        return Result(x if x0 is None else space.zeros(), "converged", 0, 0.0, np.zeros(1))
    current = b_norm if x0 is None else current
    tolerance = max(problem.rtol * b_norm, problem.atol)

    history = [current / b_norm]
    method: Method[V] | None = None
    reason: Reason | None = None
    previous = math.inf
    while True:
        if not (math.isfinite(current) and math.isfinite(b_norm)):
            reason = "not finite"
        elif current <= tolerance:
            reason = "converged"
        elif recovers and reason == "breakdown" and current < previous:
            reason = None
        elif reason is None and current >= previous:
            reason = "stagnation"
        if reason is not None:
            return Result(x, reason, len(history) - 1, current / b_norm, np.array(history))
        if method is None:
            with space.group.collective():
                method = method_for(problem, x, residual)
        method.restart(current, tolerance)
        reason = run(problem, method, history, b_norm, tolerance / b_norm)
        method.settle()
        recompute()
        previous, current = current, float(space.fetch(norms)[1])


def run(
    problem: Problem[V], method: Method[V], history: list[float], b_norm: float, goal: float
) -> Reason | None:
    """Advance until the estimate meets the tolerance, or return the reason to give up."""
    callback = problem.callback
    is_batched = callback is None or isinstance(callback, Observer)
    is_costly = problem.preconditioner is not None
    while (left := problem.maxiter + 1 - len(history)) > 0:
        steps = min(_batch(history, goal, is_costly), left) if is_batched else 1
        status, residuals = method.advance(steps)
        history += (residual / b_norm for residual in residuals)
        if (
            callback is not None
            and residuals
            and asks_to_stop(callback(len(history) - 1, history[-1]))
        ):
            return "callback"
        if status is not Status.RUNNING:
            return _FAILURES.get(status)
    return "iteration limit"


def _batch(history: list[float], goal: float, is_costly: bool) -> int:
    """Return how many steps to enqueue before the next wait.

    The device stops itself, so steps past the end change nothing, but each still costs a product.
    A batch is therefore bounded by the length of the solve so far, and by what the recent rate
    says is needed. Where a step costs more than a wait, the end is approached by halves.
    """
    done = len(history) - 1
    steps, span = min(BATCH_GROWTH * done, MAX_BATCH), min(done, MAX_BATCH)
    if is_costly:  # The first steps of multigrid may raise the residual.
        span = min(done // 2, MAX_BATCH)
    earlier, latest = history[-1 - span], history[-1]
    if 0 < goal < latest < earlier < math.inf:
        fall = math.log(earlier) - math.log(latest)
        needed = span * (math.log(latest) - math.log(goal))
        if is_costly and needed < 2 * steps * fall:
            return max(math.ceil(needed / fall / 2), 1)
        if needed < steps * fall:
            steps = math.ceil(needed / fall)
    return max(steps, MIN_BATCH)


def bind_residual(problem: Problem[V], x: V, r: V) -> list[Step]:
    """Return the two steps of ``r = b - A @ x``."""
    space = problem.space
    return [space.bind_product(problem.operator, x, r), _bind_subtraction(space, problem.b, r)]


def _bind_subtraction(space: Space[V], b: V, r: V) -> Step:
    return PassWriter(space, b=b, r=r)("r = b - r")
