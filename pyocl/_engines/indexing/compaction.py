"""Compaction and its reverse: the elements, or the positions, that a mask selects."""

from __future__ import annotations

import math

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import BOOL, INT64, Kernels, KernelSpec, View, planned
from pyocl._engines.elementwise import copied
from pyocl._engines.indexing.facts import facts_of, note_indices
from pyocl._engines.scan import prefix_sums
from pyocl._runtime import Stream

# What one load fetches.
FLAGS_AT_ONCE = 16
CPU_TILE = 1 << 15
# Each length of a row has its own kernel. Longer rows are worth a pass that finds their positions.
MAX_ROW_WORDS = 8
COMPACTION = KernelSpec(
    __file__, "compaction.cl", constants=("CPU_TILE", "WORD", "WORDS"), on_demand=["expand"]
)
_WORDS = {size: canonical(f"u{size}") for size in (1, 2, 4, 8)}


def true_positions(mask: View) -> View:
    """Return the positions in C order, as int64, of the elements that are not zero. May wait."""
    if not mask.size:
        return View.empty(mask.stream, INT64, (0,))
    return note_indices(Trues(mask, None).compacted(), mask.size, is_unique=True)


def is_aligned_mask(mask: View) -> bool:
    """Whether the kernels can read it as it is."""
    return mask.dtype.kind == "b" and mask.contiguous and not mask.offset % FLAGS_AT_ONCE


def compact(rows: View | None, flags: View, ends: View, count: int) -> View:
    """Return the rows, or without any the positions, that a counted and aligned mask selects."""
    dtype, row, stride = (rows.dtype, rows.shape[1:], rows.strides[0]) if rows else (INT64, (), 0)
    target = View.empty(flags.stream, dtype, (count, *row))
    if count:
        launch = _kernels(flags.stream, *_words_in(rows))["compact"]
        launch(flags, flags.size, ends, target, rows, stride, groups=ends.size)
    return target


def masked_rows(values: View, mask: View) -> View | None:
    """Return the values with one axis in place of the mask's, if `Trues` can take them."""
    rows = values.reshaped((mask.size, *values.shape[len(mask.shape) :])) if values.size else None
    if rows is None or len(rows.shape) == 1:
        return rows
    is_dense = rows.rearranged(rows.shape[1:], rows.strides[1:], 0).contiguous
    return rows if is_dense and _words_in(rows)[1] <= MAX_ROW_WORDS else None


class Trues:
    """A mask that has been counted, for `masked_rows` or, without any, for its positions.

    Making one waits, unless the mask is unchanged since it was last counted.
    """

    def __init__(self, mask: View, rows: View | None) -> None:
        stream = mask.stream
        words = _words_in(rows)
        self._rows, self._kernels = rows, _kernels(stream, *words)
        facts, tile = facts_of(mask), _tile(stream, self._kernels)
        self._flags = mask if is_aligned_mask(mask) else copied(mask, BOOL)
        if tile not in facts.trues:
            ends, count = _tile_ends(self._flags, *words), np.empty(1, INT64)
            stream.staging.read(ends.block.buffer_to_read, count, ends.nbytes - count.nbytes)
            facts.trues[tile] = ends, count.item()
        self.ends, self.count = facts.trues[tile]

    def compacted(self) -> View:
        """Return the rows, or the positions, whose element of the mask is true."""
        return compact(self._rows, self._flags, self.ends, self.count)

    def expand(self, source: View) -> None:
        """Store in those rows what has the shape and dtype of `compacted`. It may overlap them."""
        rows, flags, ends = self._rows, self._flags, self.ends
        if not (rows and self.count):
            return
        if flags.may_overlap(rows):
            flags = copied(flags)
        if not source.contiguous or source.may_overlap(rows):
            source = copied(source)
        launch = self._kernels["expand"]
        launch(flags, flags.size, ends, source, rows, rows.strides[0], groups=ends.size)


def _words_in(rows: View | None) -> tuple[DType, int]:
    if rows is None:  # with no words to an element, the kernels store positions
        return _WORDS[8], 0
    itemsize = rows.dtype.itemsize
    size = math.gcd(8, itemsize)
    return _WORDS[size], rows.size // rows.shape[0] * itemsize // size


@planned
def _tile_ends(flags: View, word: DType, words: int) -> View:
    stream = flags.stream
    kernels = _kernels(stream, word, words)
    counts = View.empty(stream, INT64, (-(-flags.size // _tile(stream, kernels)),))
    kernels["count"](flags, flags.size, counts, groups=counts.size)
    return prefix_sums(counts, INT64, inclusive=True) if counts.size > 1 else counts


def _tile(stream: Stream, kernels: Kernels) -> int:
    return _cpu_tile(stream) if stream.traits.is_cpu else kernels.group_size * FLAGS_AT_ONCE


def _cpu_tile(stream: Stream) -> int:
    return min(CPU_TILE, stream.traits.max_loop_steps // 2 // FLAGS_AT_ONCE * FLAGS_AT_ONCE)


def _kernels(stream: Stream, word: DType, words: int) -> Kernels:
    return COMPACTION.on(stream, CPU_TILE=_cpu_tile(stream), WORD=word, WORDS=words)
