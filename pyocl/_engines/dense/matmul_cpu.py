"""A CPU's kernels for a matrix and a vector, and for matrices that fill tiles."""

from __future__ import annotations

import math
from functools import cache, partial

from pyocl._core.queues import device_of
from pyocl._dtypes import DType, c_name
from pyocl._engines.base import CPU_CHUNKS_PER_UNIT, View, real_part, runs_long_loops, within_limits
from pyocl._engines.dense.matmul import (
    CPU_CHUNK_PRODUCTS,
    SHORT_SIDE,
    bound,
    product_spec,
    rounded_up,
)
from pyocl._engines.dense.tilings import MAX_SLICE_DEPTH, MIN_SLICE_DEPTH, Macros
from pyocl._runtime import Traits

# Enough work-groups to even out a CPU's cores.
GROUPS_PER_UNIT = 2
# The multiplications that pay for a kernel built for a few long rows that meet a vector.
CPU_FEW_ROWS_PRODUCTS = 1 << 19
# Enough rows to hide the packing of B.
CPU_TILE_ROWS = 528
# What is packed at a time stays in the second-level cache.
CPU_PACKED_BYTES = 1 << 18
# A longer row that meets a vector is cut up by a reduction, which is more accurate.
CPU_LONGEST_ROW = 1 << 20
# Sums for this many rows stay in the first-level cache.
CPU_STRIP_BYTES = 1 << 14
VECTOR_BYTES = 32

VECTOR, PACKED = product_spec("matmul_vector.cl"), product_spec("matmul_packed.cl")


def suits_vector_kernel(a: View) -> bool:
    """Whether `multiply_by_vector` can take this matrix, and is the fastest way to."""
    if not runs_long_loops(a.stream.traits) or a.dtype.kind not in "fc" or len(a.shape) != 2:
        return False
    (rows, depth), size = a.shape, a.dtype.itemsize
    if a.size < (CPU_CHUNK_PRODUCTS if rows > SHORT_SIDE else CPU_FEW_ROWS_PRODUCTS):
        return False
    if a.strides[1] == size:
        return rows > SHORT_SIDE and SHORT_SIDE < depth <= CPU_LONGEST_ROW
    return a.strides[0] == size and depth > SHORT_SIDE


def multiply_by_vector(a: View, b: View, target: View | None) -> tuple[View, int]:
    """Enqueue a matrix times one contiguous column. Return what `multiply_in_tiles` does."""
    stream, (rows, depth), size = a.stream, a.shape, a.dtype.itemsize
    tasks = min(a.size // CPU_CHUNK_PRODUCTS, CPU_CHUNKS_PER_UNIT * stream.traits.compute_units)
    along_rows = a.strides[1] == size
    macros = (("ALONG_ROWS", along_rows), *_vectors(a.dtype, VECTOR_BYTES))
    if along_rows:
        slices, quarter = 1, -(-rows // (4 * tasks))
        groups, leading = -(-rows // (4 * quarter)), [quarter]
    else:
        # Each of the four streams has sums of its own, if they fit in registers.
        is_short = rows <= SHORT_SIDE
        macros += (("SHORT_HEIGHT", rows * is_short),)
        slice_depth = -(-depth // max(1, depth // (MIN_SLICE_DEPTH * (4 if is_short else 1))))
        slices = -(-depth // slice_depth)
        strips = max(-(-tasks // slices), -(-rows * size // CPU_STRIP_BYTES))
        strip = rounded_up(-(-rows // strips), SHORT_SIDE)
        groups, leading = -(-rows // strip) * slices, [strip, slice_depth]
    if slices > 1 or target is None:
        target = View.empty(stream, a.dtype, (slices, rows))
    bound(VECTOR, macros, 1, target, a, b)(*leading, groups=groups)
    return target, slices


def multiply_in_tiles(a: View, b: View, target: View | None) -> tuple[View, int]:
    """Enqueue a product. Return where it goes, which may be ``target``, and its number of slices.

    A deep product with few tiles is cut into slices, so that it occupies the whole device. The
    result then has one more axis in front, which the caller sums over.
    """
    return within_limits(a.stream, partial(_multiply_in_tiles, a, b, target))


def _multiply_in_tiles(a: View, b: View, target: View | None, traits: Traits) -> tuple[View, int]:
    stream, (*batch, rows, depth), columns = a.stream, a.shape, b.shape[-1]
    matrices = math.prod(batch)
    wanted = GROUPS_PER_UNIT * traits.compute_units
    vector_bytes = 4 * max(4, device_of(stream.queue).native_vector_width_float)
    room = min(stream.traits.local_bytes, CPU_PACKED_BYTES)
    macros, tile_columns = _packing(vector_bytes, room, a.dtype)
    # Equal tiles, of whole blocks of either height.
    tile_rows = rounded_up(-(-rows // -(-rows // CPU_TILE_ROWS)), 12)
    tiles = matrices * -(-rows // tile_rows) * -(-columns // tile_columns)
    slices = max(min(wanted // tiles, depth // MIN_SLICE_DEPTH), -(-depth // MAX_SLICE_DEPTH))
    slice_depth = rounded_up(-(-depth // slices), 32)
    slices = -(-depth // slice_depth)
    if slices > 1:
        target = View.empty(stream, a.dtype, (slices, *batch, rows, columns))
    elif target is None:
        target = View.empty(stream, a.dtype, (*batch, rows, columns))
    launch = bound(PACKED, macros, 1, target, a, b)
    launch(tile_rows, matrices, slice_depth, groups=tiles * slices)
    return target, slices


@cache
def _packing(vector_bytes: int, room: int, dtype: DType) -> tuple[Macros, int]:
    """Return the constants of ``matmul_packed.cl``, and the columns of its tile."""
    # Sums and operands together fill 16 vector registers.
    reach, block_rows = 4 if dtype.kind == "c" else 6, 24
    columns = 256 if dtype.itemsize <= 4 else 128
    while (step := room // dtype.itemsize // (columns + block_rows) // 16 * 16 - 16) < 64:
        columns //= 2
    step = min(step, 256)
    macros = {
        **dict(_vectors(dtype, vector_bytes)),
        "REACH": reach,
        "BLOCK_ROWS": block_rows,
        "TILE_COLUMNS": columns,
        "STEP": step,
        # Padded, so that rows and panels do not compete for the same cache sets.
        "A_PITCH": step + 16,
        "B_PITCH": step + 1,
    }
    return tuple(macros.items()), columns


def _vectors(dtype: DType, vector_bytes: int) -> Macros:
    part = real_part(dtype)
    parts = min(16, vector_bytes // part.itemsize)
    pointer = f"(global {c_name(part)} *)(place)"
    return (
        ("VECTOR", f"{c_name(part)}{parts}"),
        ("LANES", parts * part.itemsize // dtype.itemsize),
        ("LOAD(place)", f"vload{parts}(0, {pointer})"),
        ("STORE(value, place)", f"vstore{parts}(value, 0, {pointer})"),
    )
