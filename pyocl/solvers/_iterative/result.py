"""What a solver returns, and how type checkers learn which vectors that holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    cast,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.errors import ArgumentError
from pyocl.solvers._base import DistributedOperator, S, V

Reason = Literal[
    "converged",
    "iteration limit",
    "stagnation",
    "breakdown",
    "divergence",
    "not finite",
    "callback",
]


@dataclass(frozen=True, eq=False)
class Result(Generic[V]):
    """The outcome of a solve, successful or not. It is true if the solve converged."""

    x: V = field(repr=False)
    """The last iterate, on the device."""
    reason: Reason
    """Why the solver stopped."""
    iterations: int
    """The number of steps taken."""
    residual: float
    """``|b - A @ x| / |b|``, recomputed from ``x``."""
    history: NDArray[np.float64] = field(repr=False)
    """The method's own estimate of that residual, at the start and after each iteration."""
    note: str = field(default="", repr=False, kw_only=True)
    """What was unusual about the system, if anything."""
    method: str = field(default="", repr=False, kw_only=True)
    """From ``solve``: the method and the preconditioner that gave ``x``."""
    attempts: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    """From ``solve``: each such pair that it tried, with the outcome."""

    @property
    def converged(self) -> bool:
        """Whether the recomputed residual meets the tolerance."""
        return self.reason == "converged"

    def __bool__(self) -> bool:
        return self.converged

    def __str__(self) -> str:
        text = f"{self!r} by {self.method}" if self.method else repr(self)
        return f"{text}: {self.note}" if self.note else text

    if not TYPE_CHECKING:

        def __getitem__(self, index):  # unpacking comes here too
            raise ArgumentError(
                "a solver returns a Result, not SciPy's (x, info); use its .x and .converged"
            )


P = ParamSpec("P")


class Solver(Protocol[P]):
    """``x`` is distributed if ``b`` or ``A`` is."""

    __name__: str

    @overload
    def __call__(self, A: object, b: S, *args: P.args, **kwargs: P.kwargs) -> Result[S]: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, A: DistributedOperator[S], b: Array | ArrayLike, *args: P.args, **kwargs: P.kwargs
    ) -> Result[S]: ...

    @overload
    def __call__(
        self, A: object, b: Array | ArrayLike, *args: P.args, **kwargs: P.kwargs
    ) -> Result[Array]: ...


def solver(function: Callable[Concatenate[Any, Any, P], Result[Any]]) -> Solver[P]:
    """Declare a public solver, whose name its kernels get in profiles."""
    return cast("Solver[P]", profiled_as(function.__name__)(function))
