"""How a reduction's axes are ordered, cut into packs and shared among work-groups."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pyocl._engines.base.view import Shape
from pyocl._engines.elementwise.traversal import GPU_PACK_BYTES
from pyocl._runtime.traits import Traits
from pyocl.errors import UnsupportedError

CACHE_LINE = 64
# Below this many elements, packs save less time than building another kernel costs.
MIN_PACKED = 2048

# Enough columns for long contiguous reads, and few enough for their totals to stay in cache.
CPU_MAX_WIDTH = 128
CPU_BAND_ELEMENTS = 8192
# Less work than this does not pay for waking another core.
CPU_MIN_CHUNK = 1 << 16
# Several chunks per core even out cores that are busy with something else.
CPU_CHUNKS_PER_UNIT = 8
# Below this many packs, a part costs more to store and merge than to compute.
CPU_MIN_PART = 64
# Loop steps that a column costs beyond one per element.
CPU_COLUMN_STEPS = 16

# Few enough to be resident all at once, so that no last wave runs on a half-empty device.
GPU_GROUPS_PER_UNIT = 4
# Narrow loads need more work-items in flight, and take few enough registers to allow them.
GPU_NARROW_GROUPS_PER_UNIT = 8
GPU_WIDTH = 32
# A work-item with fewer packs than this spends most of its time combining with others.
GPU_MIN_PACKS = 16


class Operand(NamedTuple):
    """Something that changes along the axes: an array, or with no itemsize a counter."""

    strides: Shape
    itemsize: int = 0
    misalignment: int = 0
    """The offset of the first element, modulo ``GPU_PACK_BYTES``."""


class Axis(NamedTuple):
    """An extent, with every operand's stride."""

    extent: int
    steps: Shape

    def scaled(self, extent: int, factor: int) -> Axis:
        return Axis(extent, tuple(step * factor for step in self.steps))


class Variant(NamedTuple):
    """What the kernel is compiled for."""

    lanes: int
    across: bool
    lane_steps: tuple[int | None, ...]
    """For each array, the elements from one lane to the next if that is 0 or 1."""
    kept_rank: int
    reduced_rank: int
    is_huge: bool
    in_order: bool
    """Whether the last counter before the result grows from each pack to the next."""


class Layout(NamedTuple):
    """A reduction fitted to its operands."""

    variant: Variant
    packed: bytes
    """The kernel's ``Layout_``."""
    groups: int
    splits: int
    merge_width: int


class _Sharing(NamedTuple):
    width: int
    splits: int
    band: int
    merge_width: int


