"""What sorts, searches and set functions do with their arguments."""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View
from pyocl._engines.indexing import Positions, gather
from pyocl.array._base import (
    Array,
    checked_axis,
    default_dtype,
    flattened,
    host_array,
    listed_array,
    other_axes,
    with_axes,
)
from pyocl.errors import ArgumentError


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
    if not isinstance(array, Array) or not isinstance(
        value, int | float | list | tuple | np.number
    ):
        return value
    if listed_array(value) is not None:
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
    others = other_axes(view, [axis])
    return view if axis == len(others) else view.permuted([*others, axis]), axis


def taken(values: View, positions: View) -> View:
    """Return the entries of the first axis at 1-d ``positions``, which are in range."""
    table = with_axes(values, 0, positions.shape, replacing=1)
    repeated = with_axes(positions, 1, values.shape[1:])
    return gather(table, Positions(repeated, values.shape[0], values.strides[0]))
