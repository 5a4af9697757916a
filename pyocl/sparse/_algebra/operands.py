"""Checks of what a matrix is given: vectors, factors, new values and options."""

from __future__ import annotations

import numbers
import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import pyocl.array as xp
from pyocl._core.base import whole_number
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, real_part
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    check_dtype,
    downloaded,
    element_dtype,
    from_host,
    host_array,
    real_number,
    view_of,
    writable,
)
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._formats import (
    Rows,
    check_row_count,
    converted_values,
    from_scipy,
    matrix_shape,
    rows_from_host,
)

FORMATS = ("csr", "sell", "bsr")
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


def array_on(function: str, name: str, value: object, stream: Stream) -> Array:
    """Return a device array that is on the matrix's queue, or a copy there of host data."""
    view = as_view(function, value, stream)
    check_queue(function, name, view, stream)
    return array_of(view)


def extremes(integers: Array | NDArray[Any]) -> list[int]:
    """Return the least and the greatest, if there are any. For a device array, this waits."""
    return [int(each) for each in (integers.min(), integers.max())] if integers.size else []


def given_array(value: object) -> Array | NDArray[Any]:
    """Return a device array as it is, and anything else as a NumPy array."""
    return value if isinstance(value, Array) else host_array(value)


def values_on(role: str, values: Array | NDArray[Any], dtype: DType, stream: Stream) -> Array:
    """Return numbers in ``dtype`` on a stream, unless that loses more than precision."""
    if not isinstance(values, Array) or view_of(values).stream is not stream:
        host = downloaded(values)
        return from_host(converted_values(role, host, dtype), stream)
    # The host's check has the messages, so it is shown the dtype and a value that overflows.
    converted_values(role, np.empty(0, values.dtype), dtype)
    result = values.astype(dtype, copy=False)
    if values.dtype.kind in "fc" and real_part(values.dtype).itemsize > real_part(dtype).itemsize:
        overflows = xp.isfinite(values) & ~xp.isfinite(result)
        if overflows.any():
            converted_values(role, values[overflows][:1].get(), dtype)
    return result


def uploaded_rows(matrix: Any, dtype: DType, stream: Stream) -> Rows:
    """Copy a SciPy matrix to the device."""
    check_row_count(matrix_shape(matrix.shape)[0], stream)
    host, _ = from_scipy(matrix)
    data = converted_values("the matrix", host.data, dtype)
    return rows_from_host(host._replace(data=data), stream)


def check_matrix_queue(function: str, other: Stream, stream: Stream) -> None:
    if other is not stream:
        raise ArgumentError(
            f"{function}: one operand belongs to {stream.queue!r}, but another to {other.queue!r}; "
            "move it with sparse.asmatrix(B, queue=A.queue), or if it is dense with cl.asarray"
        )


def checked_request(format: str | None, block_size: int | None) -> tuple[str | None, int | None]:
    if format is not None and format not in FORMATS:
        raise InvalidValue(
            f'asmatrix(): format must be "csr", "sell", "bsr" or None, not {format!r}'
        )
    if block_size is None:
        return format, None
    block_size = whole_number(block_size, "block_size")
    if block_size < 1:
        raise InvalidValue(f"asmatrix(): block_size must be 1 or more, not {block_size}")
    if format not in (None, "bsr"):
        raise ArgumentError(f'asmatrix(): block_size is for format="bsr", not {format!r}; drop it')
    return "bsr", block_size


def matrix_dtype(dtype: DTypeLike | None, given: DType, stream: Stream) -> DType:
    if dtype is None and given.kind == "c":
        dtype = np.complex64 if given.itemsize <= 8 else np.complex128
    elif dtype is None:
        dtype = np.float32 if given.kind == "f" and given.itemsize <= 4 else np.float64
    element = element_dtype(dtype, stream)
    if element.char not in "fdFD":
        raise ArgumentError(f"a matrix is float32, float64, complex64 or complex128, not {element}")
    return element
