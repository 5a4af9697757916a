"""Moving a matrix between one rank that has all of it and the ranks that have its rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._extras import require
from pyocl.distributed._assembly import assembled
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._rows import canonical_rows, on_host, row_count
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse import Matrix as LocalMatrix
from pyocl.sparse._algebra import checked_request, host_rows, is_reordered
from pyocl.sparse._formats import HostCSR

OPTIONS = {"column_partition", "dtype", "format", "block_size", "queue"}


def scatter_matrix(
    whole: Any, ranks: Ranks, root: int, partition: Partition | None, **options: Any
) -> Matrix:
    """Spread the root's matrix. Collective; all ranks agree on ``root`` and ``partition``."""
    is_root = ranks.rank == root
    with ranks.collective():
        if unknown := options.keys() - OPTIONS:
            raise ArgumentError(f"scatter(): there is no option '{min(unknown)}'")
        _, block_size = checked_request(options.get("format"), options.get("block_size"))
        layout: Any = None
        if is_root:
            host, was_reordered = _canonical(whole, options.get("column_partition"))
            rows = _rows(host, ranks, partition, block_size)
            kinds = host.data.dtype, host.indices.dtype
            firsts = host.indptr[list(rows.offsets)].tolist()
            layout = rows, host.shape[1], firsts, kinds, host.block_hint, was_reordered
        rows, width, firsts, kinds, hint, was_reordered = ranks.allgather(layout)[root]
        if width != rows.size and options.get("column_partition") is None:
            options["column_partition"] = Partition.even(
                width, ranks.size, block_size=block_size or 1
            )
        if is_root:
            parts = [
                _sliced(host, rows.rows(rank), slice(*firsts[rank : rank + 2]))
                for rank in range(ranks.size)
            ]
            mine = parts[root]
        else:
            count, entries = rows.counts[ranks.rank], firsts[ranks.rank + 1] - firsts[ranks.rank]
            data, indices = (np.empty(entries, kind) for kind in kinds)
            mine = HostCSR(data, indices, np.empty(count + 1, np.int64), (count, width))
    if is_root:
        ranks.wait(
            [r for rank in ranks.others for a in parts[rank][:3] for r in ranks.send(a, rank)]
        )
    else:
        ranks.wait([r for array in mine[:3] for r in ranks.receive(array, root)])
    made = assembled("scatter()", mine._replace(block_hint=hint), ranks, **options)
    made._was_reordered = was_reordered
    return made


def gather_matrix(A: Matrix, root: int) -> Any:
    """Return a ``csr_array`` on ``root``, and None elsewhere. Collective."""
    ranks, rows = A._ranks, A.partition
    with ranks.collective():
        mine = A._to_host()
        parts = mine.data, mine.indices, np.diff(mine.indptr)
        firsts = np.cumsum([0, *ranks.allgather(len(mine.data))])
        if ranks.rank == root:
            scipy = require("scipy.sparse", extra="sparse", feature="Gathering a matrix")
            data, indices = np.empty(A.nnz, A.dtype), np.empty(A.nnz, np.int64)
            indptr = np.zeros(rows.size + 1, np.int64)
    if ranks.rank != root:
        ranks.wait([request for part in parts for request in ranks.send(part, root)])
        return None
    requests = []
    for rank in range(ranks.size):
        entries = slice(*firsts[rank : rank + 2])
        targets = data[entries], indices[entries], indptr[1:][rows.rows(rank)]
        for target, part in zip(targets, parts, strict=True):
            if rank == root:
                target[...] = part
            else:
                requests += ranks.receive(target, rank)
    ranks.wait(requests)
    return scipy.csr_array((data, indices, indptr.cumsum(out=indptr)), shape=A.shape)


def _canonical(whole: Any, columns: object) -> tuple[HostCSR, bool]:
    """Return the rows, and whether the values had to be reordered."""
    if isinstance(whole, LocalMatrix):
        host = host_rows(whole)._replace(block_hint=whole.block_size)
        return host, is_reordered(whole)
    source = on_host("scatter()", "whole", whole)
    width = columns.size if isinstance(columns, Partition) else row_count(source)
    return canonical_rows("scatter()", source, 0, getattr(source, "shape", (0, width))[1])


def _rows(host: HostCSR, ranks: Ranks, given: Partition | None, block: int | None) -> Partition:
    count = host.shape[0]
    if given is None:
        return Partition.even(count, ranks.size, block_size=block or host.block_hint or 1)
    if given.size != count:
        raise InvalidValue(
            f"scatter(): 'partition' has {given.size} rows, but the matrix has {count}"
        )
    return given


def _sliced(host: HostCSR, rows: slice, entries: slice) -> HostCSR:
    indptr = host.indptr[rows.start : rows.stop + 1].astype(np.int64) - entries.start
    data, indices = (np.ascontiguousarray(each[entries]) for each in (host.data, host.indices))
    return HostCSR(data, indices, indptr, (len(indptr) - 1, host.shape[1]))
