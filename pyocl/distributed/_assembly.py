"""Join each rank's rows into a distributed matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike

from pyocl._core.queues import Queue
from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array._base import stream_among
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._devices import stream_for_host_data
from pyocl.distributed._halo import Halo, planned
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._rows import canonical_rows, divided, on_host, row_count
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import require_equal
from pyocl.sparse._algebra import checked_request, matrix_dtype, matrix_of
from pyocl.sparse._formats import HostCSR, Storage, check_row_count, converted_values


def matrix(
    local_rows: Any,
    comm: MPI.Intracomm | None = None,
    *,
    column_partition: Partition | None = None,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    block_size: int | None = None,
    queue: Queue | None = None,
) -> Matrix:
    """Join each rank's rows, in the order of the ranks, into one matrix. Collective.

    ``local_rows`` is a SciPy sparse matrix or ``(data, indices, indptr)``, with global column
    numbers. The matrix is square, unless ``column_partition`` says how the ``x`` of ``A @ x`` is
    spread. The other options are those of `pyocl.sparse.asmatrix`.
    """
    options = column_partition, dtype, format, block_size, queue
    return assembled("matrix()", local_rows, Ranks.of(comm), *options)


def assembled(
    function: str,
    local_rows: Any,
    ranks: Ranks,
    column_partition: Partition | None = None,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    block_size: int | None = None,
    queue: Queue | None = None,
) -> Matrix:
    """`matrix` for the public call ``function``. It also takes a canonical ``HostCSR``."""
    made = object.__new__(Matrix)
    with ranks.collective():
        stream = stream_for_host_data(ranks, queue)
        source = on_host(function, "local_rows", local_rows)
        if isinstance(local_rows, tuple) and queue is None:
            stream = stream_among(*local_rows) or stream
        request = checked_request(format, block_size)
        check_row_count(row_count(source), stream)
        rows, columns = _partitions(function, ranks, source, column_partition)
        host, made._was_reordered = canonical_rows(
            function, source, rows.offsets[ranks.rank], columns.size
        )
        element = _common_dtype(function, ranks, host, dtype, stream)
        data = host.data if host.data.size else np.empty(0, element)
        host = host._replace(data=converted_values("the matrix", data, element))
        mine = columns.rows(ranks.rank)
        _check_blocks(function, request[1], rows.rows(ranks.rank), mine)
        own, remote, made._boundary = divided(host, mine.start, mine.stop)
        made._own = matrix_of(Storage(own, stream, *request, was_reordered=False))
        made._remote = matrix_of(Storage(remote, stream, "csr", None, was_reordered=False))
        facts = ranks.allgather((len(host.data), len(own.data), made._own.block_size))
    plan = planned(ranks, np.array(columns.offsets), made._boundary.columns)
    with ranks.collective():
        made._halo = Halo(ranks, stream, plan, made._boundary.rows)
        made._halo.channel(element)
    made._ranks, made._partition, made._column_partition = ranks, rows, columns
    made._nnz = sum(entries for entries, _, _ in facts)
    sizes = {size for _, stored, size in facts if stored}
    made._block_size = sizes.pop() if len(sizes) == 1 else None
    return made


def _partitions(
    function: str, ranks: Ranks, source: Any, given: object
) -> tuple[Partition, Partition]:
    """Return how the rows and the columns are spread."""
    if not (given is None or isinstance(given, Partition)):
        raise ArgumentError(
            f"{function}: 'column_partition' must be a Partition, not {type(given).__name__}; "
            "pass x.partition or Partition(counts)"
        )
    # A rank sends no more than a few numbers, however many ranks there are.
    counts, marks = zip(*ranks.allgather((row_count(source), given and hash(given))), strict=True)
    if other := next((rank for rank, mark in enumerate(marks) if mark != marks[0]), None):
        raise InvalidValue(
            f"{function}: 'column_partition' differs between ranks 0 and {other}; "
            "pass the same one on every rank"
        )
    rows = Partition(counts)
    columns = given or rows
    if len(columns.counts) != ranks.size:
        raise InvalidValue(
            f"{function}: 'column_partition' has {len(columns.counts)} parts, "
            f"but there are {ranks.size} ranks"
        )
    height, width = getattr(source, "shape", (0, 0))
    if height and width != columns.size:
        mine = rows.rows(ranks.rank)
        reason = (
            f"'column_partition' has {columns.size}"
            if given
            else f"the ranks hold {rows.size} rows in all, as {rows}"
        )
        fix = "" if given else ", and pass column_partition= if that is not square"
        raise InvalidValue(
            f"{function}: global rows {mine.start} to {mine.stop - 1} have {width} "
            f"columns, but {reason}; give each rank its own rows of the whole matrix{fix}"
        )
    return rows, columns


def _common_dtype(
    function: str, ranks: Ranks, host: HostCSR, wanted: DTypeLike | None, stream: Stream
) -> DType:
    """Return the dtype of all ranks' values. A rank without any takes that of the others."""
    is_known = wanted is not None or host.data.size > 0
    mine = matrix_dtype(wanted, host.data.dtype, stream) if is_known else None
    dtypes = ranks.allgather((mine, host.data.dtype))
    chosen = [(rank, dtype) for rank, (dtype, _) in enumerate(dtypes) if dtype is not None]
    fix = "pass the same dtype= on every rank"
    require_equal(f"{function}: the values are", chosen, fix, ArgumentError)
    return matrix_dtype(chosen[0][1] if chosen else None, dtypes[0][1], stream)


def _check_blocks(function: str, size: int | None, rows: slice, columns: slice) -> None:
    for axis, part in (("rows", rows), ("columns", columns)):
        if size and (count := part.stop - part.start) % size:
            raise InvalidValue(
                f"{function}: block_size={size} does not divide the {count} {axis} from global "
                f"number {part.start} on; give each rank whole blocks, as "
                f"Partition.even(size, ranks, block_size={size}) does"
            )
