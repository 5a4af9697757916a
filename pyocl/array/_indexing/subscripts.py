"""``array[key]`` and ``array[key] = values``, by NumPy's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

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
    planned_store,
    store,
)
from pyocl._engines.indexing import Trues, compacted, masked_rows, store_chosen, store_uncompacted
from pyocl.array._base import (
    Array,
    ReadOnly,
    array_of,
    as_stored,
    check_conversion,
    check_same_queue,
    container_of,
    host_array,
    move_row,
    note_row,
    upload,
    uploaded,
    view_of,
    view_to_rearrange,
    why_read_only,
)
from pyocl.array._indexing.keys import ARRAYS, are_fields, device_view, field, fields, parse, select
from pyocl.array._indexing.selection import Selection, check_mask, selection, unrepeated
from pyocl.errors import ArgumentError, InvalidValue

Values = View | NDArray[Any]

_ELEMENT_IS_A_COPY = (
    "a single element such as x[i] is a copy, so a write to it would be lost; "
    "x[i, ...] is a view, and x[i].copy() an array of its own"
)


class Masked(NamedTuple):
    """A key whose one array is a device mask."""

    target: View
    """What the other entries pick out. It has the mask's axes from ``start`` on."""
    mask: View
    start: int
    is_adjacent: bool
    """Whether the trues' axis takes their place in the result, and does not come first."""


def get_item(array: Array, key: Any) -> Array:
    """Return a view for a basic index or a field's name, and otherwise a copy."""
    view = view_of(array)
    if not view.shape and (key is None or key is Ellipsis or (type(key) is tuple and key)):
        view = view_to_rearrange("getitem", array)
    part = view.indexed(key)
    if part is None:
        if view.dtype.names and isinstance(key, str):
            return container_of(field(view, key))
        if view.dtype.names and are_fields(key):
            return container_of(fields(view, key))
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
    is_row = len(part.shape) < len(view.shape) and _is_one_integer(key)
    return note_row(array, result) if is_row else result


@profiled_as("getitem")
def _selected(view: View, entries: list[Any], unnamed: int) -> Array:
    masked = _under_mask(view, entries, unnamed)
    if masked and not masked.start:
        target, mask = masked.target, masked.mask
        if target.shape == mask.shape:
            return array_of(compacted(target, mask))
        if rows := masked_rows(target, mask):
            return array_of(Trues(mask, rows).compacted())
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
        elif view.dtype.names and are_fields(key):
            _store_fields(view, key, values)
            return
        entries, unnamed, has_arrays = parse(view, key)
        if has_arrays:
            source = converted(view, values)
            masked = _under_mask(view, entries, unnamed)
            if not (masked and _store_under_mask(masked, source)):
                store_selected(selection(view, entries, unnamed), source, view)
            return
        target, key = select(view, entries), tuple(entries)
    source = converted(view, values, checks_range=True)
    if isinstance(source, View) and source.block is view.block and _is_one_integer(key):
        move_row(array, target, values, _store)
    else:
        _store(target, source)


def _store_fields(view: View, names: list[str], values: Any) -> None:
    """Store the values' fields by position, and leave the other fields as they are."""
    if not isinstance(values, Array):
        values = host_array(values, fields(view, names).dtype)
    given = values.dtype.names
    if given and len(given) != len(names):
        raise ArgumentError(f"cannot store {len(given)} fields in the {len(names)} of {names}")
    # Copies, since the values may be these very fields in another order.
    parts = [values[name].copy() for name in given] if given else [values.copy()] * len(names)
    targets = [field(view, name) for name in names]
    sources = [converted(target, part) for target, part in zip(targets, parts, strict=True)]
    for target, source in zip(targets, sources, strict=True):
        _check_fit(source.shape, target.shape)
    for target, source in zip(targets, sources, strict=True):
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
        check_conversion(view.dtype, target.dtype)
    stored = as_stored(values, target.dtype) if checks_range else values
    return view if view is not None and stored is values else host_array(stored, target.dtype)


def store_selected(chosen: Selection, source: Values, whole: View) -> None:
    """Store `converted` values in elements of ``whole``."""
    _check_fit(source.shape, chosen.table.shape)
    is_word = not isinstance(source, View) and source.size == 1 and is_one_word(whole.dtype)
    chosen.write(_as_scalar(source) if is_word else _broadcast_values(source, chosen.table), whole)


