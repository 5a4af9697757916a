"""Which kernel multiplies two matrices, and in tiles of what size."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pyocl._core.queues import device_of
from pyocl._dtypes import DType, c_name
from pyocl._engines.base import KernelSpec, View, defines, real_part, stored_dtype
from pyocl._runtime import Traits

# Stacks of up to this many unmergeable axes share one kernel.
BATCH_RANK = 2
# Rounding errors grow with the length of a running sum, so longer products are cut into slices.
MAX_SLICE_DEPTH = 1 << 15
# A thinner slice costs more to store and add than to compute.
MIN_SLICE_DEPTH = 256
# With fewer, a smaller tile is faster.
MIN_GROUPS_PER_UNIT = 0.75
STEP = 8
# NVIDIA's GPUs whose matrix instruction for doubles is as fast as their arithmetic on floats.
FAST_IN_DOUBLES = (80, 90)
FIRST_WITH_ASYNC_COPIES = 80
MMA_LOCAL_BYTES = 48 << 10
MMA_PAYING_DEPTH = 1024
# Only Hopper has wgmma. Its kernel takes more local memory than the driver reports, and a target
# that the compiler does not offer, so it is kept from drivers older than it has run on.
WGMMA_CAPABILITY, FIRST_WGMMA_DRIVER = 90, 580

Macros = tuple[tuple[str, object], ...]


def sum_type(dtype: DType) -> DType:
    if dtype == np.float16:
        return np.dtype("f4")
    # C would promote narrower integers to int, whose overflow is undefined.
    return np.dtype("u4") if dtype.itemsize < 4 else dtype


def element_macros(dtype: DType, rank: int) -> dict[str, object]:
    """Return what every kernel for products knows of its elements and its stack."""
    return {
        "ELEMENT": stored_dtype(dtype),
        "SUM": sum_type(dtype),
        "IS_HALF": dtype == np.float16,
        "IS_BOOL": dtype.kind == "b",
        "IS_COMPLEX": dtype.kind == "c",
        "BATCH_AXES(X)": " ".join(f"X({axis})" for axis in range(rank)),
    }


def _generate(traits: Traits, macros: Macros, dtype: DType, result: DType, rank: int) -> str:
    stored = stored_dtype(result)
    shared = {
        "RESULT": stored,
        "PAIR": c_name(real_part(stored)) + ("4" if dtype.kind == "c" else "2"),
        "RESULT_IS_HALF": result == np.float16,
    }
    return defines(shared | element_macros(dtype, rank) | dict(macros))


_spec = partial(KernelSpec, constants=("macros", "dtype", "result", "rank"), generate=_generate)
TILED = _spec(__file__, "tiled.cl", main="multiply")
MMA = _spec(__file__, "mma.cl", main="multiply")
WGMMA = _spec(__file__, "wgmma.cl", main="multiply")
ADD_SLICES = _spec(__file__, "add_slices.cl", wide=True)


class Tiling(NamedTuple):
    """How a product is shared among work-groups."""

    spec: KernelSpec
    macros: Macros
    group_size: int
    rows: int
    columns: int
    groups_per_unit: int
    """How many keep a compute unit busy."""
    paying_depth: int
    """Slices pay for the kernel that adds them up if there is at least twice this depth."""
    max_depth: int = MAX_SLICE_DEPTH

    def tiles(self, rows: int, columns: int) -> int:
        return -(-rows // self.rows) * -(-columns // self.columns)

    def slices(self, tiles: int, depth: int, compute_units: int) -> int:
        """Return into how many parts to cut the depth, so that few tiles occupy the device."""
        room = self.groups_per_unit * compute_units // tiles
        pays = room > 2 and depth >= 2 * self.paying_depth
        return max(min(room, depth // MIN_SLICE_DEPTH) if pays else 1, -(-depth // self.max_depth))


class MmaShape(NamedTuple):
    """The constants of ``mma.cl``, and how many such groups a compute unit has registers for."""

    tile_rows: int
    tile_columns: int
    warp_rows: int
    warp_columns: int
    step: int
    stages: int
    groups_per_unit: int


# By the dtype's character, from large to small, as measured on an H100.
MMA_SHAPES = {
    "e": ((128, 128, 64, 64, 32, 3, 2), (64, 64, 32, 32, 32, 4, 4)),
    "f": ((128, 64, 64, 32, 16, 3, 2), (64, 64, 32, 32, 16, 4, 4), (32, 32, 16, 16, 32, 4, 6)),
    "d": ((128, 64, 64, 32, 8, 3, 2), (64, 64, 32, 32, 8, 4, 4), (32, 32, 16, 16, 16, 4, 6)),
    "F": ((64, 64, 32, 32, 8, 4, 2), (32, 32, 16, 16, 16, 4, 4)),
    "D": ((64, 64, 32, 32, 8, 3, 2), (32, 32, 16, 16, 8, 4, 4)),
}
WGMMA_SHAPE = MmaShape(128, 256, 16, 256, 64, 4, 1)


def has_matrix_instructions(traits: Traits, dtype: DType) -> bool:
    """Whether ``mma.cl`` runs on a device, and is the faster kernel there."""
    if dtype == np.float16:
        return traits.compute_capability >= FIRST_WITH_ASYNC_COPIES
    return traits.compute_capability in FAST_IN_DOUBLES and dtype.kind in "fc"


def _has_wgmma(a: View) -> bool:
    if a.dtype != np.float16 or a.stream.traits.compute_capability != WGMMA_CAPABILITY:
        return False
    return int(device_of(a.stream.queue).driver_version.partition(".")[0]) >= FIRST_WGMMA_DRIVER


def is_aligned(view: View) -> bool:
    """Whether the rows or columns are contiguous, and each starts at a multiple of 16 bytes."""
    *outer, one, other = view.strides
    is_contiguous = min(one, other) == view.dtype.itemsize
    return is_contiguous and math.gcd(16, view.offset, max(one, other), *outer) == 16


def tiling_for(traits: Traits, a: View, b: View, matrices: int, conjugates_one: bool) -> Tiling:
    """Return the largest tiling that a product fills, and with which it occupies the device."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    if has_matrix_instructions(traits, a.dtype):
        by_depth = abs(a.strides[-1]) <= abs(a.strides[-2]), abs(b.strides[-2]) < abs(b.strides[-1])
        copy_bytes = 16 if is_aligned(a) and is_aligned(b) else a.dtype.itemsize
        tilings = _mma_tilings(
            traits.compute_capability, a.dtype, copy_bytes, *by_depth, conjugates_one, _has_wgmma(a)
        )
    else:
        limits = traits.wide_group_size, traits.local_bytes, traits.max_loop_steps
        tilings = _portable_tilings(*limits, a.dtype.itemsize)
    # A shallow product waits for its target, which more and smaller groups hide better.
    for tiling in tilings[-2:-1] if depth < MIN_SLICE_DEPTH else tilings[:-1]:
        tiles = tiling.tiles(rows, columns)
        is_filled = 2 * rows * columns > tiles * tiling.rows * tiling.columns
        groups = matrices * tiles * max(1, depth // tiling.paying_depth)
        if is_filled and groups >= MIN_GROUPS_PER_UNIT * traits.compute_units:
            return tiling
    return tilings[-1]


@cache
def _mma_tilings(
    capability: int,
    dtype: DType,
    copy_bytes: int,
    a_by_depth: bool,
    b_by_depth: bool,
    conjugates_one: bool,
    has_wgmma: bool,
) -> tuple[Tiling, ...]:
    shared: Macros = (
        ("COMPUTE_CAPABILITY", capability),
        ("A_BY_DEPTH", a_by_depth),
        ("B_BY_DEPTH", b_by_depth),
        ("CONJUGATES_ONE", conjugates_one and dtype.kind == "c"),
        ("COPY_BYTES", copy_bytes),
        # Only the widest copies can go past the first-level cache.
        ("CACHING", '"cg"' if copy_bytes == 16 else '"ca"'),
    )
    # Older drivers may take a few bytes of local memory for themselves.
    room = MMA_LOCAL_BYTES - (capability < 90)

    def tiling(spec: KernelSpec, shape: MmaShape, macros: Macros) -> Tiling:
        rows, columns = shape.tile_rows, shape.tile_columns
        macros += tuple((name.upper(), value) for name, value in shape._asdict().items())
        items = 32 * rows // shape.warp_rows * columns // shape.warp_columns
        return Tiling(spec, macros, items, rows, columns, shape.groups_per_unit, MMA_PAYING_DEPTH)

    tilings = [tiling(WGMMA, WGMMA_SHAPE, shared + _wgmma_operands())] if has_wgmma else []
    for shape in map(MmaShape._make, MMA_SHAPES[dtype.char]):
        fitting = room // ((shape.tile_rows + shape.tile_columns) * shape.step * dtype.itemsize)
        tilings.append(tiling(MMA, shape._replace(stages=min(shape.stages, fitting)), shared))
    return tuple(tilings)


def _wgmma_operands() -> Macros:
    """Return the lists of a work-item's sums, all of which the instruction names."""
    sums = range(WGMMA_SHAPE.tile_columns // 2)
    return (
        ("SUMS", ", ".join(f'"+f"(sums[0][{i // 4}].at[{i % 4}])' for i in sums)),
        ("SUM_NUMBERS", '"' + ", ".join(f"%{i}" for i in sums) + '"'),
    )


@cache
def _portable_tilings(
    group_size: int, room: int, loop_steps: int, itemsize: int
) -> tuple[Tiling, ...]:
    size = max(4, itemsize)

    def tiling(side: int, reach: int) -> Tiling:
        side = min(side, 1 << (group_size.bit_length() - 1) // 2)
        reach, run = min(reach, side), min(16 // size, side)
        step = min(max(STEP, side // reach), side * side)
        while 4 * step * (side * reach + run) * size > room and reach > run:
            reach //= 2
        words = f"uint{run * size // 4}".removesuffix("1")
        macros: Macros = (("SIDE", side), ("REACH", reach), ("STEP", step))
        macros += (("RUN", run), ("RUN_WORDS", words))
        # The allowance covers the loops within a layer, should the compiler not unroll them.
        depth = min(MAX_SLICE_DEPTH, loop_steps // (2 * reach * reach))
        return Tiling(
            TILED,
            macros,
            side * side,
            side * reach,
            side * reach,
            2 * group_size // side**2,
            MIN_SLICE_DEPTH,
            depth,
        )

    return tiling(16, 8 if size == 4 else 4), tiling(8, 4)
