"""The files of ``scipy.sparse.save_npz``.

NumPy allocates whatever an array's header announces, and SciPy rounds indices that are not whole,
so the headers are checked first.
"""

from __future__ import annotations

import math
import zipfile
from typing import IO, Any

import numpy as np

from pyocl.sparse._files.entries import DAMAGED, check_sizes, require_room
from pyocl.sparse._formats import checked

_INDEX_ARRAYS = ("shape", "indices", "indptr", "coords", "row", "col", "offsets")
_KINDS = {"format": "SU", "_is_array": "b", "data": "biufc"} | dict.fromkeys(_INDEX_ARRAYS, "iu")


def read(stream: IO[bytes], max_bytes: int) -> Any:
    """Return the file's sparse array, with a vector as a column."""
    import scipy.sparse

    with zipfile.ZipFile(stream) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if "format" not in members:
            raise ValueError("it holds no sparse matrix; save one with that function")
        try:
            for name in filter(members.__contains__, _KINDS):
                with archive.open(members[name]) as array:
                    _check_header(name, array, members[name].file_size, max_bytes)
            stream.seek(0)
            host = scipy.sparse.load_npz(stream)
        except ValueError as error:
            raise ValueError(f"{DAMAGED} ({error})") from error
    check_sizes((host.shape[0], host.shape[-1]), 0, "general", max_bytes)
    if host.ndim == 1 and host.format == "csr":
        host = scipy.sparse.csc_array((host.data, host.indices, host.indptr), (*host.shape, 1))
    return checked(host.reshape(-1, 1) if host.ndim == 1 else host)


def _check_header(name: str, array: IO[bytes], size: int, max_bytes: int) -> None:
    require_room(f"an array of {size:,} bytes", size, max_bytes)
    npy: Any = np.lib.format
    is_first = npy.read_magic(array) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(array)
    if dtype.kind not in _KINDS[name]:
        raise ValueError(f"its array {name!r} holds {dtype}")
    # An array that ended early would also escape the archive's checksum.
    if math.prod(shape) * dtype.itemsize != (held := size - array.tell()):
        raise ValueError(f"its array {name!r} has shape {shape} of {dtype}, but {held:,} bytes")
