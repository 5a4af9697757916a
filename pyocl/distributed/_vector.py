"""Vectors whose rows are spread over ranks."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._core.queues import Queue
from pyocl._dtypes import DType
from pyocl._engines.base import View
from pyocl._runtime import Stream
from pyocl.array import Array, asarray, empty
from pyocl.array._base import default_dtype, host_array, view_of, why_read_only
from pyocl.blas import DistributedVector
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._devices import stream_for_host_data
from pyocl.distributed._partition import Partition
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import require_equal

_WHOLE_OR_PART = (
    "use x.local for this rank's rows, or call pyocl.distributed.gather(x) on every rank for the "
    "whole"
)


class Vector(DistributedVector):
    """A vector of which each rank holds a block of rows. `vector` and `scatter` make one."""

    # Padded to seven words, for the same reason as `Array`.
    __slots__ = ("__weakref__", "_local", "_partition", "_ranks", *(f"_pad{n}" for n in range(4)))
    _local: Array
    _partition: Partition
    _ranks: Ranks

    def __init__(self) -> None:
        raise ArgumentError("make a Vector with pyocl.distributed.vector(local_part, comm)")

    @staticmethod
    def _of(local: Array, partition: Partition, ranks: Ranks) -> Vector:
        """Wrap this rank's part, without checks or communication."""
        made = object.__new__(Vector)
        made._local, made._partition, made._ranks = local, partition, ranks
        return made

    @property
    def local(self) -> Array:
        """This rank's rows. Writing to them changes the vector."""
        return self._local

    @local.setter
    def local(self, values: Array | ArrayLike) -> None:
        # `x.local += 1` ends by assigning the array that it has already changed.
        if values is not self._local:
            self._local[...] = values

    @property
    def partition(self) -> Partition:
        """Which rows each rank holds."""
        return self._partition

    @property
    def comm(self) -> MPI.Intracomm:
        """The communicator that the vector was made on."""
        return self._ranks.public

    @property
    def shape(self) -> tuple[int]:
        """The shape of the whole vector."""
        return (self._partition.size,)

    @property
    def dtype(self) -> DType:
        """The type of the elements, on every rank."""
        return self._local.dtype

    @property
    def queue(self) -> Queue:
        """The queue of this rank's rows."""
        return self._local.queue

    def copy(self) -> Vector:
        """Return a vector with the same partition and memory of its own. Not collective."""
        return Vector._of(self._local.copy(), self._partition, self._ranks)

    def astype(self, dtype: DTypeLike) -> Vector:
        """Return a copy with elements of ``dtype``. Collective, so that the ranks agree on it."""
        with self._ranks.collective():
            local = self._local.astype(dtype)
            dtypes = self._ranks.allgather(local.dtype)
        require_equal("astype(): 'dtype' is", enumerate(dtypes), error=ArgumentError)
        return Vector._of(local, self._partition, self._ranks)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Vector:
        return self.copy()

    def __repr__(self) -> str:
        ranks = self._ranks
        rows = self._partition.rows(ranks.rank)
        return (
            f"<distributed.Vector of {self._partition.size} {self.dtype}, "
            f"rows {rows.start}:{rows.stop} on rank {ranks.rank} of {ranks.size}>"
        )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise ArgumentError(f"a distributed vector is not an array; {_WHOLE_OR_PART}")

    def __reduce__(self) -> NoReturn:
        self.__array__()

    def _refuse_operator(self, *operands: object) -> NoReturn:
        raise ArgumentError(
            "a distributed vector has no operators; work on this rank's rows, as in "
            "x.local += 2 * y.local, or use pyocl.blas, as in blas.dot(x, y)"
        )

    if not TYPE_CHECKING:  # so that type checkers refuse them too
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse_operator
        __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __matmul__ = _refuse_operator
        __neg__ = __abs__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_operator
        __getitem__ = __setitem__ = _refuse_operator
        # The default would compare identities, where NumPy compares elements.
        __eq__ = __ne__ = __bool__ = _refuse_operator

        def __len__(self):
            raise ArgumentError(
                "len() of a distributed vector is ambiguous; use x.shape[0] for all rows, or "
                "len(x.local) for this rank's"
            )

        def __getattr__(self, name):
            raise AttributeError(
                f"a distributed vector has no attribute {name!r}; {_WHOLE_OR_PART}"
            )

    def _check_alike(self, function: str, name: str, other: object, own_name: str) -> None:
        other = check_partition(
            function, name, other, self._partition, self._ranks, f"'{own_name}'"
        )
        if view_of(other._local).stream is not view_of(self._local).stream:
            raise ArgumentError(
                f"{function}: '{name}' belongs to {other.queue!r}, but '{own_name}' to "
                f"{self.queue!r}; make device arrays inside `with cl.use(distributed.queue(comm))`"
            )

    def _collective(self) -> AbstractContextManager[None]:
        return self._ranks.collective()

    def _all_reduce(self, values: View, ufunc: str) -> None:
        self._ranks.all_reduce(values, ufunc)


