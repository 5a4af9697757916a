"""Transpose compressed rows on the device."""

from __future__ import annotations

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.sparse._formats.rows import Rows


def transposed_rows(a: Rows) -> tuple[Rows, Array]:
    """Return the transpose, and the ``order`` for which its data is ``a.data[order]``."""
    index, queue = a.indices.dtype, a.data.queue
    order = xp.argsort(a.indices, kind="stable").astype(index)
    indices = (xp.searchsorted(a.indptr, order, "right") - 1).astype(index)
    columns = xp.arange(a.shape[1] + 1, dtype=index, queue=queue)
    indptr = xp.searchsorted(a.indices[order], columns).astype(index)
    return Rows(a.data[order], indices, indptr, (a.shape[1], a.shape[0])), order
