"""Checks that the numerical functions make of their array and scalar arguments."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from pyocl._algorithms.view import View
from pyocl.array._array import Array
from pyocl.errors import ArgumentError, InvalidValue

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def view_of(function: str, name: str, value: object) -> View:
    """Return the view behind an argument that must be a device array."""
    if not isinstance(value, Array):
        raise ArgumentError(
            f"{function}: '{name}' must be a device array, not {type(value).__name__}; "
            f"pass cl.asarray({name})"
        )
    return value._view


def check_dtype(function: str, name: str, view: View, dtype: np.dtype[Any], source: str) -> None:
    """Require ``view`` to have the ``dtype`` of the argument named ``source``."""
    if view.dtype != dtype:
        raise ArgumentError(
            f"{function}: '{name}' is {view.dtype}, but '{source}' is {dtype}; "
            f'pass {name}.astype("{dtype}")'
        )


def real_number(function: str, name: str, value: object, dtype: np.dtype[Any]) -> float:
    """Return a host scalar that a kernel parameter of the real ``dtype`` can hold."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, float | int | numbers.Real):
        raise ArgumentError(f"{function}: '{name}' must be a real number, not {value!r}")
    number = float(value)
    if dtype.itemsize == 4 and _FLOAT32_MAX < abs(number) < math.inf:
        raise InvalidValue(
            f"{function}: '{name}' is {number}, which overflows float32; use float64"
        )
    return number
