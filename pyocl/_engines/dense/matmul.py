"""Kernels for stacks of matrix products, and the choice of their tiles.

The operands have shapes (*batch, rows, depth) and (*batch, depth, columns), any strides, one dtype
that is not a signed integer, and no extent of zero. A target is contiguous, and overlaps neither.
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

from pyocl._core.kernels import Launch
from pyocl._core.queues import device_of
from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    KernelSpec,
    View,
    defines,
    merge_axes,
    real_part,
    runs_long_loops,
    within_limits,
)
from pyocl._runtime import Stream, Traits

# Batches of up to this many unmergeable axes share one kernel.
BATCH_RANK = 2
# Rounding errors grow with the length of a running sum, so longer products are cut into slices.
MAX_SLICE_DEPTH = 1 << 15
# A thinner slice costs more to store and add than to compute.
MIN_SLICE_DEPTH = 256
# Enough work-groups to keep a GPU's unit busy, or to even out a CPU's cores.
GROUPS_PER_UNIT = 2
# The multiplications that pay for a task on a CPU.
CPU_CHUNK_PRODUCTS = 1 << 16
# Enough rows to hide the packing of B.
CPU_TILE_ROWS = 528
# What is packed at a time stays in the second-level cache.
CPU_PACKED_BYTES = 1 << 18
# A matrix that meets a vector: the shortest side worth a kernel of its own, and the longest row.
CPU_VECTOR_SIDES = (32, 1 << 20)
# Sums for this many rows stay in the first-level cache.
CPU_STRIP_BYTES = 1 << 14

Macros = tuple[tuple[str, object], ...]


def _generate(traits: Traits, macros: Macros, dtype: DType, rank: int) -> str:
    shared = {
        "ELEMENT": dtype,
        # C would promote narrower integers to int, whose overflow is undefined.
        "SUM": "uint" if dtype.itemsize < 4 else dtype,
        "IS_BOOL": dtype.kind == "b",
        "IS_COMPLEX": dtype.kind == "c",
        "BATCH_AXES(X)": " ".join(f"X({axis})" for axis in range(rank)),
    }
    return defines(shared | dict(macros)) + "#include <pyocl/complex.h>" * (dtype.kind == "c")


def _spec(file: str, wide: bool = False) -> KernelSpec:
    names = ("macros", "dtype", "rank")
    return KernelSpec(
        __file__, "matmul.cl", file, constants=names, generate=_generate, main="multiply", wide=wide
    )


DIRECT, VECTOR = _spec("matmul_direct.cl", wide=True), _spec("matmul_vector.cl")
PACKED = _spec("matmul_packed.cl")


class Tiling(NamedTuple):
    """How a product is shared among work-groups."""

    spec: KernelSpec
    macros: Macros
    group_size: int
    rows: int
    columns: int
    max_depth: int = MAX_SLICE_DEPTH


def multiply_directly(target: View, a: View, b: View) -> None:
    """Enqueue a product of small depth, with a loop for each element."""
    is_chunked = runs_long_loops(target.stream.traits)
    chunk = CPU_CHUNK_PRODUCTS // a.shape[-1] if is_chunked else 1
    launch = _bound(DIRECT, (("CHUNKED", is_chunked),), int(is_chunked), target, a, b)
    launch(target.size, chunk, items=-(-target.size // chunk))


def suits_vector_kernel(a: View) -> bool:
    """Whether `multiply_by_vector` can take this matrix, and is the fastest way to."""
    shortest, longest = CPU_VECTOR_SIDES
    if not runs_long_loops(a.stream.traits) or a.dtype.kind != "f" or len(a.shape) != 2:
        return False
    size = a.dtype.itemsize
    is_dense = a.shape[1] <= longest if a.strides[1] == size else a.strides[0] == size
    return is_dense and min(a.shape) >= shortest and a.size >= CPU_CHUNK_PRODUCTS


def multiply_by_vector(a: View, b: View, target: View | None) -> tuple[View, int]:
    """Enqueue a matrix times one contiguous column. Return what `multiply_in_tiles` does."""
    stream, (rows, depth), size = a.stream, a.shape, a.dtype.itemsize
    tasks = min(a.size // CPU_CHUNK_PRODUCTS, CPU_CHUNKS_PER_UNIT * stream.traits.compute_units)
    along_rows, lanes = a.strides[1] == size, 32 // size
    if along_rows:
        slices, quarter = 1, -(-rows // (4 * tasks))
        groups, leading = -(-rows // (4 * quarter)), [quarter]
    else:
        slices = -(-depth // MIN_SLICE_DEPTH)
        strips = max(-(-tasks // slices), -(-rows * size // CPU_STRIP_BYTES))
        strip = _rounded_up(-(-rows // strips), 16)
        groups, leading = -(-rows // strip) * slices, [strip, MIN_SLICE_DEPTH]
    if slices > 1 or target is None:
        target = View.empty(stream, a.dtype, (slices, rows))
    macros = (("ALONG_ROWS", int(along_rows)), ("LANES", lanes), ("FOUR", f"{c_name(a.dtype)}4"))
    _bound(VECTOR, macros + _vectors(a.dtype, lanes), 1, target, a, b)(*leading, groups=groups)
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
    tiling = _packed_tiling(stream, a.dtype, rows)
    tiles = matrices * -(-rows // tiling.rows) * -(-columns // tiling.columns)
    slices = max(min(wanted // tiles, depth // MIN_SLICE_DEPTH), -(-depth // tiling.max_depth))
    slice_depth = _rounded_up(-(-depth // slices), 32)
    slices = -(-depth // slice_depth)
    if slices > 1:
        target = View.empty(stream, a.dtype, (slices, *batch, rows, columns))
    elif target is None:
        target = View.empty(stream, a.dtype, (*batch, rows, columns))
    launch = _bound(tiling.spec, tiling.macros, tiling.group_size, target, a, b)
    launch(tiling.rows, matrices, slice_depth, groups=tiles * slices)
    return target, slices


def _rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def _packed_tiling(stream: Stream, dtype: DType, rows: int) -> Tiling:
    vector_bytes = 4 * max(4, device_of(stream.queue).native_vector_width_float)
    tiling = _packing(vector_bytes, min(stream.traits.local_bytes, CPU_PACKED_BYTES), dtype)
    # Equal tiles, of whole blocks of either height.
    return tiling._replace(rows=_rounded_up(-(-rows // -(-rows // CPU_TILE_ROWS)), 12))


@cache
def _packing(vector_bytes: int, room: int, dtype: DType) -> Tiling:
    part = real_part(dtype)
    parts = min(16, vector_bytes // part.itemsize)
    lanes = parts * part.itemsize // dtype.itemsize
    # Sums and operands together fill 16 vector registers.
    reach, block_rows = 4 if dtype.kind == "c" else 6, 24
    columns = 256 if dtype.itemsize <= 4 else 128
    while (step := room // dtype.itemsize // (columns + block_rows) // 16 * 16 - 16) < 64:
        columns //= 2
    step = min(step, 256)
    macros = {
        **dict(_vectors(part, parts)),
        "LANES": lanes,
        "REACH": reach,
        "BLOCK_ROWS": block_rows,
        "TILE_COLUMNS": columns,
        "STEP": step,
        # Padded, so that rows and panels do not compete for the same cache sets.
        "A_PITCH": step + 16,
        "B_PITCH": step + 1,
    }
    return Tiling(PACKED, tuple(macros.items()), 1, CPU_TILE_ROWS, columns)


def _vectors(part: DType, parts: int) -> Macros:
    pointer = f"(global {c_name(part)} *)(place)"
    return (
        ("VECTOR", f"{c_name(part)}{parts}"),
        ("LOAD(place)", f"vload{parts}(0, {pointer})"),
        ("STORE(value, place)", f"vstore{parts}(value, 0, {pointer})"),
    )


def _bound(spec: KernelSpec, macros: Macros, group_size: int, c: View, a: View, b: View) -> Launch:
    """Return the kernel with its ``PARAMETERS`` filled in."""
    size, rank = a.dtype.itemsize, 0
    values: list[object] = [c, a.shape[-2], b.shape[-1], a.shape[-1]]
    for view in (a, b):
        values += (view, view.strides[-2] // size, view.strides[-1] // size)
    if len(a.shape) > 2:
        extents, steps = merge_axes([v.rearranged(v.shape[:-2], v.strides[:-2], 0) for v in (a, b)])
        rank = len(extents)
        for extent, a_step, b_step in zip(extents, *steps, strict=True):
            values += (extent, a_step // size, b_step // size)
    values += (1, 0, 0) * (BATCH_RANK - rank)
    kernels = spec.on(
        c.stream, group_size, macros=macros, dtype=a.dtype, rank=max(rank, BATCH_RANK)
    )
    return partial(kernels["multiply"], *values)
