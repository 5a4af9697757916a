"""The ranks of a communicator: how they wait for each other, fail together and add up."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from pyocl._engines.base import View, real_part
from pyocl._engines.reduce import Reduction
from pyocl.distributed._base.failure import Failure, common_error
from pyocl.errors import ArgumentError, ReleasedError

T = TypeVar("T")

# A wait that has lasted this long is no matter of latency, so it may give up its core.
YIELDING_SECONDS = 2e-3
SLEEP_SECONDS = 1e-4
# MPI moves a long message only while it is being tested, piece by piece.
TESTS_PER_SLEEP = 8
# Before MPI 4, a count is a C int.
LONGEST_MESSAGE = 1 << 30
_ARRAY_TAG = 32767
_RAISED_ON = "_raised_on"

_yield_core: Callable[[], None] = getattr(os, "sched_yield", lambda: time.sleep(0))
_abandoned: list[Sequence[MPI.Request]] = []
"""Requests whose wait was interrupted. They hold memory that MPI may still write to."""


class Ranks:
    """The library's side of one of the user's communicators."""

    def __init__(self, public: MPI.Intracomm) -> None:
        self.public = public
        self.rank, self.size = public.Get_rank(), public.Get_size()
        self.open_blocks = 0
        """How many of the solvers' ``collective`` blocks are open."""
        self.deferred_error: Exception | None = None
        """What a user's operator raised on this rank since the last such block ended."""
        self._comm, duplicated = public.Idup()
        self.wait([duplicated])

    @staticmethod
    def of(comm: object) -> Ranks:
        """Return the ranks of ``comm``, or of the world for None. Collective the first time."""
        if isinstance(comm, Ranks):
            return comm
        if not MPI.Is_initialized() or MPI.Is_finalized():
            raise ReleasedError("MPI is not running; call this between MPI.Init and MPI.Finalize")
        comm = MPI.COMM_WORLD if comm is None else comm
        if isinstance(comm, MPI.Comm) and comm == MPI.COMM_NULL:
            raise ArgumentError(
                "'comm' is MPI.COMM_NULL: it was freed, or this rank is not one of its members"
            )
        if not isinstance(comm, MPI.Intracomm):
            raise ArgumentError(
                "'comm' must be an mpi4py intracommunicator such as MPI.COMM_WORLD, "
                f"not {type(comm).__name__}"
            )
        ranks: Any = comm.Get_attr(_attribute())
        if ranks is None:
            comm.Set_attr(_attribute(), ranks := Ranks(comm))
        found: Ranks = ranks
        return found

    @property
    def comm(self) -> MPI.Intracomm:
        """A private duplicate, on which no message can meet one of the user's."""
        self._check_alive()
        return self._comm

    @property
    def others(self) -> list[int]:
        return [rank for rank in range(self.size) if rank != self.rank]

    def _check_alive(self) -> None:
        """A single rank sends nothing, but must refuse what several would."""
        if not self._comm or MPI.Is_finalized():
            raise ReleasedError(
                "the communicator of this distributed object is gone; "
                "call comm.Free() or MPI.Finalize() after the object's last use"
            )

    def has_raised(self, error: BaseException) -> bool:
        """Whether all these ranks are raising ``error`` together."""
        return vars(error).get(_RAISED_ON) == id(self)

    def wait(self, requests: Sequence[MPI.Request]) -> None:
        """Wait without holding on to a core that another rank, or a kernel, could use."""
        done = MPI.Request.Testall
        try:
            sleep_from = time.perf_counter() + YIELDING_SECONDS
            while not done(requests):
                if time.perf_counter() < sleep_from:
                    _yield_core()
                elif not any(done(requests) for _ in range(TESTS_PER_SLEEP)):
                    time.sleep(SLEEP_SECONDS)
        except BaseException:
            _abandoned.append(requests)
            raise

    @contextmanager
    def collective(self) -> Iterator[None]:
        """Raise on every rank if the block raises on any. Collective.

        The block may hold another, or call `allgather`, but must not communicate in another way.
        """
        self._check_alive()
        try:
            yield
        except Exception as error:
            if self.size > 1 and not self.has_raised(error):
                self._exchange(pickle.dumps(Failure.of(error)), error)
            raise
        if self.size > 1:
            self._exchange(b"")

    def allgather(self, value: T) -> list[T]:
        """Return every rank's small ``value``. Collective."""
        if self.size == 1:
            self._check_alive()
            return [value]
        return [pickle.loads(each) for each in self._exchange(pickle.dumps(value))]

    def _exchange(self, message: bytes, error: Exception | None = None) -> list[bytes]:
        """Gather messages, unless one reports an error, which a negative length announces."""
        mine = np.array([len(message) if error is None else -len(message)], np.int64)
        lengths = np.empty(self.size, np.int64)
        self.wait([self.comm.Iallgather(mine, lengths)])
        if not lengths.any():
            return [b""] * self.size
        counts = np.abs(lengths).tolist()
        joined = bytearray(sum(counts))
        self.wait([self.comm.Iallgatherv(message, (joined, counts, MPI.BYTE))])
        messages = [bytes(joined[a:b]) for a, b in pairwise(accumulate(counts, initial=0))]
        if failed := np.flatnonzero(lengths < 0).tolist():
            common = common_error({k: pickle.loads(messages[k]) for k in failed}, self.size)
            vars(common)[_RAISED_ON] = id(self)
            raise common from error
        return messages

    def send(self, array: NDArray[Any], to: int) -> list[MPI.Request]:
        """Start sending a contiguous host array of any length."""
        return [self.comm.Isend(piece, to, _ARRAY_TAG) for piece in _pieces(array)]

    def receive(self, array: NDArray[Any], source: int) -> list[MPI.Request]:
        """Start filling a contiguous host array with what ``source`` sends."""
        return [self.comm.Irecv(piece, source, _ARRAY_TAG) for piece in _pieces(array)]

    def bind(self, reduction: Reduction, *operands: Any) -> Callable[[], None]:
        """Return a collective function that runs a reduction over all ranks' operands.

        Binding does not communicate. The function waits for this rank's totals, takes one
        collective, and enqueues the reduction's ``finish`` on the same bits everywhere.
        """
        return reduction.bind(*operands, all_reduce=self.all_reduce if self.size > 1 else None)

    def all_reduce(self, values: View, ufunc: str = "add") -> None:
        """Replace contiguous numbers by their sums, or extremes, over the ranks. Collective."""
        if self.size > 1 and values.size:
            stream, buffer = values.stream, values.block.buffer
            mine = stream.staging.fetch(buffer, values.offset, values.nbytes)
            part = real_part(values.dtype)
            operation = {"add": MPI.SUM, "minimum": MPI.MIN, "maximum": MPI.MAX}[ufunc]
            self.wait([self.comm.Iallreduce(MPI.IN_PLACE, mine.view(part), operation)])
            stream.queue.write(buffer, mine, offset=values.offset, blocking=False)


@cache
def _attribute() -> int:
    """The key under which a communicator holds its `Ranks`."""

    # MPI calls this inside the user's own `Free`, which is collective.
    def free_duplicate(comm: MPI.Comm, key: int, ranks: Ranks) -> None:
        if comm not in (MPI.COMM_WORLD, MPI.COMM_SELF):
            ranks._comm.Free()

    return MPI.Comm.Create_keyval(delete_fn=free_duplicate)


def _pieces(array: NDArray[Any]) -> list[NDArray[np.uint8]]:
    data = array.reshape(-1).view(np.uint8)
    return [data[at : at + LONGEST_MESSAGE] for at in range(0, data.size, LONGEST_MESSAGE)]
