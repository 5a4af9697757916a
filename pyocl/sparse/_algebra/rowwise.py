"""A CPU's way to make a matrix from others: row by row, in one or two passes over the entries.

The callers' array operations give the same bits on any device, but take a dozen passes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

import pyocl.array as xp
from pyocl._core.kernels import Launch
from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    INT64,
    KernelSpec,
    View,
    runs_long_loops,
)
from pyocl._engines.elementwise import dense
from pyocl._engines.scan import prefix_sums
from pyocl._runtime import Stream
from pyocl.array._base import Array, array_of, download, uploaded, view_of
from pyocl.sparse._algebra.entries import with_indices
from pyocl.sparse._formats import Rows, cpu_items, index_dtype, transposed_rows


def suits(array: Array) -> bool:
    """Whether the array's device runs these kernels."""
    return runs_long_loops(view_of(array).stream.traits)


def added(a: Rows, b: Rows, subtract: bool) -> Rows:
    return _built("subtract_rows" if subtract else "add_rows", [a, b], [], a.shape)


def multiplied(a: Rows, b: Rows) -> Rows:
    return _built("multiply_entries", [a, b], [], a.shape)


def kronecker_product(a: Rows, b: Rows) -> Rows:
    shape = (a.shape[0] * b.shape[0], a.shape[1] * b.shape[1])
    return _built("kronecker_rows", [a, b], b.shape, shape, a.data.size * b.data.size)


def from_diagonals(diagonals: dict[int, Array], shape: tuple[int, int]) -> Rows:
    """Each offset has one value, or all of its diagonal's."""
    offsets = sorted(diagonals)
    sizes = np.array([diagonals[offset].size for offset in offsets])
    values = view_of(xp.concatenate([diagonals[offset] for offset in offsets]))
    table = uploaded(np.column_stack([offsets, sizes.cumsum() - sizes, sizes > 1]), values.stream)
    arguments, work = (values, table, len(offsets), shape[1]), shape[0] * len(offsets)
    return _counted_and_filled("diagonal_rows", arguments, INT64, values.dtype, shape, work)


def from_blocks(blocks: Sequence[tuple[int, int, Rows]], shape: tuple[int, int]) -> Rows:
    """Each block comes with its first row and column, and after those to its left."""
    like, entries = view_of(blocks[0][2].data), sum(block.data.size for _, _, block in blocks)
    stream, index = like.stream, index_dtype(*shape, entries)

    def append(ends: Array, data: View | None, indices: View | None) -> None:
        for top, left, block in blocks:
            if block.data.size:
                launch = _kernel("append_block", stream, block.indices.dtype, like.dtype, index)
                place = (block.shape[0], left, view_of(ends[top:]), data, indices)
                launch(*_views(block), *place, groups=cpu_items(stream.traits, block.data.size))

    lengths = xp.zeros(shape[0] + 1, index, queue=stream.queue)
    append(lengths, None, None)
    indptr = array_of(prefix_sums(view_of(lengths), index, inclusive=False))
    data, indices = (View.empty(stream, dtype, (entries,)) for dtype in (like.dtype, index))
    append(indptr.copy(), data, indices)
    return Rows(array_of(data), array_of(indices), indptr, shape)


def taken_rows(a: Rows, rows: Array) -> Rows:
    work = a.data.size * rows.size // max(a.shape[0], 1)
    return _built("take_rows", [a], [dense(view_of(rows))], (rows.size, a.shape[1]), work)


def taken_columns(a: Rows, columns: Array) -> Rows:
    a = with_indices(a, index_dtype(*a.shape, a.data.size, columns.size))
    keys = columns.astype(a.indices.dtype, copy=False)
    _, uses, bounds = _grouped(keys, keys, a.shape[1])
    pattern, shape = (view_of(bounds), view_of(uses)), (a.shape[0], columns.size)
    result = _built("take_columns", [a], pattern, shape)
    _sort(result)
    return result


def column_slice(a: Rows, left: int, width: int) -> Rows:
    return _built("take_band", [a], (left, left + width, 0, left), (a.shape[0], width))


def band(a: Rows, lowest: int, highest: int) -> Rows:
    """Return the entries on the diagonals from ``lowest`` to ``highest``."""
    return _built("take_band", [a], (lowest, highest + 1, 1, 0), a.shape)


