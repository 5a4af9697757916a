"""Positions in a grid, and functions of points and vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import pyocl.array as _xp  # `interp` has a parameter named xp
from pyocl._core.queues.queue import Queue
from pyocl.array._base.array import Array, array_of, view_of
from pyocl.array._base.checks import array_shape, is_fortran
from pyocl.array._base.operands import as_view, as_views
from pyocl.array._base.placement import Place, default_real
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["cross", "indices", "interp", "meshgrid", "unravel_index"]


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
    lines = (_xp.arange(n, dtype=dtype, device=device, queue=queue) for n in shape)
    grids = meshgrid(*lines, indexing="ij", sparse=True, copy=False)
    if sparse:
        return grids
    result = _xp.empty((len(shape), *shape), dtype, device=device, queue=queue)
    for axis, grid in enumerate(grids):
        result[axis] = grid
    return result


def unravel_index(
    indices: Array | ArrayLike, shape: int | Sequence[int], order: str = "C"
) -> tuple[Array, ...]:
    """Return flat positions as one index for each axis. Waits to hear that they are in range."""
    flat, extents = array_of(as_view("unravel_index", indices)), array_shape(shape)
    if flat.dtype.kind not in "biu":
        raise ArgumentError(f"unravel_index takes integers, not {flat.dtype}; use astype()")
    flat, size = flat.astype(np.int64, copy=False), math.prod(extents)
    if _xp.any((flat < 0) | (flat >= size)):
        raise InvalidValue(f"unravel_index: indices in shape {extents} are from 0 to below {size}")
    direction = 1 if is_fortran("unravel_index", order) else -1
    parts = []
    for extent in extents[::direction]:
        flat, part = _xp.divmod(flat, extent)
        parts.append(part)
    return tuple(parts[::direction])


def cross(
    a: Array | ArrayLike,
    b: Array | ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """Return the cross products of vectors of three elements. The other axes are broadcast."""
    if axis is not None:
        axisa = axisb = axisc = axis
    first, second = map(array_of, as_views("cross", a=a, b=b))
    u, v = _xp.moveaxis(first, axisa, -1), _xp.moveaxis(second, axisb, -1)
    if (u.shape[-1], v.shape[-1]) != (3, 3):
        raise InvalidValue(
            f"cross takes vectors of 3 elements, not {u.shape[-1]} and {v.shape[-1]}; "
            "for 2, write a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]"
        )
    parts = [u[..., i] * v[..., j] - u[..., j] * v[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return _xp.stack(parts, axis=axisc)


def interp(
    x: Array | ArrayLike,
    xp: Array | ArrayLike,
    fp: Array | ArrayLike,
    left: float | None = None,
    right: float | None = None,
    period: None = None,
) -> Array:
    """Interpolate linearly at ``x`` between the values ``fp`` at the ascending points ``xp``."""
    if period is not None:
        raise ArgumentError(
            "interp has no period=; pass x % period, and points from 0 to period inclusive, "
            "with the same value at both ends"
        )
    views = as_views("interp", x=x, xp=xp, fp=fp)
    if any(view.dtype.kind not in "biuf" for view in views):
        raise ArgumentError("interp takes real numbers; interpolate fp.real and fp.imag in turn")
    dtype = default_real(views[0].stream)
    at, knots, values = (array_of(view).astype(dtype, copy=False) for view in views)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise InvalidValue(
            "interp: 'xp' and 'fp' must be vectors of one length, and not empty, "
            f"but have shapes {knots.shape} and {values.shape}"
        )
    result = values[0]
    if knots.size > 1:
        above = _xp.clip(_xp.searchsorted(knots, at, side="right"), 1, knots.size - 1)
        x0, x1, y0, y1 = (_xp.take(v, i) for v in (knots, values) for i in (above - 1, above))
        slope = (y1 - y0) / (x1 - x0)
        # Next to an infinite value, NumPy tries from the other end, and then for a level line.
        result = slope * (at - x0) + y0
        result = _xp.where(_xp.isnan(result), slope * (at - x1) + y1, result)
        result = _xp.where(_xp.isnan(result) & (y0 == y1) & (at == at), y0, result)
        result = _xp.where(at == x1, y1, _xp.where(at == x0, y0, result))
    result = _xp.where(at < knots[0], values[0] if left is None else float(left), result)
    result = _xp.where(at > knots[-1], values[-1] if right is None else float(right), result)
    return array_of(view_of(result))


def meshgrid(
    *arrays: Array | ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> tuple[Array, ...]:
    """Return each vector spread along its own axis. With ``"xy"`` the first two axes swap."""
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
    grids = grids if sparse else _xp.broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids
