"""An estimate of an operator's extreme eigenvalues, by the Lanczos method."""

from __future__ import annotations

import math

import numpy as np

from pyocl.errors import InvalidValue
from pyocl.solvers._base import NOISE_IN_EPSILONS, Operator, Space, V, tridiagonal

# The estimate approaches the largest eigenvalue from below. From a random start, the error after
# this many steps is a few percent at most, whatever the gaps in the spectrum.
STEPS = 30
# Relative to the largest eigenvalue: far above rounding errors.
MAX_ASYMMETRY = 0.01


def extreme_eigenvalues(
    function: str, operator: Operator[V], weights: V | None, space: Space[V]
) -> tuple[float, float]:
    """Return inner bounds on the eigenvalues of ``weights * A``, for positive ``weights``.

    Raises if the steps show that ``A`` is not Hermitian and positive definite.
    """
    diagonal, beside, asymmetry = tridiagonal(operator, weights, space, STEPS)
    needs = f"{function}: estimating Chebyshev's bounds needs"
    if not all(map(math.isfinite, diagonal + beside)):
        raise InvalidValue(f"{needs} finite products, but A @ x overflows or holds a NaN")
    values = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[:-1], -1))
    low, high = float(values[0]), float(values[-1])
    if asymmetry > MAX_ASYMMETRY * max(high, -low):
        raise InvalidValue(
            f"{needs} a symmetric or Hermitian 'A', which this is not; if its eigenvalues lie "
            "near the positive axis, use Chebyshev(A, bounds=(low, high)), or else BlockJacobi"
        )
    if high <= 0 or low < -NOISE_IN_EPSILONS * float(np.finfo(space.dtype).eps) * high:
        raise InvalidValue(
            f"{needs} a positive definite 'A', but this has an eigenvalue that is not positive; "
            "choose another preconditioner"
        )
    return low, high
