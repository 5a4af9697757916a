"""Operators made from what users have: functions, dense arrays, and real maps of complex data."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._algorithms.elementwise import assign
from pyocl._algorithms.view import View
from pyocl._dtypes import canonical
from pyocl.array import Array, matmul
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._protocols import Operator, Space


def operator(
    function: Callable[[Array, Array], object],
    size: int,
    dtype: DTypeLike,
    diagonal: Array | ArrayLike | None = None,
) -> Operator[Array]:
    """Make a square operator from ``function(x, out)``, which enqueues ``out = A @ x``.

    Both are contiguous device vectors that kernels accept. The function may instead return the
    product as a new device array, which is then copied. ``diagonal`` allows ``M="jacobi"``.
    """
    if not _takes_two_arguments(function):
        raise ArgumentError(
            f"operator(): 'function' must be callable as function(x, out), not {function!r}"
        )
    if not (isinstance(size, int | np.integer) and size >= 0):
        raise InvalidValue(f"operator(): 'size' must be the number of rows, not {size!r}")
    checked = solver_dtype("operator()", "dtype", dtype)
    if diagonal is None:
        return _Function(function, int(size), checked)
    if np.shape(diagonal) != (size,):
        raise InvalidValue(f"operator(): 'diagonal' has shape {np.shape(diagonal)}, not ({size},)")
    return _FunctionWithDiagonal(function, int(size), checked, diagonal)


def _takes_two_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:
        pass  # A compiled function may not tell.
    return True


def solver_dtype(function: str, name: str, given: Any) -> np.dtype[Any]:
    """Return ``given`` if the solvers can work in it."""
    try:
        dtype = None if given is None else np.dtype(given)
    except TypeError:
        dtype = None
    if dtype is None or dtype.char not in "fdFD":
        raise ArgumentError(
            f"{function}: '{name}' is {given}, not float32, float64, complex64 or complex128"
        )
    return canonical(dtype)


@dataclass(frozen=True, eq=False)
class _Function:
    function: Callable[[Array, Array], object]
    size: int
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    def apply(self, x: Array, *, out: Array) -> None:
        returned = self.function(x, out)
        if returned is None or returned is out:
            return
        if isinstance(returned, np.ndarray):
            raise ArgumentError(
                "an operator's function returned a NumPy array; store the product with "
                "out.set(...), or compute it on the device"
            )
        if isinstance(returned, Array):
            if returned.shape != out.shape:
                raise InvalidValue(
                    f"an operator's function returned shape {returned.shape}, not {out.shape}"
                )
            out[...] = returned


@dataclass(frozen=True, eq=False)
class _FunctionWithDiagonal(_Function):
    entries: Array | ArrayLike = field(repr=False)

    def diagonal(self) -> Array | ArrayLike:
        return self.entries


class Dense:
    """A 2-d device array as an operator."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.shape, self.dtype = (array.shape[0], array.shape[1]), array.dtype

    def apply(self, x: Array, *, out: Array) -> None:
        matmul(self.array, x, out=out)

    def diagonal(self) -> Array:
        view = self.array._view
        return Array._of(view.rearranged(view.shape[:1], (sum(view.strides),), view.offset))


class ByParts:
    """A real operator for complex vectors: it maps their real and imaginary parts in turn."""

    def __init__(self, real: Operator[Array], space: Space[Array], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = real.shape, dtype
        self._part, self._image = space.zeros(), space.zeros()
        self._product = space.bind_product(real, self._part, self._image)

    def apply(self, x: Array, *, out: Array) -> None:
        for which in range(2):
            assign(self._part._view, self._half(x._view, which))
            self._product()
            assign(self._half(out._view, which), self._image._view)

    def _half(self, view: View, which: int) -> View:
        real = self._part.dtype
        offset = view.offset + which * real.itemsize
        return View(view.stream, view.block, real, view.shape, view.strides, offset)
