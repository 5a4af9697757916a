"""``array[key]`` and ``array[key] = values``, by NumPy's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.queues import profiled_as
from pyocl._engines.base import Scalar, Shape, View, planned_write
from pyocl._engines.elementwise import (
    assign,
    assign_where,
    copied,
    deferred_copy,
    fill_where,
    is_one_word,
    store,
)
from pyocl._engines.indexing import compacted
from pyocl._runtime import STAGED_FROM
from pyocl.array._base import (
    Array,
    ReadOnly,
    array_of,
    as_stored,
    check_cast,
    check_same_queue,
    container_of,
    host_array,
    move_row,
    note_row,
    upload,
    view_of,
    why_read_only,
)
from pyocl.array._indexing.keys import device_view, field, is_array, is_mask, parse, select
from pyocl.array._indexing.selection import Selection, check_mask, selection, unrepeated, uploaded
from pyocl.errors import InvalidValue

Values = View | NDArray[Any]

_ELEMENT_IS_A_COPY = (
    "a single element such as x[i] is a copy, so a write to it would be lost; "
    "x[i, ...] is a view, and x[i].copy() an array of its own"
)


def get_item(array: Array, key: Any) -> Array:
    """Return a view for a basic index or a field's name, and otherwise a copy."""
    view = view_of(array)
    part = view.indexed(key)
    if part is None:
        if view.dtype.names and isinstance(key, str):
            return container_of(field(view, key))
        entries, unnamed, has_arrays = parse(view, key)
        if has_arrays:
            return _selected(view, entries, unnamed)
        part, key = select(view, entries), tuple(entries)
    if part.shape:
        result = array_of(part)
    elif view.dtype.names or key is Ellipsis or (type(key) is tuple and Ellipsis in key):
        result = container_of(part)
    else:
        # NumPy returns a single number by value, so later writes must not show through it.
        part = deferred_copy("getitem", part, part.dtype)
        part.block.read_only = _ELEMENT_IS_A_COPY
        return array_of(part)
    return result if type(key) is slice or not _is_one_integer(key) else note_row(array, result)


@profiled_as("getitem")
def _selected(view: View, entries: list[Any], unnamed: int) -> Array:
    first = entries[0]
    is_whole_mask = len(entries) == 1 and is_mask(first) and first.shape == view.shape
    if is_whole_mask and isinstance(first, View):
        return array_of(compacted(view, first))
    return array_of(selection(view, entries, unnamed).read())


@profiled_as("setitem")
def set_item(array: Array, key: Any, values: Any) -> None:
    """Broadcast and convert ``values``, and store them. An error leaves the array as it was."""
    view = view_of(array)
    if reason := why_read_only(view):
        raise ReadOnly(f"the array is read-only: {reason.format(name='x')}")
    target = view.indexed(key)
    if target is None:
        if view.dtype.names and isinstance(key, str):
            view, key = field(view, key), Ellipsis
        entries, unnamed, has_arrays = parse(view, key)
        if has_arrays:
            source = converted(view, values)
            if not _store_under_mask(view, entries, unnamed, source):
                store_selected(selection(view, entries, unnamed), source, view)
            return
        target, key = select(view, entries), tuple(entries)
    source = converted(view, values, checks_range=True)
    if isinstance(source, View) and source.block is view.block and _is_one_integer(key):
        move_row(array, target, values, _store)
    else:
        _store(target, source)


def _is_one_integer(key: Any) -> bool:
    return type(key[0] if type(key) is tuple and len(key) == 1 else key) in (int, np.intp)


def converted(target: View, values: Any, *, checks_range: bool = False) -> Values:
    """Return host values in the target's dtype, or device values that can be converted to it."""
    if type(values) in (float, int):
        return np.asarray(values, target.dtype)
    view = device_view(values, target.dtype)
    if view is not None and view.stream is target.stream and view.dtype is target.dtype:
        return view
    if view is not None:
        check_same_queue("assignment", array=target, values=view)
        check_cast(view.dtype, target.dtype)
    stored = as_stored(values, target.dtype) if checks_range else values
    return view if view is not None and stored is values else host_array(stored, target.dtype)


