"""Distinct elements and membership."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from pyocl._engines.base import INT64, UINT64, View
from pyocl._engines.elementwise import dense, reshaped
from pyocl._engines.indexing import gathered
from pyocl._engines.sort import (
    Runs,
    lexicographic_positions,
    members,
    run_starts,
    sorted_values,
    sorted_with_positions,
)
from pyocl.array._base import Array, array_of, as_view, as_views, flattened, other_axes, view_of
from pyocl.array._creation import full_like, ones
from pyocl.array._indexing import take
from pyocl.array._manipulation import concat
from pyocl.array._sorting.sorting import (
    as_rows,
    check_ordered,
    compared_dtype,
    narrowed_like,
    sort,
    taken,
)
from pyocl.errors import InvalidValue

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

# From this many test elements on, a CPU's binary searches cost more than a wait for their range.
CPU_TABLE_FROM = 256
# The most bytes that a table of flags may take for each element of the operands.
TABLE_SPREAD = 8


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Array
    inverse_indices: Array


def unique_values(x: Array | ArrayLike) -> Array:
    """Return the distinct elements, sorted. Each NaN is distinct. Waits for their number."""
    return _distinct("unique_values()", x)[0]


def unique_counts(x: Array | ArrayLike) -> UniqueCountsResult:
    """Return `unique_values`, and how often each occurs. Waits."""
    return UniqueCountsResult(*_distinct("unique_counts()", x, counts=True))


def unique_inverse(x: Array | ArrayLike) -> UniqueInverseResult:
    """Return `unique_values`, and the index among them of each element of ``x``. Waits."""
    return UniqueInverseResult(*_distinct("unique_inverse()", x, inverse=True))


def unique_all(x: Array | ArrayLike) -> UniqueAllResult:
    """Return `unique_values`, where each first occurs, the inverse and the counts. Waits."""
    return UniqueAllResult(*_distinct("unique_all()", x, index=True, inverse=True, counts=True))


@overload
def unique(
    ar: Array | ArrayLike, *, axis: int | None = ..., equal_nan: bool = ..., sorted: bool = ...
) -> Array: ...
@overload
def unique(
    ar: Array | ArrayLike,
    *,
    return_index: Literal[True],
    return_inverse: bool = ...,
    return_counts: bool = ...,
    axis: int | None = ...,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> tuple[Array, ...]: ...
@overload
def unique(
    ar: Array | ArrayLike,
    *,
    return_inverse: Literal[True],
    return_counts: bool = ...,
    axis: int | None = ...,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> tuple[Array, ...]: ...
@overload
def unique(
    ar: Array | ArrayLike,
    *,
    return_counts: Literal[True],
    axis: int | None = ...,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> tuple[Array, Array]: ...
@overload
def unique(
    ar: Array | ArrayLike,
    return_index: bool = ...,
    return_inverse: bool = ...,
    return_counts: bool = ...,
    axis: int | None = ...,
    *,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> Any: ...
def unique(
    ar: Array | ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements or slices, or a tuple of them and what is asked for. Waits."""
    view, wanted = as_view("unique()", ar), (return_index, return_inverse, return_counts)
    if axis is not None:
        axis = as_rows("unique()", view, axis)[1]
    if axis is None or len(view.shape) == 1:
        results = _distinct("unique()", array_of(view), *wanted, equal_nan=bool(equal_nan))
    else:
        results = _distinct_slices(view, axis, *wanted)
    return tuple(results) if any(wanted) else results[0]


def isin(
    element: Array | ArrayLike,
    test_elements: Array | ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Literal["sort", "table"] | None = None,
) -> Array:
    """Return whether each element equals any of ``test_elements``, or with ``invert`` none.

    It waits for the range of integers if ``kind`` is "table", or on a CPU by default for many.
    """
    if kind not in (None, "sort", "table"):
        raise InvalidValue(f"isin(): kind must be None, 'sort' or 'table', not {kind!r}")
    needles, table = as_views(
        "isin()",
        element=narrowed_like(element, test_elements),
        test_elements=narrowed_like(test_elements, element),
    )
    dtype, foreign_bits = compared_dtype("isin()", needles, table), 0
    is_integer = {needles.dtype.kind, table.dtype.kind} <= set("biu")
    if kind == "table" and not is_integer:
        raise InvalidValue(f"isin(): kind='table' is for integers, not {dtype}; drop it")
    is_long = table.stream.traits.is_cpu and table.size >= CPU_TABLE_FROM
    if (kind == "table" or (kind is None and is_long)) and table.size and np.can_cast(dtype, INT64):
        tests = array_of(table).astype(INT64, copy=False)
        low, high = int(tests.min()), int(tests.max())
        if high - low <= TABLE_SPREAD * (needles.size + table.size):
            # Whatever is out of range, even if the difference wraps, is clipped to an end.
            flags = full_like(tests, bool(invert), bool, shape=high - low + 3)
            flags[tests - low + 1] = not invert
            return take(flags, array_of(needles).astype(INT64, copy=False) - low + 1, mode="clip")
    if dtype.kind == "f" and {needles.dtype.kind, table.dtype.kind} == {"i", "u"}:
        # Floats would round. With the top bit set, a number is beyond the other side's range.
        dtype, foreign_bits = UINT64, 1 << 63
    ordered = sorted_values(flattened(dense(table, dtype)))
    found = members(ordered, dense(needles, dtype), invert=bool(invert), foreign_bits=foreign_bits)
    return array_of(found)


