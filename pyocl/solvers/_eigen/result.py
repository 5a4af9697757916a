"""What an eigensolver returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pyocl.array import Array

Reason = Literal["converged", "iteration limit", "stagnation"]


@dataclass(frozen=True, eq=False)
class EigenResult:
    """Eigenpairs, converged or not. It unpacks as ``values, vectors``, and is true if converged."""

    values: Array
    """The real eigenvalues, on the device."""
    vectors: Array = field(repr=False)
    """A column for each value, on the device. They are orthonormal in the mass matrix ``B``."""
    reason: Reason
    """Why the solver stopped."""
    iterations: int
    """The steps of ``lobpcg``, or the cycles of ``eigsh``."""
    residuals: NDArray[np.float64]
    """``|A @ x - value * B @ x|`` for each pair, recomputed from ``x``."""

    @property
    def converged(self) -> bool:
        """Whether every recomputed residual meets the tolerance."""
        return self.reason == "converged"

    def __bool__(self) -> bool:
        return self.converged

    def __iter__(self) -> Iterator[Array]:
        return iter((self.values, self.vectors))

    def __getitem__(self, index: int) -> Array:
        return (self.values, self.vectors)[index]
