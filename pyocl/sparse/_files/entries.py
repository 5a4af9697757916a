"""What matrix files of every format must satisfy, checked before SciPy trusts their numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl.errors import OutOfMemory
from pyocl.sparse._formats import from_arrays, summable

DAMAGED = "it is damaged or truncated"
_SMALLEST_INDEX_BYTES = 4


def require_room(claim: str, nbytes: int, max_bytes: int) -> None:
    """Refuse an impossible size before it is allocated."""
    if nbytes > max_bytes:
        raise OutOfMemory(
            f"it announces {claim}, more than fits in the {max_bytes:,} bytes that the device "
            "allows for one array"
        )


def check_sizes(shape: tuple[int, int], entries: int, symmetry: str, max_bytes: int) -> None:
    rows, columns = shape
    if symmetry != "general" and rows != columns:
        raise ValueError(
            f"it is declared {symmetry}, but {rows:,} x {columns:,} is not square; "
            "correct the sizes or the symmetry"
        )
    claim = f"{rows:,} x {columns:,} with {entries:,} entries"
    require_room(claim, max(rows, columns, entries) * _SMALLEST_INDEX_BYTES, max_bytes)


def from_columns(
    values: NDArray[Any], rows: NDArray[Any], starts: NDArray[Any], shape: tuple[int, int]
) -> Any:
    """Return the COO array of compressed columns."""
    import scipy.sparse

    parts = from_arrays(values, rows, starts, shape[::-1], ("column", "row"))
    return scipy.sparse.csc_array((summable(values), parts.indices, parts.indptr), shape).tocoo()


def mirrored(listed: Any, symmetry: str) -> Any:
    """Return the whole COO array, given the entries that a file of this symmetry lists."""
    if symmetry == "general":
        return listed
    is_off = listed.row != listed.col
    images = listed.data[is_off]
    if symmetry == "hermitian":
        images = images.conj()
    elif symmetry == "skew-symmetric":
        if listed.data[~is_off].any():
            raise ValueError(
                "it is declared skew-symmetric, but its diagonal is not zero; "
                "list every entry, and declare no symmetry"
            )
        images = -images
    rows = np.concatenate([listed.row, listed.col[is_off]])
    columns = np.concatenate([listed.col, listed.row[is_off]])
    whole = type(listed)((np.concatenate([listed.data, images]), (rows, columns)), listed.shape)
    if _has_duplicates(whole):
        raise ValueError(
            "it declares a symmetry, but lists an entry twice or in both triangles; list each "
            "entry of one triangle once, or, if both triangles are complete, declare it general"
        )
    return whole


def _has_duplicates(host: Any) -> bool:
    # Compressing rows is quicker than sorting, but takes memory for every empty row too.
    merged = host.tocsr() if host.shape[0] <= host.nnz else host.copy()
    merged.sum_duplicates()
    return bool(merged.nnz != host.nnz)
