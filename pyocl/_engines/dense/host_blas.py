"""Large matrix products on a CPU, through NumPy's BLAS."""

from __future__ import annotations

import numpy as np

from pyocl._engines.base import View, on_host
from pyocl._engines.elementwise import copied

# BLAS is about a quarter faster than the kernel, but after a call its threads spin for tens of
# milliseconds, on the cores that the next kernels need. So a product has to take about as long:
# this many multiplications of float32 for each core.
WORK_PER_UNIT = 1 << 29
# With a shorter side, memory is the limit, and the kernel shares the work out better.
SHORTEST_SIDE = 128
_COSTS = {"f": 1, "d": 2, "F": 4, "D": 8}


def suits_blas(a: View, b: View) -> bool:
    """Whether `multiply_by_blas` can take these stacks, and is the fastest way to."""
    traits, sides = a.stream.traits, (*a.shape[-2:], b.shape[-1])
    work = sides[0] * sides[1] * sides[2] * _COSTS.get(a.dtype.char, 0)
    is_large = work >= WORK_PER_UNIT * traits.compute_units and min(sides) >= SHORTEST_SIDE
    return is_large and traits.uses_host_libraries


def multiply_by_blas(target: View, a: View, b: View) -> None:
    """Store ``a @ b`` in a contiguous target."""
    on_host(np.matmul, [_for_blas(a), _for_blas(b)], [target])


def _for_blas(x: View) -> View:
    """Return matrices of dense rows or columns. For any others, NumPy may use a plain loop."""
    (rows, columns), (down, across), size = x.shape[-2:], x.strides[-2:], x.dtype.itemsize
    suits = (across == size and down >= columns * size) or (down == size and across >= rows * size)
    return x if suits else copied(x)
