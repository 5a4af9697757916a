"""Sums of exponentials, shifted by the largest so that none overflows."""

from __future__ import annotations

from typing import Any

from numpy import inf, nan
from numpy.typing import ArrayLike

from pyocl.array._base import Array, array_of, as_view, stream_among
from pyocl.array._math import functions, where
from pyocl.array._statistics import Axes
from pyocl.errors import ArgumentError

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _floats(function: str, x: object, beside: object = None) -> Array:
    array = array_of(as_view(function, x, stream_among(x, beside)))
    if array.dtype.kind not in "biuf":
        raise ArgumentError(f"{function} takes real numbers, not {array.dtype}; pass x.real")
    return array if array.dtype.kind == "f" else array * 1.0


def logsumexp(
    a: Array | ArrayLike,
    axis: Axes = None,
    b: Array | ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """Return ``log(sum(b * exp(a)))``, or with ``return_sign`` that of its size, and its sign."""
    x = _floats("logsumexp", a, b)
    x = x if x.ndim else x[None]
    weights: Any = x.dtype.type(1)
    if b is not None:
        weights = weights * b if isinstance(b, int | float) else _floats("logsumexp", b, x)
        x = where(weights == 0, weights.dtype.type(-inf), x)
    top = x.max(axis=axis, keepdims=True, initial=-inf)
    # The largest terms are summed apart, or the others would be lost where the result is near 0.
    large = where(x == top, weights, 0).sum(axis=axis, keepdims=keepdims)
    small = where(x == top, 0, weights * functions.exp(x - top)).sum(axis=axis, keepdims=keepdims)
    total, large_dominates = large + small, abs(small) < abs(large)
    rest = where(large_dominates, functions.log1p(small / large), 0)
    size = (
        functions.log(abs(where(large_dominates, large, total))) + rest + top.reshape(total.shape)
    )
    if return_sign:
        return size, where(size == -inf, 0, functions.sign(total))
    return size if b is None else where(total < 0, nan, size)


def softmax(x: Array | ArrayLike, axis: Axes = None) -> Array:
    """Return ``exp(x) / sum(exp(x))``."""
    x = _floats("softmax", x)
    powers = functions.exp(x - x.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


def log_softmax(x: Array | ArrayLike, axis: Axes = None) -> Array:
    """Return ``log(softmax(x))``, accurate where that underflows."""
    x = _floats("log_softmax", x)
    top = x.max(axis=axis, keepdims=True)
    shifted = x - where(functions.isfinite(top), top, 0)
    return shifted - functions.log(functions.exp(shifted).sum(axis=axis, keepdims=True))
