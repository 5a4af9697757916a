"""Counts and sums by bin. They sort, so they need no atomics and repeat bit for bit."""

from __future__ import annotations

from functools import cache

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import Elementwise, dense
from pyocl._engines.elementwise.formula import Deferred
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.indexing.gather import gathered
from pyocl._engines.scan.scan import Monoid, scan
from pyocl._engines.sort.search import places
from pyocl._engines.sort.sort import INT64, sorted_values, sorted_with_positions

_COUNTS = Elementwise(
    [Parameter(Role.WRITE, "count", INT64), Parameter(Role.POINTER, "ends", INT64)],
    "count = ends[index] - (index ? ends[index - 1] : 0)",
)


def bin_dtype(count: int) -> DType:
    """Return the narrowest dtype for ``count`` bins, which takes the fewest passes to sort."""
    return canonical(np.min_scalar_type(max(count - 1, 0)))


def bin_totals(bins: View, count: int, weights: View | None) -> View:
    """Return the size of each bin, or the sum of its float32 or float64 weights.

    ``bins`` is 1-d, and holds integers below ``count``.
    """
    stream = bins.stream
    bins = dense(bins, bin_dtype(count))
    labels = _labels(bins.dtype).produce(View.empty(stream, bins.dtype, (count,)))
    if weights is None:
        ends = places(sorted_values(bins), labels, after_equals=True)
        return _COUNTS.produce(ends, ends)
    ordered, positions = sorted_with_positions(bins)
    ends = places(ordered, labels, after_equals=True)
    mark, add_within_bin, pick = _weighing(bins.dtype, weights.dtype)
    marked = mark.produce(ordered, gathered(weights, positions), ordered)
    running = View.empty(stream, marked.dtype, marked.shape)
    scan(add_within_bin, Deferred.of(marked), 0, running)
    return pick.produce(ends, ends, running)


@cache
def _labels(dtype: DType) -> Elementwise:
    return Elementwise([Parameter(Role.WRITE, "label", dtype)], "label = index")


@cache
def _weighing(label: DType, real: DType) -> tuple[Elementwise, Monoid, Elementwise]:
    """A pair is a sum, and whether a bin starts within what it covers."""
    pair = canonical(np.promote_types(real, np.complex64))
    name = c_name(pair)
    mark = Elementwise(
        [
            Parameter(Role.WRITE, "pair", pair),
            Parameter(Role.READ, "weight", real),
            Parameter(Role.POINTER, "bins", label),
        ],
        f"pair = ({name})(weight, index && bins[index - 1] != bins[index])",
    )
    pick = Elementwise(
        [
            Parameter(Role.WRITE, "sum", real),
            Parameter(Role.POINTER, "ends", INT64),
            Parameter(Role.POINTER, "running", pair),
        ],
        "sum = ends[index] > (index ? ends[index - 1] : 0) ? running[ends[index] - 1].x : 0",
    )
    return mark, Monoid(pair, "b.y != 0 ? b : a + b", "0"), pick
