"""Matrix products, and the contractions that come down to them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import canonical
from pyocl._engines.base import Shape, View, planned
from pyocl._engines.dense import contract
from pyocl._engines.elementwise import reshaped
from pyocl.array._base import (
    Array,
    Casting,
    array_of,
    as_view,
    as_views,
    axes_last,
    checked_out,
    default_dtype,
    delivered,
    flattened,
    other_axes,
    refuse_keywords,
    view_of,
)
from pyocl.array._manipulation import moveaxis, stack
from pyocl.array._math.functions import multiply
from pyocl.array._math.operation import Operand, as_own_error, cast_into
from pyocl.array._math.ufuncs import Order
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "matrix_transpose",
    "matvec",
    "outer",
    "tensordot",
    "vdot",
    "vecdot",
    "vecmat",
]

Axes = int | Sequence[int]


class ProductOptions(TypedDict, total=False):
    """The keywords of the products that are ufuncs in NumPy."""

    axes: Sequence[Axes]
    casting: Casting
    dtype: DTypeLike | None
    order: Order
    subok: bool


@planned
def matmul(
    x1: Operand, x2: Operand, /, out: Array | None = None, **options: Unpack[ProductOptions]
) -> Array:
    """Return the products of the matrices in the last two axes; the other axes broadcast.

    A vector counts as a row on the left and as a column on the right.
    """
    a, b = as_views("matmul", x1=x1, x2=x2)
    if not (a.shape and b.shape):
        raise InvalidValue(
            f"matmul: shapes {a.shape} and {b.shape} include a scalar; multiply by it with *"
        )
    if options:
        ranks = min(2, len(a.shape)), min(2, len(b.shape))
        return _with_options(matmul, a, b, out, (*ranks, sum(ranks) - 2), options)
    _check_lengths("matmul", a, [-1], b, [-min(2, len(b.shape))])
    batch = _common_batch("matmul", a, b, a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
    left = a if len(a.shape) > 1 else reshaped(a, (1, *a.shape))
    right = b if len(b.shape) > 1 else reshaped(b, (*b.shape, 1))
    return _product("matmul", left, right, batch, shape, out)


@planned
def matvec(
    x1: Operand, x2: Operand, /, out: Array | None = None, **options: Unpack[ProductOptions]
) -> Array:
    """Return the products of a stack of matrices and a stack of vectors, which broadcast."""
    a, b = as_views("matvec", x1=x1, x2=x2)
    if options:
        return _with_options(matvec, a, b, out, (2, 1, 1), options)
    batch = _stack_of_pairs("matvec", a, b, 2, 1)
    column = reshaped(b, (*b.shape, 1))
    return _product("matvec", a, column, batch, (*batch, a.shape[-2]), out)


@planned
def vecmat(
    x1: Operand, x2: Operand, /, out: Array | None = None, **options: Unpack[ProductOptions]
) -> Array:
    """Return ``conj(x1) @ x2`` for a stack of vectors and a stack of matrices, which broadcast."""
    a, b = as_views("vecmat", x1=x1, x2=x2)
    if options:
        return _with_options(vecmat, a, b, out, (1, 2, 1), options)
    batch = _stack_of_pairs("vecmat", a, b, 1, 2)
    row = reshaped(a, (*a.shape[:-1], 1, a.shape[-1]))
    return _product("vecmat", row, b, batch, (*batch, b.shape[-1]), out, conjugate=True)


def matrix_transpose(x: Operand, /) -> Array:
    """Return a view with the last two axes exchanged."""
    return array_of(as_view("matrix_transpose", x)).mT


@planned
def tensordot(a: Operand, b: Operand, axes: int | Sequence[Axes] = 2) -> Array:
    """Sum products over pairs of axes; the other axes of ``a``, then those of ``b``, remain.

    ``axes`` holds the axes of ``a`` and those of ``b``, or counts the last of ``a`` and the first
    of ``b``.
    """
    left, right = as_views("tensordot", a=a, b=b)
    left_axes, right_axes = _paired_axes(axes, left, right)
    return _contracted("tensordot", left, left_axes, right, right_axes, None)


@planned
def vecdot(
    x1: Operand,
    x2: Operand,
    /,
    out: Array | None = None,
    *,
    axis: int = -1,
    keepdims: bool = False,
    **options: Unpack[ProductOptions],
) -> Array:
    """Return the sums of ``conj(x1) * x2`` along ``axis``; the other axes broadcast."""
    a, b = as_views("vecdot", x1=x1, x2=x2)
    if options or keepdims:
        if "axes" in options and axis != -1:
            raise ArgumentError("vecdot: 'axis' and 'axes' mean the same; pass one of them")
        options.setdefault("axes", [axis] * (2 + keepdims))
        return _with_options(vecdot, a, b, out, (1, 1, int(keepdims)), options, keepdims)
    a_axis = normalize_axis_index(axis, len(a.shape), "vecdot: x1")
    b_axis = normalize_axis_index(axis, len(b.shape), "vecdot: x2")
    _check_lengths("vecdot", a, [a_axis], b, [b_axis])
    left, right = axes_last(a, [a_axis]), axes_last(b, [b_axis])
    batch = _common_batch("vecdot", a, b, left.shape[:-1], right.shape[:-1])
    left = reshaped(left, (*left.shape[:-1], 1, left.shape[-1]))
    right = reshaped(right, (*right.shape, 1))
    return _product("vecdot", left, right, batch, batch, out, conjugate=True)


@planned
def dot(a: Operand, b: Operand, out: Array | None = None) -> Array:
    """Sum products over the last axis of ``a`` and the second last, or only, axis of ``b``.

    A scalar multiplies the other operand.
    """
    left, right = as_views("dot", a=a, b=b)
    if not (left.shape and right.shape):
        return _scaled(left, right, out)
    summed = max(0, len(right.shape) - 2)
    return _contracted("dot", left, [len(left.shape) - 1], right, [summed], out)


@planned
def inner(a: Operand, b: Operand, /) -> Array:
    """Sum products over the last axis of both operands. A scalar multiplies the other one."""
    left, right = as_views("inner", a=a, b=b)
    if not (left.shape and right.shape):
        return _scaled(left, right, None)
    return _contracted("inner", left, [len(left.shape) - 1], right, [len(right.shape) - 1], None)


def vdot(a: Operand, b: Operand, /) -> Array:
    """Return the sum of ``conj(a) * b``, with both flattened."""
    left, right = as_views("vdot", a=a, b=b)
    if left.size != right.size:
        raise InvalidValue(
            f"vdot: shapes {left.shape} and {right.shape} hold {left.size} and {right.size} "
            "elements; pass operands of one size"
        )
    row, column = reshaped(left, (1, left.size)), reshaped(right, (right.size, 1))
    return _product("vdot", row, column, (), (), None, conjugate=True)


def outer(a: Operand, b: Operand, out: Array | None = None) -> Array:
    """Return the matrix of ``a[i] * b[j]``, with both flattened."""
    left, right = as_views("outer", a=a, b=b)
    return _scaled(reshaped(left, (left.size, 1)), flattened(right), out)


def kron(a: Operand, b: Operand) -> Array:
    """Return the Kronecker product: a block ``a[i, j] * b`` for each element of ``a``."""
    left, right = as_views("kron", a=a, b=b)
    rank = max(len(left.shape), len(right.shape))
    blocks, block = ((1,) * (rank - len(each.shape)) + each.shape for each in (left, right))
    left = reshaped(left, tuple(length for n in blocks for length in (n, 1)))
    right = reshaped(right, tuple(length for n in block for length in (1, n)))
    return _scaled(left, right, None).reshape(tuple(map(operator.mul, blocks, block)))


@planned
def cross(
    a: Array | ArrayLike,
    b: Array | ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """Return the cross products of vectors of three elements. The other axes are broadcast.

    A vector of two has a third element of 0. For two such, only the third of the result is given.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    first, second = map(array_of, as_views("cross", a=a, b=b))
    u, v = moveaxis(first, axisa, -1), moveaxis(second, axisb, -1)
    if not {u.shape[-1], v.shape[-1]} <= {2, 3}:
        raise InvalidValue(
            f"cross takes vectors of 2 or 3 elements, not {u.shape[-1]} and {v.shape[-1]}"
        )

    def component(i: int, j: int) -> Array:
        if i >= u.shape[-1] or j >= v.shape[-1]:
            return 0 - u[..., j] * v[..., i]
        if j >= u.shape[-1] or i >= v.shape[-1]:
            return u[..., i] * v[..., j]
        return u[..., i] * v[..., j] - u[..., j] * v[..., i]

    if u.shape[-1] == v.shape[-1] == 2:
        return component(0, 1)
    parts = [component(1, 2), component(2, 0), component(0, 1)]
    return stack(parts, axis=axisc)


