"""The Lanczos process, from which preconditioners estimate eigenvalues."""

from __future__ import annotations

import math

import numpy as np

from pyocl._engines.base import real_part
from pyocl.solvers._base.operators import in_turn
from pyocl.solvers._base.passes import PassWriter
from pyocl.solvers._base.protocols import Operator, V
from pyocl.solvers._base.scalars import MAX_BATCH, struct_dtype
from pyocl.solvers._base.space import Space

NOISE_IN_EPSILONS = 30


def tridiagonal(
    operator: Operator[V], weights: V | None, space: Space[V], steps: int
) -> tuple[list[float], list[float], float]:
    """Project ``S @ A @ S``, where ``S**2`` is the weights, onto a Krylov space.

    Returns the diagonal, the entries below it, and the most that those above differ from them.
    It takes up to ``MAX_BATCH`` steps, and waits once.
    """
    real = real_part(space.dtype)
    numbers = [(name, real) for name in ("alpha", "beta", "largest", "per_unit", "per_length")]
    fields = [("steps", np.int64), *numbers, ("entries", real, (MAX_BATCH, 3))]
    state, steps = space.record(struct_dtype(fields)), min(steps, space.size)
    space.store(state, np.zeros((), state.dtype))
    v, previous, u, q = (space.zeros() for _ in range(4))
    write = PassWriter(
        space, "lanczos.cl", state=state, w=weights, q=q, v=v, previous=previous, u=u
    )
    s = "(REAL)1" if weights is None else "sqrt(REAL_PART(w))"
    project = write(
        f"v *= state->per_length; q *= {s} * state->per_length;"
        "total.above += REAL_DOT(previous, q);"
        "q -= state->beta * previous; total.alpha += REAL_DOT(v, q)",
        "note_projection(state, total.above, total.alpha)",
    )
    # The first vector comes from the same kernel as the others, given a first_row >= 0.
    start, advance = (
        write(
            "previous = v; v = first_row < 0 ? (q - state->alpha * v) * state->per_unit"
            " : FROM_REAL(scattered(first_row + index));"
            f"u = {s} * v; total.square += ABS2(v)",
            "note_length(state, sqrt(total.square))",
            first_row=first_row,
        )
        for first_row in (space.first_row, -1)
    )
    in_turn([start, *[space.bind_product(operator, u, q), project, advance] * steps])()

    diagonal: list[float] = []
    beside: list[float] = []
    epsilon, asymmetry, largest = float(np.finfo(real).eps), 0.0, 0.0
    for above, alpha, beta in space.fetch(state)["entries"][:steps].tolist():
        largest = max(largest, abs(alpha))
        # After a tiny step, rounding errors have spoilt the orthogonality that this relies on.
        if beside and beside[-1] > math.sqrt(epsilon) * largest:
            asymmetry = max(asymmetry, abs(above - beside[-1]))
        diagonal.append(alpha)
        beside.append(beta)
        if not NOISE_IN_EPSILONS * epsilon * largest < beta < math.inf:
            break
    return diagonal, beside, asymmetry
