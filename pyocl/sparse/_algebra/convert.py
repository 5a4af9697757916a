"""Turn host matrices into device matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.base import refuse_pyopencl, whole_number
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array._base import Array, Place, element_dtype, stream_among, stream_at
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra.matrix import Matrix, host_rows, is_reordered, matrix_of
from pyocl.sparse._formats import (
    Storage,
    canonicalised,
    check_row_count,
    converted_values,
    from_arrays,
    from_scipy,
    is_scipy_matrix,
    matrix_shape,
)

FORMATS = ("csr", "sell", "bsr")


@profiled_as("asmatrix")
def asmatrix(
    A: Any,
    *,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    block_size: int | None = None,
    queue: Queue | None = None,
    device: Place = None,
) -> Matrix:
    """Copy a SciPy sparse matrix, or CSR arrays ``(data, indices, indptr)``, to the device.

    The arrays need ``shape``. Columns may come in any order, and duplicates add up. Integer and
    boolean values become float64 unless ``dtype`` says otherwise. ``format`` is ``"csr"``,
    ``"sell"`` or ``"bsr"``; by default it is chosen for the matrix and the device. A ``Matrix`` is
    returned as it is, unless another argument asks for a converted copy.
    """
    wanted = None if shape is None else matrix_shape(shape)
    format, block_size = checked_request(format, block_size)
    if isinstance(A, tuple) and len(A) == 3:
        if wanted is None:
            raise ArgumentError("asmatrix(): (data, indices, indptr) needs shape=(rows, columns)")
        stream = stream_at(device, queue, stream_among(*A))
        data, indices, indptr = (part.get() if isinstance(part, Array) else part for part in A)
        host, was_reordered = canonicalised(from_arrays(data, indices, indptr, wanted))
    elif hasattr(A, "local_rows"):
        raise ArgumentError(
            "asmatrix(): 'A' is distributed, and solvers take it as it is; for a matrix of this "
            "rank's rows alone, pass A.local_rows()"
        )
    elif not isinstance(A, Matrix) and not is_scipy_matrix(A):
        refuse_pyopencl(A, "asmatrix(): 'A'")
        raise ArgumentError(
            "asmatrix(): 'A' must be a SciPy sparse matrix or (data, indices, indptr), not "
            f"{type(A).__name__}; wrap dense values in scipy.sparse.csr_array, "
            "and open a file with pyocl.sparse.read"
        )
    elif wanted not in (None, A.shape):
        raise InvalidValue(f"asmatrix(): 'A' has shape {A.shape}, not {wanted}; drop shape=")
    elif isinstance(A, Matrix):
        stream = stream_at(device, queue, A._stream)
        keeps_format = format in (None, A.format) and block_size in (None, A.block_size)
        if keeps_format and stream is A._stream and matrix_dtype(dtype, A.dtype, stream) == A.dtype:
            return A
        if format is None:
            format, block_size = A._storage.request
        host, was_reordered = host_rows(A), is_reordered(A)
    else:
        stream = stream_at(device, queue)
        check_row_count(matrix_shape(A.shape)[0], stream)
        host, was_reordered = from_scipy(A)
    element = matrix_dtype(dtype, host.data.dtype, stream)
    host = host._replace(data=converted_values("the matrix", host.data, element))
    return matrix_of(Storage(host, stream, format, block_size, was_reordered=was_reordered))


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
