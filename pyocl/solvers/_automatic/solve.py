"""Try one pair of a method and a preconditioner after another, until one converges."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pyocl.errors import (
    ArgumentError,
    InvalidValue,
    MissingExtraError,
    OutOfMemory,
    UnsupportedError,
)
from pyocl.solvers._automatic.factored import Singular
from pyocl.solvers._automatic.plan import MAX_DENSE_SIZE, Pair, pairs_for
from pyocl.solvers._base import operator_and_space, process_group_of
from pyocl.solvers._iterative import (
    METHODS,
    Callback,
    Observer,
    Problem,
    Reason,
    Result,
    Values,
    asks_to_stop,
    checked_problem,
    solver,
)

# Better factors may lower a residual that rounding holds up, but by less than this.
WITHIN_REACH = 30
_SET_UP_FAILURES = (ArgumentError, InvalidValue, MissingExtraError, OutOfMemory, UnsupportedError)


@solver
def solve(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
) -> Result[Any]:
    """Solve ``A @ x = b`` with a method and a preconditioner that suit ``A``, and wait.

    If a pair stalls or cannot be set up, a sturdier one goes on from the best ``x`` so far. The
    result's ``method`` and ``attempts`` tell which. ``maxiter`` bounds the iterations of all
    together, and an ``M`` that is given is used in all. If ``A`` is not square, this is ``lsmr``.
    The other arguments are those of ``cg``.
    """
    shape: tuple[int, ...] = getattr(A, "shape", ())
    if not isinstance(A, type) and len(shape) == 2 and shape[0] != shape[1]:
        rules = {"rtol": rtol, "atol": atol, "maxiter": maxiter, "M": M, "callback": callback}
        result = METHODS["lsmr"](A, b, x0, **rules)
        return replace(result, method="lsmr", attempts=(f"lsmr: {_outcome(result)}",))
    group = process_group_of(A, b, x0, M)
    with group.collective():
        A, space = operator_and_space("solve()", group, A, b, x0, M)
    problem = checked_problem("solve()", A, b, x0, rtol, atol, maxiter, None, callback)
    search = _Search(A, problem, maxiter)
    for pair in pairs_for(A, space, M):
        if search.ends_with(pair):
            break
    return search.result()


class _Search:
    """The attempts so far, and the best of them."""

    def __init__(self, A: Any, problem: Problem[Any], maxiter: int | None) -> None:
        self._operator, self._problem, self._left = A, problem, maxiter
        self._attempts: list[str] = []
        self._history: list[float] = []
        self._best: Result[Any] | None = None
        self._reason: Reason = "stagnation"
        self._cause = (
            "no method converged, so 'A' may be singular, or too ill-conditioned for "
            f"{problem.space.dtype}"
        )

    def ends_with(self, pair: Pair) -> bool:
        """Make an attempt, and return whether to make no more."""
        try:
            M = pair.make()
        except _SET_UP_FAILURES as error:
            # Neither the call's name nor its advice applies here.
            cause = str(error).split("(): ", 1)[-1].split(";")[0]
            self._attempts.append(f"{pair.name}: {cause}")
            if self._finds_bad_data():
                return True
            if isinstance(error, Singular):
                self._reason, self._cause = "breakdown", cause
            return isinstance(error, Singular)

        best, x0 = self._best, self._problem.x0
        if best is not None and best.residual < self._history[0]:
            x0 = best.x
        monitor = _Monitor(self._problem.callback, max(len(self._history) - 1, 0), pair.patience)
        rules = {"maxiter": self._left, "M": M, "callback": monitor.callback, **pair.options}
        result = self._run(pair.method, x0, **rules)
        # The method's own estimate met the goal, and only rounding keeps the residual from it.
        is_at_limit = (
            result.reason == "stagnation"
            and result.history[-1] < result.residual / 2
            and result.residual < np.finfo(self._problem.space.dtype).eps ** (1 / 3)
        )
        if monitor.has_stalled and result.reason == "callback":
            result = replace(result, reason="stagnation")
        self._attempts.append(f"{pair.name}: {_outcome(result)}")
        self._history += result.history[bool(self._history) :].tolist()
        if best is None or result or result.residual < best.residual or math.isnan(best.residual):
            self._best = replace(result, method=pair.name)
        if self._left is not None:
            self._left -= result.iterations
        if result.reason in ("converged", "callback") or self._left == 0:
            self._reason = result.reason if result.reason != "stagnation" else "iteration limit"
            return True
        if is_at_limit:
            self._cause = "rounding allows no smaller residual, so raise rtol or the precision"
            is_near = result.residual < WITHIN_REACH * self._problem.rtol
            return not (is_near and self._problem.space.size <= MAX_DENSE_SIZE)
        return result.reason == "not finite" and self._finds_bad_data()

    def result(self) -> Result[Any]:
        best = self._best
        if best is None:
            best = self._run("gmres", self._problem.x0, maxiter=0)
            self._history = best.history.tolist()
            self._reason = best.reason if best else self._reason
        has_given_up = self._reason in ("stagnation", "breakdown", "not finite")
        return replace(
            best,
            reason=self._reason,
            iterations=len(self._history) - 1,
            history=np.array(self._history),
            note=f"not solved: {self._cause}" if has_given_up else best.note,
            attempts=tuple(self._attempts),
        )

    def _finds_bad_data(self) -> bool:
        """Note whether the system holds NaN or infinity, which shows in ``A @ 0`` too."""
        problem, space = self._problem, self._problem.space
        with space.group.collective():
            image = space.zeros()
            multiply = space.bind_product(problem.operator, space.zeros(), image)
        multiply()
        for name, vector in (("A", image), ("b", problem.b), ("x0", problem.x0)):
            if vector is not None and not math.isfinite(space.norm(vector)):
                self._reason, self._cause = "not finite", f"'{name}' holds NaN or infinity"
                return True
        return False

    def _run(self, method: str, x0: object, **options: Any) -> Result[Any]:
        problem = self._problem
        return METHODS[method](
            self._operator, problem.b, x0, rtol=problem.rtol, atol=problem.atol, **options
        )


class _Monitor:
    """Calls the user's callback, and stops an attempt whose residual falls too slowly."""

    def __init__(self, own: Callback | None, done: int, patience: int) -> None:
        self._own, self._done, self._patience = own, done, patience
        self._mark, self._marked_at = math.inf, 0
        self.has_stalled = False

    @property
    def callback(self) -> Callback:
        return Observer(self) if self._own is None or isinstance(self._own, Observer) else self

    def __call__(self, iteration: int, residual: float) -> bool:
        if self._own is not None and asks_to_stop(self._own(self._done + iteration, residual)):
            return True
        if residual <= self._mark / 10:
            self._mark, self._marked_at = residual, iteration
        self.has_stalled = iteration - self._marked_at >= self._patience
        return self.has_stalled


def _outcome(result: Result[Any]) -> str:
    return f"{result.reason} after {result.iterations:,} iterations, residual {result.residual:.1e}"
