"""Least squares, the pseudo-inverse and the rank, which all rest on singular values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._dtypes import DType
from pyocl._engines.base import View
from pyocl.array._base import Array, array_of, as_view, as_views, real_number, view_of
from pyocl.array._linalg.checks import LinAlgError, as_stack, check_matrix, working_dtype
from pyocl.array._linalg.lapack import by_lapack, finite
from pyocl.array._linalg.qr import qr
from pyocl.array._linalg.svd import decomposed, is_tall, singular_values, svd_by_lapack
from pyocl.array._manipulation import concat
from pyocl.array._math import where
from pyocl.array._statistics import reductions
from pyocl.errors import InvalidValue

Tolerance = float | Array | ArrayLike | None

_NOT_GIVEN: Any = ...
_FLOAT64 = np.dtype("float64")


def pinv(
    a: Array | ArrayLike,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    rtol: Tolerance = _NOT_GIVEN,
) -> Array:
    """Return the pseudo-inverses. This waits.

    Singular values up to ``rcond`` or ``rtol`` times the largest count as zero. As in NumPy, that
    is 1e-15 by default, and ``max(M, N) * eps`` for ``rtol=None``.
    """
    x = as_stack("pinv", a)
    if rtol is _NOT_GIVEN:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise InvalidValue("pinv: 'rcond' and 'rtol' mean the same; pass one of them")
    # As in NumPy, the SVD has double precision: in single, zeros would come out above 1e-15.
    if view_of(x).stream.traits.has_fp64:
        wide = x.astype(np.promote_types(x.dtype, _FLOAT64), copy=False)
        u, s, vh = decomposed("pinv", wide, False, hermitian)
    else:
        u, s, vh = svd_by_lapack("pinv", x, full_matrices=False, hermitian=hermitian)
    inverses = where(s > s[..., :1] * _relative(x, rtol), 1 / s, 0)
    return ((vh.mT * inverses[..., None, :]) @ u.mT).conj().astype(x.dtype, copy=False)


def matrix_rank(
    A: Array | ArrayLike, tol: Tolerance = None, hermitian: bool = False, *, rtol: Tolerance = None
) -> Array:
    """Return how many singular values exceed ``tol``, or ``rtol`` times the largest. This waits.

    ``rtol`` is ``max(M, N) * eps`` by default.
    """
    if tol is not None and rtol is not None:
        raise InvalidValue("matrix_rank: pass the absolute 'tol' or the relative 'rtol', not both")
    x = array_of(as_view("matrix_rank", A))
    if x.ndim < 2:
        return x.any().astype("int64")
    x = as_stack("matrix_rank", x)
    s = singular_values("matrix_rank", x, hermitian)
    threshold = s[..., :1] * _relative(x, rtol) if tol is None else _for_each_matrix(tol)
    return reductions.count_nonzero(s > threshold, -1)


def lstsq(
    a: Array | ArrayLike, b: Array | ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """Return the shortest ``x`` that minimises ``norm(a @ x - b)``. This waits.

    With it come the sums of squared residuals, and the rank and singular values of ``a``. The
    sums are empty unless ``a`` is tall and has full rank. Singular values below ``rcond`` times
    the largest count as zero.
    """
    left, right = as_views("lstsq", a=a, b=b)
    check_matrix("lstsq", left)
    if len(right.shape) not in (1, 2) or right.shape[0] != left.shape[0]:
        raise LinAlgError(
            f"lstsq: 'a' has shape {left.shape}, so 'b' must be a vector or a matrix with "
            f"{left.shape[0]} rows, but has shape {right.shape}"
        )
    dtype = working_dtype("lstsq", left, right)
    cutoff = float(np.finfo(_FLOAT64).eps) * max(left.shape)
    if rcond is not None:
        cutoff = real_number("lstsq", "rcond", rcond, _FLOAT64)
    if is_tall(array_of(left), left.shape[1] + math.prod(right.shape[1:])):
        left, right = _triangular(array_of(left), array_of(right), dtype)

    def routine(a: NDArray[Any], b: NDArray[Any]) -> Any:
        finite("lstsq", a)
        if not np.isfinite(b).all():
            raise LinAlgError("lstsq: 'b' holds a NaN or an infinity; find them with xp.isfinite")
        x, sums, rank, s = np.linalg.lstsq(a, b, cutoff)
        real = np.finfo(dtype).dtype
        return x.astype(dtype), sums.astype(real), rank, s.astype(real)

    x, sums, rank, s = by_lapack("lstsq", routine, left, right)
    return x, sums, rank, s


def _triangular(a: Array, b: Array, dtype: DType) -> tuple[View, View]:
    """Return a problem of few rows that has the same solution, residuals and singular values."""
    # The cutoff is that for double precision, in which NumPy computes.
    if not (view_of(a).stream.traits.has_fp64 and b.size):
        return view_of(a), view_of(b)
    both = concat([a, b.reshape(len(a), -1)], axis=1)
    r = qr(both.astype(np.promote_types(dtype, _FLOAT64), copy=False), "r")
    return view_of(r[:, : a.shape[1]]), view_of(r[:, a.shape[1] :] if b.ndim == 2 else r[:, -1])


def _relative(a: Array, rtol: Tolerance) -> Any:
    if rtol is None:
        return max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
    return _for_each_matrix(rtol)


def _for_each_matrix(tolerance: Any) -> Any:
    """Return a number, or a stack of them, so that it broadcasts over singular values."""
    if isinstance(tolerance, Array):
        return tolerance[..., None]
    return np.asarray(tolerance)[..., None] if np.ndim(tolerance) else float(tolerance)
