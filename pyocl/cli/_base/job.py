"""The processes that run a command: this one alone, or all that a launcher started."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._core.devices import select_device
from pyocl._core.queues import Queue, current

T = TypeVar("T")
# Open MPI; MPICH, Intel MPI, MS-MPI and Slurm's PMI-2; MVAPICH; PMIx, which tells no size.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
)


class Launch(NamedTuple):
    rank: int
    size: int | None


def launch() -> Launch | None:
    """Return this process's place, if a launcher says that it is one of several."""
    for names in _LAUNCHERS:
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal():
            count = int(size) if size.isdecimal() else None
            return None if count == 1 else Launch(int(rank), count)
    return None


class Job:
    """A single process. With several, each calls every method, and the first has the host data."""

    size = 1

    def together(self) -> AbstractContextManager[object]:
        """Return a block in which an error on any process is raised on all."""
        return nullcontext()

    def on_first(self, work: Callable[[], T]) -> T | None:
        """Run ``work`` on the first process, and return None on the others. All share its error."""
        return work()

    def gather(self, value: T) -> list[T]:
        return [value]

    def queue(self, wish: str | None) -> Queue:
        if wish is None:
            return current.current_queue()
        return current.queue_of(select_device(wish, "--device"))

    def system(self, host: Any, b: NDArray[Any] | None, dtype: str) -> tuple[Any, Any]:
        """Return the matrix on the device, and ``b``, which defaults to its row sums."""
        from pyocl import sparse

        matrix = sparse.asmatrix(host, dtype=dtype)
        return matrix, matrix @ np.ones(matrix.shape[0], dtype) if b is None else b

    def whole(self, x: Any) -> Any:
        """Return a vector in the first process's host memory."""
        return x.get()

    def end_others(self, error: BaseException, report: Callable[[], None], status: int) -> None:
        """If the others would wait for ever after ``error``, report it and end them all."""
