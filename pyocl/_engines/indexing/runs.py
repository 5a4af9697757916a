"""Expanding runs, given by their ends, into one number for each place."""

from __future__ import annotations

from pyocl._engines.base import KernelSpec, View

# Places that share one full search. A GPU's stores are coalesced only if they are few.
CPU_PLACES = 256
GPU_PLACES = 4
RUNS = KernelSpec(__file__, "runs.cl", constants=["PLACES"])


def run_numbers(ends: View, count: int) -> View:
    """Return the run that holds each of ``count`` places, from a new int64 array of their ends."""
    places = CPU_PLACES if ends.stream.traits.is_cpu else GPU_PLACES
    numbers = View.empty(ends.stream, ends.dtype, (count,))
    if count:
        kernel = RUNS.on(ends.stream, PLACES=places)["run_numbers"]
        kernel(ends, ends.size, numbers, count, items=-(-count // places))
    return numbers
