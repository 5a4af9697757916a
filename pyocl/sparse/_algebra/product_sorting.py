"""Any rows of a sparse product, by listing their terms and sorting those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.sparse._formats import Rows

# A term takes about 64 bytes while it is sorted. Batches smaller than this leave a GPU idle.
MIN_BATCH_TERMS = 1 << 22

ListColumns = Callable[[Array, Array], None]
"""Ends a symbolic phase: takes the ``indptr`` made from the counts, and fills the ``indices``."""


class Terms(NamedTuple):
    """The terms of some rows, in the order of their entries in ``a`` and then in ``b``."""

    rows: Array
    in_a: Array
    in_b: Array
    keys: Array
    """The row's place in ``rows`` times the number of columns, plus the column."""


def count_columns(a: Rows, b: Rows, rows: Array, counts: Array) -> ListColumns:
    """Set the counts of these rows."""
    found = []
    for terms in _batches(a, b, rows):
        keys = xp.unique(terms.keys)
        firsts = xp.arange(terms.rows.size + 1, queue=rows.queue) * b.shape[1]
        counts[terms.rows] = xp.diff(xp.searchsorted(keys, firsts))
        found.append((terms.rows, keys))

    def list_columns(indptr: Array, indices: Array) -> None:
        for batch, keys in found:
            indices[_entries(indptr, batch)[1]] = (keys % b.shape[1]).astype(indices.dtype)

    return list_columns


def multiply_rows(c: Rows, a: Rows, b: Rows, rows: Array) -> None:
    for terms in _batches(a, b, rows):
        owners, in_c = _entries(c.indptr, terms.rows)
        places = xp.searchsorted(owners * b.shape[1] + c.indices[in_c], terms.keys)
        sums = xp.zeros(in_c.size, c.data.dtype, queue=rows.queue)
        xp.add.at(sums, places, a.data[terms.in_a] * b.data[terms.in_b])
        c.data[in_c] = sums


def _entries(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """Return, for each entry of these rows, its row's place in ``rows`` and its own in ``data``."""
    ends = indptr[1:][rows]
    totals = xp.cumsum(ends - indptr[rows], dtype=np.int64)
    numbers = xp.arange(int(totals[-1]) if rows.size else 0, queue=rows.queue)
    owners = xp.searchsorted(totals, numbers, "right")
    return owners, numbers + (ends - totals)[owners]


def _batches(a: Rows, b: Rows, rows: Array) -> Iterator[Terms]:
    """Yield the terms of whole rows, few enough at a time to take about the operands' memory."""
    owners, in_a = _entries(a.indptr, rows)
    middle = a.indices[in_a]
    work = xp.zeros(rows.size, np.int64, queue=rows.queue)
    xp.add.at(work, owners, (b.indptr[1:][middle] - b.indptr[middle]).astype(np.int64))
    del owners, in_a, middle
    batches = np.cumsum(work.get()) // max(MIN_BATCH_TERMS, (a.data.size + b.data.size) // 4)
    cuts = np.flatnonzero(np.diff(batches)) + 1
    most_rows = (2**63 - 1) // b.shape[1]  # so that the keys do not overflow
    for first, last in pairwise(
        sorted({*cuts.tolist(), *range(0, rows.size, most_rows), rows.size})
    ):
        owners, in_a = _entries(a.indptr, rows[first:last])
        factors, in_b = _entries(b.indptr, a.indices[in_a])
        keys = owners[factors] * b.shape[1] + b.indices[in_b]
        yield Terms(rows[first:last], in_a[factors], in_b, keys)
