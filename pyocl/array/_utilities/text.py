"""NumPy's own text for arrays and numbers. Each function waits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl.array._base import Array
from pyocl.array._creation import asnumpy

__all__ = [
    "array2string",
    "array_repr",
    "array_str",
    "format_float_positional",
    "format_float_scientific",
]


def array2string(a: Array | ArrayLike, *args: Any, **options: Any) -> str:
    """Wait, and return the elements as text, with NumPy's options."""
    return np.array2string(asnumpy(a), *args, **options)


def array_repr(arr: Array | ArrayLike, *args: Any, **options: Any) -> str:
    """Wait, and return the ``repr`` of a NumPy array with these elements."""
    return np.array_repr(asnumpy(arr), *args, **options)


def array_str(a: Array | ArrayLike, *args: Any, **options: Any) -> str:
    """Wait, and return the ``str`` of a NumPy array with these elements."""
    return np.array_str(asnumpy(a), *args, **options)


def format_float_positional(x: Array | float, *args: Any, **options: Any) -> str:
    """Wait, and return a number as text without an exponent."""
    number: Any = asnumpy(x)[()]
    return np.format_float_positional(number, *args, **options)


def format_float_scientific(x: Array | float, *args: Any, **options: Any) -> str:
    """Wait, and return a number as text with an exponent."""
    number: Any = asnumpy(x)[()]
    return np.format_float_scientific(number, *args, **options)
