"""Reading and writing elements at positions that another array gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK,
    INT64,
    KernelSpec,
    Shape,
    View,
    defines,
    planned,
    sizes,
)
from pyocl._engines.elementwise import copied, fill
from pyocl._runtime import Stream, Traits

WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "ulong2"}
# Loads that a GPU work-item has in flight together.
GPU_ITEMS = 4
# One core that stores in order beats several that first find repeated positions with atomics,
# unless each position stands for this many bytes.
CPU_PARALLEL_ROW_BYTES = 256
# A claim is one position's request for a place. Each has a 32-bit number and up to 17 bytes.
MAX_CLAIMS = 1 << 26
# A bit for each place finds repeats, unless clearing the bits takes longer than the claims.
MAX_BITS_PER_INDEX, FEW_BITS = 128, 1 << 25
_OUTSIDE, _REPEATS = 1, 2
_UINT = np.dtype("uint32")


class Positions(NamedTuple):
    """Integers that choose among ``extent`` places, ``step`` bytes apart. Negative ones wrap."""

    view: View
    extent: int
    step: int


class Flag:
    """A word on the device that kernels set when they meet an integer out of range."""

    def __init__(self, stream: Stream) -> None:
        try:
            block = stream.clear_flags.pop()
        except IndexError:
            block = _zeros(stream, 4).block
            block.disown()
        self.word = View(stream, block, _UINT, ())

    def is_set(self) -> bool:
        """Wait for the kernels, and say if any has set it. This is the flag's last use."""
        if _first_word(self.word):
            return True
        # Clearing a word costs the host more than a gather's own launch.
        self.word.stream.clear_flags.append(self.word.block)
        return False


def gathered(values: View, positions: View) -> View:
    """Return ``values[positions]`` for 1-d ``values``, and positions known to be in range."""
    table = values.rearranged(positions.shape, (0,) * len(positions.shape), values.offset)
    return gather(table, Positions(as_positions(positions), values.size, values.strides[0]))


def as_positions(view: View) -> View:
    """Return integers in a dtype that the kernels read. uint64 wraps, as it does in NumPy."""
    is_read = view.dtype.itemsize == 8 or (view.dtype.itemsize, view.dtype.kind) == (4, "i")
    return view if is_read else copied(view, INT64)


def gather(table: View, positions: Positions, error: View | None = None) -> View:
    """Return the elements of ``table``, each moved by its position. The shapes are the same.

    Unless there are no elements, the extent is not 0. ``error`` is the word of a `Flag`.
    """
    result = View.empty(table.stream, table.dtype, table.shape)
    if result.size:
        leading = (table, result, error)
        _launch("gather", _moving(table, positions, result), positions, leading)
    return result


def scatter(table: View, positions: Positions, values: View, *, is_unique: bool = False) -> None:
    """Store ``values`` where `gather` would read. Of those with one place, the last in C order.

    The shapes and dtypes are the same, and nothing overlaps the table.
    """
    if not table.size:
        return
    stream, view = table.stream, positions.view
    # Along the other axes, places differ whatever the positions are.
    colliding = [
        axis
        for axis, length in enumerate(table.shape)
        if length > 1 and (view.strides[axis] or not table.strides[axis])
    ]
    claims = math.prod(table.shape[axis] for axis in colliding)
    walk, in_order = _moving(table, positions, values), False
    if is_unique or not any(values.strides[axis] for axis in colliding):
        pass
    elif stream.traits.is_cpu and (
        table.nbytes < claims * CPU_PARALLEL_ROW_BYTES or table.size < CPU_MIN_CHUNK
    ):
        in_order = True
    elif claims > MAX_CLAIMS:
        halves = (_halves(each, colliding[0]) for each in (table, view, values))
        for part, where, what in zip(*halves, strict=True):
            scatter(part, positions._replace(view=where), what)
        return
    else:
        _scatter_last(table, positions, values, colliding, walk)
        return
    _launch("scatter", walk, positions, (table, values, None), in_order=in_order)


def check_range(integers: View, low: int, high: int, error: View) -> None:
    """Set ``error`` unless all of some `as_positions` are from ``low`` to ``high``."""
    if integers.size:
        walk = _walk(integers.shape, None, integers.strides, None, None)
        _launch("check", walk, Positions(integers, 0, 0), (error, low, high))


