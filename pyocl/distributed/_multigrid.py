"""Smoothed aggregation over many ranks.

Each rank aggregates its own unknowns, but the prolongator is smoothed across the ranks' boundaries,
so the coarse matrices couple them. Once a level is small, every rank takes all of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

import pyocl.array as xp
from pyocl import sparse
from pyocl.array._base import Array, view_of
from pyocl.distributed._algebra import (
    Entries,
    Numbers,
    Submatrix,
    joined,
    own_numbers,
    product,
    sent_to_owners,
    submatrices,
)
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._space import RankGroup
from pyocl.distributed._vector import Vector
from pyocl.solvers._base import PassWriter, Step, require_equal
from pyocl.solvers._multigrid import (
    CONVECTIVE,
    Coarsening,
    Hierarchy,
    checked_scales,
    constants,
    smoother_for,
)
from pyocl.solvers._preconditioners import hierarchy_for
from pyocl.sparse._algebra import matrix_from, rows_of
from pyocl.sparse._formats import Rows

# Below so many rows on each rank, messages take longer than the work, and aggregates are poor.
MIN_ROWS_PER_RANK = 500
MAX_GATHERED_ROWS = 50_000
# Jacobi's usual weight, for a row divided by the sum of its magnitudes.
DAMPING = 4 / 3


class DistributedHierarchy:
    """What `Hierarchy` is on one device. Making, refreshing and running one are collective."""

    def __init__(
        self, A: Matrix, function: str, own: Rows, nullspace: Array | None, block_size: int
    ) -> None:
        self._matrix, self._block_size = A, block_size
        self._nullspace = constants(own, block_size) if nullspace is None else nullspace
        shapes = A._ranks.allgather((self._nullspace.shape[1], block_size))
        require_equal(
            f"{function}: the number of vectors and the block size are", enumerate(shapes)
        )
        self.refresh(function, own)

    def refresh(self, function: str, own: Rows) -> None:
        """Set up anew. ``own`` is the block on this rank's diagonal."""
        A, nullspace, block_size = self._matrix, self._nullspace, self._block_size
        mine = not own.shape[0] or checked_scales(function, own, A._first_row).is_hermitian
        is_hermitian = all(A._ranks.allgather(mine))
        ranks, levels = A._ranks, list[Level]()
        small = min(MIN_ROWS_PER_RANK * ranks.size, MAX_GATHERED_ROWS)
        while ranks.size > 1 and A.shape[0] > small:
            level = Level(function, A, nullspace, block_size, len(levels), is_hermitian)
            levels.append(level)
            A, nullspace, block_size = level.coarse, level.nullspace, nullspace.shape[1]
        last = Gathered(function, A, nullspace, block_size)
        every: list[Level | Gathered] = [*levels, last]
        self._steps = last.steps
        for level, coarse in reversed(list(zip(levels, every[1:], strict=True))):
            self._steps = level.around(self._steps, coarse.b, coarse.x)
        self._levels = every

    def bind(self, b: Vector, out: Vector) -> Step:
        def enqueue() -> None:
            self._levels[0].b.local[...] = b.local
            for step in self._steps:
                step()
            out.local[...] = self._levels[0].x.local

        return RankGroup(b._ranks, b.partition).guarded(enqueue)

    def __str__(self) -> str:
        return "\n".join(map(str, self._levels))


hierarchy_for.register(Matrix, lambda A: partial(DistributedHierarchy, A))


class Level:
    """A matrix that is spread over the ranks, and the next one. A cycle turns ``b`` into ``x``."""

    def __init__(
        self,
        function: str,
        A: Matrix,
        nullspace: Array,
        block_size: int,
        depth: int,
        is_hermitian: bool,
    ) -> None:
        ranks, fine = A._ranks, A.partition
        own, remote = submatrices(A)
        space = RankGroup(ranks, fine).space(function, fine.size, A.dtype, A._stream)
        a = own.plus(remote)
        aggregates = Aggregates(A, a, nullspace, block_size, depth)
        coarse, self.nullspace = aggregates.partition, aggregates.nullspace
        p = left = aggregates.prolongator(own.matrix, a, remote.rows)
        diagonal = own.matrix.diagonal()
        sizes = abs(diagonal)
        if is_hermitian:
            scales = space.from_part(view_of((1 / sizes).astype(A.dtype)))
            self._smoother = smoother_for(A, space, min(nullspace.shape[1], 2), scales)
        else:  # as on one device
            adjoint = sent_to_owners(ranks, a.adjoint(), fine)
            left = aggregates.prolongator(own.matrix.H, adjoint, remote.rows, is_adjoint=True)
            rows = rows_of(a.matrix)
            norms = matrix_from(rows._replace(data=abs(rows.data)), "csr").sum(1)
            diagonal, self._smoother = diagonal * xp.maximum(1, norms / (2 * sizes)), CONVECTIVE
        r = left.adjoint()
        galerkin = sent_to_owners(ranks, r.times(product(ranks, a, p, fine)), coarse)
        galerkin = _with_full_diagonal(galerkin, aggregates.numbers)
        self.coarse = joined(function, ranks, galerkin, coarse, coarse)
        self._prolongator = joined(function, ranks, p, fine, coarse)
        self._restrictor = joined(function, ranks, sent_to_owners(ranks, r, coarse), coarse, fine)
        self._a, self._space, self._weights = A, space, space.from_part(view_of(1 / diagonal))
        self.b, self.x = space.zeros(), space.zeros()

    def around(self, inner: Sequence[Step], coarse_b: Vector, coarse_x: Vector) -> list[Step]:
        """Return the steps of this level's cycle, given those of the next one's."""
        A, space, x = self._a, self._space, self.x
        z, t = space.zeros(), space.zeros()
        write = PassWriter(space, w=self._weights, b=self.b, x=x, z=z, t=t)
        find_residual = [A.bind_apply(x, t), write("t = b - t")]
        smooth: list[Step] = []
        for factor in self._smoother:
            add = write(
                "x += c * z + d * MUL(w, t)", c=float(factor.constant), d=float(factor.linear)
            )
            smooth += (*find_residual, write("z = MUL(w, t)"), A.bind_apply(z, t), add)
        return [
            write("t = b; x = FROM_REAL(0)"),
            *smooth[len(find_residual) :],
            *find_residual,
            self._restrictor.bind_apply(t, coarse_b),
            *inner,
            self._prolongator.bind_apply(coarse_x, t),
            write("x += t"),
            *smooth,
        ]

    def __str__(self) -> str:
        A = self._a
        return f"{A.shape[0]:,} unknowns and {A.nnz:,} entries over {A._ranks.size} ranks, then"


