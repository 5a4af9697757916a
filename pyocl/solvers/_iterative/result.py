"""What a solver returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl.errors import ArgumentError

V = TypeVar("V")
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

    @property
    def converged(self) -> bool:
        """Whether the recomputed residual meets the tolerance."""
        return self.reason == "converged"

    def __bool__(self) -> bool:
        return self.converged

    if not TYPE_CHECKING:

        def __getitem__(self, index):  # unpacking comes here too
            raise ArgumentError(
                "a solver returns a Result, not SciPy's (x, info); use its .x and .converged"
            )
