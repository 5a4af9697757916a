"""Checks that the numerical functions make of their array and scalar arguments."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import BOOL, Shape, View, planned
from pyocl._engines.elementwise import assign, copied, deferred_copy
from pyocl._runtime import SMALL_BYTES, Stream, stream_for
from pyocl.array._base.array import Array, from_host, is_scalar, stream_among
from pyocl.array._base.checks import (
    as_stored,
    check_cast,
    check_same_queue,
    check_writable,
    element_dtype,
    host_array,
    listed_array,
)
from pyocl.array._base.joining import joined
from pyocl.array._base.placement import default_dtype
from pyocl.array._base.transfer import transferred, uploaded
from pyocl.array._base.views import checked_broadcast
from pyocl.errors import ArgumentError, InvalidValue

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def as_view(function: str, value: object, stream: Stream | None = None) -> View:
    """Return an array's view. Host data is copied to ``stream``, or else to the current one."""
    if isinstance(value, Array):
        return value._view
    if (member := listed_array(value)) is not None:
        return view_from(value, None, member._view.stream)
    stream = stream or stream_for(None)
    host = _as_host(value, None, stream)
    if host.nbytes > SMALL_BYTES:
        return from_host(host, stream)._view
    return uploaded(np.asarray(host, element_dtype(canonical(host.dtype), stream)), stream)


def view_to_rearrange(function: str, value: object) -> View:
    """Like `as_view`, but copy a scalar, whose value no write to a view of it may change."""
    view = as_view(function, value)
    is_number = is_scalar(value) and view.dtype.kind != "V"
    return deferred_copy("copy", view, view.dtype) if is_number else view


def view_from_host(data: Any, dtype: DType | None, stream: Stream) -> View:
    return from_host(_as_host(data, dtype, stream), stream)._view


def _as_host(data: Any, dtype: DType | None, stream: Stream) -> NDArray[Any]:
    host = host_array(data, dtype)
    if dtype is None and not hasattr(data, "dtype"):
        return np.asarray(host, default_dtype(host.dtype, stream))
    return host


def view_from(data: Any, dtype: DType | None, stream: Stream) -> View:
    """Return host data, an array or nested lists of both on ``stream``, copied only if need be."""
    if isinstance(data, Array):
        view = data._view
        dtype = view.dtype if dtype is None else dtype
        is_ready = view.stream is stream and view.dtype == dtype
        return view if is_ready else transferred(view, dtype, stream)
    if listed_array(data) is None:
        return view_from_host(data, dtype, stream)
    items = data if dtype is None else [as_stored(item, dtype) for item in data]
    return _stacked([view_from(item, dtype, stream) for item in items])


@planned
def _stacked(parts: list[View]) -> View:
    stream, shape = parts[0].stream, parts[0].shape
    common = default_dtype(np.result_type(*{part.dtype for part in parts}), stream)
    dtype = element_dtype(common, stream)
    for n, part in enumerate(parts):
        if part.shape != shape:
            raise InvalidValue(f"array {n} has shape {part.shape}, but array 0 has {shape}")
        check_cast(part.dtype, dtype)
    return joined(parts, dtype, (len(parts), *shape), 0)


def as_views(function: str, **values: object) -> list[View]:
    """Return views on one stream for the named arguments."""
    stream = stream_among(*values.values())
    views = {name: as_view(function, value, stream) for name, value in values.items()}
    check_same_queue(function, **views)
    return list(views.values())


def writable(function: str, name: str, value: object) -> View:
    """Return the view behind an array that is to be overwritten."""
    view = checked_view(function, name, value)
    check_writable(function, name, view)
    return view


def as_mask(function: str, where: object, target: View) -> Array:
    """Return a ``where=`` argument in the shape of the array whose elements it picks."""
    mask = as_view(function, where, target.stream)
    if mask.dtype.kind != "b" and hasattr(where, "dtype"):
        raise ArgumentError(f"{function}: 'where' must be bool, not {mask.dtype}; pass where != 0")
    check_same_queue(function, out=target, where=mask)
    mask = mask if mask.dtype.kind == "b" else copied(mask, BOOL)
    return Array._container(checked_broadcast(function, mask, target.shape))


def checked_out(
    function: str, out: object, shape: Shape, dtype: np.dtype[Any], stream: Stream
) -> View:
    """Return the view of an ``out=`` that can take a result of this shape, dtype and stream."""
    if isinstance(out, np.ndarray):
        raise ArgumentError(
            f"{function}: 'out' must be a device array, not a NumPy one; leave it out, and "
            "call .get(out=host) on the result"
        )
    view = writable(function, "out", out)
    if view.stream is not stream:
        raise ArgumentError(
            f"{function}: 'out' belongs to {view.stream.queue!r}, but the operands to "
            f"{stream.queue!r}; make it with device=x.device"
        )
    if view.shape != shape:
        raise InvalidValue(f"{function}: 'out' has shape {view.shape}, but the result {shape}")
    if view.dtype != dtype and not np.can_cast(dtype, view.dtype, "same_kind"):
        raise ArgumentError(
            f"{function}: the result is {dtype}, which does not fit in an array of {view.dtype}; "
            "store it in a new array, as x = x + y does, or convert the operands with astype()"
        )
    return view


def delivered(function: str, result: View, out: Array | None) -> Array:
    """Return a finished result as an array: a new one, or ``out`` with a copy of it."""
    if out is None:
        return Array._of(result)
    assign(checked_out(function, out, result.shape, result.dtype, result.stream), result)
    return out


def checked_view(function: str, name: str, value: object) -> View:
    """Return the view behind an argument that must be a device array."""
    if not isinstance(value, Array):
        refuse_pyopencl(value, f"{function}: '{name}'")
        raise ArgumentError(
            f"{function}: '{name}' must be a device array, not {type(value).__name__}; "
            f"pass cl.asarray({name}), and keep that if the call writes to it"
        )
    return value._view


def is_scipy_matrix(value: object) -> bool:
    return hasattr(value, "tocsr") and hasattr(value, "format")


def check_dtype(function: str, name: str, view: View, dtype: np.dtype[Any], source: str) -> None:
    """Require ``view`` to have the ``dtype`` of the argument named ``source``."""
    if view.dtype != dtype:
        raise ArgumentError(
            f"{function}: '{name}' is {view.dtype}, but '{source}' is {dtype}; "
            f'pass {name}.astype("{dtype}")'
        )


def real_number(function: str, name: str, value: object, dtype: np.dtype[Any]) -> float:
    """Return a host scalar that a kernel parameter of the real ``dtype`` can hold."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, float | int | numbers.Real):
        raise ArgumentError(f"{function}: '{name}' must be a real number, not {value!r}")
    number = float(value)
    if dtype.itemsize == 4 and _FLOAT32_MAX < abs(number) < math.inf:
        raise InvalidValue(
            f"{function}: '{name}' is {number}, which overflows float32; use float64"
        )
    return number
