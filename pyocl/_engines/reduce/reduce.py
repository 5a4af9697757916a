"""The engine for reductions over any axes, the built-in ones and users' alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pyocl._engines.base.arithmetic import working_dtype
from pyocl._engines.base.view import Shape, View
from pyocl._engines.elementwise.elementwise import copied
from pyocl._engines.elementwise.formula import Deferred, Formula
from pyocl._engines.elementwise.traversal import GPU_PACK_BYTES, Role, scalar_packer
from pyocl._engines.reduce.layout import Layout, Operand, is_huge, lay_out
from pyocl._engines.reduce.operations import Fold, Method
from pyocl._engines.reduce.source import fold_source, uses_index
from pyocl._runtime.traits import Traits

# A pack's total fills two AVX-512 registers at most, and a GPU group's fit in 16 KiB.
CPU_TOTAL_BYTES = 256
GPU_TOTAL_BYTES = 64


class _Plan(NamedTuple):
    layout: Layout
    key: object
    """Stands for the program, and is quick to hash."""
    source: Callable[[], str]
    partial_bytes: int
    """What each part of each result takes between the two kernels."""


def folded(
    fold: Fold,
    elements: Deferred,
    axes: Shape,
    *,
    keepdims: bool = False,
    scalar: complex = 1.0,
    centre: View | None = None,
) -> View:
    """Enqueue a reduction over the ascending ``axes``, and return its new result.

    ``centre``, if the fold has one, broadcasts to the elements' shape.
    """
    formula, operands, shape, stream = elements
    if keepdims:
        result_shape = tuple([1 if at in axes else n for at, n in enumerate(shape)])
    else:
        result_shape = tuple([n for at, n in enumerate(shape) if at not in axes])
    result = View.empty(stream, working_dtype(fold.result), result_shape)
    if result.size:
        values: list[Any] = []
        views: list[View] = []
        for parameter, operand in zip(formula.parameters, operands, strict=True):
            if parameter.role is Role.READ:
                views.append(operand)
                values += (operand.block.address, operand.offset)
            else:
                values.append(scalar_packer(parameter.dtype)(operand))
        if centre is not None:
            views.append(centre.broadcast(shape))
            values += (centre.block.address, centre.offset)
        arrays = tuple([(v.strides, v.dtype.itemsize, v.offset % GPU_PACK_BYTES) for v in views])
        if fold.has_initial:
            scalar = scalar_packer(fold.value)(scalar)
        _launch(_plan(fold, formula, shape, axes, arrays, stream.traits), result, scalar, values)
    return result if result.dtype == fold.result else copied(result, fold.result)


def _launch(plan: _Plan, result: View, scalar: complex, values: Sequence[Any]) -> None:
    stream, (_, packed, groups, splits, width) = result.stream, plan.layout
    kernels, size = stream.kernels(plan.key, plan.source), stream.traits.group_size
    target = result.block.address
    if splits == 1:
        kernels["fold_"](groups * size, size, target, scalar, packed, *values)
        return
    scratch = stream.allocate(splits * result.size * plan.partial_bytes)
    partials = scratch.address
    kernels["fold_"](groups * size, size, partials, scalar, packed, *values)
    mergers = -(-result.size // width) * size
    kernels["merge_"](mergers, size, target, scalar, partials, result.size, splits, width)


@lru_cache(maxsize=1024)
def _plan(
    fold: Fold,
    formula: Formula,
    shape: Shape,
    axes: Shape,
    arrays: tuple[tuple[Shape, int, int], ...],
    traits: Traits,
) -> _Plan:
    every = range(len(shape))
    operands = [Operand(*array) for array in arrays]
    if uses_index(formula):
        operands.append(_counter(shape, every))
    if fold.method is Method.POSITIONED:
        operands.append(_counter(shape, axes))
    operands.append(_counter(shape, [at for at in every if at not in axes]))

    # An upper bound, whatever padding the device's compiler adds.
    total_bytes = fold.value.itemsize
    if fold.method is not Method.PLAIN:
        integer_bytes = 8 if fold.method is Method.SCALED or is_huge(shape, operands) else 4
        total_bytes = 2 * max(total_bytes, integer_bytes)
    max_lanes = (CPU_TOTAL_BYTES if traits.is_cpu else GPU_TOTAL_BYTES) // total_bytes
    dtypes = (fold.source, formula.dtype, *(parameter.dtype for parameter in formula.parameters))
    # OpenCL's longest vector has 16 parts.
    max_lanes = min(max_lanes, 8 if any(dtype.kind == "c" for dtype in dtypes) else 16)

    if fold.method is Method.POSITIONED and traits.is_cpu:
        # Compilers handle masks poorly when they span several AVX2 registers.
        max_lanes = min(max_lanes, 32 // max(4, fold.value.itemsize))

    layout = lay_out(shape, axes, operands, max_lanes if fold.is_vector else 1, traits)
    key = repr((fold, formula, layout.variant))
    partial_bytes = total_bytes * (2 if fold.method is Method.COMPENSATED else 1)
    return _Plan(
        layout, key, lambda: fold_source(formula, fold, layout.variant, traits), partial_bytes
    )


def _counter(shape: Shape, axes: Sequence[int]) -> Operand:
    """Return the position in C order among these axes alone."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(axes):
        strides[axis] = stride
        stride *= shape[axis]
    return Operand(tuple(strides))
