"""How values are distributed: histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._dtypes import canonical
from pyocl._engines.base import INT64, View
from pyocl._engines.elementwise import dense
from pyocl._engines.indexing import facts_of
from pyocl._engines.sort import bin_numbers, bin_totals, narrowest_index
from pyocl.array._base import (
    Array,
    along,
    array_of,
    as_view,
    as_views,
    default_dtype,
    default_real,
    element_dtype,
    flattened,
    integer,
    uploaded,
    view_of,
)
from pyocl.array._sorting import compared_dtype
from pyocl.array._statistics.bin_rules import WIDTH_RULES
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


def bincount(
    x: Array | ArrayLike, /, weights: Array | ArrayLike | None = None, minlength: int = 0
) -> Array:
    """Return how often 0, 1, 2... occur, or the sum of their weights. May wait for the largest."""
    view, weighed = _with_weights("bincount()", "x", x, weights)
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
    a: Array | ArrayLike,
    bins: int | str | Array | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Array | ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the count in each bin, and the bins' edges.

    It waits for the extremes of ``a`` unless ``range`` or the edges are given, for what a rule
    such as ``bins="auto"`` needs, and for edges that are on the device.
    """
    view, given = _with_weights("histogram()", "a", a, weights)
    view = flattened(view)
    edges = _edges("histogram()", view, bins, range, given)
    labels = _labels("histogram()", view, edges)
    weighed = None
    if given is not None:
        widest = {"f": float, "c": complex}.get(given.dtype.kind, int)
        weighed = dense(flattened(given), default_dtype(canonical(widest), view.stream))
    counts = array_of(along(bin_totals(labels, edges.size + 1, weighed), 0, 1, edges.size))
    if density:
        widths = (edges[1:] - edges[:-1]).astype(default_real(view.stream))
        return counts / widths / counts.sum(), edges
    return (counts if given is None else counts.astype(given.dtype, copy=False)), edges


def histogram_bin_edges(
    a: Array | ArrayLike,
    bins: int | str | Array | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    weights: Array | ArrayLike | None = None,
) -> Array:
    """Return the edges that `histogram` would."""
    view, given = _with_weights("histogram_bin_edges()", "a", a, weights)
    return _edges("histogram_bin_edges()", flattened(view), bins, range, given)


