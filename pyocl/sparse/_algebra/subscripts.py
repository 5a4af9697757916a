"""``A[rows, columns]``: submatrices and single entries."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl.array as xp
from pyocl._runtime import Stream
from pyocl.array._base import Array, view_of
from pyocl.sparse._algebra import rowwise
from pyocl.sparse._algebra.entries import entry_rows, kept, new_rows, runs_of, taken, values_at
from pyocl.sparse._algebra.operands import array_on, extremes
from pyocl.sparse._algebra.triplets import assembled
from pyocl.sparse._formats import Rows

Index = range | Array
"""Checked positions along an axis. An array is int64, and has none that is negative."""


def subscripted(a: Rows, key: object) -> Rows | Array:
    """Return a submatrix, or the values at pairs of indices."""
    stream = view_of(a.data).stream
    row_key, column_key = _two_keys(key)
    rows = _checked(row_key, a.shape[0], "row", stream)
    columns = _checked(column_key, a.shape[1], "column", stream)
    ranks = tuple(None if isinstance(each, range) else each.ndim for each in (rows, columns))
    if isinstance(rows, Array) and isinstance(columns, Array):
        if ranks == (0, 0) or (ranks == (1, 1) and rows.size == columns.size):
            values = values_at(a, rows.reshape(-1), columns.reshape(-1))
            return values if rows.ndim else values[0]
        if rows.shape[1:] == (1,) and columns.shape in ((columns.size,), (1, columns.size)):
            return _columns(_rows(a, rows.reshape(-1)), columns.reshape(-1))
    elif set(ranks) <= {None, 1}:
        return _columns(_rows(a, rows), columns)
    if 0 in ranks:
        raise IndexError(
            "a sparse Matrix has two axes; for one row write A[[i]], and for one column A[:, [j]]"
        )
    raise IndexError(
        "index arrays must be 1-d, and two of them name entries in pairs, so need one length; "
        "for a submatrix, write A[rows][:, columns]"
    )


def _two_keys(key: object) -> list[object]:
    keys = list(key) if isinstance(key, tuple) else [key]
    at = next((n for n, each in enumerate(keys) if each is Ellipsis), len(keys))
    keys[at : at + 1] = [slice(None)] * (2 - len(keys[:at] + keys[at + 1 :]))
    if len(keys) != 2:
        raise IndexError(f"a matrix has two axes, but was given {len(keys)} indices")
    return keys


def _checked(key: Any, extent: int, axis: str, stream: Stream) -> Index:
    if isinstance(key, slice):
        return range(extent)[key]
    if type(key) is int and not -extent <= key < extent:
        raise _outside(key, extent, axis)
    index = key if isinstance(key, Array) else np.asarray(key)
    if not index.size and not hasattr(key, "dtype"):
        index = index.astype("int64")
    if index.dtype.kind == "b":
        if index.shape != (extent,):
            raise IndexError(f"a mask of shape {index.shape} cannot choose among {extent} {axis}s")
        return xp.flatnonzero(array_on("A[...]", "index", index, stream))
    if index.dtype.kind not in "iu":
        given = index.dtype if hasattr(key, "dtype") or index.ndim else type(key).__name__
        raise IndexError(f"{axis}s are chosen by a slice, integers or a mask, not by {given}")
    for number in extremes(index):
        if not -extent <= number < extent:
            raise _outside(number, extent, axis)
    index = index.astype("int64", copy=False)
    return array_on("A[...]", "index", index + (index < 0) * extent, stream)


def _outside(number: int, extent: int, axis: str) -> IndexError:
    return IndexError(f"{axis} {number} is out of range for a matrix of {extent} {axis}s")


def _rows(a: Rows, rows: Index) -> Rows:
    if isinstance(rows, range):
        if rows == range(a.shape[0]):
            return a
        step = rows.step if len(rows) > 1 else 1
        rows = rows.start + step * xp.arange(len(rows), queue=a.data.queue)
    if rowwise.suits(a.data):
        return rowwise.taken_rows(a, rows)
    pointers, _, places = _segments(a.indptr, rows)
    shape = (rows.size, a.shape[1])
    return new_rows(taken(a.data, places), taken(a.indices, places), pointers, shape)


def _columns(a: Rows, columns: Index) -> Rows:
    if isinstance(columns, range):
        return a if columns == range(a.shape[1]) else _column_slice(a, columns)
    if rowwise.suits(a.data):
        return rowwise.taken_columns(a, columns)
    # An entry appears once for each time that its column is named.
    order = xp.argsort(columns, stable=True)
    bounds = xp.searchsorted(taken(columns, order), xp.arange(a.shape[1] + 1, queue=a.data.queue))
    _, entries, places = _segments(bounds, a.indices)
    triplets = (taken(a.data, entries), taken(entry_rows(a), entries), taken(order, places))
    return assembled(*triplets, (a.shape[0], columns.size))[0]


def _column_slice(a: Rows, columns: range) -> Rows:
    step, shape = columns.step if len(columns) > 1 else 1, (a.shape[0], len(columns))
    if step == 1 and rowwise.suits(a.data):
        return rowwise.column_slice(a, columns.start, len(columns))
    distances = a.indices.astype("int64") - columns.start
    numbers = distances // step
    is_chosen = (numbers * step == distances) & (numbers >= 0) & (numbers < len(columns))
    part = kept(a._replace(indices=numbers, shape=shape), is_chosen)
    return part if step > 0 else assembled(part.data, entry_rows(part), part.indices, shape)[0]


def _segments(bounds: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """Join some segments. Return their new bounds, and each element's segment and old place."""
    starts = taken(bounds, chosen)
    pointers, numbers, offsets = runs_of(taken(bounds[1:], chosen) - starts)
    return pointers, numbers, taken(starts, numbers) + offsets