def intersect1d(
    ar1: Array | ArrayLike,
    ar2: Array | ArrayLike,
    assume_unique: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the sorted elements of both, and if asked where each first occurs in them. Waits."""
    parts = _vectors("intersect1d()", ar1, ar2)
    if not return_indices:
        both = sort(concat(parts if assume_unique else [unique(part) for part in parts]))
        return both[:-1][both[1:] == both[:-1]]
    (first, in_first), (second, in_second) = (unique(part, return_index=True) for part in parts)
    both, order = map(array_of, sorted_with_positions(view_of(concat([first, second]))))
    is_shared, origins = both[1:] == both[:-1], concat([in_first, in_second])
    return both[:-1][is_shared], origins[order[:-1][is_shared]], origins[order[1:][is_shared]]


def union1d(ar1: Array | ArrayLike, ar2: Array | ArrayLike) -> Array:
    """Return the sorted distinct elements of either. Waits."""
    return unique(concat([ar1, ar2], axis=None))


def setdiff1d(ar1: Array | ArrayLike, ar2: Array | ArrayLike, assume_unique: bool = False) -> Array:
    """Return the distinct elements that only the first has. Waits."""
    first, second = _vectors("setdiff1d()", ar1, ar2)
    first = first if assume_unique else unique(first)
    return first[isin(first, second, invert=True)]


def setxor1d(ar1: Array | ArrayLike, ar2: Array | ArrayLike, assume_unique: bool = False) -> Array:
    """Return the sorted elements that only one of the two has. Waits."""
    parts = _vectors("setxor1d()", ar1, ar2)
    both = sort(concat(parts if assume_unique else [unique(part) for part in parts]))
    is_edge = ones(both.size + 1, bool, queue=both.queue)
    is_edge[1:-1] = both[1:] != both[:-1]
    return both[is_edge[1:] & is_edge[:-1]]


def _vectors(function: str, ar1: object, ar2: object) -> list[Array]:
    return [array_of(flattened(view)) for view in as_views(function, ar1=ar1, ar2=ar2)]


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
    flat = flattened(view)
    if index or inverse:
        ordered, positions = sorted_with_positions(flat)
    else:
        ordered = sorted_values(flat)
    is_start = run_starts(ordered, equal_nan=equal_nan)
    if not (index or inverse or counts):
        return [array_of(ordered)[array_of(is_start)]]
    runs = Runs(is_start, ordered)
    results = [gathered(ordered, runs.starts)]
    if index:
        results.append(gathered(positions, runs.starts))
    if inverse:
        results.append(runs.numbers(positions, view.shape))
    if counts:
        results.append(runs.lengths())
    return list(map(array_of, results))


def _distinct_slices(
    view: View, axis: int, index: bool, inverse: bool, counts: bool
) -> list[Array]:
    others = other_axes(view, [axis])
    slices = view.permuted([axis, *others])
    count, width = slices.shape[0], math.prod(slices.shape[1:])
    rows, is_start = reshaped(slices, (count, width)), ones(count, bool, queue=view.stream.queue)
    columns = [
        rows.rearranged((count,), rows.strides[:1], rows.offset + at * rows.strides[1])
        for at in reversed(range(width))
    ]
    positions = lexicographic_positions(columns or [view_of(is_start)])
    ordered = array_of(taken(rows, positions))
    is_start[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    runs = Runs(view_of(is_start), rows)
    firsts = gathered(positions, runs.starts)
    restored = [*range(1, axis + 1), 0, *range(axis + 1, len(view.shape))]
    results = [dense(taken(slices, firsts).permuted(restored)), *[firsts] * bool(index)]
    if inverse:
        results.append(runs.numbers(positions, (count,)))
    if counts:
        results.append(runs.lengths())
    return list(map(array_of, results))
