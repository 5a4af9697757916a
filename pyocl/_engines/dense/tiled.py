"""``target = alpha a b + beta target``, with a work-group for each tile of the target."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import View, merge_axes, within_limits
from pyocl._engines.dense.tilings import ADD_SLICES, BATCH_RANK, is_aligned, sum_type, tiling_for
from pyocl._engines.elementwise import assign
from pyocl._runtime import Traits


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
    element above the diagonal may or may not be updated. float16 needs `has_matrix_instructions`.
    """
    if not target.size:
        return
    batch = target.shape[:-2]
    if not a.shape[:-2] == b.shape[:-2] == batch:
        a, b = a.broadcast(batch + a.shape[-2:]), b.broadcast(batch + b.shape[-2:])
    if target.dtype == np.float16:
        a, b = _aligned(a), _aligned(b)
    flags = conjugate_a + 2 * conjugate_b + 4 * lower
    update = (_packed(alpha, target.dtype), _packed(beta, target.dtype), flags)
    within_limits(target.stream, partial(_multiply_add, target, a, b, update))


def _multiply_add(
    c: View, a: View, b: View, update: tuple[object, object, int], traits: Traits
) -> None:
    stream, dtype, (*batch, rows, columns), depth = c.stream, c.dtype, c.shape, a.shape[-1]
    matrices = math.prod(batch)
    tiling = tiling_for(traits, a, b, matrices, update[2] & 3 in (1, 2))
    tiles = matrices * tiling.tiles(rows, columns)
    slices = tiling.slices(tiles, depth, traits.compute_units)
    slice_depth, parts = depth, c
    if slices > 1:
        slice_depth = -(-depth // (32 * slices)) * 32
        slices = -(-depth // slice_depth)
        parts = View.empty(stream, sum_type(dtype), (slices, *c.shape))
    first = c if parts is c else parts.rearranged(c.shape, None, 0)
    scales = update[:2] if parts is c else (_packed(1, dtype), _packed(0, dtype))
    rank, axes = _batch_axes(first, a, b)
    kernels = tiling.spec.on(
        stream, tiling.group_size, macros=tiling.macros, dtype=dtype, result=parts.dtype, rank=rank
    )
    kernels["multiply"](
        *_matrix(first), rows, columns, *scales, update[2],
        *_matrix(a), *_matrix(b), depth, slice_depth, matrices, *axes,
        groups=tiles * slices,
    )  # fmt: skip
    if parts is not c:
        rank, axes = _batch_axes(c, c, c)
        kernels = ADD_SLICES.on(stream, macros=(), dtype=dtype, result=dtype, rank=rank)
        lanes = min(1 << (slices // 16).bit_length(), kernels.group_size)
        kernels["add_slices"](
            *_matrix(c), rows, columns, *update, parts, slices, lanes, matrices, *axes,
            groups=-(-c.size * lanes // kernels.group_size),
        )  # fmt: skip


def _aligned(view: View) -> View:
    """Return the view, or a copy with padded rows. No asynchronous copy is as small as a half."""
    if is_aligned(view):
        return view
    *batch, rows, columns = view.shape
    distinct = (*(n if step else 1 for n, step in zip(batch, view.strides, strict=False)), rows)
    padded = View.empty(view.stream, view.dtype, (*distinct, 8 * max(1, -(-columns // 8))))
    copy = padded.rearranged((*distinct, columns), padded.strides, 0)
    assign(copy, view.rearranged(copy.shape, view.strides, view.offset))
    stack = copy.broadcast(view.shape)
    return stack.rearranged(view.shape, stack.strides[:-2] + copy.strides[-2:], 0)


def _packed(number: complex, dtype: DType) -> complex | bytes:
    return np.array(number, dtype).tobytes() if dtype.kind == "c" else number


def _matrix(view: View) -> tuple[View, int, int]:
    size, strides = view.dtype.itemsize, view.strides
    return view, strides[-2] // size, strides[-1] // size


def _batch_axes(*views: View) -> tuple[int, tuple[int, ...]]:
    """Return the number of a stack's axes, and for each its extent and the views' steps."""
    if math.prod(views[0].shape[:-2]) == 1:
        return BATCH_RANK, (1, 0, 0, 0) * BATCH_RANK
    extents, strides = merge_axes([v.rearranged(v.shape[:-2], v.strides[:-2], 0) for v in views])
    values: tuple[int, ...] = ()
    for extent, *steps in zip(extents, *strides, strict=True):
        values += (extent, *(s // v.dtype.itemsize for s, v in zip(steps, views, strict=True)))
    return max(len(extents), BATCH_RANK), values + (1, 0, 0, 0) * (BATCH_RANK - len(extents))
