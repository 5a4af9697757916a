"""Sums and products of compressed rows. The operands have one dtype, and shapes that fit."""

from __future__ import annotations

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.sparse._algebra import rowwise
from pyocl.sparse._algebra.entries import (
    entry_rows,
    kept,
    located,
    new_rows,
    pointers_of,
    runs_of,
    store,
    taken,
)
from pyocl.sparse._formats import Rows


def added(a: Rows, b: Rows, *, subtract: bool = False) -> Rows:
    """Return ``a + b`` or ``a - b``, with the entries of both patterns."""
    if rowwise.suits(a.data):
        return rowwise.added(a, b, subtract)
    a, b = _on_one_pattern(a, b)
    return a._replace(data=a.data - b.data if subtract else a.data + b.data)


def multiplied(a: Rows, b: Rows) -> Rows:
    """Return the elementwise product, with the entries that both patterns have."""
    if rowwise.suits(a.data):
        return rowwise.multiplied(a, b)
    wide_a, wide_b = _on_one_pattern(a, b)
    product = wide_a._replace(data=wide_a.data * wide_b.data)
    if a.data.size == b.data.size == product.data.size:
        return product
    rows = entry_rows(product)
    in_a, in_b = (located(each, rows, product.indices)[1] for each in (a, b))
    # An infinity or a NaN times an entry that is not stored is a NaN.
    return kept(product, (in_a & in_b) | (product.data != 0))


def kronecker_product(a: Rows, b: Rows) -> Rows:
    if rowwise.suits(a.data):
        return rowwise.kronecker_product(a, b)
    b_lengths, height = xp.diff(b.indptr).astype("int64"), max(b.shape[0], 1)
    pointers, rows, offsets = runs_of((xp.diff(a.indptr)[:, None] * b_lengths).reshape(-1))
    a_rows, b_rows = rows // height, rows % height
    lengths = taken(b_lengths, b_rows)
    left = taken(a.indptr, a_rows) + offsets // lengths
    right = taken(b.indptr, b_rows) + offsets % lengths
    columns = taken(a.indices, left).astype("int64") * b.shape[1] + taken(b.indices, right)
    shape = (a.shape[0] * b.shape[0], a.shape[1] * b.shape[1])
    return new_rows(taken(a.data, left) * taken(b.data, right), columns, pointers, shape)


def _on_one_pattern(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    """Give each a zero where only the other has an entry. Waits."""
    if a.has_pattern_of(b):
        return a, b
    queue = a.data.queue
    a_before_b, is_shared = located(a, entry_rows(b), b.indices)
    b_before_a, _ = located(b, entry_rows(a), a.indices)
    # An entry comes after some of those of a, and after some of those that only b has.
    new_before = pointers_of(~is_shared)
    a_places = xp.arange(a.data.size, queue=queue) + taken(new_before, b_before_a)
    b_places = a_before_b + new_before[:-1]
    count = a.data.size + int(new_before[-1])
    indices = xp.empty(count, "int64", queue=queue)

    def widened(part: Rows, places: Array) -> Array:
        data = xp.zeros(count, part.data.dtype, queue=queue)
        store(data, places, part.data)
        store(indices, places, part.indices.astype("int64", copy=False))
        return data

    a_data, b_data = widened(a, a_places), widened(b, b_places)
    union = new_rows(a_data, indices, a.indptr + taken(new_before, b.indptr), a.shape)
    return union, union._replace(data=b_data)
