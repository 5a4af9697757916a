"""Go between a matrix and its compressed rows, on the device."""

from __future__ import annotations

from pyocl.array._base import from_host, view_of
from pyocl.sparse._algebra.matrix import Matrix, host_rows, matrix_of, storage_of
from pyocl.sparse._formats import HostCSR, Rows, Storage, index_dtype


def rows_of(A: Matrix) -> Rows:
    """Return the rows with their current values. They may be its own, so only read them."""
    plain = storage_of(A).plain
    if A._products is storage_of(A).products[False, False]:
        return plain.rows()
    host = host_rows(A)
    index = index_dtype(*A.shape, A.nnz)
    parts = (host.data, host.indices.astype(index), host.indptr.astype(index))
    data, indices, indptr = (from_host(part, plain.stream) for part in parts)
    return Rows(data, indices, indptr, A.shape)


def matrix_from(rows: Rows, format: str | None = None, block_size: int | None = None) -> Matrix:
    """Return a matrix that may keep the three arrays, and overwrites ``data`` in ``set_values``."""
    host = HostCSR(rows.data.get(), rows.indices.get(), rows.indptr.get(), rows.shape)
    stream = view_of(rows.data).stream
    return matrix_of(Storage(host, stream, format, block_size, was_reordered=False))