def can_find_repeats(indices: View, extent: int) -> bool:
    """Whether `inspect_indices` costs less than what it may save `scatter`."""
    is_compact = extent <= max(FEW_BITS, MAX_BITS_PER_INDEX * indices.size)
    return is_compact and not indices.stream.traits.is_cpu


def inspect_indices(indices: View, extent: int) -> tuple[bool, bool]:
    """Wait, and say if all are in range, and if none is negative or repeats. There are some."""
    found = _first_word(_find_repeats(indices, extent))
    return not found & _OUTSIDE, not found


@planned
def _find_repeats(indices: View, extent: int) -> View:
    word_bits = (max(extent - 1, 0) // 32).bit_length()
    found, view = _zeros(indices.stream, 4 + (4 << word_bits)), as_positions(indices)
    walk = _walk(view.shape, None, view.strides, None, None)
    _launch("find_repeats", walk, Positions(view, extent, 0), (found, word_bits))
    return found


def combined_positions(
    each_axis: Sequence[Positions], shape: Shape, error: View | None
) -> tuple[Positions, int]:
    """Return the sum of several positions, broadcast to ``shape``, and the bytes to add to it."""
    stream = each_axis[0].view.stream
    unit = math.gcd(*(each.step for each in each_axis)) or 1
    reaches = [(each.extent - 1) * each.step // unit for each in each_axis]
    start = -sum(reach for reach in reaches if reach < 0)
    total = View.empty(stream, INT64, shape)
    for number, (view, extent, step) in enumerate(each_axis):
        repeated = view.broadcast(shape)
        walk = _walk(shape, None, repeated.strides, total.strides, None)
        leading = (total, start, number == 0, error)
        _launch("combine", walk, Positions(repeated, extent, step // unit), leading)
    return Positions(total, sum(map(abs, reaches)) + 1, unit), -start * unit


def _scatter_last(
    table: View, positions: Positions, values: View, colliding: list[int], moving: _Walk
) -> None:
    """Find the last claim to each place, and store only those."""
    stream, (view, extent, step) = table.stream, positions
    shape = tuple(n if axis in colliding else 1 for axis, n in enumerate(table.shape))
    unit = math.gcd(step, *(table.strides[axis] for axis in colliding)) or 1
    strides = tuple(stride // unit for stride in table.strides)
    reaches = [(n - 1) * s for n, s in zip((*shape, extent), (*strides, step // unit), strict=True)]
    claims, slots, hash_bits = math.prod(shape), sum(map(abs, reaches)) + 1, 0
    if slots > 4 * claims:
        hash_bits = claims.bit_length() + 1
        slots = 1 << hash_bits
    # A GPU reads scattered words much faster than it writes them.
    is_by_slot = moving.size == table.size == claims and not (hash_bits or stream.traits.is_cpu)
    # Otherwise a byte for each claim says if a later one overrides it.
    skip_bytes = 0 if is_by_slot else -(-claims // 128) * 128
    zeros = _zeros(stream, skip_bytes + 4 * slots)
    owners = zeros.rearranged((slots,), zeros.strides, skip_bytes)
    numbering = tuple(math.prod(shape[axis + 1 :]) * (n > 1) for axis, n in enumerate(shape))
    lowest = -sum(reach for reach in reaches if reach < 0)
    walk = _walk(shape, strides, view.strides, None, numbering)
    leading = (owners, hash_bits, None if is_by_slot else zeros, lowest)
    _launch("claim", walk, Positions(view, extent, step // unit), leading)
    if is_by_slot:
        first = table.rearranged((), (), table.offset - lowest * unit)
        walk = moving._replace(size=slots)
        _launch("store_claimed", walk, positions, (first, unit, values, owners))
    else:
        walk = _moving(table, positions, values, numbering)
        _launch("scatter", walk, positions, (table, values, zeros))


def _halves(view: View, axis: int) -> list[View]:
    before, length, after = view.shape[:axis], view.shape[axis], view.shape[axis + 1 :]
    return [
        view.rearranged((*before, n, *after), view.strides, view.offset + at * view.strides[axis])
        for at, n in ((0, length // 2), (length // 2, length - length // 2))
    ]


def _zeros(stream: Stream, nbytes: int) -> View:
    words = View.empty(stream, _UINT, (-(-nbytes // 4),))
    fill(words, np.zeros((), _UINT))
    return words


def _first_word(words: View) -> int:
    found = np.empty(1, _UINT)
    words.stream.staging.read(words.block.buffer_to_read, found, 0)
    return int(found.item())


class _Walk(NamedTuple):
    size: int
    rank: int
    word: int
    axes: tuple[int, ...]
    """The kernels' ``AXIS_PARAMETERS``."""


def _moving(table: View, positions: Positions, values: View, skip: Shape | None = None) -> _Walk:
    strides = (table.strides, positions.view.strides, values.strides, skip)
    alignment = math.gcd(16, table.offset, values.offset, positions.step)
    return _walk(table.shape, *strides, table.dtype.itemsize, alignment)


@lru_cache(256)
def _walk(
    shape: Shape,
    table: Shape | None,
    positions: Shape,
    values: Shape | None,
    skip: Shape | None,
    itemsize: int = 1,
    alignment: int = 1,
) -> _Walk:
    """Describe the operands by the fewest axes and the widest words that keep their C order."""
    operands = (each or (0,) * len(shape) for each in (table, positions, values, skip))
    # The bytes of an element come first, and take in whatever continues them on both sides.
    lengths, steps = [itemsize], [(1, 0, 1, 0)]
    for length, *strides in reversed(list(zip(shape, *operands, strict=True))):
        if strides == [stride * lengths[-1] for stride in steps[-1]]:
            lengths[-1] *= length
        elif length > 1:
            lengths.append(length)
            steps.append((strides[0], strides[1], strides[2], strides[3]))
    word = math.gcd(alignment, lengths[0], *(step[side] for step in steps[1:] for side in (0, 2)))
    lengths[0], steps[0] = lengths[0] // word, (word, 0, word, 0)
    if lengths[0] == 1 and len(lengths) > 1:
        del lengths[0], steps[0]
    axes: list[int] = []
    for length, step in zip(lengths, steps, strict=True):
        magic, shift = sizes.magic_divisor(length)
        axes += (length, magic & 0xFFFFFFFF, shift, *step)
    return _Walk(math.prod(lengths), len(lengths), word, tuple(axes))


def _launch(
    name: str,
    walk: _Walk,
    positions: Positions,
    leading: Sequence[object],
    *,
    in_order: bool = False,
) -> None:
    view, extent, step = positions
    traits, count = view.stream.traits, walk.size
    kernels = GATHER.on(
        view.stream, kernel=name, rank=walk.rank, word=walk.word, huge=count >= 1 << 31
    )
    launch = partial(kernels[name], *leading, view, view.dtype.itemsize == 8, extent, step)
    if not traits.is_cpu:
        launch(0, count, 0, *walk.axes, items=-(-count // GPU_ITEMS))
        return
    # An element can cost a step of several nested loops.
    longest = traits.max_loop_steps // 8
    if in_order:
        for begin in range(0, count, longest):
            launch(begin, min(count, begin + longest), longest, *walk.axes, groups=1)
    else:
        even = -(-count // (traits.compute_units * CPU_CHUNKS_PER_UNIT))
        chunk = min(longest, max(CPU_MIN_CHUNK, even))
        launch(0, count, chunk, *walk.axes, groups=-(-count // chunk))


def _macros(traits: Traits, kernel: str, rank: int, word: int, huge: bool) -> str:
    macros = {
        kernel.upper(): 1,
        "ITEMS": GPU_ITEMS,
        "OUTSIDE": _OUTSIDE,
        "REPEATS": _REPEATS,
        "RANK": rank,
        "AXES(X)": " ".join(f"X({axis})" for axis in range(rank)),
        "WORD": WORDS[word],
        "LANE": WORDS[min(word, 4)],
        "COUNT": "ulong" if huge else "uint",
    }
    return defines(macros)


GATHER = KernelSpec(
    __file__, "gather_scatter.cl", constants=("kernel", "rank", "word", "huge"), generate=_macros
)
