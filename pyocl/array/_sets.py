"""Distinct elements and membership."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyocl._algorithms.elementwise import dense, reshaped
from pyocl._algorithms.search import Runs, members
from pyocl._algorithms.sort import sorted_values, sorted_with_positions
from pyocl._dtypes import canonical
from pyocl.array._array import Array
from pyocl.array._operands import as_view, as_views
from pyocl.array._sorting import check_ordered, common_dtype, narrowed_like
from pyocl.errors import UnsupportedError

__all__ = ["isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_values(x: Array | ArrayLike, /) -> Array:
    """Return the distinct elements, sorted. Each NaN is distinct. Waits for their number."""
    return _distinct("unique_values()", x)[0]


def unique_counts(x: Array | ArrayLike, /) -> UniqueCountsResult:
    """Return `unique_values`, and how often each occurs. Waits."""
    return UniqueCountsResult(*_distinct("unique_counts()", x, counts=True))


def unique_inverse(x: Array | ArrayLike, /) -> UniqueInverseResult:
    """Return `unique_values`, and the index among them of each element of ``x``. Waits."""
    return UniqueInverseResult(*_distinct("unique_inverse()", x, inverse=True))


def unique_all(x: Array | ArrayLike, /) -> UniqueAllResult:
    """Return `unique_values`, where each first occurs, the inverse and the counts. Waits."""
    return UniqueAllResult(*_distinct("unique_all()", x, index=True, inverse=True, counts=True))


def unique(
    x: Array | ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements, or a tuple of them and what else is asked for. Waits."""
    view = as_view("unique()", x)
    if axis is not None and (len(view.shape) != 1 or axis not in (0, -1)):
        raise UnsupportedError(
            f"unique(): axis={axis} is not available for shape {view.shape}; order the rows "
            "with lexsort() and compare neighbours, or leave out the axis for distinct elements"
        )
    wanted = (return_index, return_inverse, return_counts)
    results = _distinct("unique()", Array._of(view), *wanted, equal_nan=bool(equal_nan))
    return tuple(results) if any(wanted) else results[0]


def isin(
    x1: Array | ArrayLike,
    x2: Array | ArrayLike,
    /,
    assume_unique: bool = False,
    invert: bool = False,
) -> Array:
    """Return whether each element of ``x1`` equals any of ``x2``, or with ``invert`` none."""
    needles, table = as_views("isin()", x1=narrowed_like(x1, x2), x2=narrowed_like(x2, x1))
    dtype, foreign_bits = common_dtype("isin()", needles, table), 0
    if dtype.kind == "f" and {needles.dtype.kind, table.dtype.kind} == {"i", "u"}:
        # Floats would round. With the top bit set, a number is beyond the other side's range.
        dtype, foreign_bits = canonical(np.uint64), 1 << 63
    ordered = sorted_values(reshaped(dense(table, dtype), (table.size,)))
    found = members(ordered, dense(needles, dtype), invert=bool(invert), foreign_bits=foreign_bits)
    return Array._of(found)


def _distinct(
    function: str,
    x: object,
    index: bool = False,
    inverse: bool = False,
    counts: bool = False,
    *,
    equal_nan: bool = False,
) -> list[Array]:
    view = as_view(function, x)
    check_ordered(function, view)
    flat = reshaped(view, (view.size,))
    if index or inverse:
        ordered, positions = sorted_with_positions(flat)
    else:
        ordered = sorted_values(flat)
    runs = Runs(ordered, equal_nan=equal_nan)
    results = [runs.firsts(ordered)]
    if index:
        results.append(runs.firsts(positions))
    if inverse:
        results.append(runs.numbers(positions, view.shape))
    if counts:
        results.append(runs.lengths())
    return list(map(Array._of, results))
