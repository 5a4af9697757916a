"""Which loop of ``contiguous.cl`` or ``strided.cl`` suits some arrays, and how it is launched."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyocl._engines.base import Layout, Shape, sizes
from pyocl._runtime import Traits

# A GPU streams best with a block per group; the cap only keeps huge grids within every limit.
GPU_GROUPS_PER_UNIT = 1024
# A result this large has left a CPU's caches before anything reads it.
CPU_UNCACHED_BYTES = 1 << 25
# Below this count one kernel serves all layouts, since a build would cost more than it saves.
SPECIALISED_FROM = 1 << 15
# Ranks are padded to a multiple of this, for the same reason.
RANK_STEP = 3
# Positions, and on a GPU offsets, have 32 bits. More than that takes several launches.
LAUNCH_LIMIT = (1 << 31) - (1 << 16)
# An axis shorter than this fills neither a CPU's vectors nor a GPU's tiles.
SHORT_AXIS = 16
GPU_TILE_SIDE = 32
GPU_ELEMENTS = 4
GPU_NARROW_ELEMENTS = 8
GPU_LANES = 8
GPU_PACKS = 2
# Each column of a transposed tile is a stream of reads, and a cache set holds about eight of those.
CPU_TRANSPOSED_TILE = (8, 512)
# Rows that are visited once for each of a short axis' elements must stay in the first cache.
CPU_THIN_WIDTH = 256


class Variant(NamedTuple):
    """What a kernel is built for."""

    loop: str
    rank: int = 0
    """0 for contiguous arrays."""
    steps: tuple[str, ...] = ()
    """For a loop by rows or packs, how each array advances along axis 0."""
    staged: tuple[int, ...] = ()
    """For a loop by tiles, the arrays that pass through local memory."""
    elements: int | str = 1
    """How many elements or packs a work-item takes at a time."""
    side: int = 0
    """Of a tile."""
    lanes: int = 1
    """The elements in a pack."""
    outermost: int = -1
    """The axis along which groups advance last."""
    run: int = 0
    """The elements of a work-group of ``RUNS``."""


class Part(NamedTuple):
    """One launch."""

    variant: Variant
    geometry: Shape
    """The kernel's first arguments."""
    groups: int = 0
    items: int = 0
    """In place of ``groups``, where those depend on the size that the kernel allows."""
    group_size: int = 0
    """0 for the kernel's own."""
    starts: Shape = ()
    """What to add to each array's offset."""


class Arrays(NamedTuple):
    """What the choice needs to know of a kernel."""

    itemsizes: Shape
    stored: int
    """How many arrays are written. They come first."""
    loaded: int
    uses_index: bool
    is_vector: bool
    has_packs: bool
    """Whether the graph can be computed on vectors, if not all of one type."""
    calls_math: bool

    def needs_packs(self, traits: Traits) -> bool:
        """Whether a CPU's compiler would make poor vectors of the scalar code."""
        return traits.is_cpu and traits.vectorises_loops and self.has_packs and self.calls_math


