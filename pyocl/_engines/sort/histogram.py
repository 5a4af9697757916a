"""Counts and sums by bin. They sort, so they need no atomics and repeat bit for bit."""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    INDEX,
    INT64,
    Expression,
    View,
    converted,
    element,
    formula,
    pointer,
)
from pyocl._engines.elementwise import dense, evaluated
from pyocl._engines.indexing import gathered
from pyocl._engines.scan import Monoid, scan
from pyocl._engines.sort.search import places
from pyocl._engines.sort.sort import sorted_values, sorted_with_positions

_ENDS = pointer(0, INT64)
_SIZE = formula("ends[i] - (i ? ends[i - 1] : 0)", INT64, ends=_ENDS, i=INDEX)


def bin_dtype(count: int) -> DType:
    """Return the narrowest dtype for ``count`` bins, which takes the fewest passes to sort."""
    return canonical(np.min_scalar_type(max(count - 1, 0)))


def bin_totals(bins: View, count: int, weights: View | None) -> View:
    """Return the size of each bin, or the sum of its float32 or float64 weights.

    ``bins`` is 1-d, and holds integers below ``count``.
    """
    stream = bins.stream
    bins = dense(bins, bin_dtype(count))
    labels = evaluated(Expression(converted(INDEX, bins.dtype), (), (count,), stream))
    if weights is None:
        ends = places(sorted_values(bins), labels, after_equals=True)
        return evaluated(Expression(_SIZE, (ends,), (count,), stream))
    ordered, positions = sorted_with_positions(bins)
    ends = places(ordered, labels, after_equals=True)
    sums = _sums_within_bins(ordered, gathered(weights, positions))
    value, pairs = "size ? pairs[ends[i] - 1].x : 0", pointer(1, sums.dtype)
    last = formula(value, weights.dtype, size=_SIZE, ends=_ENDS, pairs=pairs, i=INDEX)
    return evaluated(Expression(last, (ends, sums), (count,), stream))


def _sums_within_bins(bins: View, weights: View) -> View:
    """Return pairs: a running sum, and whether a bin starts within what that covers."""
    pair = canonical(np.promote_types(weights.dtype, np.complex64))
    value = f"({c_name(pair)})(x, i && bins[i - 1] != bins[i])"
    marked = formula(value, pair, x=element(0, weights.dtype), bins=pointer(1, bins.dtype), i=INDEX)
    sums = View.empty(bins.stream, pair, bins.shape)
    values = Expression(marked, (weights, bins), bins.shape, bins.stream)
    scan(Monoid(pair, "b.y != 0 ? b : a + b", "0"), values, 0, sums)
    return sums
