"""What every storage format shares: the checked product."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._algorithms.elementwise import assign, copied
from pyocl._algorithms.view import View
from pyocl._core.queue import Queue
from pyocl._runtime.stream import Stream
from pyocl.array._array import Array, from_host
from pyocl.array._checks import host_array, narrowed
from pyocl.array._operands import check_dtype, real_number, view_of
from pyocl.errors import ArgumentError, InvalidValue


class Matrix(abc.ABC):
    """A sparse matrix tied to one in-order queue. Make one with ``asmatrix`` or ``read``."""

    __array_ufunc__ = None

    def __init__(
        self, stream: Stream, shape: tuple[int, int], dtype: np.dtype[Any], nnz: int
    ) -> None:
        self._stream = stream
        self._shape = shape
        self._dtype = dtype
        self._nnz = nnz

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._nnz

    @property
    def queue(self) -> Queue:
        """The queue that orders this matrix's operations."""
        return self._stream.queue._share()

    @abc.abstractmethod
    def diagonal(self) -> Array:
        """Return the main diagonal."""

    @abc.abstractmethod
    def _multiply(self, alpha: float, x: View, beta: float, out: View) -> None:
        """Enqueue the product of contiguous vectors that do not overlap."""

    def matvec(
        self, x: Array | ArrayLike, out: Array | None = None, alpha: float = 1, beta: float = 0
    ) -> Array:
        """Return ``alpha * A @ x + beta * out``, in ``out`` if that is given.

        With ``beta=0``, ``out`` is not read. Host data in ``x`` is converted to the matrix's
        dtype and copied to the device; otherwise the call does not wait.
        """
        rows, columns = self._shape
        alpha = real_number("matvec()", "alpha", alpha, self._dtype)
        beta = real_number("matvec()", "beta", beta, self._dtype)
        source = vector_for("matvec()", "x", x, columns, self._dtype, self._stream)
        if out is None:
            if beta:
                raise ArgumentError(f"matvec(): beta={beta} needs the 'out' that it multiplies")
            out = Array._of(View.empty(self._stream, self._dtype, (rows,)))
        target = view_of("matvec()", "out", out)
        check_vector("matvec()", "out", target, rows, self._dtype, self._stream)
        if not source.contiguous or source.may_overlap(target):
            source = copied(source)
        dense = target if target.contiguous else copied(target)
        self._multiply(alpha, source, beta, dense)
        if dense is not target:
            assign(target, dense)
        return out

    def apply(self, x: Array, *, out: Array) -> None:
        """Enqueue ``out = A @ x``. This is what makes a matrix an operator for the solvers."""
        self.matvec(x, out)

    def __matmul__(self, x: Array | ArrayLike) -> Array:
        return self.matvec(x)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        raise ArgumentError("a device matrix cannot become a NumPy array; use the SciPy original")

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} shape={self._shape} dtype={self._dtype} nnz={self._nnz} "
            f"on {self._stream.queue.device.name!r}>"
        )


def vector_for(
    function: str, name: str, value: object, length: int, dtype: np.dtype[Any], stream: Stream
) -> View:
    """Return a vector that an operator ``A`` can work with, copying host data to the device."""
    if not isinstance(value, Array):
        host = host_array(value)
        if not np.can_cast(host.dtype, dtype, "same_kind"):
            raise ArgumentError(
                f"{function}: '{name}' must be a vector of real numbers, "
                f"not {type(value).__name__} of {host.dtype}"
            )
        value = from_host(narrowed(f"{function}: '{name}'", host, dtype), stream)
    check_vector(function, name, value._view, length, dtype, stream)
    return value._view


def check_vector(
    function: str, name: str, view: View, length: int, dtype: np.dtype[Any], stream: Stream
) -> None:
    if view.shape != (length,):
        raise InvalidValue(
            f"{function}: '{name}' has shape {view.shape}, but 'A' needs ({length},)"
        )
    check_dtype(function, name, view, dtype, "A")
    if view.stream is not stream:
        raise ArgumentError(
            f"{function}: '{name}' belongs to {view.stream.queue!r}, but 'A' to {stream.queue!r}; "
            f"pass cl.asarray({name}, queue=A.queue)"
        )
