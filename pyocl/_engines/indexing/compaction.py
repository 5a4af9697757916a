"""Compaction: the elements, or the positions, that a mask selects."""

from __future__ import annotations

import math

import numpy as np

from pyocl._dtypes import canonical
from pyocl._engines.base import BOOL, INT64, KernelSpec, View
from pyocl._engines.elementwise import copied, reshaped
from pyocl._engines.scan import prefix_sums

# What one load fetches.
FLAGS_AT_ONCE = 16
CPU_TILE = 1 << 16
COMPACTION = KernelSpec(__file__, "compaction.cl", constants=("CPU_TILE", "WORD", "WORDS"))


def true_positions(mask: View) -> View:
    """Return the positions in C order, as int64, of the elements that are not zero. Waits."""
    return _compact(mask, None)


def compacted(values: View, mask: View) -> View:
    """Return the values, in C order, where the same-shaped ``mask`` is true. Waits."""
    return _compact(mask, reshaped(values, (values.size,)))


def _compact(mask: View, values: View | None) -> View:
    stream, traits = mask.stream, mask.stream.traits
    dtype = INT64 if values is None else values.dtype
    if not mask.size:
        return View.empty(stream, dtype, (0,))
    if mask.dtype.kind != "b" or not mask.contiguous or mask.offset % FLAGS_AT_ONCE:
        mask = copied(mask, BOOL)
    tile = min(CPU_TILE, traits.max_loop_steps // 2 // FLAGS_AT_ONCE * FLAGS_AT_ONCE)
    # With no words to an element, the kernels store positions.
    word = canonical(f"u{math.gcd(8, dtype.itemsize)}")
    words = 0 if values is None else dtype.itemsize // word.itemsize
    kernels = COMPACTION.on(stream, CPU_TILE=tile, WORD=word, WORDS=words)
    tiles = -(-mask.size // (tile if traits.is_cpu else kernels.group_size * FLAGS_AT_ONCE))

    ends = View.empty(stream, INT64, (tiles,))
    kernels["count"](mask, mask.size, ends, groups=tiles)
    if tiles > 1:
        ends = prefix_sums(ends, INT64, inclusive=True)
    count = np.empty(1, INT64)
    stream.staging.read(ends.block.buffer, count, ends.nbytes - count.nbytes)

    target = View.empty(stream, dtype, (int(count[0]),))
    if target.size:
        stride = values.strides[0] if values else 0
        kernels["compact"](mask, mask.size, ends, target, values, stride, groups=tiles)
    return target
