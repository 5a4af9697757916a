"""Cosine and sine transforms, as in ``scipy.fft``: a real FFT of the values in another order."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike

from pyocl._engines.base import View, real_part
from pyocl.array._base import Array, array_of, as_view
from pyocl.array._creation import arange, empty, zeros
from pyocl.array._fourier.checks import (
    Axes,
    Lengths,
    Plan,
    check_norm,
    checked_length,
    many_axes,
    one_axis,
    spectrum_dtype,
)
from pyocl.array._fourier.steps import Norm, scale_of
from pyocl.array._fourier.transforms import fft, irfft, rfft
from pyocl.array._manipulation import concat, moveaxis
from pyocl.array._math import functions
from pyocl.errors import InvalidValue

__all__ = ["dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"]


def dct(
    x: Array | ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete cosine transform of ``type`` 1 to 4 along an axis.

    ``orthogonalize``, which goes with ``norm="ortho"`` by default, weights the ends so that the
    transform's matrix is orthogonal. ``overwrite_x`` and ``workers`` have no effect.
    """
    view = as_view("dct", x)
    return _transformed("dct", view, type, one_axis("dct", view, n, axis), norm, orthogonalize)


def idct(
    x: Array | ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dct`."""
    view = as_view("idct", x)
    return _transformed("idct", view, type, one_axis("idct", view, n, axis), norm, orthogonalize)


def dst(
    x: Array | ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete sine transform of ``type`` 1 to 4, with the arguments of `dct`."""
    view = as_view("dst", x)
    return _transformed("dst", view, type, one_axis("dst", view, n, axis), norm, orthogonalize)


def idst(
    x: Array | ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dst`."""
    view = as_view("idst", x)
    return _transformed("idst", view, type, one_axis("idst", view, n, axis), norm, orthogonalize)


def dctn(
    x: Array | ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `dct` over ``axes``, by default all, whose lengths become ``s``."""
    view = as_view("dctn", x)
    return _transformed("dctn", view, type, many_axes("dctn", view, s, axes), norm, orthogonalize)


def idctn(
    x: Array | ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dctn`."""
    view = as_view("idctn", x)
    return _transformed("idctn", view, type, many_axes("idctn", view, s, axes), norm, orthogonalize)


def dstn(
    x: Array | ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `dst` over ``axes``, by default all, whose lengths become ``s``."""
    view = as_view("dstn", x)
    return _transformed("dstn", view, type, many_axes("dstn", view, s, axes), norm, orthogonalize)


def idstn(
    x: Array | ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dstn`."""
    view = as_view("idstn", x)
    return _transformed("idstn", view, type, many_axes("idstn", view, s, axes), norm, orthogonalize)


def _transformed(
    function: str, view: View, type: int, plan: Plan, norm: Norm, orthogonalize: bool | None
) -> Array:
    check_norm(function, norm)
    if type not in (1, 2, 3, 4):
        raise InvalidValue(f"{function}: type must be 1, 2, 3 or 4, not {type!r}")
    if len(dict(plan)) < len(plan):
        raise InvalidValue(f"{function}: an axis is repeated; name each once")
    x, dtype = array_of(view), spectrum_dtype(function, view)
    if not plan:
        return x.copy()
    if x.dtype.kind == "c":
        real, imag = (
            _transformed(function, as_view(function, part), type, plan, norm, orthogonalize)
            for part in (x.real, x.imag)
        )
        result = real.astype(dtype)
        result.imag = imag
        return result
    x = x.astype(real_part(dtype), copy=False)
    is_inverse, is_sine = function.startswith("i"), "dst" in function
    type = 5 - type if is_inverse and type in (2, 3) else type
    is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
    weight = math.sqrt(2) if is_orthogonal else 1
    for axis, asked in plan:
        n = checked_length(function, axis, asked, x.shape[axis], 1 + (type == 1 and not is_sine))
        lines = moveaxis(x, axis, -1)[..., :n]
        if lines.shape[-1] < n:
            lines = concat([lines, _zeros(lines, n - lines.shape[-1])], axis=-1)
        period = 2 * (n + (type == 1) * (1 if is_sine else -1))
        lines = (_sine if is_sine else _cosine)(lines, type, weight)
        x = moveaxis(lines, -1, axis) * scale_of(period, norm, is_inverse)
    return x


def _cosine(x: Array, type: int, weight: float) -> Array:
    """Transform the last axis. ``weight`` is that of the ends, which lack a mirror image."""
    n, half = x.shape[-1], x.shape[-1] // 2 + 1
    if type == 1:
        y = rfft(
            concat(
                [weight * x[..., :1], x[..., 1:-1], weight * x[..., -1:], x[..., -2:0:-1]], axis=-1
            )
        ).real
        y[..., :: n - 1] /= weight
        return y
    even, odd = x[..., ::2], x[..., 1::2][..., ::-1]
    if type == 2:
        z = rfft(concat([even, odd], axis=-1)) * (2 * _phases(x, half, -0.5 / n))
        return concat(
            [z.real[..., :1] / weight, z.real[..., 1:], -z.imag[..., n - half : 0 : -1]], axis=-1
        )
    if type == 3:
        z = x[..., 1:half] - 1j * x[..., : n - half : -1]
        z = concat([weight * x[..., :1], z], axis=-1) * _phases(x, half, 0.5 / n)
        shuffled, y = irfft(z, n, norm="forward"), empty(x.shape, x.dtype, device=x.device)
        y[..., ::2] = shuffled[..., : (n + 1) // 2]
        y[..., 1::2] = shuffled[..., ::-1][..., : n // 2]
        return y
    z = fft(concat([even, -odd], axis=-1) * _phases(x, n, -1 / n))
    return (z * (2 * _phases(x, n, -0.5 / n, 0.5))).real


def _sine(x: Array, type: int, weight: float) -> Array:
    if type == 1:
        zero = _zeros(x, 1)
        return rfft(concat([zero, -x, zero, x[..., ::-1]], axis=-1)).imag[..., 1:-1]
    signs = (1 - 2 * (arange(x.shape[-1], device=x.device) & 1)).astype(x.dtype)
    if type == 2:
        return _cosine(signs * x, type, weight)[..., ::-1]
    return signs * _cosine(x[..., ::-1], type, weight)


def _phases(like: Array, count: int, step: float, start: float = 0) -> Array:
    """Return ``exp(1j * pi * step * (start + k))`` for ``k`` below ``count``."""
    k = arange(count, dtype=like.dtype, device=like.device)
    return functions.exp((k + start) * (1j * math.pi * step))


def _zeros(like: Array, length: int) -> Array:
    return zeros((*like.shape[:-1], length), like.dtype, device=like.device)
