"""Differences between neighbouring elements, and the derivatives and integrals made of them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from pyocl._engines.base import View
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    checked_axis,
    default_real,
    flattened,
    integer,
    integers,
    stream_among,
    view_of,
)
from pyocl.array._manipulation import concat, moveaxis
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["diff", "ediff1d", "gradient", "trapezoid"]


def diff(
    a: Array | ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: Array | ArrayLike | None = None,
    append: Array | ArrayLike | None = None,
) -> Array:
    """Subtract each element from the next along ``axis``, ``n`` times. Booleans are compared.

    ``prepend`` and ``append``, arrays or scalars, first extend ``a`` along that axis.
    """
    order = integer("diff()", "n", n)
    if order < 0:
        raise InvalidValue(f"diff(): 'n' is {order}; pass 0 or more")
    given = {"prepend": prepend, "a": a, "append": append}
    given = {name: part for name, part in given.items() if name == "a" or part is not None}
    parts = dict(zip(given, as_views("diff()", **given), strict=True))
    view = parts["a"]
    if order == 0:
        return array_of(view)
    if not view.shape:
        raise InvalidValue("diff(): a 0-d array has no neighbours; pass one with an axis")
    axis = checked_axis("diff()", axis, len(view.shape))
    arrays = [array_of(_fitted(name, part, view, axis)) for name, part in parts.items()]
    result = concat(arrays, axis=axis) if len(arrays) > 1 else arrays[0]
    step = operator.ne if result.dtype.kind == "b" else operator.sub
    before = (slice(None),) * axis
    for _ in range(min(order, result.shape[axis] + 1)):
        result = step(result[(*before, slice(1, None))], result[(*before, slice(-1))])
    return result


def ediff1d(
    ary: Array | ArrayLike,
    to_end: Array | ArrayLike | None = None,
    to_begin: Array | ArrayLike | None = None,
) -> Array:
    """Return the differences in the flattened array, between ``to_begin`` and ``to_end``."""
    x = array_of(flattened(as_view("ediff1d()", ary)))
    parts = [part for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    views = [as_view("ediff1d()", part, view_of(x).stream) for part in parts]
    for view in views:
        if not np.can_cast(view.dtype, x.dtype, "same_kind"):
            raise ArgumentError(f"ediff1d(): {view.dtype} does not fit in {x.dtype}; use astype()")
    if len(views) == 1:
        return array_of(views[0])
    return concat(list(map(array_of, views)), axis=None, dtype=x.dtype)


def gradient(
    f: Array | ArrayLike,
    *varargs: Array | ArrayLike,
    axis: int | Sequence[int] | None = None,
    edge_order: int = 1,
) -> Any:
    """Return the derivative along each axis by central differences, in a tuple for several.

    ``varargs`` holds one spacing for all axes, or for each a spacing or a vector of coordinates.
    For coordinates the call waits, to see whether they are evenly spaced.
    """
    view = as_view("gradient()", f, stream_among(*varargs))
    every, y = range(len(view.shape)), array_of(view)
    axes = every if axis is None else normalize_axis_tuple(integers("axis", axis), y.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise ArgumentError(f"gradient(): pass 1 spacing or {len(axes)}, not {len(spacings)}")
    if edge_order not in (1, 2):
        raise InvalidValue(f"gradient(): 'edge_order' must be 1 or 2, not {edge_order!r}")
    results = []
    for at, spacing in zip(axes, spacings, strict=True):
        if y.shape[at] <= edge_order:
            raise InvalidValue(
                f"gradient(): axis {at} has {y.shape[at]} elements; pass {edge_order + 1} or more"
            )
        results.append(_derivative(_inexact(y), at, _steps(spacing, view, at), edge_order))
    return results[0] if len(results) == 1 else tuple(results)


def trapezoid(
    y: Array | ArrayLike, x: Array | ArrayLike | None = None, dx: Any = 1.0, axis: int = -1
) -> Array:
    """Return the integral along ``axis`` by the trapezoidal rule, over ``x`` or steps of ``dx``."""
    values, *at = map(array_of, as_views("trapezoid()", y=y, **({} if x is None else {"x": x})))
    own = checked_axis("trapezoid()", axis, values.ndim)
    if at and at[0].ndim == 1:
        dx = diff(at[0])[(..., *[None] * (values.ndim - 1 - own))]
    elif at:
        dx = diff(at[0], axis=axis)
    before = (slice(None),) * own
    ends = values[(*before, slice(1, None))], values[(*before, slice(-1))]
    areas: Array = (ends[0] + ends[1]) * dx / 2.0
    return areas.sum(axis)


def _inexact(x: Array) -> Array:
    return x.astype(default_real(view_of(x).stream)) if x.dtype.kind in "iu" else x


def _steps(spacing: Any, view: View, axis: int) -> Any:
    """Return one step, or the uneven ones along an axis."""
    if not np.ndim(spacing):
        return spacing.item() if isinstance(spacing, np.generic | np.ndarray) else spacing
    coordinates = array_of(as_view("gradient()", spacing, view.stream))
    if coordinates.shape != (view.shape[axis],):
        raise InvalidValue(
            f"gradient(): the coordinates of axis {axis} have shape {coordinates.shape}; "
            f"pass a vector of {view.shape[axis]}, or one spacing"
        )
    steps = diff(_inexact(coordinates))
    return steps[0] if (steps == steps[0]).all() else steps


def _derivative(f: Array, axis: int, h: Any, edge_order: int) -> Array:
    result = array_of(View.empty(view_of(f).stream, f.dtype, f.shape))
    y, slope, is_even = moveaxis(f, axis, -1), moveaxis(result, axis, -1), not np.ndim(h)
    if is_even:
        slope[..., 1:-1] = (y[..., 2:] - y[..., :-2]) / (2.0 * h)
    else:
        a, b = h[:-1], h[1:]
        weights = -b / (a * (a + b)), (b - a) / (a * b), a / (b * (a + b))
        slope[..., 1:-1] = _combined(weights, y[..., :-2], y[..., 1:-1], y[..., 2:])
    for end, inward in ((0, 1), (-1, -1)):
        outer, inner = y[..., end], y[..., end + inward]
        a = (h if is_even else h[end]) * float(inward)
        if edge_order == 1:
            slope[..., end] = (inner - outer) / a
        else:
            b = a if is_even else inward * h[end + inward]
            ratios = (
                (-1.5, 2.0, -0.5)
                if is_even
                else (-1 - a / (a + b), 1 + a / b, -a / b * a / (a + b))
            )
            slope[..., end] = _combined(ratios, outer, inner, y[..., end + 2 * inward]) / a
    return result


def _combined(weights: Sequence[Any], first: Array, second: Array, third: Array) -> Any:
    return first * weights[0] + second * weights[1] + third * weights[2]


def _fitted(name: str, part: View, view: View, axis: int) -> View:
    """Return ``part`` in a shape that can be joined to ``view``."""
    before, after = view.shape[:axis], view.shape[axis + 1 :]
    if not part.shape:
        return part.broadcast((*before, 1, *after))
    others = (part.shape[:axis], part.shape[axis + 1 :])
    if len(part.shape) != len(view.shape) or others != (before, after):
        raise InvalidValue(
            f"diff(): '{name}' has shape {part.shape}, but 'a' {view.shape}; "
            f"pass a scalar, or an array that differs only along axis {axis}"
        )
    return part