def lay_out(
    shape: Shape, axes: Shape, operands: Sequence[Operand], max_lanes: int, traits: Traits
) -> Layout:
    """Plan to reduce ``axes``. The arrays come first in ``operands``, and the result last."""
    arrays = [operand for operand in operands if operand.itemsize]
    still = Axis(1, (0,) * len(operands))
    origin, every = _forwards(shape, operands, len(arrays))
    kept = _merged([axis for at, axis in enumerate(every) if at not in axes], len(arrays))
    reduced = _merged([every[at] for at in axes], len(arrays))
    side_by_side = bool(kept) and (
        not reduced or _distance(kept[0], len(arrays)) < _distance(reduced[0], len(arrays))
    )
    kept, reduced = kept or [still], reduced or [still]

    size = math.prod(shape)
    if size < MIN_PACKED or max_lanes == 1:
        lanes, across, at = 1, False, 0
    elif traits.is_cpu:
        lanes, across, at = _cpu_lanes(kept, reduced, side_by_side, arrays, max_lanes)
    else:
        lanes, across, at = _gpu_lanes(kept, reduced, side_by_side, arrays, origin, max_lanes)

    results = columns = math.prod(axis.extent for axis in kept)
    packs, leftovers, leftover_origin = list(reduced), list(reduced), origin
    if across:
        lane = kept.pop(at)
        kept.insert(0, lane)
        columns = results // lane.extent * -(-lane.extent // lanes)
        leftovers[0] = reduced[0].scaled(0, 1)
    else:
        lane = reduced[at]
        whole, rest = divmod(lane.extent, lanes)
        packs[at], leftovers[at] = lane.scaled(whole, lanes), lane.scaled(rest, 1)
        leftover_origin = _moved(origin, lane, whole * lanes)
    steps = math.prod(axis.extent for axis in packs)

    pack_bytes = lanes * sum(array.itemsize for array in arrays)
    is_wide = pack_bytes >= GPU_PACK_BYTES
    if traits.is_cpu:
        shares_lines = side_by_side or 0 < _distance(kept[0], len(arrays)) < CACHE_LINE
        sharing = _cpu_sharing(size, results, columns, steps, lanes, shares_lines, traits)
    else:
        per_unit = GPU_GROUPS_PER_UNIT if is_wide else GPU_NARROW_GROUPS_PER_UNIT
        sharing = _gpu_sharing(results, columns, steps, side_by_side, per_unit, traits)

    # The kernel skips an unused kept axis cheaply, so one build serves most shapes.
    kept += [still] * (2 - len(kept))
    fields = [results, columns, sharing.width, sharing.splits, sharing.band, side_by_side]
    fields += (*lane.steps, *_flat(kept))
    for start, box in ((origin, packs), (leftover_origin, leftovers)):
        fields += (math.prod(axis.extent for axis in box), *start, *_flat(box))
    lane_steps = tuple(
        1 if lanes == 1 or step == array.itemsize else 0 if step == 0 else None
        for step, array in zip(lane.steps, arrays, strict=False)
    )
    huge = is_huge(shape, operands)
    in_order = len(operands) > len(arrays) + 1 and len(reduced) == 1 and reduced[0].steps[-2] > 0
    return Layout(
        Variant(lanes, across, lane_steps, len(kept), len(reduced), huge, in_order),
        struct.pack(f"={len(fields)}{'q' if huge or traits.is_cpu else 'i'}", *fields),
        -(-columns // sharing.width) * sharing.splits,
        sharing.splits,
        sharing.merge_width,
    )


def is_huge(shape: Shape, operands: Sequence[Operand]) -> bool:
    """Whether some count or offset needs more than 32 bits."""
    reaches = (
        sum(extent * abs(stride) for extent, stride in zip(shape, operand.strides, strict=True))
        for operand in operands
    )
    return math.prod(filter(None, shape)) >= 1 << 30 or max(reaches) >= 1 << 31


def _flat(axes: Sequence[Axis]) -> list[int]:
    return [number for axis in axes for number in (axis.extent, *axis.steps)]


def _moved(place: Shape, axis: Axis, count: int) -> Shape:
    return tuple(start + step * count for start, step in zip(place, axis.steps, strict=True))


def _distance(axis: Axis, arrays: int) -> int:
    """Return how many bytes a step along the axis skips."""
    return sum(map(abs, axis.steps[:arrays]))


def _forwards(shape: Shape, operands: Sequence[Operand], arrays: int) -> tuple[Shape, list[Axis]]:
    """Turn round the axes that run backwards in memory. Return the new start, and the axes."""
    origin, axes = (0,) * len(operands), []
    for at, extent in enumerate(shape):
        axis = Axis(extent, tuple(operand.strides[at] for operand in operands))
        if extent > 1 and sum(axis.steps[:arrays]) < 0:
            origin, axis = _moved(origin, axis, extent - 1), axis.scaled(extent, -1)
        axes.append(axis)
    return origin, axes


def _merged(axes: Sequence[Axis], arrays: int) -> list[Axis]:
    """Return the fewest axes that cover the same elements, in the order of memory."""
    if any(axis.extent == 0 for axis in axes):
        return [axes[0].scaled(0, 0)]
    merged: list[Axis] = []
    last_first = axes[::-1]
    for axis in sorted(last_first, key=lambda axis: _distance(axis, arrays) or math.inf):
        if merged and merged[-1].scaled(axis.extent, merged[-1].extent) == axis:
            merged[-1] = merged[-1].scaled(merged[-1].extent * axis.extent, 1)
        elif axis.extent > 1:
            merged.append(axis)
    return merged


def _cpu_lanes(
    kept: Sequence[Axis],
    reduced: Sequence[Axis],
    side_by_side: bool,
    arrays: Sequence[Operand],
    max_lanes: int,
) -> tuple[int, bool, int]:
    """Return the lanes, whether they lie along a kept axis, and which axis that is."""
    lanes = min(max_lanes, CACHE_LINE // max(a.itemsize for a in arrays))
    if kept[0].extent >= lanes and (side_by_side or reduced[0].extent < 2 * lanes):
        return lanes, True, 0
    long_enough = [
        (_distance(axis, len(arrays)), across, at)
        for across, axes in ((False, reduced), (True, kept))
        for at, axis in enumerate(axes)
        if axis.extent >= lanes
    ]
    return (lanes, *min(long_enough)[1:]) if long_enough else (1, False, 0)


def _gpu_lanes(
    kept: Sequence[Axis],
    reduced: Sequence[Axis],
    side_by_side: bool,
    arrays: Sequence[Operand],
    origin: Shape,
    max_lanes: int,
) -> tuple[int, bool, int]:
    """The same for a GPU, which gains only from packs that are contiguous and aligned."""
    lanes = min(max_lanes, GPU_PACK_BYTES // max(array.itemsize for array in arrays))
    lane, *others = (*kept, *reduced) if side_by_side else (*reduced, *kept)
    suits = lanes > 1 and lane.extent >= lanes and not (side_by_side and lane.extent % lanes)
    for at, array in enumerate(arrays):
        jumps = math.gcd(array.misalignment + origin[at], *(axis.steps[at] for axis in others))
        is_packed = lane.steps[at] == array.itemsize and jumps % (lanes * array.itemsize) == 0
        suits = suits and (is_packed or lane.steps[at] == 0)
    return (lanes, side_by_side, 0) if suits else (1, False, 0)


def _cpu_sharing(
    size: int,
    results: int,
    columns: int,
    steps: int,
    lanes: int,
    shares_lines: bool,
    traits: Traits,
) -> _Sharing:
    chunks = max(1, min(size // CPU_MIN_CHUNK, traits.compute_units * CPU_CHUNKS_PER_UNIT))
    # Columns that interleave in memory are read together, a band at a time.
    width = columns if shares_lines and steps >= chunks * CPU_MIN_PART else -(-columns // chunks)
    width = min(width, CPU_MAX_WIDTH)
    splits = max(1, min(chunks // -(-columns // width), steps // CPU_MIN_PART))

    budget = traits.max_loop_steps // 2
    elements = max(steps * lanes, size // results)
    splits = max(splits, -(-elements // budget))
    if splits > budget:
        raise UnsupportedError(
            f"this device cannot reduce {size // results:,} elements into one, because it cuts "
            "long loops short; reduce the array in parts"
        )
    width = min(width, max(1, budget // (elements // splits + CPU_COLUMN_STEPS * lanes)))
    band = max(1, CPU_BAND_ELEMENTS // (width * lanes * 4)) * 4 if shares_lines else max(1, steps)
    return _Sharing(width, splits, band, max(1, min(CPU_MIN_CHUNK, budget // 2) // splits))


def _gpu_sharing(
    results: int, columns: int, steps: int, side_by_side: bool, per_unit: int, traits: Traits
) -> _Sharing:
    group = traits.group_size
    narrowest = min(GPU_WIDTH, _power_above(columns), group) if side_by_side else 1
    depth = min(group // narrowest, _power_above(steps // GPU_MIN_PACKS))
    blocks, resident = -(-columns * depth // group), traits.compute_units * per_unit
    # Either one nearly full wave of groups, or so many waves that the last one matters little.
    splits = resident // blocks if 4 * blocks <= resident else -(-4 * resident // blocks)
    splits = max(1, min(splits, steps // (depth * GPU_MIN_PACKS)))
    merge_depth = min(_power_above(splits // 4), group // min(8, _power_above(results), group))
    return _Sharing(group // depth, splits, 0, group // merge_depth)


def _power_above(number: int) -> int:
    """Return the least power of two that is at least ``number``."""
    return 1 << max(0, number - 1).bit_length()
