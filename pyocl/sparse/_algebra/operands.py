"""Checks of what a matrix is given: vectors, factors and new values."""

from __future__ import annotations

import numbers
import struct

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, real_part
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    check_dtype,
    from_host,
    host_array,
    real_number,
    view_of,
    writable,
)
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._formats import converted_values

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


def complex_of(dtype: DType) -> DType:
    """Return the complex dtype of the same precision."""
    return canonical(np.promote_types(dtype, np.complex64))


def uploaded(x: object, dtype: DType, stream: Stream) -> Array:
    """Copy a real or complex host operand to the device, in the precision of ``dtype``."""
    host = host_array(x)
    wanted = complex_of(dtype) if host.dtype.kind == "c" else dtype
    return from_host(converted_values("matvec(): 'x'", host, wanted), stream)


def check_source(x: View, columns: int, dtype: DType, stream: Stream) -> None:
    if len(x.shape) > 2 or x.shape[:1] != (columns,):
        raise InvalidValue(
            f"matvec(): 'x' has shape {x.shape}, but 'A' needs ({columns},) or ({columns}, k)"
        )
    if x.dtype != real_part(dtype):
        wanted = complex_of(dtype) if x.dtype.kind == "c" else dtype
        if x.dtype != wanted:
            raise ArgumentError(
                f"matvec(): 'x' is {x.dtype}, but 'A' is {dtype}; pass x.astype(\"{wanted}\")"
            )
    check_queue("matvec()", "x", x, stream)


def check_target(out: View, shape: tuple[int, ...], dtype: DType, stream: Stream) -> None:
    if out.shape != shape:
        raise InvalidValue(f"matvec(): 'out' has shape {out.shape}, but the product {shape}")
    if out.dtype not in (dtype, complex_of(dtype)):
        raise ArgumentError(
            f"matvec(): 'out' is {out.dtype}, but the product is {dtype}; "
            "make 'out' with that dtype"
        )
    check_queue("matvec()", "out", out, stream)


def bindable_views(x: object, out: object) -> tuple[View, View]:
    """Return the vectors of ``bind_apply``, which cannot work on temporary copies."""
    target = writable("bind_apply()", "out", out)
    if isinstance(x, Array):
        source = view_of(x)
        if source.contiguous and target.contiguous and not source.may_overlap(target):
            return source, target
    raise ArgumentError(
        "bind_apply(): 'x' and 'out' must be contiguous device vectors that do not overlap; "
        "for others, call apply(x, out=out)"
    )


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
