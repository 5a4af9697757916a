"""What the launches of kernels that start with ``matmul.cl`` share.

The operands have shapes (*batch, rows, depth) and (*batch, depth, columns), any strides, one dtype
that is not a signed integer, and no extent of zero. A target is contiguous, and overlaps neither.
"""

from __future__ import annotations

from functools import partial

from pyocl._core.kernels import Launch
from pyocl._dtypes import DType
from pyocl._engines.base import KernelSpec, View, defines, merge_axes
from pyocl._engines.dense.tilings import BATCH_RANK, Macros, element_macros
from pyocl._runtime import Traits

# The multiplications that pay for a task on a CPU, and for a kernel built for the short sides.
CPU_CHUNK_PRODUCTS = 1 << 16
# On a CPU, a loop of up to this length is worth unrolling.
SHORT_SIDE = 16


def _generate(traits: Traits, macros: Macros, dtype: DType, rank: int) -> str:
    include = "#include <pyocl/complex_products.h>" * (dtype.kind == "c")
    return defines(element_macros(dtype, rank) | dict(macros)) + include


def product_spec(file: str, wide: bool = False) -> KernelSpec:
    names = ("macros", "dtype", "rank")
    return KernelSpec(
        __file__, "matmul.cl", file, constants=names, generate=_generate, main="multiply", wide=wide
    )


def rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def bound(spec: KernelSpec, macros: Macros, group_size: int, c: View, a: View, b: View) -> Launch:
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
