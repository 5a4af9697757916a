"""The dense inverse of the coarsest matrix, which may be singular."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType
from pyocl.array._base import Array, array_of, uploaded, view_of
from pyocl.sparse._formats import Rows


def dense_inverse(a: Rows, magnitudes: Array, noise: float) -> tuple[NDArray[Any], float]:
    """Return the inverse on the host, and an estimate of the finest matrix's condition number.

    Divided by the roots of ``magnitudes`` on both sides, ``a`` has about the lowest singular values
    of the finest matrix with a unit diagonal. Those below ``noise`` stand for a null space. They
    count as 1, so that the result is regular, yet amplifies no rounding errors.
    """
    sizes = magnitudes.get().astype(np.float64)
    scale = np.where(sizes > 0, sizes, np.inf) ** -0.5
    dense = np.zeros(a.shape, np.result_type(a.data.dtype, np.float64))
    rows = np.arange(len(dense)).repeat(np.diff(a.indptr.get()))
    columns = a.indices.get()
    dense[rows, columns] = scale[rows] * a.data.get() * scale[columns]
    unused = np.flatnonzero(scale == 0)
    dense[unused, unused] = 1
    inverse = _regular_inverse(dense, noise)
    condition = _norm(inverse)
    inverse *= scale[:, None]
    inverse *= scale
    return inverse, condition


def _regular_inverse(dense: NDArray[Any], noise: float) -> NDArray[Any]:
    with contextlib.suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(dense)
        if _norm(inverse) * noise < 1:
            return inverse
    if abs(dense - dense.conj().T).max() <= noise:  # Then eigh serves, and is faster.
        values, u = np.linalg.eigh((dense + dense.conj().T) / 2)
        return np.asarray((u / np.where(abs(values) <= noise, 1, values)) @ u.conj().T)
    u, values, vh = np.linalg.svd(dense)
    # Rounding decides the sign between a null vector on the left and on the right.
    is_null = values <= noise
    u[:, is_null] = _aligned(u[:, is_null], vh[is_null])
    return np.asarray((vh.conj().T / np.where(is_null, 1, values)) @ u.conj().T)


def _aligned(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Return the basis of the left null space that is nearest to that of the right one."""
    u, _, vh = np.linalg.svd(right @ left)
    return np.asarray(left @ (u @ vh).conj().T)


def _norm(dense: NDArray[Any]) -> float:
    return float(abs(dense).sum(axis=1).max(initial=0))


def dense_rows(dense: NDArray[Any], like: Rows, dtype: DType) -> Rows:
    """Return a square array as compressed rows, so that it needs no kernel of its own."""
    size, index = len(dense), like.indices.dtype
    columns = np.tile(np.arange(size, dtype=index), size)
    parts = (dense.astype(dtype).ravel(), columns, np.arange(size + 1, dtype=index) * size)
    data, indices, indptr = (array_of(uploaded(part, view_of(like.data).stream)) for part in parts)
    return Rows(data, indices, indptr, (size, size))