def sorted_triplets(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[Array, Rows]:
    """Return their stable order, and the pattern. Its values say where in the order each starts."""
    index = index_dtype(*shape, rows.size)
    rows, columns = (each.astype(index, copy=False) for each in (rows, columns))
    columns, order, indptr = _grouped(rows, columns, shape[0])
    _sort(Rows(order, columns, indptr, shape))
    pattern = (view_of(indptr), view_of(columns))
    return order, _counted_and_filled("distinct_columns", pattern, index, INT64, shape, rows.size)


def row_starts(rows: Array, count: int) -> Array:
    """Return the ``indptr`` of ``count`` rows, given the ascending row of each entry."""
    stream, index = view_of(rows).stream, index_dtype(count, rows.size)
    numbers, indptr = dense(view_of(rows)), View.empty(stream, index, (count + 1,))
    launch = _kernel("find_row_starts", stream, rows.dtype, index, index)
    launch(numbers, rows.size, count, indptr, groups=cpu_items(stream.traits, rows.size))
    return array_of(indptr)


def segment_sums(values: Array, order: Array, starts: View) -> Array:
    """Add up the segments of ``values[order]`` term by term, without waiting."""
    stream = starts.stream
    sums = View.empty(stream, values.dtype, starts.shape)
    terms = (dense(view_of(values)), view_of(order), order.size)
    launch = _kernel("add_segments", stream, order.dtype, values.dtype, order.dtype)
    launch(*terms, starts, starts.size, sums, groups=cpu_items(stream.traits, order.size))
    return array_of(sums)


def _grouped(keys: Array, values: Array, extent: int) -> tuple[Array, Array, Array]:
    """Sort stably by keys below ``extent``. Return the values, the order, and each key's start."""
    # The transpose of a single row is a counting sort, which does not mind repeated columns.
    indptr = array_of(uploaded(np.array([0, keys.size], keys.dtype), view_of(keys).stream))
    keys, values = (array_of(dense(view_of(each))) for each in (keys, values))
    grouped, order = transposed_rows(Rows(values, keys, indptr, (1, extent)))
    return grouped.data, order, grouped.indptr


def _sort(a: Rows) -> None:
    if a.data.size:
        stream, index = view_of(a.data).stream, a.indices.dtype
        spare = [view_of(xp.empty_like(part)) for part in (a.data, a.indices)]
        launch = _kernel("sort_rows", stream, index, a.data.dtype, index)
        launch(*map(view_of, a[:3]), *a.shape, *spare, groups=cpu_items(stream.traits, a.data.size))


def _built(
    name: str,
    operands: Sequence[Rows],
    others: Sequence[int | View],
    shape: tuple[int, int],
    work: int | None = None,
) -> Rows:
    """Run a kernel whose first arguments are matrices. By default, their entries are its work."""
    index = np.result_type(*(each.indices.dtype for each in operands))
    views = [view for each in operands for view in _views(with_indices(each, index))]
    work = sum(each.data.size for each in operands) if work is None else work
    return _counted_and_filled(name, [*views, *others], index, operands[0].data.dtype, shape, work)


def _counted_and_filled(
    name: str,
    arguments: Sequence[int | View],
    index: DType,
    dtype: DType,
    shape: tuple[int, int],
    work: int,
) -> Rows:
    """Run a kernel that has a ``RESULT``. Waits."""
    stream = next(each.stream for each in arguments if isinstance(each, View))
    totals = View.empty(stream, INT64, (cpu_items(stream.traits, work + shape[0]),))
    count = _kernel(name, stream, index, dtype, index_dtype(*shape))
    count(*arguments, shape[0], totals, None, None, None, groups=totals.size)
    entries = int(download(totals).sum())
    wide = index_dtype(*shape, entries)
    parts = ((dtype, entries), (wide, entries), (wide, shape[0] + 1))
    data, indices, indptr = (View.empty(stream, kind, (size,)) for kind, size in parts)
    fill = _kernel(name, stream, index, dtype, wide)
    fill(*arguments, shape[0], totals, data, indices, indptr, groups=totals.size)
    return Rows(array_of(data), array_of(indices), array_of(indptr), shape)


def _views(a: Rows) -> list[View]:
    """Return ``ROWS`` in ``rows.cl``."""
    return [view_of(a.indptr), view_of(a.indices), view_of(a.data)]


def _kernel(name: str, stream: Stream, index: DType, dtype: DType, new_index: DType) -> Launch:
    indices = {"INDEX": index, "PACK": f"{c_name(index)}8", "NEW_INDEX": new_index}
    values = {"VALUE": dtype, "IS_COMPLEX": dtype.kind == "c"}
    return _spec(name).on(stream, 1, "", "", **indices, **values)[name]


@cache
def _spec(name: str) -> KernelSpec:
    constants = ("INDEX", "PACK", "NEW_INDEX", "VALUE", "IS_COMPLEX")
    return KernelSpec(__file__, "rowwise_cpu.cl", constants=constants, only=name)