def pack_lanes(traits: Traits, itemsizes: Shape) -> int:
    nbytes = sizes.CPU_PACK_BYTES if traits.is_cpu else sizes.GPU_PACK_BYTES
    return min(sizes.MAX_LANES, nbytes // max(itemsizes))


def contiguous_part(
    traits: Traits, arrays: Arrays, count: int, is_new: bool, is_aligned: bool
) -> Part:
    """Plan for contiguous arrays. ``is_new`` says that the only output has just been allocated."""
    lanes = pack_lanes(traits, arrays.itemsizes) if is_aligned else 1
    if not traits.is_cpu:
        # A GPU reaches its bandwidth only with about 64 bytes in flight per work-item.
        packs = 4 if arrays.loaded < 2 else 2
        groups = -(-count // (traits.group_size * lanes * packs))
        groups = min(groups, traits.compute_units * GPU_GROUPS_PER_UNIT)
        return Part(Variant("BLOCKS", elements=packs, lanes=lanes), (count,), groups)
    if not (arrays.is_vector or arrays.needs_packs(traits)):
        groups = -(-count // traits.cpu_run)
        variant = Variant("RUNS", run=traits.cpu_run)
        return Part(variant, (count,), groups, group_size=_cpu_group_size(traits, count))
    # A core's prefetcher does best with about four streams.
    packs = 2 if len(arrays.itemsizes) <= 2 else 1
    groups = min(count // sizes.CPU_MIN_CHUNK, traits.compute_units * sizes.CPU_CHUNKS_PER_UNIT)
    groups = max(groups, -(-count // traits.max_loop_steps))
    is_large = count * arrays.itemsizes[0] >= CPU_UNCACHED_BYTES
    loop = "UNCACHED_BLOCKS" if is_new and is_large and sizes.runs_long_loops(traits) else "BLOCKS"
    return Part(Variant(loop, elements=packs, lanes=lanes), (count,), groups)


def strided_parts(
    traits: Traits, arrays: Arrays, shape: Shape, strides: Sequence[Shape], offsets: Sequence[int]
) -> list[Part]:
    """Plan for any strides. Only the remainders of ``offsets`` by `GPU_PACK_BYTES` matter."""
    positions = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    layout = Layout.of(shape, (*strides, positions) if arrays.uses_index else strides)
    choose = _on_cpu if traits.is_cpu else _on_gpu
    variant, layout, tile = choose(traits, layout, arrays.itemsizes, arrays.stored)
    if variant.loop == "ROWS" and arrays.needs_packs(traits) and "ANY" not in variant.steps:
        variant = variant._replace(lanes=pack_lanes(traits, arrays.itemsizes))
    parts = []
    for piece in layout.pieces(LAUNCH_LIMIT, 0 if traits.is_cpu else len(strides)):
        if variant.loop == "PACKS" and variant.elements != 1:
            parts += _with_lanes(variant, piece, offsets, arrays.itemsizes, arrays.stored)
        else:
            parts.append((variant, piece))
    return [_part(traits, *part, tile, len(strides)) for part in parts]


def _part(traits: Traits, variant: Variant, layout: Layout, tile: Shape, arrays: int) -> Part:
    extents = [axis.extent for axis in layout.axes]
    counts = [-(-n // side) for n, side in zip(extents, tile, strict=False)] + extents[2:]
    counts[0] //= variant.lanes if variant.loop == "PACKS" else 1
    total, starts = math.prod(counts), layout.starts[:arrays]
    geometry = (total,) if variant.loop == "PACKS" else (*extents[:2], *tile)
    for count, axis in zip(counts, layout.axes, strict=True):
        geometry += (count, *sizes.magic_divisor(count), *axis.strides)
    geometry += layout.starts[arrays:]
    if variant.loop == "PACKS":
        return Part(variant, geometry, items=-(-total // int(variant.elements)), starts=starts)
    size = 0 if not traits.is_cpu else 1 if variant.lanes > 1 else _cpu_group_size(traits, tile[0])
    return Part(variant, geometry, total, group_size=size, starts=starts)


def _with_lanes(
    variant: Variant, layout: Layout, offsets: Sequence[int], itemsizes: Shape, written: int
) -> list[tuple[Variant, Layout]]:
    """Take several narrow elements at once, as far as the outputs' packs are whole and aligned."""
    lanes, inner = min(GPU_LANES, sizes.GPU_PACK_BYTES // max(itemsizes)), layout.axes[0]
    steps = []
    for at, (size, offset) in enumerate(zip(itemsizes, offsets, strict=True)):
        moves = (offset + layout.starts[at], *(axis.strides[at] for axis in layout.axes[1:]))
        is_dense = inner.strides[at] == size and not any(move % (lanes * size) for move in moves)
        steps.append("DENSE" if is_dense else "ANY" if inner.strides[at] else "REPEATED")
    whole = inner.extent - inner.extent % lanes
    if min(itemsizes) > 2 or lanes < 4 or not whole or set(steps[:written]) != {"DENSE"}:
        return [(variant, layout)]
    packed = variant._replace(steps=tuple(steps), elements=GPU_PACKS, lanes=lanes)
    if whole == inner.extent:
        return [(packed, layout)]
    return [*zip((packed, variant), layout.split(0, whole), strict=True)]


def _cpu_group_size(traits: Traits, width: int) -> int:
    """Return the work-items for a run of elements: one, or one for each, in whole vectors."""
    return 1 if traits.vectorises_loops else min(-(-width // 16) * 16, traits.cpu_run)


def _on_cpu(
    traits: Traits, layout: Layout, itemsizes: Shape, written: int
) -> tuple[Variant, Layout, Shape]:
    is_large = layout.size >= SPECIALISED_FROM
    layout = layout.padded(_padded_rank(layout))
    width, height = traits.cpu_run, traits.cpu_run
    along = next((at for at, axis in enumerate(layout.axes) if axis.extent >= SHORT_AXIS), 0)
    if along:
        layout, width = layout.moved(along, 0), CPU_THIN_WIDTH
    elif transposed := _transposed(layout, range(written, len(itemsizes))):
        layout = layout.moved(layout.densest_axis(transposed[0]), 1)
        is_short = layout.axes[1].extent < SHORT_AXIS
        width, height = (CPU_THIN_WIDTH, height) if is_short else CPU_TRANSPOSED_TILE
    width = min(width, traits.cpu_run, layout.axes[0].extent)
    height = min(height, layout.axes[1].extent, max(traits.cpu_run // width, 1))
    steps = tuple(
        {size: "DENSE", 0: "REPEATED"}.get(step, "ANY") if is_large else "ANY"
        for size, step in zip(itemsizes, layout.axes[0].strides, strict=False)
    )
    # Groups that fill the same cache lines, across several short axes, must follow each other.
    outermost = 0 if along > 1 and is_large else -1
    return Variant("ROWS", len(layout.axes), steps, outermost=outermost), layout, (width, height)


def _on_gpu(
    traits: Traits, layout: Layout, itemsizes: Shape, written: int
) -> tuple[Variant, Layout, Shape]:
    steps = ("ANY",) * len(itemsizes)
    if layout.size < SPECIALISED_FROM:
        rank = _padded_rank(layout)
        return Variant("PACKS", rank, steps), layout.padded(rank), (1, 1)
    transposed = _transposed(layout, range(written, len(itemsizes)))
    if transposed and layout.axes[0].extent >= SHORT_AXIS:
        across = layout.densest_axis(transposed[0])
        side = GPU_TILE_SIDE * (2 if max(itemsizes) <= 2 else 1)
        staged, room = [], traits.local_bytes
        for at in transposed:
            if layout.densest_axis(at) == across:
                room -= side * (side + 1) * itemsizes[at]
                staged += [at] * (room > 0)
        if layout.axes[across].extent < SHORT_AXIS:
            # Otherwise each of its elements would cost a pass over the whole input.
            layout = layout.moved(across, 0)
        elif staged and traits.group_size >= side:
            each = "(SIDE * SIDE / GROUP_SIZE)"
            variant = Variant("TILES", len(layout.axes), (), tuple(staged), each, side)
            return variant, layout.moved(across, 1), (side, side)
    elements = GPU_NARROW_ELEMENTS if sum(itemsizes) <= 8 else GPU_ELEMENTS
    return Variant("PACKS", len(layout.axes), steps, elements=elements), layout, (1, 1)


def _transposed(layout: Layout, arrays: Sequence[int]) -> list[int]:
    """Return the arrays whose neighbours in memory are not those of the loop."""
    return [at for at in arrays if layout.densest_axis(at)]


def _padded_rank(layout: Layout) -> int:
    return -(-len(layout.axes) // RANK_STEP) * RANK_STEP
