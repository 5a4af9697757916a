"""The fused passes that conjugate gradients makes over its vectors."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.reduce.reduction import Reduction
from pyocl.solvers._base.passes import PassWriter
from pyocl.solvers._base.scalars import MAX_BATCH

_STOPPED, _IDLE = "state->status != RUNNING", "!state->stepping"
_MOVE_R = "r = state->rescale * r - state->alpha * q; total.square += ABS2(r);"
_MOVE_X = "x += state->alpha * p * state->unit;"


class FusedPasses(NamedTuple):
    """For no ``M``, or a diagonal one, whose weights ``w`` follow ``r`` among the operands."""

    measure: Reduction
    update: Reduction


class SeparatePasses(NamedTuple):
    """For an ``M`` that is applied between the second and the third."""

    measure: Reduction
    update_residual: Reduction
    weigh_residual: Reduction
    update_solution: Elementwise


@cache
def state_dtype(real: np.dtype[Any]) -> np.dtype[Any]:
    """Mirror ``State`` in cg.cl."""
    counters = [("steps", np.int64), ("status", np.int32), ("stepping", np.int32)]
    names = ("unit", "rescale", "threshold", "rho", "alpha", "beta", "gauge")
    scalars = [(name, real) for name in names]
    return np.dtype([*counters, *scalars, ("residuals", real, (MAX_BATCH,))], align=True)


@cache
def fused_passes(dtype: np.dtype[Any], is_weighted: bool) -> FusedPasses:
    """Return the passes. Each does nothing once the device has stopped the iteration."""
    write = PassWriter(dtype, state_dtype(real_part(dtype)), "cg.cl")
    w, weighted = (" w", "MUL(w, {})".format) if is_weighted else ("", "({})".format)
    q, z = "(state->gauge * q)", weighted("r")
    return FusedPasses(
        measure=write.reduction(
            f"p q r{w}",
            "curvature r_dot_q q_dot_q",
            f"total.curvature += REAL_DOT(p, q); total.r_dot_q += REAL_DOT({z}, {q});"
            f"total.q_dot_q += REAL_DOT({q}, {weighted(q)})",
            finish="choose_step(state, total.curvature);"
            "predict_direction(state, total.r_dot_q, total.q_dot_q)",
            skip_if=_STOPPED,
        ),
        update=write.reduction(
            f"&x &p q &r{w}",
            "square rho",
            f"{_MOVE_X} {_MOVE_R} total.rho += REAL_DOT(r, {z}); p = {z} + state->beta * p",
            finish="judge_residual(state, total.square); state->rho = total.rho",
            skip_if=_IDLE,
        ),
    )


@cache
def separate_passes(dtype: np.dtype[Any]) -> SeparatePasses:
    """Return the passes of the classic recurrence, in which ``z`` holds ``M @ r``."""
    write = PassWriter(dtype, state_dtype(real_part(dtype)), "cg.cl")
    return SeparatePasses(
        measure=write.reduction(
            "p q",
            "curvature",
            "total.curvature += REAL_DOT(p, q)",
            finish="choose_step(state, total.curvature)",
            skip_if=_STOPPED,
        ),
        update_residual=write.reduction(
            "q &r", "square", _MOVE_R, finish="judge_residual(state, total.square)", skip_if=_IDLE
        ),
        weigh_residual=write.reduction(
            "r z",
            "rho",
            "total.rho += REAL_DOT(r, z)",
            finish="choose_direction(state, total.rho)",
            skip_if=_IDLE,
        ),
        update_solution=write.elementwise(
            "&x &p z", f"{_MOVE_X} p = z + state->beta * p", skip_if=_IDLE
        ),
    )
