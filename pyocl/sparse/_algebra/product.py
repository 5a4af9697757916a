"""The product of two sparse matrices, in a symbolic and a numeric phase."""

from __future__ import annotations

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.sparse._formats import Rows


def _terms(a: Rows, b: Rows) -> tuple[Array, Array, Array]:
    counts = xp.diff(b.indptr)[a.indices].astype("int64")
    left = xp.repeat(xp.arange(counts.size, queue=a.data.queue), counts)
    shift = b.indptr[a.indices] - (xp.cumsum(counts) - counts)
    right = xp.arange(left.size, queue=a.data.queue) + shift[left]
    rows = xp.searchsorted(a.indptr, left, "right") - 1
    return left, right, rows * b.shape[1] + b.indices[right]


def product_pattern(a: Rows, b: Rows) -> Rows:
    """Return the rows of ``a @ b``, with values that are not set."""
    keys, width, queue = xp.unique(_terms(a, b)[2]), max(b.shape[1], 1), a.data.queue
    indptr = xp.searchsorted(keys, xp.arange(a.shape[0] + 1, queue=queue) * width)
    data = xp.empty(keys.size, xp.result_type(a.data, b.data), queue=queue)
    shape = (a.shape[0], b.shape[1])
    return Rows(data, (keys % width).astype("int32"), indptr.astype("int32"), shape)


def multiply_into(c: Rows, a: Rows, b: Rows) -> None:
    """Set the values of ``c``, which has the pattern of ``a @ b``."""
    left, right, keys = _terms(a, b)
    c.data[...] = 0
    xp.add.at(c.data, xp.searchsorted(xp.unique(keys), keys), a.data[left] * b.data[right])
