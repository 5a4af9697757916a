"""Stable sorts along the last axis, in NumPy's order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    INDEX,
    INT64,
    UINT64,
    Expression,
    KernelSpec,
    View,
    element,
    formula,
    on_host,
    real_part,
    runs_long_loops,
    scalar,
    within_limits,
)
from pyocl._engines.elementwise import evaluated, reshaped
from pyocl._engines.indexing import gathered
from pyocl._engines.scan import prefix_sums
from pyocl._engines.sort.order import comparable, order_arguments, word_dtype
from pyocl._runtime import Traits

UINT8, UINT32 = canonical("uint8"), canonical("uint32")

# The kernels for groups need at least a warp of work-items.
MIN_GROUP_SIZE = 32
# Elements per work-item of a GPU, for short rows and for a radix pass.
GPU_SHORT_ITEMS = 8
GPU_RADIX_ITEMS = 16
# The tree of counts has this many nodes below each, and no more levels once few nodes are left.
GPU_FAN = 16
GPU_TOP_NODES = 32
# Up to this many chunks in all, an atomic for each element takes less time than a launch to count.
GPU_FEW_CHUNKS = 100
# From this many chunks on, a launch for each level takes less time than atomics on the tree.
GPU_SUMMED_FROM_CHUNKS, GPU_SUMMED_TOP_NODES = 6000, 4
# Short rows on a CPU stay in its second-level cache. Each takes up to 12 bytes an element.
CPU_SHORT_LENGTH = 1 << 14
CPU_SHORT_BYTES = 16
# Room for a radix pass to hold back 16 wide elements and positions for each digit.
CPU_LINES_BYTES = 1 << 17
# From this length on, a pass fewer pays for eight times the digits, if there is room for them.
CPU_WIDE_DIGITS_FROM, CPU_WIDE_LINES_BYTES = 1 << 20, 1 << 18
# Less work than this does not pay for waking another core.
CPU_MIN_CHUNK = 1 << 15
CPU_CHUNKS_PER_UNIT = 4
# By itemsize, the most cores whose radix passes are no faster than NumPy's vectorised quicksort on
# one, unless rows are short. Splitting that among threads costs about what it saves.
HOST_MAX_UNITS = {4: 2, 8: 4}
HOST_FROM_SIZE, HOST_FROM_LENGTH = 1 << 18, 256

SHORT_SORT = KernelSpec(
    __file__, "order.cl", "short_sort.cl", constants=("WORD", "KEY", "CAPACITY")
)
RADIX_SORT = KernelSpec(
    __file__,
    "order.cl",
    "radix_sort.cl",
    constants=(
        *("WORD", "INDEX", "COUNT", "POSITIONS"),
        *("ITEMS", "FAN", "SERIAL_BITS", "LINE", "PREFETCHES"),
    ),
)


class Sorted(NamedTuple):
    """New arrays of the source's shape."""

    values: View
    positions: View
    """For each value, its index in its row of the source."""


def sorted_values(source: View, *, descending: bool = False) -> View:
    """Return a copy with each row sorted."""
    if source.dtype.kind == "c":
        return sorted_with_positions(source, descending=descending).values
    if not descending and _sorts_on_host(source):
        target = View.empty(source.stream, source.dtype, source.shape)
        on_host(_sort_with_numpy, [source], [target])
        return target
    return _sort(comparable(source), None, descending)


def sorted_with_positions(source: View, *, descending: bool = False) -> Sorted:
    """Return a copy with each row sorted, and where each element came from."""
    source = comparable(source)
    if source.dtype.kind == "c" and source.size:
        positions = lexicographic_positions(_complex_keys(source, descending), descending)
        return Sorted(_reordered(source, positions), positions)
    positions = View.empty(source.stream, INT64, source.shape)
    return Sorted(_sort(source, positions, descending), positions)


def sort_small_keys(keys: View, bits: int, positions: View) -> View:
    """Return contiguous unsigned keys below ``2**bits`` sorted, and fill new ``positions``."""
    return _sort(keys, positions, False, max(bits, 1))


def lexicographic_positions(keys: Sequence[View], descending: bool = False) -> View:
    """Return the positions that sort rows by the last key, ties by the one before, and so on."""
    positions = sorted_with_positions(keys[0], descending=descending).positions
    for key in keys[1:]:
        step = sorted_with_positions(_reordered(key, positions), descending=descending)
        positions = _reordered(positions, step.positions)
    return positions


