"""Sums and products of distributed sparse matrices. Only the rows that travel leave the device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl import sparse
from pyocl._core.queues import Queue
from pyocl.distributed._assembly import assembled
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.sparse._algebra import host_rows, matrix_from, rows_of
from pyocl.sparse._formats import HostCSR, Rows, index_dtype, row_numbers

Numbers = NDArray[np.int64]


class Entries(NamedTuple):
    """Triplets on the host, with global numbers."""

    values: NDArray[Any]
    rows: Numbers
    columns: Numbers


class Submatrix(NamedTuple):
    """Some rows and columns of a matrix, with their global numbers, which ascend."""

    matrix: sparse.Matrix
    rows: Numbers
    columns: Numbers

    @classmethod
    def of(cls, entries: Entries, queue: Queue) -> Submatrix:
        """Add up the entries that fall on one place."""
        rows, i = np.unique(entries.rows, return_inverse=True)
        columns, j = np.unique(entries.columns, return_inverse=True)
        shape = len(rows), len(columns)
        matrix = sparse.asmatrix((entries.values, (i, j)), shape=shape, format="csr", queue=queue)
        return cls(matrix, rows, columns)

    def only(self, rows: Numbers) -> Submatrix:
        """Keep those of these rows that it has."""
        [places] = np.nonzero(np.isin(self.rows, rows))
        if len(places) == len(self.rows):
            return self
        return Submatrix(self.matrix[places], self.rows[places], self.columns)

    def widened(self, rows: Numbers, columns: Numbers) -> Submatrix:
        """Add empty rows and columns, until it has these."""
        shape = len(rows), len(columns)
        if shape == self.matrix.shape:
            return self
        old, queue = rows_of(self.matrix), self.matrix.queue
        index = index_dtype(*shape, old.data.size)
        starts = np.append(np.searchsorted(self.rows, rows), len(self.rows))
        places = xp.asarray(np.searchsorted(columns, self.columns).astype(index), queue=queue)
        new = Rows(old.data, places[old.indices], old.indptr[starts].astype(index), shape)
        return Submatrix(matrix_from(new, "csr"), rows, columns)

    def plus(self, other: Submatrix) -> Submatrix:
        numbers = np.union1d(self.rows, other.rows), np.union1d(self.columns, other.columns)
        return Submatrix(self.widened(*numbers).matrix + other.widened(*numbers).matrix, *numbers)

    def adjoint(self) -> Submatrix:
        return Submatrix(self.matrix.H, self.columns, self.rows)

    def entries(self) -> Entries:
        host = host_rows(self.matrix)
        return Entries(host.data, self.rows[row_numbers(host)], self.columns[host.indices])

    def times(self, other: Submatrix) -> Submatrix:
        """Multiply, taking the rows that ``other`` lacks for empty."""
        other = other.only(self.columns).widened(self.columns, other.columns)
        return Submatrix(self.matrix @ other.matrix, self.rows, other.columns)


def own_numbers(ranks: Ranks, partition: Partition) -> Numbers:
    return np.arange(*partition.offsets[ranks.rank : ranks.rank + 2], dtype=np.int64)


def submatrices(A: Matrix) -> tuple[Submatrix, Submatrix]:
    """Return this rank's entries in its own columns, and the others."""
    rows, columns = (own_numbers(A._ranks, each) for each in (A.partition, A.column_partition))
    boundary = A._boundary
    remote = Submatrix(A._remote, rows[boundary.rows], boundary.columns)
    return Submatrix(A._own, rows, columns), remote


def product(ranks: Ranks, a: Submatrix, b: Submatrix, b_rows: Partition) -> Submatrix:
    """Return this rank's rows of ``a @ b``, given its own rows of each. Collective."""
    wanted = [a.columns[part] for part in _by_owner(a.columns, b_rows)]
    wanted[ranks.rank] = a.columns[:0]
    requests = _swapped(ranks, wanted)
    found = b.only(np.concatenate(requests)).entries()
    answers = [_part(found, np.isin(found.rows, each)) for each in requests]
    return a.times(b.plus(_received(ranks, answers, b.matrix.queue)))


def sent_to_owners(ranks: Ranks, a: Submatrix, partition: Partition) -> Submatrix:
    """Return this rank's rows of the sum of all ranks' ``a``. Collective."""
    own = own_numbers(ranks, partition)
    found = a.only(np.setdiff1d(a.rows, own, assume_unique=True)).entries()
    shares = [_part(found, part) for part in _by_owner(found.rows, partition)]
    return a.only(own).plus(_received(ranks, shares, a.matrix.queue))


def joined(
    function: str, ranks: Ranks, a: Submatrix, rows: Partition, columns: Partition
) -> Matrix:
    """Return the matrix of which ``a`` holds this rank's rows. Collective."""
    host = host_rows(a.widened(own_numbers(ranks, rows), a.columns).matrix)
    host = HostCSR(host.data, a.columns[host.indices], host.indptr, (host.shape[0], columns.size))
    return assembled(function, host, ranks, columns, a.matrix.dtype, queue=a.matrix.queue)


def _by_owner(numbers: Numbers, partition: Partition) -> list[slice]:
    ends = np.searchsorted(numbers, partition.offsets)
    return list(map(slice, ends[:-1], ends[1:]))


def _part(entries: Entries, which: slice | NDArray[np.bool_]) -> Entries:
    return Entries(*(each[which] for each in entries))


def _received(ranks: Ranks, messages: list[Entries], queue: Queue) -> Submatrix:
    parts = zip(*_swapped(ranks, messages), strict=True)
    return Submatrix.of(Entries(*map(np.concatenate, parts)), queue)


def _swapped(ranks: Ranks, messages: Sequence[Any]) -> list[Any]:
    """Send one message to each rank, and return one from each."""
    with ranks.collective():  # or a rank that has failed would be waited for
        pass
    return ranks.comm.alltoall(messages)
