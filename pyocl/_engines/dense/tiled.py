"""``target = alpha a b + beta target``, with a work-group for each tile of the target."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import KernelSpec, View, defines, merge_axes, within_limits
from pyocl._runtime import Traits

# Stacks of up to this many unmergeable axes share one kernel.
BATCH_RANK = 2
# Rounding errors grow with the length of a running sum, so longer products are cut into slices.
MAX_SLICE_DEPTH = 1 << 15
# A thinner slice costs more to store and add than to compute.
MIN_SLICE_DEPTH = 256
# Enough work-groups to keep a GPU's unit busy.
GROUPS_PER_UNIT = 2
STEP = 8

Macros = tuple[tuple[str, object], ...]


def _sum_type(dtype: DType) -> DType:
    # C would promote narrower integers to int, whose overflow is undefined.
    return np.dtype("u4") if dtype.itemsize < 4 else dtype


def _generate(traits: Traits, macros: Macros, dtype: DType, result: DType, rank: int) -> str:
    shared = {
        "ELEMENT": dtype,
        "RESULT": result,
        "SUM": _sum_type(dtype),
        "IS_BOOL": dtype.kind == "b",
        "IS_COMPLEX": dtype.kind == "c",
        "BATCH_AXES(X)": " ".join(f"X({axis})" for axis in range(rank)),
    }
    return defines(shared | dict(macros))


_spec = partial(KernelSpec, constants=("macros", "dtype", "result", "rank"), generate=_generate)
TILED = _spec(__file__, "tiled.cl", main="multiply")
ADD_SLICES = _spec(__file__, "add_slices.cl", wide=True)


class Tiling(NamedTuple):
    """How a product is shared among work-groups."""

    spec: KernelSpec
    macros: Macros
    group_size: int
    rows: int
    columns: int
    max_depth: int = MAX_SLICE_DEPTH


def multiply_add(
    target: View,
    a: View,
    b: View,
    alpha: complex = 1,
    beta: complex = 0,
    *,
    conjugate_a: bool = False,
    conjugate_b: bool = False,
    lower: bool = False,
) -> None:
    """Enqueue ``target = alpha a b + beta target``, which with ``beta`` 0 is not read.

    The views have any strides, and one dtype that is not a signed integer. The operands' stacks
    broadcast to the target's, with which they have no element in common. With ``lower``, each
    element above the diagonal may or may not be updated.
    """
    if not target.size:
        return
    if batch := target.shape[:-2]:
        a, b = a.broadcast(batch + a.shape[-2:]), b.broadcast(batch + b.shape[-2:])
    flags = conjugate_a + 2 * conjugate_b + 4 * lower
    update = (_packed(alpha, target.dtype), _packed(beta, target.dtype), flags)
    within_limits(target.stream, partial(_multiply_add, target, a, b, update))


def _multiply_add(
    c: View, a: View, b: View, update: tuple[object, object, int], traits: Traits
) -> None:
    stream, dtype, (*batch, rows, columns), depth = c.stream, c.dtype, c.shape, a.shape[-1]
    matrices = math.prod(batch)
    tiling = _tiling(traits, dtype, matrices, rows, columns, depth)
    tiles = matrices * -(-rows // tiling.rows) * -(-columns // tiling.columns)
    # A deep product with few tiles is cut into slices, so that it occupies the whole device.
    wanted = GROUPS_PER_UNIT * traits.compute_units * traits.wide_group_size // tiling.group_size
    slices = max(min(wanted // tiles, depth // MIN_SLICE_DEPTH), -(-depth // tiling.max_depth))
    slice_depth, parts = depth, c
    if slices > 1:
        slice_depth = -(-depth // (32 * slices)) * 32
        slices = -(-depth // slice_depth)
        parts = View.empty(stream, _sum_type(dtype), (slices, *c.shape))
    first = c if parts is c else parts.rearranged(c.shape, None, 0)
    scales = update[:2] if parts is c else (_packed(1, dtype), _packed(0, dtype))
    rank, axes = _batch_axes(first, a, b)
    kernels = tiling.spec.on(
        stream, tiling.group_size, macros=tiling.macros, dtype=dtype, result=parts.dtype, rank=rank
    )
    kernels["multiply"](
        *_matrix(first), rows, columns, *scales, update[2],
        *_matrix(a), *_matrix(b), depth, slice_depth, matrices, *axes,
        groups=tiles * max(slices, 1),
    )  # fmt: skip
    if parts is not c:
        rank, axes = _batch_axes(c, c, c)
        kernels = ADD_SLICES.on(stream, macros=(), dtype=dtype, result=dtype, rank=rank)
        lanes = min(1 << (slices // 16).bit_length(), kernels.group_size)
        kernels["add_slices"](
            *_matrix(c), rows, columns, *update, parts, slices, lanes, matrices, *axes,
            groups=-(-c.size * lanes // kernels.group_size),
        )  # fmt: skip


def _packed(number: complex, dtype: DType) -> complex | bytes:
    return np.array(number, dtype).tobytes() if dtype.kind == "c" else number


def _matrix(view: View) -> tuple[View, int, int]:
    size, strides = view.dtype.itemsize, view.strides
    return view, strides[-2] // size, strides[-1] // size


def _batch_axes(*views: View) -> tuple[int, tuple[int, ...]]:
    """Return the number of a stack's axes, and for each its extent and the views' steps."""
    if len(views[0].shape) == 2:
        return BATCH_RANK, (1, 0, 0, 0) * BATCH_RANK
    extents, strides = merge_axes([v.rearranged(v.shape[:-2], v.strides[:-2], 0) for v in views])
    values: tuple[int, ...] = ()
    for extent, *steps in zip(extents, *strides, strict=True):
        values += (extent, *(s // v.dtype.itemsize for s, v in zip(steps, views, strict=True)))
    return max(len(extents), BATCH_RANK), values + (1, 0, 0, 0) * (BATCH_RANK - len(extents))


def _tiling(
    traits: Traits, dtype: DType, matrices: int, rows: int, columns: int, depth: int
) -> Tiling:
    large, small = _tilings(
        traits.wide_group_size, traits.local_bytes, traits.max_loop_steps, dtype.itemsize
    )
    tiles = -(-rows // large.rows) * -(-columns // large.columns)
    is_filled = 2 * rows * columns > tiles * large.rows * large.columns
    is_plenty = 2 * matrices * tiles * max(1, depth // MIN_SLICE_DEPTH) >= traits.compute_units
    return large if is_filled and is_plenty else small


@cache
def _tilings(group_size: int, room: int, loop_steps: int, itemsize: int) -> tuple[Tiling, Tiling]:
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
        return Tiling(TILED, macros, side * side, side * reach, side * reach, depth)

    return tiling(16, 8 if size == 4 else 4), tiling(8, 4)
