"""Checks on plain arguments, made before C sees them."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError, InvalidValue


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


def host_view(host: Any, role: str) -> NDArray[Any]:
    """View the caller's own memory, with any strides, as a NumPy array."""
    if isinstance(host, np.ndarray | np.generic):
        array = np.asarray(host)
    else:
        try:
            array = np.asarray(memoryview(host))
        except TypeError:
            raise ArgumentError(
                f"{role} must be a NumPy array or a bytes-like object, not {type(host).__name__}"
            ) from None
    if array.dtype.hasobject:
        raise ArgumentError(f"{role} holds Python objects; give it a numeric dtype with astype()")
    return array


def host_source(host: Any, role: str) -> NDArray[Any]:
    """Data for the device to read: in C order and native byte order, copied only if need be."""
    array = host_view(host, role)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.asarray(array, native, order="C")


def host_target(host: Any, role: str) -> NDArray[Any]:
    """Memory for the device to write into. A copy would lose the result, so none is made."""
    array = host_view(host, role)
    if not array.flags.writeable:
        raise ArgumentError(f"{role} is read-only; pass a writable array, such as np.empty(...)")
    if not array.flags.c_contiguous or not array.dtype.isnative:
        raise ArgumentError(
            f"{role} must be C-contiguous and in native byte order; use np.empty(...) and "
            "assign from that"
        )
    return array
