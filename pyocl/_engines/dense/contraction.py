"""Stacks of matrix products of any shape, each sent to the kernel that suits it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import Expression, Shape, View, runs_long_loops, working_dtype
from pyocl._engines.dense.host_blas import multiply_by_blas, suits_blas
from pyocl._engines.dense.matmul_cpu import (
    multiply_by_vector,
    multiply_in_tiles,
    suits_vector_kernel,
)
from pyocl._engines.dense.matmul_direct import multiply_directly
from pyocl._engines.dense.tiled import multiply_add
from pyocl._engines.dense.tilings import has_matrix_instructions
from pyocl._engines.elementwise import copied, dense
from pyocl._engines.reduce import reduced, times, total


class Limits(NamedTuple):
    """Where tiles stop paying, because the result would leave most of one empty."""

    side: int
    """A result is thin with at most this many rows or columns,"""
    size: int
    """or this many elements."""
    depth: int
    """Up to this depth, a thin result takes a loop per element, and beyond it a reduction."""
    right_size: int
    """So is a product whose right factor has no side above `depth`, and at most this size."""
    left_size: int
    """The same for the left factor."""

    def is_thin(self, rows: int, depth: int, columns: int) -> bool:
        return (
            min(rows, columns) <= self.side
            or rows * columns <= self.size
            or (max(depth, columns) <= self.depth and depth * columns <= self.right_size)
            or (max(rows, depth) <= self.depth and rows * depth <= self.left_size)
        )


CPU_LIMITS = Limits(side=2, size=25, depth=16, right_size=16, left_size=0)
# By itemsize: the loop is bound by the bytes that it loads.
GPU_LIMITS = {
    itemsize: Limits(side=4, size=64, depth=32, right_size=4096 // itemsize, left_size=192)
    for itemsize in (1, 2, 4, 8, 16)
}
SMALLEST_TILE = 32
# An operand that is read this often is worth a copy that lies the same way as the other one.
OFTEN = 16


def contract(
    a: View, b: View, batch: Shape, dtype: DType, target: View | None, *, conjugate: bool = False
) -> View:
    """Enqueue ``a @ b`` for stacks that broadcast to ``batch``, with ``a`` conjugated if asked.

    Returns contiguous elements of ``dtype`` in C order, in no particular shape. They may be in
    ``target``, which must then be contiguous, of that dtype, and apart from the operands.
    """
    working = working_dtype(dtype)
    if working != dtype and not _takes_halves(a, b, dtype):
        return copied(contract(a, b, batch, working, None), dtype)
    a = a if a.dtype == dtype else copied(a, dtype)
    b = b if b.dtype == dtype else copied(b, dtype)
    if dtype.kind != "i":
        return _multiplied(a, b, batch, target, conjugate and dtype.kind == "c")
    # Signed integers wrap around as unsigned ones do, and share their kernels.
    word = canonical(f"u{dtype.itemsize}")
    words = target and target.retyped(word)
    result = _multiplied(a.retyped(word), b.retyped(word), batch, words, False)
    return target if target and result is words else result.retyped(dtype)


def _takes_halves(a: View, b: View, dtype: DType) -> bool:
    """Whether a product goes to the loop or the tiles, which read float16 without a wider copy."""
    (rows, depth), columns, limits = a.shape[-2:], b.shape[-1], GPU_LIMITS[dtype.itemsize]
    if not depth or rows * columns == 1 or not has_matrix_instructions(a.stream.traits, dtype):
        return False
    # Tiles that are mostly empty cost less than widening a large matrix.
    has_large = max(rows, columns) > SMALLEST_TILE
    return has_large or depth <= limits.depth or not limits.is_thin(rows, depth, columns)


def _multiplied(a: View, b: View, batch: Shape, target: View | None, conjugate: bool) -> View:
    dtype, (rows, depth), columns = a.dtype, a.shape[-2:], b.shape[-1]
    if not math.prod(batch) * rows * columns:
        return View.empty(a.stream, dtype, (0,))
    if batch:
        a, b = a.broadcast((*batch, rows, depth)), b.broadcast((*batch, depth, columns))
        a, b = _unstacked(a, b)
        rows = a.shape[-2]
    # An inner product of two vectors has the bits of `blas.dot`, whatever its length.
    if not depth or conjugate or (rows * columns == 1 and not batch):
        return _summed(a, b, conjugate)

    if suits_blas(a, b):
        target = target or View.empty(a.stream, dtype, (*a.shape[:-1], columns))
        multiply_by_blas(target, a, b)
        return target
    limits = CPU_LIMITS if a.stream.traits.is_cpu else GPU_LIMITS[dtype.itemsize]
    is_thin = limits.is_thin(rows, depth, columns)
    if columns == 1 and suits_vector_kernel(a):
        result, slices = multiply_by_vector(a, dense(b), target)
    elif rows == 1 and len(b.shape) == 2 and suits_vector_kernel(flipped := b.permuted((1, 0))):
        result, slices = multiply_by_vector(flipped, dense(a.permuted((1, 0))), target)
    elif is_thin and depth <= limits.depth:
        target = target or View.empty(a.stream, dtype, (*a.shape[:-1], columns))
        multiply_directly(target, a, b)
        return target
    elif is_thin and dtype != np.float16:
        return _summed(a, b, False)
    elif not runs_long_loops(a.stream.traits):
        target = target or View.empty(a.stream, dtype, (*a.shape[:-1], columns))
        multiply_add(target, a, b)
        return target
    else:
        result, slices = multiply_in_tiles(a, b, target)
    return result if slices == 1 else reduced(total(dtype), Expression.of(result), (0,))


def _unstacked(a: View, b: View) -> tuple[View, View]:
    """Turn matrices that all meet the same ``b`` into one tall matrix, if strides allow it."""
    is_shared = all(n == 1 or not step for n, step in zip(b.shape[:-2], b.strides, strict=False))
    tall = a.reshaped((math.prod(a.shape[:-1]), a.shape[-1])) if is_shared and a.size else None
    return (a, b) if tall is None else (tall, b.rearranged(b.shape[-2:], b.strides[-2:], b.offset))


def _summed(a: View, b: View, conjugate: bool) -> View:
    """Multiply within a reduction, which reads at memory speed and sums accurately."""
    if len(a.shape) == 2 and a.shape[0] >= OFTEN and a.strides[1] == a.dtype.itemsize:
        b = dense(b.permuted((1, 0))).permuted((1, 0))
    elif len(b.shape) == 2 and b.shape[1] >= OFTEN and b.strides[0] == b.dtype.itemsize:
        a = dense(a)
    shape = (*a.shape, b.shape[-1])
    x = a.rearranged(shape, (*a.strides, 0), a.offset)
    y = b.rearranged(shape, (*b.strides[:-2], 0, *b.strides[-2:]), b.offset)
    products = Expression(times(a.dtype, conjugate), (x, y), shape, a.stream)
    return reduced(total(a.dtype), products, (len(shape) - 2,))
