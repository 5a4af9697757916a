"""The same work by LAPACK, for `on_host`. A failure goes into a status, as on the device."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

Host = NDArray[Any]


def solve(a: Host, b: Host, x: Host, status: Host) -> None:
    status[...] = 0
    try:
        x[...] = np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        _find_singular(a.astype(x.dtype), status)


def inv(a: Host, x: Host, status: Host) -> None:
    status[...] = 0
    try:
        x[...] = np.linalg.inv(a)
    except np.linalg.LinAlgError:
        _find_singular(a, status)


def _find_singular(a: Host, status: Host) -> None:
    """NumPy names no pivot. It is that of the first column in the span of those before it."""
    status[...] = np.linalg.slogdet(a).sign == 0
    place = np.unravel_index(np.argmax(status), status.shape)
    matrix = a[place]
    distances = np.nan_to_num(abs(np.diag(np.linalg.qr(matrix, "r"))) / abs(matrix).max(axis=0))
    status[place] = 1 + np.argmin(np.maximum(distances, 4 * len(matrix) * np.finfo(a.dtype).eps))


def det(a: Host, result: Host) -> None:
    result[...] = np.linalg.det(a)


def slogdet(a: Host, sign: Host, logarithm: Host) -> None:
    sign[...], logarithm[...] = np.linalg.slogdet(a)


def cholesky(a: Host, factor: Host, status: Host) -> None:
    status[...] = 0
    if (found := _cholesky(a)) is not None:
        factor[...] = found
        return
    for place in np.ndindex(status.shape):
        status[place] = _cholesky(a[place]) is None
    place_of_first = np.unravel_index(np.argmax(status), status.shape)
    matrix = a[place_of_first]
    status[place_of_first] = bisect.bisect(
        range(len(matrix)), False, key=lambda n: _cholesky(matrix[:n, :n]) is None
    )


def _cholesky(a: Host) -> Host | None:
    try:
        factor: Host = np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return None
    return factor if np.isfinite(factor.diagonal(0, -2, -1)).all() else None
