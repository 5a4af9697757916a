"""The preconditioned minimum residual method, for Hermitian matrices that may be indefinite."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.reduce.reduction import Reduction
from pyocl.solvers._base.passes import PassWriter
from pyocl.solvers._base.protocols import V
from pyocl.solvers._base.scalars import MAX_BATCH, struct_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners.jacobi import Diagonal

_SCALARS = (
    "unit threshold alpha gauge of_older of_newer length per_length cosine sine delta_bar "
    "next_epsilon phi_bar largest_gamma epsilon delta per_gamma phi r_kept r_of_u"
)
_STOPPED = "state->status != RUNNING"
# What each kind of M adds to a pass's vectors, and an element of M @ u in terms of that.
_NONE, _DIAGONAL, _STORED = ("", "u"), (" m", "MUL(m, u)"), (" m", "m")


@solver
def minres(
    A: Any,
    b: Values,
    x0: Values | None = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
) -> Result[Any]:
    """Solve ``A @ x = b`` for a Hermitian ``A``, definite or not, and wait for the result.

    The arguments are those of ``cg``. ``M`` must be positive definite: one that is found not to
    be ends the solve with a breakdown. The tolerance is for the 2-norm of ``b - A @ x``, with or
    without ``M``.
    """
    problem = checked_problem(
        "minres()",
        A,
        b,
        x0,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        preconditioner=M,
        callback=callback,
    )
    return iterate(problem, _MinimumResidual)


class _MinimumResidual(Recurrence[V]):
    """The recurrence, in three passes besides the product, or four around an operator ``M``.

    A new Lanczos vector ``u`` or direction ``w`` overwrites the older of the last two, so even
    and odd steps are bound to the same vectors in opposite roles.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space = problem.space
        super().__init__(space, _state_dtype(space.dtype))
        state = self._state
        v, q, u_even, u_odd, w_even, w_odd = (space.zeros() for _ in range(6))
        preconditioner = problem.preconditioner
        m: tuple[V, ...]
        if preconditioner is None:
            m, passes = (), _passes(space.dtype, _NONE)
        elif isinstance(preconditioner, Diagonal):
            m, passes = (preconditioner.weights,), _passes(space.dtype, _DIAGONAL)
        else:
            # q is free for M @ u once u is known.
            m, passes = (q,), _passes(space.dtype, _STORED)

        def extend(source: V, u: V, newer: V, w: V, newer_w: V) -> list[Callable[[], None]]:
            update = space.bind(passes.update, x, r, v, w, newer_w, u, *m, state)
            if preconditioner is None or isinstance(preconditioner, Diagonal):
                return [space.bind(passes.orthogonalise, u, source, newer, *m, state), update]
            return [
                space.bind(_orthogonalise_only(space.dtype), u, source, newer, state),
                space.bind_product(preconditioner, u, q),
                space.bind(_weigh(space.dtype), u, q, state),
                update,
            ]

        multiply = space.bind_product(problem.operator, v, q)
        self._start = extend(r, u_odd, u_even, w_odd, w_even)
        self._iterations = [
            [multiply, space.bind(_project(space.dtype), v, q, u, state), *extend(q, u, *others)]
            for u, *others in ((u_even, u_odd, w_even, w_odd), (u_odd, u_even, w_odd, w_even))
        ]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        # A step that leaves x alone rescales r, and makes the first u and v from it.
        self._begin(
            self._start,
            steps=-1,
            cosine=-1,
            unit=unit,
            gauge=1 / unit,
            r_kept=1 / unit,
            threshold=(tolerance / unit) ** 2,
        )

    def advance(self, steps: int) -> Progress:
        numbers = range(self._reported, self._reported + steps)
        return self._run(each for number in numbers for each in self._iterations[number % 2])


@cache
def _state_dtype(dtype: DType) -> DType:
    """Mirror ``State`` in minres.cl."""
    real = real_part(dtype)
    scalars = [(name, real) for name in _SCALARS.split()]
    counters = [("steps", np.int64), ("status", np.int32)]
    return struct_dtype([*counters, *scalars, ("residuals", real, (MAX_BATCH,))])


def _writer(dtype: DType) -> PassWriter:
    return PassWriter(dtype, _state_dtype(dtype), "minres.cl")


class _Passes(NamedTuple):
    orthogonalise: Reduction
    update: Reduction


_NEXT_U = "u = state->gauge * (q - state->of_older * u - state->of_newer * newer);"
_ROTATE = "rotate_column(state, total.weight)"


@cache
def _project(dtype: DType) -> Reduction:
    return _writer(dtype).reduction(
        "v q older",
        "alpha size",
        "total.alpha += REAL_DOT(v, q - state->of_older * older); total.size += ROUGH_ABS(q)",
        finish="project(state, total.alpha, total.size)",
        skip_if=_STOPPED,
    )


@cache
def _passes(dtype: DType, preconditioner: tuple[str, str]) -> _Passes:
    m, weighted = preconditioner
    return _Passes(
        orthogonalise=_writer(dtype).reduction(
            f"&u q newer{m}",
            "weight",
            f"{_NEXT_U} total.weight += REAL_DOT(u, {weighted})",
            finish=_ROTATE,
            skip_if=_STOPPED,
        ),
        update=_writer(dtype).reduction(
            f"&x &r &v &w newer u{m}",
            "square",
            "w = state->per_gamma * (v - state->epsilon * w - state->delta * newer);"
            "x += state->phi * w * state->unit;"
            "r = state->r_kept * r - state->r_of_u * u; total.square += ABS2(r);"
            f"v = state->per_length * {weighted}",
            finish="judge_residual(state, total.square)",
            skip_if=_STOPPED,
        ),
    )


@cache
def _orthogonalise_only(dtype: DType) -> Elementwise:
    return _writer(dtype).elementwise("&u q newer", _NEXT_U, skip_if=_STOPPED)


@cache
def _weigh(dtype: DType) -> Reduction:
    return _writer(dtype).reduction(
        "u m", "weight", "total.weight += REAL_DOT(u, m)", finish=_ROTATE, skip_if=_STOPPED
    )
