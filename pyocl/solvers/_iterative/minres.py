"""The preconditioned minimum residual method, for Hermitian matrices that may be indefinite."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType
from pyocl.solvers._base import Pass, PassWriter, V, state_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners import Diagonal

_REALS = (
    "unit threshold alpha gauge of_older of_newer length per_length cosine sine delta_bar "
    "next_epsilon phi_bar largest_gamma epsilon delta per_gamma phi r_kept r_of_u"
)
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
        super().__init__(space, state_dtype(space.dtype, _REALS))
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
                space.bind(passes.orthogonalise_only, u, source, newer, state),
                space.bind_product(preconditioner, u, q),
                space.bind(passes.weigh, u, q, state),
                update,
            ]

        multiply = space.bind_product(problem.operator, v, q)
        self._start = extend(r, u_odd, u_even, w_odd, w_even)
        self._iterations = [
            [multiply, space.bind(passes.project, v, q, u, state), *extend(q, u, *others)]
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


class _Passes(NamedTuple):
    project: Pass
    orthogonalise: Pass
    orthogonalise_only: Pass
    weigh: Pass
    update: Pass


@cache
def _passes(dtype: DType, preconditioner: tuple[str, str]) -> _Passes:
    m, weighted = preconditioner
    write = PassWriter(dtype, "minres.cl", skip_if="state->status != RUNNING")
    next_u = "u = state->gauge * (q - state->of_older * u - state->of_newer * newer);"
    rotate = "rotate_column(state, total.weight)"
    return _Passes(
        project=write.reduction(
            "v q older",
            "total.alpha += REAL_DOT(v, q - state->of_older * older); total.size += ROUGH_ABS(q)",
            finish="project(state, total.alpha, total.size)",
        ),
        orthogonalise=write.reduction(
            f"u q newer{m}", f"{next_u} total.weight += REAL_DOT(u, {weighted})", finish=rotate
        ),
        orthogonalise_only=write.elementwise("u q newer", next_u),
        weigh=write.reduction("u m", "total.weight += REAL_DOT(u, m)", finish=rotate),
        update=write.reduction(
            f"x r v w newer u{m}",
            "w = state->per_gamma * (v - state->epsilon * w - state->delta * newer);"
            "x += state->phi * w * state->unit;"
            "r = state->r_kept * r - state->r_of_u * u; total.square += ABS2(r);"
            f"v = state->per_length * {weighted}",
            finish="judge_residual(state, total.square)",
        ),
    )
