"""The Jacobi preconditioner."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, overload

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import INDEX, element, formula, scalar
from pyocl._engines.reduce import Reduction, extreme
from pyocl.array import Array
from pyocl.array._base import array_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import DistributedOperator, PassWriter, S, Space, V, has_diagonal, preamble
from pyocl.solvers._preconditioners.preconditioner import Preconditioner

_ROW = np.dtype(np.int64)


class Jacobi(Preconditioner[V]):
    """Divides by the diagonal of ``A``, a matrix or an operator with a ``diagonal()`` method."""

    @overload
    def __init__(self: Jacobi[S], A: DistributedOperator[S]) -> None: ...

    @overload
    def __init__(self: Jacobi[Array], A: object) -> None: ...

    def __init__(self, A: Any) -> None:
        super().__init__(A)

    def elementwise_weights(self) -> V:
        """Return the reciprocals of the diagonal, without a copy."""
        return self._weights

    def _set_up(self, function: str, operator: Any, space: Space[Any]) -> None:
        self._space = space
        if not has_diagonal(operator):
            raise ArgumentError(
                f"{function}: Jacobi's method needs A.diagonal(), which {type(operator).__name__} "
                "lacks; add that method, or use Chebyshev, which needs only products"
            )
        diagonal = diagonal_of(operator, space)
        weights, row = reciprocals(space, diagonal)
        if row is not None:
            entry = array_of(space.part(diagonal))[row - space.first_row].get()
            fault = (
                "zero or has no finite inverse; reorder the matrix, or try BlockJacobi"
                if np.isfinite(entry)
                else f"{entry}; replace the values of 'A' that are not finite"
            )
            raise InvalidValue(
                f"{function}: Jacobi's method divides by the diagonal, "
                f"but in row {row} that is {fault}"
            )
        self._weights: V = weights

    def _bind(self, x: V, out: V) -> Callable[[], None]:
        return PassWriter(self._space, w=self._weights, x=x, out=out)("out = MUL(w, x)")


def diagonal_of(operator: Any, space: Space[V]) -> V:
    space.group.check_errors()
    return space.vector("A.diagonal()", operator.diagonal())


def reciprocals(space: Space[V], vector: V, *, positive: bool = False) -> tuple[V, int | None]:
    """Return ``1 / vector``, and the first row where either is not finite, or not ``positive``.

    Only the rank that has that row learns of it.
    """
    weights, first_bad = space.empty(), space.record(_ROW)
    space.bind(_invert(space.dtype), vector, weights, space.first_row, positive, first_bad)()
    row = int(space.fetch(first_bad))
    return weights, row if 0 <= row - space.first_row < space.part(vector).size else None


@cache
def _invert(dtype: DType) -> Reduction:
    diagonal = element(0, dtype)
    weight = formula("DIV(FROM_REAL(1), d)", dtype, helpers=(preamble(dtype),), d=diagonal)
    bad_row = formula(
        "IS_FINITE(w) && IS_FINITE(d) && !(positive && REAL_PART(w) < 0) ? LONG_MAX : first + at",
        _ROW,
        w=weight,
        d=diagonal,
        first=scalar(2, _ROW),
        positive=scalar(3, _ROW),
        at=INDEX,
    )
    first = extreme(_ROW, largest=False)
    return Reduction(
        first, {"row": bad_row}, {1: weight}, finish="*state = total.row", state_type="long"
    )
