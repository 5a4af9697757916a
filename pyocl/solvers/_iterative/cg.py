"""Preconditioned conjugate gradients."""

from __future__ import annotations

from typing import Any

from pyocl._engines.base.arithmetic import real_part
from pyocl.solvers._base.protocols import V
from pyocl.solvers._base.scalars import unit_near
from pyocl.solvers._iterative.cg_passes import fused_passes, separate_passes, state_dtype
from pyocl.solvers._iterative.driver import Progress, iterate
from pyocl.solvers._iterative.problem import Callback, Problem, checked_problem
from pyocl.solvers._iterative.recurrence import Recurrence
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.signature import Values, solver
from pyocl.solvers._preconditioners.jacobi import Diagonal


@solver
def cg(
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
    """Solve ``A @ x = b`` for a Hermitian positive definite ``A``, and wait for the result.

    ``A`` is a sparse matrix, a 2-d array or an ``Operator``. ``M`` approximates its inverse:
    another such object, or a name such as ``"jacobi"``.

    ``b`` and ``x0`` are left unchanged. The solve has
    converged when ``|b - A @ x| <= max(rtol * |b|, atol)``; ``maxiter`` defaults to ten times the
    number of unknowns. ``callback(iteration, residual)`` runs after each iteration, at the cost
    of a wait, and stops the solve by returning ``True``.

    With distributed arguments the call is collective, and ``x`` is a distributed vector.
    """
    problem = checked_problem(
        "cg()", A, b, x0, rtol=rtol, atol=atol, maxiter=maxiter, preconditioner=M, callback=callback
    )
    return iterate(problem, _ConjugateGradients)


class _ConjugateGradients(Recurrence[V]):
    """The recurrence, in two passes besides the product, or four around an operator ``M``.

    ``r`` and ``p`` are kept in units of a power of two near the residual's norm, so that their
    inner products stay in range whatever the scale of ``b``.
    """

    def __init__(self, problem: Problem[V], x: V, r: V) -> None:
        space = problem.space
        super().__init__(space, state_dtype(real_part(space.dtype)))
        state = self._state
        p, q = space.zeros(), space.zeros()
        preconditioner = problem.preconditioner

        if preconditioner is None or isinstance(preconditioner, Diagonal):
            w = () if preconditioner is None else (preconditioner.weights,)
            fused = fused_passes(space.dtype, bool(w))
            measure = space.bind(fused.measure, p, q, r, *w, state)
            self._start = [space.bind(fused.update, x, p, q, r, *w, state)]
        else:
            # q is free for M @ r from the update of r until the next product.
            separate = separate_passes(space.dtype)
            measure = space.bind(separate.measure, p, q, state)
            self._start = [
                space.bind(separate.update_residual, q, r, state),
                space.bind_product(preconditioner, r, q),
                space.bind(separate.weigh_residual, r, q, state),
                space.bind(separate.update_solution, x, p, q, state),
            ]
        self._iteration = [
            space.bind_product(problem.operator, p, q),
            measure,
            *self._start,
        ]

    def restart(self, residual_norm: float, tolerance: float) -> None:
        unit = unit_near(residual_norm, self._space.dtype)
        # A step of length zero that only rescales r also yields the first rho and direction.
        self._begin(
            self._start,
            steps=-1,
            stepping=True,
            unit=unit,
            rescale=1 / unit,
            gauge=1,
            threshold=(tolerance / unit) ** 2,
        )

    def advance(self, steps: int) -> Progress:
        return self._run(self._iteration * steps)
