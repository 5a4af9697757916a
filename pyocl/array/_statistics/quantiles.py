"""Medians and quantiles over any axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INT64, Shape, View, working_dtype
from pyocl._engines.elementwise import dense, reshaped
from pyocl._engines.sort import places, ranked, sorted_with_positions
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    axes_last,
    default_dtype,
    default_real,
    delivered,
    host_array,
    integers,
    view_from,
    view_of,
)
from pyocl.array._indexing import take_along_axis
from pyocl.array._manipulation import stack
from pyocl.array._math import functions, where
from pyocl.array._statistics import reductions
from pyocl.array._statistics.moments import aligned_weights, nanmean
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

Axes = int | Sequence[int] | None

# Hyndman and Fan's alpha and beta.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_DISCRETE = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
_METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *_DISCRETE, *_PLOTTING_POSITIONS)


def median(
    a: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the middle value over ``axis``, or the mean of the middle two; NaN if any is."""
    return _median("median()", a, axis, out, keepdims)


def nanmedian(
    a: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the `median` of the elements that are not NaN."""
    return _median("nanmedian()", a, axis, out, keepdims)


def quantile(
    a: Array | ArrayLike,
    q: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | ArrayLike | None = None,
) -> Array:
    """Return the values that the fractions ``q`` of the elements lie below. ``q``'s axes lead.

    The call waits to check ``weights``, and a ``q`` that is on the device.
    """
    return _quantile("quantile()", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: Array | ArrayLike,
    q: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | ArrayLike | None = None,
) -> Array:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile()", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: Array | ArrayLike,
    q: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | ArrayLike | None = None,
) -> Array:
    """Return the `quantile` at ``q / 100``."""
    return _quantile("percentile()", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: Array | ArrayLike,
    q: Array | ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array | ArrayLike | None = None,
) -> Array:
    """Return the `percentile` of the elements that are not NaN."""
    return _quantile("nanpercentile()", a, q, axis, out, method, keepdims, weights)


def _median(function: str, x: object, axis: Axes, out: Array | None, keepdims: bool) -> Array:
    view = as_view(function, x)
    rows, shape = _as_rows(function, view, axis, keepdims)
    dtype = view.dtype if view.dtype.kind in "fc" else default_real(view.stream)
    if not rows.size:
        return delivered(function, reshaped(view_of(nanmean(rows, 1)), shape), out)
    n = _counts(function, rows)
    low, high = _neighbours(rows, n, (n - 1) // 2, n // 2)
    low, high = (each.astype(working_dtype(dtype), copy=False) for each in (low, high))
    result = where(n % 2 == 1, low, (low + high) * 0.5).astype(dtype, copy=False)
    return delivered(function, reshaped(view_of(result), shape), out)


def _quantile(
    function: str,
    x: object,
    q: object,
    axis: Axes,
    out: Array | None,
    method: str,
    keepdims: bool,
    weights: object,
) -> Array:
    view, *scales = as_views(function, a=x, **({} if weights is None else {"weights": weights}))
    if view.dtype.kind == "c":
        raise ArgumentError(f"{function}: {view.dtype} has no order; pass x.real or abs(x)")
    if method not in _METHODS:
        raise InvalidValue(f"{function}: method must be one of {_METHODS}, not {method!r}")
    if scales and method != "inverted_cdf":
        raise InvalidValue(f'{function}: {method!r} takes no weights; pass method="inverted_cdf"')
    fractions = _fractions(function, q)
    rows, shape = _as_rows(function, view, axis, keepdims)
    if not rows.size and function.startswith("nan"):
        return delivered(function, reshaped(view_of(nanmean(rows, 1)), shape), out)
    if not rows.shape[1]:
        raise IndexError(f"{function}: shape {view.shape} has no elements along axis={axis}")

    if scales:
        aligned = aligned_weights(function, view, scales[0], axis)
        result = _weighted(function, rows, _as_rows(function, aligned, axis, False)[0], fractions)
    elif method in _DISCRETE or (method == "linear" and fractions.dtype.kind != "f"):
        n = _counts(function, rows)
        (result,) = _neighbours(rows, n, _index(method, n, fractions))
    elif view.dtype.kind == "b":
        raise ArgumentError(f'{function}: bools have no values between them; pass method="lower"')
    else:
        # As in any NumPy operation, a Python number takes the array's precision.
        dtype = np.result_type(view.dtype, 1.0, 1.0 if type(q) in (int, float) else fractions.dtype)
        dtype = default_dtype(canonical(dtype), view.stream)
        result = _interpolated(rows, _counts(function, rows), fractions, method, dtype)
    return delivered(function, reshaped(dense(view_of(result.T)), fractions.shape + shape), out)


def _fractions(function: str, q: object) -> NDArray[Any]:
    given, whole = host_array(q), 100 if "percentile" in function else 1
    if given.dtype.kind not in "biuf":
        raise ArgumentError(f"{function}: 'q' must hold real numbers, not {given.dtype}")
    if given.ndim > 2 or not ((given >= 0) & (given <= whole)).all():
        raise InvalidValue(f"{function}: 'q' must hold numbers from 0 to {whole}, in up to 2 axes")
    return given if whole == 1 else np.asarray(given / whole)


def _as_rows(function: str, view: View, axis: Axes, keepdims: bool) -> tuple[Array, Shape]:
    """Return a matrix with a row for each result, and the shape of the results."""
    if view.dtype.kind == "V":
        raise ArgumentError(f"{function}: the array holds structs; pass an array of numbers")
    every = range(len(view.shape))
    axes = every if axis is None else normalize_axis_tuple(integers("axis", axis), len(every))
    shape = tuple(1 if at in axes else view.shape[at] for at in every if keepdims or at not in axes)
    length = math.prod(view.shape[at] for at in axes)
    return array_of(reshaped(axes_last(view, axes), (math.prod(shape), length))), shape


def _counts(function: str, rows: Array) -> int | Array:
    """Return how many elements of a row count: one number for all, or else a column."""
    if function.startswith("nan") and rows.dtype.kind in "fc":
        return reductions.count_nonzero(rows == rows, 1, keepdims=True)
    return rows.shape[1]


def _index(method: str, n: Any, fractions: NDArray[Any]) -> Any:
    """Return the quantiles' places among ``n`` sorted elements, where ``n`` is: host or device."""
    q: Any = fractions.ravel() + 0.0
    if isinstance(n, Array):
        stream = view_of(n).stream
        q = array_of(view_from(q, default_dtype(working_dtype(q.dtype), stream), stream))
        n = n.astype(q.dtype)
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        return n * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "closest_observation":
        return np.rint(n * q) - 1
    if method == "inverted_cdf":
        return np.ceil(n * q - 1)
    if method == "averaged_inverted_cdf":
        return n * q - 1
    index = (n - 1) * q
    if method == "midpoint":
        return (np.floor(index) + np.ceil(index)) * 0.5
    rounding = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}.get(method)
    return rounding(index) if rounding else index


