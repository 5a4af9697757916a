"""Go between a matrix and its compressed rows, on the device."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

import pyocl.array as xp
from pyocl.array._base import view_of
from pyocl.sparse._algebra.matrix import Matrix, matrix_of, storage_of
from pyocl.sparse._formats import Rows, Storage


def rows_of(A: Matrix) -> Rows:
    """Return the rows with their current values. They may be its own, so only read them."""
    rows = storage_of(A).rows(A._is_transposed)
    return rows._replace(data=xp.conj(rows.data)) if A._is_conjugated else rows


def matrix_from(rows: Rows, format: str | None = None, block_size: int | None = None) -> Matrix:
    """Return a matrix with its own copy of the values. It may keep ``indices`` and ``indptr``."""
    stream = view_of(rows.data).stream
    return matrix_of(Storage(rows, stream, format, block_size, was_reordered=False))


def matrix_as(A: Matrix, dtype: DTypeLike) -> Matrix:
    """Return a copy in a dtype that is complex if ``A`` is. A change of precision is one pass."""
    return matrix_of(storage_of(A).astype(np.dtype(dtype)), A._is_transposed, A._is_conjugated)
