"""Order statistics: the elements at given places of sorted rows."""

from __future__ import annotations

from pyocl._engines.base import CPU_CHUNKS_PER_UNIT, KernelSpec, View, runs_long_loops
from pyocl._engines.indexing import Positions, gather
from pyocl._engines.sort.order import comparable, order_arguments, word_dtype
from pyocl._engines.sort.sort import CPU_MIN_CHUNK, sorted_values

SELECT = KernelSpec(__file__, "order.cl", "select.cl", constants=("WORD",), main="select_ranks")

# Beyond so many ranks a sort is faster, and so it is for elements that take few radix passes.
MAX_RANKS, MIN_ITEMSIZE = 24, 4


def ranked(rows: View, ranks: View) -> View:
    """Return ``sort(rows[i])[ranks[i, j]]``, for contiguous int64 ranks that are in range.

    One row of ``ranks`` may serve all ``rows``.
    """
    stream, dtype, traits = rows.stream, rows.dtype, rows.stream.traits
    (height, length), count = rows.shape, ranks.shape[1]
    shape = (height, count)
    if not height * count:
        return View.empty(stream, dtype, shape)
    is_serial = traits.is_cpu and runs_long_loops(traits)
    if not is_serial or count > MAX_RANKS or dtype.itemsize < MIN_ITEMSIZE or dtype.kind == "c":
        ordered = sorted_values(rows)
        starts = ordered.rearranged(shape, (ordered.strides[0], 0), ordered.offset)
        return gather(starts, Positions(ranks.broadcast(shape), length, dtype.itemsize))
    share = -(-height // (traits.compute_units * CPU_CHUNKS_PER_UNIT))
    run = max(share, CPU_MIN_CHUNK // length)
    items = -(-height // run)
    kernels, results = SELECT.on(stream, 1, WORD=word_dtype(dtype)), View.empty(stream, dtype, shape)
    keys = kernels.scratch(items * length * dtype.itemsize)
    inputs = (comparable(rows), height, length, run, ranks, count * (ranks.shape[0] > 1), count)
    kernels["select_ranks"](*inputs, *order_arguments(dtype), keys, results, groups=items)
    return results