def _with_options(
    product: Callable[..., Array],
    a: View,
    b: View,
    out: Array | None,
    ranks: tuple[int, int, int],
    options: ProductOptions,
    keepdims: bool = False,
) -> Array:
    """Apply the keywords around a product, whose operands and result have cores of ``ranks``."""
    name, rest = product.__name__, dict[str, Any](options)
    refuse_keywords(name, {key: 0 for key in rest if key not in ProductOptions.__optional_keys__})
    last = [tuple(range(-rank, 0)) for rank in ranks]
    axes = [*rest.pop("axes", last)]
    if len(axes) == 2 and (keepdims or not ranks[2]):
        axes.append(last[2])
    if len(axes) != 3:
        raise InvalidValue(f"{name}: 'axes' needs an entry for each operand and for the result")
    x1, x2 = (moveaxis(array_of(x), axes[at], last[at]) for at, x in enumerate((a, b)))
    with as_own_error(name):  # NumPy checks the other keywords.
        place = np.empty((0, 0), out.dtype) if isinstance(out, Array) else None
        np.matmul(np.empty((0, 0), a.dtype), np.empty((0, 0), b.dtype), place, **rest)
    if (dtype := rest.get("dtype")) is not None:
        x1, x2 = x1.astype(dtype, copy=False), x2.astype(dtype, copy=False)
    result = product(x1, x2)
    result = moveaxis(result[..., None] if keepdims else result, last[2], axes[2])
    if out is None and result.ndim > 1:
        order = "F" if rest.get("order") in ("F", "f") else "C"
        is_in_order = view_of(result.T if order == "F" else result).contiguous
        return result if is_in_order else result.copy(order=order)
    return cast_into(name, view_of(result), out)


