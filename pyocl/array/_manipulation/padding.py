"""Margins around an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._engines.base import View
from pyocl._engines.elementwise import assign
from pyocl.array._base import Array, along, array_of, array_shape, as_view, view_of
from pyocl.array._manipulation.shapes import flip
from pyocl.errors import InvalidValue

__all__ = ["pad"]

PAD_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


def pad(
    x: Array | ArrayLike, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Array:
    """Return a copy with margins: one width, one ``(before, after)``, or such a pair per axis."""
    view = as_view("pad", x)
    if mode not in PAD_MODES:
        raise InvalidValue(f"pad: mode must be one of {PAD_MODES}, not {mode!r}")
    widths = [array_shape(pair) for pair in _pairs("pad_width", pad_width, view)]
    values = _pairs("constant_values", constant_values, view)
    shape = tuple(n + sum(pair) for n, pair in zip(view.shape, widths, strict=True))
    result = View.empty(view.stream, view.dtype, shape)
    # Each region is the next with one more axis cut down to the original's length.
    regions = [result]
    for axis in reversed(range(len(shape))):
        before = widths[axis][0]
        regions.append(along(regions[-1], axis, before, before + view.shape[axis]))
    assign(regions.pop(), view)
    for axis, (length, (before, after)) in enumerate(zip(view.shape, widths, strict=True)):
        region = regions.pop()
        if mode != "constant" and not length and before + after:
            raise InvalidValue(f"pad: axis {axis} is empty, so only mode='constant' can extend it")
        sides = ((region, after, before), (view_of(flip(array_of(region), axis)), before, after))
        for (side, width, skipped), value in zip(sides, values[axis][::-1], strict=True):
            if width and mode == "constant":
                array_of(along(side, axis, skipped + length, shape[axis])).fill(value)
            elif width:
                _extend(along(side, axis, skipped, shape[axis]), axis, length, mode)
    return array_of(result)


def _extend(view: View, axis: int, length: int, mode: str) -> None:
    """Fill an axis beyond its first ``length`` elements."""
    total, done = view.shape[axis], length
    if mode == "edge" or length == 1:
        margin = along(view, axis, length, total)
        assign(margin, along(view, axis, length - 1, length).broadcast(margin.shape))
        return
    if mode != "wrap":
        # The mirror image completes one period, which then wraps.
        skip = int(mode == "reflect")
        count = min(length - 2 * skip, total - length)
        mirror = flip(array_of(along(view, axis, length - skip - count, length - skip)), axis)
        assign(along(view, axis, length, length + count), view_of(mirror))
        done += count
    while count := min(done, total - done):
        assign(along(view, axis, done, done + count), along(view, axis, 0, count))
        done += count


def _pairs(name: str, given: Any, view: View) -> Any:
    try:
        return np.broadcast_to(np.asarray(given), (len(view.shape), 2))
    except ValueError:
        raise InvalidValue(
            f"pad: {name} must be a number, a pair or {len(view.shape)} pairs, not {given!r}"
        ) from None
