"""How a reduction's axes are ordered, cut into packs and shared among work-groups.

The order in which a result's elements are combined is chosen first, for some guiding operands: the
real ones, or the dense array that would hold the elements. The real operands then follow it.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pyocl._engines.base import GPU_PACK_BYTES, Shape, dense_strides, sizes
from pyocl._runtime import Traits
from pyocl.errors import UnsupportedError

CACHE_LINE = 64
# The loads in flight together. With eight, a GPU sums rows 7% slower.
BATCH = 4
FIELDS_PER_VECTOR = 16
# Below this many elements, packs save less time than building another kernel costs.
MIN_PACKED = 2048

# Enough columns for long contiguous reads, and few enough for their totals to stay in cache.
CPU_MAX_WIDTH = 128
# A band is read column by column. In a larger one, the hardware's prefetcher loses its way.
CPU_BAND_ELEMENTS = 512
# Less work than this does not pay for waking another core.
CPU_MIN_CHUNK = 1 << 16
# Several chunks per core even out cores that are busy with something else.
CPU_CHUNKS_PER_UNIT = 8
# Below this many packs, a part costs more to store and merge than to compute.
CPU_MIN_PART = 64
# Loop steps that a column costs beyond one per element.
CPU_COLUMN_STEPS = 16

# Shorter rows are gathered side by side sooner than the lanes of each are joined.
CPU_SHORT_ROW = 20
# What a pack costs that is loaded or stored lane by lane, beside the arithmetic on it.
CPU_GATHER_COST = 2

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


class Access(enum.Enum):
    """How the elements of an array's pack lie in memory."""

    ALIGNED, CONTIGUOUS, REPEATED, STRIDED = range(4)


class Demands(NamedTuple):
    """What the layout must know of the computation."""

    max_lanes: int
    itemsize: int
    """If rounding makes the order matter, the itemsize of an element, and otherwise 0.

    It then decides the lanes in place of the arrays' dtypes and alignment.
    """
    dense_itemsize: int
    """Unless it is 0, the order must be that for a dense array with elements of this size."""
    is_pass: bool
    """Whether this is a solver's pass over several whole vectors."""


class Variant(NamedTuple):
    """What the kernel is compiled for."""

    lanes: int
    across: bool
    lane_axis: int
    """Which of the reduced axes, or if ``across`` of the kept ones, has the lanes."""
    accesses: tuple[Access, ...]
    batch: int
    is_whole: bool
    """Whether the kernel is only for a single result."""
    kept_rank: int
    reduced_rank: int
    run_rank: int
    """If packs cross the ends of rows, how many axes the lanes run through. Otherwise 0."""
    layout_fields: int
    is_huge: bool
    """Whether counts have 64 bits. That slows a GPU far more than 64-bit offsets do."""
    has_long_offsets: bool
    """Whether offsets have 64 bits, as they must for an operand that spans 2 GiB."""
    in_order: bool
    """Whether the last counter before the result grows from each pack to the next."""


class Layout(NamedTuple):
    """A reduction fitted to its operands."""

    variant: Variant
    vectors: tuple[bytes, ...]
    """The fields of the kernel's ``Layout_``."""
    groups: int
    splits: int
    merge_width: int


class _Sharing(NamedTuple):
    width: int
    splits: int
    band: int
    merge_width: int


class _Order(NamedTuple):
    """All that decides how the elements of a result are combined."""

    lanes: int
    across: bool
    """Lanes across results leave the order alone, and so may be others than planned."""
    at: int
    batch: int
    is_whole: bool
    side_by_side: bool
    sharing: _Sharing


