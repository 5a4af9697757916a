"""The frequencies of a transform's values, and their order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl.array._base import (
    Array,
    Place,
    array_of,
    as_view,
    downloaded,
    element_or_default,
    from_host,
    is_scalar,
    stream_at,
)
from pyocl.array._fourier.checks import Axes, many_axes
from pyocl.array._manipulation import roll
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["fftfreq", "fftshift", "ifftshift", "rfftfreq"]


def fftfreq(
    n: int, d: float | Array = 1.0, device: Place = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the frequencies of `fft`'s values, in cycles per unit, for samples ``d`` apart."""
    return _frequencies(np.fft.fftfreq, n, d, device, dtype)


def rfftfreq(
    n: int, d: float | Array = 1.0, device: Place = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the frequencies of `rfft`'s values, in cycles per unit, for samples ``d`` apart."""
    return _frequencies(np.fft.rfftfreq, n, d, device, dtype)


def fftshift(x: Array | ArrayLike, axes: Axes = None) -> Array:
    """Move the frequency zero to the middle of ``axes``, by default all."""
    return _shifted("fftshift", x, axes, 1)


def ifftshift(x: Array | ArrayLike, axes: Axes = None) -> Array:
    """Undo `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)


def _frequencies(
    function: Callable[[int, float], NDArray[Any]],
    n: int,
    d: float | Array,
    device: Place,
    dtype: DTypeLike | None,
) -> Array:
    name = function.__name__
    stream = stream_at(device, None, as_view(name, d).stream if isinstance(d, Array) else None)
    dtype = element_or_default(dtype, stream)
    if dtype.kind != "f":
        raise ArgumentError(f"{name}: dtype must be a real floating type, not {dtype}")
    n = downloaded(n).item() if is_scalar(n) else n
    if not isinstance(n, int | np.integer) or n < 1:
        raise InvalidValue(f"{name}: 'n' must be a positive integer, not {n!r}")
    return from_host(function(int(n), float(d)).astype(dtype, copy=False), stream)


def _shifted(function: str, x: Array | ArrayLike, axes: Axes, direction: int) -> Array:
    view = as_view(function, x)
    chosen = tuple(axis for axis, _ in many_axes(function, view, None, axes))
    if not chosen:
        return array_of(view).copy()
    return roll(array_of(view), tuple(direction * (view.shape[i] // 2) for i in chosen), chosen)
