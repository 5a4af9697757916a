"""The preconditioners for hard systems: ILU after a row permutation, and complete dense factors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl._engines.base import View
from pyocl._engines.factorization import INT32, factor_lu, first_zeros, solve_lu, transposed
from pyocl._extras import require
from pyocl.array._base import Array, array_of, view_of
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Operator, operator
from pyocl.solvers._incomplete import filled
from pyocl.solvers._preconditioners import ILU
from pyocl.sparse._algebra import Matrix, asmatrix, rows_of

# Bounds the time and memory of fill: this many products for each entry, or in all.
PRODUCTS_PER_ENTRY, PRODUCTS_ALWAYS_ALLOWED = 100, 10**7
ZERO_PIVOT_SHIFT = 1 / 64
# The matching's weights are whole numbers, in these steps for each factor of two.
WEIGHT_STEPS = 16


class Singular(InvalidValue):
    """The matrix has no inverse, so no other method is worth a try."""


def bounded_ilu(A: Matrix, fill: int) -> ILU[Array]:
    """Return ILU with fill, unless that grows too dense. A zero pivot is shifted away."""
    filled("solve()", rows_of(A), fill, max(PRODUCTS_PER_ENTRY * A.nnz, PRODUCTS_ALWAYS_ALLOWED))
    try:
        return ILU(A, fill)
    except InvalidValue:
        return ILU(A, fill, shift=ZERO_PIVOT_SHIFT)


def permuted_ilu(A: Matrix, fill: int) -> Operator[Array]:
    """Return ILU of the rows in the order that gives the diagonal its largest product.

    Neither that order nor the factors' product depends on the scale of the rows.
    """
    host = A.to_scipy()
    rows = _matched_rows(host)
    M = bounded_ilu(asmatrix(host[rows], format="csr", queue=A.queue), fill)
    order = xp.asarray(rows, queue=A.queue)
    return operator(lambda x, out: M.apply(x[order], out=out), A.shape[0], A.dtype)


def _matched_rows(host: Any) -> NDArray[np.intp]:
    graphs = require("scipy.sparse.csgraph", extra="sparse", feature="reordering rows")
    costs = abs(host).astype(float)
    costs.eliminate_zeros()
    if graphs.structural_rank(costs) < host.shape[0]:
        raise Singular("solve(): 'A' is singular, whatever the values of its nonzero entries")
    # With weights that round, SciPy's search can go on for ever.
    exponents = np.rint(WEIGHT_STEPS * np.log2(costs.data))
    costs.data = 1 + exponents.max() - exponents
    rows, columns = graphs.min_weight_full_bipartite_matching(costs)
    return np.asarray(rows[np.argsort(columns)], np.intp)


def dense_lu(A: Matrix | Array) -> Operator[Array]:
    """Return the inverse as LU factors. Rows are scaled first, so that pivoting compares fairly."""
    n = A.shape[0]
    # LAPACK's order is that of the transpose.
    columns = xp.zeros((n, n), A.dtype, queue=A.queue)
    if isinstance(A, Matrix):
        a = rows_of(A)
        rows = xp.repeat(xp.arange(n, queue=A.queue), xp.diff(a.indptr))
        columns[a.indices, rows] = a.data
    else:
        columns[...] = A.T
    largest = abs(columns).max(axis=0)
    scale = xp.where(largest > 0, largest, 1)
    columns /= scale
    lu, pivots = (
        transposed(view_of(columns[None])),
        View.empty(view_of(columns).stream, INT32, (1, n)),
    )
    factor_lu(lu, pivots)
    if array_of(first_zeros(lu)).get().any():
        raise Singular(f"solve(): 'A' is singular in {A.dtype}: its LU factors have a zero pivot")

    def substitute(x: Array, out: Array) -> None:
        xp.divide(x, scale, out=out)
        solve_lu(lu, pivots, view_of(out.reshape(1, n, 1)), transpose=False, conjugate=False)

    return operator(substitute, n, A.dtype)
