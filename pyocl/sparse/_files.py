"""Read matrices from files, through SciPy."""

from __future__ import annotations

import os
import zipfile
import zlib
from pathlib import Path

from numpy.typing import DTypeLike

from pyocl._core.queue import Queue
from pyocl._extras import require
from pyocl._runtime.stream import stream_for
from pyocl.errors import InvalidValue, OutOfMemory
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
    io = require("scipy.io", extra="sparse", feature="pyocl.sparse.read")
    sparse = require("scipy.sparse", extra="sparse", feature="pyocl.sparse.read")
    file = Path(path)
    # SciPy reports a missing or unreadable file as a malformed one.
    file.open("rb").close()
    is_npz = file.suffix.lower() == ".npz"
    try:
        if is_npz:
            host = sparse.load_npz(file)
        else:
            rows, _, entries, *_ = io.mminfo(str(file))
            _check_size(file, rows, entries, stream_for(queue).traits.max_allocation)
            host = sparse.coo_array(io.mmread(str(file)))
    except _MALFORMED as error:
        kind = "a matrix saved by scipy.sparse.save_npz" if is_npz else "a Matrix Market file"
        raise InvalidValue(f"cannot read {file} as {kind}: {error}") from error
    return asmatrix(host, dtype=dtype, queue=queue)


def _check_size(file: Path, rows: int, entries: int, max_allocation: int) -> None:
    """Refuse an impossible header before SciPy allocates what it announces."""
    if max(rows, entries) * _SMALLEST_INDEX_BYTES > max_allocation:
        raise OutOfMemory(
            f"{file} announces {rows:,} rows and {entries:,} entries, more than fit in the "
            f"{max_allocation:,} bytes that the device allows for one array"
        )
