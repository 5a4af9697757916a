"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._engines import batched
from pyocl.array._base import Array, array_of, view_of
from pyocl.array._linalg.checks import UNCONVERGED, as_stack, check_square, check_status
from pyocl.array._linalg.lapack import by_lapack, finite
from pyocl.array._linalg.results import EighResult, EigResult
from pyocl.errors import InvalidValue

Triangle = Literal["L", "U"]


def eigh(a: Array | ArrayLike, UPLO: Triangle = "L") -> EighResult:
    """Return the eigenvalues and eigenvectors of Hermitian matrices. This waits.

    Only the lower triangle is read, or with ``UPLO="U"`` the upper one.
    """
    return EighResult(*hermitian_eigen("eigh", a, UPLO, with_vectors=True))


def eigvalsh(a: Array | ArrayLike, UPLO: Triangle = "L") -> Array:
    """Return the eigenvalues that `eigh` would. This waits."""
    return hermitian_eigen("eigvalsh", a, UPLO, with_vectors=False)[0]


def eig(a: Array | ArrayLike) -> EigResult:
    """Return the eigenvalues and right eigenvectors, from NumPy's LAPACK. This waits."""
    return EigResult(*_general_eigen("eig", a))


def eigvals(a: Array | ArrayLike) -> Array:
    """Return the eigenvalues, from NumPy's LAPACK. This waits."""
    return _general_eigen("eigvals", a)[0]


def hermitian_eigen(function: str, a: object, triangle: Any, *, with_vectors: bool) -> list[Array]:
    """Return the ascending eigenvalues, and perhaps the eigenvectors."""
    if triangle not in ("L", "U", "l", "u"):
        raise InvalidValue(f"{function}: 'UPLO' must be 'L' or 'U', not {triangle!r}")
    view, is_lower = view_of(as_stack(function, a)), triangle.upper() == "L"
    check_square(function, view)
    if batched.EIGH.suits(view, view.shape[-1]):
        values, vectors, status = batched.eigh(view, not is_lower, with_vectors)
        check_status(function, status, UNCONVERGED)
        return [array_of(values), array_of(vectors)][: 1 + with_vectors]

    def routine(host: NDArray[Any]) -> Any:
        if not np.isfinite(host).all():  # which is allowed in the other triangle
            finite(function, np.tril(host) if is_lower else np.triu(host))
        return (np.linalg.eigh if with_vectors else np.linalg.eigvalsh)(host, triangle)

    return by_lapack(function, routine, view)


def _general_eigen(function: str, a: object) -> list[Array]:
    view = view_of(as_stack(function, a))
    check_square(function, view)
    routine = getattr(np.linalg, function)
    return by_lapack(function, lambda host: routine(finite(function, host)), view)
