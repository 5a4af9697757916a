"""Interpolation between points."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyocl.array._base import Array, array_of, as_views, default_real, view_of
from pyocl.array._math.composite import clip, where
from pyocl.array._math.functions import isnan
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["interp"]


def interp(
    x: Array | ArrayLike,
    xp: Array | ArrayLike,
    fp: Array | ArrayLike,
    left: float | None = None,
    right: float | None = None,
    period: None = None,
) -> Array:
    """Interpolate linearly at ``x`` between the values ``fp`` at the ascending points ``xp``."""
    if period is not None:
        raise ArgumentError(
            "interp has no period=; pass x % period, and points from 0 to period inclusive, "
            "with the same value at both ends"
        )
    views = as_views("interp", x=x, xp=xp, fp=fp)
    if any(view.dtype.kind not in "biuf" for view in views):
        raise ArgumentError("interp takes real numbers; interpolate fp.real and fp.imag in turn")
    dtype = default_real(views[0].stream)
    at, knots, values = (array_of(view).astype(dtype, copy=False) for view in views)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise InvalidValue(
            "interp: 'xp' and 'fp' must be vectors of one length, and not empty, "
            f"but have shapes {knots.shape} and {values.shape}"
        )
    result = values[0]
    if knots.size > 1:
        above = clip(knots.searchsorted(at, side="right"), 1, knots.size - 1)
        x0, x1, y0, y1 = (v.take(i) for v in (knots, values) for i in (above - 1, above))
        slope = (y1 - y0) / (x1 - x0)
        # Next to an infinite value, NumPy tries from the other end, and then for a level line.
        result = slope * (at - x0) + y0
        result = where(isnan(result), slope * (at - x1) + y1, result)
        result = where(isnan(result) & (y0 == y1) & (at == at), y0, result)
        result = where(at == x1, y1, where(at == x0, y0, result))
    result = where(at < knots[0], values[0] if left is None else float(left), result)
    result = where(at > knots[-1], values[-1] if right is None else float(right), result)
    return array_of(view_of(result))
