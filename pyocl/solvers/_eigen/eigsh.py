"""``eigsh``: Lanczos searches from new starts, until one finds nothing that the others missed."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.errors import InvalidValue
from pyocl.solvers._base import local_part
from pyocl.solvers._eigen.blocks import Host, chosen, combined, joined
from pyocl.solvers._eigen.pencil import (
    ROUNDING_ALLOWANCE,
    Basis,
    Pairs,
    Pencil,
    checked_count,
    checked_tolerance,
)
from pyocl.solvers._eigen.result import EigenResult, Reason
from pyocl.solvers._eigen.thick_restart import Lanczos
from pyocl.solvers._eigen.transformation import Regular, ShiftInvert

Which = Literal["LM", "SM", "LA", "SA", "BE"]
# An unwanted Ritz value rules out a better eigenvalue once its residual is this part of its
# distance from the wanted ones. It is about the chance that a random start hides one so well.
CERTAINTY = 1e-5
# Searches in a row that may add no pair whose true residual passes.
MAX_FAILURES = 3


@profiled_as("eigsh")
def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: Which = "LM",
    v0: Array | ArrayLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    *,
    preconditioner: Any = None,
) -> EigenResult:
    """Find ``k`` eigenpairs of ``A @ x = value * M @ x``, in ascending order.

    ``A`` is Hermitian, and the mass matrix ``M`` also positive definite. ``which`` picks the
    largest or smallest in magnitude (LM, SM) or algebraically (LA, SA), or both ends (BE). With
    ``sigma`` it picks among ``1 / (value - sigma)``, so the default is the nearest to ``sigma``;
    ``preconditioner`` then serves the solves with ``A - sigma * M``.

    ``v0`` is the start, ``ncv`` the size of the basis, and ``maxiter`` the most times that it is
    filled. The goal for each residual is ``tol * |value * M @ x|``, or what rounding allows.
    """
    function = "eigsh()"
    tol = checked_tolerance(function, tol)
    if which not in ("LM", "SM", "LA", "SA", "BE"):
        raise InvalidValue(f"{function}: 'which' must be LM, SM, LA, SA or BE, not {which!r}")
    if not (sigma is None or (isinstance(sigma, numbers.Real) and math.isfinite(sigma))):
        raise InvalidValue(f"{function}: 'sigma' must be a finite real number, not {sigma!r}")
    if isinstance(M, str):
        raise InvalidValue(f"{function}: 'M' is the mass matrix; pass preconditioner={M!r}")
    if preconditioner is not None and (sigma is None or which == "SM"):
        raise InvalidValue(
            f"{function}: 'preconditioner' serves to find the eigenvalues near 'sigma'; "
            "pass sigma and which='LM', or use lobpcg"
        )
    if not (v0 is None or isinstance(local_part(v0), Array)):
        v0 = np.asarray(v0)
    pencil = Pencil(function, A, "M", M, v0, preconditioner)
    k = checked_count(function, "k", k, 1, pencil.size)
    # With a shift, steps cost more and fewer are needed.
    usual = max(2 * k + 1, 30 if sigma is None else 20)
    length = usual if ncv is None else checked_count(function, "ncv", ncv, k + 1)
    if v0 is not None and np.shape(v0) != (pencil.size,):
        raise InvalidValue(f"{function}: 'v0' has shape {np.shape(v0)}, not ({pencil.size},)")
    start = pencil.random(1) if v0 is None else pencil.columns("v0", np.asarray(v0)[:, None])
    # A restart keeps the wanted pairs and one at each end, and needs room to go on.
    search = _Search(pencil, k, max(length, k + 4), tol, pencil.iteration_limit(maxiter))

    shift = float(sigma or 0) / pencil.value_unit
    is_smallest = which == "SM"
    if sigma is None and is_smallest:
        # Lanczos is sure only at the ends, which is where these lie if A is semidefinite.
        sign = 1 if pencil.A.trace >= 0 else -1
        pairs, reason = search.run(Regular(pencil), "SA" if sign > 0 else "LA", start)
        if k < pencil.size and (sign * pairs.values < -search.margins(pairs)).any():
            pairs, reason = search.run(ShiftInvert(pencil, 0.0, None), "LM", start)
    elif sigma is None or is_smallest:
        pairs, reason = search.run(Regular(pencil, shift), "LM" if is_smallest else which, start)
    else:
        inverse = pencil.preconditioner(f"{function}'s inner solve", preconditioner)
        pairs, reason = search.run(ShiftInvert(pencil, shift, inverse), which, start)
    return pencil.result(pairs, np.argsort(pairs.values, kind="stable"), reason, search.cycles)


def _ranking(which: Which, values: Host) -> Host:
    """Return the indices of the values, the most wanted first."""
    if which != "BE":
        return np.argsort({"LM": -abs(values), "LA": -values, "SA": values}[which], kind="stable")
    ascending = np.argsort(values, kind="stable")
    return np.column_stack([ascending[::-1], ascending]).ravel()[: len(values)]


@dataclass
class _Search:
    pencil: Pencil
    k: int
    length: int
    tol: float
    limit: int
    cycles: int = 0

    def run(self, operator: Regular, which: Which, start: Array) -> tuple[Pairs, Reason]:
        """A Krylov space holds one vector of each eigenspace, so copies take further searches."""
        pencil, locked, values = self.pencil, self.pencil.empty, np.zeros(0)
        # Ritz vectors of one eigenvalue mix, and so do their residuals.
        tol, failures, most = self.tol / 10, 0, 0
        while True:
            known = operator.transformed(values)
            found, is_finished = self._lanczos(operator, which, start, locked, known, tol)
            pairs = self._best(operator, which, joined(locked.vectors, found))
            passes = pairs.errors <= self._accepted(pairs)
            if not is_finished:
                return pairs, "iteration limit"
            if passes.all():
                if self.k == pencil.size or self._is_same(operator, which, values, pairs):
                    return pairs, "converged"
                start = pencil.random(1)
            else:
                tol, failures = 0.0, 1 if passes.sum() > most else failures + 1
                most = max(most, passes.sum())
                if failures == MAX_FAILURES:
                    return pairs, "stagnation"
                start = combined(pairs.basis.vectors, ~passes[:, None])
            locked, values = pairs.basis.mapped(partial(chosen, mask=passes)), pairs.values[passes]

    def margins(self, pairs: Pairs) -> Host:
        """Return how far each value may lie from an eigenvalue."""
        margins: Host = (pairs.errors + 4 * pairs.rounding) / pairs.weights
        return margins

    def _accepted(self, pairs: Pairs) -> Host:
        relative = self.tol * abs(pairs.values) * pairs.weights
        # Each restart adds its rounding errors to the vectors that it keeps.
        allowance = ROUNDING_ALLOWANCE + 10 * math.sqrt(self.cycles)
        return np.asarray(np.maximum(relative, allowance * pairs.rounding))

    def _is_same(self, operator: Regular, which: Which, before: Host, pairs: Pairs) -> bool:
        if len(before) < self.k:
            return False
        after = pairs.values
        if which == "LM":
            before, after = abs(before - operator.shift), abs(after - operator.shift)
        order = np.argsort(after)
        return bool((abs(np.sort(before) - after[order]) <= self.margins(pairs)[order]).all())

    def _best(self, operator: Regular, which: Which, vectors: Array) -> Pairs:
        pencil = self.pencil
        basis = Basis(vectors, pencil.mass(vectors))
        values, coordinates, change = pencil.rayleigh_ritz(basis, pencil.A(vectors))
        wanted = _ranking(which, operator.transformed(values))[: self.k]
        return pencil.measured(combined(vectors, change @ coordinates[:, wanted]), pencil.empty)

    def _lanczos(
        self, operator: Regular, which: Which, start: Array, locked: Basis, known: Host, tol: float
    ) -> tuple[Array, bool]:
        """Return the vectors that rank among the best ``k``, and whether the search finished."""
        if self.cycles >= self.limit:
            pencil, missing = self.pencil, self.k - len(known)
            return pencil.completed(pencil.empty, missing, locked).vectors, False
        lanczos = Lanczos(operator, start, locked, self.length)
        count = lanczos.length
        while True:
            ritz, coefficients, errors = lanczos.cycle()
            self.cycles += 1
            values = np.concatenate([ritz, known])
            best = _ranking(which, values)[: self.k]
            wanted, ranking = best[best < count], _ranking(which, ritz)
            goals = operator.goals(values, tol)[:count]
            keys = abs(values) if which == "LM" else values
            gaps = abs(keys[:count, None] - keys[best]).min(axis=1)
            ends = ranking[: 2 if which == "BE" and self.k > 1 else 1]
            watched = np.union1d(wanted, ends)
            is_finished = (errors <= np.maximum(goals, CERTAINTY * gaps))[watched].all()
            if which == "LM":
                # The other end of the spectrum need only stay clearly behind.
                ends = np.array([0, count - 1])
                is_finished &= (errors <= np.maximum(goals, gaps / 10))[ends].all()
            if is_finished or self.cycles >= self.limit:
                if not len(wanted):
                    return self.pencil.empty.vectors, bool(is_finished)
                return lanczos.vectors(coefficients[:, wanted]), bool(is_finished)
            # The pairs next to the wanted ones are kept too, which widens the effective gap.
            spare = (count - len(wanted) - 2) // 2
            kept = np.union1d(np.union1d(wanted, ends), ranking[: len(wanted) + spare - 1])
            kept = kept[: count - 1]
            lanczos.restart(ritz[kept], coefficients[:, kept])
