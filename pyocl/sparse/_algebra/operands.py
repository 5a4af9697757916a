"""Checks of what a matrix is given: vectors, factors and new values."""

from __future__ import annotations

import numbers
import struct

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.base.view import View
from pyocl._runtime.stream import Stream
from pyocl.array._base.array import Array, from_host, view_of
from pyocl.array._base.checks import host_array
from pyocl.array._base.operands import check_dtype, real_number
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._formats.storage import converted_values

_PACK_PARTS = {"F": struct.Struct("ff").pack, "D": struct.Struct("dd").pack}


def vector_for(
    function: str, name: str, value: object, length: int, dtype: DType, stream: Stream
) -> View:
    """Return a vector that an operator ``A`` can work with, copying host data to the device."""
    if not isinstance(value, Array):
        host = converted_values(f"{function}: '{name}'", host_array(value), dtype)
        value = from_host(host, stream)
    check_vector(function, name, view_of(value), length, dtype, stream)
    return view_of(value)


def check_vector(
    function: str, name: str, view: View, length: int, dtype: DType, stream: Stream
) -> None:
    if name == "out" and (view.shape, view.dtype) != ((length,), dtype):
        # A converted copy would take the result, and leave the caller's array as it was.
        error = ArgumentError if view.shape == (length,) else InvalidValue
        raise error(
            f"{function}: 'out' has shape {view.shape} and is {view.dtype}, but 'A' needs "
            f"({length},) and {dtype}; make 'out' with that shape and dtype"
        )
    if view.shape != (length,):
        fix = f"; pass {name}.ravel()" if view.size == length else ""
        raise InvalidValue(
            f"{function}: '{name}' has shape {view.shape}, but 'A' needs ({length},){fix}"
        )
    check_dtype(function, name, view, dtype, "A")
    check_queue(function, name, view, stream)


def check_queue(function: str, name: str, view: View, stream: Stream) -> None:
    if view.stream is not stream:
        fix = f"pass cl.asarray({name}, queue=A.queue)"
        if name == "out":
            fix = "make 'out' with queue=A.queue"
        raise ArgumentError(
            f"{function}: '{name}' belongs to {view.stream.queue!r}, but 'A' to {stream.queue!r}; "
            f"{fix}"
        )


def host_number(function: str, name: str, value: object) -> complex:
    """Return a factor as a Python number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, float | int | numbers.Complex):
        raise ArgumentError(
            f"{function}: '{name}' must be a number on the host, not {type(value).__name__}"
        )
    return complex(value)


def packed_factor(function: str, name: str, number: complex, dtype: DType) -> float | bytes:
    """Return the launch's value for a factor, which is real unless ``dtype`` is complex."""
    if not abs(number.real) + abs(number.imag) < 1e38:
        for part in (number.real, number.imag):
            real_number(function, name, part, real_part(dtype))
    return _PACK_PARTS[dtype.char](number.real, number.imag) if dtype.kind == "c" else number.real


def check_value_order(order: str | None) -> None:
    if order not in (None, "csr"):
        raise InvalidValue(f'set_values(): order must be "csr" or None, not {order!r}')


def unconfirmed_order(rows: str) -> ArgumentError:
    """Return the refusal of bare values for a reordered matrix, whose method ``rows`` shows it."""
    return ArgumentError(
        "set_values(): the matrix was not made from sorted CSR rows without duplicates, "
        "so its values are no longer in the order given; pass a SciPy matrix, or values "
        f'in the order of A.{rows}().data with order="csr"'
    )
