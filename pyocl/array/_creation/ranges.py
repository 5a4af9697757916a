"""Evenly spaced numbers, rounded exactly as NumPy rounds them."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import Queue
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, forbid_replay, planned
from pyocl._engines.elementwise import Ramp, fill_ramp
from pyocl._engines.indexing import note_indices
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    Place,
    array_of,
    check_cast,
    default_dtype,
    element_dtype,
    from_host,
    stream_among,
    stream_at,
    view_of,
)
from pyocl.array._creation.conversion import asarray
from pyocl.array._manipulation import moveaxis, ndim
from pyocl.array._math import floor, functions, pow, where
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "arange",
    "geomspace",
    "linspace",
    "logspace",
]

_HALF, _SINGLE = canonical(np.float16), canonical(np.float32)


def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return the numbers from ``start``, ``step`` apart, that come before ``stop``.

    This waits for a bound that is a device array, since the length depends on it.
    """
    result = _arange(start, stop, step, dtype, like, device, queue)
    view, first = view_of(result), 0 if stop is None or start is None else start
    if type(first) is type(step) is int and view.dtype.kind in "iu":
        low, high = sorted((first, first + (view.size - 1) * step))
        if low >= 0 and not high >> 8 * view.dtype.itemsize - 1:
            note_indices(view, high + 1, is_unique=True)
    return result


@planned
def _arange(
    start: Any, stop: Any, step: Any, dtype: Any, like: object, device: Place, queue: Queue | None
) -> Array:
    stream = stream_at(device, queue, stream_among(like, start, stop, step))
    bounds = (0, start) if stop is None else (0 if start is None else start, stop)
    start, stop, step = numbers = [_real(each) for each in (*bounds, 1 if step is None else step)]
    if dtype is None:
        kinds = (np.asarray(each).dtype for each in numbers)
        dtype = default_dtype(np.result_type(np.int64, *kinds), stream)
    element, count = element_dtype(dtype, stream), _length(start, stop, step)
    if element.kind == "V" or (element.kind == "b" and count > 2):
        raise ArgumentError(f"arange cannot count to {count} in {element}; pass a numeric dtype")
    head = np.empty(min(count, 2), element)
    for at in range(head.size):
        head[at] = start + step if at else start
    if not count or element.kind == "b":
        return from_host(head, stream)
    head = head.astype(_SINGLE) if element == _HALF else head
    with np.errstate(all="ignore"):
        ramp = Ramp(head[0], head[-1] - head[0], first=head[0], pinned=head[-1], pinned_at=1)
    return _ramp(stream, element, count, ramp)


