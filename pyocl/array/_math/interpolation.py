"""Interpolation between points."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    BOOL,
    INT64,
    Expression,
    Node,
    converted,
    element,
    formula,
    pointer,
    real_part,
    scalar,
)
from pyocl._engines.elementwise import dense, evaluated
from pyocl.array._base import Array, array_of, as_views, default_real, view_of
from pyocl.array._manipulation import concat
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["interp"]

_HELPERS = """
// The last knot that is not above x, or the first.
INLINE long knot_below_(REAL x, global const REAL *knots, long last)
{
    // Among even knots, this guess is seldom wrong.
    const REAL guess = (x - knots[0]) * (last / (knots[last] - knots[0]));
    long below = guess > 0 ? (guess < last ? min((long)guess, last) : last) : 0;
    if (knots[below] <= x && x < knots[min(below + 1, last)])
        return below;
    below = 0;
    for (long length = last + 1; length > 1; length -= length / 2)
        below += knots[below + length / 2] <= x ? length / 2 : 0;
    return below;
}

INLINE REAL on_line_(REAL x, REAL x0, REAL x1, REAL y0, REAL y1)
{
    const REAL slope = (y1 - y0) / (x1 - x0), y = slope * (x - x0) + y0;
    if (!isnan(y))
        return y;
    // Next to an infinite value, NumPy tries from the other end, and then for a level line.
    const REAL again = slope * (x - x1) + y1;
    return isnan(again) && y0 == y1 && !isnan(x) ? y0 : again;
}
"""
_NEIGHBOURS = """
const long below = knot_below_(x, knots, last), above = min(below + 1, last);
const REAL x0 = knots[below], x1 = knots[above];
const VALUE y0 = values[below], y1 = values[above];
"""


@profiled_as("interp")
def interp(
    x: Array | ArrayLike,
    xp: Array | ArrayLike,
    fp: Array | ArrayLike,
    left: complex | Array | None = None,
    right: complex | Array | None = None,
    period: float | None = None,
) -> Array:
    """Interpolate linearly at ``x`` between the values ``fp`` at the ascending points ``xp``.

    With a ``period``, ``x`` and ``xp`` count modulo that, and ``xp`` may be in any order.
    """
    at, knots, values = as_views("interp", x=x, xp=xp, fp=fp)
    if {at.dtype.kind, knots.dtype.kind} - {*"biuf"} or values.dtype.kind not in "biufc":
        raise ArgumentError("interp: 'x' and 'xp' must be real, and 'fp' numbers; take .real")
    if len(knots.shape) != 1 or knots.shape != values.shape or not knots.size:
        raise InvalidValue(
            "interp: 'xp' and 'fp' must be vectors of one length, and not empty, "
            f"but have shapes {knots.shape} and {values.shape}"
        )
    real = default_real(at.stream)
    is_complex = values.dtype.kind == "c"
    dtype = canonical(np.promote_types(real, np.complex64)) if is_complex else real
    knots, values = dense(knots, real), dense(values, dtype)
    if period is not None:
        if not (period := abs(float(period))):
            raise InvalidValue("interp: period must not be 0; for no period, pass None")
        at, left, right = view_of(array_of(at).astype(real, copy=False) % period), None, None
        order = (points := array_of(knots) % period).argsort()
        points, heights = points[order], array_of(values)[order]
        knots = view_of(concat([points[-1:] - period, points, points[:1] + period]))
        values = view_of(concat([heights[-1:], heights, heights[:1]]))
    number: Any = complex if is_complex else float
    operands: tuple[object, ...] = (at, knots, values, knots.size - 1)
    for end in (left, right):
        operands += (True, 0) if end is None else (False, number(end))
    return array_of(
        evaluated(Expression(_interpolated(at.dtype, dtype), operands, at.shape, at.stream))
    )


@cache
def _interpolated(given: DType, dtype: DType) -> Node:
    real = real_part(dtype) if dtype.kind == "c" else dtype

    def typed(code: str) -> str:
        return code.replace("REAL", c_name(real)).replace("VALUE", c_name(dtype))

    parts = (".x", ".y") if dtype.kind == "c" else ("",)
    line = ", ".join(f"on_line_(x, x0, x1, y0{part}, y1{part})" for part in parts)
    value = (
        "x < knots[0] ? (is_level_left ? values[0] : left) : "
        "x > knots[last] ? (is_level_right ? values[last] : right) : "
        f"x == x0 || !last ? y0 : (VALUE)({line})"
    )
    return formula(
        typed(value),
        dtype,
        statements=typed(_NEIGHBOURS),
        helpers=(typed(_HELPERS),),
        x=converted(element(0, given), real),
        knots=pointer(1, real),
        values=pointer(2, dtype),
        last=scalar(3, INT64),
        is_level_left=scalar(4, BOOL),
        left=scalar(5, dtype),
        is_level_right=scalar(6, BOOL),
        right=scalar(7, dtype),
    )
