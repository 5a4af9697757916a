"""From positions to the runs that they lie in: runs with given ends, or those of an axis."""

from __future__ import annotations

from pyocl._engines.base import (
    INT64,
    Expression,
    KernelSpec,
    View,
    element,
    formula,
    scalar,
)
from pyocl._engines.elementwise import evaluated

# Places that share one full search. A GPU's stores are coalesced only if they are few.
CPU_PLACES = 256
GPU_PLACES = 4
RUNS = KernelSpec(__file__, "runs.cl", constants=["PLACES"])
# Division in 32 bits is several times faster.
_INDEX = formula(
    "(at | period | side) >> 32 ? at / period % side : (uint)at / (uint)period % (uint)side",
    INT64,
    at=element(0, INT64),
    period=scalar(1, INT64),
    side=scalar(2, INT64),
)


def run_numbers(ends: View, count: int) -> View:
    """Return the run that holds each of ``count`` places, from a new int64 array of their ends."""
    places = CPU_PLACES if ends.stream.traits.is_cpu else GPU_PLACES
    numbers = View.empty(ends.stream, ends.dtype, (count,))
    if count:
        kernel = RUNS.on(ends.stream, PLACES=places)["run_numbers"]
        kernel(ends, ends.size, numbers, count, items=-(-count // places))
    return numbers


def unravelled(positions: View, period: int, side: int, target: View | None = None) -> View:
    """Return ``positions // period % side``, in ``target`` if that is given."""
    operands = (positions, period, side)
    return evaluated(Expression(_INDEX, operands, positions.shape, positions.stream), target)
