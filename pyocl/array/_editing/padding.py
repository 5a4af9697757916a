"""Margins around an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from pyocl._engines.base import Shape, View, planned
from pyocl._engines.elementwise import assign
from pyocl.array._base import Array, along, array_of, array_shape, as_view, default_dtype, view_of
from pyocl.array._creation import arange
from pyocl.array._manipulation import flip, moveaxis
from pyocl.array._math import floor, where
from pyocl.array._statistics import median
from pyocl.errors import InvalidValue

__all__ = ["pad"]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": lambda x, axis: x.max(axis, keepdims=True),
    "mean": lambda x, axis: x.mean(axis, keepdims=True),
    "median": lambda x, axis: median(x, axis=axis, keepdims=True),
    "minimum": lambda x, axis: x.min(axis, keepdims=True),
}
# Each mode's one keyword, and its default.
_OPTIONS: dict[str, tuple[str, Any]] = {
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(("edge", "empty", "wrap"), ("", None)),
    **dict.fromkeys(("reflect", "symmetric"), ("reflect_type", "even")),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
}


def pad(
    array: Array | ArrayLike,
    pad_width: Any,
    mode: str | Callable[..., object] = "constant",
    *,
    constant_values: Any = 0,
    **kwargs: Any,
) -> Array:
    """Return a copy with margins: one width, one ``(before, after)``, or such a pair per axis."""
    view = as_view("pad", array)
    if type(constant_values) is not int or constant_values:
        kwargs["constant_values"] = constant_values
    if callable(mode):
        return _padded_by(mode, view, pad_width, kwargs)
    if mode not in _OPTIONS:
        raise InvalidValue(f"pad: mode must be a function or one of {(*_OPTIONS,)}, not {mode!r}")
    option = kwargs.pop(*_OPTIONS[mode])
    if kwargs:
        raise InvalidValue(f"pad: mode={mode!r} takes no {min(kwargs)}=; drop it")
    if mode == "constant" and (type(option) is not int or option):
        option = _constants(option, view)
    return _padded(view, pad_width, mode, option)


def _constants(given: Any, view: View) -> Any:
    """Convert them outside the planned function, whose replays would not repeat a warning."""
    pairs = _pairs("constant_values", given, view)
    values = np.empty(pairs.shape, view.dtype)
    for n, value in enumerate(pairs.flat):  # unlike an array, a scalar has its range checked
        values.reshape(-1)[n : n + 1] = value
    return values if view.dtype.names or not view.shape else values.tolist()


@planned
def _padded(view: View, pad_width: Any, mode: str, option: Any) -> Array:
    widths, name = _widths(pad_width, view), _OPTIONS[mode][0]
    options = _pairs(name, option, view, view.dtype if mode == "constant" else None)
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
        if mode not in ("constant", "empty") and not length and before + after:
            raise InvalidValue(f"pad: axis {axis} is empty, so only mode='constant' can extend it")
        sides = ((region, before), (view_of(flip(array_of(region), axis)), after))
        for (side, skipped), value in zip(sides, options[axis][::-1], strict=True):
            if side.size and skipped + length < shape[axis]:
                _extend(along(side, axis, skipped, shape[axis]), axis, length, mode, value)
    return array_of(result)


def _extend(view: View, axis: int, length: int, mode: str, option: Any) -> None:
    """Fill an axis beyond its first ``length`` elements."""

    def part(start: int, stop: int) -> Array:
        return array_of(along(view, axis, start, stop))

    total, done = view.shape[axis], length
    margin = part(length, total)
    if mode == "constant":
        margin.fill(option)
    elif mode == "linear_ramp":
        flip(margin, axis).set(_ramp(option.item(), part(length - 1, length), total - length, axis))
    elif mode in _STATISTICS:
        (count,) = array_shape(length if option is None else min(round(option), length))
        value = _STATISTICS[mode](part(length - count, length), axis)
        margin.set(value.round() if view.dtype.kind in "iu" else value)
    elif mode == "empty":
        pass
    elif mode == "edge" or length == 1:
        margin.set(part(length - 1, length))
    elif option == "odd":
        skip = int(mode == "reflect")
        while count := min(done - skip, total - done):
            mirror = flip(part(done - skip - count, done - skip), axis)
            part(done, done + count).set(2 * part(done - 1, done) - mirror)
            done += count
    else:
        if mode != "wrap":
            # The mirror image completes one period, which then wraps.
            skip = int(mode == "reflect")
            count = min(length - 2 * skip, total - length)
            part(length, length + count).set(flip(part(length - skip - count, length - skip), axis))
            done += count
        while count := min(done, total - done):
            part(done, done + count).set(part(0, count))
            done += count


def _ramp(start: complex, edge: Array, width: int, axis: int) -> Array:
    """Return ``linspace(start, edge, width, endpoint=False)`` along an axis."""
    stream = view_of(edge).stream
    rise = edge.astype(default_dtype(np.result_type(edge.dtype, np.float64), stream)) - start
    steps = arange(width, dtype=rise.real.dtype, queue=edge.queue)
    steps, slope = steps.reshape(-1, *[1] * (edge.ndim - axis - 1)), rise / width
    if edge.dtype.kind not in "iu":
        return steps * slope + start
    # NumPy rounds in another order if any line is level, which shows after `floor`.
    result: Array = floor(where((slope == 0).any(), steps / width * rise, steps * slope) + start)
    return result


def _padded_by(function: Callable[..., object], view: View, pad_width: Any, kwargs: Any) -> Array:
    result = _padded(view, pad_width, "constant", 0)
    for axis, pair in enumerate(_widths(pad_width, view)):
        lines = moveaxis(result, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            function(lines[index], pair, axis, kwargs)
    return result


def _widths(pad_width: Any, view: View) -> list[Shape]:
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(at, len(view.shape)): n for at, n in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(at, 0), 2) for at in range(len(view.shape))]
    return [array_shape(pair) for pair in _pairs("pad_width", pad_width, view)]


def _pairs(name: str, given: Any, view: View, dtype: Any = None) -> Any:
    try:
        return np.broadcast_to(np.asarray(given, dtype), (len(view.shape), 2))
    except ValueError:
        raise InvalidValue(
            f"pad: {name} must be a number, a pair or {len(view.shape)} pairs, not {given!r}"
        ) from None
