"""Moving a whole vector or matrix between one rank and all."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import whole_number
from pyocl._core.queues import Queue
from pyocl.array import Array, asarray
from pyocl.array._base import element_dtype
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._devices import stream_for_host_data
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._rows import is_csr_triple
from pyocl.distributed._vector import Vector, one_dimensional
from pyocl.distributed._whole_matrix import gather_matrix, scatter_matrix
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import require_equal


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
        return scatter_matrix(whole, ranks, root, partition, queue=queue, **matrix_options)

    with ranks.collective():
        stream = stream_for_host_data(ranks, queue)
        if matrix_options:
            raise ArgumentError(f"scatter(): a vector takes no {', '.join(matrix_options)}")
        host: NDArray[Any] = np.empty(0)
        if ranks.rank == root:
            given = one_dimensional("scatter()", "whole", whole, stream)
            host = np.ascontiguousarray(given.get() if isinstance(given, Array) else given)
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
        return gather_matrix(x, root)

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
