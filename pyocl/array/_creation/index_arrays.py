"""Arrays of indices: of diagonals and triangles, and flat ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.queues import Queue
from pyocl._runtime import Stream
from pyocl.array._base import Array, array_of, array_shape, as_view, stream_among
from pyocl.array._creation.basic import ones
from pyocl.array._creation.matrices import tri
from pyocl.array._creation.ranges import arange
from pyocl.array._indexing import nonzero
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "diag_indices",
    "diag_indices_from",
    "mask_indices",
    "ravel_multi_index",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]

Indices = tuple[Array, ...]


def diag_indices(n: int, ndim: int = 2, *, queue: Queue | None = None) -> Indices:
    """Return the indices of the main diagonal of ``ndim`` axes of length ``n``."""
    return (arange(n, queue=queue),) * ndim


def diag_indices_from(arr: Array | ArrayLike) -> Indices:
    """Return `diag_indices` for an array's shape."""
    shape = np.shape(arr)
    if len(shape) < 2 or len(set(shape)) > 1:
        raise InvalidValue(f"diag_indices_from needs 2 or more axes of one length, not {shape}")
    return diag_indices(shape[0], len(shape), queue=_queue_of(arr))


def tril_indices(
    n: int, k: int = 0, m: int | None = None, *, queue: Queue | None = None
) -> Indices:
    """Return the rows and columns of the elements on and below diagonal ``k``. Waits."""
    return nonzero(tri(n, m, k, bool, queue=queue))


def triu_indices(
    n: int, k: int = 0, m: int | None = None, *, queue: Queue | None = None
) -> Indices:
    """Return the rows and columns of the elements on and above diagonal ``k``. Waits."""
    return nonzero(~tri(n, m, k - 1, bool, queue=queue))


def tril_indices_from(arr: Array | ArrayLike, k: int = 0) -> Indices:
    """Return `tril_indices` for a matrix's shape. Waits."""
    rows, columns = _matrix_shape("tril_indices_from", arr)
    return tril_indices(rows, k, columns, queue=_queue_of(arr))


def triu_indices_from(arr: Array | ArrayLike, k: int = 0) -> Indices:
    """Return `triu_indices` for a matrix's shape. Waits."""
    rows, columns = _matrix_shape("triu_indices_from", arr)
    return triu_indices(rows, k, columns, queue=_queue_of(arr))


def mask_indices(
    n: int, mask_func: Callable[[Array, Any], Any], k: Any = 0, *, queue: Queue | None = None
) -> Indices:
    """Return the indices of what ``mask_func(ones((n, n)), k)`` leaves nonzero. Waits."""
    return nonzero(mask_func(ones((n, n), np.int64, queue=queue), k))


def ravel_multi_index(
    multi_index: Any,
    dims: int | Sequence[int],
    mode: str | Sequence[str] = "raise",
    order: str = "C",
) -> Array:
    """Return flat positions from one index for each axis. Waits where ``mode`` is "raise"."""
    function, extents, parts = "ravel_multi_index", array_shape(dims), list(multi_index)
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    if not len(parts) == len(modes) == len(extents) > 0:
        raise InvalidValue(f"{function}: shape {extents} needs one index and one mode per axis")
    slowest_first = _direction(function, order)
    if math.prod(extents) >= 2**63:
        raise InvalidValue(f"{function}: shape {extents} has more elements than int64 can count")
    stream = stream_among(*parts)
    flat: Any = 0
    for part, extent, how in list(zip(parts, extents, modes, strict=True))[::slowest_first]:
        flat = flat * extent + in_range(function, as_integers(function, part, stream), extent, how)
    result: Array = flat
    return result


def unravel_index(
    indices: Array | ArrayLike, shape: int | Sequence[int], order: str = "C"
) -> Indices:
    """Return flat positions as one index for each axis. Waits to check that they are in range."""
    flat, extents = array_of(as_view("unravel_index", indices)), array_shape(shape)
    if flat.dtype.kind not in "biu":
        raise ArgumentError(f"unravel_index takes integers, not {flat.dtype}; use astype()")
    flat, size = flat.astype(np.int64, copy=False), math.prod(extents)
    if ((flat < 0) | (flat >= size)).any():
        raise InvalidValue(f"unravel_index: indices in shape {extents} are from 0 to below {size}")
    fastest_first = -_direction("unravel_index", order)
    parts = []
    for extent in extents[::fastest_first]:
        flat, part = divmod(flat, extent)
        parts.append(part)
    return tuple(parts[::fastest_first])


def as_integers(function: str, indices: object, stream: Stream | None) -> Array:
    """Return indices as int64. An empty list has no dtype to refuse."""
    index = array_of(as_view(function, indices, stream))
    if index.dtype.kind not in "biu" and (index.size or hasattr(indices, "dtype")):
        raise ArgumentError(f"{function}: indices are integers, not {index.dtype}; use astype()")
    return index.astype(np.int64, copy=False)


def in_range(function: str, index: Array, extent: int, mode: str) -> Array:
    """Return indices from 0 to below ``extent``, by one of NumPy's modes."""
    if mode not in ("raise", "wrap", "clip"):
        raise InvalidValue(f'{function}: mode is "raise", "wrap" or "clip", not {mode!r}')
    if mode != "raise" and extent:
        return index % extent if mode == "wrap" else index.clip(0, extent - 1)
    if ((index < 0) | (index >= extent)).any():
        raise InvalidValue(f"{function}: an index is negative, or not below {extent}")
    return index


def _direction(function: str, order: str) -> int:
    """Return the step that goes through the axes from the slowest to the fastest."""
    if order not in ("C", "F"):
        raise InvalidValue(f"{function}: order must be 'C' or 'F', not {order!r}")
    return 1 if order == "C" else -1


def _queue_of(arr: object) -> Queue | None:
    return arr.queue if isinstance(arr, Array) else None


def _matrix_shape(function: str, arr: Array | ArrayLike) -> tuple[int, ...]:
    if len(shape := np.shape(arr)) != 2:
        raise InvalidValue(f"{function} needs a matrix, not shape {shape}")
    return shape
