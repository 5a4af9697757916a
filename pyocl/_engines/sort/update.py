"""Updates of the rows that indices choose, repeated ones included, which repeat bit for bit.

A CPU takes the indices in order. A GPU sorts them, and then has each row's updates side by side.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    CPU_MIN_CHUNK,
    INT64,
    Expression,
    Kernels,
    KernelSpec,
    Node,
    View,
    defines,
    element,
    formula,
    graph_of,
    planned,
    planned_write,
    scalar,
    stored_type,
)
from pyocl._engines.elementwise import compute, dense, evaluated
from pyocl._engines.sort.sort import Sorted, sort_small_keys
from pyocl._runtime import Traits

# Sorted indices for each work-item. Each launch leaves this many times fewer to the next.
GPU_ITEMS = 8
# With shorter rows, a core loses more by guessing whose turn it is than it saves.
CPU_SHARED_COLUMNS = 16


class Update(NamedTuple):
    """What happens to an element."""

    updated: Node
    """Its next value, from elements 0 and 1: itself and an operand, which may go unused."""
    merged: Node | None = None
    """One operand that acts as elements 0 and 1 do in either order, if there is such."""
    adds_integers: bool = False
    """Whether it adds an integer of 32 or 64 bits that does not depend on the element."""


def _macros(traits: Traits, kernel: str, update: Update, index: DType, value: DType) -> str:
    updated, merged, _ = update
    graph = graph_of(updated)
    macros = {
        kernel.upper(): 1,
        "ITEMS": GPU_ITEMS,
        "INDEX": index,
        "TARGET": stored_type(updated.dtype),
        "VALUE": stored_type(value),
        "IS_HALF": updated.dtype.char == "e",
        "UPDATED(a, b)": "updated_(0, a, b)" if 1 in graph.arrays else "updated_(0, a)",
    }
    helpers = graph_of(updated, merged or updated).helpers
    merging = graph_of(merged).function("merged_") if merged else ""
    return helpers + graph.function("updated_") + merging + defines(macros)


UPDATE = KernelSpec(
    __file__,
    "update.cl",
    "update_cpu.cl",
    constants=("kernel", "update", "index", "value"),
    generate=_macros,
)


def narrowest_index(extent: int) -> DType:
    """Return the dtype for indices below ``extent`` that takes the fewest passes to sort."""
    return canonical(np.min_scalar_type(max(extent - 1, 0)))


def sorted_indices(indices: View, extent: int) -> Sorted:
    """Return 1-d indices in ascending order, with the negative ones counted from ``extent``."""
    positions = View.empty(indices.stream, INT64, indices.shape)
    return Sorted(_sort_indices(indices, extent, positions), positions)


@planned
def _sort_indices(indices: View, extent: int, positions: View) -> View:
    if indices.dtype != (narrow := narrowest_index(extent)):
        index, length = element(0, indices.dtype), scalar(1, INT64)
        row = formula("(long)i < 0 ? i + n : i", narrow, i=index, n=length)
        indices = evaluated(Expression(row, (indices, extent), indices.shape, indices.stream))
    return sort_small_keys(dense(indices), (extent - 1).bit_length(), positions)


def needs_sorting(traits: Traits, update: Update) -> bool:
    """Whether the device is to use `update_sorted`, and not `update_unsorted`."""
    return not (traits.is_cpu or update.adds_integers)


def update_unsorted(target: View, indices: View, values: View, update: Update) -> None:
    """Update row ``indices[i]`` of ``target`` with row ``i`` of ``values``, for each ``i``.

    Those two are 2-d and not empty, and nothing overlaps the target.
    """
    traits, indices = target.stream.traits, dense(indices)
    (extent, columns), count = target.shape, indices.size
    if not traits.is_cpu:
        launch = _kernels("add_atomically", indices, values, update)["add_atomically"]
        launch(*_operands(target, indices, values), count, items=values.size)
        return
    launch = _kernels("in_order", indices, values, update)["in_order"]
    is_shared = columns >= CPU_SHARED_COLUMNS and values.size >= CPU_MIN_CHUNK
    share = -(-extent // traits.compute_units) if is_shared else extent
    # An element can cost a step of several nested loops.
    most = traits.max_loop_steps // 8
    for column in range(0, columns, most):
        part = (slice(None), slice(column, column + most))
        operands = _operands(
            target.indexed(part) or target, indices, values.indexed(part) or values
        )
        longest = max(1, most // columns)
        for begin in range(0, count, longest):
            launch(*operands, begin, min(count, begin + longest), share, groups=-(-extent // share))


def update_sorted(target: View, ordered: Sorted, values: View, update: Update) -> None:
    """Do as `update_unsorted` does, with `sorted_indices`."""
    _planned_for(update)(target, *ordered, values)


@lru_cache(256)
def _planned_for(update: Update) -> Callable[..., None]:
    """Return `_update_runs` as a planned function, whose signature has no room for nodes."""
    return planned_write(partial(_update_runs, update))


def _update_runs(
    update: Update,
    target: View,
    dependents: Sequence[View],
    indices: View,
    order: View | None,
    values: View,
) -> None:
    compute(*dependents)
    stream, columns = target.stream, target.shape[1]
    if not update.merged:
        launch = _kernels("whole_runs", indices, values, update)["whole_runs"]
        launch(*_operands(target, indices, values), indices.size, order, items=values.size)
        return
    launch = _kernels("merge_runs", indices, values, update)["merge_runs"]
    if not values.strides[0]:
        order = None
    while (parts := -(-indices.size // GPU_ITEMS)) > 1:
        left = View.empty(stream, indices.dtype, (parts,))
        totals = View.empty(stream, values.dtype, (parts, columns))
        operands = _operands(target, indices, values)
        launch(*operands, indices.size, order, left, totals, items=totals.size)
        indices, values, order = left, totals, None
    launch(*_operands(target, indices, values), indices.size, order, None, None, items=columns)


def _kernels(kernel: str, indices: View, values: View, update: Update) -> Kernels:
    stream = indices.stream
    return UPDATE.on(stream, kernel=kernel, update=update, index=indices.dtype, value=values.dtype)


def _operands(target: View, indices: View, values: View) -> tuple[object, ...]:
    extent, columns = target.shape
    return target, extent, *target.strides, values, *values.strides, indices, columns
