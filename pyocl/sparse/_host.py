"""Compressed rows on the host, checked so that no bad index reaches a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl.array._checks import array_shape, host_array
from pyocl.errors import ArgumentError, InvalidValue


class HostCSR(NamedTuple):
    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]


def matrix_shape(shape: Sequence[int]) -> tuple[int, int]:
    extents = array_shape(shape)
    if len(extents) != 2:
        raise InvalidValue(f"a matrix has two axes, but the shape is {extents}")
    return extents[0], extents[1]


def from_scipy(matrix: Any) -> HostCSR:
    """Convert a SciPy matrix of any format, leaving it unchanged."""
    shape = matrix_shape(matrix.shape)
    if matrix.format == "csc":
        # SciPy's conversion trusts the indices, and writes out of bounds if they are wrong.
        from_arrays(matrix.data, matrix.indices, matrix.indptr, shape[::-1], ("column", "row"))
    if matrix.format == "coo" and matrix.dtype.kind in "iu":
        # Duplicates are about to be summed, which must not wrap around. astype() would sum first.
        matrix = type(matrix)((matrix.data.astype(np.float64), matrix.coords), shape=shape)
    rows = matrix.tocsr()
    return from_arrays(rows.data, rows.indices, rows.indptr, shape)


def from_arrays(
    data: object,
    indices: object,
    indptr: object,
    shape: tuple[int, int],
    axes: tuple[str, str] = ("row", "column"),
) -> HostCSR:
    """Check the three arrays against each other and ``shape``."""
    values = _flat("data", data, "biufc", "numbers")
    columns = _flat("indices", indices, "iu", "integers")
    starts = _flat("indptr", indptr, "iu", "integers")
    major, minor = axes
    if len(starts) != shape[0] + 1:
        raise InvalidValue(
            f"indptr has {len(starts)} entries, but {shape[0]} {major}s need {shape[0] + 1}"
        )
    if len(values) != len(columns):
        raise InvalidValue(f"data has {len(values)} entries, but indices has {len(columns)}")
    if starts[0] != 0 or starts[-1] != len(values):
        raise InvalidValue(
            f"indptr must run from 0 to the number of entries, {len(values)}, "
            f"but runs from {starts[0]} to {starts[-1]}"
        )
    decreases = starts[1:] < starts[:-1]
    if decreases.any():
        at = decreases.argmax()
        raise InvalidValue(
            f"indptr must not decrease, but {major} {at} runs from {starts[at]} to {starts[at + 1]}"
        )
    if len(columns) and not 0 <= int(columns.min()) <= int(columns.max()) < shape[1]:
        at = columns.argmin() if columns.min() < 0 else columns.argmax()
        raise InvalidValue(
            f"{major} {np.searchsorted(starts, at, side='right') - 1} has an entry in {minor} "
            f"{columns[at]}, but the matrix has {shape[1]} {minor}s, numbered from 0"
        )
    return HostCSR(values, columns, starts, shape)


def _flat(name: str, value: object, kinds: str, contents: str) -> NDArray[Any]:
    array = host_array(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise ArgumentError(
            f"{name} must be a 1-d array of {contents}, not {array.ndim}-d of {array.dtype}; "
            "the order is (data, indices, indptr)"
        )
    return array
