"""Adding and removing elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from pyocl.array._base import (
    Array,
    array_of,
    array_shape,
    as_view,
    checked_axis,
    container_of,
    host_array,
    listed_array,
    stream_among,
    view_from,
    view_of,
)
from pyocl.array._creation import arange, empty, ones, zeros
from pyocl.array._indexing import nonzero
from pyocl.array._manipulation import concat, moveaxis, tile
from pyocl.array._math import where
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["delete", "insert", "resize", "trim_zeros"]


def delete(
    arr: Array | ArrayLike, obj: slice | Array | ArrayLike, axis: int | None = None
) -> Array:
    """Return a copy without the slices at ``obj``. Waits, unless that is one host index or run."""
    x, axis = _along("delete()", arr, axis, obj)
    length, lead = x.shape[axis], (slice(None),) * axis
    index: Any = obj if isinstance(obj, slice) else _indices(obj)
    gone = range(length)[index] if isinstance(index, slice) else None
    if isinstance(index, np.ndarray) and index.size == 1 and index.dtype.kind in "iu":
        at = _place("delete()", index.item(), length, length - 1)
        gone = range(at, at + 1)
    if gone is not None and gone.step == 1:
        rest = slice(gone.start + len(gone), None)
        return concat([x[(*lead, slice(gone.start))], x[(*lead, rest)]], axis)
    if gone is None and index.dtype == bool:
        if index.shape != (length,):
            raise InvalidValue(f"delete(): the mask has shape {index.shape}, but needs ({length},)")
        return x[(*lead, ~index)]
    keep = ones(length, bool, queue=x.queue)
    keep[index] = False
    return x[(*lead, keep)]


def insert(
    arr: Array | ArrayLike,
    obj: slice | Array | ArrayLike,
    values: Array | ArrayLike,
    axis: int | None = None,
) -> Array:
    """Return a copy with ``values`` before the indices ``obj``. Waits, unless that is one int."""
    x, axis = _along("insert()", arr, axis, obj, values)
    length, lead, stream = x.shape[axis], (slice(None),) * axis, view_of(x).stream
    index = np.arange(*obj.indices(length)) if isinstance(obj, slice) else _indices(obj)
    if index.ndim > 1 or (index.dtype == bool and not index.ndim):
        raise InvalidValue(f"insert(): 'obj' has shape {index.shape}; pass an integer or a vector")
    if index.dtype == bool:
        (index,) = nonzero(array_of(as_view("insert()", index, stream)))
    if index.dtype.kind not in "iu":
        error = ArgumentError if index.size == 1 else IndexError
        raise error(f"insert(): 'obj' must hold integers, not {index.dtype}; use astype()")
    new = array_of(view_from(values, x.dtype, stream))
    if index.size == 1:
        at = _place("insert()", index.item(), length, length)
        new = new.reshape((1,) * (x.ndim - new.ndim) + new.shape)
        new = new if index.ndim else moveaxis(new, 0, axis)
        result = _longer(x, axis, new.shape[axis])
        result[(*lead, slice(at))] = x[(*lead, slice(at))]
        result[(*lead, slice(at, at + new.shape[axis]))] = new
        result[(*lead, slice(at + new.shape[axis], None))] = x[(*lead, slice(at, None))]
        return result
    for extreme in (index.min(), index.max()) if index.size else ():
        _place("insert()", int(extreme), length, length)
    places = array_of(as_view("insert()", index, stream)).astype(np.int64)
    places = where(places < 0, places + length, places)
    places[places.argsort()] += arange(places.size, queue=x.queue)
    result, is_old = _longer(x, axis, places.size), ones(length + places.size, bool, queue=x.queue)
    is_old[places] = False
    result[(*lead, places)] = new
    result[(*lead, is_old)] = x
    return result


def resize(a: Array | ArrayLike, new_shape: int | Sequence[int]) -> Array:
    """Return an array of ``new_shape``, filled with the elements as often as they fit."""
    x, shape = array_of(as_view("resize()", a)), array_shape(new_shape)
    size = math.prod(shape)
    if not (x.size and size):
        return zeros(shape, x.dtype, queue=x.queue)
    return tile(x.reshape(-1)[:size], -(-size // x.size))[:size].reshape(shape)


def trim_zeros(
    filt: Array | ArrayLike, trim: str = "fb", axis: int | Sequence[int] | None = None
) -> Array:
    """Return a view without the zeros at the front, ``"f"``, or at the back, ``"b"``. Waits."""
    x, ends = container_of(as_view("trim_zeros()", filt)), trim.lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise InvalidValue(f"trim_zeros(): trim must be 'f', 'b' or 'fb', not {trim!r}")
    key, is_nonzero = [slice(None)] * x.ndim, x != 0
    for at in range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim):
        (used,) = nonzero(is_nonzero.any(tuple(n for n in range(x.ndim) if n != at)))
        first, last = (int(used[0]), int(used[-1])) if used.size else (0, -1)
        key[at] = slice(first if "f" in ends else 0, last + 1 if "b" in ends or last < 0 else None)
    return x[(*key, ...)]


def _along(function: str, arr: object, axis: int | None, *beside: object) -> tuple[Array, int]:
    x = array_of(as_view(function, arr, stream_among(*beside)))
    return (x.reshape(-1), 0) if axis is None else (x, checked_axis(function, axis, x.ndim))


def _indices(obj: Any) -> Any:
    """Return an array on the side where the indices are. An empty list counts as integers."""
    if isinstance(obj, Array) or listed_array(obj) is not None:
        return array_of(as_view("the indices", obj))
    host = host_array(obj)
    return host if host.size or host is obj else host.astype(np.int64)


def _place(function: str, index: int, length: int, last: int) -> int:
    if not -length <= index <= last:
        raise IndexError(f"{function}: index {index} is out of bounds for an axis of {length}")
    return index + length if index < 0 else index


def _longer(x: Array, axis: int, count: int) -> Array:
    shape = [n + count * (at == axis) for at, n in enumerate(x.shape)]
    return empty(shape, x.dtype, queue=x.queue)
