"""Right-hand sides and solutions in files."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl.cli._output import replacing
from pyocl.errors import InvalidValue
from pyocl.sparse._files import read_host

WRITABLE = (".npy", ".mtx", ".txt")


def read_vector(path: Path, length: int, max_bytes: int) -> NDArray[Any]:
    """Return the ``length`` numbers of a file that holds one row or column."""
    name = path.name.lower()
    if name.endswith((".mtx", ".mtx.gz", ".npz")):
        values = read_host(path, max_bytes)
    else:
        kind = "an array saved by numpy.save" if name.endswith(".npy") else "a column of numbers"
        try:
            values = np.lib.format.open_memmap(path, "r") if name.endswith(".npy") else _text(path)
        except (ValueError, OverflowError) as error:
            raise InvalidValue(f"cannot read {path} as {kind}: {error}") from error
    if values.shape not in ((length,), (length, 1), (1, length)):
        raise InvalidValue(
            f"{path} has shape {values.shape}, but the matrix needs one column of {length} numbers"
        )
    if values.dtype.kind not in "biufc":
        raise InvalidValue(f"{path} holds {values.dtype}, but must hold numbers")
    return np.array(values.toarray() if hasattr(values, "toarray") else values).reshape(length)


def _text(path: Path) -> NDArray[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an empty file is refused for its length
        values = np.loadtxt(path, complex, comments=("#", "%"), ndmin=1, encoding="utf-8-sig")
    return values if values.imag.any() else values.real


def write_vector(path: Path, values: NDArray[Any]) -> None:
    """Save every digit, in the format that the suffix names."""
    import scipy.io

    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npy":
            np.save(stream, values)
        elif suffix == ".mtx":
            scipy.io.mmwrite(stream, values[:, None], symmetry="general")
        else:
            np.savetxt(stream, values, "%.17g%+.17gj" if values.dtype.kind == "c" else "%.17g")
