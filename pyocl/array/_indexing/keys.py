"""What is written between the brackets: its entries, and the views that basic ones make."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View
from pyocl.array._base import (
    MAX_DIMENSIONS,
    ON_THE_HOST,
    Array,
    check_same_queue,
    host_array,
    is_scalar,
    listed_array,
    view_from,
    view_of,
)
from pyocl.errors import InvalidValue

ARRAYS = (View, np.ndarray)


def device_view(value: object, dtype: DType | None = None) -> View | None:
    """Return the view behind a device array, or that of lists of them stacked in ``dtype``."""
    if isinstance(value, Array):
        return view_of(value)
    member = listed_array(value)
    return None if member is None else view_from(value, dtype, view_of(member).stream)


def is_mask(entry: Any) -> bool:
    return isinstance(entry, ARRAYS) and entry.dtype.kind == "b"


def is_array(entry: Any) -> bool:
    return isinstance(entry, ARRAYS)


def out_of_bounds(index: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def parse(view: View, key: Any) -> tuple[list[Any], int, bool]:
    """Return the entries, the number of axes that they leave out, and whether any is an array.

    An entry is an int, a slice, None, Ellipsis, or a view or NumPy array of integers or booleans.
    """
    entries = list(key) if isinstance(key, tuple) else [key]
    ndim = unnamed = len(view.shape)
    if len(entries) > 2 * MAX_DIMENSIONS:  # each takes an axis away or adds one
        raise IndexError(f"too many indices: {len(entries):,}, for an array of {ndim} axes")
    has_arrays = has_ellipsis = False
    for at, entry in enumerate(entries):
        if type(entry) is slice or type(entry) is int:
            unnamed -= 1
        elif type(entry) is Array and (index := view_of(entry)).shape:
            if index.stream is not view.stream or index.dtype.kind not in "biu":
                index_entry(view, entry)  # which explains the refusal
            entries[at], has_arrays = index, True
            unnamed -= len(index.shape) if index.dtype.kind == "b" else 1
        elif entry is Ellipsis:
            if has_ellipsis:
                raise IndexError("an index can have only one ellipsis")
            has_ellipsis = True
        elif entry is not None:
            given, entry = entry, index_entry(view, entry)
            if is_scalar(given) and not is_mask(entry):
                # As with NumPy's scalars, ``rows[rows[:, 0].argmax()]`` is a view.
                entry = operator.index(given)
            entries[at] = entry
            unnamed -= len(entry.shape) if is_mask(entry) else 1
            has_arrays |= is_array(entry)
    if unnamed < 0:
        raise IndexError(
            f"too many indices: the array has {ndim} axes, but {ndim - unnamed} were indexed"
        )
    return entries, unnamed, has_arrays


def index_entry(view: View, given: Any) -> Any:
    """Return an index into ``view`` as an int, or as a view or NumPy array."""
    entry: Any = device_view(given)
    if entry is not None:
        check_same_queue("indexing", array=view, index=entry)
    elif hasattr(given, "__index__") and not isinstance(given, bool | np.bool_ | np.ndarray):
        return operator.index(given)
    else:
        entry = host_array(given)
        if not (entry.size or isinstance(given, np.ndarray)):
            entry = entry.astype(np.int64)
    if entry.dtype.kind not in "biu":
        found = f"values of {entry.dtype}" if entry.shape else type(given).__name__
        raise IndexError(
            "an array is indexed with integers, slices, None, ... and arrays of integers or "
            f"booleans, not {found}; convert it with int() or astype()"
        )
    return entry


def select(view: View, entries: list[Any]) -> View:
    """Return the view that parsed integers, slices, ``None`` and ``...`` pick out."""
    part = view.indexed(tuple(entries))
    if part is None:
        raise IndexError("the index adds too many axes")
    return part


def are_fields(key: Any) -> bool:
    return type(key) is list and bool(key) and all(isinstance(name, str) for name in key)


def fields(view: View, names: list[str]) -> View:
    """Return a view of some fields. It is read-only, since a struct is stored as a whole."""
    return view.retyped(canonical(view.dtype[names])).with_read_only(True)


def field(view: View, name: str) -> View:
    """Return the view of one field of each struct."""
    fields: Any = view.dtype.fields
    if name not in fields:
        raise InvalidValue(f"there is no field {name!r}; the fields are {', '.join(fields)}")
    whole, start = fields[name][:2]
    dtype = canonical(whole.base)
    alignment = math.gcd(8, dtype.itemsize) if dtype.names else dtype.itemsize
    if dtype.kind not in "biufc" and not dtype.names:
        raise InvalidValue(f"an array cannot hold {dtype}, as field {name!r} does; {ON_THE_HOST}")
    if dtype.char in "dD" and not view.stream.traits.has_fp64:
        raise InvalidValue(f"field {name!r} is {dtype}, which this device lacks; {ON_THE_HOST}")
    if math.gcd(view.offset + start, *view.strides) % alignment:
        raise InvalidValue(
            f"field {name!r} is not aligned to {alignment} bytes, which a device needs; "
            "pad the dtype, for real fields with np.dtype(..., align=True)"
        )
    inner = tuple(dtype.itemsize * math.prod(whole.shape[n + 1 :]) for n in range(whole.ndim))
    shape, strides = view.shape + whole.shape, view.strides + inner
    return view.rearranged(shape, strides, view.offset + start, dtype)
