"""Turn host matrices into device matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.queue import Queue
from pyocl._runtime.stream import Stream, stream_for
from pyocl.array._checks import element_dtype, narrowed
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError
from pyocl.sparse._csr import CSRMatrix
from pyocl.sparse._host import HostCSR, from_arrays, from_scipy, matrix_shape
from pyocl.sparse._matrix import Matrix


def asmatrix(
    A: Any,
    *,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    queue: Queue | None = None,
) -> Matrix:
    """Copy a SciPy sparse matrix, or CSR arrays ``(data, indices, indptr)``, to the device.

    The arrays need ``shape``. Integer and boolean values become float64 unless ``dtype`` says
    float32. A matrix that is on the device already is returned as it is.
    """
    wanted = None if shape is None else matrix_shape(shape)
    if isinstance(A, tuple) and len(A) == 3:
        if wanted is None:
            raise ArgumentError("asmatrix(): (data, indices, indptr) needs shape=(rows, columns)")
        return _upload(from_arrays(A[0], A[1], A[2], wanted), dtype, stream_for(queue))
    if not isinstance(A, Matrix) and not hasattr(A, "tocsr"):
        raise ArgumentError(
            "asmatrix(): 'A' must be a SciPy sparse matrix or (data, indices, indptr), not "
            f"{type(A).__name__}; wrap dense values in scipy.sparse.csr_array, "
            "and open a file with pyocl.sparse.read"
        )
    if wanted not in (None, A.shape):
        raise InvalidValue(f"asmatrix(): 'A' has shape {A.shape}, not {wanted}; drop shape=")
    if not isinstance(A, Matrix):
        return _upload(from_scipy(A), dtype, stream_for(queue))
    if (dtype is not None and np.dtype(dtype) != A.dtype) or (
        queue is not None and stream_for(queue) is not A._stream
    ):
        raise UnsupportedError(
            f"asmatrix(): {A!r} cannot change its dtype or queue; convert the host matrix again"
        )
    return A


def _upload(host: HostCSR, dtype: DTypeLike | None, stream: Stream) -> Matrix:
    given = host.data.dtype
    if given.kind == "c":
        raise UnsupportedError(f"the matrix is {given}, but only real matrices are supported")
    if dtype is None:
        dtype = np.float32 if given.kind == "f" and given.itemsize <= 4 else np.float64
    element = element_dtype(dtype, stream)
    if element.kind != "f":
        raise ArgumentError(f"a matrix is float32 or float64, not {element}")
    return CSRMatrix(
        host._replace(data=narrowed("the matrix", host.data, element)), element, stream
    )
