"""The exchange of a vector's boundary values with the ranks whose rows refer to them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._core.memory import pinned_bytes
from pyocl._core.queues import Event
from pyocl._dtypes import DType
from pyocl._engines.base import KernelSpec, View
from pyocl._runtime import Stream
from pyocl.array._base import from_host, view_of
from pyocl.distributed._base.ranks import Ranks
from pyocl.solvers._base import Step

# Products are collective and messages do not overtake, so all matrices can share one tag.
TAG = 7
HALO = KernelSpec(__file__, "halo.cl", constants=("ELEMENT",), wide=True)
Counts = dict[int, int]
"""Numbers of values by rank, in the order of the ranks and without zeros."""


class Plan(NamedTuple):
    """Who sends what to whom, as seen from one rank."""

    sent: Counts
    received: Counts
    places: NDArray[np.int64]
    """The positions, in this rank's part, of all the values that it sends."""


def planned(ranks: Ranks, offsets: NDArray[np.int64], needed: NDArray[np.int64]) -> Plan:
    """Tell the owners which global columns, ascending, this rank needs. Collective.

    Rank ``r`` owns the columns from ``offsets[r]`` to ``offsets[r + 1]``.
    """
    if ranks.size == 1:
        return Plan({}, {}, needed)
    wanted = np.diff(np.searchsorted(needed, offsets)).astype(np.int64)
    offered = np.empty_like(wanted)
    ranks.wait([ranks.comm.Ialltoall(wanted, offered)])
    sent, received = (
        {int(rank): int(counts[rank]) for rank in np.flatnonzero(counts)}
        for counts in (offered, wanted)
    )
    with ranks.collective():
        places = np.empty(offered.sum(), np.int64)
    _exchange(ranks, _pieces(needed, received), _pieces(places, sent))
    places -= offsets[ranks.rank]
    return Plan(sent, received, places)


class Halo:
    """A plan on the device, with the rows that its values go to."""

    def __init__(self, ranks: Ranks, stream: Stream, plan: Plan, rows: NDArray[np.int64]) -> None:
        self.ranks, self.stream = ranks, stream
        self.sent, self.received = plan.sent, plan.received
        self.places, self.rows = (view_of(from_host(each, stream)) for each in (plan.places, rows))
        self._channels: dict[DType, Channel] = {}

    def channel(self, dtype: DType) -> Channel | None:
        """Return the buffers for vectors of ``dtype``, or None on a rank without neighbours."""
        if dtype not in self._channels and (self.sent or self.received):
            self._channels[dtype] = Channel(self, dtype)
        return self._channels.get(dtype)


class Channel:
    """The buffers of an exchange, which one product after another uses."""

    def __init__(self, halo: Halo, dtype: DType) -> None:
        stream = self._stream = halo.stream
        self._ranks, self._places, self._rows = halo.ranks, halo.places, halo.rows
        leaving, arriving = halo.places.size, sum(halo.received.values())
        self._packed = View.empty(stream, dtype, (leaving,))
        self.ghosts = View.empty(stream, dtype, (arriving,))
        """The values of other ranks, in the order of their columns."""
        self.sums = View.empty(stream, dtype, halo.rows.shape)
        """What those add to each boundary row."""
        host = _host_array(stream, dtype, leaving + arriving)
        self._send_buffer, self._receive_buffer = host[:leaving], host[leaving:]
        self._sends = _pieces(self._send_buffer, halo.sent)
        self._receives = _pieces(self._receive_buffer, halo.received)
        self._last_transfer: Event | None = None
        self._kernels = HALO.on(stream, name="matmul", ELEMENT=dtype)

    def bind(self, x: View, out: View, own: Step, remote: Step) -> Step:
        """Return a whole product. ``own`` needs only ``x``; ``remote`` turns `ghosts` into `sums`.

        ``x`` and ``out`` are contiguous.
        """
        queue, packed, ghosts = self._stream.queue, self._packed, self.ghosts
        pack, add, rows = self._kernels["pack"], self._kernels["add_to_rows"], self._rows

        def product() -> None:
            if packed.size:
                pack(packed.size, self._places, x, packed, items=packed.size)
                self._last_transfer = queue.read(
                    packed.block.buffer, self._send_buffer, blocking=False
                )
            own()
            queue.flush()
            # The queue is in order: after this the send buffer is full, and the other free again.
            if self._last_transfer is not None:
                self._last_transfer.wait()
            _exchange(self._ranks, self._sends, self._receives)
            if ghosts.size:
                self._last_transfer = queue.write(
                    ghosts.block.buffer, self._receive_buffer, blocking=False
                )
                remote()
                add(rows.size, rows, self.sums, out, items=rows.size)

        return product


def _host_array(stream: Stream, dtype: DType, length: int) -> NDArray[Any]:
    if stream.traits.is_cpu:
        return np.empty(length, dtype)
    # A GPU's driver blocks on pageable memory, which would undo the overlap.
    return pinned_bytes(stream.queue, length * dtype.itemsize).view(dtype)


def _pieces(values: NDArray[Any], counts: Counts) -> dict[int, NDArray[Any]]:
    ends = np.cumsum(list(counts.values()))
    return {rank: values[end - counts[rank] : end] for rank, end in zip(counts, ends, strict=True)}


def _exchange(
    ranks: Ranks, sends: dict[int, NDArray[Any]], receives: dict[int, NDArray[Any]]
) -> None:
    requests = [ranks.comm.Irecv(piece, rank, TAG) for rank, piece in receives.items()]
    requests += [ranks.comm.Isend(piece, rank, TAG) for rank, piece in sends.items()]
    ranks.wait(requests)
