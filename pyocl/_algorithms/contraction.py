"""Stacks of matrix products of any shape, each sent to the kernel that suits it."""

from __future__ import annotations

import math
from functools import cache

from pyocl._algorithms.arithmetic import multiplied, working_dtype
from pyocl._algorithms.elementwise import copied, dense
from pyocl._algorithms.fold import folded
from pyocl._algorithms.folds import total
from pyocl._algorithms.formula import Deferred, Formula
from pyocl._algorithms.matmul import multiply_directly, multiply_in_tiles
from pyocl._algorithms.traversal import Parameter, Role
from pyocl._algorithms.view import Shape, View
from pyocl._dtypes import DType, c_name

# A result with so few rows or columns, or so few elements, leaves most of a tile empty.
THIN = 2
TINY = 16
# Up to this depth such a result, or one smaller than a tile, needs no more than a loop per element.
SHALLOW = 16
SMALL = 128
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
    if working != dtype:
        return copied(contract(a, b, batch, working, None), dtype)
    a = a if a.dtype == dtype else copied(a, dtype)
    b = b if b.dtype == dtype else copied(b, dtype)
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    if not math.prod(batch) * rows * columns:
        return View.empty(a.stream, dtype, (0,))
    if batch:
        a, b = a.broadcast((*batch, rows, depth)), b.broadcast((*batch, depth, columns))
        a, b = _unstacked(a, b)
        rows = a.shape[-2]
    if not depth or (conjugate and dtype.kind == "c"):
        return _summed(a, b, conjugate)

    is_thin = min(rows, columns) <= THIN or rows * columns <= TINY
    if depth <= SHALLOW and (is_thin or rows * columns <= SMALL):
        target = target or View.empty(a.stream, dtype, (*a.shape[:-1], columns))
        multiply_directly(target, a, b)
        return target
    if is_thin:
        return _summed(a, b, False)
    result, slices = multiply_in_tiles(a, b, target)
    return result if slices == 1 else folded(total(dtype), Deferred.of(result), (0,))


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
    products = Deferred(_product(a.dtype, conjugate), (x, y), shape, a.stream)
    return folded(total(a.dtype), products, (len(shape) - 2,))


@cache
def _product(dtype: DType, conjugate: bool) -> Formula:
    parameters = (Parameter(Role.READ, "x", dtype), Parameter(Role.READ, "y", dtype))
    if dtype.kind == "f":
        return Formula(parameters, "x * y", dtype, is_vector=True)
    x = f"({c_name(dtype)})(x.x, -x.y)" if conjugate and dtype.kind == "c" else "x"
    return Formula(parameters, multiplied(x, "y", dtype), dtype)
