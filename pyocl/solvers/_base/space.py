"""A problem's vectors, and the processes that hold them. `pyocl.distributed` subclasses both."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pyocl._core.queues import Queue
from pyocl._dtypes import DType
from pyocl._engines.base import View, planned, real_part
from pyocl._engines.elementwise import ElementwiseKernel, fill
from pyocl._engines.reduce import Reduction, norm_reduction
from pyocl._runtime import Stream
from pyocl.array import Array
from pyocl.array._base import array_of, view_of
from pyocl.errors import ArgumentError
from pyocl.solvers._base.binding import bound_apply
from pyocl.solvers._base.protocols import Operator, V
from pyocl.sparse._algebra import vector_for

T = TypeVar("T")
Pass = ElementwiseKernel | Reduction
Step = Callable[[], None]


class ProcessGroup:
    """The processes that solve one problem, here just one. All make the same calls in one order."""

    partition: Any = None
    """Which rows each rank holds, or None if the problem is not distributed."""

    def collective(self) -> AbstractContextManager[object]:
        """Return a block in which an error on any rank is raised on all.

        Inside it, ranks communicate only through a group or a space, or after ``check_errors``.
        """
        return nullcontext()

    def check_errors(self) -> None:
        """Inside ``collective``, go on only if no rank has failed so far."""

    def gather(self, value: T) -> list[T]:
        """Return every rank's value."""
        return [value]

    def space(self, function: str, size: int, dtype: DType, stream: Stream) -> Space[Any]:
        """Return the vectors for an operator of ``size`` rows. Errors name ``function``."""
        return Space(function, self, dtype, stream, size, first_row=0, local_size=size)

    def default_queue(self) -> Queue | None:
        """Return the queue for arguments that have none, or None for the current one."""
        return None


SINGLE_PROCESS = ProcessGroup()


@singledispatch
def own_process_group(argument: object) -> ProcessGroup:
    """Return the processes that hold an object's rows. Distributed classes register here."""
    return SINGLE_PROCESS


def process_group_of(*arguments: object) -> ProcessGroup:
    """Return the group of the first distributed argument, or else this process alone."""
    groups = map(own_process_group, arguments)
    return next((group for group in groups if group is not SINGLE_PROCESS), SINGLE_PROCESS)


@planned
def _clear(part: View) -> None:
    fill(part, np.zeros((), part.dtype))


@dataclass(frozen=True)
class Space(Generic[V]):
    """The vectors of one problem, here arrays on a single device.

    A solver's scalars live on the device in a *record*, which kernels reach through a pointer.
    """

    function: str
    """The public call that errors name."""
    group: ProcessGroup
    dtype: DType
    stream: Stream
    size: int
    """The number of unknowns, over all ranks."""
    first_row: int
    """The global number of the row that kernels here know as ``index`` 0."""
    local_size: int

    def check_layout(self, name: str, operator: object) -> None:
        """Refuse an operator that is known to take vectors which lie elsewhere."""

    def vector(self, name: str, value: object) -> V:
        """Check and return the caller's vector, without a copy if it is on the device."""
        if own_process_group(value) is not SINGLE_PROCESS:
            raise ArgumentError(
                f"{self.function}: '{name}' is distributed, but 'A' is not; pass {name}.local, "
                "or make 'A' with pyocl.distributed.matrix"
            )
        view = vector_for(self.function, name, value, self.local_size, self.dtype, self.stream)
        return self.from_part(view)

    def empty(self) -> V:
        return self.from_part(View.empty(self.stream, self.dtype, (self.local_size,)))

    def zeros(self) -> V:
        part = View.empty(self.stream, self.dtype, (self.local_size,))
        _clear(part)
        return self.from_part(part)

    def part(self, vector: Any) -> View:
        """Return the elements of a vector that lie on this rank's device."""
        return view_of(vector)

    def from_part(self, part: View) -> V:
        return cast(V, array_of(part))

    def record(self, dtype: DType) -> View:
        """Allocate a record, uninitialised."""
        return View.empty(self.stream, dtype, ())

    def store(self, record: View, values: NDArray[Any]) -> None:
        data = np.frombuffer(np.asarray(values, record.dtype).tobytes(), np.uint8)
        self.stream.staging.store(record.block.buffer, record.offset, data)

    def fetch(self, record: View) -> NDArray[Any]:
        """Wait for a record's current values."""
        found = self.stream.staging.fetch(record.block.buffer, record.offset, record.nbytes)
        return found.view(record.dtype).reshape(record.shape)

    def norm(self, vector: V) -> float:
        """Wait for a vector's 2-norm."""
        record = self.record(real_part(self.dtype))
        self.bind(norm_reduction(self.dtype), vector, record)()
        return float(self.fetch(record))

    def add_across(self, sums: View) -> None:
        """Enqueue replacing each of these sums over this rank's rows by that over all rows."""

    def bind(self, step: Pass, *operands: object) -> Step:
        """Return a function that enqueues ``step`` over whole vectors, records and numbers."""
        return step.bind(*(view_of(x) if isinstance(x, Array) else x for x in operands))

    def bind_product(self, operator: Operator[Any], x: Any, out: Any) -> Step:
        """Return a function that enqueues ``out = operator @ x`` for two vectors of ``zeros``."""
        return bound_apply(operator, x, out)
