"""Compaction: the elements, or the positions, that a mask selects."""

from __future__ import annotations

import math

import numpy as np

from pyocl._dtypes import c_name, canonical
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import copied, reshaped
from pyocl._engines.scan.scan import prefix_sums
from pyocl._runtime.traits import Traits

# What one load fetches.
FLAGS_AT_ONCE = 16
CPU_TILE = 1 << 16

_INT64 = canonical(np.int64)


def true_positions(mask: View) -> View:
    """Return the positions in C order, as int64, of the elements that are not zero. Waits."""
    return _compact(mask, None)


def compacted(values: View, mask: View) -> View:
    """Return the values, in C order, where the same-shaped ``mask`` is true. Waits."""
    return _compact(mask, reshaped(values, (values.size,)))


def _compact(mask: View, values: View | None) -> View:
    stream, traits = mask.stream, mask.stream.traits
    dtype = _INT64 if values is None else values.dtype
    if not mask.size:
        return View.empty(stream, dtype, (0,))
    if mask.dtype.kind != "b" or not mask.contiguous or mask.offset % FLAGS_AT_ONCE:
        mask = copied(mask, canonical(np.bool_))
    itemsize = 0 if values is None else dtype.itemsize
    kernels = stream.kernels((_compact, itemsize), lambda: _source(traits, itemsize))
    tiles, size = -(-mask.size // _tile(traits)), traits.group_size
    flags = (tiles * size, size, mask.block.address, mask.offset, mask.size)

    ends = View.empty(stream, _INT64, (tiles,))
    kernels["count"](*flags, ends.block.address)
    if tiles > 1:
        ends = prefix_sums(ends, _INT64, inclusive=True)
    count = np.empty(1, _INT64)
    stream.staging.read(ends.block.buffer, count, ends.nbytes - count.nbytes)

    target = View.empty(stream, dtype, (int(count[0]),))
    if target.size:
        source = target if values is None else values
        place = (source.block.address, source.offset, *source.strides)
        kernels["compact"](*flags, ends.block.address, target.block.address, *place)
    return target


def _tile(traits: Traits) -> int:
    """Return the number of elements that a work-group takes."""
    if traits.is_cpu:
        return min(CPU_TILE, traits.max_loop_steps // 2 // FLAGS_AT_ONCE * FLAGS_AT_ONCE)
    return traits.group_size * FLAGS_AT_ONCE


def _source(traits: Traits, itemsize: int) -> str:
    """An ``itemsize`` of 0 gives the kernels that store positions."""
    word = math.gcd(8, itemsize)
    defines = {
        "ON_CPU": int(traits.is_cpu),
        "GROUP_SIZE": traits.group_size,
        "TILE": _tile(traits),
        "WORD": c_name(f"u{word}"),
        "WORDS": itemsize // word,
    }
    return specialise(defines, read_beside(__file__, "compaction.cl"))
