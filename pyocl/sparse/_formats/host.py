"""Compressed rows on the host, checked so that no bad index reaches a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl.array._base import array_shape, host_array
from pyocl.errors import ArgumentError, InvalidValue


class HostCSR(NamedTuple):
    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]
    block_hint: int | None = None
    """The side of the square blocks that the source was known to consist of."""


def matrix_shape(shape: Sequence[int]) -> tuple[int, int]:
    extents = array_shape(shape)
    if len(extents) != 2:
        raise InvalidValue(f"a matrix has two axes, but the shape is {extents}")
    if max(extents) >= 2**53:
        raise InvalidValue(f"a matrix has fewer than 2**53 rows and columns, not {extents}")
    return extents[0], extents[1]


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
    return HostCSR(values, _signed(columns), _signed(starts), shape)


def check_extremes(axis: str, extremes: Sequence[int], extent: int) -> None:
    for number in extremes:
        if not 0 <= number < extent:
            raise InvalidValue(
                f"there is an entry in {axis} {number}, but the matrix has {extent} {axis}s, "
                "numbered from 0"
            )


def is_canonical(host: HostCSR) -> bool:
    """Whether each row's columns ascend, which also rules out duplicates."""
    ascends = np.empty(len(host.indices) + 1, bool)
    np.greater(host.indices[1:], host.indices[:-1], out=ascends[1:-1])
    ascends[host.indptr] = True
    return bool(ascends.all())


def canonicalised(host: HostCSR) -> tuple[HostCSR, bool]:
    """Sort each row and add up its duplicates. Also return whether there was any need to."""
    if is_canonical(host):
        return host, False
    rows = row_numbers(host)
    if host.shape[0] * host.shape[1] < 2**63:
        order = np.argsort(rows * host.shape[1] + host.indices, kind="stable")
    else:
        order = np.lexsort((host.indices, rows))
    data, indices = summable(host.data)[order], host.indices[order]
    is_first = np.empty(len(indices) + 1, bool)
    np.not_equal(indices[1:], indices[:-1], out=is_first[1:-1])
    is_first[host.indptr] = True
    if is_first.all():
        return host._replace(data=data, indices=indices), True
    firsts = np.flatnonzero(is_first[:-1])
    indptr = np.searchsorted(firsts, host.indptr)
    return HostCSR(np.add.reduceat(data, firsts), indices[firsts], indptr, host.shape), True


def summable(data: NDArray[Any]) -> NDArray[Any]:
    """Return values in a dtype in which a sum of duplicates does not wrap around."""
    dtype = np.float64 if data.dtype.kind in "biu" else np.promote_types(data.dtype, np.float32)
    return data.astype(dtype, copy=False)


def values_in_pattern(
    host: HostCSR, pattern: HostCSR, first_row: int | None = None
) -> NDArray[Any]:
    """Return a value for each entry of ``pattern``: that of ``host``, or else zero.

    ``first_row`` is for messages: where the rows begin in a distributed matrix.
    """
    if np.array_equal(host.indptr, pattern.indptr) and np.array_equal(
        host.indices, pattern.indices
    ):
        return host.data
    # SciPy's arithmetic drops entries that come out as zero. Complex numbers sort as pairs do.
    given, known = (row_numbers(each) + 1j * each.indices for each in (host, pattern))
    places = np.searchsorted(known, given)
    is_known = np.append(known, -1)[places] == given
    if (strays := given[~is_known & (host.data != 0)]).size:
        row, column = int(strays[0].real), int(strays[0].imag)
        where = f"row {row}" if first_row is None else f"global row {first_row + row}"
        raise InvalidValue(
            f"set_values(): the entry in {where}, column {column} is not in the matrix's "
            f"pattern; make a new matrix{' with asmatrix()' * (first_row is None)}"
        )
    values = np.zeros(len(known), host.data.dtype)
    values[places[is_known]] = host.data[is_known]
    return values


def row_numbers(host: HostCSR) -> NDArray[Any]:
    """Return the row of each entry."""
    return np.repeat(np.arange(host.shape[0], dtype=np.int64), np.diff(host.indptr))


def _signed(integers: NDArray[Any]) -> NDArray[Any]:
    return integers if integers.dtype == np.int32 else integers.astype(np.int64, copy=False)


def _flat(name: str, value: object, kinds: str, contents: str) -> NDArray[Any]:
    array = host_array(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise ArgumentError(
            f"{name} must be a 1-d array of {contents}, not {array.ndim}-d of {array.dtype}; "
            "the order is (data, indices, indptr)"
        )
    return array
