"""The polynomial that smooths a level, whose matrix has a unit diagonal."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pyocl.solvers._base import Operator, Space, tridiagonal

# These come within a few percent of the largest eigenvalue, and find any that stands out.
LANCZOS_STEPS = 8
# The eigenvalues to damp, relative to that estimate. Errors grow only beyond the sum of the two.
LOW, HIGH = 0.15, 1.1
# Relative to the largest eigenvalue: far above rounding errors.
MAX_ASYMMETRY = 0.01


class Factor(NamedTuple):
    """Two steps of Jacobi's method in one: ``x += constant * r + linear * A @ r``."""

    constant: float
    linear: float


# For eigenvalues of up to 2 in the right half-plane. Its roots are 1.35 +- 0.94i, since real ones
# amplify the nearly imaginary eigenvalues of strong convection.
CONVECTIVE = [Factor(1.0, -0.37)] * 2


def smoother_for(
    a: Operator[Any], space: Space[Any], count: int, weights: Any = None
) -> list[Factor]:
    """Return ``count`` factors of Chebyshev's polynomial, or of damped Jacobi if not Hermitian.

    ``weights`` scale the rows of ``a`` to a unit diagonal, if it has none.
    """
    diagonal, beside, asymmetry = tridiagonal(a, weights, space, LANCZOS_STEPS)
    values = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[:-1], -1))
    largest = max(float(abs(values).max()), 1.0)
    if asymmetry > MAX_ASYMMETRY * largest:
        # Chebyshev's polynomial is small only near the real axis.
        return [_factor(0.8 * largest, 0.8 * largest)] * count
    centre, radius = largest * (HIGH + LOW / count) / 2, largest * (HIGH - LOW / count) / 2
    offsets = (radius * math.cos(math.pi * (2 * k + 1) / (4 * count)) for k in range(count))
    return [_factor(centre - offset, centre + offset) for offset in offsets]


def still_suits(smoother: list[Factor], bound: float) -> bool:
    """Whether a Chebyshev smoother damps all eigenvalues up to ``bound``, and few beyond that."""
    if not smoother or smoother is CONVECTIVE:
        return False
    # The roots of each factor lie at equal distances from the middle of the range.
    middle = -smoother[0].constant / smoother[0].linear / 2
    largest = 2 * middle / (HIGH + LOW / len(smoother))
    return largest <= bound <= HIGH * largest


def _factor(first: float, second: float) -> Factor:
    """Return the steps that remove the errors with these two eigenvalues."""
    return Factor(1 / first + 1 / second, -1 / (first * second))
