"""Vector operations on real and complex device arrays. None of them waits for the device.

They take distributed vectors too. ``dot``, ``vdot`` and ``nrm2`` of those are collective, and wait.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import multiplied, real_part
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.reduce.norm import norm as _norm  # or blas.norm would pass for nrm2
from pyocl._engines.reduce.reduction import Reduction, Total
from pyocl.array._base.array import Array, array_of, view_of
from pyocl.array._base.checks import check_same_queue, check_writable
from pyocl.array._base.operands import check_dtype, checked_view, real_number
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["axpy", "dot", "multiply", "nrm2", "scale", "vdot"]


class _Spread:
    """The base of a vector of which this process holds only some rows."""

    __slots__ = ()
    _local: Array

    def _check_alike(self, function: str, name: str, other: object, own_name: str) -> None:
        """Require the argument ``name`` to be spread as this one is, without communicating."""
        raise NotImplementedError

    def _agreeing(self) -> AbstractContextManager[None]:
        """Return a context that raises in all processes if it does in one."""
        raise NotImplementedError

    def _bind(self, reduction: Reduction, *operands: View) -> Callable[[], None]:
        """Return a function that runs a reduction over the operands of all processes."""
        raise NotImplementedError


_Vector = Array | _Spread


def scale(a: complex | Array, x: _Vector) -> None:
    """``x *= a``, where ``a`` is a number or a 0-d device array."""
    target = _elements("scale()", "x", x)
    check_writable("scale()", "x", target)
    role, dtype, factor = _factor("scale()", a, target)
    _scale(target.dtype, role, dtype)(factor, target)


def axpy(a: complex | Array, x: _Vector, y: _Vector) -> None:
    """``y += a * x``, where ``a`` is a number or a 0-d device array."""
    source, target = _pair("axpy()", x, y)
    check_writable("axpy()", "y", target)
    role, dtype, factor = _factor("axpy()", a, source)
    _axpy(target.dtype, role, dtype)(factor, source, target)


def multiply(x: _Vector, y: _Vector) -> None:
    """``x *= y``, element by element."""
    target, source = _pair("multiply()", x, y)
    check_writable("multiply()", "x", target)
    _multiply(target.dtype)(target, source)


def dot(x: _Vector, y: _Vector) -> Array:
    """Return ``sum(x * y)`` of 1-d arrays as a 0-d array. As in NumPy, neither is conjugated."""
    return _reduce("dot()", lambda dtype: _dot(dtype, False), x, y)


def vdot(x: _Vector, y: _Vector) -> Array:
    """Return ``sum(conj(x) * y)``, the inner product of 1-d arrays, as a 0-d array."""
    return _reduce("vdot()", lambda dtype: _dot(dtype, dtype.kind == "c"), x, y)


def nrm2(x: _Vector) -> Array:
    """Return the 2-norm of a 1-d array as a real 0-d array. Squares cannot over- or underflow."""
    return _reduce("nrm2()", _norm, x)


def _elements(function: str, name: str, vector: object) -> View:
    """Return the elements of a vector on this device."""
    view = checked_view(function, name, vector._local if isinstance(vector, _Spread) else vector)
    if view.dtype.char not in "fdFD":
        fix = "" if view.dtype.kind == "V" else f'; pass {name}.astype("float32")'
        raise ArgumentError(
            f"{function}: '{name}' is {view.dtype}, "
            f"not float32, float64, complex64 or complex128{fix}"
        )
    return view


def _reduce(function: str, for_dtype: Callable[[DType], Reduction], *vectors: _Vector) -> Array:
    """Run a reduction over all rows of one or two vectors. Its last parameter takes the result."""

    def prepare(bind: Callable[..., Callable[[], None]]) -> tuple[Callable[[], None], View]:
        x, *y = vectors
        elements = _pair(function, x, *y) if y else (_elements(function, "x", x),)
        first = elements[0]
        if len(first.shape) != 1:
            raise InvalidValue(f"{function}: 'x' must be 1-d, but has shape {first.shape}")
        reduction = for_dtype(first.dtype)
        result = View.empty(first.stream, reduction.parameters[-1].dtype, ())
        return bind(reduction, *elements, result), result

    spread = vectors[0] if isinstance(vectors[0], _Spread) else vectors[-1]
    if isinstance(spread, _Spread):
        with spread._agreeing():
            run, result = prepare(spread._bind)
    else:
        run, result = prepare(Reduction.bind)
    run()
    return array_of(result)


def _pair(function: str, x: object, y: object) -> tuple[View, View]:
    if isinstance(x, _Spread):
        x._check_alike(function, "y", y, "x")
    elif isinstance(y, _Spread):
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


def _factor(function: str, a: object, x: View) -> tuple[Role, DType, complex | View]:
    """Return how a kernel takes ``a``. A real factor stays real, which halves the products."""
    if not isinstance(a, Array):
        number = _number(function, a, x.dtype)
        return Role.SCALAR, x.dtype if type(number) is complex else _real(x.dtype), number
    if a.shape:
        raise InvalidValue(f"{function}: 'a' must be a number or 0-d, but has shape {a.shape}")
    if a.dtype != _real(x.dtype):
        _check_like_x(function, "a", view_of(a), x)
    check_same_queue(function, x=x, a=view_of(a))
    return Role.POINTER, a.dtype, view_of(a)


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


def _times_x(a: Parameter) -> str:
    value = "a[0]" if a.role is Role.POINTER else "a"
    return multiplied(value, "x", a.dtype)


@cache
def _scale(dtype: DType, role: Role, factor: DType) -> Elementwise:
    a = Parameter(role, "a", factor)
    parameters = [a, Parameter(Role.UPDATE, "x", dtype)]
    return Elementwise(parameters, f"x = {_times_x(a)}", vector_body=factor.kind != "c")


@cache
def _axpy(dtype: DType, role: Role, factor: DType) -> Elementwise:
    a = Parameter(role, "a", factor)
    parameters = [a, Parameter(Role.READ, "x", dtype), Parameter(Role.UPDATE, "y", dtype)]
    return Elementwise(parameters, f"y += {_times_x(a)}", vector_body=factor.kind != "c")


@cache
def _multiply(dtype: DType) -> Elementwise:
    parameters = [Parameter(Role.UPDATE, "x", dtype), Parameter(Role.READ, "y", dtype)]
    body = f"x = {multiplied('x', 'y', dtype)}"
    return Elementwise(parameters, body, vector_body=dtype.kind != "c")


@cache
def _dot(dtype: DType, conjugate: bool) -> Reduction:
    parameters = [
        Parameter(Role.READ, "x", dtype),
        Parameter(Role.READ, "y", dtype),
        Parameter(Role.POINTER, "result", dtype),
    ]
    body = "total.sum += x * y"
    if dtype.kind == "c":
        # In a pack of complex numbers, as in a single one, the even components are the real parts.
        minus, plus = ("+", "-") if conjugate else ("-", "+")
        body = (
            f"total.sum.even += x.even * y.even {minus} x.odd * y.odd; "
            f"total.sum.odd += x.even * y.odd {plus} x.odd * y.even"
        )
    return Reduction(
        parameters, [Total("sum", dtype)], body, finish="*result = total.sum", vector_body=True
    )


def __dir__() -> list[str]:
    return __all__
