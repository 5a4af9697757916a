"""Distinct elements and membership."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple, overload

from numpy.typing import ArrayLike

from pyocl._engines.base import UINT64, View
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
from pyocl.array._creation import ones
from pyocl.array._sorting.sorting import (
    as_rows,
    check_ordered,
    compared_dtype,
    narrowed_like,
    taken,
)

__all__ = ["isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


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


@overload
def unique(
    x: Array | ArrayLike, /, *, axis: int | None = ..., equal_nan: bool = ..., sorted: bool = ...
) -> Array: ...
@overload
def unique(
    x: Array | ArrayLike,
    /,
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
    x: Array | ArrayLike,
    /,
    *,
    return_inverse: Literal[True],
    return_counts: bool = ...,
    axis: int | None = ...,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> tuple[Array, ...]: ...
@overload
def unique(
    x: Array | ArrayLike,
    /,
    *,
    return_counts: Literal[True],
    axis: int | None = ...,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> tuple[Array, Array]: ...
@overload
def unique(
    x: Array | ArrayLike,
    /,
    return_index: bool = ...,
    return_inverse: bool = ...,
    return_counts: bool = ...,
    axis: int | None = ...,
    *,
    equal_nan: bool = ...,
    sorted: bool = ...,
) -> Any: ...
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
    """Return the distinct elements or slices, or a tuple of them and what is asked for. Waits."""
    view, wanted = as_view("unique()", x), (return_index, return_inverse, return_counts)
    if axis is not None:
        axis = as_rows("unique()", view, axis)[1]
    if axis is None or len(view.shape) == 1:
        results = _distinct("unique()", array_of(view), *wanted, equal_nan=bool(equal_nan))
    else:
        results = _distinct_slices(view, axis, *wanted)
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
    dtype, foreign_bits = compared_dtype("isin()", needles, table), 0
    if dtype.kind == "f" and {needles.dtype.kind, table.dtype.kind} == {"i", "u"}:
        # Floats would round. With the top bit set, a number is beyond the other side's range.
        dtype, foreign_bits = UINT64, 1 << 63
    ordered = sorted_values(flattened(dense(table, dtype)))
    found = members(ordered, dense(needles, dtype), invert=bool(invert), foreign_bits=foreign_bits)
    return array_of(found)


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
    runs = Runs(run_starts(ordered, equal_nan=equal_nan), ordered)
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
