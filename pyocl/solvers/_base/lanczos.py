"""The Lanczos process, from which preconditioners estimate eigenvalues."""

from __future__ import annotations

import math

import numpy as np

from pyocl._engines.base import real_part
from pyocl.solvers._base.passes import PassWriter
from pyocl.solvers._base.protocols import Operator, V
from pyocl.solvers._base.scalars import unit_near
from pyocl.solvers._base.space import Space

NOISE_IN_EPSILONS = 30


def tridiagonal(
    operator: Operator[V], weights: V | None, space: Space[V], steps: int
) -> tuple[list[float], list[float], float]:
    """Project ``S @ A @ S``, where ``S**2`` is the weights, onto a Krylov space.

    Returns the diagonal, the entries below it, and the most that those above differ from them.
    """
    real = real_part(space.dtype)
    epsilon = float(np.finfo(real).eps)
    v, previous, u, q = (space.zeros() for _ in range(4))
    sums = space.record(np.dtype([("first", real), ("second", real)]))
    multiply = space.bind_product(operator, u, q)
    write = PassWriter(space, "lanczos.cl", state_type="REAL", state=sums, w=weights, q=q, v=v)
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
    for _ in range(min(steps, space.size)):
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
