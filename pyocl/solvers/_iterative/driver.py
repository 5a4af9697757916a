"""The host's side of an iteration: batches of steps, the true residual and the verdict."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import real_part
from pyocl._engines.reduce import norm_reduction
from pyocl.solvers._base import MAX_BATCH, Pass, PassWriter, Space, Status, V
from pyocl.solvers._iterative.problem import Observer, Problem, asks_to_stop
from pyocl.solvers._iterative.result import Reason, Result

MIN_BATCH = 4
BATCH_GROWTH = 4
_FAILURES: dict[Status, Reason] = {
    Status.BREAKDOWN: "breakdown",
    Status.NOT_FINITE: "not finite",
    Status.DIVERGENCE: "divergence",
}


class Progress(NamedTuple):
    status: Status
    residuals: list[float]
    """The estimated residual norm after each step taken since the last report."""


class Method(Protocol):
    """A recurrence that improves ``x``, given a vector that holds ``b - A @ x``."""

    def restart(self, residual_norm: float, tolerance: float) -> None:
        """Begin from that vector, whose norm is given."""

    def advance(self, steps: int) -> Progress:
        """Take at most ``steps`` (up to ``MAX_BATCH``) steps, and wait for them."""

    def settle(self) -> None:
        """Enqueue bringing ``x`` up to date, if it lags behind the steps."""


def iterate(
    problem: Problem[V], method_for: Callable[[Problem[V], V, V], Method], *, recovers: bool = False
) -> Result[V]:
    """Run ``method_for(problem, x, residual)`` until the true residual settles the outcome.

    An estimate drifts from the true residual. When only the estimate meets the tolerance, the
    method restarts from the true residual, for as long as that keeps falling. One that
    ``recovers`` does the same after a breakdown.
    """
    space = problem.space
    with space.group.collective():
        x, residual = space.empty(), space.empty()
        space.bind(_pass(space.dtype, "b x r", "x = 0; r = b"), problem.b, x, residual)()
        residual_norm = _bound_norm(space, residual)
        b_norm = residual_norm()
        if b_norm == 0:
            return Result(x, "converged", 0, 0.0, np.zeros(1))
        if problem.x0 is not None:
            space.bind(_pass(space.dtype, "x0 x", "x = x0"), problem.x0, x)()
        multiply, subtract = bind_residual(problem, x, residual)
        method = method_for(problem, x, residual)
    tolerance = max(problem.rtol * b_norm, problem.atol)

    history: list[float] = []
    reason: Reason | None = None
    previous = math.inf
    while True:
        if history or problem.x0 is not None:
            multiply()
            subtract()
            current = residual_norm()
        else:
            current = b_norm
        history = history or [current / b_norm]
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
        previous = current
        method.restart(current, tolerance)
        reason = _run(problem, method, history, b_norm, tolerance / b_norm)
        method.settle()


def _run(
    problem: Problem[V], method: Method, history: list[float], b_norm: float, goal: float
) -> Reason | None:
    """Advance until the estimate meets the tolerance, or return the reason to give up."""
    callback = problem.callback
    is_batched = callback is None or isinstance(callback, Observer)
    while (left := problem.maxiter + 1 - len(history)) > 0:
        status, residuals = method.advance(min(_batch(history, goal), left) if is_batched else 1)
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


def _batch(history: list[float], goal: float) -> int:
    """Return how many steps to enqueue before the next wait.

    The device stops itself, so steps past the end change nothing, but each still costs a product.
    A batch is therefore bounded by the length of the solve so far, and by what the recent rate
    says is needed.
    """
    done = len(history) - 1
    steps, span = min(BATCH_GROWTH * done, MAX_BATCH), min(done, MAX_BATCH)
    earlier, latest = history[-1 - span], history[-1]
    if 0 < goal < latest < earlier < math.inf:
        fall = math.log(earlier) - math.log(latest)
        needed = span * (math.log(latest) - math.log(goal))
        if needed < steps * fall:
            steps = math.ceil(needed / fall)
    return max(steps, MIN_BATCH)


def _bound_norm(space: Space[V], vector: V) -> Callable[[], float]:
    result = space.record(real_part(space.dtype))
    enqueue = space.bind(norm_reduction(space.dtype), vector, result)

    def current_norm() -> float:
        enqueue()
        return float(space.fetch(result))

    return current_norm


def bind_residual(problem: Problem[V], x: V, r: V) -> list[Callable[[], None]]:
    """Return the two steps of ``r = b - A @ x``."""
    space, subtract = problem.space, _pass(problem.space.dtype, "b r", "r = b - r")
    return [space.bind_product(problem.operator, x, r), space.bind(subtract, problem.b, r)]


@cache
def _pass(dtype: DType, vectors: str, body: str) -> Pass:
    return PassWriter(dtype).elementwise(vectors, body)
