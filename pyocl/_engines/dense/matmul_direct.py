"""Products of small depth that would fill too little of a tile."""

from __future__ import annotations

import math

from pyocl._engines.base import GPU_PACK_BYTES, View, pack_type, runs_long_loops, stored_dtype
from pyocl._engines.dense.matmul import (
    CPU_CHUNK_PRODUCTS,
    SHORT_SIDE,
    bound,
    product_spec,
    rounded_up,
)
from pyocl._engines.dense.tilings import Macros

# Fewer multiplications than these are too quick to gain from a kernel built for the short sides.
GPU_OWN_KERNEL_PRODUCTS = 1 << 22
GPU_SHORT_SIDE = 32
# Neighbouring work-items share rows of A. With more than this of them for each work-item, the cache
# drops lines before they are used up.
GPU_ITEM_BYTES = 128

NO_CONSTANTS: Macros = (("SET_CONSTANTS", ""), ("UNROLLED_DEPTH", ""))
DIRECT_CPU = product_spec("matmul_direct_cpu.cl")
DIRECT_GPU = product_spec("matmul_direct_gpu.cl", wide=True)


def multiply_directly(target: View, a: View, b: View) -> None:
    """Enqueue a product of small depth. Only the GPU's kernel takes float16."""
    if runs_long_loops(target.stream.traits):
        _multiply_in_chunks(target, a, b)
    else:
        _multiply_in_blocks(target, a, b)


def _multiply_in_chunks(target: View, a: View, b: View) -> None:
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    is_large = target.size * depth >= CPU_CHUNK_PRODUCTS
    # A work-item takes whole rows or matrices if they are short, to unroll their loops.
    whole_axes = 0 if columns > SHORT_SIDE or not is_large else 1 if rows > SHORT_SIDE else 2
    macros = _constants(a, b, SHORT_SIDE) if is_large else NO_CONSTANTS
    macros += (("WHOLE_AXES", whole_axes),)
    chunk = rounded_up(CPU_CHUNK_PRODUCTS // depth, (1, columns, rows * columns)[whole_axes])
    launch = bound(DIRECT_CPU, macros, 1, target, a, b)
    launch(target.size, chunk, items=-(-target.size // chunk))


def _multiply_in_blocks(target: View, a: View, b: View) -> None:
    (rows, depth), columns, size = a.shape[-2:], b.shape[-1], a.dtype.itemsize
    is_large = target.size * depth >= GPU_OWN_KERNEL_PRODUCTS
    item_rows, item_columns = (_block_side(side) if is_large else 1 for side in (rows, columns))
    across = -(-columns // item_columns)
    item_rows = max(1, min(item_rows, across * GPU_ITEM_BYTES // (depth * size)))
    run = 1
    if is_large and a.strides[-1] == size:
        run = math.gcd(GPU_PACK_BYTES, a.offset, depth * size, *a.strides[:-1]) // size or 1
    macros = _constants(a, b, GPU_SHORT_SIDE) if is_large else NO_CONSTANTS
    macros += (("ITEM_ROWS", item_rows), ("ITEM_COLUMNS", item_columns))
    macros += (("RUN", run), ("RUN_VECTOR", pack_type(stored_dtype(a.dtype), run)))
    count = math.prod(a.shape[:-2]) * -(-rows // item_rows) * across
    bound(DIRECT_GPU, macros, 0, target, a, b)(count, items=count)


def _block_side(side: int) -> int:
    """Return how many of a side's rows or columns a work-item takes."""
    # Three or more work-items share a side, so that their stores are neighbours in memory.
    return 1 if side <= 4 else 2 if side < 16 else 4


def _constants(a: View, b: View, longest: int) -> Macros:
    """Return the macros that tell the compiler the sides up to ``longest``, and the steps of 1."""
    (rows, depth), size = a.shape[-2:], a.dtype.itemsize
    sides = {"rows": rows, "columns": b.shape[-1], "depth": depth}
    steps = {"a_depth": a.strides[-1], "b_depth": b.strides[-2], "b_column": b.strides[-1]}
    known = [f"{name} = {n};" for name, n in sides.items() if n <= longest]
    known += [f"{name} = 1;" for name, step in steps.items() if step == size]
    if depth <= longest and a.strides[-2] == depth * size:
        known.append(f"a_row = {depth};")
    return ("SET_CONSTANTS", " ".join(known)), ("UNROLLED_DEPTH", "UNROLLED")