def lay_out(
    shape: Shape, axes: Shape, operands: Sequence[Operand], demands: Demands, traits: Traits
) -> Layout:
    """Plan to reduce ``axes``. The arrays come first in ``operands``, and the result last."""
    arrays = [operand for operand in operands if operand.itemsize]
    origin, kept, reduced = _walk(shape, axes, operands)
    runs = [[axis] for axis in reduced]
    if size := demands.dense_itemsize:
        dense = [Operand(dense_strides(shape, size), size)]
        order = _order(dense, *_walk(shape, axes, dense), demands, traits)
        if math.prod(shape):
            origin = (0,) * len(operands)
            kept, runs = _in_c_order(shape, axes, operands)
    else:
        order = _order(arrays, origin, kept, reduced, demands, traits)
    lanes, across, at, batch, is_whole, side_by_side, sharing = order

    still = Axis(1, (0,) * len(operands))
    kept, runs = kept or [still], runs or [[still]]
    results = math.prod(axis.extent for axis in kept)
    reduced = [axis for run in runs for axis in run]
    run: list[Axis] = []
    if across:
        lanes, at = _kept_lanes(kept, arrays, lanes, traits.is_cpu)
        across = lanes > 1
    elif lanes > 1:
        if len(runs[at]) > 1 and runs[at][0].extent % lanes:
            run = runs[at]
        at = sum(map(len, runs[:at]))
    every = [*kept, *reduced]
    lane = every.pop(at if across else len(kept) + at)
    accesses = _accesses(arrays, origin, lane, every, lanes)
    if (traits.is_cpu and lanes > 1) or run:
        # A CPU's packs can start at any element, so one build serves all.
        accesses = tuple(Access.CONTIGUOUS if x is Access.ALIGNED else x for x in accesses)
    if run:
        # One more counter tells how far along the run a pack starts.
        kept, reduced, run, (lane,) = (
            [Axis(extent, (*steps, 0)) for extent, steps in each]
            for each in (kept, reduced, run, [lane])
        )
        whole_run = Axis(math.prod(axis.extent for axis in run), (*still.steps, 1))
        reduced[at : at + len(run)] = [whole_run]
        origin, still = (*origin, 0), Axis(1, (*still.steps, 0))
    elements = math.prod(axis.extent for axis in reduced)
    if across:
        rest = lane.extent - lanes
        kept[at] = lane.scaled(-(-lane.extent // lanes), 1)
    else:
        whole, rest = divmod(reduced[at].extent, lanes)
        reduced[at] = reduced[at].scaled(whole, 1)
    columns, packs = (math.prod(axis.extent for axis in each) for each in (kept, reduced))

    # An unused kept axis costs little, and lets one build serve most shapes.
    kept += [still] * (2 - len(kept))
    huge = is_huge(shape)
    is_long = huge or max(_reach(shape, operand) for operand in operands) >= 1 << 31
    fields = [results, columns, sharing.width, sharing.splits, sharing.band, side_by_side]
    fields += (packs, 0 if across else elements - packs * lanes, rest, *origin, *lane.steps)
    for extent, steps in (*kept, *reduced, *run):
        fields += (extent, *sizes.magic_divisor(max(1, extent)), *steps)
    has_counter = len(operands) > len(arrays) + 1 and not run
    in_order = has_counter and len(reduced) == 1 and reduced[0].steps[-2] > 0
    ranks = len(kept), len(reduced), len(run)
    variant = Variant(
        lanes, across, at, accesses, batch, is_whole, *ranks, len(fields), huge, is_long, in_order
    )
    fields += [0] * (-len(fields) % FIELDS_PER_VECTOR)
    numbers = np.array(fields, "i8").astype("i8" if is_long else "i4")
    vectors = tuple(vector.tobytes() for vector in numbers.reshape(-1, FIELDS_PER_VECTOR))
    groups = -(-columns // sharing.width) * sharing.splits
    return Layout(variant, vectors, groups, sharing.splits, sharing.merge_width)


def _order(
    arrays: Sequence[Operand],
    origin: Shape,
    kept: Sequence[Axis],
    reduced: Sequence[Axis],
    demands: Demands,
    traits: Traits,
) -> _Order:
    """Return the order that suits these arrays' memory."""
    side_by_side = bool(kept) and (
        not reduced or _distance(kept[0], len(arrays)) < _distance(reduced[0], len(arrays))
    )
    still = Axis(1, (0,) * len(origin))
    kept, reduced = kept or [still], reduced or [still]
    results = columns = math.prod(axis.extent for axis in kept)
    steps = math.prod(axis.extent for axis in reduced)
    size = results * steps

    itemsize = demands.itemsize or max((array.itemsize for array in arrays), default=1)
    lanes = min(demands.max_lanes, (CACHE_LINE if traits.is_cpu else GPU_PACK_BYTES) // itemsize)
    across, at = side_by_side, 0
    if size < MIN_PACKED or lanes == 1:
        lanes, across = 1, False
    elif traits.is_cpu:
        lanes, across, at = _cpu_lanes(kept, reduced, side_by_side, len(arrays), lanes)
    else:
        lane, *others = (*kept, *reduced) if across else (*reduced, *kept)
        fits = lane.extent >= lanes and not (across and lane.extent % lanes)
        # A GPU gains only from packs that are aligned.
        found = {*_accesses(arrays, origin, lane, others, lanes)}
        if not (fits and (demands.itemsize or found <= {Access.ALIGNED, Access.REPEATED})):
            lanes, across = 1, False
    if across:
        columns = results // kept[at].extent * -(-kept[at].extent // lanes)
    elif lanes > 1:
        steps = steps // reduced[at].extent * (reduced[at].extent // lanes)

    batch = max(1, BATCH // len(arrays)) if demands.is_pass else BATCH
    is_whole = demands.is_pass or (results == 1 and bool(traits.device_fence))
    if traits.is_cpu:
        shares_lines = side_by_side or 0 < _distance(kept[0], len(arrays)) < CACHE_LINE
        work = size * (BATCH if demands.is_pass else 1)
        sharing = _cpu_sharing(size, work, results, columns, steps, lanes, shares_lines, traits)
    else:
        is_wide = demands.is_pass or lanes * itemsize >= GPU_PACK_BYTES
        per_unit = GPU_GROUPS_PER_UNIT if is_wide else GPU_NARROW_GROUPS_PER_UNIT
        # One short vector has too few groups to hide latency, unless each takes a single batch.
        min_packs = min(GPU_MIN_PACKS, batch) if is_whole else GPU_MIN_PACKS
        sharing = _gpu_sharing(results, columns, steps, side_by_side, per_unit, min_packs, traits)
    return _Order(lanes, across, at, batch, is_whole, side_by_side, sharing)


def is_huge(shape: Shape) -> bool:
    """Whether a count of elements, or a sum of two, may need more than 31 bits."""
    return math.prod(filter(None, shape)) >= 1 << 30


def _reach(shape: Shape, operand: Operand) -> int:
    return sum(extent * abs(stride) for extent, stride in zip(shape, operand.strides, strict=True))


def _moved(place: Shape, axis: Axis, count: int) -> Shape:
    return tuple(start + step * count for start, step in zip(place, axis.steps, strict=True))


def _distance(axis: Axis, arrays: int) -> int:
    """Return how many bytes a step along the axis skips."""
    return sum(map(abs, axis.steps[:arrays]))


def _axes(shape: Shape, operands: Sequence[Operand]) -> list[Axis]:
    return [Axis(n, tuple(each.strides[at] for each in operands)) for at, n in enumerate(shape)]


def _walk(
    shape: Shape, axes: Shape, operands: Sequence[Operand]
) -> tuple[Shape, list[Axis], list[Axis]]:
    """Return the start, and the fewest kept and reduced axes, that go up through memory."""
    arrays = sum(bool(operand.itemsize) for operand in operands)
    origin = (0,) * len(operands)
    kept: list[Axis] = []
    reduced: list[Axis] = []
    for at, axis in enumerate(_axes(shape, operands)):
        if axis.extent > 1 and sum(axis.steps[:arrays]) < 0:
            origin, axis = _moved(origin, axis, axis.extent - 1), axis.scaled(axis.extent, -1)
        (reduced if at in axes else kept).insert(0, axis)
    for each in (kept, reduced):
        each.sort(key=lambda axis: _distance(axis, arrays) or math.inf)
    return origin, _merged(kept), _merged(reduced)


def _in_c_order(
    shape: Shape, axes: Shape, operands: Sequence[Operand]
) -> tuple[list[Axis], list[list[Axis]]]:
    """Return the kept axes, and the reduced ones in the runs that a dense array would merge."""
    inner_first = [(at in axes, x) for at, x in enumerate(_axes(shape, operands)) if x.extent > 1]
    inner_first.reverse()
    runs = [
        _merged([axis for _, axis in run])
        for is_reduced, run in groupby(inner_first, itemgetter(0))
        if is_reduced
    ]
    return _merged([axis for is_reduced, axis in inner_first if not is_reduced]), runs


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """Return the fewest axes that cover the same elements in the same order."""
    if any(axis.extent == 0 for axis in axes):
        return [axes[0].scaled(0, 0)]
    merged: list[Axis] = []
    for axis in axes:
        if merged and merged[-1].scaled(axis.extent, merged[-1].extent) == axis:
            merged[-1] = merged[-1].scaled(merged[-1].extent * axis.extent, 1)
        elif axis.extent > 1:
            merged.append(axis)
    return merged


def _kept_lanes(
    kept: Sequence[Axis], arrays: Sequence[Operand], lanes: int, is_cpu: bool
) -> tuple[int, int]:
    """Return how many results to compute in a pack, and the kept axis along which they lie."""
    if not is_cpu:
        return 1 if kept[0].extent % lanes else lanes, 0
    lanes = min(lanes, 1 << (max(axis.extent for axis in kept).bit_length() - 1))

    def cost(at: int) -> float:
        extent, steps = kept[at]
        gathers = sum(step not in (0, x.itemsize) for step, x in zip(steps, arrays, strict=False))
        scatters = steps[-1] != 1
        return (1 + CPU_GATHER_COST * gathers + scatters) * -(-extent // lanes) / extent

    return lanes, min((at for at, axis in enumerate(kept) if axis.extent >= lanes), key=cost)


def _cpu_lanes(
    kept: Sequence[Axis], reduced: Sequence[Axis], side_by_side: bool, arrays: int, lanes: int
) -> tuple[int, bool, int]:
    """Return the lanes, whether they lie along a kept axis, and which axis that is."""
    if kept[0].extent >= lanes and (
        side_by_side or reduced[0].extent < max(2 * lanes, CPU_SHORT_ROW)
    ):
        return lanes, True, 0
    long_enough = [
        (_distance(axis, arrays), across, at)
        for across, axes in ((False, reduced), (True, kept))
        for at, axis in enumerate(axes)
        if axis.extent >= lanes
    ]
    return (lanes, *min(long_enough)[1:]) if long_enough else (1, False, 0)


def _accesses(
    arrays: Sequence[Operand], origin: Shape, lane: Axis, others: Sequence[Axis], lanes: int
) -> tuple[Access, ...]:
    def access(at: int, array: Operand) -> Access:
        if lanes > 1 and lane.steps[at] != array.itemsize:
            return Access.STRIDED if lane.steps[at] else Access.REPEATED
        starts = (array.misalignment + origin[at], *(axis.steps[at] for axis in others))
        is_aligned = math.gcd(GPU_PACK_BYTES, *starts) % (lanes * array.itemsize) == 0
        return Access.ALIGNED if is_aligned or lanes == 1 else Access.CONTIGUOUS

    return tuple(access(at, array) for at, array in enumerate(arrays))


def _cpu_sharing(
    size: int,
    work: int,
    results: int,
    columns: int,
    steps: int,
    lanes: int,
    shares_lines: bool,
    traits: Traits,
) -> _Sharing:
    chunks = max(1, min(work // CPU_MIN_CHUNK, traits.compute_units * CPU_CHUNKS_PER_UNIT))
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
    # Many columns take two batches at a time, to load and store their totals less often.
    least = 2 if 2 * width > CPU_MAX_WIDTH else 1
    band = max(least, CPU_BAND_ELEMENTS // (width * lanes * BATCH) if shares_lines else steps)
    return _Sharing(width, splits, band, max(1, min(CPU_MIN_CHUNK, budget // 2) // splits))


def _gpu_sharing(
    results: int,
    columns: int,
    steps: int,
    side_by_side: bool,
    per_unit: int,
    min_packs: int,
    traits: Traits,
) -> _Sharing:
    group = traits.group_size
    narrowest = min(GPU_WIDTH, _power_above(columns), group) if side_by_side else 1
    depth = min(group // narrowest, _power_above(steps // min_packs))
    blocks, resident = -(-columns * depth // group), traits.compute_units * per_unit
    # Either one nearly full wave of groups, or so many waves that the last one matters little.
    splits = resident // blocks if 4 * blocks <= resident else -(-4 * resident // blocks)
    splits = max(1, min(splits, steps // (depth * min_packs)))
    merge_depth = min(_power_above(splits // 4), group // min(8, _power_above(results), group))
    return _Sharing(group // depth, splits, 0, group // merge_depth)


def _power_above(number: int) -> int:
    """Return the least power of two that is at least ``number``."""
    return 1 << max(0, number - 1).bit_length()
