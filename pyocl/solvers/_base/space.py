"""The space of vectors that lie on a single device."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base.view import View
from pyocl._engines.elementwise.filling import fill
from pyocl._runtime.stream import Stream
from pyocl.array import Array
from pyocl.array._base.array import array_of, view_of
from pyocl.errors import ArgumentError
from pyocl.solvers._base.binding import bound_apply
from pyocl.solvers._base.passes import Pass
from pyocl.solvers._base.protocols import Operator, ProcessGroup, T
from pyocl.sparse._algebra.operands import vector_for


class SingleProcess:
    """Implements ``ProcessGroup`` for a single process."""

    partition = None

    def collective(self) -> AbstractContextManager[object]:
        return nullcontext()

    def check_errors(self) -> None:
        """There is no one to wait for."""

    def gather(self, value: T) -> list[T]:
        return [value]

    def space(self, function: str, size: int, dtype: np.dtype[Any], stream: Stream) -> LocalSpace:
        return LocalSpace(function, size, dtype, stream)

    def default_queue(self) -> None:
        return None


SINGLE_PROCESS = SingleProcess()


@singledispatch
def own_process_group(argument: object) -> ProcessGroup:
    """Return the processes that hold an object's rows. Distributed classes register here."""
    return SINGLE_PROCESS


def process_group_of(*arguments: object) -> ProcessGroup:
    """Return the group of the first distributed argument, or else this process alone."""
    groups = map(own_process_group, arguments)
    return next((group for group in groups if group is not SINGLE_PROCESS), SINGLE_PROCESS)


@dataclass(frozen=True)
class LocalSpace:
    """Implements ``Space[Array]``."""

    function: str
    """The public call that errors name."""
    size: int
    dtype: np.dtype[Any]
    stream: Stream
    first_row = 0
    group = SINGLE_PROCESS

    def of_dtype(self, dtype: np.dtype[Any]) -> LocalSpace:
        return replace(self, dtype=dtype)

    def check_layout(self, name: str, operator: object) -> None:
        """A distributed operator would have made the space distributed."""

    def vector(self, name: str, value: object) -> Array:
        if own_process_group(value) is not SINGLE_PROCESS:
            raise ArgumentError(
                f"{self.function}: '{name}' is distributed, but 'A' is not; pass {name}.local, "
                "or make 'A' with pyocl.distributed.matrix"
            )
        view = vector_for(self.function, name, value, self.size, self.dtype, self.stream)
        return array_of(view)

    def empty(self) -> Array:
        return array_of(View.empty(self.stream, self.dtype, (self.size,)))

    def zeros(self) -> Array:
        vector = self.empty()
        fill(view_of(vector), np.zeros((), self.dtype))
        return vector

    def record(self, dtype: np.dtype[Any]) -> View:
        return View.empty(self.stream, dtype, ())

    def store(self, record: View, values: NDArray[Any]) -> None:
        data = np.frombuffer(np.asarray(values, record.dtype).tobytes(), np.uint8)
        self.stream.staging.store(record.block.buffer, record.offset, data)

    def fetch(self, record: View) -> NDArray[Any]:
        found = self.stream.staging.fetch(record.block.buffer, record.offset, record.nbytes)
        return found.view(record.dtype).reshape(record.shape)

    def part(self, vector: Array) -> View:
        return view_of(vector)

    def add_across(self, sums: View) -> None:
        """All rows are here."""

    def bind(self, step: Pass, *operands: object) -> Callable[[], None]:
        return step.bind(*(view_of(x) if isinstance(x, Array) else x for x in operands))

    def bind_product(self, operator: Operator[Array], x: Array, out: Array) -> Callable[[], None]:
        return bound_apply(operator, x, out)
