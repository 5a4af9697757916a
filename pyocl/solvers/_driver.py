"""The host's side of an iteration: batches of steps, the true residual and the verdict."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyocl._algorithms.elementwise import Elementwise
from pyocl._algorithms.norm import norm
from pyocl._algorithms.traversal import Parameter, Role
from pyocl.solvers._problem import Problem
from pyocl.solvers._protocols import Space, V
from pyocl.solvers._result import Reason, Result

# The device stops itself, so steps enqueued past the end change nothing, but they still cost a
# product each. A batch grows with the iterations done, which keeps that waste a small share.
MIN_BATCH = 4
MAX_BATCH = 32
BATCH_DIVISOR = 8


class Status(enum.IntEnum):
    """What a method has concluded on the device."""

    RUNNING = 0
    SMALL_RESIDUAL = 1
    BREAKDOWN = 2
    NOT_FINITE = 3


_FAILURES: dict[Status, Reason] = {Status.BREAKDOWN: "breakdown", Status.NOT_FINITE: "not finite"}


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


def iterate(problem: Problem[V], method_for: Callable[[Problem[V], V, V], Method]) -> Result[V]:
    """Run ``method_for(problem, x, residual)`` until the true residual settles the outcome.

    An estimate drifts from the true residual. When only the estimate meets the tolerance, the
    method restarts from the true residual, for as long as that keeps falling.
    """
    space = problem.space
    x = space.zeros()
    b_norm = _bound_norm(space, problem.b)()
    if b_norm == 0:
        return Result(x, "converged", 0, 0.0, np.zeros(1))
    if problem.x0 is not None:
        space.bind(_copy(space.dtype), problem.x0, x)()
    residual = space.zeros()
    subtract = space.bind(_subtract_from(space.dtype), problem.b, residual)
    residual_norm = _bound_norm(space, residual)
    method = method_for(problem, x, residual)
    tolerance = max(problem.rtol * b_norm, problem.atol)

    history: list[float] = []
    reason: Reason | None = None
    previous = math.inf
    while True:
        problem.operator.apply(x, out=residual)
        subtract()
        current = residual_norm()
        history = history or [current / b_norm]
        if not (math.isfinite(current) and math.isfinite(b_norm)):
            reason = "not finite"
        elif current <= tolerance:
            reason = "converged"
        elif reason is None and current >= previous:
            reason = "stagnation"
        if reason is not None:
            return Result(x, reason, len(history) - 1, current / b_norm, np.array(history))
        previous = current
        method.restart(current, tolerance)
        reason = _run(problem, method, history, b_norm)


def _run(problem: Problem[V], method: Method, history: list[float], b_norm: float) -> Reason | None:
    """Advance until the estimate meets the tolerance, or return the reason to give up."""
    while (done := len(history) - 1) < problem.maxiter:
        batch = min(max(MIN_BATCH, done // BATCH_DIVISOR), MAX_BATCH, problem.maxiter - done)
        status, residuals = method.advance(batch if problem.callback is None else 1)
        history += (residual / b_norm for residual in residuals)
        if problem.callback is not None and residuals:
            verdict = problem.callback(len(history) - 1, history[-1])
            if verdict is True or verdict is np.True_:
                return "callback"
        if status is not Status.RUNNING:
            return _FAILURES.get(status)
    return "iteration limit"


def _bound_norm(space: Space[V], vector: V) -> Callable[[], float]:
    result = space.record(space.dtype)
    enqueue = space.bind(norm(space.dtype), vector, result)

    def current_norm() -> float:
        enqueue()
        return float(space.fetch(result))

    return current_norm


@cache
def _copy(dtype: np.dtype[Any]) -> Elementwise:
    return Elementwise(
        [Parameter(Role.READ, "x0", dtype), Parameter(Role.WRITE, "x", dtype)],
        "x = x0",
        vector_body=True,
    )


@cache
def _subtract_from(dtype: np.dtype[Any]) -> Elementwise:
    return Elementwise(
        [Parameter(Role.READ, "b", dtype), Parameter(Role.UPDATE, "r", dtype)],
        "r = b - r",
        vector_body=True,
    )
