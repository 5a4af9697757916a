"""The fused passes that conjugate gradients makes over its vectors."""

from __future__ import annotations

import enum
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pyocl._algorithms.arithmetic import real_part
from pyocl._algorithms.elementwise import Elementwise
from pyocl._algorithms.reduction import Reduction, Total
from pyocl._algorithms.traversal import Parameter, Role
from pyocl.solvers._scalars import MAX_BATCH, preamble


class Preconditioned(enum.Enum):
    """An element of ``M @ r``, in terms of ``r`` and a vector ``w``."""

    PLAIN = "r"
    WEIGHTED = "MUL(w, r)"
    STORED = "w"


class Passes(NamedTuple):
    measure_curvature: Reduction
    update_residual: Reduction
    weigh_residual: Reduction
    """Needed only when ``M @ r`` is stored; otherwise ``update_residual`` does its work."""
    update_solution: Elementwise


@cache
def state_dtype(real: np.dtype[Any]) -> np.dtype[Any]:
    """Mirror ``State`` in cg.cl."""
    counters = [("steps", np.int64), ("status", np.int32), ("stepping", np.int32)]
    scalars = [(name, real) for name in ("unit", "rescale", "threshold", "rho", "alpha", "beta")]
    return np.dtype([*counters, *scalars, ("squares", real, (MAX_BATCH,))], align=True)


@cache
def passes(dtype: np.dtype[Any], z: Preconditioned) -> Passes:
    """Return the passes. Each does nothing once the device has stopped the iteration."""
    real, source = real_part(dtype), preamble(dtype, "cg.cl")
    state = Parameter(Role.POINTER, "state", state_dtype(real), "State")
    read, update = (partial(Parameter, role, dtype=dtype) for role in (Role.READ, Role.UPDATE))
    w = [] if z is Preconditioned.PLAIN else [read("w")]
    square, rho = Total("square", real), Total("rho", real)
    idle = "!state->stepping"

    move_r = "r = state->rescale * r - state->alpha * q; total.square += ABS2(r);"
    judge = "judge_residual(state, total.square);"
    add_rho = f"total.rho += REAL_DOT(r, {z.value});"
    turn = "choose_direction(state, total.rho);"
    fused = z is not Preconditioned.STORED
    return Passes(
        measure_curvature=Reduction(
            [read("p"), read("q"), state],
            [Total("curvature", real)],
            "total.curvature += REAL_DOT(p, q)",
            finish="choose_step(state, total.curvature)",
            skip_if="state->status != RUNNING",
            preamble=source,
            vector_body=dtype == real,
        ),
        update_residual=Reduction(
            [read("q"), update("r"), *(w if fused else []), state],
            [square, rho] if fused else [square],
            move_r + add_rho if fused else move_r,
            finish=judge + turn if fused else judge,
            skip_if=idle,
            preamble=source,
            vector_body=dtype == real,
        ),
        weigh_residual=Reduction(
            [read("r"), *w, state],
            [rho],
            add_rho,
            finish=turn,
            skip_if=idle,
            preamble=source,
            vector_body=dtype == real,
        ),
        update_solution=Elementwise(
            [read("r"), *w, update("p"), update("x"), state],
            f"x += state->alpha * p * state->unit; p = {z.value} + state->beta * p",
            skip_if=idle,
            preamble=source,
            vector_body=dtype == real,
        ),
    )
