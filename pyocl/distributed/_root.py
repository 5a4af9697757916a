"""Moving a whole vector or matrix between one rank and all."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import whole_number
from pyocl._core.queues import Queue
from pyocl._extras import require
from pyocl.array import Array, asarray
from pyocl.array._base import downloaded, element_dtype
from pyocl.distributed._assembly import assembled
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._devices import stream_for_host_data
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._rows import canonical_rows, is_csr_triple, on_host, row_count
from pyocl.distributed._vector import Vector, one_dimensional
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import require_equal
from pyocl.sparse import Matrix as LocalMatrix
from pyocl.sparse._algebra import checked_request, host_rows, is_reordered
from pyocl.sparse._formats import HostCSR

OPTIONS = {"column_partition", "dtype", "format", "block_size", "queue"}


@overload
def scatter(
    whole: None,
    comm: MPI.Intracomm | None = ...,
    *,
    root: int = ...,
    partition: Partition | None = ...,
    queue: Queue | None = ...,
    column_partition: Partition | None = ...,
    dtype: DTypeLike | None = ...,
    format: str | None = ...,
    block_size: int | None = ...,
) -> Any: ...
@overload
def scatter(
    whole: Array | NDArray[Any] | None,
    comm: MPI.Intracomm | None = ...,
    *,
    root: int = ...,
    partition: Partition | None = ...,
    queue: Queue | None = ...,
) -> Vector: ...
@overload
def scatter(
    whole: object,
    comm: MPI.Intracomm | None = ...,
    *,
    root: int = ...,
    partition: Partition | None = ...,
    queue: Queue | None = ...,
    column_partition: Partition | None = ...,
    dtype: DTypeLike | None = ...,
    format: str | None = ...,
    block_size: int | None = ...,
) -> Any: ...
def scatter(
    whole: Any,
    comm: MPI.Intracomm | None = None,
    *,
    root: int = 0,
    partition: Partition | None = None,
    queue: Queue | None = None,
    **matrix_options: Any,
) -> Any:
    """Spread the root's vector or sparse matrix over the ranks, by default evenly. Collective.

    Returns a `Vector` or a `Matrix`. On the other ranks ``whole`` is ignored.
    """
    ranks = Ranks.of(comm)
    with ranks.collective():
        root = _checked_root("scatter()", root, ranks)
        _check_partition(partition, ranks)
        if ranks.rank == root and whole is None:
            raise ArgumentError("scatter(): 'whole' is None on the root, which must pass the data")
        told = ranks.allgather((root, partition, ranks.rank == root and _is_matrix(whole)))
    require_equal("scatter(): 'root' is", enumerate(each[0] for each in told))
    require_equal("scatter(): 'partition' is", enumerate(each[1] for each in told))
    if told[root][2]:
        return _scatter_matrix(whole, ranks, root, partition, queue=queue, **matrix_options)

    with ranks.collective():
        stream = stream_for_host_data(ranks, queue)
        if matrix_options:
            raise ArgumentError(f"scatter(): a vector takes no {', '.join(matrix_options)}")
        host: NDArray[Any] = np.empty(0)
        if ranks.rank == root:
            given = one_dimensional("scatter()", "whole", whole, stream)
            host = np.ascontiguousarray(downloaded(given))
        size, dtype = ranks.allgather((host.size, host.dtype))[root]
        element_dtype(dtype, stream)
        partition = partition or Partition.even(size, ranks.size)
        if partition.size != size:
            raise InvalidValue(
                f"scatter(): 'whole' has {size} rows, but {partition} adds up to {partition.size}"
            )
        rows = partition.rows(ranks.rank)
        part = host[rows] if ranks.rank == root else np.empty(rows.stop - rows.start, dtype)
    if ranks.rank == root:
        ranks.wait([r for k in ranks.others for r in ranks.send(host[partition.rows(k)], k)])
    else:
        ranks.wait(ranks.receive(part, root))
    with ranks.collective():
        return Vector._of(asarray(part, queue=stream.queue), partition, ranks)


# With `Any` in place of None, the root need not prove that it has the result.
@overload
def gather(x: Vector, root: int = ...) -> NDArray[Any] | Any: ...
@overload
def gather(x: Matrix, root: int = ...) -> Any: ...
def gather(x: Vector | Matrix, root: int = 0) -> Any:
    """Return a whole NumPy vector or SciPy matrix on the root, and None elsewhere. Collective."""
    if not isinstance(x, Vector | Matrix):
        raise ArgumentError(
            f"gather(): 'x' must be a distributed vector or matrix, not {type(x).__name__}"
        )
    ranks = x._ranks
    with ranks.collective():
        root = _checked_root("gather()", root, ranks)
        told = ranks.allgather((root, type(x), x.dtype, hash(x.partition)))
    require_equal("gather(): 'root' is", enumerate(each[0] for each in told))
    if any(each != told[0] for each in told):
        raise InvalidValue("gather(): the ranks passed different objects; pass the same 'x' on all")
    if isinstance(x, Matrix):
        return _gather_matrix(x, root)

    rows = x.partition.rows
    with ranks.collective():
        whole = np.empty(x.shape if ranks.rank == root else x.local.shape, x.dtype)
        x.local.get(out=whole[rows(root)] if ranks.rank == root else whole)
    if ranks.rank != root:
        ranks.wait(ranks.send(whole, root))
        return None
    ranks.wait([r for k in ranks.others for r in ranks.receive(whole[rows(k)], k)])
    return whole


def _is_matrix(whole: object) -> bool:
    return is_csr_triple(whole) or (hasattr(whole, "nnz") and len(getattr(whole, "shape", ())) == 2)


def _checked_root(function: str, root: int, ranks: Ranks) -> int:
    root = whole_number(root, f"{function}: 'root'")
    if not 0 <= root < ranks.size:
        raise InvalidValue(f"{function}: 'root' must be 0 to {ranks.size - 1}, not {root}")
    return root


def _check_partition(partition: object, ranks: Ranks) -> None:
    if not isinstance(partition, Partition | None):
        raise ArgumentError(
            f"scatter(): 'partition' is {type(partition).__name__}; pass Partition(counts)"
        )
    if partition is not None and len(partition.counts) != ranks.size:
        raise InvalidValue(
            f"scatter(): {partition} is for {len(partition.counts)} ranks, not {ranks.size}"
        )


def _scatter_matrix(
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
        ranks.wait([r for k in ranks.others for a in parts[k][:3] for r in ranks.send(a, k)])
    else:
        ranks.wait([r for array in mine[:3] for r in ranks.receive(array, root)])
    made = assembled("scatter()", mine._replace(block_hint=hint), ranks, **options)
    made._was_reordered = was_reordered
    return made


def _gather_matrix(A: Matrix, root: int) -> Any:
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
