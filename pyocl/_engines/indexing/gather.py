"""Reading and writing elements at positions that another array gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pyocl._core.memory.host_memory import pinned_bytes
from pyocl._core.queues.event import Event
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import Shape, View
from pyocl._engines.elementwise.elementwise import copied
from pyocl._runtime.pool import Block
from pyocl._runtime.stream import Stream
from pyocl._runtime.traits import Traits

INT64 = np.dtype(np.int64)
WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "ulong2"}
# Loads that a GPU work-item has in flight together.
GPU_ITEMS = 4
CPU_MIN_CHUNK = 1 << 14
CPU_CHUNKS_PER_UNIT = 16
# One core that stores in order beats several that first settle repeats with atomics, unless each
# position stands for this many bytes.
CPU_PARALLEL_ROW_BYTES = 256
# Claims are numbered in 32 bits, and take up to 17 bytes each.
MAX_CLAIMS = 1 << 26


class Positions(NamedTuple):
    """Integers that choose among ``extent`` places, ``step`` bytes apart. Negative ones wrap."""

    view: View
    extent: int
    step: int


class Flag:
    """A word on the device that kernels set when they meet an integer out of range."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        try:
            self.block, self._word = stream.clear_flags.pop()
        except IndexError:
            self.block = _zeros(stream, 4)
            self.block.disown()
            is_cpu = stream.traits.is_cpu
            self._word = np.empty(4, np.uint8) if is_cpu else pinned_bytes(stream.queue, 4)
        self._fetched: Event | None = None

    def fetch(self) -> None:
        """Start to read it, so that `is_set` need not wait for the kernels that follow."""
        self._fetched = self._stream.queue.read(self.block.buffer, self._word, blocking=False)

    def is_set(self) -> bool:
        """Wait for the kernels, and say if any has set it. This is the flag's last use."""
        if self._fetched is None:
            self._stream.queue.read(self.block.buffer, self._word)
        else:
            self._fetched.wait()
        if any(self._word.data):
            return True
        # Clearing a word costs the host more than a gather's own launch.
        self._stream.clear_flags.append((self.block, self._word))
        return False


def gathered(values: View, positions: View) -> View:
    """Return ``values[positions]`` for 1-d ``values``, and positions known to be in range."""
    table = values.rearranged(positions.shape, (0,) * len(positions.shape), values.offset)
    return gather(table, Positions(as_positions(positions), values.size, values.strides[0]))


def as_positions(view: View) -> View:
    """Return integers in a dtype that the kernels read. uint64 wraps, as it does in NumPy."""
    is_read = view.dtype.itemsize == 8 or (view.dtype.itemsize, view.dtype.kind) == (4, "i")
    return view if is_read else copied(view, INT64)


def gather(table: View, positions: Positions, stray: Flag | None = None) -> View:
    """Return the elements of ``table``, each moved by its position. The shapes are the same.

    Unless there are no elements, the extent is not 0.
    """
    result = View.empty(table.stream, table.dtype, table.shape)
    if result.size:
        flag = stray.block if stray else table.stream.allocate(4)
        ends = (table.block.address, table.offset, result.block.address, 0, flag.address)
        _launch("gather", _moving(table, positions, result), positions, ends)
    return result


def scatter(
    table: View, positions: Positions, values: View, stray: Flag | None, *, is_unique: bool = False
) -> None:
    """Store ``values`` where `gather` would read. Of those with one place, the last in C order.

    Stores nothing if ``stray`` is set by then. The shapes and dtypes are the same, and nothing
    overlaps the table.
    """
    if not table.size:
        return
    stream, view = table.stream, positions.view
    # Along the other axes, places differ whatever the positions are.
    contested = [
        axis
        for axis, length in enumerate(table.shape)
        if length > 1 and (view.strides[axis] or not table.strides[axis])
    ]
    claims = math.prod(table.shape[axis] for axis in contested)
    lost, lost_strides, in_order = view.block, None, False
    if is_unique or not any(values.strides[axis] for axis in contested):
        pass
    elif stream.traits.is_cpu and (
        table.nbytes < claims * CPU_PARALLEL_ROW_BYTES or table.size < CPU_MIN_CHUNK
    ):
        in_order = True
    elif claims > MAX_CLAIMS:
        halves = (_halves(each, contested[0]) for each in (table, view, values))
        for part, where, what in zip(*halves, strict=True):
            scatter(part, positions._replace(view=where), what, stray)
        return
    else:
        lost, lost_strides = _losers(table, positions, contested)
    ends = (
        *(table.block.address, table.offset, values.block.address, values.offset),
        *(lost.address, lost_strides is not None),
        *((stray or view).block.address, stray is not None),
    )
    walk = _moving(table, positions, values, lost_strides)
    _launch("scatter", walk, positions, ends, in_order=in_order)


def check_range(integers: View, low: int, high: int, stray: Flag) -> None:
    """Set ``stray`` unless all of some `as_positions` are from ``low`` to ``high``."""
    if integers.size:
        walk = _walk(integers.shape, None, integers.strides, None, None)
        _launch("check", walk, Positions(integers, 0, 0), (stray.block.address, low, high))


