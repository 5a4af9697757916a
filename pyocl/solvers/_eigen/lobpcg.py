"""The locally optimal block preconditioned conjugate gradient method for eigenvalues."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.errors import InvalidValue
from pyocl.solvers._base import local_part
from pyocl.solvers._eigen.blocks import Host, chosen, combined, joined
from pyocl.solvers._eigen.pencil import ROUNDING_ALLOWANCE, Pairs, Pencil, checked_tolerance
from pyocl.solvers._eigen.result import EigenResult, Reason

# Iterations without progress before the end: if rounding explains the residuals, and if not.
PATIENCE_AT_ROUNDING, PATIENCE = 10, 100


@profiled_as("lobpcg")
def lobpcg(
    A: Any,
    X: Array | ArrayLike,
    B: Any = None,
    M: Any = None,
    Y: Array | ArrayLike | None = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
) -> EigenResult:
    """Find the largest or smallest eigenpairs of ``A @ x = value * B @ x``, the outermost first.

    ``A`` is Hermitian, and ``B`` also positive definite. ``X`` has a starting column for each
    pair. ``M`` is a preconditioner or its name. The vectors stay orthogonal in ``B`` to the
    columns of ``Y``. ``tol`` bounds the norm of each residual. By default, the goal is
    ``sqrt(eps) * |value * B @ x|``, or what rounding allows.
    """
    function = "lobpcg()"
    tol = checked_tolerance(function, tol)
    given = (v if v is None or isinstance(local_part(v), Array) else np.asarray(v) for v in (X, Y))
    pencil = Pencil(function, A, "B", B, *given, M)
    limit = pencil.iteration_limit(maxiter)
    start, constraints = pencil.columns("X", np.asarray(X)), pencil.empty
    if Y is not None:
        constraints = pencil.orthonormal(pencil.columns("Y", np.asarray(Y)))
    k, room = len(start), pencil.size - len(constraints.vectors)
    if not 1 <= k <= room:
        raise InvalidValue(f"{function}: 'X' must have from 1 to {room} columns, not {k}")
    inverse = pencil.preconditioner(function, M)
    precondition = None if inverse is None else pencil.on_blocks("M", inverse)

    # The basis is the vectors, their last steps, and the preconditioned residuals. Keeping it
    # orthonormal is what lets the method go on when those become dependent.
    basis = pencil.completed(pencil.orthonormal(start, constraints), k, constraints)
    images = pencil.A(basis.vectors)
    progress, iteration = _Progress(k, largest), 0
    while True:
        _, coordinates, change = pencil.rayleigh_ritz(basis, images)
        if largest:
            coordinates = coordinates[:, ::-1]
        wanted, rest = coordinates[:, :k], coordinates[:, k:]
        pairs = pencil.measured(combined(basis.vectors, change @ wanted), constraints)
        if tol:
            goal = accepted = np.full(k, tol / pencil.error_unit)
        else:
            relative = math.sqrt(pencil.eps) * abs(pairs.values) * pairs.weights
            goal = np.maximum(relative, 2 * pairs.rounding)
            accepted = np.maximum(relative, ROUNDING_ALLOWANCE * pairs.rounding)
        is_active = ~(pairs.errors <= goal)
        is_accepted = (pairs.errors <= accepted).all()
        patience = PATIENCE_AT_ROUNDING if is_accepted else PATIENCE
        if iteration == limit or not is_active.any() or progress.idle(pairs) > patience:
            break
        iteration += 1

        known, known_images = pairs.basis, pairs.images
        if rest.size:
            # The steps are what the vectors gained from outside their old span.
            steps = change @ rest @ np.linalg.qr(rest[k:].conj().T @ wanted[k:, is_active])[0]
            known = known.extended(basis.combined(steps))
            known_images = joined(known_images, combined(images, steps))
        residuals = chosen(pairs.residuals, is_active)
        new = pencil.orthonormal(
            precondition(residuals) if precondition else residuals, constraints, known
        )
        basis, images = known.extended(new), joined(known_images, pencil.A(new.vectors))

    failure: Reason = "iteration limit" if iteration == limit else "stagnation"
    order = np.argsort(-pairs.values if largest else pairs.values, kind="stable")
    return pencil.result(pairs, order, "converged" if is_accepted else failure, iteration)


class _Progress:
    """Residuals may rise for long while the values still improve, so both count."""

    def __init__(self, count: int, largest: bool) -> None:
        self._errors: Host = np.full(count, np.inf)
        self._sign, self._total, self._idle = -1 if largest else 1, math.inf, 0

    def idle(self, pairs: Pairs) -> int:
        """Return for how many iterations neither has set a record."""
        is_lower, total = pairs.errors < 0.95 * self._errors, self._sign * pairs.values.sum()
        self._idle = 0 if is_lower.any() or total < self._total else self._idle + 1
        self._errors = np.where(is_lower, pairs.errors, self._errors)
        self._total = min(total, self._total)
        return self._idle