def _sorts_on_host(source: View) -> bool:
    traits = source.stream.traits
    has_few_cores = traits.compute_units <= HOST_MAX_UNITS.get(source.dtype.itemsize, 0)
    is_large = source.size >= HOST_FROM_SIZE and source.shape[-1] >= HOST_FROM_LENGTH
    return traits.uses_host_libraries and has_few_cores and is_large


def _sort_with_numpy(rows: NDArray[Any], result: NDArray[Any]) -> None:
    result[...] = rows
    result.sort()
    # That is not stable, which shows only in the signs of zeros and the bits of NaNs.
    if rows.dtype.kind == "f":
        if (is_zero := result == 0).any():
            result[is_zero] = rows[rows == 0]
        if np.isnan(result[..., -1]).any():
            result[np.isnan(result)] = rows[np.isnan(rows)]


def _sort(source: View, positions: View | None, descending: bool, bits: int = 0) -> View:
    if not source.size:
        return View.empty(source.stream, source.dtype, source.shape)
    order = order_arguments(source.dtype, descending)

    def sort(traits: Traits) -> View:
        if source.shape[-1] <= _short_capacity(traits):
            return _sort_short(traits, source, positions, order)
        return _sort_by_radix(traits, source, positions, order, bits or 8 * source.dtype.itemsize)

    return within_limits(source.stream, sort)


def _is_serial(traits: Traits) -> bool:
    """Whether a work-group is one work-item."""
    return traits.group_size < MIN_GROUP_SIZE