def histogram2d(
    x: Array | ArrayLike,
    y: Array | ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """Return the `histogramdd` of the points ``(x, y)``, and its edges along each."""
    points = [array_of(each) for each in as_views("histogram2d()", x=x, y=y)]
    if _length(bins) not in (None, 1, 2):
        bins = [bins, bins]
    counts, edges = histogramdd(points, bins, range, density, weights)
    return counts, edges[0], edges[1]


def histogramdd(
    sample: Array | ArrayLike | Sequence[Array],
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | ArrayLike | None = None,
) -> tuple[Array, list[Array]]:
    """Return how many points are in each cell of a grid, as floats, and its edges along each axis.

    ``sample`` is a matrix with a row for each point, or a list with an array for each axis.
    """
    function = "histogramdd()"
    columns = _coordinates(function, sample)
    each_bins = [bins] * len(columns) if _length(bins) is None else bins
    ranges = [None] * len(columns) if range is None else range
    if not len(columns) == len(each_bins) == len(ranges):
        raise InvalidValue(
            f"{function}: the points have {len(columns)} coordinates, but there are "
            f"{len(each_bins)} bins and {len(ranges)} ranges; give one of each for each axis"
        )
    _, given = _with_weights(function, "sample", array_of(columns[0]), weights)
    if given is not None:
        _check_real(function, "weights", given)
    edges = [_grid_edges(function, *each) for each in zip(columns, each_bins, ranges, strict=True)]
    # Each axis has a further bin at both ends, for what is out of range.
    shape = tuple(each.size + 1 for each in edges)
    cell = narrowest_index(math.prod(shape) + 1)
    first, *others = (array_of(_labels(function, *xs)) for xs in zip(columns, edges, strict=True))
    cells = first.astype(cell, copy=False)
    for labels, length in zip(others, shape[1:], strict=True):
        cells = cells * length + labels
    totals = array_of(bin_totals(view_of(cells), math.prod(shape), given and _widened(given)))
    real = default_real(columns[0].stream)
    counts = totals.reshape(shape)[(slice(1, -1),) * len(shape)].astype(real)
    if density:
        total = counts.sum()
        for axis, each in enumerate(edges, 1):
            counts = counts / (each[1:] - each[:-1]).reshape(-1, *[1] * (len(shape) - axis))
        counts = counts / total
    return counts, edges


def _length(bins: Any) -> int | None:
    return len(bins) if isinstance(bins, Sized) and getattr(bins, "ndim", 1) > 0 else None


def _coordinates(function: str, sample: Any) -> list[View]:
    if isinstance(sample, list | tuple) and sample and np.ndim(sample[0]):
        columns = as_views(function, **{f"sample[{at}]": x for at, x in enumerate(sample)})
    else:
        points = array_of(as_view(function, sample))
        columns = [view_of(x) for x in (points.T if points.ndim > 1 else [points.reshape(-1)])]
    shapes = {each.shape for each in columns}
    if len(shapes) != 1 or len(columns[0].shape) != 1:
        raise InvalidValue(
            f"{function}: the coordinates must be vectors of one length, not of {sorted(shapes)}"
        )
    for each in columns:
        _check_real(function, "sample", each)
    common = default_dtype(
        canonical(np.result_type(*(x.dtype for x in columns))), columns[0].stream
    )
    return [dense(each, common) for each in columns]


def _grid_edges(function: str, view: View, bins: Any, limits: Any) -> Array:
    if isinstance(bins, str):
        raise ArgumentError(f"{function}: a rule needs one axis; pass histogram_bin_edges(x, rule)")
    # Unlike in `histogram`, the data's dtype does not round the edges of a range.
    is_ranged = limits is not None or not view.size
    return _edges(
        function, View.empty(view.stream, INT64, (0,)) if is_ranged else view, bins, limits
    )


def _edges(function: str, view: View, bins: Any, limits: Any, weights: View | None = None) -> Array:
    is_rule = isinstance(bins, str)
    if is_rule and bins not in WIDTH_RULES:
        raise InvalidValue(f"{function}: bins={bins!r} is none of {', '.join(WIDTH_RULES)}")
    if is_rule and weights is not None:
        raise ArgumentError(f"{function}: bins={bins!r} takes no weights; pass a number or edges")
    needs_extremes = limits is None and np.ndim(bins) == 0 and view.size
    sample = np.array(_extremes(view) if needs_extremes else [], view.dtype) + np.uint8(0)
    if is_rule:
        # This refuses bad limits, and widens equal ones.
        ends = _host_edges(function, sample, 1, limits).tolist()
        bins = _ruled_count(bins, array_of(view), limits or ends, sample.tolist())
    host = _host_edges(function, sample, bins, limits)
    kept = default_dtype(canonical(host.dtype), view.stream)
    return array_of(uploaded(np.asarray(host, element_dtype(kept, view.stream)), view.stream))


def _host_edges(function: str, sample: NDArray[Any], bins: Any, limits: Any) -> NDArray[Any]:
    try:
        edges = np.histogram_bin_edges(sample, np.asarray(bins)[()], limits)
    except TypeError:
        raise ArgumentError(
            f"{function}: bins must be an integer or edges, and range two numbers, "
            f"not {bins!r} and {limits!r}"
        ) from None
    except ValueError as error:
        raise InvalidValue(f"{function}: {error}; pass other bins= or range=") from None
    if not edges.size:
        raise InvalidValue(f"{function}: 'bins' is empty; pass a number of bins, or their edges")
    return edges


def _ruled_count(rule: str, x: Array, ends: Any, extremes: list[float]) -> int:
    """Return how many bins a rule puts between two ends. Without ``extremes``, some may be out."""
    first, last = map(float, ends)
    if first == last:
        first, last = first - 0.5, last + 0.5
    if x.dtype.kind == "b":
        x = x.astype(np.uint8)
    if not extremes:
        x = x[(x >= first) & (x <= last)]
    if not x.size:
        return 1
    low, high = extremes or _extremes(view_of(x))
    width = WIDTH_RULES[rule](x, high - low, lambda bins: histogram(x, bins, (first, last))[0])
    if not width:
        return 1
    return math.ceil((last - first) / (width if x.dtype.kind == "f" else max(width, 1)))


def _labels(function: str, view: View, edges: Array) -> View:
    dtype = compared_dtype(function, view, view_of(edges))
    return bin_numbers(dense(view, dtype), dense(view_of(edges), dtype))


def _check_real(function: str, name: str, view: View) -> None:
    if view.dtype.kind not in "biuf":
        raise ArgumentError(
            f"{function}: '{name}' must be real, not {view.dtype}; pass its parts one at a time"
        )


def _with_weights(function: str, name: str, x: object, weights: object) -> tuple[View, View | None]:
    given = {name: x} if weights is None else {name: x, "weights": weights}
    view, *others = as_views(function, **given)
    _check_real(function, name, view)
    if not others:
        return view, None
    if others[0].dtype.kind != "c" or function == "bincount()":
        _check_real(function, "weights", others[0])
    if others[0].shape != view.shape:
        raise InvalidValue(
            f"{function}: 'weights' has shape {others[0].shape}, but the values {view.shape}; "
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
