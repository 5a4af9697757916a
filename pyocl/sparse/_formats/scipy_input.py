"""SciPy's matrices as canonical rows.

SciPy's conversions trust a matrix's arrays, and write out of bounds if they are wrong. So each
format is checked first.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyocl.errors import InvalidValue
from pyocl.sparse._formats.host import (
    HostCSR,
    check_extremes,
    from_arrays,
    is_canonical,
    matrix_shape,
    summable,
)


def from_scipy(matrix: Any) -> tuple[HostCSR, bool]:
    """Return the canonical rows, and whether the values were reordered. Changes nothing."""
    shape = matrix_shape(matrix.shape)
    rows = matrix if matrix.format == "csr" else checked(matrix).tocsr()
    host = from_arrays(rows.data, rows.indices, rows.indptr, shape)
    hint = math.gcd(*matrix.data.shape[1:]) if matrix.format == "bsr" else None
    if is_canonical(host):
        return host._replace(block_hint=hint), matrix.format != "csr"
    rows = type(rows)((summable(host.data), host.indices, host.indptr), shape=shape, copy=True)
    rows.sum_duplicates()
    return HostCSR(rows.data, rows.indices, rows.indptr, shape, hint), True


def checked(matrix: Any) -> Any:
    """Return the same matrix in a form that SciPy can safely convert."""
    shape = matrix_shape(matrix.shape)
    if matrix.format == "csr":
        from_arrays(matrix.data, matrix.indices, matrix.indptr, shape)
    prepare = _PREPARE.get(matrix.format)
    return prepare(matrix, shape) if prepare else matrix


def _checked_csc(matrix: Any, shape: tuple[int, int]) -> Any:
    parts = from_arrays(matrix.data, matrix.indices, matrix.indptr, shape[::-1], ("column", "row"))
    return type(matrix)((summable(parts.data), parts.indices, parts.indptr), shape=shape)


def _checked_bsr(matrix: Any, shape: tuple[int, int]) -> Any:
    data = np.asarray(matrix.data)
    block = data.shape[1:]
    if len(block) != 2 or 0 in block or shape[0] % block[0] or shape[1] % block[1]:
        raise InvalidValue(f"data of shape {data.shape} is not blocks that tile a {shape} matrix")
    grid = (shape[0] // block[0], shape[1] // block[1])
    axes = ("block row", "block column")
    parts = from_arrays(data[:, 0, 0], matrix.indices, matrix.indptr, grid, axes)
    return type(matrix)((summable(data), parts.indices, parts.indptr), shape=shape)


def _checked_coo(matrix: Any, shape: tuple[int, int]) -> Any:
    data, coordinates = np.asarray(matrix.data), (np.asarray(matrix.row), np.asarray(matrix.col))
    for axis, numbers, extent in zip(("row", "column"), coordinates, shape, strict=True):
        if data.ndim != 1 or numbers.shape != data.shape or numbers.dtype.kind not in "iu":
            raise InvalidValue(
                f"data has shape {data.shape}, which needs as many integer {axis} numbers, "
                f"not {numbers.shape} of {numbers.dtype}"
            )
        check_extremes(axis, (numbers.min(), numbers.max()) if numbers.size else (), extent)
    return type(matrix)((summable(data), coordinates), shape=shape)


def _checked_dia(matrix: Any, shape: tuple[int, int]) -> Any:
    data, offsets = np.asarray(matrix.data), np.asarray(matrix.offsets)
    if data.ndim != 2 or offsets.shape != data.shape[:1] or len(np.unique(offsets)) != len(data):
        raise InvalidValue(
            f"data of shape {data.shape} needs a different offset for each diagonal, not {offsets}"
        )
    inside = (-shape[0] < offsets) & (offsets < shape[1])
    if not inside.all():
        data, offsets = data[inside], offsets[inside]
    return type(matrix)((summable(data), offsets), shape=shape)


def _checked_lil(matrix: Any, shape: tuple[int, int]) -> Any:
    if not len(matrix.rows) == len(matrix.data) == shape[0]:
        raise InvalidValue(
            f"{shape[0]} rows need as many lists, but rows has {len(matrix.rows)} "
            f"and data {len(matrix.data)}"
        )
    for row, (columns, values) in enumerate(zip(matrix.rows, matrix.data, strict=True)):
        if len(columns) != len(values):
            raise InvalidValue(f"row {row} has {len(columns)} columns, but {len(values)} values")
    return matrix


_PREPARE = {
    "csc": _checked_csc,
    "bsr": _checked_bsr,
    "coo": _checked_coo,
    "dia": _checked_dia,
    "lil": _checked_lil,
}
