"""A command's processes under ``mpiexec``."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl import distributed
from pyocl._core.devices import select_device
from pyocl._core.queues import Queue
from pyocl.cli._base import BAD_INPUT, Job, Launch, T, describe
from pyocl.distributed._base import Ranks
from pyocl.errors import Error, InvalidValue
from pyocl.sparse._formats import converted_values


class MpiJob(Job):
    def __init__(self, launch: Launch) -> None:
        self._ranks = ranks = Ranks.of(None)
        self.size = ranks.size
        if ranks.rank != launch.rank or launch.size not in (None, ranks.size):
            raise InvalidValue(
                f"the launcher started {launch.size or 'several'} processes, but mpi4py sees "
                f"{ranks.size}; use the mpiexec of the MPI library that mpi4py loads"
            )

    def together(self) -> AbstractContextManager[object]:
        return self._ranks.collective()

    def on_first(self, work: Callable[[], T]) -> T | None:
        result, problem = None, None
        with self.together():
            try:
                result = work() if self._ranks.rank == 0 else None
            except BAD_INPUT as error:
                problem = describe(error)
            # Raised by all, the message is the one that a single process gives.
            if (problem := self.gather(problem)[0]) is not None:
                raise Error(problem)
        return result

    def gather(self, value: T) -> list[T]:
        return self._ranks.allgather(value)

    def queue(self, wish: str | None) -> Queue:
        if wish is not None:
            with self.together():
                select_device(wish, "--device")
            os.environ["PYOCL_DEVICE"] = wish
        return distributed.queue()

    def system(self, host: Any, b: NDArray[Any] | None, dtype: str) -> tuple[Any, Any]:
        matrix: Any = distributed.scatter(host, dtype=dtype)
        rows = matrix.partition
        if not self.gather(b is not None)[0]:
            return matrix, matrix @ distributed.vector(
                np.ones(rows.counts[self._ranks.rank], dtype)
            )
        b = self.on_first(lambda: converted_values("--rhs", np.asarray(b), np.dtype(dtype)))
        return matrix, distributed.scatter(b, partition=rows)

    def whole(self, x: Any) -> Any:
        return distributed.gather(x)

    def end_others(self, error: BaseException, report: Callable[[], None], status: int) -> None:
        if self.size > 1 and not self._ranks.has_raised(error):
            report()
            self._ranks.public.Abort(status)
