"""How values are distributed: medians and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    INT64,
    Expression,
    View,
    converted,
    element,
    formula,
    scalar,
)
from pyocl._engines.elementwise import copied, dense, evaluated, reshaped
from pyocl._engines.indexing import facts_of
from pyocl._engines.sort import bin_numbers, bin_totals, sorted_values
from pyocl.array._base import (
    Array,
    along,
    array_of,
    as_view,
    as_views,
    default_dtype,
    default_real,
    delivered,
    element_dtype,
    flattened,
    integer,
    integers,
    other_axes,
    uploaded,
    view_of,
)
from pyocl.array._sorting import compared_dtype
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["bincount", "histogram", "median"]


def median(
    x: Array | ArrayLike,
    /,
    axis: int | Sequence[int] | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """Return the middle value over ``axis``, or the mean of the middle two; NaN if any is."""
    view = as_view("median()", x)
    _check_real("median()", "x", view)
    every = range(len(view.shape))
    axes = (
        tuple(every) if axis is None else normalize_axis_tuple(integers("axis", axis), len(every))
    )
    kept = other_axes(view, axes)
    length, rows = (math.prod(view.shape[each] for each in part) for part in (axes, kept))
    if not length:
        raise InvalidValue(f"median(): shape {view.shape} has no elements along axis={axis}")
    ordered = sorted_values(reshaped(view.permuted([*kept, *axes]), (rows, length)))
    columns = [along(ordered, 1, at, at + 1) for at in ((length - 1) // 2, length // 2, length - 1)]
    dtype = view.dtype if view.dtype.kind == "f" else default_real(view.stream)
    result = _middle(columns, length % 2, dtype)
    shape = [1 if each in axes else view.shape[each] for each in (every if keepdims else kept)]
    return delivered("median()", reshaped(result, tuple(shape)), out)


def bincount(
    x: Array | ArrayLike, /, weights: Array | ArrayLike | None = None, minlength: int = 0
) -> Array:
    """Return how often 0, 1, 2... occur, or the sum of their weights. May wait for the largest."""
    view, weighed = _with_weights("bincount()", x, weights)
    if view.dtype.kind not in "biu" and view.size:
        raise ArgumentError(
            f"bincount(): 'x' must hold integers, not {view.dtype}; use astype() or histogram()"
        )
    if len(view.shape) != 1:
        raise InvalidValue(f"bincount(): 'x' must be 1-d, not of shape {view.shape}; use ravel()")
    if (count := integer("bincount()", "minlength", minlength)) < 0:
        raise InvalidValue(f"bincount(): minlength must not be negative, but is {minlength}")
    if not view.size:
        return array_of(bin_totals(view, count, None))
    count = max(count, _largest_bin(view) + 1)
    return array_of(bin_totals(view, count, weighed and _widened(weighed)))


def histogram(
    x: Array | ArrayLike,
    /,
    bins: int | Array | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Array | ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the count in each bin, and the bins' edges.

    It waits for the extremes of ``x`` unless ``range`` or the edges are given, and for edges
    that are on the device.
    """
    view, given = _with_weights("histogram()", x, weights)
    if isinstance(bins, str):
        raise ArgumentError(f"histogram(): bins={bins!r} is not available; pass a number or edges")
    if given is not None and given.dtype.kind != "f":
        raise ArgumentError(
            f"histogram(): 'weights' must be floating-point, not {given.dtype}; use astype()"
        )
    view = flattened(view)
    needs_extremes = range is None and np.ndim(bins) == 0 and view.size
    sample = np.array(_extremes(view) if needs_extremes else [], view.dtype)
    try:
        host = np.histogram_bin_edges(sample + np.uint8(0), np.asarray(bins)[()], range)
    except TypeError:
        raise ArgumentError(
            "histogram(): bins must be an integer or edges, and range two numbers, "
            f"not {bins!r} and {range!r}"
        ) from None
    except ValueError as error:
        raise InvalidValue(f"histogram(): {error}; pass other bins= or range=") from None
    if not host.size:
        raise InvalidValue("histogram(): 'bins' is empty; pass a number of bins, or their edges")
    kept = default_dtype(canonical(host.dtype), view.stream)
    edges = array_of(uploaded(np.asarray(host, element_dtype(kept, view.stream)), view.stream))
    dtype = compared_dtype("histogram()", view, view_of(edges))
    view, table = dense(view, dtype), dense(view_of(edges), dtype)
    labels = bin_numbers(view, table)
    weighed = given and reshaped(_widened(given), view.shape)
    counts = array_of(along(bin_totals(labels, table.size + 1, weighed), 0, 1, table.size))
    if density:
        widths = (edges[1:] - edges[:-1]).astype(default_real(view.stream))
        return counts / widths / counts.sum(), edges
    if given is None:
        return counts, edges
    return array_of(copied(view_of(counts), given.dtype)), edges


def _check_real(function: str, name: str, view: View) -> None:
    if view.dtype.kind not in "biuf":
        raise ArgumentError(
            f"{function}: '{name}' must be real, not {view.dtype}; pass its parts one at a time"
        )


def _with_weights(function: str, x: object, weights: object) -> tuple[View, View | None]:
    view, *others = as_views(function, x=x, **({} if weights is None else {"weights": weights}))
    _check_real(function, "x", view)
    if not others:
        return view, None
    _check_real(function, "weights", others[0])
    if others[0].shape != view.shape:
        raise InvalidValue(
            f"{function}: 'weights' has shape {others[0].shape}, but 'x' {view.shape}; "
            "give each element one weight"
        )
    return view, others[0]


def _widened(weights: View) -> View:
    return dense(weights, default_real(weights.stream))


def _extremes(view: View) -> list[float]:
    array = array_of(view)
    return [each.item() for each in (array.min(), array.max())]


def _largest_bin(bins: View) -> int:
    facts, dtype = facts_of(bins), bins.dtype
    if facts.largest is None:
        # Without its sign, a negative number is larger than any other.
        is_signed = dtype.kind == "i"
        unsigned = bins.retyped(canonical(f"u{dtype.itemsize}")) if is_signed else bins
        largest = int(array_of(unsigned).max())
        if is_signed and largest >> 8 * dtype.itemsize - 1:
            lowest = int(array_of(bins).min())
            raise InvalidValue(f"bincount(): 'x' holds {lowest}; shift it to start at 0 or above")
        facts.largest = largest
    return facts.largest


def _middle(columns: list[View], is_odd: int, dtype: DType) -> View:
    low, high, last = (converted(element(at, x.dtype), dtype) for at, x in enumerate(columns))
    code = "isnan(last) ? last : is_odd ? low : (low + high) * 0.5f"
    middle = formula(code, dtype, low=low, high=high, last=last, is_odd=scalar(3, INT64))
    return evaluated(Expression(middle, (*columns, is_odd), columns[0].shape, columns[0].stream))