def check_partition(
    function: str, name: str, value: object, partition: Partition, ranks: Ranks, source: str
) -> Vector:
    """Return ``value`` if it is a vector spread as ``source`` is. Does not communicate."""
    if not isinstance(value, Vector):
        raise ArgumentError(
            f"{function}: {source} is distributed, but '{name}' is {type(value).__name__}; "
            f"first set {name} = pyocl.distributed.vector({name}, comm), with each rank's own rows"
        )
    if value._ranks is not ranks:
        raise InvalidValue(
            f"{function}: '{name}' and {source} are on different communicators; "
            "make both on the same one"
        )
    if value._partition != partition:
        raise InvalidValue(
            f"{function}: '{name}' has {value._partition}, but {source} has {partition}; "
            "give each rank the same rows of both"
        )
    return value


def vector(
    local_part: Array | ArrayLike, comm: MPI.Intracomm | None = None, *, queue: Queue | None = None
) -> Vector:
    """Join each rank's rows, in the order of the ranks, into one vector. Collective.

    Host data is copied to the device. A device array is shared, unless ``queue`` is another's.
    """
    ranks = Ranks.of(comm)
    with ranks.collective():
        if isinstance(local_part, Array) and queue is None:
            queue = local_part.queue
        stream = stream_for_host_data(ranks, queue)
        part = one_dimensional("vector()", "local_part", local_part, stream)
        parts = ranks.allgather((part.size, part.dtype))
        dtype = _common_dtype(parts)
        if part.size or part.dtype == dtype:
            local = asarray(part, queue=stream.queue)
        else:
            local = empty(0, dtype, queue=stream.queue)
        if why_read_only(view_of(local)):
            local = local.copy()
    return Vector._of(local, Partition([count for count, _ in parts]), ranks)


def one_dimensional(function: str, name: str, value: Any, stream: Stream) -> Array | NDArray[Any]:
    """Return a 1-d device or host array, the latter in the dtype that it gets on ``stream``."""
    if value is None or isinstance(value, Vector):
        fix = "a rank without rows passes []" if value is None else f"pass {name}.local"
        raise ArgumentError(f"{function}: '{name}' must be a 1-d array, not {value!r}; {fix}")
    part = value if isinstance(value, Array) else host_array(value)
    if part.ndim != 1:
        is_table = part.ndim == 2 and min(part.shape) > 1
        raise InvalidValue(
            f"{function}: '{name}' must be 1-d, but has shape {part.shape}; pass {name}.reshape(-1)"
            + ", or spread a matrix as a scipy.sparse.csr_array" * is_table
        )
    if isinstance(part, Array):
        return part
    dtype = part.dtype if hasattr(value, "dtype") else default_dtype(part.dtype, stream)
    return np.asarray(part, dtype.newbyteorder("="))


def _common_dtype(parts: Sequence[tuple[int, DType]]) -> DType:
    holders = [(rank, dtype) for rank, (count, dtype) in enumerate(parts) if count]
    fix = "convert the parts to one dtype with astype()"
    require_equal("vector(): 'local_part' is", holders, fix, ArgumentError)
    return holders[0][1] if holders else parts[0][1]
