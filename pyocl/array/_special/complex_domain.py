"""Functions that turn complex outside their real domain."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyocl.array._base import Array, array_of, as_views
from pyocl.array._creation import asarray
from pyocl.array._math import functions

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]


def _complex_if(x: Array, is_outside: Array) -> Array:
    if not is_outside.any():
        return x
    is_single = x.dtype.char in "bBhHf" or not x.device.has_fp64
    return x.astype("complex64" if is_single else "complex128")


def _for_half_line(x: Array | ArrayLike) -> Array:
    x = asarray(x)
    return x if x.dtype.kind == "c" else _complex_if(x, x < 0)


def _for_interval(x: Array | ArrayLike) -> Array:
    x = asarray(x)
    return x if x.dtype.kind == "c" else _complex_if(x, abs(x) > 1)


def sqrt(x: Array | ArrayLike) -> Array:
    """Return the square root, which is complex if any element is negative."""
    return functions.sqrt(_for_half_line(x))


def log(x: Array | ArrayLike) -> Array:
    """Return the natural logarithm, which is complex if any element is negative."""
    return functions.log(_for_half_line(x))


def log2(x: Array | ArrayLike) -> Array:
    """Return the logarithm to base 2, which is complex if any element is negative."""
    return functions.log2(_for_half_line(x))


def log10(x: Array | ArrayLike) -> Array:
    """Return the logarithm to base 10, which is complex if any element is negative."""
    return functions.log10(_for_half_line(x))


def logn(n: Array | ArrayLike, x: Array | ArrayLike) -> Array:
    """Return the logarithm to base ``n``, which is complex if any element is negative."""
    n, x = map(array_of, as_views("logn", n=n, x=x))
    return log(x) / log(n)


def power(x: Array | ArrayLike, p: Array | ArrayLike) -> Array:
    """Return ``x ** p``, which is complex if any base is negative, and float if any power is."""
    x, p = map(array_of, as_views("power", x=x, p=p))
    return functions.pow(_for_half_line(x), p * 1.0 if p.dtype.kind == "i" and (p < 0).any() else p)


def arccos(x: Array | ArrayLike) -> Array:
    """Return the inverse cosine, which is complex if any element is beyond 1 in size."""
    return functions.acos(_for_interval(x))


def arcsin(x: Array | ArrayLike) -> Array:
    """Return the inverse sine, which is complex if any element is beyond 1 in size."""
    return functions.asin(_for_interval(x))


def arctanh(x: Array | ArrayLike) -> Array:
    """Return the inverse of tanh, which is complex if any element is beyond 1 in size."""
    return functions.atanh(_for_interval(x))