class Gathered:
    """A matrix of which every rank has a copy, and a whole hierarchy."""

    def __init__(self, function: str, A: Matrix, nullspace: Array, block_size: int) -> None:
        ranks, queue, size = A._ranks, A.queue, A.shape[0]
        own, remote = submatrices(A)
        parts = ranks.allgather((*own.plus(remote).entries(), nullspace.get()))
        values, rows, columns, vectors = map(np.concatenate, zip(*parts, strict=True))
        whole = sparse.asmatrix((values, (rows, columns)), shape=A.shape, format="csr", queue=queue)
        nullspace = xp.asarray(vectors, queue=queue)
        self._hierarchy = Hierarchy(function, rows_of(whole), nullspace, block_size)
        b, x = (xp.zeros(size, A.dtype, queue=queue) for _ in range(2))
        mine = A.partition.rows(ranks.rank)
        space = RankGroup(ranks, A.partition).space(function, size, A.dtype, A._stream)
        self.b, self.x = space.zeros(), space.zeros()
        cycle = self._hierarchy.bind(b, x)

        def solve() -> None:
            b.fill(0)
            b[mine] = self.b.local
            ranks.all_reduce(view_of(b))
            cycle()
            self.x.local[...] = x[mine]

        self.steps: list[Step] = [solve]

    def __str__(self) -> str:
        return f"on every rank:\n{self._hierarchy}"


class Aggregates:
    """This rank's aggregates, and its rows of the tentative prolongator."""

    def __init__(self, A: Matrix, a: Submatrix, nullspace: Array, block_size: int, depth: int):
        ranks, (own, remote) = A._ranks, submatrices(A)
        self._matrix, self._rows, tentative = A, own.rows, own.matrix
        if own.rows.size:
            self._coarsening = Coarsening(rows_of(own.matrix), nullspace, block_size, depth)
            tentative = matrix_from(self._coarsening.tentative(), "csr")
        self.partition = Partition(ranks.allgather(tentative.shape[1]))
        self.numbers = own_numbers(ranks, self.partition)
        # The columns are orthogonal. Each rank has scaled them in its own way.
        squares = tentative.conj().multiply(tentative).sum(0)[:, None]
        self.nullspace = xp.where(squares == 0, 0, (tentative.H @ nullspace) / squares)
        # An unknown whose neighbours are all on other ranks takes their mean.
        lonely = own.rows[np.diff(rows_of(tentative).indptr.get()) == 0]
        means = _jacobi_step(a.only(np.intersect1d(lonely, remote.rows)).entries(), None, A)
        t = Submatrix(tentative, own.rows, self.numbers)
        self._tentative = t.plus(product(ranks, means, t, A.partition))

    def prolongator(
        self, own: sparse.Matrix, a: Submatrix, boundary: Numbers, is_adjoint: bool = False
    ) -> Submatrix:
        """Smooth the rows ``boundary`` with ``a``, and the others with its ``own`` block."""
        A, smoothed = self._matrix, own
        if self._rows.size:
            self._coarsening.refresh(rows_of(own), is_adjoint=is_adjoint)
            smoothed = matrix_from(self._coarsening.prolongator, "csr")
        inner = Submatrix(smoothed, self._rows, self.numbers)
        step = _jacobi_step(a.only(boundary).entries(), DAMPING, A)
        across = product(A._ranks, step, self._tentative, A.partition)
        return inner.only(np.setdiff1d(self._rows, boundary)).plus(across)


def _jacobi_step(entries: Entries, damping: float | None, A: Matrix) -> Submatrix:
    """Return these rows of ``I - W @ A``, where ``W`` is undamped the inverse of the diagonal."""
    values, rows, columns = entries
    is_diagonal = rows == columns
    _, row = np.unique(rows, return_inverse=True)
    weights = 1 / values[is_diagonal]
    if damping:
        weights *= damping * abs(values[is_diagonal]) / np.bincount(row, abs(values))
    return Submatrix.of(entries._replace(values=is_diagonal - weights[row] * values), A.queue)


def _with_full_diagonal(a: Submatrix, own: Numbers) -> Submatrix:
    """Put 1 on the diagonal for coarse unknowns that the prolongator does not use."""
    a = a.widened(own, np.union1d(a.columns, own))
    first = int(np.searchsorted(a.columns, own[0])) if own.size else 0
    unused = own[a.matrix[:, first : first + own.size].diagonal().get() == 0]
    ones = Entries(np.ones(unused.size, a.matrix.dtype), unused, unused)
    return a.plus(Submatrix.of(ones, a.matrix.queue))
