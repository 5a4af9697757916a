"""An estimate of an operator's extreme eigenvalues, by the Lanczos method."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import real_part
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Operator, Pass, PassWriter, Space, V, unit_near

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
    w = () if weights is None else (weights,)
    project, advance = _passes(space.dtype, bool(w))
    sums = space.record(np.dtype([("first", real), ("second", real)]))
    multiply = space.bind_product(operator, u, q)

    def run(step: Pass, *operands: object) -> tuple[float, float]:
        space.bind(step, *w, q, v, previous, *operands, sums)()
        first, second = space.fetch(sums).item()
        return first, second

    diagonal: list[float] = []
    beside: list[float] = []
    beta = asymmetry = largest = 0.0
    length = math.sqrt(run(advance, u, 0, 0, space.first_row)[0])
    for _ in range(min(STEPS, space.size)):
        multiply()
        alpha, above = run(project, 1 / length, beta)
        largest = max(largest, abs(alpha))
        # After a tiny step, rounding errors have spoilt the orthogonality that this relies on.
        if beta > math.sqrt(epsilon) * largest:
            asymmetry = max(asymmetry, abs(above - beta))
        unit = unit_near(largest, real)
        length = math.sqrt(run(advance, u, alpha, 1 / unit, -1)[0])
        beta = length * unit
        diagonal.append(alpha)
        beside.append(beta)
        if not NOISE_IN_EPSILONS * epsilon * largest < beta < math.inf:
            break
    return diagonal, beside, asymmetry


@cache
def _passes(dtype: DType, weighted: bool) -> tuple[Pass, Pass]:
    """Return the two halves of a step. ``advance`` starts afresh given a ``first_row`` >= 0."""
    w, s = ("w ", "sqrt(REAL_PART(w))") if weighted else ("", "(REAL)1")
    write = PassWriter(dtype, "spectrum.cl", state_type="REAL")
    project = write.reduction(
        f"{w}q v previous",
        f"v *= shrink; q *= {s} * shrink; total.above += REAL_DOT(previous, q); "
        "q -= beta * previous; total.alpha += REAL_DOT(v, q)",
        reals="shrink beta",
        finish="state[0] = total.alpha; state[1] = total.above",
    )
    advance = write.reduction(
        f"{w}q v previous u",
        "previous = v; "
        "v = first_row < 0 ? (q - alpha * v) * shrink : FROM_REAL(scattered(first_row + index)); "
        f"u = {s} * v; total.square += ABS2(v)",
        reals="alpha shrink",
        integers="first_row",
        finish="state[0] = total.square; state[1] = 0",
    )
    return project, advance
