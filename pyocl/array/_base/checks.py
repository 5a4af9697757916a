"""Checks of dtypes, shapes and host data that are on their way to a device."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Literal, SupportsIndex, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._core.compiler import diagnostics
from pyocl._core.memory import DeviceData
from pyocl._dtypes import canonical, is_native
from pyocl._engines.base import Shape, View, forbid_replay
from pyocl._runtime import Stream
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

# NumPy's limit, which any array meets on its way to the host.
MAX_DIMENSIONS = 64
_ITEMSIZES = {"b": (1,), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8, 16)}
_PLAIN_ITEMS = {bool, int, float, complex, list, tuple}
_WITHOUT_KEYWORD = {
    "casting": "drop it, convert with astype(), and ask xp.can_cast whether that is safe",
    "order": 'drop it, or call .copy(order="F") on the result, which is in C order',
}
_SINGLE_PRECISION = {("f", 8): "float32", ("c", 16): "complex64"}
_BROADCAST = "it is broadcast; set {name} = {name}.copy() first"
_NOT_WRITEABLE = "its flags.writeable is False; set {name} = {name}.copy() first"
ON_THE_HOST = "use host = x.get() in place of a device array x, and x.set(host) after a write to it"


def element_dtype(dtype: DTypeLike, stream: Stream) -> np.dtype[Any]:
    """Return ``dtype``, if an array on the stream's device can hold it."""
    try:
        given = np.dtype(dtype)
    except TypeError as error:
        raise ArgumentError(f"{dtype!r} is not a dtype; pass one such as 'float32'") from error
    if given.isbuiltin == 1 and given.char in "?bhilBHILefF":  # held by every device
        return canonical(given)
    key = (given.kind, given.itemsize)
    is_record = bool(given.names and given.itemsize and not given.hasobject)
    if not is_record and given.itemsize not in _ITEMSIZES.get(given.kind, ()):
        raise ArgumentError(
            f"an array cannot hold {given}; convert the data to bool, an integer, float, complex "
            "or structured dtype, or keep it in a NumPy array"
        )
    if not is_native(given):
        raise ArgumentError(
            f"an array holds numbers in native byte order, which {given} is not; for the same "
            'values pass np.dtype(dtype).newbyteorder("="), and for such bytes call view() or '
            "astype() on x.get()"
        )
    if key in _SINGLE_PRECISION and not stream.traits.has_fp64:
        raise UnsupportedError(
            f"{stream.queue.device.name} has no double precision, which {given} needs; "
            f'pass dtype="{_SINGLE_PRECISION[key]}"'
        )
    return canonical(given)


def array_shape(shape: SupportsIndex | Sequence[SupportsIndex]) -> Shape:
    """Return ``shape`` as a tuple of Python integers."""
    if type(shape) is int and shape >= 0:
        return (shape,)
    extents = integers("a shape", shape)
    if any(extent < 0 for extent in extents):
        raise InvalidValue(f"shape {extents} has a negative extent")
    if len(extents) > MAX_DIMENSIONS:
        raise InvalidValue(f"an array has at most {MAX_DIMENSIONS} axes, not {len(extents)}")
    return extents


