"""Convolution and correlation of sequences."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pyocl._dtypes import canonical
from pyocl._engines.base import View, planned, real_part, working_dtype
from pyocl._engines.dense import correlated
from pyocl._engines.elementwise import dense
from pyocl.array._base import Array, array_of, as_views, default_dtype, view_of
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["convolve", "correlate"]

Mode = Literal["valid", "same", "full"]
_MODES = ("valid", "same", "full")


@planned
def convolve(a: Array | ArrayLike, v: Array | ArrayLike, mode: Mode = "full") -> Array:
    """Return the sums over ``k`` of ``a[k] * v[n - k]``."""
    views = as_views("convolve()", a=a, v=v)
    x, y = (array_of(view) if view.shape else array_of(view).reshape(1) for view in views)
    _check_sequences("convolve()", x, y)
    x, y = (y, x) if y.size > x.size else (x, y)
    return _window_sums(x, y[::-1], *_extent("convolve()", mode, x.size, y.size))


@planned
def correlate(a: Array | ArrayLike, v: Array | ArrayLike, mode: Mode = "valid") -> Array:
    """Return the sums over ``n`` of ``a[n + k] * conj(v[n])``."""
    x, y = map(array_of, as_views("correlate()", a=a, v=v))
    _check_sequences("correlate()", x, y)
    y = y.conj() if y.dtype.kind == "c" else y
    if y.size > x.size:
        return _window_sums(y, x, *_extent("correlate()", mode, y.size, x.size))[::-1].copy()
    return _window_sums(x, y, *_extent("correlate()", mode, x.size, y.size))


def _check_sequences(function: str, a: Array, v: Array) -> None:
    for name, each in (("a", a), ("v", v)):
        if each.ndim != 1 or not each.size:
            raise InvalidValue(
                f"{function}: '{name}' has shape {each.shape}; pass one axis with some elements"
            )
        if each.dtype.kind == "V":
            raise ArgumentError(f"{function}: '{name}' holds structs; pass one field")


def _extent(function: str, mode: str | int, longer: int, shorter: int) -> tuple[int, int]:
    """Return where the first window starts, and the number of windows."""
    if mode in ("valid", 0):
        return 0, longer - shorter + 1
    if mode in ("same", 1):
        return -(shorter // 2), longer
    if mode in ("full", 2):
        return 1 - shorter, longer + shorter - 1
    error = InvalidValue if isinstance(mode, str | int) else ArgumentError
    raise error(f"{function}: mode must be one of {_MODES}, not {mode!r}")


def _window_sums(x: Array, taps: Array, start: int, count: int) -> Array:
    dtype = default_dtype(canonical(np.promote_types(x.dtype, taps.dtype)), view_of(x).stream)
    x, taps = x.astype(dtype, copy=False), taps.astype(dtype, copy=False)
    # Signed and narrow integers wrap around as wider unsigned ones do.
    word = canonical("u8" if dtype.itemsize > 4 else "u4")
    working = word if dtype.kind in "biu" else working_dtype(real_part(dtype))

    def sums(a: Array, b: Array) -> Array:
        signal, weights = (dense(view_of(each), working) for each in (a, b))
        return array_of(correlated(signal, weights, start, count))

    if dtype.kind != "c":
        return sums(x, taps).astype(dtype, copy=False)
    a, b, c, d = (part.copy() for part in (x.real, x.imag, taps.real, taps.imag))
    result = array_of(View.empty(view_of(x).stream, dtype, (count,)))
    result.real[...], result.imag[...] = sums(a, c) - sums(b, d), sums(a, d) + sums(b, c)
    return result
