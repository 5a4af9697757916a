"""Assemble compressed rows from (value, row, column) triplets in any order."""

from __future__ import annotations

from typing import NamedTuple

import pyocl.array as xp
from pyocl._engines.base import INT64, View, element, formula
from pyocl._engines.reduce import SHORT_SEGMENT, Segments, fold
from pyocl.array._base import Array, array_of, view_of
from pyocl.sparse._algebra import rowwise
from pyocl.sparse._algebra.entries import new_rows, taken
from pyocl.sparse._formats import Rows, check_row_count, index_dtype


class Assembly(NamedTuple):
    """Which triplets add up to each entry."""

    size: int
    """The number of triplets."""
    order: Array | None = None
    """The triplets by row, then by column, then as they were given. None if they came so."""
    segments: Segments | None = None
    """Each entry's part of ``order``. None if there are no duplicates."""

    @property
    def nbytes(self) -> int:
        parts = (self.order, self.segments and self.segments.starts)
        return sum(part.nbytes for part in parts if part is not None)

    def summed(self, values: Array) -> Array:
        """Return the entries' values from the triplets', which they may be, without waiting."""
        if self.order is None:
            return values
        if self.segments and self.segments.longest <= SHORT_SEGMENT and rowwise.suits(values):
            return rowwise.segment_sums(values, self.order, self.segments.starts)
        terms, dtype = taken(values, self.order), values.dtype
        if self.segments is None:
            return terms
        sums = xp.empty((1, self.segments.starts.size, 1), dtype, queue=values.queue)
        add = formula("a + b", dtype, a=element(0, dtype), b=element(1, dtype))
        fold(add, view_of(terms.reshape(1, -1, 1)), view_of(sums), segments=self.segments)
        return sums.reshape(-1)


def assembled(
    values: Array, rows: Array, columns: Array, shape: tuple[int, int]
) -> tuple[Rows, Assembly]:
    """Sort triplets that lie within ``shape``, and add up their duplicates. Waits."""
    count = values.size
    check_row_count(shape[0], view_of(values).stream)
    if bool(_ascend(rows, columns).all()):
        indptr = _row_starts(rows, shape[0])
        return new_rows(values, columns.copy(), indptr, shape), Assembly(count)
    sort = rowwise.sorted_triplets if rowwise.suits(values) else _sorted_triplets
    order, (starts, indices, indptr, _) = sort(rows, columns, shape)
    segments = None
    if starts.size < count:
        longest = xp.maximum(xp.diff(starts).max(initial=0), count - starts[-1])
        segments = Segments(view_of(starts), int(longest), _tile_sums)
    assembly = Assembly(count, order.astype(index_dtype(count), copy=False), segments)
    return new_rows(assembly.summed(values), indices, indptr, shape), assembly


def _sorted_triplets(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[Array, Rows]:
    """Return their stable order, and the pattern. Its values say where in the order each starts."""
    rows, columns = rows.astype(INT64, copy=False), columns.astype(INT64, copy=False)
    if shape[0] * shape[1] < 2**63:
        order = xp.argsort(rows * shape[1] + columns, stable=True)
    else:
        order = xp.lexsort((columns, rows))
    rows, columns = taken(rows, order), taken(columns, order)
    is_first = xp.ones(rows.size, bool, queue=rows.queue)
    is_first[1:] = _ascend(rows, columns)
    starts = xp.flatnonzero(is_first)
    if starts.size < rows.size:
        rows, columns = taken(rows, starts), taken(columns, starts)
    return order, Rows(starts, columns, _row_starts(rows, shape[0]), shape)


def _row_starts(rows: Array, count: int) -> Array:
    if rowwise.suits(rows):
        return rowwise.row_starts(rows, count)
    return xp.searchsorted(rows.astype(INT64, copy=False), xp.arange(count + 1, queue=rows.queue))


def _ascend(rows: Array, columns: Array) -> Array:
    """Return whether each triplet but the first lies after the one before it."""
    is_further_right = (rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1])
    return (rows[1:] > rows[:-1]) | is_further_right


def _tile_sums(tiles: View) -> View:
    return view_of(array_of(tiles).sum(2))
