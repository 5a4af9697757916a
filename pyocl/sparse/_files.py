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
from pyocl._runtime.stream import stream_for
from pyocl.errors import InvalidValue, OutOfMemory
from pyocl.sparse import _market
from pyocl.sparse._convert import asmatrix
from pyocl.sparse._matrix import Matrix

_MALFORMED = (
    ValueError,
    OverflowError,
    EOFError,
    KeyError,
    OSError,
    zipfile.BadZipFile,
    zlib.error,
)
_SMALLEST_INDEX_BYTES = 4


def read(
    path: str | os.PathLike[str], *, dtype: DTypeLike | None = None, queue: Queue | None = None
) -> Matrix:
    """Load a Matrix Market file (``.mtx``, ``.mtx.gz``) or SciPy's ``.npz`` onto the device."""
    require("scipy.io", extra="sparse", feature="pyocl.sparse.read")
    sparse = require("scipy.sparse", extra="sparse", feature="pyocl.sparse.read")
    file = Path(path)
    # SciPy reports a missing or unreadable file as a malformed one.
    file.open("rb").close()
    is_npz = file.suffix.lower() == ".npz"
    try:
        if is_npz:
            host = sparse.load_npz(file)
        else:
            host = _read_market(file, stream_for(queue).traits.max_allocation)
    except _MALFORMED as error:
        kind = "a matrix saved by scipy.sparse.save_npz" if is_npz else "a Matrix Market file"
        raise InvalidValue(f"cannot read {file} as {kind}: {error}") from error
    return asmatrix(host, dtype=dtype, queue=queue)


def _read_market(file: Path, max_allocation: int) -> Any:
    import scipy.io
    import scipy.sparse

    raw = file.read_bytes()
    text, is_mirrored = _market.clean(gzip.decompress(raw) if file.suffix.lower() == ".gz" else raw)
    rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(text))
    _check_size(file, rows, entries, max_allocation)
    host = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text), spmatrix=False))
    if is_mirrored and host.tocsr().nnz != host.nnz:
        raise ValueError(
            "it declares a symmetry, but lists an entry twice or in both triangles; "
            "keep one triangle, or declare it general"
        )
    return host


def _check_size(file: Path, rows: int, entries: int, max_allocation: int) -> None:
    """Refuse an impossible header before SciPy allocates what it announces."""
    if max(rows, entries) * _SMALLEST_INDEX_BYTES > max_allocation:
        raise OutOfMemory(
            f"{file} announces {rows:,} rows and {entries:,} entries, more than fit in the "
            f"{max_allocation:,} bytes that the device allows for one array"
        )
