"""`einsum`, as a series of matrix products, sums of products and elementwise products."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import Expression, View, element, node, planned, working_dtype
from pyocl._engines.dense import contract
from pyocl._engines.elementwise import assign, copied, dense, reshaped
from pyocl._engines.reduce import reduced, times, total
from pyocl.array._base import (
    Array,
    Casting,
    array_of,
    as_view,
    asks_for_fortran,
    check_cast,
    check_same_queue,
    checked_broadcast,
    checked_out,
    default_dtype,
    element_dtype,
    reversed_axes,
    stream_among,
    view_of,
)
from pyocl.array._math.einsum_notation import (
    Equation,
    Labels,
    Path,
    checked_search,
    given_path,
    parsed,
    searched_path,
    separated,
    stand_in,
)
from pyocl.array._math.functions import multiply
from pyocl.errors import ArgumentError

__all__ = ["einsum", "einsum_path"]


# A kernel's arguments have room for this many arrays on any device.
MAX_FACTORS = 8
# A stack of matrices with so many rows or columns is multiplied about as fast as one large matrix.
LONG_SIDE = 64


class Tensor(NamedTuple):
    """A view with a different label for each axis."""

    view: View
    labels: Labels

    def arranged(self, labels: Sequence[str]) -> View:
        """Return the view with these axes. Those that it lacks have length 1."""
        axes = dict(
            zip(self.labels, zip(self.view.shape, self.view.strides, strict=True), strict=True)
        )
        picked = [axes.get(label, (1, 0)) for label in labels]
        shape, strides = tuple(n for n, _ in picked), tuple(step for _, step in picked)
        return self.view.rearranged(shape, strides, self.view.offset)

    def merges(self, labels: Sequence[str]) -> bool:
        """Whether these axes can become one without a copy."""
        part = self.arranged(labels)
        return part.reshaped((part.size,)) is not None

    def in_memory_order(self) -> Labels:
        steps = dict(zip(self.labels, self.view.strides, strict=True))
        return tuple(sorted(self.labels, key=lambda label: -abs(steps[label])))


@planned
def einsum(
    *operands: Any,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: Casting = "safe",
    optimize: Any = True,
) -> Array:
    """Sum products over the axes that subscripts name, as in ``einsum("ij,jk->ik", a, b)``.

    The order of contraction is always optimised, unless ``optimize`` is a path from `einsum_path`.
    A transpose or a diagonal of one operand is a view.
    """
    is_fortran = asks_for_fortran(order)
    text, arrays = separated(operands)
    views = [as_view("einsum", each, stream_among(*arrays, out)) for each in arrays]
    stream = views[0].stream
    check_same_queue("einsum", **{f"operand{at}": view for at, view in enumerate(views)})
    equation = parsed(text, [view.shape for view in views])
    output, shape = equation.output, equation.shape(equation.output)
    target = None
    if out is not None:
        target = checked_out("einsum", out, shape, getattr(out, "dtype", views[0].dtype), stream)
    common = _common_dtype(views, target, dtype, casting)
    tensors = list(map(_labelled, views, equation.inputs))
    path = _path(tensors, equation, optimize)

    is_view = len(views) == 1 and 0 < len(output) == len(equation.lengths)
    if len(views) == 1 and set(tensors[0].labels) <= set(output):
        result = tensors[0].arranged(output)
        result = result if is_view and result.dtype == common else copied(result, common)
    elif 0 in equation.lengths.values():
        result = View.empty(stream, common, shape)
        array_of(result).fill(0)
    else:
        result = _evaluated(tensors, path, equation, common)
    if out is None or target is None:
        if is_fortran and not is_view:
            return array_of(reversed_axes(dense(reversed_axes(result))))
        return array_of(result if is_view else dense(result))
    assign(target, result)
    return out


def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """Return an order of contraction for `einsum`'s ``optimize``, and a description of its cost.

    Only the operands' shapes are read.
    """
    text, arrays = separated(operands)
    shapes = [each.shape if isinstance(each, Array) else np.shape(each) for each in arrays]
    parsed(text, shapes)
    if given_path(optimize, len(shapes)) is None:
        checked_search(optimize, len(shapes))
    return np.einsum_path(text, *map(stand_in, shapes), optimize=optimize)


def _common_dtype(views: list[View], out: View | None, dtype: Any, casting: Casting) -> DType:
    """Return the dtype to compute in. As in NumPy, that of ``out`` takes part in the promotion."""
    stream, given = views[0].stream, [view.dtype for view in (*views, out) if view]
    if dtype is not None:
        dtype = element_dtype(dtype, stream)
    if any(each.kind == "V" for each in (*given, dtype) if each is not None):
        raise ArgumentError("einsum takes numbers, not structs; pass one field")
    common = np.result_type(*given) if dtype is None else dtype
    # Without double precision, a result is single even where NumPy's is not.
    actual = default_dtype(canonical(common), stream)
    casts = [(view.dtype, common) for view in views] + ([(actual, out.dtype)] if out else [])
    for source, target in casts:
        if not np.can_cast(source, target, casting):
            raise ArgumentError(
                f"einsum: casting={casting!r} does not convert {source} to {target}; "
                "convert the operands with astype(), or pass casting='unsafe'"
            )
        check_cast(source, target)
    return actual


def _labelled(view: View, labels: Labels) -> Tensor:
    """Take the diagonals, and drop the axes of length 1, which is all that broadcasting needs."""
    lengths, steps = dict[str, int](), dict[str, int]()
    for label, length, step in zip(labels, view.shape, view.strides, strict=True):
        if length != 1:
            lengths[label], steps[label] = length, steps.get(label, 0) + step
    return Tensor(view.rearranged((*lengths.values(),), (*steps.values(),), view.offset), (*steps,))


def _path(tensors: list[Tensor], equation: Equation, optimize: Any) -> Path:
    inputs, shapes = zip(*((each.labels, each.view.shape) for each in tensors), strict=True)
    output = tuple(label for label in equation.output if equation.lengths[label] != 1)
    return given_path(optimize, len(tensors)) or searched_path(
        inputs, shapes, output, *checked_search(optimize, len(tensors))
    )


def _evaluated(tensors: list[Tensor], path: Path, equation: Equation, dtype: DType) -> View:
    """Follow the path. No axis is empty."""
    working = working_dtype(dtype)
    # Signed integers wrap around as unsigned ones do, for which C defines it.
    word = canonical(f"u{dtype.itemsize}") if dtype.kind == "i" else working
    for at, (view, labels) in enumerate(tensors):
        for each in (dtype, working):
            view = view if view.dtype == each else copied(view, each)
        tensors[at] = Tensor(view.retyped(word), labels)

    for step in path:
        factors = [tensors[at] for at in step]
        tensors = [each for at, each in enumerate(tensors) if at not in step]
        tensors.append(_contracted(factors, tensors, equation))
    result = tensors[0].arranged(equation.output).retyped(working)
    return result if working == dtype else copied(result, dtype)


def _contracted(factors: list[Tensor], others: list[Tensor], equation: Equation) -> Tensor:
    """Multiply the factors, and sum over the axes that neither ``others`` nor the result have."""
    while len(factors) > MAX_FACTORS:
        first, rest = factors[:MAX_FACTORS], factors[MAX_FACTORS:]
        factors = [_contracted(first, rest + others, equation), *rest]
    needed = {*equation.output, *_labels_of(others)}
    for at, factor in enumerate(factors if len(factors) > 1 else ()):
        # An axis of one factor alone is summed first, which leaves less to multiply.
        shared = needed.union(_labels_of(factors[:at] + factors[at + 1 :]))
        if not shared.issuperset(factor.labels):
            factors[at] = _sum_of_products([factor], _among(factor.labels, shared), equation)

    labels = _labels_of(factors)
    kept = _among(labels, needed) if others else _among(equation.output, labels)
    if len(kept) == len(labels):
        arrays = [array_of(factor.arranged(kept)) for factor in factors]
        return Tensor(view_of(functools.reduce(multiply, arrays)), kept)
    if len(factors) == 2:
        return _matrix_product(factors[0], factors[1], kept, equation)
    return _sum_of_products(factors, kept, equation)


def _labels_of(tensors: list[Tensor]) -> Labels:
    """Return each label once, in the order that reads the largest tensor fastest."""
    largest_first = sorted(tensors, key=lambda each: -each.view.size)
    return (*dict.fromkeys(label for each in largest_first for label in each.in_memory_order()),)


def _among(labels: Labels, wanted: Collection[str]) -> Labels:
    return tuple(label for label in labels if label in wanted)


def _without(labels: Labels, unwanted: Collection[str]) -> Labels:
    return tuple(label for label in labels if label not in unwanted)


def _sum_of_products(factors: list[Tensor], kept: Labels, equation: Equation) -> Tensor:
    """Multiply within a reduction, which takes any strides and stores no product."""
    labels = kept + _without(_labels_of(factors), kept)
    shape, dtype = equation.shape(labels), factors[0].view.dtype
    views = tuple(checked_broadcast("einsum", each.arranged(labels), shape) for each in factors)
    product = element(0, dtype)
    for at in range(1, len(views)):
        product = node(times(dtype).operation, dtype, product, element(at, dtype))
    products = Expression(product, views, shape, views[0].stream)
    return Tensor(reduced(total(dtype), products, tuple(range(len(kept), len(labels)))), kept)


def _matrix_product(a: Tensor, b: Tensor, kept: Labels, equation: Equation) -> Tensor:
    """Multiply as stacks of matrices. If it can, the result has ``kept`` in that order."""
    free = _without(kept, _among(a.labels, b.labels))
    if free and free[-1] in a.labels:
        a, b = b, a
    summed = _without(_labels_of([a, b]), kept)
    rows, columns = _among(free, a.labels), _among(free, b.labels)
    # Without both, most elements are read once, so a copy would cost more than the product.
    is_thin = not (rows and columns)
    if is_thin and not (a.merges(summed) and b.merges(summed)):
        return _sum_of_products([a, b], kept, equation)
    rows, columns = _side(a, rows, is_thin), _side(b, columns, is_thin)
    batch = _without(kept, rows + columns)

    def matrices(tensor: Tensor, *sides: Labels) -> View:
        view = tensor.arranged(sum(sides, batch))
        lengths = (math.prod(equation.shape(side)) for side in sides)
        return reshaped(view, (*view.shape[: len(batch)], *lengths))

    left, right = matrices(a, rows, summed), matrices(b, summed, columns)
    product = contract(left, right, equation.shape(batch), left.dtype, None)
    labels = batch + rows + columns
    return Tensor(reshaped(product, equation.shape(labels)), labels)


def _side(tensor: Tensor, labels: Labels, is_thin: bool) -> Labels:
    """Return which axes become a side of the matrices. To save a copy, the first may be stacked."""
    last = labels
    while not tensor.merges(last):
        last = last[1:]
    return last if is_thin or tensor.arranged(last).size >= LONG_SIDE else labels
