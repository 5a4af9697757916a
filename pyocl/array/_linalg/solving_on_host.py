"""The same work by LAPACK, for `on_host`. What may fail returns a status, as the kernels do."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

Host = NDArray[Any]

SUCCESS = np.zeros(0, int)


def solve(a: Host, b: Host, x: Host) -> Host:
    try:
        x[...] = np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        return _singular(a.astype(x.dtype))
    return SUCCESS


def inv(a: Host, x: Host) -> Host:
    try:
        x[...] = np.linalg.inv(a)
    except np.linalg.LinAlgError:
        return _singular(a)
    return SUCCESS


def _singular(a: Host) -> Host:
    """NumPy names no pivot. It is that of the first column in the span of those before it."""
    status = np.array(np.linalg.slogdet(a).sign == 0, int)
    place = np.unravel_index(np.argmax(status), status.shape)
    matrix = a[place]
    distances = np.nan_to_num(abs(np.diag(np.linalg.qr(matrix, "r"))) / abs(matrix).max(axis=0))
    status[place] = 1 + np.argmin(np.maximum(distances, 4 * len(matrix) * np.finfo(a.dtype).eps))
    return status


def det(a: Host, result: Host) -> None:
    result[...] = np.linalg.det(a)


def slogdet(a: Host, sign: Host, logarithm: Host) -> None:
    sign[...], logarithm[...] = np.linalg.slogdet(a)


def cholesky(a: Host, factor: Host) -> Host:
    if (found := _cholesky(a)) is not None:
        factor[...] = found
        return SUCCESS
    status = np.empty(a.shape[:-2], int)
    for place in np.ndindex(status.shape):
        status[place] = _cholesky(a[place]) is None
    place_of_first = np.unravel_index(np.argmax(status), status.shape)
    matrix = a[place_of_first]
    status[place_of_first] = bisect.bisect(
        range(len(matrix)), False, key=lambda n: _cholesky(matrix[:n, :n]) is None
    )
    return status


def _cholesky(a: Host) -> Host | None:
    try:
        factor: Host = np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return None
    return factor if np.isfinite(factor.diagonal(0, -2, -1)).all() else None
