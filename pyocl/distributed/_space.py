"""What lets the solvers' one code run on many ranks: their group, and their space of vectors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl import sparse
from pyocl._core.queues import Queue
from pyocl._engines.base import View
from pyocl._engines.reduce import Reduction
from pyocl._runtime import Stream
from pyocl.array._base import array_of, view_of
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._devices import stream_for_host_data
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._vector import Vector, check_partition
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import (
    Builtin,
    Dense,
    Operator,
    Pass,
    ProcessGroup,
    Space,
    Step,
    bound_apply,
    is_bindable,
    local_part,
    own_process_group,
    process_group_of,
)
from pyocl.solvers._preconditioners import Preconditioner

T = TypeVar("T")


@own_process_group.register(Vector)
@own_process_group.register(Matrix)
def _group_of(distributed: Vector | Matrix) -> RankGroup:
    return RankGroup(distributed._ranks, distributed.partition)


local_part.register(Vector, lambda vector: vector.local)
local_part.register(Matrix, Matrix.local_block)
Builtin.register(Matrix)


class RankGroup(ProcessGroup):
    """The ranks of a communicator, with the rows that each holds."""

    def __init__(self, ranks: Ranks, partition: Partition) -> None:
        self.ranks, self.partition = ranks, partition

    @contextmanager
    def collective(self) -> Iterator[None]:
        ranks = self.ranks
        with ranks.collective():
            ranks.open_blocks += 1
            try:
                yield
            finally:
                ranks.open_blocks -= 1
                error, ranks.deferred_error = ranks.deferred_error, None
            if error is not None:
                raise error

    def check_errors(self) -> None:
        with self.collective():
            pass

    def gather(self, value: T) -> list[T]:
        return self.ranks.allgather(value)

    def space(self, function: str, size: int, dtype: np.dtype[Any], stream: Stream) -> RankSpace:
        if size != self.partition.size:
            raise InvalidValue(
                f"{function}: 'A' has {size} rows, but the distributed vectors have "
                f"{self.partition.size}; an operator's size counts the rows of all ranks"
            )
        rows = self.partition.rows(self.ranks.rank)
        return RankSpace(function, self, dtype, stream, size, rows.start, rows.stop - rows.start)

    def default_queue(self) -> Queue:
        return stream_for_host_data(self.ranks, None).queue

    def guarded(self, step: Step) -> Step:
        """Keep a step that communicates from waiting for a rank that has left ``collective``."""
        if self.ranks.size == 1:
            return step

        def run() -> None:
            if self.ranks.open_blocks:
                self.check_errors()
            step()

        return run

    def deferring(self, step: Step) -> Step:
        """Keep a user's step's error until the ranks next check for errors, and go on till then."""
        if self.ranks.size == 1:
            return step
        ranks = self.ranks

        def run() -> None:
            try:
                step()
            except Exception as error:
                if ranks.has_raised(error):
                    raise
                ranks.deferred_error = ranks.deferred_error or error

        return run


class RankSpace(Space[Vector]):
    """Distributed vectors. Every rank has its own copy of each record."""

    group: RankGroup

    def check_layout(self, name: str, operator: object) -> None:
        function, mine = self.function, self.group
        theirs = process_group_of(operator)
        if not isinstance(theirs, RankGroup):
            if isinstance(operator, Dense | sparse.Matrix | Preconditioner):
                raise ArgumentError(
                    f"{function}: '{name}' is not distributed, but another argument is; make "
                    "matrices with pyocl.distributed.matrix(local_rows, comm), and "
                    "preconditioners from those"
                )
            return
        if theirs.ranks is not mine.ranks:
            raise InvalidValue(
                f"{function}: '{name}' and 'A' are on different communicators; "
                "make both on the same one"
            )
        columns = getattr(operator, "column_partition", theirs.partition)
        for side, partition in (("rows", theirs.partition), ("columns", columns)):
            if partition != mine.partition:
                raise InvalidValue(
                    f"{function}: the {side} of '{name}' have {partition}, but the system has "
                    f"{mine.partition}; give each rank the same rows and columns throughout"
                )

    def vector(self, name: str, value: Any) -> Vector:
        function, group, count = self.function, self.group, self.local_size
        if isinstance(value, Vector):
            check_partition(function, name, value, group.partition, group.ranks, "'A'")
            value = value.local
        elif (shape := np.shape(value)) != (count,):
            raise InvalidValue(
                f"{function}: '{name}' has shape {shape}, but this rank has {count} of the "
                f"{self.size} rows, from row {self.first_row}; pass only those, or a distributed "
                "vector"
            )
        return super().vector(name, value)

    def fetch(self, record: View) -> NDArray[Any]:
        """Return rank 0's copy, for unlike devices may round the same sums to other verdicts."""
        ranks = self.group.ranks
        if ranks.size == 1:
            return super().fetch(record)
        with self.group.collective():
            data = bytearray(super().fetch(record).tobytes())
        ranks.wait([ranks.comm.Ibcast(data)])
        return np.frombuffer(data, record.dtype).reshape(record.shape)

    def part(self, vector: Vector) -> View:
        return view_of(vector.local)

    def from_part(self, part: View) -> Vector:
        return Vector._of(array_of(part), self.group.partition, self.group.ranks)

    def add_across(self, sums: View) -> None:
        self.group.ranks.all_reduce(sums)

    def bind(self, step: Pass, *operands: object) -> Step:
        parts = [self.part(x) if isinstance(x, Vector) else x for x in operands]
        if isinstance(step, Reduction):
            return self.group.guarded(self.group.ranks.bind(step, *parts))
        return step.bind(*parts)

    def bind_product(self, operator: Operator[Vector], x: Vector, out: Vector) -> Step:
        step = bound_apply(operator, x, out)
        runs_users_code = not (isinstance(operator, Builtin) and is_bindable(operator))
        return self.group.guarded(self.group.deferring(step) if runs_users_code else step)
