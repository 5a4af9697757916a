"""Check the arrays that a matrix is made from, so that no bad index reaches a kernel."""

from __future__ import annotations

from typing import Any

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array._base import Array, downloaded
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra.entries import entry_rows
from pyocl.sparse._algebra.operands import extremes, given_array, values_on
from pyocl.sparse._algebra.triplets import Assembly, assembled
from pyocl.sparse._formats import Rows, check_extremes, from_arrays, index_dtype, matrix_shape


def triplet_arrays(pair: tuple[Any, ...]) -> list[Any]:
    """Return the host or device arrays of ``(values, (rows, columns))``."""
    try:
        values, (rows, columns) = pair
    except (TypeError, ValueError):
        raise ArgumentError(
            "asmatrix(): a pair must be (values, (rows, columns)); for a matrix without entries, "
            "pass ([], ([], [])) and shape="
        ) from None
    parts = [given_array(part) for part in (values, rows, columns)]
    if parts[0].ndim != 1 or len({part.shape for part in parts}) > 1:
        raise InvalidValue(
            "asmatrix(): values, rows and columns must be 1-d and of one length, but have shapes "
            "{}, {} and {}; broadcast them to one shape, and ravel() each".format(
                *(part.shape for part in parts)
            )
        )
    for name, part in zip(("rows", "columns"), parts[1:], strict=True):
        if part.size and part.dtype.kind not in "iu":
            raise ArgumentError(
                f"asmatrix(): {name} must be integers, not {part.dtype}; "
                "the order is (values, (rows, columns))"
            )
    return parts


def from_triplets(
    parts: list[Any], shape: tuple[int, int] | None, dtype: DType, stream: Stream
) -> tuple[Rows, Assembly]:
    """Assemble `triplet_arrays`. Without a shape, the last entries give it."""
    values, *coordinates = parts
    bounds = [extremes(part) for part in coordinates]
    if shape is None:
        if not values.size:
            raise ArgumentError("asmatrix(): a matrix without entries needs shape=(rows, columns)")
        shape = matrix_shape([max(last + 1, 0) for _, last in bounds])
    for axis, numbers, extent in zip(("row", "column"), bounds, shape, strict=True):
        check_extremes(axis, numbers, extent)
    rows, columns = (_indices_on(part, max(shape), stream) for part in coordinates)
    return assembled(values_on("the matrix", values, dtype, stream), rows, columns, shape)


def from_device_csr(
    data: Array, pattern: tuple[Any, ...], shape: tuple[int, int], dtype: DType, stream: Stream
) -> tuple[Rows, bool]:
    """Return canonical rows, and whether the values were reordered."""
    indices, indptr = map(given_array, pattern)
    if not _is_consistent(data, indices, indptr, shape):
        # The host's checks say what is wrong.
        host = [downloaded(indices), downloaded(indptr)]
        from_arrays(data.get(), host[0], host[1], shape)
    values = values_on("the matrix", data, dtype, stream)
    indices, indptr = (
        _indices_on(part, max(*shape, data.size), stream) for part in (indices, indptr)
    )
    given = Rows(values, indices, indptr, shape)
    rows, assembly = assembled(values, entry_rows(given), given.indices, shape)
    return rows, assembly.order is not None


def _is_consistent(data: Array, indices: Any, indptr: Any, shape: tuple[int, int]) -> bool:
    return (
        data.shape == indices.shape == (data.size,)
        and indptr.shape == (shape[0] + 1,)
        and {indices.dtype.kind, indptr.dtype.kind} <= set("iu")
        and extremes(indptr) == [0, data.size]
        and all(0 <= column < shape[1] for column in extremes(indices))
        and bool((indptr[1:] >= indptr[:-1]).all())
    )


def _indices_on(indices: Any, limit: int, stream: Stream) -> Array:
    return xp.asarray(indices.astype(index_dtype(limit), copy=False), queue=stream.queue)
