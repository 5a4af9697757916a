"""Cumulative sums, products and extremes."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INT64, UINT64, Expression, Shape, View, planned, working_dtype
from pyocl._engines.elementwise import dense
from pyocl._engines.scan import Monoid, addition, multiplication, scan
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    check_cast,
    checked_axis,
    checked_out,
    default_dtype,
    element_dtype,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum"]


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


def accumulated(
    function: str,
    operation: str,
    view: View,
    axis: int | None = 0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """Accumulate as NumPy's ``add``, ``multiply``, ``maximum`` or ``minimum`` does."""
    total = view.dtype if dtype is None else element_dtype(dtype, view.stream)
    if "V" in (view.dtype.kind, total.kind):
        raise ArgumentError(f"{function}: structs have no arithmetic; pass an array of numbers")
    if dtype is not None:
        check_cast(view.dtype, total)
        if total.char == "e":
            view = dense(view, total)
    elif isinstance(out, Array) and out.dtype.kind != "V":
        total = default_dtype(canonical(np.result_type(total, out.dtype)), view.stream)
    elif total.kind in "biu" and operation in ("add", "multiply"):
        total = UINT64 if total.kind == "u" else INT64
    monoid, elements = _monoid(operation, working_dtype(total)), Expression.of(view)
    inclusive = not include_initial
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
    if out is None:
        target = View.empty(elements.stream, dtype, shape)
    else:
        target = checked_out(function, out, shape, dtype, elements.stream)
    scan(monoid, elements, axis, target, inclusive=inclusive)
    return array_of(target) if out is None else out


def _with_axis(function: str, x: object, axis: int | None) -> View:
    view = as_view(function, x)
    if axis is None and len(view.shape) > 1:
        raise InvalidValue(
            f"{function}: an array of shape {view.shape} needs axis=; or flatten it with ravel()"
        )
    return view


@cache
def _monoid(operation: str, dtype: DType) -> Monoid:
    if operation == "add":
        return addition(dtype)
    if operation == "multiply":
        return multiplication(dtype)
    sign = {"maximum": ">", "minimum": "<"}[operation]
    if dtype.kind == "c":
        is_better = f"(a.x {sign} b.x || (a.x == b.x && a.y {sign}= b.y))"
        keeps = f"isnan(a.x) || isnan(a.y) || (!isnan(b.y) && {is_better})"
    else:
        keeps = f"a {sign} b || a != a"
    # No result shows the neutral element of these two.
    return Monoid(dtype, f"{keeps} ? a : b", "0")
