"""Read matrices from files, through SciPy."""

from __future__ import annotations

import gzip
import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from pyocl._core.queue import Queue
from pyocl._extras import require
from pyocl.array._placement import Place, stream_at
from pyocl.errors import Error, InvalidValue, OutOfMemory
from pyocl.sparse import _market
from pyocl.sparse._convert import asmatrix
from pyocl.sparse._matrix import Matrix

_MALFORMED = (
    *(ValueError, OverflowError, EOFError, LookupError, OSError, TypeError, AttributeError),
    *(NotImplementedError, zipfile.BadZipFile, zlib.error),
)
_SMALLEST_INDEX_BYTES = 4


def read(
    path: str | os.PathLike[str],
    *,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    block_size: int | None = None,
    queue: Queue | None = None,
    device: Place = None,
) -> Matrix:
    """Load a Matrix Market file (``.mtx``, ``.mtx.gz``) or SciPy's ``.npz`` onto the device.

    The keywords are those of `asmatrix`.
    """
    host = read_host(Path(path), stream_at(device, queue).traits.max_allocation)
    return asmatrix(
        host, dtype=dtype, format=format, block_size=block_size, queue=queue, device=device
    )


def read_host(file: Path, max_bytes: int) -> Any:
    """Return a file's SciPy array, unless one of its parts would take more than ``max_bytes``."""
    for module in ("scipy.io", "scipy.sparse"):
        require(module, extra="sparse", feature="reading a matrix")
    # SciPy reports a missing or unreadable file as a malformed one.
    file.open("rb").close()
    is_npz = file.suffix.lower() == ".npz"
    try:
        return _read_npz(file, max_bytes) if is_npz else _read_market(file, max_bytes)
    except Error:
        raise
    except _MALFORMED as error:
        kind = "a matrix saved by scipy.sparse.save_npz" if is_npz else "a Matrix Market file"
        raise InvalidValue(f"cannot read {file} as {kind}: {error}") from error


def _read_npz(file: Path, max_bytes: int) -> Any:
    import scipy.sparse

    with zipfile.ZipFile(file) as archive:
        largest = max((member.file_size for member in archive.infolist()), default=0)
    _require_room(file, f"an array of {largest:,} bytes", largest, max_bytes)
    host = scipy.sparse.load_npz(file)
    longest = max(host.shape)
    _require_room(file, f"shape {host.shape}", longest * _SMALLEST_INDEX_BYTES, max_bytes)
    return host


def _read_market(file: Path, max_bytes: int) -> Any:
    import scipy.io
    import scipy.sparse

    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        start = stream.read(_market.MAX_HEADER_BYTES)
        rows, columns, entries = _market.announced(start)
        claim = f"{rows:,} x {columns:,} with {entries:,} entries"
        _require_room(file, claim, max(rows, columns, entries) * _SMALLEST_INDEX_BYTES, max_bytes)
        text, is_mirrored = _market.clean(start + _market.rest_of(stream, entries), entries)
    host = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text), spmatrix=False))
    if is_mirrored and _has_duplicates(host):
        raise ValueError(
            "it declares a symmetry, but lists an entry twice or in both triangles; "
            "keep one triangle, or declare it general"
        )
    return host


def _has_duplicates(host: Any) -> bool:
    # Compressing rows is quicker than sorting, but takes memory for every empty row too.
    merged = host.tocsr() if host.shape[0] <= host.nnz else host.copy()
    merged.sum_duplicates()
    return bool(merged.nnz != host.nnz)


def _require_room(file: Path, claim: str, nbytes: int, max_bytes: int) -> None:
    """Refuse an impossible size before SciPy allocates it."""
    if nbytes > max_bytes:
        raise OutOfMemory(
            f"{file} announces {claim}, more than fits in the {max_bytes:,} bytes that the device "
            "allows for one array"
        )
