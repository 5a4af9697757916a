"""Counts and sums by bin, which repeat bit for bit.

A CPU adds up each chunk in order, and then the chunks. A GPU counts with atomics, but sorts to
sum, because floats depend on the order.
"""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK,
    INT64,
    Expression,
    KernelSpec,
    Node,
    View,
    defines,
    element,
    formula,
    planned,
    sizes,
)
from pyocl._engines.elementwise import copied, dense, evaluated, fill
from pyocl._engines.sort.update import Update, narrowest_index, sorted_indices, update_sorted
from pyocl._runtime import Traits

# Elements for each work-item of a GPU. Counting takes more, since a group clears and adds its bins.
GPU_FINDING_ITEMS = 4
GPU_COUNTING_ITEMS = 32
LOCAL_BINS_PER_ITEM = 16
MAX_ATOMIC_COUNT = 2**32 - 1
# A CPU's chunk has at least this many elements for each bin that it clears and adds.
CPU_ELEMENTS_PER_BIN = 4
_UINT, _FLOAT, _DOUBLE = map(canonical, ("uint32", "float32", "float64"))


def _macros(traits: Traits, part: str, bins: DType, number: DType) -> str:
    macros = {
        part.upper(): 1,
        "BIN": bins,
        "NUMBER": number,
        "REAL": _DOUBLE if number == _DOUBLE else _FLOAT,
        "IS_WEIGHTED": part == "weighted",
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
    bins = View.empty(stream, narrowest_index(edges.size + 1), (size,))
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
    """Return the size of each bin, or the sum of its weights.

    ``bins`` is 1-d, and holds integers below ``count``. The weights are contiguous.
    """
    stream, dtype = bins.stream, weights.dtype if weights else INT64
    if not bins.size:
        fill(totals := View.empty(stream, dtype, (count,)), np.zeros((), dtype))
        return totals
    bins = dense(bins, narrowest_index(2) if bins.dtype.kind == "b" else None)
    bins = bins.retyped(canonical(f"u{bins.dtype.itemsize}"))
    # In float32, a long sum in order would lose too many digits.
    if sizes.runs_long_loops(stream.traits) and dtype.char not in "fF":
        return _added_in_order(bins, View.empty(stream, dtype, (count,)), weights)
    if weights is None:
        return _counted_atomically(bins, count)
    return _totals_by_sorting(bins, count, weights)


def _added_in_order(bins: View, totals: View, weights: View | None) -> View:
    stream, count = bins.stream, totals.size
    kernels = IN_ORDER.on(
        stream, part="weighted" if weights else "counted", bins=bins.dtype, number=totals.dtype
    )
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
    stream, half = bins.stream, bins.size // 2
    if bins.size > MAX_ATOMIC_COUNT:
        parts = (
            bins.rearranged((size,), None, bins.offset + start * bins.dtype.itemsize)
            for start, size in ((0, half), (half, bins.size - half))
        )
        counts = tuple(_counted_atomically(part, count) for part in parts)
        return evaluated(Expression(_sum_of_two(INT64), counts, (count,), stream))
    fill(totals := View.empty(stream, _UINT, (count,)), np.zeros((), _UINT))
    kernels = HISTOGRAM.on(stream, part="count_atomically", bins=bins.dtype, number=_UINT)
    chunk = GPU_COUNTING_ITEMS * kernels.group_size
    kernels["count_bins"](bins, bins.size, chunk, count, totals, groups=-(-bins.size // chunk))
    return copied(totals, INT64)


def _sum_of_two(dtype: DType) -> Node:
    return formula("a + b", dtype, a=element(0, dtype), b=element(1, dtype))


def _totals_by_sorting(bins: View, count: int, weights: View) -> View:
    stream, dtype = bins.stream, weights.dtype
    fill(totals := View.empty(stream, dtype, (count,)), np.zeros((), dtype))
    added = _sum_of_two(dtype)
    target, values = (
        each.rearranged((each.size, 1), (*each.strides, 0), each.offset)
        for each in (totals, weights)
    )
    update_sorted(target, sorted_indices(bins, count), values, Update(added, added))
    return totals