def _neighbours(rows: Array, n: int | Array, *indices: Any) -> list[Array]:
    """Return the elements of the sorted rows at each of ``indices``, clipped to the first ``n``."""
    view = view_of(rows)
    if isinstance(n, Array):
        last = functions.maximum(n - 1, 0)
        clipped = [each.astype(INT64).clip(0, last) for each in indices]
        ranks = stack(clipped, axis=-1).reshape(len(rows), -1)
        found = array_of(ranked(view, dense(view_of(ranks))))
    else:
        listed = np.stack(indices, axis=-1).astype(INT64).clip(0, n - 1).ravel()
        # A NaN sorts last, and makes every quantile of its row NaN.
        listed = np.append(listed, n - 1) if view.dtype.kind in "fc" else listed
        found = array_of(ranked(view, as_view("", listed[None], view.stream)))
        if view.dtype.kind in "fc":
            found = where(functions.isnan(found[:, -1:]), found[:, -1:], found[:, :-1])
    return [found[:, at :: len(indices)] for at in range(len(indices))]


def _interpolated(
    rows: Array, n: int | Array, fractions: NDArray[Any], method: str, dtype: DType
) -> Array:
    index = _index(method, n, fractions)
    below = np.floor(index)
    low, high = _neighbours(rows, n, below, below + 1)
    if rows.dtype.kind != "f":  # their difference might wrap around
        low, high = low.astype(dtype), high.astype(dtype)
    part = index - below
    if method == "averaged_inverted_cdf":
        part = 1 - (part == 0).astype(part.dtype) * 0.5
    t = array_of(view_from(part, dtype, view_of(rows).stream))
    # From the nearer end, so that either end is met exactly.
    return where(t < 0.5, low + (high - low) * t, high - (high - low) * (1 - t))


def _weighted(function: str, rows: Array, weights: Array, fractions: NDArray[Any]) -> Array:
    """Return the first elements at which the weights so far reach the fractions of their total."""
    stream, real = view_of(rows).stream, default_real(view_of(rows).stream)
    ordered, positions = map(array_of, sorted_with_positions(view_of(rows)))
    shares, skips_nan = take_along_axis(weights, positions, 1), function.startswith("nan")
    totals = (where(ordered == ordered, shares, 0) if skips_nan else shares).cumsum(1, real)
    whole = totals[:, -1:]
    gives_nan = functions.isnan(ordered[:, :1] if skips_nan else ordered[:, -1:])
    is_valid = ((whole > 0) & (whole < math.inf)) | (gives_nan & skips_nan)
    if (weights < 0).any() | ~is_valid.all():
        raise InvalidValue(f"{function}: 'weights' must be finite, not negative, and not all zero")
    dtype = default_dtype(canonical(np.result_type(fractions.dtype, 1.0)), stream)
    q = array_of(view_from(fractions.ravel(), dtype, stream))
    # Leading elements without weight are no quantile, not even at 0.
    reached = where(totals == 0, -1, totals / whole).astype(dtype, copy=False)
    if len(rows) == 1:
        found = array_of(places(dense(view_of(reached[0])), view_of(q), after_equals=False))[None]
    else:
        found = reductions.count_nonzero(reached[:, None] < q[:, None], 2)
    last = rows.shape[1] - 1
    return take_along_axis(ordered, where(gives_nan, last, found.clip(0, last)), 1)
