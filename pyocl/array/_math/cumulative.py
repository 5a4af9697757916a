"""Cumulative sums and products."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INT64, UINT64, Expression, Shape, View, planned, working_dtype
from pyocl._engines.elementwise import dense
from pyocl._engines.scan import Monoid, addition, multiplication, scan
from pyocl.array._base import (
    Array,
    as_view,
    check_cast,
    checked_axis,
    checked_out,
    default_dtype,
    element_dtype,
)
from pyocl.array._math.operation import cast_into, nan_replaced
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "nancumprod", "nancumsum"]


@planned
def cumulative_sum(
    x: Array | ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the running sums along ``axis``, after a 0 if ``include_initial``."""
    view = _with_axis("cumulative_sum()", x, axis)
    return accumulated("cumulative_sum()", "add", view, axis, dtype, out, include_initial)


@planned
def cumulative_prod(
    x: Array | ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the running products along ``axis``, after a 1 if ``include_initial``."""
    view = _with_axis("cumulative_prod()", x, axis)
    return accumulated("cumulative_prod()", "multiply", view, axis, dtype, out, include_initial)


@planned
def cumsum(
    a: Array | ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return the running sums along ``axis``, or over the flattened array."""
    return accumulated("cumsum()", "add", as_view("cumsum()", a), axis, dtype, out)


@planned
def cumprod(
    a: Array | ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return the running products along ``axis``, or over the flattened array."""
    return accumulated("cumprod()", "multiply", as_view("cumprod()", a), axis, dtype, out)


def nancumprod(
    a: Array | ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return `cumprod` with each NaN taken as one."""
    return cumprod(nan_replaced("nancumprod()", a, 1), axis, dtype, out)


def nancumsum(
    a: Array | ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return `cumsum` with each NaN taken as zero."""
    return cumsum(nan_replaced("nancumsum()", a, 0), axis, dtype, out)


def accumulated(
    function: str,
    operation: str,
    view: View,
    axis: int | None = 0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """Accumulate as NumPy's ``add`` or ``multiply`` does."""
    total = view.dtype if dtype is None else element_dtype(dtype, view.stream)
    if "V" in (view.dtype.kind, total.kind):
        raise ArgumentError(f"{function}: structs have no arithmetic; pass an array of numbers")
    if dtype is not None:
        check_cast(view.dtype, total)
        if total.char == "e":
            view = dense(view, total)
    elif isinstance(out, Array) and out.dtype.kind != "V":
        total = default_dtype(canonical(np.result_type(total, out.dtype)), view.stream)
    elif total.kind in "biu":
        total = UINT64 if total.kind == "u" else INT64
    monoid = (addition if operation == "add" else multiplication)(working_dtype(total))
    elements, inclusive = Expression.of(view), not include_initial
    return scanned(function, monoid, elements, total, axis, out, inclusive, include_initial)


def scanned(
    function: str,
    monoid: Monoid,
    elements: Expression,
    dtype: DType,
    axis: int | None,
    out: Array | None,
    inclusive: bool,
    is_longer: bool = False,
) -> Array:
    """Check ``axis`` and ``out``, and return the running totals as ``dtype``."""
    if axis is not None:
        axis = checked_axis(function, axis, max(1, len(elements.shape)))
    shape: Shape
    if axis is None or not elements.shape:
        axis, shape = None, (math.prod(elements.shape) + bool(is_longer),)
    else:
        shape = tuple(n + bool(is_longer and at == axis) for at, n in enumerate(elements.shape))
    is_direct = isinstance(out, Array) and np.can_cast(dtype, out.dtype, "same_kind")
    if not is_direct:
        target = View.empty(elements.stream, dtype, shape)
    else:
        target = checked_out(function, out, shape, dtype, elements.stream)
    scan(monoid, elements, axis, target, inclusive=inclusive)
    return out if is_direct and out is not None else cast_into(function, target, out)


def _with_axis(function: str, x: object, axis: int | None) -> View:
    view = as_view(function, x)
    if axis is None and len(view.shape) > 1:
        raise InvalidValue(
            f"{function}: an array of shape {view.shape} needs axis=; or flatten it with ravel()"
        )
    return view
