"""One rank's rows on the host: checked, and divided by who owns their columns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl.array._base import Array, host_array, is_scipy_matrix
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._formats import (
    HostCSR,
    canonicalised,
    from_arrays,
    from_scipy,
    index_dtype,
    matrix_shape,
)

_NO_ROWS = "a rank without rows passes ([], [], [0])"


class Boundary(NamedTuple):
    """Where the entries in other ranks' columns belong among all of this rank's."""

    rows: NDArray[np.int64]
    """The local rows that have such entries, ascending."""
    columns: NDArray[np.int64]
    """The global columns that have such entries, ascending."""
    places: NDArray[np.int64]
    """Each such entry's position in the order of the canonical rows."""


def on_host(function: str, name: str, given: Any) -> Any:
    """Return a matrix as it is, and CSR arrays as NumPy's."""
    if is_scipy_matrix(given) or isinstance(given, HostCSR):
        matrix_shape(given.shape)
        return given
    if not (isinstance(given, tuple) and len(given) == 3):
        refuse_pyopencl(given, f"{function}: '{name}'")
        is_nothing = given is None or (isinstance(given, list | tuple) and not given)
        fix = _NO_ROWS if is_nothing else "wrap dense values in scipy.sparse.csr_array"
        raise ArgumentError(
            f"{function}: '{name}' must be a SciPy sparse matrix or (data, indices, indptr), not "
            f"{type(given).__name__}; {fix}"
        )
    parts = tuple(part.get() if isinstance(part, Array) else host_array(part) for part in given)
    if parts[2].ndim != 1 or not parts[2].size:
        raise InvalidValue(
            f"{function}: indptr has shape {parts[2].shape}, but needs one entry more than there "
            f"are rows; {_NO_ROWS}"
        )
    return parts


def is_csr_triple(given: object) -> bool:
    """Tell ``(data, indices, indptr)`` from a vector of three numbers."""
    return isinstance(given, tuple) and len(given) == 3 and np.ndim(given[0]) > 0


def row_count(source: Any) -> int:
    return len(source[2]) - 1 if isinstance(source, tuple) else int(source.shape[0])


def canonical_rows(function: str, source: Any, first_row: int, width: int) -> tuple[HostCSR, bool]:
    """Return the checked rows of `on_host`'s result, and whether the values were reordered."""
    if isinstance(source, HostCSR):
        return source, False
    try:
        if not isinstance(source, tuple):
            return from_scipy(source)
        data, indices, indptr = source
        host = from_arrays(data, indices, indptr, matrix_shape((row_count(source), width)))
    except InvalidValue as error:
        stray = _stray_entry(source, width)
        if stray is None:
            raise InvalidValue(
                f"{function}: in the part whose row 0 is global row {first_row}: {error}"
            ) from None
        raise InvalidValue(
            f"{function}: global row {first_row + stray[0]} has an entry in column {stray[1]}, "
            f"but the matrix has {width} columns, numbered from 0"
        ) from None
    return canonicalised(host)


def _stray_entry(source: Any, width: int) -> tuple[int, int] | None:
    """Return the local row and the column of an entry outside the matrix, if one can be found."""
    format = "csr" if isinstance(source, tuple) else source.format
    if format == "lil":
        entries = ((row, column) for row, each in enumerate(source.rows) for column in each)
        return next((entry for entry in entries if not 0 <= entry[1] < width), None)
    if format == "coo":
        columns, rows = source.col, source.row
    elif format == "csr":
        columns, rows = source[1:] if isinstance(source, tuple) else (source.indices, source.indptr)
    else:
        return None
    columns, rows = np.asarray(columns), np.asarray(rows)
    if any(each.ndim != 1 or each.dtype.kind not in "iu" for each in (columns, rows)):
        return None
    strays = np.flatnonzero((columns < 0) | (columns >= width))
    if not strays.size or (format == "coo" and len(rows) != len(columns)):
        return None
    at = strays[0]
    if format == "coo":
        return int(rows[at]), int(columns[at])
    if rows[0] or rows[-1] != len(columns) or (rows[1:] < rows[:-1]).any():
        return None
    return int(np.searchsorted(rows, at, side="right")) - 1, int(columns[at])


def divided(host: HostCSR, start: int, stop: int) -> tuple[HostCSR, HostCSR, Boundary]:
    """Return the entries in columns ``start`` to ``stop``, the others, and where those belong.

    The first part counts columns from ``start``. The second has only `Boundary`'s rows and columns.
    """
    is_own = (host.indices >= start) & (host.indices < stop)
    places = np.flatnonzero(~is_own)
    kept = is_own if places.size else slice(None)
    shape = (host.shape[0], stop - start)
    indices = host.indices[kept]
    if start and indices.size:
        indices = (indices - start).astype(index_dtype(*shape), copy=False)
    before = np.searchsorted(places, host.indptr)
    hint = host.block_hint
    if hint and (shape[0] % hint or start % hint or stop % hint):
        hint = None
    own = HostCSR(host.data[kept], indices, host.indptr - before, shape, hint)

    rows = np.flatnonzero(np.diff(before))
    columns, numbers = np.unique(host.indices[places].astype(np.int64), return_inverse=True)
    indptr = np.append(before[rows], len(places))
    remote = HostCSR(host.data[places], numbers, indptr, (len(rows), len(columns)))
    return own, remote, Boundary(rows, columns, places)


def own_places(boundary: Boundary, entries: int) -> NDArray[Any]:
    """Return the positions that ``boundary.places`` leaves for entries in the rank's columns."""
    return np.delete(np.arange(entries, dtype=index_dtype(entries)), boundary.places)


def joined(own: HostCSR, remote: HostCSR, boundary: Boundary, start: int, width: int) -> HostCSR:
    """Undo `divided`."""
    entries = len(own.data) + len(remote.data)
    data, indices = np.empty(entries, own.data.dtype), np.empty(entries, np.int64)
    places = own_places(boundary, entries)
    data[places], indices[places] = own.data, own.indices.astype(np.int64) + start
    data[boundary.places], indices[boundary.places] = remote.data, boundary.columns[remote.indices]
    added = np.zeros(len(own.indptr), np.int64)
    added[boundary.rows + 1] = np.diff(remote.indptr)
    return HostCSR(data, indices, own.indptr + added.cumsum(), (own.shape[0], width))
