"""One level of smoothed aggregation: the prolongator, and the coarse near-null-space."""

from __future__ import annotations

import numpy as np

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.errors import UnsupportedError
from pyocl.solvers._multigrid.aggregation import aggregate
from pyocl.solvers._multigrid.strength import (
    MAX_WIDTH,
    Graph,
    Launcher,
    coarsening_spec,
    measured,
    of_blocks,
)
from pyocl.sparse._formats import Rows, transposed_rows

PROLONGATOR = coarsening_spec("prolongator.cl", constants=("K",))
# A strong entry's share of its row's largest, on the first level and on the others. Bilinear
# elements have entries of a quarter across an anisotropy. Systems need large aggregates.
FIRST_THRESHOLD, COARSE_THRESHOLD, SYSTEM_THRESHOLD = 0.27, 0.2, 0.1
COARSE_FILTER = 0.1
# The smoothing step divides each row by its 1-norm. That bounds the eigenvalues by 1, and the best
# weight is 4/3 over the largest. Estimating it saves no iterations, as the optimum is flat.
DAMPING, SYSTEM_DAMPING = 1.6, 1.9


class Coarsening:
    """Aggregates the nodes of ``a``, which are blocks of rows, and smooths the prolongator.

    ``nullspace`` has a column for each vector, and ``level`` is 0 for the finest matrix. If no row
    has strong connections, the prolongator has no columns. An aggregate on which the vectors are
    dependent gives columns of stored zeros, and so zeros on the coarse matrix's diagonal.
    """

    prolongator: Rows
    nullspace: Array
    """The coarse level's, with a row for each column of the prolongator."""
    block_size: int
    """The coarse level's, which is the number of vectors in the near-null-space."""

    def __init__(self, a: Rows, nullspace: Array, block_size: int, level: int) -> None:
        self._size, self.block_size = block_size, nullspace.shape[1]
        self._launch = Launcher(PROLONGATOR, a, K=self.block_size)
        self._launch.check_loops(a.indptr, MAX_WIDTH + 2)
        rows = measured(a)
        nodes = of_blocks(rows, block_size) if block_size > 1 else rows
        threshold = cutoff = FIRST_THRESHOLD
        self._damping = DAMPING
        if block_size > 1 or self.block_size > 1:
            threshold, cutoff, self._damping = SYSTEM_THRESHOLD, SYSTEM_THRESHOLD, SYSTEM_DAMPING
        elif level:
            threshold, cutoff = COARSE_THRESHOLD, COARSE_FILTER
        self._aggregates, count = aggregate(nodes, threshold)
        self.prolongator = self._pattern(nodes, count, cutoff)
        self._factorise(rows, nullspace, count)
        self._smooth(rows, is_exact=False)

    def refresh(self, a: Rows, is_adjoint: bool = False) -> None:
        """Renew the prolongator's values in place, for new values of the matrix or its adjoint.

        The adjoint of a matrix with scaled rows has another near-null-space, so smoothing with an
        adjoint is made to keep the given one.
        """
        self._launch.check_loops(a.indptr, MAX_WIDTH + 2)
        self._smooth(measured(a), is_exact=is_adjoint)

    def tentative(self) -> Rows:
        """Return the prolongator before it was smoothed, whose columns are orthogonal."""
        p, k = self.prolongator, self.block_size
        index, columns = p.indices.dtype, xp.repeat(self._aggregates, self._size)
        used = columns >= 0
        indices = columns[used][:, None] * k + xp.arange(k, queue=p.data.queue)
        indptr = xp.cumulative_sum(used, dtype=index, include_initial=True) * k
        return Rows(self._tentative[used].ravel(), indices.ravel().astype(index), indptr, p.shape)

    def _pattern(self, nodes: Graph, aggregates: int, threshold: float) -> Rows:
        launch, count, k = self._launch, nodes.rows.shape[0], self.block_size
        index = nodes.rows.indices.dtype
        lists, widths = (
            launch.empty(np.int32, nodes.rows.data.size + count),
            launch.empty(index, count),
        )
        launch("list_aggregates", count, *nodes, self._aggregates, threshold, lists, widths)
        totals = xp.cumsum(widths, dtype=index)
        entries = int(totals[-1]) * self._size * k
        if entries > np.iinfo(index).max:
            raise UnsupportedError(
                f"AMG(): the prolongator would have {entries:,} entries, too many for the {index} "
                f"indices of 'A'; give 'near_nullspace' fewer than {k} columns"
            )
        indices, indptr = launch.empty(index, entries), launch.empty(index, count * self._size + 1)
        launch("expand_lists", count, nodes.rows.indptr, lists, totals, self._size, indices, indptr)
        data = launch.empty(nodes.rows.data.dtype, entries)
        return Rows(data, indices, indptr, (count * self._size, aggregates * k))

    def _factorise(self, rows: Graph, nullspace: Array, count: int) -> None:
        """Split the near-null-space into the tentative prolongator and its coarse form."""
        launch, k, a = self._launch, self.block_size, rows.rows
        self._fine = launch.empty(a.data.dtype, *nullspace.shape)
        self._fine[...] = xp.where(rows.largest[:, None] > 0, nullspace, 0)
        sizes = xp.abs(self._fine).max(axis=0)
        self._fine /= xp.where(sizes > 0, sizes, 1)
        self.nullspace = launch.empty(a.data.dtype, count * k, k)
        if k == 1:
            # One vector needs no QR. With ones as its coarse form, the coarse rows keep their sums.
            self._tentative = self._fine
            self.nullspace.fill(1)
            return
        nodes, index = self._aggregates.size, a.indices.dtype
        starts = xp.arange(nodes + 1, dtype=index, queue=a.data.queue)
        columns = (self._aggregates + 1).astype(index, copy=False)
        members, _ = transposed_rows(Rows(rows.scales[:nodes], columns, starts, (nodes, count + 1)))
        lists = (each.astype(index, copy=False) for each in (members.indices, members.indptr))
        launch.check_loops(members.indptr[1:], 5 * k * (self._size + 1))
        self._tentative = self._fine.copy()
        launch("orthonormalise", count, *lists, self._size, self._tentative, self.nullspace)

    def _smooth(self, rows: Graph, is_exact: bool) -> None:
        a, p = rows.rows, self.prolongator
        if p.data.size:
            self._launch(
                "smooth_prolongator",
                a.shape[0],
                *(a, rows.scales, self._damping, int(is_exact), self._aggregates, self._size),
                *(self._fine, self._tentative, self.nullspace, p.indices, p.indptr, p.data),
            )
