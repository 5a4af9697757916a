"""Vector operations on real and complex device arrays. None of them waits for the device.

They take distributed vectors too. ``dot``, ``vdot`` and ``nrm2`` of those are collective, and wait.
"""

from __future__ import annotations

import numbers
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np

from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import (
    Expression,
    View,
    element,
    formula,
    multiplied,
    pointer,
    real_part,
    scalar,
)
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import norm_reduction, reduced, times, total
from pyocl.array._base import (
    Array,
    array_of,
    check_dtype,
    check_same_queue,
    check_writable,
    checked_view,
    real_number,
    view_of,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["axpy", "dot", "multiply", "nrm2", "scale", "vdot"]


class DistributedVector:
    """The base of a vector of which this process holds only some rows."""

    __slots__ = ()
    _local: Array

    def _check_alike(self, function: str, name: str, other: object, own_name: str) -> None:
        """Require the argument ``name`` to be distributed as this one is, without communicating."""
        raise NotImplementedError

    def _collective(self) -> AbstractContextManager[None]:
        """Return a context that raises in all processes if it does in one."""
        raise NotImplementedError

    def _all_reduce(self, values: View, ufunc: str) -> None:
        """Replace these results by their combination over all processes."""
        raise NotImplementedError


_Vector = Array | DistributedVector


@profiled_as("scale")
def scale(a: complex | Array, x: _Vector) -> None:
    """``x *= a``, where ``a`` is a number or a 0-d device array."""
    target = _elements("scale()", "x", x)
    check_writable("scale()", "x", target)
    dtype, factor = _factor("scale()", a, target)
    _scale(target.dtype, dtype, isinstance(a, Array), adds=False)(factor, target)


@profiled_as("axpy")
def axpy(a: complex | Array, x: _Vector, y: _Vector) -> None:
    """``y += a * x``, where ``a`` is a number or a 0-d device array."""
    source, target = _pair("axpy()", x, y)
    check_writable("axpy()", "y", target)
    dtype, factor = _factor("axpy()", a, source)
    _scale(target.dtype, dtype, isinstance(a, Array), adds=True)(factor, source, target)


@profiled_as("multiply")
def multiply(x: _Vector, y: _Vector) -> None:
    """``x *= y``, element by element."""
    target, source = _pair("multiply()", x, y)
    check_writable("multiply()", "x", target)
    _multiply(target.dtype)(target, source)


@profiled_as("dot")
def dot(x: _Vector, y: _Vector) -> Array:
    """Return ``sum(x * y)`` of 1-d arrays as a 0-d array. As in NumPy, neither is conjugated."""
    return _inner("dot()", x, y, conjugate=False)


@profiled_as("vdot")
def vdot(x: _Vector, y: _Vector) -> Array:
    """Return ``sum(conj(x) * y)``, the inner product of 1-d arrays, as a 0-d array."""
    return _inner("vdot()", x, y, conjugate=True)


@profiled_as("nrm2")
def nrm2(x: _Vector) -> Array:
    """Return the 2-norm of a 1-d array as a real 0-d array. Squares cannot over- or underflow."""
    with x._collective() if isinstance(x, DistributedVector) else nullcontext():
        view = _one_dimensional("nrm2()", _elements("nrm2()", "x", x))
        result = View.empty(view.stream, _real(view.dtype), ())
        all_reduce = x._all_reduce if isinstance(x, DistributedVector) else None
        run = norm_reduction(view.dtype).bind(view, result, all_reduce=all_reduce)
    run()
    return array_of(result)


def _elements(function: str, name: str, vector: object) -> View:
    """Return the elements of a vector on this device."""
    view = checked_view(
        function, name, vector._local if isinstance(vector, DistributedVector) else vector
    )
    if view.dtype.char not in "fdFD":
        fix = "" if view.dtype.kind == "V" else f'; pass {name}.astype("float32")'
        raise ArgumentError(
            f"{function}: '{name}' is {view.dtype}, "
            f"not float32, float64, complex64 or complex128{fix}"
        )
    return view


def _one_dimensional(function: str, x: View) -> View:
    if len(x.shape) != 1:
        raise InvalidValue(f"{function}: 'x' must be 1-d, but has shape {x.shape}")
    return x


def _inner(function: str, x: _Vector, y: _Vector, *, conjugate: bool) -> Array:
    distributed = (
        x if isinstance(x, DistributedVector) else y if isinstance(y, DistributedVector) else None
    )
    with nullcontext() if distributed is None else distributed._collective():
        views = _pair(function, x, y)
        first = _one_dimensional(function, views[0])
        terms = Expression(times(first.dtype, conjugate), views, first.shape, first.stream)
        result = reduced(total(first.dtype), terms, (0,))
    if distributed is not None:
        distributed._all_reduce(result, "add")
    return array_of(result)


def _pair(function: str, x: object, y: object) -> tuple[View, View]:
    if isinstance(x, DistributedVector):
        x._check_alike(function, "y", y, "x")
    elif isinstance(y, DistributedVector):
        y._check_alike(function, "x", x, "y")
    first, second = _elements(function, "x", x), _elements(function, "y", y)
    _check_like_x(function, "y", second, first)
    if first.shape != second.shape:
        raise InvalidValue(
            f"{function}: 'x' has shape {first.shape} and 'y' {second.shape}; they must be equal"
        )
    check_same_queue(function, x=first, y=second)
    return first, second


def _check_like_x(function: str, name: str, view: View, x: View) -> None:
    if view.dtype.kind == "c" and x.dtype.kind != "c":
        # Only the real one can be converted.
        check_dtype(function, "x", x, view.dtype, name)
    check_dtype(function, name, view, x.dtype, "x")


def _factor(function: str, a: object, x: View) -> tuple[DType, complex | View]:
    """Return how a kernel takes ``a``. A real factor stays real, which halves the products."""
    if not isinstance(a, Array):
        number = _number(function, a, x.dtype)
        return x.dtype if type(number) is complex else _real(x.dtype), number
    if a.shape:
        raise InvalidValue(f"{function}: 'a' must be a number or 0-d, but has shape {a.shape}")
    if a.dtype != _real(x.dtype):
        _check_like_x(function, "a", view_of(a), x)
    check_same_queue(function, x=x, a=view_of(a))
    return a.dtype, view_of(a)


def _number(function: str, a: object, dtype: DType) -> complex:
    if dtype.kind != "c":
        return real_number(function, "a", a, dtype)
    if isinstance(a, np.ndarray) and a.ndim == 0:
        a = a[()]
    if not isinstance(a, numbers.Complex):
        raise ArgumentError(f"{function}: 'a' must be a number, not {a!r}")
    real, imaginary = (real_number(function, "a", part, _real(dtype)) for part in (a.real, a.imag))
    return complex(real, imaginary) if imaginary else real


_real = cache(real_part)


@cache
def _scale(dtype: DType, factor: DType, is_on_device: bool, *, adds: bool) -> ElementwiseKernel:
    """Return the kernel for ``x *= a``, or if it ``adds`` for ``y += a * x``."""
    a = scalar(0, factor)
    if is_on_device:
        a = formula("*a", factor, may_contract=True, a=pointer(0, factor))
    value = "y + " * adds + multiplied("a", "x", factor)
    y = element(1 + adds, dtype)
    result = formula(
        value, dtype, is_vector=dtype.kind == "f", may_contract=True, a=a, x=element(1, dtype), y=y
    )
    return ElementwiseKernel({1 + adds: result})


@cache
def _multiply(dtype: DType) -> ElementwiseKernel:
    return ElementwiseKernel({0: times(dtype)})


def __dir__() -> list[str]:
    return __all__
