"""What a matrix's entries show of its kind, and the pattern that its factors get."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl.array._base import Array, from_host, view_of
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.solvers._incomplete.kernels import (
    kernels_for,
    longest_row,
    pattern_views,
    row_runs,
    stream_of,
)
from pyocl.sparse._algebra import product_pattern
from pyocl.sparse._formats import Rows

MAX_ENTRIES = 2**31 - 1
# Assembly and files round the two triangles apart.
SYMMETRY_TOLERANCE = {"f": 1e-5, "d": 1e-12}


class Structure(NamedTuple):
    """The first row of a square matrix with each property, or None."""

    missing_diagonal: int | None
    zero_diagonal: int | None
    """This includes a missing one, and the next includes both."""
    nonpositive_diagonal: int | None
    not_finite: int | None
    unsymmetric_pattern: int | None
    not_hermitian: int | None

    @property
    def may_be_definite(self) -> bool:
        return self.not_hermitian is None and self.nonpositive_diagonal is None


def structure_of(function: str, a: Rows) -> Structure:
    """Wait, and return what one pass over a matrix with at least one row finds."""
    _check_count(function, a.indices.size, a.indices.dtype == np.int32)
    n = a.shape[0]
    if not a.indices.size:
        return Structure(0, 0, 0, None, None, None)
    run, items = row_runs(function, a, longest_row(a))
    firsts = from_host(np.full(len(Structure._fields), n, np.int32), stream_of(a))
    tolerance = SYMMETRY_TOLERANCE[a.data.dtype.char.lower()]
    kernels_for(a)["inspect"](
        n, run, *pattern_views(a), view_of(a.data), tolerance, view_of(firsts), items=items
    )
    return Structure(*(None if row == n else row for row in firsts.get().tolist()))


def completed(function: str, a: Rows, *, mirrors: bool) -> Rows:
    """Return the pattern with the whole diagonal, and with its transpose if it ``mirrors``."""
    n, queue = a.shape[0], a.indptr.queue
    rows, columns = _row_numbers(a).astype(np.int64), a.indices.astype(np.int64)
    every = xp.arange(n + 1, dtype=np.int64, queue=queue)
    parts = [rows * n + columns, every[:-1] * (n + 1)]
    keys = xp.unique(xp.concatenate([*parts, columns * n + rows] if mirrors else parts))
    _check_count(function, keys.size, True)
    return _pattern(a, keys % n, xp.searchsorted(keys, every * n))


def filled(function: str, a: Rows, rounds: int, max_products: int | None = None) -> Rows:
    """Return the pattern after adding that of ``L @ U`` to it, ``rounds`` times."""
    for _ in range(rounds):
        rows, before = _row_numbers(a), a.indices.size
        lower, upper = _part(a, a.indices <= rows), _part(a, a.indices >= rows)
        if max_products is not None:
            products = int((upper.indptr[1:] - upper.indptr[:-1])[lower.indices].sum())
            if products > max_products:
                raise InvalidValue(f"{function}: the fill would take {products:,} products")
        a = product_pattern(lower, upper)
        _check_count(function, a.indices.size, a.indices.dtype == np.int32)
        if a.indices.size == before:
            break
    return a


def _row_numbers(a: Rows) -> Array:
    rows = xp.arange(a.shape[0], dtype=np.int32, queue=a.indptr.queue)
    return xp.repeat(rows, a.indptr[1:] - a.indptr[:-1])


def _part(a: Rows, keep: Array) -> Rows:
    before = xp.cumulative_sum(keep, dtype=np.int32, include_initial=True)
    return _pattern(a, a.indices[keep], before[a.indptr])


def _pattern(like: Rows, indices: Array, indptr: Array) -> Rows:
    data = xp.empty(indices.size, like.data.dtype, queue=indptr.queue)
    return Rows(data, indices.astype(np.int32), indptr.astype(np.int32), like.shape)


def _check_count(function: str, count: int, has_int32: bool) -> None:
    if count > MAX_ENTRIES or not has_int32:
        raise UnsupportedError(
            f"{function}: incomplete factors hold at most {MAX_ENTRIES:,} entries, not {count:,}; "
            "use less fill, or another preconditioner"
        )
