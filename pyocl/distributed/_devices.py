"""Which device, or part of one, each rank computes on."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from mpi4py import MPI

from pyocl._core.base import retained
from pyocl._core.devices import Device, quirks, select_device, suitable_devices
from pyocl._core.queues import Queue, current
from pyocl._runtime import Stream, stream_for
from pyocl.distributed._base.ranks import Ranks
from pyocl.distributed._cores import allowed_cores, divided_cores, set_affinity
from pyocl.errors import DevicePartitionFailed, InvalidDevicePartitionCount, UnsupportedError


class NodeRank(NamedTuple):
    """A rank's place among those on its node that ask for the same devices."""

    selector: str
    number: int
    allowed: tuple[tuple[int, ...], ...]
    """The cores that each of those ranks may run on."""


_node_ranks: dict[weakref.ref[Ranks], NodeRank] = {}
_queues: dict[NodeRank, Queue] = {}


def queue(comm: MPI.Intracomm | None = None) -> Queue:
    """Return this rank's own queue, on its device or its share of one. Collective."""
    ranks = Ranks.of(comm)
    with ranks.collective():
        return retained(_queue_at(_node_rank(ranks)))


def stream_for_host_data(ranks: Ranks, queue: Queue | None) -> Stream:
    """Return the stream of ``queue=``, or else of `use`, or else this rank's own.

    All ranks call this, whether or not they have host data. It may be called in a collective block.
    """
    node_rank = _node_rank(ranks)
    return stream_for(
        _queue_at(node_rank) if queue is None and current.chosen.get() is None else queue
    )


def _node_rank(ranks: Ranks) -> NodeRank:
    """Collective the first time."""
    if weakref.ref(ranks) not in _node_ranks:
        selector = os.environ.get("PYOCL_DEVICE", "")
        here = (MPI.Get_processor_name(), selector)
        everyone = ranks.allgather((here, allowed_cores()))
        peers = [rank for rank, (there, _) in enumerate(everyone) if there == here]
        node_rank = NodeRank(
            selector, peers.index(ranks.rank), tuple(everyone[rank][1] for rank in peers)
        )
        # A part of a communicator cannot see the other parts, so it keeps the numbers of the whole.
        widest = max(
            [*_queues, *_node_ranks.values(), node_rank], key=lambda each: len(each.allowed)
        )
        _node_ranks[weakref.ref(ranks, _node_ranks.pop)] = widest
    return _node_ranks[weakref.ref(ranks)]


def _queue_at(node_rank: NodeRank) -> Queue:
    if node_rank not in _queues:
        choices = equally_suitable(node_rank.selector)
        device = choices[node_rank.number % len(choices)]
        is_shared_out = device.is_cpu and MPI.COMM_WORLD.Get_size() > 1
        _queues[node_rank] = (
            _cpu_queue(device, node_rank) if is_shared_out else current.queue_of(device)
        )
    return _queues[node_rank]


def equally_suitable(selector: str) -> list[Device]:
    """The device that a single process would take, then the others of its platform and kind."""
    best = select_device(selector)
    if best.is_cpu:
        return [best]
    return [best] + [
        device
        for device in suitable_devices(selector)
        if device != best and device.available and _kind(device) == _kind(best)
    ]


def _kind(device: Device) -> tuple[object, ...]:
    return device.platform, device.is_gpu, device.is_cpu, device.host_unified_memory


def _cpu_queue(device: Device, node_rank: NodeRank) -> Queue:
    allowed = node_rank.allowed[node_rank.number]
    cores, before, units = cpu_share(node_rank.allowed, node_rank.number, device.max_compute_units)
    is_contested = sum(not set(allowed).isdisjoint(other) for other in node_rank.allowed) > 1
    must_bind = is_contested and quirks.of(device.platform).pins_its_threads
    if must_bind:
        set_affinity(cores)  # for the threads that the driver is going to start
    if units < device.max_compute_units:
        with contextlib.suppress(
            UnsupportedError, DevicePartitionFailed, InvalidDevicePartitionCount
        ):
            device = device.partition_by_counts([before, units] if before else [units])[-1]
    made = current.queue_of(device)
    if must_bind:
        set_affinity(cores)  # for those that it has pinned by now
    return made


def cpu_share(
    allowed: Sequence[Sequence[int]], number: int, total: int
) -> tuple[Sequence[int], int, int]:
    """Return a rank's cores, and the first and the count of its units, of a device's ``total``."""
    shares, mine = divided_cores(allowed), allowed[number]
    # A driver may count all cores, or those that the process is bound to, or fewer.
    usable = min(total, len(mine))
    units = [len(share) * usable // len(mine) for share in shares]
    if not all(units[rank] for rank, other in enumerate(allowed) if set(other) & set(mine)):
        return mine, min(min(mine), total - usable), usable
    return shares[number], min(sum(units[:number]), total - units[number]), units[number]