@overload
def linspace(
    start: Any,
    stop: Any,
    num: int = ...,
    endpoint: bool = ...,
    *,
    retstep: Literal[False] = ...,
    dtype: DTypeLike | None = ...,
    axis: int = ...,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Array: ...
@overload
def linspace(
    start: Any,
    stop: Any,
    num: int = ...,
    endpoint: bool = ...,
    *,
    retstep: Literal[True],
    dtype: DTypeLike | None = ...,
    axis: int = ...,
    device: Place = ...,
    queue: Queue | None = ...,
) -> tuple[Array, Any]: ...
@overload
def linspace(
    start: Any,
    stop: Any,
    num: int = ...,
    endpoint: bool = ...,
    retstep: bool = ...,
    dtype: DTypeLike | None = ...,
    axis: int = ...,
    *,
    device: Place = ...,
    queue: Queue | None = ...,
) -> Any: ...
@planned
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array | tuple[Array, Any]:
    """Return ``num`` numbers from ``start`` to ``stop``, and with ``retstep`` their spacing.

    The ends may be arrays, among whose axes the new one is at ``axis``.
    """
    stream, count = stream_at(device, queue, stream_among(start, stop)), operator.index(num)
    if count < 0:
        raise InvalidValue(f"linspace: num must not be negative, but is {count}")
    start, stop = (
        np.asarray(end) if isinstance(end, list | tuple) else end for end in (start, stop)
    )
    work = np.result_type(*(getattr(end, "dtype", end) for end in (start, stop)), 1.0)
    work = element_dtype(default_dtype(work, stream), stream)
    element = work if dtype is None else element_dtype(dtype, stream)
    check_cast(work, element)
    intervals = count - 1 if endpoint else count
    are_numbers = not any(isinstance(end, Array | np.ndarray) for end in (start, stop))
    space = _between_numbers if are_numbers and work != _HALF else _between_arrays
    ends = (asarray(end, work, queue=stream.queue) for end in (start, stop))
    first, last = (work.type(start), work.type(stop)) if space is _between_numbers else ends
    if space is _between_numbers and not np.isfinite([first, last]).all():
        forbid_replay()  # so that NumPy warns of an overflow every time
    result, step = space(first, last, count, intervals, element, stream)
    result = moveaxis(result, 0, axis) if axis else result
    return (result, step if intervals > 0 else math.nan) if retstep else result


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Array | ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return ``base`` to the powers that `linspace` gives."""
    queue = stream_at(device, queue, stream_among(start, stop, base)).queue
    exponents = linspace(start, stop, num, endpoint, queue=queue)
    missing = max(ndim(base) + 1 - exponents.ndim, 0)
    exponents = exponents[(slice(None), *[None] * missing)]
    powers = pow(base, exponents)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        # An exact power has an exponent with few binary places.
        powers = where(exponents * 64 % 1 == 0, _snapped(powers), powers)
    return moveaxis(powers if dtype is None else powers.astype(dtype, copy=False), 0, axis)


def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    """Return ``num`` numbers from ``start`` to ``stop``, each a fixed multiple of the one before.

    This waits to check ends that are device arrays.
    """
    stream = stream_at(None, None, stream_among(start, stop))
    ends = [end if isinstance(end, Array) else np.asarray(end) for end in (start, stop)]
    if not all(end.all() for end in ends):
        raise InvalidValue("geomspace: a geometric sequence cannot include zero")
    types = (*(end.dtype for end in ends), np.dtype(dtype))
    work = default_dtype(np.result_type(*types, 1.0), stream)
    first, last = (end.astype(work) for end in ends)
    # NumPy's ufuncs leave host ends on the host, and device arrays on the device.
    sign = np.sign(first)
    result = logspace(
        np.log10(first / sign), np.log10(last / sign), num, endpoint, queue=stream.queue
    )
    result = result * sign
    result[:1] = first
    if endpoint and num > 1:
        result[-1] = last
    if dtype is not None and np.dtype(dtype).kind in "iu":
        result = _snapped(result)
    return moveaxis(result if dtype is None else result.astype(dtype, copy=False), 0, axis)


def _snapped(values: Array) -> Array:
    """Round what is within the 16 ulps of OpenCL's pow of an integer, which a cast might miss."""
    nearest = functions.rint(values)
    error = 16 * float(np.finfo(values.dtype).eps) * abs(nearest)
    return where(abs(values - nearest) <= error, nearest, values)


def _between_numbers(
    start: Any, stop: Any, count: int, intervals: int, dtype: DType, stream: Stream
) -> tuple[Array, Any]:
    with np.errstate(all="ignore"):
        span = stop - start
        step = span / max(intervals, 1)
        # A step that underflows to zero is applied in two stages.
        factor, divisor = (span, intervals) if span and not step else (step, 1)
        first = 0 * factor + start
    last_at = intervals if intervals > 0 else -1
    ramp = Ramp(start, factor, first, stop, last_at, divisor, floors=dtype.kind in "iu")
    return _ramp(stream, dtype, count, ramp), step


def _between_arrays(
    start: Any, stop: Any, count: int, intervals: int, dtype: DType, stream: Stream
) -> tuple[Array, Any]:
    span, divisor = stop - start, max(intervals, 1)
    step = span / divisor
    positions = arange(count, dtype=step.dtype, queue=stream.queue)
    positions = positions.reshape((count,) + (1,) * step.ndim)
    # One zero among the steps makes NumPy apply all of them in two stages.
    result = where(step.all(), positions * step, positions / divisor * span) + start
    if 0 < intervals < count:
        result[-1] = stop
    return (floor(result) if dtype.kind in "iu" else result).astype(dtype, copy=False), step


def _ramp(stream: Stream, dtype: DType, count: int, ramp: Ramp) -> Array:
    view = View.empty(stream, dtype, (count,))
    fill_ramp(view, ramp)
    return array_of(view)


def _real(value: Any) -> Any:
    if isinstance(value, Array | np.ndarray) and not value.ndim:
        value = np.asarray(value)[()]
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise ArgumentError(f"arange takes real numbers, not {type(value).__name__}")
    return value


def _length(start: Any, stop: Any, step: Any) -> int:
    if not step:
        raise InvalidValue("arange: step must not be zero")
    with np.errstate(all="ignore"):
        span = stop - start
        steps = float(span / step)
    if not math.isfinite(steps):
        raise InvalidValue(f"arange cannot count from {start} to {stop} in steps of {step}")
    if span and not steps:  # underflow, or an infinite step
        return int(math.copysign(1, steps) > 0)
    return max(math.ceil(steps), 0)
