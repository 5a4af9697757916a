"""The singular value decomposition."""

from __future__ import annotations

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._engines import batched
from pyocl.array._base import Array, array_of, view_of
from pyocl.array._indexing import take_along_axis
from pyocl.array._linalg.checks import UNCONVERGED, as_stack, check_status
from pyocl.array._linalg.eigen import hermitian_eigen
from pyocl.array._linalg.lapack import by_lapack, finite
from pyocl.array._linalg.qr import qr
from pyocl.array._linalg.results import SVDResult
from pyocl.array._manipulation import concat
from pyocl.array._math import where

# For fewer, launching a QR's kernels would cost more than it saves LAPACK.
MIN_ELEMENTS_FOR_QR = 1 << 14


@overload
def svd(
    a: Array | ArrayLike,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
) -> SVDResult: ...
@overload
def svd(
    a: Array | ArrayLike,
    full_matrices: bool = ...,
    *,
    compute_uv: Literal[False],
    hermitian: bool = ...,
) -> Array: ...
@overload
def svd(
    a: Array | ArrayLike, full_matrices: bool = ..., compute_uv: bool = ..., hermitian: bool = ...
) -> SVDResult | Array: ...
def svd(
    a: Array | ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> SVDResult | Array:
    """Return ``U``, ``S`` and ``Vh``, or without ``compute_uv`` only ``S``. This waits.

    Without ``full_matrices``, ``a`` is ``(U * S[..., None, :]) @ Vh``. With it, ``U`` and ``Vh``
    are square. Of ``hermitian`` matrices, only the lower triangle is read.
    """
    if not compute_uv:
        return singular_values("svd", a, hermitian)
    return decomposed("svd", a, full_matrices, hermitian)


def svdvals(x: Array | ArrayLike, /) -> Array:
    """Return the singular values, in descending order. This waits."""
    return singular_values("svdvals", x)


def singular_values(function: str, a: object, hermitian: bool = False) -> Array:
    if hermitian:
        values = -abs(hermitian_eigen(function, a, "L", with_vectors=False)[0])
        values.sort()
        return -values
    x = as_stack(function, a)
    if batched.SVD.suits(view_of(x)):
        return _by_jacobi(function, x, 0).S
    for side in (x, x.mT):
        if is_tall(side, side.shape[-1]):
            return singular_values(function, qr(side, "r"))
    return svd_by_lapack(function, x, compute_uv=False)[0]


def decomposed(function: str, a: object, full_matrices: bool, hermitian: bool) -> SVDResult:
    if hermitian:
        values, u = hermitian_eigen(function, a, "L", with_vectors=True)
        order = (-abs(values)).argsort()
        values = take_along_axis(values, order, axis=-1)
        u = take_along_axis(u, order[..., None, :], axis=-1)
        return SVDResult(u, abs(values), where(values[..., None, :] < 0, -u, u).conj().mT)
    x = as_stack(function, a)
    count = (max if full_matrices else min)(x.shape[-2:])
    if batched.SVD.suits(view_of(x), count):
        return _by_jacobi(function, x, count)
    rows, columns = x.shape[-2:]
    if is_tall(x.mT, rows):
        u, s, vh = decomposed(function, x.mT, full_matrices, False)
        return SVDResult(vh.mT, s, u.mT)
    if is_tall(x, columns):
        q, r = qr(x, "complete" if full_matrices else "reduced")
        u, s, vh = decomposed(function, r[..., :columns, :], False, False)
        u = q[..., :columns] @ u
        return SVDResult(concat([u, q[..., columns:]], axis=-1) if full_matrices else u, s, vh)
    return SVDResult(*svd_by_lapack(function, x, full_matrices=full_matrices))


def is_tall(a: Array, columns: int) -> bool:
    """Whether to start with a QR on the device. On a CPU, LAPACK makes its own."""
    is_worthwhile = a.shape[-2] >= 2 * columns and a.size >= MIN_ELEMENTS_FOR_QR
    return is_worthwhile and not view_of(a).stream.traits.uses_host_libraries


def _by_jacobi(function: str, a: Array, vectors: int) -> SVDResult:
    *factors, status = batched.svd(view_of(a), vectors)
    check_status(function, status, UNCONVERGED)
    return SVDResult(*map(array_of, factors))


def svd_by_lapack(function: str, a: Array, **options: Any) -> list[Array]:
    def routine(host: NDArray[Any]) -> Any:
        return np.linalg.svd(finite(function, host), **options)

    return by_lapack(function, routine, view_of(a))
