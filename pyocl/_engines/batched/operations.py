"""The operations. Views have one dtype and one stack, and suit the kernel of the same name.

A status has an int32 for each matrix: 0, or as in LAPACK the first bad pivot, counted from 1.
"""

from __future__ import annotations

import numpy as np

from pyocl._engines.base import View
from pyocl._engines.batched.teams import MAX_SWEEPS, TeamKernel, for_each, strided
from pyocl._engines.factorization import INT32, transposed

LU = TeamKernel("elimination.cl", "lu", cpu_side=16)
SOLVE = TeamKernel("elimination.cl", "solve", cpu_side=16)
INVERSE = TeamKernel("elimination.cl", "inverse", cpu_side=16)
DETERMINANT = TeamKernel("elimination.cl", "determinant", cpu_side=16)
SOLVE_TRIANGULAR = TeamKernel("elimination.cl", "solve_triangular", cpu_side=16)
SOLVE_LU = TeamKernel("elimination.cl", "solve_lu", cpu_side=16)
CHOLESKY = TeamKernel("elimination.cl", "cholesky", cpu_side=16)
QR = TeamKernel("householder.cl", "qr", cpu_side=16)
EIGH = TeamKernel("jacobi.cl", "eigh", cpu_side=10, sweeps=MAX_SWEEPS)
SVD = TeamKernel("jacobi.cl", "svd", cpu_side=10, sweeps=MAX_SWEEPS)


def lu(a: View) -> tuple[View, View, View]:
    """Return L and U in one matrix, the rows that were exchanged, from 0, and the status."""
    n = a.shape[-1]
    factors, pivots, status = for_each(a, (n, n)), for_each(a, (n,), INT32), for_each(a, (), INT32)
    LU(a, 0, *strided(factors), pivots, status)
    return factors, pivots, status


def solve(a: View, b: View) -> tuple[View, View]:
    """Return the solutions for the columns of ``b``, and the status."""
    x, status = for_each(a, b.shape[-2:]), for_each(a, (), INT32)
    SOLVE(a, b.shape[-1], *strided(b), *strided(x), status)
    return x, status


def inverse(a: View) -> tuple[View, View]:
    """Return the inverses and the status."""
    x, status = for_each(a, a.shape[-2:]), for_each(a, (), INT32)
    INVERSE(a, a.shape[-1], *strided(x), status)
    return x, status


def determinant(a: View, as_sign: bool) -> tuple[View, View]:
    """Return the determinants and an unset view, or their signs and logarithms."""
    result, logarithm = for_each(a, ()), for_each(a, (), np.finfo(a.dtype).dtype)
    DETERMINANT(a, 0, int(as_sign), result, logarithm)
    return result, logarithm


def solve_lu(factors: View, pivots: View, b: View, transpose: bool, conjugate: bool) -> None:
    """Overwrite a contiguous ``b`` with the solution from `lu`, or with that for the transpose."""
    column = pivots.rearranged((*pivots.shape, 1), (*pivots.strides, 0), pivots.offset)
    arguments = *strided(column), *strided(b), int(transpose), int(conjugate)
    SOLVE_LU(transposed(factors) if transpose else factors, b.shape[-1], *arguments)


def solve_triangular(a: View, b: View, lower: bool, unit: bool, conjugate: bool) -> None:
    """Overwrite a contiguous ``b`` with the solution for a triangle of ``a``, or its conjugate."""
    SOLVE_TRIANGULAR(a, b.shape[-1], *strided(b), int(lower), int(unit), int(conjugate))


def cholesky(a: View, upper: bool) -> tuple[View, View]:
    """Return the factor from one triangle, with zeros in the other, and the status."""
    factor, status = for_each(a, a.shape[-2:]), for_each(a, (), INT32)
    source, target = (transposed(a), transposed(factor)) if upper else (a, factor)
    CHOLESKY(source, 0, *strided(target), status)
    return factor, status


def qr(a: View, k: int) -> tuple[View, View]:
    """Return Q with ``k`` columns, and R. If ``k`` is 0, R is that of the reduced form."""
    m, n = a.shape[-2:]
    q, r = for_each(a, (m, k)), for_each(a, (k or min(m, n), n))
    QR(a, k, *strided(q), *strided(r))
    return q, r


def eigh(a: View, upper: bool, with_vectors: bool) -> tuple[View, View, View]:
    """Return the eigenvalues in rising order, the vectors or an empty view, and the status."""
    n = a.shape[-1]
    k = n * with_vectors
    values, vectors = for_each(a, (n,), np.finfo(a.dtype).dtype), for_each(a, (k, k))
    status = for_each(a, (), INT32)
    EIGH(transposed(a) if upper else a, k, int(upper), values, *strided(vectors), status)
    return values, vectors, status


def svd(a: View, k: int) -> tuple[View, View, View, View]:
    """Return U, the singular values in falling order, Vh, and the status.

    The longer side of the matrix has ``k`` vectors. If that is 0, U and Vh are empty.
    """
    m, n = a.shape[-2:]
    short = min(m, n) if k else 0
    u, vh = for_each(a, (m, k if m >= n else short)), for_each(a, (short if m >= n else k, n))
    values, status = for_each(a, (min(m, n),), np.finfo(a.dtype).dtype), for_each(a, (), INT32)
    tall, left, right = (a, u, vh) if m >= n else map(transposed, (a, vh, u))
    SVD(tall, k, *strided(left), values, *strided(right), status)
    return u, values, vh, status
