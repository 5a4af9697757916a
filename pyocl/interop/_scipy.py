"""Operators on the device as SciPy's ``LinearOperator``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._extras import require
from pyocl._runtime import stream_for
from pyocl.array import Array, conj, matmul
from pyocl.array._base import element_dtype
from pyocl.errors import ArgumentError
from pyocl.solvers._base import (
    Apply,
    Operator,
    apply_of,
    product,
    queue_of,
    require_local,
    solver_dtype,
)
from pyocl.sparse import Matrix

_NAME = "linear_operator()"
Product = Callable[[NDArray[Any]], Array]


def linear_operator(A: Operator[Array] | Array) -> Any:
    """Return a SciPy ``LinearOperator`` whose products run on the device.

    ``A`` is a sparse matrix, a preconditioner, any other operator or a 2-d array. Each product
    takes and returns NumPy arrays, and is computed in the precision of ``A``.
    """
    linalg = require("scipy.sparse.linalg", extra="sparse", feature="linear_operator")
    forward, adjoint = _products(A)
    dtype = np.dtype(A.dtype)

    def on_host(multiply: Product) -> Callable[[NDArray[Any]], NDArray[Any]]:
        return lambda x: np.asarray(multiply(np.asarray(x)).get(), np.result_type(dtype, x.dtype))

    matvec, rmatvec = on_host(forward), on_host(adjoint)
    return linalg.LinearOperator(
        A.shape, matvec, rmatvec=rmatvec, matmat=matvec, rmatmat=rmatvec, dtype=dtype
    )


def _products(A: Any) -> tuple[Product, Product]:
    """Return what multiplies by ``A`` and by its conjugate transpose."""
    if isinstance(A, Matrix):
        return A.matvec, A.rmatvec
    refuse_pyopencl(A, f"{_NAME}: 'A'")
    if isinstance(A, type):
        raise ArgumentError(f"{_NAME}: 'A' is the class {A.__name__}; pass an instance of it")
    is_operator = all(hasattr(A, member) for member in ("shape", "dtype", "apply"))
    if not (is_operator or isinstance(A, Array)) or len(A.shape) != 2:
        found = f"shape {A.shape}" if isinstance(A, Array) else type(A).__name__
        raise ArgumentError(
            f"{_NAME}: 'A' must be a device matrix, preconditioner, operator or 2-d array, not "
            f"{found}; pyocl.sparse.asmatrix and cl.asarray put a matrix on the device"
        )
    require_local(_NAME, A)
    stream = stream_for(queue_of(A))
    dtype = element_dtype(solver_dtype(_NAME, "A", A.dtype), stream)
    rows, columns = A.shape

    def by(apply: Apply, shape: tuple[int, int]) -> Product:
        return lambda x: product(apply, shape, dtype, stream, x)

    def no_adjoint(x: NDArray[Any]) -> NoReturn:
        raise NotImplementedError(
            f"{A!r} has no conjugate transpose; if it is Hermitian, use "
            "LinearOperator(op.shape, op.matvec, rmatvec=op.matvec, dtype=op.dtype)"
        )

    if is_operator:
        return by(apply_of(A), (rows, columns)), no_adjoint

    def dense(x: Array, *, out: Array) -> None:
        matmul(A, x, out=out)

    def dense_adjoint(x: Array, *, out: Array) -> None:
        out[...] = conj(conj(x) @ A) if dtype.kind == "c" else x @ A

    return by(dense, (rows, columns)), by(dense_adjoint, (columns, rows))
