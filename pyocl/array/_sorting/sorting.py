"""Sorting, and searching in sorted arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, planned
from pyocl._engines.elementwise import dense, reshaped
from pyocl._engines.indexing import (
    Flag,
    Positions,
    as_positions,
    check_range,
    gather,
    gathered,
    note_indices,
)
from pyocl._engines.sort import (
    lexicographic_positions,
    partitioned_positions,
    partitioned_values,
    places,
    sorted_values,
    sorted_with_positions,
)
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    axes_last,
    checked_axis,
    default_dtype,
    flattened,
    host_array,
    listed_array,
    view_of,
    with_axes,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "sort_by_key",
    "sort_complex",
]

Kind = Literal["quicksort", "mergesort", "heapsort", "stable"]
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@planned
def sort(
    a: Array | ArrayLike,
    axis: int | None = -1,
    kind: Kind | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """Return a sorted copy, with NaNs last. It is stable whatever ``kind`` and ``stable`` say."""
    _check_options("sort()", kind, _KINDS, order)
    rows, axis = as_rows("sort()", as_view("sort()", a), axis)
    return _restored(sorted_values(rows, descending=bool(descending)), axis)


def argsort(
    a: Array | ArrayLike,
    axis: int | None = -1,
    kind: Kind | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """Return the indices that `sort` an axis. Equal elements keep their order."""
    _check_options("argsort()", kind, _KINDS, order)
    result = _argsort(a, axis, bool(descending))
    length = result.shape[-1 if axis is None else axis]
    note_indices(view_of(result), length, is_unique=length == result.size)
    return result


@planned
def _argsort(a: Array | ArrayLike, axis: int | None, descending: bool) -> Array:
    view = as_view("argsort()", a)
    rows, axis = as_rows("argsort()", view if view.shape else reshaped(view, (1,)), axis)
    return _restored(sorted_with_positions(rows, descending=descending).positions, axis)


def partition(
    a: Array | ArrayLike,
    kth: int | Array | ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """Return a copy with the sorted elements at ``kth``, none larger before, none smaller after."""
    _check_options("partition()", kind, ("introselect",), order)
    rows, axis = as_rows("partition()", as_view("partition()", a), axis)
    return _restored(partitioned_values(rows, _ranks("partition()", kth, rows)), axis)


def argpartition(
    a: Array | ArrayLike,
    kth: int | Array | ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """Return indices that `partition` an axis."""
    _check_options("argpartition()", kind, ("introselect",), order)
    view = as_view("argpartition()", a)
    rows, axis = as_rows("argpartition()", view if view.shape else reshaped(view, (1,)), axis)
    return _restored(partitioned_positions(rows, _ranks("argpartition()", kth, rows)), axis)


def sort_complex(a: Array | ArrayLike) -> Array:
    """Return a complex copy, sorted by the real part and then by the imaginary."""
    result = sort(a)
    if result.dtype.kind == "c":
        return result
    dtype = canonical(np.complex64 if result.dtype.char in "bhBH" else np.complex128)
    return result.astype(default_dtype(dtype, view_of(result).stream))


def lexsort(keys: Array | ArrayLike | Sequence[Array | ArrayLike], axis: int = -1) -> Array:
    """Return the indices that sort by the last key, ties by the one before it, and so on."""
    given = keys if isinstance(keys, Sequence) else array_of(as_view("lexsort()", keys))
    if isinstance(given, Array) and given.ndim < 2:
        raise InvalidValue(f"lexsort(): shape {given.shape} is no table of keys; use argsort()")
    if not len(given):
        raise ArgumentError("lexsort(): there are no keys; pass a sequence of at least one array")
    views = as_views("lexsort()", **{f"keys[{n}]": key for n, key in enumerate(given)})
    if any(view.shape != views[0].shape for view in views):
        shapes = ", ".join(str(view.shape) for view in views)
        raise InvalidValue(f"lexsort(): the keys must have one shape, not {shapes}")
    rows, axes = zip(*(as_rows("lexsort()", view, axis) for view in views), strict=True)
    return _restored(lexicographic_positions(rows), axes[0])


def sort_by_key(
    keys: Array | ArrayLike, /, *values: Array | ArrayLike, descending: bool = False
) -> tuple[Array, ...]:
    """Return the 1-d ``keys`` sorted, then each of ``values`` with its first axis in that order.

    The sort is stable. Values may have any dtype, and further axes.
    """
    named = {f"values[{n}]": each for n, each in enumerate(values)}
    by, *others = as_views("sort_by_key()", keys=keys, **named)
    check_ordered("sort_by_key()", by)
    if len(by.shape) != 1:
        raise InvalidValue(
            f"sort_by_key(): 'keys' must be 1-d, not of shape {by.shape}; for many rows at once, "
            "use argsort() and take_along_axis()"
        )
    for name, view in zip(named, others, strict=True):
        if view.shape[:1] != by.shape:
            raise InvalidValue(
                f"sort_by_key(): '{name}' has shape {view.shape}, but there are {by.size} keys; "
                "its first axis must have one entry for each"
            )
    if not others:
        return (array_of(sorted_values(by, descending=bool(descending))),)
    ordered, positions = sorted_with_positions(by, descending=bool(descending))
    return tuple(map(array_of, (ordered, *(taken(view, positions) for view in others))))


def searchsorted(
    a: Array | ArrayLike,
    v: Array | ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: Array | ArrayLike | None = None,
) -> Array:
    """Return where each of ``v`` would be inserted in the sorted 1-d ``a``.

    With a ``sorter``, the call waits to check that its indices are in range.
    """
    function = "searchsorted()"
    if side not in ("left", "right"):
        raise InvalidValue(f"{function}: side must be 'left' or 'right', not {side!r}")
    indices = {} if sorter is None else {"sorter": sorter}
    table, needles, *order = as_views(function, a=a, v=narrowed_like(v, a), **indices)
    if len(table.shape) != 1:
        raise InvalidValue(f"{function}: 'a' must be 1-d, not of shape {table.shape}")
    dtype = compared_dtype(function, table, needles)
    if order:
        table = gathered(table, _checked_sorter(order[0], table))
    found = places(dense(table, dtype), dense(needles, dtype), after_equals=side == "right")
    return array_of(found)


def digitize(x: Array | ArrayLike, bins: Array | ArrayLike, right: bool = False) -> Array:
    """Return the bin of each element. Waits to check the order of edges that are on the device."""
    values, edges = map(array_of, as_views("digitize()", x=x, bins=narrowed_like(bins, x)))
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise ArgumentError("digitize(): complex numbers lie in no bin; pass .real or abs()")
    if edges.ndim != 1:
        raise InvalidValue(f"digitize(): 'bins' must be 1-d, not of shape {edges.shape}")
    side: Literal["left", "right"] = "left" if right else "right"
    known = edges if isinstance(bins, Array) or listed_array(bins) is not None else host_array(bins)
    if not (known[1:] < known[:-1]).any():
        return searchsorted(edges, values, side)
    if (known[1:] > known[:-1]).any():
        raise InvalidValue("digitize(): 'bins' must only rise or only fall; pass sort(bins)")
    result: Array = edges.size - searchsorted(edges[::-1], values, side)
    return result


def _check_options(function: str, kind: object, kinds: Sequence[object], order: object) -> None:
    if kind not in kinds:
        raise InvalidValue(f"{function}: kind must be one of {kinds}, not {kind!r}")
    if order is not None:
        raise InvalidValue(f"{function}: fields cannot be sorted by order=; use lexsort()")


def _ranks(function: str, kth: object, rows: View) -> list[int]:
    """Return the places in a row that ``kth`` names, once each and ascending."""
    given, length = host_array(kth), rows.shape[-1]
    if given.dtype.kind not in "iu" or given.ndim > 1:
        error = InvalidValue if given.dtype.kind in "biu" else ArgumentError
        raise error(f"{function}: 'kth' must be an integer or a list of them, not {kth!r}")
    ranks = given.reshape(-1).tolist() if rows.size else []
    for rank in ranks:
        if not -length <= rank < length:
            raise InvalidValue(f"{function}: kth {rank} is outside an axis of length {length}")
    return sorted({rank % length for rank in ranks})


def _restored(rows: View, axis: int) -> Array:
    last = len(rows.shape) - 1
    if axis != last:
        rows = dense(rows.permuted([*range(axis), last, *range(axis, last)]))
    return array_of(rows)


def _checked_sorter(sorter: View, table: View) -> View:
    if sorter.dtype.kind not in "iu":
        raise ArgumentError(
            f"searchsorted(): 'sorter' must hold integers, not {sorter.dtype}; pass argsort(a)"
        )
    if sorter.shape != table.shape:
        raise InvalidValue(
            f"searchsorted(): 'sorter' has shape {sorter.shape}, but 'a' {table.shape}; "
            "pass argsort(a)"
        )
    sorter, flag = as_positions(sorter), Flag(table.stream)
    check_range(sorter, 0, table.size - 1, flag.word)
    if flag.is_set():
        raise InvalidValue(
            f"searchsorted(): 'sorter' has indices outside 0 to {table.size - 1}; pass argsort(a)"
        )
    return sorter


def check_ordered(function: str, view: View) -> None:
    if view.dtype.kind == "V":
        raise ArgumentError(
            f"{function}: elements of {view.dtype} have no order; keep the fields in separate "
            "arrays, and use sort_by_key() or lexsort()"
        )


def compared_dtype(function: str, first: View, second: View) -> DType:
    """Return the dtype in which NumPy would compare the elements of two views."""
    check_ordered(function, first)
    check_ordered(function, second)
    return default_dtype(canonical(np.promote_types(first.dtype, second.dtype)), first.stream)


def narrowed_like(value: object, array: object) -> object:
    """Return host numbers in a device array's dtype if that changes no comparison between them.

    It spares converting the whole array to the int64 or float64 of Python's numbers.
    """
    is_numbers = isinstance(value, int | float | list | tuple | np.number)
    if not (is_numbers and isinstance(array, Array)) or listed_array(value) is not None:
        return value
    host = host_array(value)
    if host.dtype.kind not in "iuf" or array.dtype.kind not in "iuf":
        return value
    is_integer = "f" not in (array.dtype.kind, host.dtype.kind)
    if array.dtype.itemsize >= host.dtype.itemsize and not is_integer:
        return value
    with np.errstate(all="ignore"):
        narrow = host.astype(array.dtype)
    return narrow if np.array_equal(narrow, host, equal_nan=True) else value


def as_rows(function: str, view: View, axis: int | None) -> tuple[View, int]:
    """Return the view with the axis last, and the place that the axis had."""
    check_ordered(function, view)
    if axis is None:
        return flattened(view), 0
    axis = checked_axis(function, axis, len(view.shape))
    return view if axis == len(view.shape) - 1 else axes_last(view, [axis]), axis


def taken(values: View, positions: View) -> View:
    """Return the entries of the first axis at 1-d ``positions``, which are in range."""
    table = with_axes(values, 0, positions.shape, replacing=1)
    repeated = with_axes(positions, 1, values.shape[1:])
    return gather(table, Positions(repeated, values.shape[0], values.strides[0]))
