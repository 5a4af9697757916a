"""Checks on plain arguments, made before C sees them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base.pyopencl_loader import refuse_pyopencl
from pyocl._dtypes import DType, canonical, is_native
from pyocl._structs import assign_exactly
from pyocl.errors import ArgumentError, InvalidValue

T = TypeVar("T")
E = TypeVar("E", bound=IntEnum)


def choice(options: Mapping[str, T], name: object, role: str) -> T:
    if not isinstance(name, str) or name not in options:
        raise InvalidValue(f"{role} must be one of {', '.join(map(repr, options))}, not {name!r}")
    return options[name]


def enum_member(cls: type[E], value: object, role: str) -> E:
    if isinstance(value, str) and value.upper() in cls.__members__:
        return cls[value.upper()]
    if isinstance(value, int) and type(value) in (cls, int) and value in list(cls):
        return cls(value)
    names = ", ".join(repr(name.lower()) for name in cls.__members__)
    raise InvalidValue(f"{role} must be a pyocl.{cls.__name__} or one of {names}, not {value!r}")


def whole_number(value: Any, role: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"{role} must be an integer, not {value!r}") from None


def whole_numbers(values: Any, role: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    try:
        several = isinstance(values, Iterable) and getattr(values, "shape", None) != ()
        return tuple(map(operator.index, values if several else [values]))
    except TypeError:
        raise ArgumentError(f"{role} must be one or more integers, not {values!r}") from None


def byte_range(offset: Any, nbytes: Any, total: int, role: str) -> tuple[int, int]:
    """Check a range inside ``total`` bytes. Without ``nbytes`` it runs to the end."""
    offset = whole_number(offset, "offset")
    nbytes = max(total - offset, 0) if nbytes is None else whole_number(nbytes, "nbytes")
    if offset < 0 or nbytes < 0 or offset + nbytes > total:
        raise InvalidValue(
            f"{nbytes} bytes at offset {offset} do not fit in {role}, which has {total} bytes"
        )
    return offset, nbytes


def element_layout(dtype: Any, shape: Any) -> tuple[DType, tuple[int, ...]]:
    """Check the dtype and shape of device data. As in NumPy, a dtype's own axes join the shape."""
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError):
        element = None
    if element is None or dtype is None:
        raise ArgumentError(f"dtype must be a NumPy dtype such as 'float32', not {dtype!r}")
    if element.hasobject or not element.itemsize or not is_native(element):
        raise ArgumentError(f"a device cannot hold {element}; use numbers in native byte order")
    lengths = whole_numbers(shape, "shape")
    if any(length < 0 for length in lengths):
        raise InvalidValue(f"shape {lengths} has a negative length; give each one in full")
    return element.base, lengths + element.shape


def typed_range(
    dtype: Any, shape: Any, offset: Any, total: int
) -> tuple[DType, tuple[int, ...], int, int]:
    """Check an array inside ``total`` bytes, and return its dtype, shape, offset and bytes."""
    if shape is None:
        element, lanes = element_layout(dtype, ())
        size = element.itemsize * math.prod(lanes)
        _, rest = byte_range(offset, None, total, "the buffer")
        if rest % size:
            raise InvalidValue(
                f"{rest} bytes are not a whole number of {size}-byte elements; pass shape="
            )
        shape = rest // size
    element, shape = element_layout(dtype, shape)
    nbytes = element.itemsize * math.prod(shape)
    return element, shape, *byte_range(offset, nbytes, total, "the buffer")


def one_element(value: Any, dtype: DType) -> NDArray[Any]:
    """``value`` as one element of ``dtype``. It may be rounded, but not cut or wrapped."""
    element = np.zeros((), dtype)
    if not assign_exactly(element, value):
        raise ArgumentError(f"the pattern must be one value that {dtype} holds, not {value!r}")
    return element


def host_view(host: Any, role: str) -> NDArray[Any]:
    """View the caller's own memory, with any strides, as a NumPy array."""
    if isinstance(host, np.ndarray | np.generic):
        array = np.asarray(host)
    else:
        try:
            array = np.asarray(memoryview(host))
        except TypeError:
            refuse_pyopencl(host, role)
            raise ArgumentError(
                f"{role} must be a NumPy array or a bytes-like object, not {type(host).__name__}"
            ) from None
    if array.dtype.hasobject:
        raise ArgumentError(f"{role} holds Python objects; give it a numeric dtype with astype()")
    return array


def host_source(host: Any, role: str) -> NDArray[Any]:
    """Data for the device to read: in C order and native byte order, copied only if need be."""
    array = host_view(host, role)
    return np.asarray(array, canonical(array.dtype), order="C")


def host_target(host: Any, role: str) -> NDArray[Any]:
    """Memory for the device to write into. A copy would lose the result, so none is made."""
    array = host_view(host, role)
    if not array.flags.writeable:
        raise ArgumentError(f"{role} is read-only; pass a writable array, such as np.empty(...)")
    if not array.flags.c_contiguous or not is_native(array.dtype):
        raise ArgumentError(
            f"{role} must be C-contiguous and in native byte order; use np.empty(...) and "
            "assign from that"
        )
    return array
