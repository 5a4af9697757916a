"""Read a matrix from a file, in the format that its suffix names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from numpy.typing import DTypeLike

from pyocl._core.queues import Queue
from pyocl._extras import require
from pyocl._imports import load
from pyocl.array._base import Place, stream_at
from pyocl.errors import InvalidValue, OutOfMemory
from pyocl.sparse._algebra import Matrix, asmatrix
from pyocl.sparse._files import harwell_boeing, matlab, matrix_market, npz
from pyocl.sparse._files.entries import DAMAGED

# Imported when needed, since Python may be built without bz2.
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2"}
# The collections name a file after its type, such as .rua for real, unsymmetric and assembled.
_HARWELL_BOEING_SUFFIX = re.compile(r"\.(?:hb|rb|[rcip][suhzr][ae])")


def read(
    path: str | os.PathLike[str],
    *,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    block_size: int | None = None,
    queue: Queue | None = None,
    device: Place = None,
) -> Matrix:
    """Load a Matrix Market, Harwell-Boeing, MATLAB or SciPy ``.npz`` file onto the device.

    The suffix names the format, and may be followed by ``.gz`` or ``.bz2``. The keywords
    are those of `asmatrix`.
    """
    host = read_host(Path(path), stream_at(device, queue).traits.max_allocation)
    return asmatrix(
        host, dtype=dtype, format=format, block_size=block_size, queue=queue, device=device
    )


def read_host(file: Path, max_bytes: int, variable: str = "A") -> Any:
    """Return a file's SciPy array, unless one of its parts would take more than ``max_bytes``.

    ``variable`` chooses among those of a MATLAB file.
    """
    for module in ("scipy.io", "scipy.sparse"):
        require(module, extra="sparse", feature="reading a matrix")
    suffix = format_suffix(file)
    if suffix == ".npz":
        with reading(file, "a matrix saved by scipy.sparse.save_npz") as stream:
            return npz.read(stream, max_bytes)
    if suffix == ".mat":
        with reading(file, "a MATLAB file") as stream:
            return matlab.read(stream, max_bytes, variable)
    if _HARWELL_BOEING_SUFFIX.fullmatch(suffix):
        with reading(file, "a Harwell-Boeing file") as stream:
            return harwell_boeing.read(stream, max_bytes)
    with reading(file, "a Matrix Market file") as stream:
        return matrix_market.read(stream, max_bytes)


def format_suffix(file: Path) -> str:
    """Return the suffix in lower case, or the one before it if the file is compressed."""
    return (Path(file.stem) if file.suffix.lower() in _UNPACKERS else file).suffix.lower()


@contextmanager
def reading(file: Path, kind: str) -> Iterator[IO[bytes]]:
    """Open and unpack a file. What goes wrong after that is blamed on its contents."""
    unpacker = load(_UNPACKERS.get(file.suffix.lower(), "io"))
    with unpacker.open(file, "rb") as stream:
        try:
            yield stream
        except (OutOfMemory, MemoryError) as error:
            cause = str(error) or "the host has too little memory"
            raise OutOfMemory(f"cannot read {file}: {cause}") from None
        except ValueError as error:
            raise InvalidValue(f"cannot read {file} as {kind}: {error}") from error
        except Exception as error:  # On bad bytes, the unpackers and NumPy raise all kinds.
            raise InvalidValue(f"cannot read {file} as {kind}: {DAMAGED} ({error})") from error
