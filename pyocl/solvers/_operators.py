"""Operators made from what users have: functions, dense arrays, and real maps of complex data."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._algorithms.elementwise import assign
from pyocl._algorithms.view import View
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
    if diagonal is None:
        return _Function(function, int(size), solver_dtype("operator()", "dtype", dtype))
    if np.shape(diagonal) != (size,):
        raise InvalidValue(f"operator(): 'diagonal' has shape {np.shape(diagonal)}, not ({size},)")
    made = _Function(function, int(size), solver_dtype("operator()", "dtype", dtype))
    vars(made)["diagonal"] = lambda: diagonal
    return made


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
    return np.dtype(dtype.char)


class _Function:
    def __init__(
        self, function: Callable[[Array, Array], object], size: int, dtype: np.dtype[Any]
    ) -> None:
        self._function = function
        self.shape, self.dtype = (size, size), dtype

    def apply(self, x: Array, *, out: Array) -> None:
        returned = self._function(x, out)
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

    def __repr__(self) -> str:
        return f"<operator {self._function!r} shape={self.shape} dtype={self.dtype}>"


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
