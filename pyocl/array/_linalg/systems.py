"""Systems of equations and their matrices, brought into the form that the engines take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyocl._dtypes import DType
from pyocl._engines.base import Shape, View
from pyocl._engines.elementwise import copied, reshaped
from pyocl._engines.factorization import INT32, factor_lu, transposed
from pyocl.array._base import Array, array_of, with_axes
from pyocl.array._linalg.checks import check_square, common_stack, working_dtype
from pyocl.errors import InvalidValue

SINGULAR = "is singular: pivot {pivot} is zero; for a least-squares answer, use lstsq or pinv"


class System(NamedTuple):
    """The checked arguments of ``a x = b``."""

    a: View
    b: View
    """Matrices, in the stack that both broadcast to."""
    dtype: DType
    is_vector: bool

    @classmethod
    def of(cls, function: str, views: Sequence[View], name: str = "a") -> System:
        a, b = views
        check_square(function, a, name)
        dtype, is_vector = working_dtype(function, a, b), len(b.shape) == 1
        columns = with_axes(b, 1, (1,)) if is_vector else b
        if columns.shape[-2:-1] != a.shape[-1:]:
            hint = "; for a stack of vectors, pass b[..., None]" * (b.shape == a.shape[:-1])
            raise InvalidValue(
                f"{function}: '{name}' has shape {a.shape}, so 'b' must be a vector of "
                f"{a.shape[-1]} or have {a.shape[-1]} rows, but it has shape {b.shape}{hint}"
            )
        stack = common_stack(function, a.shape[:-2], columns.shape[:-2])
        return cls(a, columns.broadcast(stack + columns.shape[-2:]), dtype, is_vector)

    def for_each(self, view: View, axes: int = 2) -> View:
        """Return a matrix of ``view``, or a vector, for each of ``b``, along one axis."""
        stack, own = self.b.shape[:-2], view.shape[-axes:]
        return reshaped(view.broadcast(stack + own), (math.prod(stack), *own))

    def solution(self, x: View) -> Array:
        """Return a contiguous result in the shape that the caller expects."""
        return array_of(reshaped(x, self.b.shape[:-1] if self.is_vector else self.b.shape))


def flat_stack(view: View) -> View:
    """Return the matrices along one axis."""
    return reshaped(view, (math.prod(view.shape[:-2]), *view.shape[-2:]))


def in_stack(view: View, stack: Shape) -> View:
    """Undo `flat_stack`."""
    return reshaped(view, stack + view.shape[1:])


def column_major(view: View, dtype: DType) -> View:
    """Return a copy of the matrices along one axis, each in Fortran's order."""
    return transposed(copied(transposed(flat_stack(view)), dtype))


def lu_of(a: View, dtype: DType) -> tuple[View, View]:
    """Return the factors and the pivots, with one axis for the stack."""
    lu = column_major(a, dtype)
    pivots = View.empty(a.stream, INT32, (lu.shape[0], min(lu.shape[1:])))
    factor_lu(lu, pivots)
    return lu, pivots
