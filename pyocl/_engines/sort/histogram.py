"""Counts and sums by bin, which repeat bit for bit.

A CPU adds up each chunk in order, and then the chunks. A GPU counts with atomics, but sorts to
sum, because floats depend on the order.
"""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK,
    INDEX,
    INT64,
    Expression,
    KernelSpec,
    View,
    converted,
    defines,
    element,
    formula,
    planned,
    pointer,
    sizes,
)
from pyocl._engines.elementwise import copied, dense, evaluated, fill
from pyocl._engines.indexing import gathered
from pyocl._engines.scan import Monoid, scan
from pyocl._engines.sort.search import places
from pyocl._engines.sort.sort import sorted_values, sorted_with_positions
from pyocl._runtime import Traits

# Elements for each work-item of a GPU. Counting takes more, since a group clears and adds its bins.
GPU_FINDING_ITEMS = 4
GPU_COUNTING_ITEMS = 32
LOCAL_BINS_PER_ITEM = 16
# A CPU's chunk has at least this many elements for each bin that it clears and adds.
CPU_ELEMENTS_PER_BIN = 4
_UINT, _FLOAT, _DOUBLE = map(canonical, ("uint32", "float32", "float64"))
_ENDS = pointer(0, INT64)
_SIZE = formula("ends[i] - (i ? ends[i - 1] : 0)", INT64, ends=_ENDS, i=INDEX)


def _macros(traits: Traits, part: str, bins: DType, number: DType) -> str:
    macros = {
        part.upper(): 1,
        "BIN": bins,
        "NUMBER": number,
        "REAL": _DOUBLE if number == _DOUBLE else _FLOAT,
        "IS_WEIGHTED": number.kind == "f",
        "LOCAL_BINS": f"({LOCAL_BINS_PER_ITEM} * GROUP_SIZE)",
    }
    return defines(macros)


_CONSTANTS = ("part", "bins", "number")
HISTOGRAM = KernelSpec(__file__, "histogram.cl", constants=_CONSTANTS, generate=_macros)
IN_ORDER = KernelSpec(
    __file__, "histogram.cl", "histogram_cpu.cl", constants=_CONSTANTS, generate=_macros
)


def bin_numbers(numbers: View, edges: View) -> View:
    """Return 1 for what is between the first two edges, and so on, as `histogram` has its bins.

    The rest gets 0 or the number of edges. Both views are 1-d, contiguous and of one real dtype.
    """
    stream, size = numbers.stream, numbers.size
    if numbers.dtype.char in "e?":
        numbers, edges = copied(numbers, _FLOAT), copied(edges, _FLOAT)
    bins = View.empty(stream, _bin_dtype(edges.size + 1), (size,))
    if size:
        kernels = HISTOGRAM.on(stream, part="find_bins", bins=bins.dtype, number=numbers.dtype)
        # A search takes a step for each bit of the number of edges.
        chunk = min(CPU_MIN_CHUNK, stream.traits.max_loop_steps // 64)
        chunk = chunk if stream.traits.is_cpu else GPU_FINDING_ITEMS * kernels.group_size
        kernels["find_bins"](
            numbers, size, chunk, edges, edges.size, bins, groups=-(-size // chunk)
        )
    return bins


@planned
def bin_totals(bins: View, count: int, weights: View | None) -> View:
    """Return the size of each bin, or the sum of its float32 or float64 weights.

    ``bins`` is 1-d, and holds integers below ``count``. The weights are contiguous.
    """
    stream, dtype = bins.stream, weights.dtype if weights else INT64
    if not bins.size:
        fill(totals := View.empty(stream, dtype, (count,)), np.zeros((), dtype))
        return totals
    bins = dense(bins, _bin_dtype(2) if bins.dtype.kind == "b" else None)
    bins = bins.retyped(canonical(f"u{bins.dtype.itemsize}"))
    # In float32, a long sum in order would lose too many digits.
    if sizes.runs_long_loops(stream.traits) and dtype != _FLOAT:
        return _added_in_order(bins, View.empty(stream, dtype, (count,)), weights)
    if weights is None and bins.size < 1 << 32:
        return _counted_atomically(bins, count)
    return _totals_by_sorting(bins, count, weights)


def _bin_dtype(count: int) -> DType:
    """Return the narrowest dtype for ``count`` bins, which takes the fewest passes to sort."""
    return canonical(np.min_scalar_type(max(count - 1, 0)))


def _added_in_order(bins: View, totals: View, weights: View | None) -> View:
    stream, count = bins.stream, totals.size
    kernels = IN_ORDER.on(stream, part="in_order", bins=bins.dtype, number=totals.dtype)
    most = stream.traits.compute_units * CPU_CHUNKS_PER_UNIT
    chunks = max(1, min(most, bins.size // max(CPU_MIN_CHUNK, CPU_ELEMENTS_PER_BIN * count)))
    rows = totals if chunks == 1 else View.empty(stream, totals.dtype, (chunks, count))
    chunk = -(-bins.size // chunks)
    kernels["add_chunks"](bins, bins.size, chunk, count, weights, rows, groups=chunks)
    if chunks > 1:
        part = CPU_MIN_CHUNK
        kernels["add_rows"](rows, chunks, count, part, totals, groups=-(-count // part))
    return totals


def _counted_atomically(bins: View, count: int) -> View:
    stream = bins.stream
    fill(totals := View.empty(stream, _UINT, (count,)), np.zeros((), _UINT))
    kernels = HISTOGRAM.on(stream, part="count_atomically", bins=bins.dtype, number=_UINT)
    chunk = GPU_COUNTING_ITEMS * kernels.group_size
    kernels["count_bins"](bins, bins.size, chunk, count, totals, groups=-(-bins.size // chunk))
    return copied(totals, INT64)


def _totals_by_sorting(bins: View, count: int, weights: View | None) -> View:
    stream = bins.stream
    bins = dense(bins, _bin_dtype(count))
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
