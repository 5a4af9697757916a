"""Which device each rank computes on."""

from __future__ import annotations

from mpi4py import MPI

from pyocl._core import current
from pyocl._core.queue import Queue
from pyocl._runtime.stream import Stream, stream_for
from pyocl.distributed._ranks import Ranks


def queue(comm: MPI.Intracomm | None = None) -> Queue:
    """Return this rank's own queue, on its device or its share of one. Collective."""
    return _own_queue(Ranks.of(comm))._clone()


def stream_for_host_data(ranks: Ranks, queue: Queue | None) -> Stream:
    """Return the stream of ``queue=``, or else of `use`, or else this rank's own.

    All ranks call this, whether or not they have host data. It may be called while agreeing.
    """
    own = _own_queue(ranks)
    return stream_for(own if queue is None and current.chosen.get() is None else queue)


def _own_queue(ranks: Ranks) -> Queue:
    return current.current_queue()