def folded(
    each_axis: Sequence[Positions], shape: Shape, stray: Flag | None
) -> tuple[Positions, int]:
    """Return the sum of several positions, broadcast to ``shape``, and the bytes to add to it."""
    stream = each_axis[0].view.stream
    unit = math.gcd(*(each.step for each in each_axis)) or 1
    reaches = [(each.extent - 1) * each.step // unit for each in each_axis]
    start = -sum(reach for reach in reaches if reach < 0)
    total = View.empty(stream, INT64, shape)
    flag = stray.block if stray else stream.allocate(4)
    for number, (view, extent, step) in enumerate(each_axis):
        spread = view.broadcast(shape)
        walk = _walk(shape, None, spread.strides, total.strides, None)
        ends = (total.block.address, start, number == 0, flag.address)
        _launch("fold", walk, Positions(spread, extent, step // unit), ends)
    return Positions(total, sum(map(abs, reaches)) + 1, unit), -start * unit


def _losers(table: View, positions: Positions, contested: list[int]) -> tuple[Block, Shape]:
    """Return a byte for each claim that says if a later one overrides it, and their strides."""
    stream, (view, extent, step) = table.stream, positions
    shape = tuple(n if axis in contested else 1 for axis, n in enumerate(table.shape))
    unit = math.gcd(step, *(table.strides[axis] for axis in contested)) or 1
    strides = tuple(stride // unit for stride in table.strides)
    reaches = [(n - 1) * s for n, s in zip((*shape, extent), (*strides, step // unit), strict=True)]
    claims, slots, hash_bits = math.prod(shape), sum(map(abs, reaches)) + 1, 0
    if slots > 4 * claims:
        hash_bits = claims.bit_length() + 1
        slots = 1 << hash_bits
    owners, lost = _zeros(stream, 4 * slots), _zeros(stream, claims)
    numbering = tuple(math.prod(shape[axis + 1 :]) * (n > 1) for axis, n in enumerate(shape))
    lowest = -sum(reach for reach in reaches if reach < 0)
    walk = _walk(shape, strides, view.strides, None, numbering)
    ends = (owners.address, hash_bits, lost.address, lowest)
    _launch("claim", walk, Positions(view, extent, step // unit), ends)
    return lost, numbering


def _halves(view: View, axis: int) -> list[View]:
    before, length, after = view.shape[:axis], view.shape[axis], view.shape[axis + 1 :]
    return [
        view.rearranged((*before, n, *after), view.strides, view.offset + at * view.strides[axis])
        for at, n in ((0, length // 2), (length // 2, length - length // 2))
    ]


def _zeros(stream: Stream, nbytes: int) -> Block:
    nbytes += -nbytes % 4
    block = stream.allocate(nbytes)
    stream.queue.fill(block.buffer, np.uint32(0), nbytes=nbytes)
    return block


class _Walk(NamedTuple):
    size: int
    rank: int
    word: int
    axes: tuple[int, ...]
    """The kernels' ``AXIS_PARAMETERS``."""


def _moving(table: View, positions: Positions, values: View, lost: Shape | None = None) -> _Walk:
    strides = (table.strides, positions.view.strides, values.strides, lost)
    alignment = math.gcd(16, table.offset, values.offset, positions.step)
    return _walk(table.shape, *strides, table.dtype.itemsize, alignment)


@lru_cache(256)
def _walk(
    shape: Shape,
    table: Shape | None,
    positions: Shape,
    values: Shape | None,
    lost: Shape | None,
    itemsize: int = 1,
    alignment: int = 1,
) -> _Walk:
    """Describe the operands by the fewest axes and the widest words that keep their C order."""
    operands = (each or (0,) * len(shape) for each in (table, positions, values, lost))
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
        shift = (length - 1).bit_length()
        magic = (((1 << shift) - length) << 32) // length + 1
        axes += (length, magic & 0xFFFFFFFF, shift, *step)
    return _Walk(math.prod(lengths), len(lengths), word, tuple(axes))


def _launch(
    name: str, walk: _Walk, positions: Positions, ends: Sequence[int], *, in_order: bool = False
) -> None:
    view, extent, step = positions
    traits, count = view.stream.traits, walk.size
    variant = (name, walk.rank, walk.word, count >= 1 << 31)
    launch = view.stream.kernels((__name__, variant), lambda: _source(traits, *variant))[name]
    shared = (*ends, view.block.address, view.offset, view.dtype.itemsize == 8, extent, step)
    if not traits.is_cpu:
        groups = -(-count // (traits.group_size * GPU_ITEMS))
        launch(groups * traits.group_size, traits.group_size, *shared, 0, count, 0, *walk.axes)
        return
    # An element can cost a step of several nested loops.
    longest = traits.max_loop_steps // 8
    if in_order:
        for begin in range(0, count, longest):
            launch(1, 1, *shared, begin, min(count, begin + longest), longest, *walk.axes)
    else:
        even = -(-count // (traits.compute_units * CPU_CHUNKS_PER_UNIT))
        chunk = min(longest, max(CPU_MIN_CHUNK, even))
        launch(-(-count // chunk), 1, *shared, 0, count, chunk, *walk.axes)


def _source(traits: Traits, name: str, rank: int, word: int, is_huge: bool) -> str:
    defines = {
        name.upper(): 1,
        "ON_CPU": int(traits.is_cpu),
        "GROUP_SIZE": traits.group_size,
        "ITEMS": GPU_ITEMS,
        "RANK": rank,
        "AXES(X)": " ".join(f"X({axis})" for axis in range(rank)),
        "WORD": WORDS[word],
        "LANE": WORDS[min(word, 4)],
        "COUNT": "ulong" if is_huge else "uint",
    }
    return specialise(defines, read_beside(__file__, "gather.cl"))