def store_selected(chosen: Selection, source: Values, whole: View) -> None:
    """Store `converted` values in elements of ``whole``."""
    chosen.write(_broadcast_values(source, chosen.table), whole)


def store_where(target: View, source: Values, mask: View) -> None:
    """Store `converted` values where ``mask``, which has the target's shape, is true."""
    values = _broadcast_values(source, target)
    if target.size:
        assign_where(target, values, mask)


def _store(target: View, source: Values) -> None:
    if isinstance(source, View):
        _store_view(target, source)
        return
    _check_fit(source.shape, target.shape)
    if source.size == 1 and is_one_word(target.dtype):
        _store_number(target, Scalar(source.tobytes()))
        return
    if source.size == target.size > 1:
        upload(target, source.reshape(target.shape))
    elif target.size:
        assign(target, _broadcast_values(source, target))


_store_number = planned_write(store)


@planned_write
def _store_view(target: View, dependents: Sequence[View], source: View) -> None:
    _check_fit(source.shape, target.shape)
    if not (source.coincides(target) and source.dtype == target.dtype):
        store(target, dependents, _trimmed(source, target.shape))


def _store_under_mask(view: View, entries: list[Any], unnamed: int, source: Values) -> bool:
    """If the one array is a device mask, and its trues all get the same, store without counting."""
    advanced = [at for at, each in enumerate(entries) if is_array(each) or type(each) is int]
    arrays = [at for at in advanced if is_array(entries[at])]
    at, mask = arrays[0], entries[arrays[0]]
    if len(arrays) > 1 or not (isinstance(mask, View) and is_mask(mask) and mask.size):
        return False
    widths = [unnamed if each is Ellipsis else 1 for each in entries[:at]]
    axis = sum(n for n, each in zip(widths, entries, strict=False) if each is not None)
    start = sum(n for n, each in zip(widths, entries, strict=False) if type(each) is not int)
    check_mask(view, mask, axis)
    covered = len(mask.shape)
    target = select(view, [*entries[:at], *[slice(None)] * covered, *entries[at + 1 :]])
    before, after = target.shape[:start], target.shape[start + covered :]
    is_adjacent = advanced[-1] - advanced[0] < len(advanced)
    one_true = (*before, 1, *after) if is_adjacent else (1, *before, *after)
    if not _fits(source.shape, one_true):
        return False
    if not target.size:
        return True
    mask = mask.rearranged(
        target.shape, (0,) * start + mask.strides + (0,) * len(after), mask.offset
    )
    if not isinstance(source, View) and source.size == 1 and is_one_word(target.dtype):
        fill_where(target, source, mask)
        return True
    values = _broadcast(_on_device(source, target), one_true)
    strides = list(values.strides)
    del strides[start if is_adjacent else 0]
    strides[start:start] = [0] * covered
    assign_where(target, values.rearranged(target.shape, tuple(strides), values.offset), mask)
    return True


def _broadcast_values(source: Values, target: View) -> View:
    _check_fit(source.shape, target.shape)
    return _broadcast(_on_device(source, target), target.shape)


def _on_device(source: Values, target: View) -> View:
    if not isinstance(source, View):
        return uploaded(source if source.nbytes >= STAGED_FROM else source.copy(), target.stream)
    if source.dtype == target.dtype:
        return source
    return copied(unrepeated(source), target.dtype).broadcast(source.shape)


def _broadcast(view: View, shape: Shape) -> View:
    return _trimmed(view, shape).broadcast(shape)


def _trimmed(view: View, shape: Shape) -> View:
    """Return the view without the leading axes of one element that ``shape`` lacks."""
    spare = max(len(view.shape) - len(shape), 0)
    return view.rearranged(view.shape[spare:], view.strides[spare:], view.offset)


def _fits(given: Shape, shape: Shape) -> bool:
    padded = (1,) * len(given) + shape
    return all(n in (1, wanted) for n, wanted in zip(given[::-1], padded[::-1], strict=False))


def _check_fit(given: Shape, shape: Shape) -> None:
    if given != shape and not _fits(given, shape):
        raise InvalidValue(f"cannot store values of shape {given} in shape {shape}")