def host_array(data: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return ``data`` as a NumPy array, refusing what would lose its meaning."""
    if type(data) is not np.ndarray:
        refuse_pyopencl(data, "the data")
        if hasattr(data, "mask") and np.ma.is_masked(data):
            raise ArgumentError("an array cannot hold masked values; pass data.filled(value)")
        if hasattr(data, "tocsr"):
            raise ArgumentError(
                "an array is dense; pass the sparse matrix's .toarray(), or keep it sparse with "
                "pyocl.sparse.asmatrix"
            )
    return np.asarray(data, dtype)


def as_stored(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a scalar that an integer ``dtype`` may not hold, and leave other values as they are.

    NumPy checks the range of a scalar that it stores, though not that of an array. For a scalar on
    the device, this waits.
    """
    is_scalar = isinstance(value, np.generic) or (
        isinstance(value, DeviceData) and value._is_scalar
    )
    if not (is_scalar and dtype.kind in "iu" and value.dtype.kind in "iuf"):
        return value
    if np.can_cast(value.dtype, dtype):
        return value
    stored = np.empty((), dtype)
    stored[()] = np.asarray(value)[()]
    return stored


def listed_array(data: object) -> Any:
    """Return a device array from nested lists and tuples, or None if they hold none."""
    level = data if isinstance(data, list | tuple) else ()
    for _ in range(MAX_DIMENSIONS):
        kinds = set(map(type, level))
        if any(issubclass(kind, DeviceData) for kind in kinds):
            return next(item for item in level if isinstance(item, DeviceData))
        for kind in kinds - _PLAIN_ITEMS:
            refuse_pyopencl(next(item for item in level if type(item) is kind), "an item")
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            break
        level = [*chain.from_iterable(item for item in level if isinstance(item, list | tuple))]
    return None


def narrowed(role: str, host: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return ``host`` in a floating-point ``dtype``, unless its values are out of that range."""
    with np.errstate(over="ignore", under="ignore"):
        result = np.asarray(host, dtype)
    if result.itemsize < host.itemsize and (
        np.isinf(result).sum() > np.isinf(host).sum() or (host.any() and not result.any())
    ):
        raise InvalidValue(
            f"{role} has values outside the range of {dtype}; scale it, or use float64"
        )
    return result


def check_same_queue(function: str, **views: View) -> None:
    """Refuse operands whose commands would not be ordered with each other."""
    (first_name, first), *others = views.items()
    for name, view in others:
        if view.stream is not first.stream:
            raise ArgumentError(
                f"{function}: '{name}' belongs to {view.stream.queue!r}, but '{first_name}' to "
                f"{first.stream.queue!r}; pass cl.asarray({name}, queue={first_name}.queue), "
                f"or if the call writes to '{name}', move '{first_name}' instead"
            )


def check_cast(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    if source != target and "V" in (source.kind, target.kind):
        raise ArgumentError(
            f"{source} cannot be converted to {target} on the device; convert the result of .get()"
        )
    if source.kind == "c" and target.kind not in "cb":
        raise ArgumentError(
            f"converting {source} to {target} would discard the imaginary part; take .real first"
        )


def check_conversion(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    """Like `check_cast`, but only warn of a lost imaginary part, as ``astype`` does."""
    if source.kind == "c" and target.kind in "iuf":
        forbid_replay()
        message = "Casting complex values to real discards the imaginary part"
        diagnostics.warn(np.exceptions.ComplexWarning(message))
    else:
        check_cast(source, target)


def integers(role: str, given: Any) -> tuple[int, ...]:
    """Return one integer, or a sequence of them, as a tuple."""
    try:
        return tuple(map(operator.index, given if np.iterable(given) else (given,)))
    except (TypeError, InvalidValue):
        raise ArgumentError(f"{role} is an integer or a tuple of them, not {given!r}") from None


def asks_for_fortran(order: str | None, source: object = None) -> bool:
    """Whether a new array is to be in Fortran order: for "F", or for "A" if ``source`` is."""
    if order is None:
        return False
    if order not in ("C", "F", "A", "K", "c", "f", "a", "k"):
        raise InvalidValue(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    if order in "Aa" and isinstance(source, DeviceData | np.ndarray):
        return bool(cast("Any", source).flags.fnc)
    return order in "Ff"


def why_read_only(view: View) -> str:
    """Return why users may not write to a view, with advice, or nothing if they may."""
    if view.is_read_only:
        return _NOT_WRITEABLE
    return view.block.read_only or (_BROADCAST if view.distinct < view.size else "")


def integer(function: str, name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except (TypeError, InvalidValue):  # the latter from a device array with axes
        raise ArgumentError(f"{function}: '{name}' must be one integer, not {value!r}") from None


def checked_axis(function: str, axis: int, ndim: int) -> int:
    """Return one axis, counted from the first."""
    return normalize_axis_index(integer(function, "axis", axis), ndim, function)


def check_writable(function: str, name: str, view: View) -> None:
    if reason := why_read_only(view):
        raise ReadOnly(f"{function}: '{name}' is read-only: {reason.format(name=name)}")


class ReadOnly(InvalidValue, ArgumentError):
    """NumPy raises a ValueError for a read-only array, and a TypeError for a scalar."""

    def __reduce__(self) -> tuple[Any, ...]:
        return InvalidValue, self.args


def refuse_keywords(function: str, options: Mapping[str, object]) -> None:
    """Raise for the keywords, if any, that NumPy's ``function`` may have but this one lacks."""
    for name in options:
        advice = _WITHOUT_KEYWORD.get(name, "drop it")
        raise ArgumentError(f"{function} takes no {name}=; {advice}")
