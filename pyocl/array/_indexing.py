"""NumPy's basic indexing, which makes views."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from pyocl._algorithms.view import View
from pyocl.errors import ArgumentError


def select(view: View, key: Any) -> View:
    """Return the view that integers, slices, ``None`` and ``...`` pick out."""
    shape: list[int] = []
    strides: list[int] = []
    offset = view.offset
    axes = enumerate(zip(view.shape, view.strides, strict=True))
    for entry in _spell_out(key, len(view.shape)):
        if entry is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(entry, slice):
            picked = range(extent)[entry]
            shape.append(len(picked))
            strides.append(stride * picked.step if len(picked) > 1 else stride)
            offset += stride * picked.start
        elif -extent <= entry < extent:
            offset += stride * (entry % extent)
        else:
            raise IndexError(f"index {entry} is out of bounds for axis {axis} with size {extent}")
    return view.rearranged(tuple(shape), tuple(strides), offset)


def has_ellipsis(key: Any) -> bool:
    return any(entry is Ellipsis for entry in _entries(key))


def _entries(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _spell_out(key: Any, ndim: int) -> list[Any]:
    """Return the key with one integer or slice for every axis."""
    entries = [_basic(entry) for entry in _entries(key)]
    if entries.count(Ellipsis) > 1:
        raise IndexError("an index can have only one ellipsis")
    if Ellipsis not in entries:
        entries.append(Ellipsis)
    indexed = len(entries) - entries.count(None) - 1
    if indexed > ndim:
        raise IndexError(f"too many indices: the array has {ndim} axes, but {indexed} were indexed")
    at = entries.index(Ellipsis)
    entries[at : at + 1] = [slice(None)] * (ndim - indexed)
    return entries


def _basic(entry: Any) -> Any:
    if entry is None or entry is Ellipsis or isinstance(entry, slice):
        return entry
    if isinstance(entry, int | np.integer) and not isinstance(entry, bool):
        return operator.index(entry)
    raise ArgumentError(
        f"an array is indexed with integers, slices, None and ..., not {type(entry).__name__}; "
        "index the result of .get() instead"
    )