def _scaled(a: View, b: View, out: Array | None) -> Array:
    """Multiply without a sum, which would lose the sign of a zero."""
    return multiply(array_of(a), array_of(b), out=out)


def _paired_axes(axes: Any, a: View, b: View) -> tuple[Sequence[int], Sequence[int]]:
    a_rank, b_rank = len(a.shape), len(b.shape)
    try:
        if np.iterable(axes):
            first, second = (
                [*map(operator.index, each if np.iterable(each) else [each])] for each in axes
            )
        else:
            count = operator.index(axes)
            first, second = [*range(-min(count, a_rank), 0)], [*range(min(count, b_rank))]
    except (TypeError, ValueError):
        raise ArgumentError(
            f"tensordot: axes must be a count or two lists of axes, as in ([1], [0]), not {axes!r}"
        ) from None
    if not np.iterable(axes) and not 0 <= count <= min(a_rank, b_rank):
        raise InvalidValue(
            f"tensordot: axes is {count}, but shapes {a.shape} and {b.shape} allow "
            f"0 to {min(a_rank, b_rank)}"
        )
    if len(first) != len(second):
        raise InvalidValue(f"tensordot: axes {first} and {second} do not pair up; name as many")
    return normalize_axis_tuple(first, a_rank, "axes"), normalize_axis_tuple(second, b_rank, "axes")


def _check_lengths(
    function: str, a: View, a_axes: Sequence[int], b: View, b_axes: Sequence[int]
) -> None:
    for i, j in zip(a_axes, b_axes, strict=True):
        if a.shape[i] != b.shape[j]:
            raise InvalidValue(
                f"{function}: shapes {a.shape} and {b.shape} do not match: axis "
                f"{i % len(a.shape)} of the first has length {a.shape[i]}, but axis "
                f"{j % len(b.shape)} of the second has {b.shape[j]}; transpose or slice one of them"
            )


def _stack_of_pairs(function: str, a: View, b: View, a_rank: int, b_rank: int) -> Shape:
    """Check stacks of vectors and matrices, whose ranks are 1 and 2, and return the common one."""
    if len(a.shape) < a_rank or len(b.shape) < b_rank:
        raise InvalidValue(
            f"{function}: the operands need at least {a_rank} and {b_rank} axes, "
            f"but have shapes {a.shape} and {b.shape}"
        )
    _check_lengths(function, a, [-1], b, [-b_rank])
    return _common_batch(function, a, b, a.shape[:-a_rank], b.shape[:-b_rank])


def _common_batch(function: str, a: View, b: View, first: Shape, second: Shape) -> Shape:
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise InvalidValue(
            f"{function}: shapes {a.shape} and {b.shape} are stacks of {first} and {second}, which "
            "do not broadcast; each pair of lengths must be equal or include a 1"
        ) from None


def _contracted(
    function: str, a: View, a_axes: Sequence[int], b: View, b_axes: Sequence[int], out: Array | None
) -> Array:
    _check_lengths(function, a, a_axes, b, b_axes)
    a, b = axes_last(a, a_axes), b.permuted((*b_axes, *other_axes(b, b_axes)))
    kept, summed = len(a.shape) - len(a_axes), len(b_axes)
    rows, depth, columns = a.shape[:kept], math.prod(b.shape[:summed]), b.shape[summed:]
    left, right = reshaped(a, (math.prod(rows), depth)), reshaped(b, (depth, math.prod(columns)))
    return _product(function, left, right, (), (*rows, *columns), out)


def _product(
    function: str,
    a: View,
    b: View,
    batch: Shape,
    shape: Shape,
    out: Array | None,
    *,
    conjugate: bool = False,
) -> Array:
    """Multiply stacks of matrices, and return the result with the ``shape`` that users expect."""
    if "V" in (a.dtype.kind, b.dtype.kind):
        raise ArgumentError(
            f"{function} takes numbers, not {a.dtype} and {b.dtype}; pass one field"
        )
    dtype = default_dtype(canonical(np.promote_types(a.dtype, b.dtype)), a.stream)
    target = None if out is None else checked_out(function, out, shape, dtype, a.stream)
    if target and (
        not target.contiguous or target.dtype != dtype or any(map(target.may_overlap, (a, b)))
    ):
        target = None
    result = contract(a, b, batch, dtype, target, conjugate=conjugate)
    if out is not None and result is target:
        return out
    return delivered(function, result if result.shape == shape else reshaped(result, shape), out)
