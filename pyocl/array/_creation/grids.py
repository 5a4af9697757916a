"""Positions in a grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import Queue
from pyocl.array._base import Array, Place, array_of, array_shape, as_view, as_views, is_fortran
from pyocl.array._creation.basic import empty
from pyocl.array._creation.ranges import arange
from pyocl.array._manipulation import broadcast_arrays
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["indices", "meshgrid", "unravel_index"]


@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    sparse: Literal[False] = ...,
    *,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Array: ...
@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    *,
    sparse: Literal[True],
    device: Place = ...,
    queue: Queue | None = ...,
) -> tuple[Array, ...]: ...
@overload
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = ...,
    sparse: bool = ...,
    *,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Any: ...
def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = np.int64,
    sparse: bool = False,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Any:
    """Return each position's index along each axis: stacked, or if ``sparse`` in a tuple."""
    shape = array_shape(dimensions)
    lines = (arange(n, dtype=dtype, device=device, queue=queue) for n in shape)
    grids = meshgrid(*lines, indexing="ij", sparse=True, copy=False)
    if sparse:
        return grids
    result = empty((len(shape), *shape), dtype, device=device, queue=queue)
    for axis, grid in enumerate(grids):
        result[axis] = grid
    return result


def unravel_index(
    indices: Array | ArrayLike, shape: int | Sequence[int], order: str = "C"
) -> tuple[Array, ...]:
    """Return flat positions as one index for each axis. Waits to check that they are in range."""
    flat, extents = array_of(as_view("unravel_index", indices)), array_shape(shape)
    if flat.dtype.kind not in "biu":
        raise ArgumentError(f"unravel_index takes integers, not {flat.dtype}; use astype()")
    flat, size = flat.astype(np.int64, copy=False), math.prod(extents)
    if ((flat < 0) | (flat >= size)).any():
        raise InvalidValue(f"unravel_index: indices in shape {extents} are from 0 to below {size}")
    direction = 1 if is_fortran("unravel_index", order) else -1
    parts = []
    for extent in extents[::direction]:
        flat, part = divmod(flat, extent)
        parts.append(part)
    return tuple(parts[::direction])


def meshgrid(
    *arrays: Array | ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Array, ...]:
    """Return each vector laid along its own axis. With ``"xy"`` the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise InvalidValue(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    if not arrays:
        return ()
    views = as_views("meshgrid", **{f"arrays[{n}]": each for n, each in enumerate(arrays)})
    axes = list(range(len(views)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(
        array_of(view).reshape([view.size if n == axis else 1 for n in range(len(axes))])
        for view, axis in zip(views, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids
