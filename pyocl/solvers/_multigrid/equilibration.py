"""Undo a scaling of the rows or the columns, which hides that constants are near the null space."""

from __future__ import annotations

from typing import NamedTuple

from pyocl.array import Array
from pyocl.solvers._multigrid.scaling import Scales, sampled, scaled
from pyocl.sparse._formats import Rows

# A diagonal that spans less than this hides nothing.
MIN_SPREAD = 2
# Jumping coefficients also spread the diagonal, but their rows sum to zero as they are. So the sums
# must fall by this factor, and by a further part of the rows' magnitudes. That is large unless the
# matrix is Hermitian, since a mild scaling of one side does less harm than hiding the jumps does.
MIN_GAIN, HERMITIAN_MARGIN, GENERAL_MARGIN = 2, 0.02, 0.3


class Equilibrated(NamedTuple):
    """``a`` is the given matrix between ``diag(left)`` and ``diag(right)``, which are positive."""

    a: Rows
    left: Array
    right: Array


def column_power(a: Rows, scales: Scales) -> float | None:
    """Return the power of the diagonal that the columns seem to be scaled by, or None for neither.

    The rows then have the rest of it. A Hermitian matrix stays so.
    """
    if scales.spread < MIN_SPREAD:
        return None
    rows, columns = sampled("imbalances", a, 6, scales.magnitudes).mean(axis=0).reshape(2, 3)
    before, after = rows[0] + columns[0], rows + columns[::-1]
    best, margin = (
        (1, HERMITIAN_MARGIN) if scales.is_hermitian else (after.argmin(), GENERAL_MARGIN)
    )
    return int(best) / 2 if before > MIN_GAIN * after[best] + margin else None


def equilibrated(a: Rows, scales: Scales, power: float) -> Equilibrated:
    """Return the matrix with a unit diagonal, given its `column_power`."""
    dtype, sizes = a.data.dtype, scales.magnitudes
    left, right = ((sizes**-each).astype(dtype) for each in (1 - power, power))
    return Equilibrated(scaled(a, left, right, dtype), left, right)
