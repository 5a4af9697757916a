"""Transpose compressed rows on the device."""

from __future__ import annotations

import numpy as np

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl._engines.base import CPU_MIN_CHUNK, Kernels, KernelSpec, runs_long_loops
from pyocl._engines.scan import prefix_sums
from pyocl.array._base import Array, array_of, view_of
from pyocl.sparse._formats.rows import Rows

# A GPU orders a column by comparing all its pairs. With longer ones, a radix sort is faster.
GPU_LONGEST_COLUMN = 512

TRANSPOSE = KernelSpec(__file__, "transpose.cl", constants=("INDEX", "VALUE", "IN_CHUNKS"))


@profiled_as("transpose")
def transposed_rows(a: Rows) -> tuple[Rows, Array]:
    """Return the transpose, and the ``order`` for which its data is ``a.data[order]``."""
    index, stream, (rows, columns) = a.indices.dtype, view_of(a.data).stream, a.shape
    entries = a.data.size
    order, indices, data = (xp.empty_like(part) for part in (a.indices, a.indices, a.data))
    if not entries:
        indptr = xp.zeros(columns + 1, index, like=a.data)
        return Rows(data, indices, indptr, (columns, rows)), order
    traits = stream.traits
    in_chunks = runs_long_loops(traits)
    kernels = TRANSPOSE.on(stream, INDEX=index, VALUE=a.data.dtype, IN_CHUNKS=in_chunks)
    source = (*map(view_of, a[:3]), rows, entries)
    result = (view_of(order), view_of(indices), view_of(data))
    if in_chunks:
        # The chunks' counts together take no more memory than the indices.
        chunks = max(1, min(traits.compute_units, entries // max(columns, CPU_MIN_CHUNK)))
        chunk = -(-entries // chunks)
        counts = view_of(xp.zeros(columns * chunks + 1, index, like=a.data))
        kernels["count_entries"](view_of(a.indices), entries, chunk, counts, groups=chunks)
        starts = prefix_sums(counts, index, inclusive=False)
        indptr = array_of(starts)[::chunks].copy()
        kernels["move_entries"](*source, chunk, starts, *result, groups=chunks)
    else:
        indptr, grouped, is_sorted = _grouped_by_column(kernels, a)
        groups = (view_of(indptr), view_of(grouped), int(is_sorted))
        kernels["move_entries"](*source, *groups, *result, items=entries)
    return Rows(data, indices, indptr, (columns, rows)), order


def _grouped_by_column(kernels: Kernels, a: Rows) -> tuple[Array, Array, bool]:
    """Return where each column starts, the entries by column, and whether a column's ascend."""
    index, entries = a.indices.dtype, a.data.size
    if index != np.int32:  # too wide for the atomics that every device has
        order = xp.argsort(a.indices, kind="stable")
        columns = xp.arange(a.shape[1] + 1, queue=a.data.queue)
        return xp.searchsorted(a.indices[order], columns), order, True
    counts = view_of(xp.zeros(a.shape[1] + 1, index, like=a.data))
    is_too_long, slots = xp.zeros(1, index, like=a.data), view_of(xp.empty_like(a.indices))
    given, limit = (view_of(a.indices), entries), (GPU_LONGEST_COLUMN, view_of(is_too_long))
    kernels["count_entries"](*given, counts, slots, *limit, items=entries)
    starts = prefix_sums(counts, index, inclusive=False)
    if is_too_long.get()[0]:
        return array_of(starts), xp.argsort(a.indices, kind="stable").astype(index), True
    grouped = xp.empty_like(a.indices)
    kernels["group_entries"](*given, starts, slots, view_of(grouped), items=entries)
    return array_of(starts), grouped, False
