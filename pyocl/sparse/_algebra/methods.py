"""The methods that a matrix shares with SciPy's sparse arrays: arithmetic, indexing and sums."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array._base import Array, checked_axis, element_dtype, is_scipy_matrix, view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra.arithmetic import added, multiplied
from pyocl.sparse._algebra.entries import dense_values, entry_rows, with_dtype
from pyocl.sparse._algebra.operands import (
    array_on,
    check_matrix_queue,
    matrix_dtype,
    uploaded_rows,
    values_on,
)
from pyocl.sparse._algebra.product import multiply_into, product_pattern
from pyocl.sparse._algebra.subscripts import subscripted
from pyocl.sparse._formats import Rows

if TYPE_CHECKING:
    from pyocl.sparse._algebra.matrix import Matrix


class SparseMethods:
    """A base of `Matrix`. A result shares no values with the operands."""

    __slots__ = ()
    # Python would otherwise loop over `A[0]`, `A[1]` and so on, and take the error for the end.
    __iter__ = None
    _stream: Stream
    _shape: tuple[int, int]
    _dtype: DType

    def _rows(self) -> Rows:
        raise NotImplementedError

    def _result(self, rows: Rows) -> Matrix:
        """Return a matrix that takes over the values, which nothing else may hold."""
        raise NotImplementedError

    def _with_values(self, a: Rows, values: Array) -> Matrix:
        """Return a matrix like this one, whose rows are ``a``, with ``a.data`` or new values."""
        raise NotImplementedError

    def _scaled(self, scale: Callable[[Any], Any], needs_device: bool = False) -> Matrix:
        """Return a matrix like this one, with ``scale`` of its values."""
        raise NotImplementedError

    @profiled_as("copy")
    def copy(self) -> Matrix:
        """Return a matrix with values of its own."""
        a = self._rows()
        return self._with_values(a, a.data)

    @profiled_as("astype")
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Matrix:
        """Convert the values. Refuses to drop an imaginary part, and values that would overflow."""
        element = matrix_dtype(dtype, self._dtype, self._stream)
        if element == self._dtype:
            return self.copy() if copy else cast("Matrix", self)
        a = self._rows()
        return self._with_values(a, values_on("the matrix", a.data, element, self._stream))

    @profiled_as("conj")
    def conj(self) -> Matrix:
        """Return the complex conjugate."""
        a = self._rows()
        return self._with_values(a, xp.conj(a.data) if a.data.dtype.kind == "c" else a.data)

    conjugate = conj

    @profiled_as("transpose")
    def transpose(self) -> Matrix:
        """Return the transpose with values of its own, unlike ``A.T``."""
        return cast("Matrix", self).T.copy()

    @profiled_as("toarray")
    def toarray(self) -> Array:
        """Return a dense device array."""
        return dense_values(self._rows())

    @profiled_as("sum")
    def sum(self, axis: int | None = None) -> Array:
        """Return the sum of all entries, of each column (``axis=0``) or of each row (1)."""
        if axis is None:
            return self._rows().data.sum()
        queue = self._stream.queue
        if checked_axis("sum()", axis, 2):
            return cast("Matrix", self).matvec(xp.ones(self._shape[1], self._dtype, queue=queue))
        a, sums = self._rows(), xp.zeros(self._shape[1], self._dtype, queue=queue)
        xp.add.at(sums, a.indices, a.data)
        return sums

    def dot(self, other: Any) -> Any:
        """Return ``A @ other``."""
        return self * other if _is_number(other) else cast("Matrix", self) @ other

    @profiled_as("multiply")
    def multiply(self, other: Matrix | Array | ArrayLike) -> Matrix:
        """Multiply elementwise by a matrix, a number, or an array that broadcasts to the shape."""
        if _is_number(other):
            return self * cast("complex", other)
        if is_sparse(other):
            return self._result(multiplied(*self._of_one_shape("multiply()", other)))
        factors, a = array_on("multiply()", "other", other, self._stream), self._rows()
        sides = (1, 1, *factors.shape)[-2:]
        if factors.ndim > 2 or any(n not in (1, m) for n, m in zip(sides, a.shape, strict=True)):
            raise InvalidValue(
                f"multiply(): 'other' has shape {factors.shape}, which does not broadcast to "
                f"{a.shape}; a factor for each row has shape ({a.shape[0]}, 1)"
            )
        chosen = xp.broadcast_to(factors, a.shape)[entry_rows(a), a.indices]
        return self._with_values(a, a.data * chosen)

    @profiled_as("getitem")
    def __getitem__(self, key: Any) -> Any:
        a = self._rows()
        chosen = subscripted(a, key)
        if chosen is a:
            return self._result(a._replace(data=a.data.copy()))
        return self._result(chosen) if isinstance(chosen, Rows) else chosen

    @profiled_as("add")
    def __add__(self, other: Any) -> Matrix:
        if _is_zero(other):  # with which `sum(matrices)` starts
            return self.copy()
        return self._result(added(*self._of_one_shape("A + B", other)))

    __radd__ = __add__

    @profiled_as("subtract")
    def __sub__(self, other: Any) -> Matrix:
        if _is_zero(other):
            return self.copy()
        return self._result(added(*self._of_one_shape("A - B", other), subtract=True))

    @profiled_as("subtract")
    def __rsub__(self, other: Any) -> Matrix:
        if _is_zero(other):
            return -self
        a, b = self._of_one_shape("B - A", other)
        return self._result(added(b, a, subtract=True))

    @profiled_as("negative")
    def __neg__(self) -> Matrix:
        return self._scaled(lambda values: -values)

    @profiled_as("absolute")
    def __abs__(self) -> Matrix:
        a = self._rows()
        return self._result(a._replace(data=abs(a.data)))

    @profiled_as("multiply")
    def __mul__(self, factor: complex | np.number[Any] | Array) -> Matrix:
        number = self._factor("*", factor)
        return self._scaled(lambda values: values * number, isinstance(number, Array))

    __rmul__ = __mul__

    @profiled_as("divide")
    def __truediv__(self, divisor: complex | np.number[Any] | Array) -> Matrix:
        if _is_zero(divisor):
            raise ZeroDivisionError("A / 0 would be NaN wherever 'A' has no entry")
        number = self._factor("/", divisor)
        return self._scaled(lambda values: values / number, isinstance(number, Array))

    @profiled_as("matmul")
    def _times_sparse(self, other: Any) -> Matrix:
        a, b = self._beside("A @ B", other)
        if a.shape[1] != b.shape[0]:
            raise InvalidValue(
                f"A @ B: 'A' has shape {a.shape}, so 'B' needs {a.shape[1]} rows, but has shape "
                f"{b.shape}"
            )
        product = product_pattern(a, b)
        multiply_into(product, a, b)
        return self._result(product)

    def _factor(self, operator: str, value: Any) -> Any:
        if not _is_number(value):
            raise ArgumentError(
                f"'{operator}' takes a sparse matrix and a number, not {type(value).__name__}; "
                "write A @ B for the matrix product, and A.multiply(B) for the elementwise one"
            )
        if isinstance(value, Array):
            check_matrix_queue(f"A {operator} x", view_of(value).stream, self._stream)
        return value

    def _of_one_shape(self, function: str, other: Any) -> tuple[Rows, Rows]:
        if not is_sparse(other):
            raise ArgumentError(
                f"{function} takes two sparse matrices, not {type(other).__name__}; for a dense "
                "result start from A.toarray(), and to change the diagonal use sparse.diags"
            )
        if other.shape != self._shape:
            raise InvalidValue(f"{function} needs one shape, not {self._shape} and {other.shape}")
        return self._beside(function, other)

    def _beside(self, function: str, other: Any) -> tuple[Rows, Rows]:
        """Return the rows of both in their common dtype."""
        dtype = element_dtype(np.promote_types(self._dtype, other.dtype), self._stream)
        if not isinstance(other, SparseMethods):
            return with_dtype(self._rows(), dtype), uploaded_rows(other, dtype, self._stream)
        check_matrix_queue(function, other._stream, self._stream)
        return with_dtype(self._rows(), dtype), with_dtype(other._rows(), dtype)


def is_sparse(value: object) -> bool:
    return isinstance(value, SparseMethods) or is_scipy_matrix(value)


def _is_number(value: object) -> bool:
    if isinstance(value, Array | np.ndarray | np.generic):
        return not value.ndim and value.dtype.kind in "biufc"
    return isinstance(value, numbers.Complex)


def _is_zero(value: object) -> bool:
    return _is_number(value) and not isinstance(value, Array) and bool(value == 0)
