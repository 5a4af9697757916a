"""Which device, or part of one, each rank computes on."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from mpi4py import MPI

from pyocl._core.base.handle import retained
from pyocl._core.devices import quirks
from pyocl._core.devices.device import Device
from pyocl._core.queues import current
from pyocl._core.queues.queue import Queue
from pyocl._runtime.stream import Stream, stream_for
from pyocl.distributed._cores import allowed_cores, confine, dealt
from pyocl.distributed._ranks import Ranks
from pyocl.errors import DevicePartitionFailed, InvalidDevicePartitionCount, UnsupportedError


class Seat(NamedTuple):
    """A rank's place among those on its node that ask for the same devices."""

    wish: str
    number: int
    allowed: tuple[tuple[int, ...], ...]
    """The cores that each of those ranks may run on."""


_seats: dict[weakref.ref[Ranks], Seat] = {}
_queues: dict[Seat, Queue] = {}


def queue(comm: MPI.Intracomm | None = None) -> Queue:
    """Return this rank's own queue, on its device or its share of one. Collective."""
    ranks = Ranks.of(comm)
    with ranks.collective():
        return retained(_queue_at(_seat(ranks)))


def stream_for_host_data(ranks: Ranks, queue: Queue | None) -> Stream:
    """Return the stream of ``queue=``, or else of `use`, or else this rank's own.

    All ranks call this, whether or not they have host data. It may be called while agreeing.
    """
    seat = _seat(ranks)
    return stream_for(_queue_at(seat) if queue is None and current.chosen.get() is None else queue)


def _seat(ranks: Ranks) -> Seat:
    """Collective the first time."""
    if weakref.ref(ranks) not in _seats:
        wish = os.environ.get("PYOCL_DEVICE", "")
        here = (MPI.Get_processor_name(), wish)
        everyone = ranks.allgather((here, allowed_cores()))
        mates = [rank for rank, (there, _) in enumerate(everyone) if there == here]
        seat = Seat(wish, mates.index(ranks.rank), tuple(everyone[rank][1] for rank in mates))
        # A part of a communicator cannot see the other parts, so it keeps the seats of the whole.
        widest = max([*_queues, *_seats.values(), seat], key=lambda each: len(each.allowed))
        _seats[weakref.ref(ranks, _seats.pop)] = widest
    return _seats[weakref.ref(ranks)]


def _queue_at(seat: Seat) -> Queue:
    if seat not in _queues:
        choices = equally_suitable(seat.wish)
        device = choices[seat.number % len(choices)]
        is_shared_out = device.is_cpu and MPI.COMM_WORLD.Get_size() > 1
        _queues[seat] = _cpu_queue(device, seat) if is_shared_out else current.queue_of(device)
    return _queues[seat]


def equally_suitable(wish: str) -> list[Device]:
    """The device that a single process would take, then the others of its platform and kind."""
    best = current.select_device(wish)
    if best.is_cpu:
        return [best]
    return [best] + [
        device
        for device in current.suitable_devices(wish)
        if device != best and device.available and _kind(device) == _kind(best)
    ]


def _kind(device: Device) -> tuple[object, ...]:
    return device.platform, device.is_gpu, device.is_cpu, device.host_unified_memory


def _cpu_queue(device: Device, seat: Seat) -> Queue:
    allowed = seat.allowed[seat.number]
    cores, before, units = cpu_share(seat.allowed, seat.number, device.max_compute_units)
    is_contested = sum(not set(allowed).isdisjoint(other) for other in seat.allowed) > 1
    must_bind = is_contested and quirks.of(device.platform).pins_its_threads
    if must_bind:
        confine(cores)  # for the threads that the driver is going to start
    if units < device.max_compute_units:
        with contextlib.suppress(
            UnsupportedError, DevicePartitionFailed, InvalidDevicePartitionCount
        ):
            device = device.partition_by_counts([before, units] if before else [units])[-1]
    made = current.queue_of(device)
    if must_bind:
        confine(cores)  # for those that it has pinned by now
    return made


def cpu_share(
    allowed: Sequence[Sequence[int]], number: int, total: int
) -> tuple[Sequence[int], int, int]:
    """Return a rank's cores, and the first and the count of its units, of a device's ``total``."""
    shares, mine = dealt(allowed), allowed[number]
    # A driver may count all cores, or those that the process is bound to, or fewer.
    usable = min(total, len(mine))
    units = [len(share) * usable // len(mine) for share in shares]
    if not all(units[rank] for rank, other in enumerate(allowed) if set(other) & set(mine)):
        return mine, min(min(mine), total - usable), usable
    return shares[number], min(sum(units[:number]), total - units[number]), units[number]
