"""Vector operations on float32 and float64 device arrays. None of them waits for the device."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from pyocl._algorithms.elementwise import Elementwise
from pyocl._algorithms.norm import norm
from pyocl._algorithms.reduction import Reduction, Total
from pyocl._algorithms.traversal import Parameter, Role
from pyocl._algorithms.view import View
from pyocl.array._array import Array
from pyocl.array._checks import check_same_queue
from pyocl.array._operands import check_dtype, real_number, view_of
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["axpy", "dot", "multiply", "nrm2", "scale"]


def scale(a: float | Array, x: Array) -> None:
    """``x *= a``, where ``a`` is a number or a 0-d device array."""
    target = _real_array("scale()", "x", x)
    role, factor = _factor("scale()", a, target)
    _scale(target.dtype, role)(factor, target)


def axpy(a: float | Array, x: Array, y: Array) -> None:
    """``y += a * x``, where ``a`` is a number or a 0-d device array."""
    source, target = _pair("axpy()", x, y)
    role, factor = _factor("axpy()", a, source)
    _axpy(target.dtype, role)(factor, source, target)


def multiply(x: Array, y: Array) -> None:
    """``x *= y``, element by element."""
    target, source = _pair("multiply()", x, y)
    _multiply(target.dtype)(target, source)


def dot(x: Array, y: Array) -> Array:
    """Return the inner product of two 1-d arrays as a 0-d array, which ``float()`` reads."""
    left, right = _pair("dot()", x, y)
    return _reduce("dot()", _dot(left.dtype), left, right)


def nrm2(x: Array) -> Array:
    """Return the 2-norm of a 1-d array as a 0-d array. The squares cannot over- or underflow."""
    view = _real_array("nrm2()", "x", x)
    return _reduce("nrm2()", norm(view.dtype), view)


def _reduce(function: str, reduction: Reduction, first: View, *others: View) -> Array:
    if len(first.shape) != 1:
        raise InvalidValue(f"{function}: 'x' must be 1-d, but has shape {first.shape}")
    result = View.empty(first.stream, first.dtype, ())
    reduction(first, *others, result)
    return Array._of(result)


def _real_array(function: str, name: str, value: object) -> View:
    view = view_of(function, name, value)
    if view.dtype.kind != "f":
        fix = "" if view.dtype.kind == "c" else f'; pass {name}.astype("float32")'
        raise ArgumentError(f"{function}: '{name}' is {view.dtype}, not float32 or float64{fix}")
    return view


def _pair(function: str, x: object, y: object) -> tuple[View, View]:
    first, second = _real_array(function, "x", x), _real_array(function, "y", y)
    check_dtype(function, "y", second, first.dtype, "x")
    if first.shape != second.shape:
        raise InvalidValue(
            f"{function}: 'x' has shape {first.shape} and 'y' {second.shape}; they must be equal"
        )
    check_same_queue(function, x=first, y=second)
    return first, second


def _factor(function: str, a: object, x: View) -> tuple[Role, float | View]:
    if not isinstance(a, Array):
        return Role.SCALAR, real_number(function, "a", a, x.dtype)
    if a.shape:
        raise InvalidValue(f"{function}: 'a' must be a number or 0-d, but has shape {a.shape}")
    check_dtype(function, "a", a._view, x.dtype, "x")
    check_same_queue(function, x=x, a=a._view)
    return Role.POINTER, a._view


_FACTOR = {Role.SCALAR: "a", Role.POINTER: "a[0]"}


@cache
def _scale(dtype: np.dtype[Any], role: Role) -> Elementwise:
    parameters = [Parameter(role, "a", dtype), Parameter(Role.UPDATE, "x", dtype)]
    return Elementwise(parameters, f"x *= {_FACTOR[role]}", vector_body=True)


@cache
def _axpy(dtype: np.dtype[Any], role: Role) -> Elementwise:
    parameters = [
        Parameter(role, "a", dtype),
        Parameter(Role.READ, "x", dtype),
        Parameter(Role.UPDATE, "y", dtype),
    ]
    return Elementwise(parameters, f"y += {_FACTOR[role]} * x", vector_body=True)


@cache
def _multiply(dtype: np.dtype[Any]) -> Elementwise:
    parameters = [Parameter(Role.UPDATE, "x", dtype), Parameter(Role.READ, "y", dtype)]
    return Elementwise(parameters, "x *= y", vector_body=True)


@cache
def _dot(dtype: np.dtype[Any]) -> Reduction:
    parameters = [
        Parameter(Role.READ, "x", dtype),
        Parameter(Role.READ, "y", dtype),
        Parameter(Role.POINTER, "result", dtype),
    ]
    return Reduction(
        parameters,
        [Total("sum", dtype)],
        "total.sum += x * y",
        finish="*result = total.sum",
        vector_body=True,
    )