def store_where(target: View, source: Values, mask: View) -> None:
    """Store `converted` values where ``mask``, which has the target's shape, is true."""
    _check_fit(source.shape, target.shape)
    if not target.size:
        return
    is_number = not isinstance(source, View) and source.size == 1 and source.itemsize <= 16
    values = _as_scalar(source) if is_number else _broadcast_values(source, target)
    if store_chosen(target, values, mask):
        return
    if is_number and is_one_word(target.dtype):
        fill_where(target, _as_scalar(source), mask)
    else:
        assign_where(
            target, values if type(values) is View else _broadcast_values(source, target), mask
        )


def _as_scalar(number: Any) -> Scalar:
    return Scalar(number.tobytes())


def _store(target: View, source: Values) -> None:
    if isinstance(source, View):
        _store_view(target, source)
        return
    _check_fit(source.shape, target.shape)
    if source.size == 1 and is_one_word(target.dtype):
        planned_store(target, _as_scalar(source))
        return
    if source.size == target.size > 1:
        upload(target, source.reshape(target.shape))
    elif target.size:
        assign(target, _broadcast_values(source, target))


@planned_write
def _store_view(target: View, dependents: Sequence[View], source: View) -> None:
    _check_fit(source.shape, target.shape)
    if not (source.coincides(target) and source.dtype == target.dtype):
        store(target, dependents, _trimmed(source, target.shape))


def _under_mask(view: View, entries: list[Any], unnamed: int) -> Masked | None:
    """Apply the other entries, if the key's one array is a device mask that has elements."""
    if len(entries) == 1 and entries[0].dtype.kind != "b":
        return None
    arrays = [at for at, each in enumerate(entries) if isinstance(each, ARRAYS)]
    at, mask = arrays[0], entries[arrays[0]]
    if len(arrays) > 1 or not (isinstance(mask, View) and mask.dtype.kind == "b" and mask.size):
        return None
    axis = start = 0
    for each in entries[:at]:
        width = unnamed if each is Ellipsis else 1
        axis += 0 if each is None else width
        start += 0 if type(each) is int else width
    check_mask(view, mask, axis)
    if len(entries) == 1:
        return Masked(view, mask, 0, True)
    advanced = [n for n, each in enumerate(entries) if n == at or type(each) is int]
    target = select(view, [*entries[:at], *[slice(None)] * len(mask.shape), *entries[at + 1 :]])
    return Masked(target, mask, start, advanced[-1] - advanced[0] < len(advanced))


def _store_under_mask(masked: Masked, source: Values) -> bool:
    """Store without the positions of the trues, if that can be done."""
    target, mask, start, is_adjacent = masked
    covered = len(mask.shape)
    before, after = target.shape[:start], target.shape[start + covered :]
    one_true = (*before, 1, *after) if is_adjacent else (1, *before, *after)
    if not _fits(source.shape, one_true):
        is_elementwise = isinstance(source, View) and len(source.shape) == 1 and not before + after
        if is_elementwise and store_uncompacted(target, cast("View", source), mask):
            return True
        rows = None if start else masked_rows(target, mask)
        if rows:
            trues = Trues(mask, rows)
            _check_fit(source.shape, shape := (trues.count, *after))
            trues.expand(_broadcast(_on_device(source, target), shape))
        return rows is not None
    # Every true gets the same, so they need not be counted.
    strides = (0,) * start + mask.strides + (0,) * len(after)
    mask = mask.rearranged(target.shape, strides, mask.offset)
    if isinstance(source, View) or source.size > 1:
        values = _broadcast(_on_device(source, target), one_true)
        steps = list(values.strides)
        del steps[start if is_adjacent else 0]
        steps[start:start] = [0] * covered
        source = values.rearranged(target.shape, tuple(steps), values.offset)
    if target.size:
        store_where(target, source, mask)
    return True


def _broadcast_values(source: Values, target: View) -> View:
    _check_fit(source.shape, target.shape)
    return _broadcast(_on_device(source, target), target.shape)


def _on_device(source: Values, target: View) -> View:
    if not isinstance(source, View):
        return uploaded(source, target.stream)
    if source.dtype == target.dtype:
        return source
    return copied(unrepeated(source), target.dtype).broadcast(source.shape)


def _broadcast(view: View, shape: Shape) -> View:
    return view if view.shape == shape else _trimmed(view, shape).broadcast(shape)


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
