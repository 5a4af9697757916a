"""Make a matrix from arrays, from SciPy's matrices, or from another one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from pyocl._core.base import refuse_pyopencl
from pyocl._core.queues import Queue, profiled_as
from pyocl.array._base import Array, Place, downloaded, is_scipy_matrix, stream_among, stream_at
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra.inputs import from_device_csr, from_triplets, triplet_arrays
from pyocl.sparse._algebra.matrix import (
    Matrix,
    host_rows,
    is_reordered,
    matrix_from,
    matrix_of,
    rows_of,
)
from pyocl.sparse._algebra.operands import checked_request, matrix_dtype, values_on
from pyocl.sparse._formats import (
    Storage,
    canonicalised,
    check_row_count,
    converted_values,
    from_arrays,
    from_scipy,
    matrix_shape,
)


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
    """Make a matrix from a SciPy one, ``(values, (rows, columns))`` or ``(data, indices, indptr)``.

    The arrays are on the host or the device, and are copied. The three of CSR need ``shape``.
    Entries may come in any order, and duplicates add up. Integer and boolean values become float64
    unless ``dtype`` says otherwise. ``format`` is ``"csr"``, ``"sell"`` or ``"bsr"``; by default it
    is chosen for the matrix and the device. A ``Matrix`` is returned as it is, unless another
    argument asks for a converted copy.
    """
    wanted = None if shape is None else matrix_shape(shape)
    format, block_size = checked_request(format, block_size)
    if isinstance(A, tuple) and len(A) == 2:
        parts = triplet_arrays(A)
        stream = stream_at(device, queue, stream_among(*parts))
        element = matrix_dtype(dtype, parts[0].dtype, stream)
        rows, assembly = from_triplets(parts, wanted, element, stream)
        return matrix_from(rows, format, block_size, was_reordered=True, assembly=assembly)
    if isinstance(A, tuple) and len(A) == 3:
        if wanted is None:
            raise ArgumentError("asmatrix(): (data, indices, indptr) needs shape=(rows, columns)")
        stream = stream_at(device, queue, stream_among(*A))
        if isinstance(A[0], Array):
            element = matrix_dtype(dtype, A[0].dtype, stream)
            rows, was_reordered = from_device_csr(A[0], A[1:], wanted, element, stream)
            return matrix_from(rows, format, block_size, was_reordered=was_reordered)
        data, indices, indptr = map(downloaded, A)
        host, was_reordered = canonicalised(from_arrays(data, indices, indptr, wanted))
    elif hasattr(A, "local_rows"):
        raise ArgumentError(
            "asmatrix(): 'A' is distributed, and solvers take it as it is; for a matrix of this "
            "rank's rows alone, pass A.local_rows()"
        )
    elif not isinstance(A, Matrix) and not is_scipy_matrix(A):
        refuse_pyopencl(A, "asmatrix(): 'A'")
        raise ArgumentError(
            "asmatrix(): 'A' must be a SciPy sparse matrix, (values, (rows, columns)) or "
            f"(data, indices, indptr), not {type(A).__name__}; wrap dense values in "
            "scipy.sparse.csr_array, and open a file with pyocl.sparse.read"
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
        if stream is A._stream:
            rows, element = rows_of(A), matrix_dtype(dtype, A.dtype, stream)
            data = values_on("the matrix", rows.data, element, stream)
            rows = rows._replace(data=data)
            return matrix_from(rows, format, block_size, was_reordered=is_reordered(A))
        host, was_reordered = host_rows(A), is_reordered(A)
    else:
        stream = stream_at(device, queue)
        check_row_count(matrix_shape(A.shape)[0], stream)
        host, was_reordered = from_scipy(A)
    element = matrix_dtype(dtype, host.data.dtype, stream)
    host = host._replace(data=converted_values("the matrix", host.data, element))
    return matrix_of(Storage(host, stream, format, block_size, was_reordered=was_reordered))