def _short_capacity(traits: Traits) -> int:
    if not _is_serial(traits):
        return traits.group_size * GPU_SHORT_ITEMS
    fitting = min(traits.local_bytes // CPU_SHORT_BYTES, traits.max_loop_steps // 32)
    return min(CPU_SHORT_LENGTH, fitting)


def _cpu_share(traits: Traits, size: int) -> int:
    """Return how many of ``size`` elements one work-item should take."""
    return max(CPU_MIN_CHUNK, -(-size // (traits.compute_units * CPU_CHUNKS_PER_UNIT)))


def _sort_short(
    traits: Traits, source: View, positions: View | None, order: tuple[int, int]
) -> View:
    stream, length, word = source.stream, source.shape[-1], word_dtype(source.dtype)
    rows = source.size // length
    is_serial, capacity = _is_serial(traits), _short_capacity(traits)
    if is_serial:
        steps_per_row = 3 * length + 8 * (2 * length + 520)
        share = min(_cpu_share(traits, source.size) // length, 1 << 30)
        rows_per_group = max(1, min(share, traits.max_loop_steps // steps_per_row))
    else:
        rows_per_group = capacity // length
    key = UINT64 if word.itemsize == 8 else UINT32
    group_size = 1 if is_serial else traits.group_size
    kernels = SHORT_SORT.on(stream, group_size, WORD=word, KEY=key, CAPACITY=capacity)
    target = View.empty(stream, source.dtype, source.shape)
    sizes, groups = (rows, length, rows_per_group), -(-rows // rows_per_group)
    kernels["sort_rows"](source, target, positions, *sizes, *order, groups=groups)
    return target


def _sort_by_radix(
    traits: Traits, source: View, positions: View | None, order: tuple[int, int], bits: int
) -> View:
    stream, length, itemsize = source.stream, source.shape[-1], source.dtype.itemsize
    rows = source.size // length
    is_serial, index = _is_serial(traits), _index_dtype(source.size)
    # Wide elements would outgrow the 32 KiB of local memory that every device has.
    items = GPU_RADIX_ITEMS * 3 // 4 if 8 in (itemsize, index.itemsize) else GPU_RADIX_ITEMS
    digit_bits = _cpu_digit_bits(traits, length, itemsize, positions is not None)
    kernels = RADIX_SORT.on(
        stream,
        1 if is_serial else traits.group_size,
        WORD=word_dtype(source.dtype),
        INDEX=index,
        COUNT=index if is_serial else UINT32,
        POSITIONS=positions is not None,
        ITEMS=items,
        FAN=GPU_FAN,
        SERIAL_BITS=digit_bits,
        LINE=16 if traits.local_bytes >= CPU_LINES_BYTES else 4,
        PREFETCHES=runs_long_loops(traits),
    )
    if is_serial:
        # An element may take a step of each of the nested loops.
        chunk_size = min(_cpu_share(traits, source.size), traits.max_loop_steps // 4, 1 << 30)
    else:
        digit_bits, chunk_size = kernels.group_size.bit_length() - 1, kernels.group_size * items
    chunks, shifts = -(-length // chunk_size), range(0, bits, digit_bits)
    counts_ahead = not is_serial and rows * chunks <= GPU_FEW_CHUNKS
    is_summed = chunks >= GPU_SUMMED_FROM_CHUNKS
    top = GPU_SUMMED_TOP_NODES if is_summed else GPU_TOP_NODES
    levels = [] if is_serial or counts_ahead else _tree_levels(chunks, chunk_size, top)
    entries = rows * (chunks + sum(levels)) << digit_bits
    if is_serial:
        counts = View.empty(stream, index, (entries,))
    else:
        tables = -(-8 * itemsize // digit_bits)
        # `clear` takes four entries for each work-item of whole groups.
        groups = -(-entries * tables // (4 * kernels.group_size))
        counts = View.empty(stream, UINT32, (groups * kernels.group_size * 4,))
        if levels and not is_summed:
            kernels["clear"](counts, groups=groups)
    targets = [View.empty(stream, source.dtype, source.shape) for _ in shifts[:2]]
    old_positions = new_positions = None
    for number, shift in enumerate(shifts):
        is_last, target = shift == shifts[-1], targets[number % 2]
        tree = (number * entries, len(levels), is_summed, entries * counts_ahead)
        layout = (length, chunks, chunk_size, shift, *order, *(() if is_serial else tree))
        if not (counts_ahead and number):
            kernels["count"](source, counts, *layout, groups=rows * chunks)
        start = tree[0]
        for nodes, parents in itertools.pairwise([chunks, *levels] if is_summed else []):
            kernels["sum_siblings"](counts, start, rows, nodes, groups=rows * parents)
            start += rows * nodes << digit_bits
        table = prefix_sums(counts, index, inclusive=False) if is_serial else counts
        if positions is not None:
            new_positions = positions if is_last else View.empty(stream, index, source.shape)
        moved = (target, old_positions, new_positions, is_last)
        kernels["scatter"](source, table, *layout, *moved, groups=rows * chunks)
        source, old_positions = target, new_positions
    return source


def _cpu_digit_bits(traits: Traits, length: int, itemsize: int, has_positions: bool) -> int:
    fits = itemsize == 4 and not has_positions and traits.local_bytes >= CPU_WIDE_LINES_BYTES
    return 11 if fits and length >= CPU_WIDE_DIGITS_FROM and runs_long_loops(traits) else 8


def _tree_levels(nodes: int, span: int, top: int) -> list[int]:
    """Return the sizes of the levels above ``nodes`` leaves. No node counts past 32 bits."""
    levels = []
    while nodes > top and span * GPU_FAN < 1 << 32:
        nodes, span = -(-nodes // GPU_FAN), span * GPU_FAN
        levels.append(nodes)
    return levels


def _index_dtype(size: int) -> DType:
    return UINT32 if size < 1 << 32 else UINT64


def _complex_keys(source: View, descending: bool) -> list[View]:
    """NumPy puts numbers first, then NaN in the imaginary part, in the real part, and in both."""
    part = real_part(source.dtype)
    real, imaginary = source.retyped(part), source.retyped(part, part.itemsize)
    z, flip = element(0, source.dtype), scalar(1, UINT32)
    kind = formula("(2 * isnan(z.x) + isnan(z.y)) ^ flip", UINT8, z=z, flip=flip)
    nans = evaluated(Expression(kind, (source, 3 * descending), source.shape, source.stream))
    return [imaginary, real, nans]


def _reordered(source: View, positions: View) -> View:
    """Return each row's elements at that row's ``positions``."""
    stream, shape, size = source.stream, source.shape, source.size
    if not size:
        return View.empty(stream, source.dtype, shape)
    if size > shape[-1]:
        column, length = element(0, INT64), scalar(1, UINT64)
        flat = formula("i - i % length + column", INT64, i=INDEX, column=column, length=length)
        positions = evaluated(Expression(flat, (positions, shape[-1]), shape, stream))
    return reshaped(gathered(reshaped(source, (size,)), reshaped(positions, (size,))), shape)
