"""BiCGSTAB, preconditioned on the right."""

from __future__ import annotations

import enum
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.reduce.reduction import Reduction, Total
from pyocl.solvers._base.protocols import V
from pyocl.solvers._base.scalars import MAX_BATCH, preamble, struct_dtype, unit_near
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners.jacobi import Diagonal


@solver
def bicgstab(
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
    """Solve ``A @ x = b`` for any square ``A`` in little memory, and wait for the result.

    An iteration takes two products. After a breakdown the method begins afresh, provided that the
    true residual has fallen since it last began. The arguments are those of ``cg``.
    """
    problem = checked_problem(
        "bicgstab()",
        A,
        b,
        x0,
        rtol=rtol,
        atol=atol,
        maxiter=maxiter,
        callback=callback,
        preconditioner=M,
    )
    return iterate(problem, _Bicgstab, recovers=True)


class _Bicgstab(Recurrence[V]):
    """The recurrence, in five passes besides the products. Halfway, ``r`` holds the usual ``s``."""

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space, preconditioner = problem.space, problem.preconditioner
        super().__init__(space, _state_dtype(space.dtype))
        state, common = self._state, _common_passes(space.dtype)
        shadow, p, v, t = (space.zeros() for _ in range(4))
        # y and z are M @ p and M @ r.
        if preconditioner is None:
            y, z, step = p, r, _passes(space.dtype, _Form.PLAIN)
            turn = [space.bind(step.turn, r, v, p, state)]
            halve = [space.bind(step.halve, v, r, state)]
            complete = space.bind(step.complete, shadow, t, p, r, x, state)
        elif isinstance(preconditioner, Diagonal):
            y = z = space.zeros()
            w, step = preconditioner.weights, _passes(space.dtype, _Form.WEIGHTED)
            turn = [space.bind(step.turn, r, v, p, w, y, state)]
            halve = [space.bind(step.halve, v, r, w, z, state)]
            complete = space.bind(step.complete, shadow, t, p, w, r, x, state)
        else:
            y, z, step = space.zeros(), space.zeros(), _passes(space.dtype, _Form.STORED)
            turn = [space.bind(step.turn, r, v, p, state), space.bind_product(preconditioner, p, y)]
            halve = [space.bind(step.halve, v, r, state), space.bind_product(preconditioner, r, z)]
            complete = space.bind(step.complete, shadow, t, y, z, r, x, state)
        self._start = [space.bind(common.start, r, shadow, p, v, state)]
        self._iteration = [
            *turn,
            space.bind_product(problem.operator, y, v),
            space.bind(common.find_alpha, shadow, v, state),
            *halve,
            space.bind_product(problem.operator, z, t),
            space.bind(common.find_omega, t, r, state),
            complete,
        ]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        rho, threshold = (residual_norm / unit) ** 2, (tolerance / unit) ** 2
        self._begin(self._start, unit=unit, rho=rho, threshold=threshold)

    def advance(self, steps: int) -> Progress:
        return self._run(self._iteration * steps)


class _Form(enum.Enum):
    """The correction to ``x``, for each way of having ``M``, and the vectors that it reads."""

    PLAIN = "MUL(state->alpha, p) + MUL(state->omega, r)", "p"
    WEIGHTED = "MUL(w, MUL(state->alpha, p) + MUL(state->omega, r))", "pw"
    STORED = "MUL(state->alpha, y) + MUL(state->omega, z)", "yz"


class _CommonPasses(NamedTuple):
    start: Elementwise
    find_alpha: Reduction
    find_omega: Reduction


class _Passes(NamedTuple):
    turn: Elementwise
    halve: Elementwise
    complete: Reduction


@cache
def _state_dtype(dtype: DType) -> DType:
    """Mirror ``State`` in bicgstab.cl."""
    real = real_part(dtype)
    scalars = [(name, dtype) for name in ("rho", "alpha", "omega", "beta")]
    reals = [(name, real) for name in ("unit", "threshold", "gain")]
    ring = ("residuals", real, MAX_BATCH)
    return struct_dtype([("steps", np.int64), *scalars, ("status", np.int32), *reals, ring])


def _shared(dtype: DType) -> tuple[Parameter, dict[str, Any]]:
    """Return the state parameter and options of every pass, which idles once the device stops."""
    info = np.finfo(dtype)
    epsilon = "FLT_EPSILON" if info.bits == 32 else "DBL_EPSILON"
    return Parameter(Role.POINTER, "state", _state_dtype(dtype), "State"), {
        "preamble": preamble(dtype, "bicgstab.cl", EPSILON=epsilon, MAX_EXPONENT=-info.minexp),
        "skip_if": "state->status != RUNNING",
        "vector_body": dtype.kind == "f",
    }


@cache
def _common_passes(dtype: DType) -> _CommonPasses:
    (state, options), real = _shared(dtype), real_part(dtype)
    read, write, update = (
        partial(Parameter, role, dtype=dtype) for role in (Role.READ, Role.WRITE, Role.UPDATE)
    )
    return _CommonPasses(
        start=Elementwise(
            [update("r"), write("shadow"), write("p"), write("v"), state],
            "shadow = r = r * (1 / state->unit); p = v = 0",
            **options,
        ),
        find_alpha=Reduction(
            [read("shadow"), read("v"), state],
            [Total("sigma", dtype), Total("overlap", real)],
            "total.sigma += DOT(shadow, v); total.overlap += SIZE(shadow) * SIZE(v)",
            finish="choose_alpha(state, total.sigma, total.overlap)",
            **options,
        ),
        find_omega=Reduction(
            [read("t"), read("r"), state],
            [Total("along", dtype), Total("square", real)],
            "t *= state->gain; total.along += DOT(t, r); total.square += ABS2(t)",
            finish="choose_omega(state, total.along, total.square)",
            **options,
        ),
    )


@cache
def _passes(dtype: DType, form: _Form) -> _Passes:
    (state, options), (correction, sources) = _shared(dtype), form.value
    read, update = (partial(Parameter, role, dtype=dtype) for role in (Role.READ, Role.UPDATE))
    is_weighted = form is _Form.WEIGHTED
    weighing = [read("w"), Parameter(Role.WRITE, "weighted", dtype)] if is_weighted else []
    weigh = "weighted = MUL(w, {})" if is_weighted else ""
    return _Passes(
        turn=Elementwise(
            [read("r"), read("v"), update("p"), *weighing, state],
            "p = r + MUL(state->beta, p - MUL(state->omega, v));" + weigh.format("p"),
            **options,
        ),
        halve=Elementwise(
            [read("v"), update("r"), *weighing, state],
            "r -= MUL(state->alpha, v);" + weigh.format("r"),
            **options,
        ),
        complete=Reduction(
            [read("shadow"), read("t"), *map(read, sources), update("r"), update("x"), state],
            [Total("rho", dtype), Total("square", real_part(dtype))],
            f"x += ({correction}) * state->unit; r -= MUL(state->omega, t);"
            "total.rho += DOT(shadow, r); total.square += ABS2(r)",
            finish="choose_beta(state, total.rho, total.square)",
            **options,
        ),
    )
