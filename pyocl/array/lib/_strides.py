"""Views whose elements may overlap."""

from __future__ import annotations

import math
from collections.abc import Sequence

from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from pyocl._engines.base import Shape, View
from pyocl.array._base import Array, array_shape, as_view, container_of, integers, reinterpreted
from pyocl.errors import InvalidValue


def as_strided(
    x: Array | ArrayLike,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """Return a view from ``x``'s first element on, with any shape and any strides in bytes.

    It must lie within the memory that ``x`` is a view of. It is read-only if its elements may
    overlap, since the order of a kernel's writes is not fixed.
    """
    view = as_view("as_strided", x)
    extents = view.shape if shape is None else array_shape(shape)
    steps = None if view.contiguous else view.strides
    steps = steps if strides is None else integers("strides", strides)
    if steps is not None and len(steps) != len(extents):
        raise InvalidValue(f"as_strided: shape {extents} needs as many strides, not {steps}")
    return _strided("as_strided", view, extents, steps, writeable)


def sliding_window_view(
    x: Array | ArrayLike,
    window_shape: int | Sequence[int],
    axis: int | Sequence[int] | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """Return a view of every window of this shape, with the window's axes last."""
    view, window = as_view("sliding_window_view", x), array_shape(window_shape)
    ndim, counts = len(view.shape), list(view.shape)
    given = range(ndim) if axis is None else integers("axis", axis)
    axes = normalize_axis_tuple(given, ndim, allow_duplicate=True)
    if len(axes) != len(window):
        raise InvalidValue(f"sliding_window_view: window {window} needs a length for axes {axes}")
    for each, length in zip(axes, window, strict=True):
        if length > counts[each]:
            raise InvalidValue(f"sliding_window_view: window {window} exceeds shape {view.shape}")
        counts[each] -= length - 1
    steps = (*view.strides, *(view.strides[each] for each in axes))
    return _strided("sliding_window_view", view, array_shape((*counts, *window)), steps, writeable)


def _strided(
    function: str, view: View, shape: Shape, strides: Shape | None, writeable: bool
) -> Array:
    layout = f"{function}: shape {shape}" + (f" with strides {strides}" if strides else "")
    if max([math.prod(filter(None, shape)) * view.dtype.itemsize, *map(abs, strides or ())]) >> 63:
        raise InvalidValue(f"{layout} has more bytes than 63 bits can count")
    # Fusion rearranges a pending value only in the ways that ordinary views do.
    _ = view.block.buffer_to_read
    result = view.rearranged(shape, strides, view.offset)
    start, stop = result.span()
    if result.size and (start < 0 or stop > view.block.nbytes):
        raise InvalidValue(
            f"{layout} reaches from byte {start} to {stop}, but the array's memory has "
            f"{view.block.nbytes}; strides are in bytes, as in x.strides"
        )
    result = reinterpreted(result, result.dtype)  # refuses elements that are not aligned
    is_read_only = view.is_read_only or not writeable or _may_overlap_itself(result)
    return container_of(result.with_read_only(is_read_only))


def _may_overlap_itself(view: View) -> bool:
    reach = view.dtype.itemsize
    for step, extent in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if extent > 1 and step < reach:
            return bool(view.size)
        reach += (extent - 1) * step
    return False
