"""Sparse matrices whose rows are spread over ranks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from mpi4py import MPI

from pyocl import sparse
from pyocl._core.base import to_completion
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import View
from pyocl._engines.elementwise import assign, copied, dense
from pyocl._engines.indexing import gathered
from pyocl._extras import require
from pyocl._runtime import Stream
from pyocl.array._base import Array, array_of, from_host, is_scipy_matrix, view_of, writable
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._halo import Halo
from pyocl.distributed._partition import Partition
from pyocl.distributed._rows import (
    Boundary,
    canonical_rows,
    is_csr_triple,
    joined,
    on_host,
    own_places,
    row_count,
)
from pyocl.distributed._vector import Vector, check_partition
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra import (
    bound_product,
    check_source,
    check_target,
    check_value_order,
    complex_of,
    host_number,
    host_rows,
    storage_of,
    unconfirmed_order,
    vector_for,
)
from pyocl.sparse._formats import HostCSR, row_numbers, values_in_pattern

_WHOLE_OR_PART = (
    "use A.local_rows() for this rank's rows, or call pyocl.distributed.gather(A) on every rank "
    "for the whole"
)
_TRANSPOSE = (
    "make the transpose from its own rows with pyocl.distributed.matrix, or gather(A), transpose "
    "that on the root and scatter() it"
)


class Matrix:
    """A sparse matrix of which each rank holds a block of rows. `matrix` and `scatter` make one.

    A rank keeps two local matrices: the entries in its own columns, and the others, of which only
    the rows and columns that occur are numbered.
    """

    __array_ufunc__ = None
    _ranks: Ranks
    _partition: Partition
    _column_partition: Partition
    _own: sparse.Matrix
    _remote: sparse.Matrix
    _boundary: Boundary
    _halo: Halo
    _nnz: int
    _block_size: int | None
    _was_reordered: bool

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError("make a Matrix with pyocl.distributed.matrix(local_rows, comm)")

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the whole matrix."""
        return self._partition.size, self._column_partition.size

    @property
    def dtype(self) -> DType:
        """The type of the entries, on every rank."""
        return self._own.dtype

    @property
    def nnz(self) -> int:
        """The number of entries over all ranks."""
        return self._nnz

    @property
    def partition(self) -> Partition:
        """Which rows each rank holds, of the matrix and of ``A @ x``."""
        return self._partition

    @property
    def column_partition(self) -> Partition:
        """Which rows of ``x`` each rank holds."""
        return self._column_partition

    @property
    def comm(self) -> MPI.Intracomm:
        """The communicator that the matrix was made on."""
        return self._ranks.public

    @property
    def queue(self) -> Queue:
        """The queue of this rank's rows."""
        return self._own.queue

    @property
    def format(self) -> str:
        """How this rank stores the entries in its own columns. The others are in CSR."""
        return self._own.format

    @property
    def block_size(self) -> int | None:
        """The side of the dense blocks, if all ranks store blocks of one size."""
        return self._block_size

    @property
    def neighbors(self) -> tuple[int, ...]:
        """The ranks that this one sends to or receives from in a product."""
        return tuple(sorted(self._halo.sent.keys() | self._halo.received.keys()))

    @property
    def bytes_sent(self) -> int:
        """What this rank sends in a product with a vector of the matrix's dtype."""
        return sum(self._halo.sent.values()) * self.dtype.itemsize

    @property
    def bytes_received(self) -> int:
        """What this rank receives in such a product."""
        return sum(self._halo.received.values()) * self.dtype.itemsize

    def matvec(
        self, x: Vector, out: Vector | None = None, alpha: complex = 1, beta: complex = 0
    ) -> Vector:
        """Return ``alpha * A @ x + beta * out``, in ``out`` if that is given. Collective.

        With ``beta=0``, ``out`` is not read. The call waits for the boundary values of ``x``, but
        not for the product.
        """
        try:
            out, product = self._prepare(x, out, alpha, beta)
        except Exception:
            # The other ranks learn of it in their `allgather`.
            with self._ranks.collective():
                raise
        kinds = self._ranks.allgather(out.dtype.kind)
        if len(set(kinds)) > 1:
            raise ArgumentError(
                f"matvec(): the product is complex on rank {kinds.index('c')}, but real on rank "
                f"{kinds.index('f')}; pass the same vectors and factors on every rank"
            )
        product()
        return out

    def apply(self, x: Vector, *, out: Vector) -> None:
        """Store ``A @ x`` in ``out``, as an operator for the solvers does. Collective."""
        self.matvec(x, out)

    def bind_apply(self, x: Vector, out: Vector) -> Callable[[], None]:
        """Return a collective function that stores ``A @ x`` in ``out``. Binding is not collective.

        The vectors' parts are contiguous and separate.
        """
        check_partition("bind_apply()", "x", x, self._column_partition, self._ranks, "'A'")
        check_partition("bind_apply()", "out", out, self._partition, self._ranks, "'A'")
        own = self._own.bind_apply(x.local, out.local)
        return self._with_halo(own, view_of(x.local), view_of(out.local))

    def takes_complex_vectors(self) -> bool:
        """Return True: a real matrix multiplies a complex vector in one pass."""
        return True

    def diagonal_blocks(self, size: int) -> Array:
        """Return the blocks along the diagonal, from this rank's first row on. Not collective."""
        if self._partition != self._column_partition:
            raise InvalidValue(
                f"diagonal_blocks(): the rows have {self._partition}, but the columns have "
                f"{self._column_partition}; give each rank the same rows and columns"
            )
        return self._own.diagonal_blocks(size)

    def local_block(self) -> sparse.Matrix:
        """Return this rank's rows in its own columns, without a copy. Not collective."""
        return self._own

    def __matmul__(self, x: Vector) -> Vector:
        return self.matvec(x)

    def diagonal(self) -> Vector:
        """Return the main diagonal, each entry on the rank of its row. Collective."""
        partition = Partition(np.diff(np.minimum(self._partition.offsets, min(self.shape))))
        with self._ranks.collective():
            if self._partition == self._column_partition:
                local = self._own.diagonal()
            else:
                host = self._to_host()
                rows = row_numbers(host)
                is_diagonal = host.indices == rows + self._first_row
                values = np.zeros(partition.counts[self._ranks.rank], self.dtype)
                values[rows[is_diagonal]] = host.data[is_diagonal]
                local = from_host(values, self._stream)
        return Vector._of(local, partition, self._ranks)

    def local_rows(self) -> Any:
        """Wait, and return this rank's rows as a ``csr_array``, with global column numbers."""
        scipy = require("scipy.sparse", extra="sparse", feature="Matrix.local_rows")
        host = self._to_host()
        return scipy.csr_array(host[:3], shape=host.shape)

    @profiled_as("set_values")
    def set_values(self, values: Any, *, order: Literal["csr"] | None = None) -> None:
        """Replace the values of this rank's rows, and keep the pattern and the plan. Collective.

        ``values`` is those rows in a form that `matrix` takes, or an array in the order of
        ``local_rows().data``, under the rules of `pyocl.sparse.Matrix.set_values`.
        """
        with self._ranks.collective():
            own = dense(self._checked_values(values, order))
            if self._remote.nnz:
                own, remote = (gathered(own, places) for places in self._places)

        def store() -> None:
            storage_of(self._own).set_values(own)
            if self._remote.nnz:
                storage_of(self._remote).set_values(remote)

        to_completion(store)

    def _refuse_operator(self, *operands: object) -> NoReturn:
        raise ArgumentError(
            "a distributed matrix's only operator is A @ x; scale a product with "
            "A.matvec(x, alpha=...), or change A.local_rows() and pass that to A.set_values"
        )

    if not TYPE_CHECKING:  # so that type checkers refuse them too
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse_operator
        __truediv__ = __neg__ = __rmatmul__ = __getitem__ = _refuse_operator

        def __getattr__(self, name):
            fix = _TRANSPOSE if name in ("T", "H", "transpose", "rmatvec") else _WHOLE_OR_PART
            raise AttributeError(f"a distributed matrix has no attribute {name!r}; {fix}")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise ArgumentError(f"a distributed matrix is not an array; {_WHOLE_OR_PART}")

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a distributed Matrix cannot be copied or pickled; use A.local_rows()")

    def __repr__(self) -> str:
        ranks = self._ranks
        rows = self._partition.rows(ranks.rank)
        return (
            f"<distributed.Matrix shape={self.shape} dtype={self.dtype} nnz={self.nnz}, "
            f"rows {rows.start}:{rows.stop} on rank {ranks.rank} of {ranks.size}>"
        )

    def _with_halo(
        self, own: Callable[[], None], x: View, out: View, alpha: complex = 1
    ) -> Callable[[], None]:
        """Return the whole product, given that with this rank's own columns."""
        channel = self._halo.channel(out.dtype)
        if channel is None:
            return own
        remote = bound_product(self._remote, channel.ghosts, channel.sums, alpha)
        return channel.bind(x, out, own, remote)

    def _prepare(
        self, x: Vector, out: Vector | None, alpha: complex, beta: complex
    ) -> tuple[Vector, Callable[[], None]]:
        """Do all of `matvec` that can fail, without communicating or changing ``out``."""
        own, ranks = self._own, self._ranks
        alpha, beta = host_number("matvec()", "alpha", alpha), host_number("matvec()", "beta", beta)
        source = view_of(
            check_partition("matvec()", "x", x, self._column_partition, ranks, "'A'").local
        )
        check_source(source, own.shape[1], own.dtype, self._stream)
        is_complex = source.dtype.kind == "c" or alpha.imag or beta.imag
        shape, dtype = own.shape[:1], complex_of(own.dtype) if is_complex else own.dtype
        if out is None:
            if beta:
                raise ArgumentError("matvec(): 'beta' needs the 'out' that it multiplies")
            local = array_of(View.empty(self._stream, dtype, shape))
            out = Vector._of(local, self._partition, ranks)
        check_partition("matvec()", "out", out, self._partition, ranks, "'A'")
        target = writable("matvec()", "out", out.local)
        check_target(target, shape, dtype, self._stream)
        if not source.contiguous or source.dtype != target.dtype or source.may_overlap(target):
            source = copied(source, target.dtype)
        result = dense(target)
        multiply = self._with_halo(
            bound_product(own, source, result, alpha, beta), source, result, alpha
        )

        def product() -> None:
            multiply()
            assign(target, result)

        return out, multiply if result is target else product

    def _checked_values(self, values: Any, order: str | None) -> View:
        check_value_order(order)
        own = self._own
        if is_scipy_matrix(values) or is_csr_triple(values):
            values = on_host("set_values()", "values", values)
            shape = (own.shape[0], self.shape[1])
            if (given := getattr(values, "shape", (row_count(values), shape[1]))) != shape:
                raise InvalidValue(
                    f"set_values(): 'values' has shape {given}, but the rank's rows {shape}; "
                    f"pass only those, from global row {self._first_row} on"
                )
            host, _ = canonical_rows("set_values()", values, self._first_row, shape[1])
            values = values_in_pattern(host, self._pattern, self._first_row)
        elif isinstance(values, Matrix):
            raise ArgumentError("set_values(): 'values' is a Matrix; pass values.local_rows()")
        elif self._was_reordered and order is None:
            raise unconfirmed_order("local_rows")
        entries = own.nnz + self._remote.nnz
        return vector_for("set_values()", "values", values, entries, own.dtype, self._stream)

    @property
    def _stream(self) -> Stream:
        return self._halo.stream

    @property
    def _first_row(self) -> int:
        return self._partition.offsets[self._ranks.rank]

    @cached_property
    def _places(self) -> list[View]:
        """Where the values of the two local matrices are among those of the rows."""
        own = own_places(self._boundary, self._own.nnz + self._remote.nnz)
        return [view_of(from_host(each, self._stream)) for each in (own, self._boundary.places)]

    @cached_property
    def _pattern(self) -> HostCSR:
        return self._to_host()._replace(data=np.empty(0))

    def _to_host(self) -> HostCSR:
        start = self._column_partition.offsets[self._ranks.rank]
        parts = host_rows(self._own), host_rows(self._remote)
        return joined(*parts, self._boundary, start, self.shape[1])
