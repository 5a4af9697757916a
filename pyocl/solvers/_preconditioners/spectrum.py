"""An estimate of an operator's extreme eigenvalues, by the Lanczos method."""

from __future__ import annotations

import math

import numpy as np

from pyocl._engines.base import real_part
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Operator, PassWriter, Space, V, unit_near

# The estimate approaches the largest eigenvalue from below. From a random start, the error after
# this many steps is a few percent at most, whatever the gaps in the spectrum.
STEPS = 30
# Relative to the largest eigenvalue: far above rounding errors.
MAX_ASYMMETRY = 0.01
NOISE_IN_EPSILONS = 30


def extreme_eigenvalues(
    function: str, operator: Operator[V], weights: V | None, space: Space[V]
) -> tuple[float, float]:
    """Return inner bounds on the eigenvalues of ``weights * A``, for positive ``weights``.

    Raises if the steps show that ``A`` is not Hermitian and positive definite.
    """
    diagonal, beside, asymmetry = _tridiagonal(operator, weights, space)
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


def _tridiagonal(
    operator: Operator[V], weights: V | None, space: Space[V]
) -> tuple[list[float], list[float], float]:
    """Project ``S @ A @ S``, where ``S**2`` is the weights, onto a Krylov space.

    Returns the diagonal, the entries below it, and the most that those above differ from them.
    """
    real = real_part(space.dtype)
    epsilon = float(np.finfo(real).eps)
    v, previous, u, q = (space.zeros() for _ in range(4))
    sums = space.record(np.dtype([("first", real), ("second", real)]))
    multiply = space.bind_product(operator, u, q)
    write = PassWriter(space, "spectrum.cl", state_type="REAL", state=sums, w=weights, q=q, v=v)
    s = "(REAL)1" if weights is None else "sqrt(REAL_PART(w))"
    # The two halves of a step. `advance` starts afresh given a first_row >= 0.
    project = (
        f"v *= shrink; q *= {s} * shrink; total.above += REAL_DOT(previous, q); "
        "q -= beta * previous; total.alpha += REAL_DOT(v, q)",
        "state[0] = total.alpha; state[1] = total.above",
    )
    advance = (
        "previous = v; "
        "v = first_row < 0 ? (q - alpha * v) * shrink : FROM_REAL(scattered(first_row + index)); "
        f"u = {s} * v; total.square += ABS2(v)",
        "state[0] = total.square; state[1] = 0",
    )

    def run(step: tuple[str, str], **numbers: float) -> tuple[float, float]:
        write(*step, previous=previous, u=u, **numbers)()
        first, second = space.fetch(sums).item()
        return first, second

    diagonal: list[float] = []
    beside: list[float] = []
    beta = asymmetry = largest = 0.0
    length = math.sqrt(run(advance, alpha=0.0, shrink=0.0, first_row=space.first_row)[0])
    for _ in range(min(STEPS, space.size)):
        multiply()
        alpha, above = run(project, shrink=1 / length, beta=beta)
        largest = max(largest, abs(alpha))
        # After a tiny step, rounding errors have spoilt the orthogonality that this relies on.
        if beta > math.sqrt(epsilon) * largest:
            asymmetry = max(asymmetry, abs(above - beta))
        unit = unit_near(largest, real)
        length = math.sqrt(run(advance, alpha=alpha, shrink=1 / unit, first_row=-1)[0])
        beta = length * unit
        diagonal.append(alpha)
        beside.append(beta)
        if not NOISE_IN_EPSILONS * epsilon * largest < beta < math.inf:
            break
    return diagonal, beside, asymmetry
