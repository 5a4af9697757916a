"""Which kernel of ``strided.cl`` suits some strides, and how it is launched."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pyocl._engines.base.layout import Layout
from pyocl._engines.base.view import Shape
from pyocl._engines.elementwise.traversal import GPU_PACK_BYTES
from pyocl._runtime.traits import Traits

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
# Each column of a turned tile is a stream of reads, and a cache set holds about eight of those.
CPU_TURNED_TILE = (8, 512)
# Rows that are walked once for each of a short axis' elements must stay in the first cache.
CPU_THIN_WIDTH = 256


class Variant(NamedTuple):
    """What a kernel is built for."""

    walk: str
    rank: int
    steps: tuple[str, ...] = ()
    """For a walk by rows or packs, how each array advances along axis 0."""
    staged: tuple[int, ...] = ()
    """For a walk by tiles, the arrays that pass through local memory."""
    elements: int = 1
    """How many a GPU's work-item takes."""
    side: int = 0
    """Of a tile."""
    lanes: int = 1
    """The elements in a pack."""
    outermost: int = -1
    """The axis along which groups advance last."""


class Sweep(NamedTuple):
    """One launch."""

    variant: Variant
    values: Shape
    """The global and local size, and the kernel's ``GEOMETRY``."""
    starts: Shape
    """What to add to each array's offset."""


@lru_cache(maxsize=1024)
def sweeps(
    traits: Traits,
    shape: Shape,
    strides: tuple[Shape, ...],
    offsets: Shape,
    itemsizes: Shape,
    written: int,
    has_index: bool,
) -> list[Sweep]:
    """Plan the walk over arrays, of which the first ``written`` are stored to.

    Only the remainders of ``offsets`` by `GPU_PACK_BYTES` matter.
    """
    positions = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    layout = Layout.of(shape, (*strides, positions) if has_index else strides)
    plan = _on_cpu if traits.is_cpu else _on_gpu
    variant, layout, tile = plan(traits, layout, itemsizes, written)
    parts = []
    for piece in layout.pieces(LAUNCH_LIMIT, 0 if traits.is_cpu else len(strides)):
        if variant.walk == "ELEMENTS" and variant.elements > 1:
            parts += _in_packs(variant, piece, offsets, itemsizes, written)
        else:
            parts.append((variant, piece))
    return [_sweep(traits, *part, tile, len(strides)) for part in parts]


def _sweep(traits: Traits, variant: Variant, layout: Layout, tile: Shape, arrays: int) -> Sweep:
    extents = [axis.extent for axis in layout.axes]
    counts = [-(-n // side) for n, side in zip(extents, tile, strict=False)] + extents[2:]
    counts[0] //= variant.lanes
    groups, size = math.prod(counts), traits.group_size
    if variant.walk in ("ELEMENTS", "PACKS"):
        groups, geometry = -(-groups // (size * variant.elements)), [groups]
    else:
        geometry = [*extents[:2], *tile]
        size = cpu_group_size(traits, tile[0]) if traits.is_cpu else size
    for count, axis in zip(counts, layout.axes, strict=True):
        geometry += (count, *_reciprocal(count), *axis.strides)
    values = (groups * size, size, *geometry, *layout.starts[arrays:])
    return Sweep(variant, values, layout.starts[:arrays])


def _in_packs(
    variant: Variant, layout: Layout, offsets: Shape, itemsizes: Shape, written: int
) -> list[tuple[Variant, Layout]]:
    """Walk narrow elements in packs, as far as those of the outputs are whole and aligned."""
    lanes, inner = min(GPU_LANES, GPU_PACK_BYTES // max(itemsizes)), layout.axes[0]
    steps = []
    for at, (size, offset) in enumerate(zip(itemsizes, offsets, strict=True)):
        moves = (offset + layout.starts[at], *(axis.strides[at] for axis in layout.axes[1:]))
        is_dense = inner.strides[at] == size and not any(move % (lanes * size) for move in moves)
        steps.append("DENSE" if is_dense else "ANY" if inner.strides[at] else "REPEATED")
    whole = inner.extent - inner.extent % lanes
    if min(itemsizes) > 2 or lanes < 4 or not whole or set(steps[:written]) != {"DENSE"}:
        return [(variant, layout)]
    packed = Variant("PACKS", variant.rank, tuple(steps), elements=GPU_PACKS, lanes=lanes)
    if whole == inner.extent:
        return [(packed, layout)]
    return [*zip((packed, variant), layout.split(0, whole), strict=True)]


def cpu_group_size(traits: Traits, width: int) -> int:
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
    elif turned := _turned(layout, range(written, len(itemsizes))):
        layout = layout.moved(layout.densest_axis(turned[0]), 1)
        is_short = layout.axes[1].extent < SHORT_AXIS
        width, height = (CPU_THIN_WIDTH, height) if is_short else CPU_TURNED_TILE
    width = min(width, layout.axes[0].extent)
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
    if layout.size < SPECIALISED_FROM:
        rank = _padded_rank(layout)
        return Variant("ELEMENTS", rank), layout.padded(rank), (1, 1)
    turned = _turned(layout, range(written, len(itemsizes)))
    if turned and layout.axes[0].extent >= SHORT_AXIS:
        across = layout.densest_axis(turned[0])
        side = GPU_TILE_SIDE * (2 if max(itemsizes) <= 2 else 1)
        staged, room = [], traits.local_bytes
        for at in turned:
            if layout.densest_axis(at) == across:
                room -= side * (side + 1) * itemsizes[at]
                staged += [at] * (room > 0)
        if layout.axes[across].extent < SHORT_AXIS:
            # Otherwise each of its elements would cost a pass over the whole input.
            layout = layout.moved(across, 0)
        elif staged and traits.group_size >= side:
            variant = Variant(
                "TILES", len(layout.axes), (), tuple(staged), side**2 // traits.group_size, side
            )
            return variant, layout.moved(across, 1), (side, side)
    elements = GPU_NARROW_ELEMENTS if sum(itemsizes) <= 8 else GPU_ELEMENTS
    return Variant("ELEMENTS", len(layout.axes), elements=elements), layout, (1, 1)


def _turned(layout: Layout, arrays: Sequence[int]) -> list[int]:
    """Return the arrays whose neighbours in memory are not those of the walk."""
    return [at for at in arrays if layout.densest_axis(at)]


def _padded_rank(layout: Layout) -> int:
    return -(-len(layout.axes) // RANK_STEP) * RANK_STEP


def _reciprocal(divisor: int) -> tuple[int, int]:
    """Return the factor and shift that divide 31-bit numbers (Granlund and Montgomery, 1994)."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift
