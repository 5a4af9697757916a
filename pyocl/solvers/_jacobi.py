"""The Jacobi preconditioner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic

import numpy as np

from pyocl._algorithms.reduction import Reduction, Total
from pyocl._algorithms.traversal import Parameter, Role
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._protocols import Space, V

_ROW = np.dtype(np.int64)


@dataclass(frozen=True)
class Diagonal(Generic[V]):
    """A preconditioner that multiplies elementwise, which solvers fold into their own passes."""

    weights: V


def jacobi(function: str, operator: object, space: Space[V]) -> Diagonal[V]:
    """Return the inverse of the operator's diagonal."""
    if not hasattr(operator, "diagonal"):
        raise ArgumentError(
            f'{function}: M="jacobi" needs A.diagonal(), which {type(operator).__name__} lacks; '
            "add that method, or pass an operator as M"
        )
    weights = space.zeros()
    first_bad = space.record(_ROW)
    diagonal = space.vector("A.diagonal()", operator.diagonal())
    space.bind(_invert(space.dtype), diagonal, weights, first_bad)()
    row = int(space.fetch(first_bad))
    if row < space.size:
        raise InvalidValue(
            f'{function}: M="jacobi" divides by the diagonal, but in row {row} that is zero or '
            "has no finite inverse; reorder the matrix or choose another M"
        )
    return Diagonal(weights)


@cache
def _invert(dtype: np.dtype[Any]) -> Reduction:
    return Reduction(
        [
            Parameter(Role.READ, "diagonal", dtype),
            Parameter(Role.WRITE, "weight", dtype),
            Parameter(Role.POINTER, "first_bad", _ROW),
        ],
        [Total("row", _ROW, "LONG_MAX")],
        "weight = 1 / diagonal; if (!isfinite(weight)) total.row = min(total.row, index)",
        combine="total.row = min(total.row, other.row)",
        finish="*first_bad = total.row",
    )
