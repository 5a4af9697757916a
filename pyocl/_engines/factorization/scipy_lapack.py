"""The LAPACK routines that NumPy lacks, for `on_host`. SciPy has them, if it is installed.

As in the kernels, a singular matrix is left for the caller to find.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import View
from pyocl._imports import load

Host = NDArray[Any]


@functools.cache
def _scipy_linalg() -> Any:
    try:
        return load("scipy.linalg")
    except ImportError:
        return None


def can_take(view: View) -> bool:
    """Whether these functions are the ones to use."""
    return view.stream.traits.uses_host_libraries and _scipy_linalg() is not None


def factor_lu(a: Host, pivots: Host) -> None:
    getrf = _scipy_linalg().get_lapack_funcs("getrf", dtype=a.dtype)
    for matrix, rows in zip(a, pivots, strict=True):
        matrix[...], rows[...], _ = getrf(matrix, overwrite_a=True)


def solve_lu(trans: int, lu: Host, pivots: Host, b: Host) -> None:
    getrs = _scipy_linalg().get_lapack_funcs("getrs", dtype=b.dtype)
    # A user's pivots are checked only afterwards.
    for matrix, rows, x in zip(lu, pivots.clip(0, b.shape[1] - 1), b, strict=True):
        x[...], _ = getrs(matrix, rows, x, trans)


def substitute(lower: bool, unit: bool, conjugate: bool, a: Host, b: Host) -> None:
    solve = functools.partial(
        _scipy_linalg().solve_triangular, lower=lower, unit_diagonal=unit, check_finite=False
    )
    for matrix, x in zip(a, b, strict=True):
        with contextlib.suppress(np.linalg.LinAlgError):
            x[...] = solve(matrix, x.conj()).conj() if conjugate else solve(matrix, x)
