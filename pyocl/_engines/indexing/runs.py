"""Expanding runs, given by their ends, into one number for each place."""

from __future__ import annotations

from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import View

# Places that share one full search. A GPU's stores are coalesced only if they are few.
CPU_PLACES = 256
GPU_PLACES = 4


def run_numbers(ends: View, count: int) -> View:
    """Return the run that holds each of ``count`` places, from a new int64 array of their ends."""
    stream, group = ends.stream, ends.stream.traits.group_size
    places = CPU_PLACES if stream.traits.is_cpu else GPU_PLACES
    numbers = View.empty(stream, ends.dtype, (count,))
    if count:
        launch = stream.kernels(
            __name__, lambda: specialise({"PLACES": places}, read_beside(__file__, "runs.cl"))
        )["run_numbers"]
        items = -(-count // (places * group)) * group
        launch(items, group, ends.block.address, ends.size, numbers.block.address, count)
    return numbers
