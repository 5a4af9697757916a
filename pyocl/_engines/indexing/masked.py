"""Deferred ``x[mask]``, so that ``x[mask] = f(x[mask], y[mask])`` needs no compaction at all."""

from __future__ import annotations

from functools import cache
from typing import Any

from pyocl._core.queues import under_title
from pyocl._dtypes import DType
from pyocl._engines.base import BOOL, Function, Scalar, View, locked
from pyocl._engines.elementwise import (
    LONG_FUNCTION_COST,
    Step,
    cost_behind,
    defer,
    defer_shaped,
    planned_store,
    reshaped,
)
from pyocl._engines.indexing.compaction import Trues, compact, is_aligned_mask
from pyocl._runtime import Block

# If a mask has fewer trues than one in this many, a long function is computed only for those.
SPARSE_FROM = 4


def compacted(values: View, mask: View) -> View:
    """Return the values, in C order, where the same-shaped ``mask`` is true. May wait."""
    if not mask.size:
        return View.empty(mask.stream, values.dtype, (0,))
    if not is_aligned_mask(mask):
        return Trues(mask, reshaped(values, (values.size,))).compacted()
    trues = Trues(mask, values.rearranged((values.size,), (0,), 0))
    return defer_shaped(
        mask.stream, _selection(values.dtype), (trues.count,), values, mask, trues.ends
    )


def store_chosen(target: View, values: View | Scalar, mask: View) -> bool:
    """Store where ``mask`` is true, and return True, unless other elements' bits could change."""
    if step := _choice(target.dtype):
        planned_store(target, defer(target.stream, step, True, mask, values, target), True)
    return step is not None


def store_uncompacted(target: View, source: View, mask: View) -> bool:
    """Do ``target[mask] = source`` and return True, if the source is pending on that very mask."""
    block, step = source.block, _choice(target.dtype)
    if not (step and block.step and source.dtype == target.dtype) or mask.block is target.block:
        return False
    found = _chosen_everywhere(source, target, mask)
    if found is None:
        return False
    chosen, ends = found
    # The source may have a name. It is to be found in the target, and so is no reason for a kernel.
    again = defer_shaped(mask.stream, _selection(source.dtype), source.shape, chosen, mask, ends)
    is_redefined = block.supersede(again.block)
    del again
    planned_store(target, chosen, spared=block if is_redefined else None)
    return True


@locked
def _chosen_everywhere(source: View, target: View, mask: View) -> tuple[View, View] | None:
    """Return the target's new elements, and the mask's counts."""
    if source.size * SPARSE_FROM < mask.size and cost_behind(source.block) >= LONG_FUNCTION_COST:
        return None
    ends: list[View] = []
    values = _everywhere(source, mask, {}, ends)
    if values is None or not ends:
        return None
    chosen = defer(mask.stream, _choice(target.dtype), True, mask, values, target)
    return (chosen, ends[0]) if chosen else None


def _everywhere(view: Any, mask: View, known: dict[Block, Any], ends: list[View]) -> Any:
    """Return what a pending operand would be if the mask were true everywhere, or None."""
    if type(view) is not View:
        return view
    block, step = view.block, view.block.step
    if view.size == 1:
        return view.rearranged((), (), view.offset)
    if not view.is_whole_pending or step.shifts:
        return None
    if step.run:
        values, its_mask, its_ends = block.inputs
        ends.append(its_ends)
        return values if step.run is _compact and its_mask.coincides(mask) else None
    if block not in known:
        inputs = [_everywhere(each, mask, known, ends) for each in block.inputs]
        if None in inputs:
            return None
        title = block.label or step.name
        known[block] = under_title(lambda: title, defer, view.stream, step, False, *inputs)
    return known[block]


def _compact(shape: tuple[int, ...], values: View, mask: View, ends: View) -> View:
    return compact(reshaped(values, (values.size,)), mask, ends, shape[0])


@cache
def _selection(dtype: DType) -> Step:
    return Step.of("getitem", None, [], dtype, cost=0)._replace(run=_compact)


@cache
def _choice(dtype: DType) -> Step | None:
    """Return the step of ``where``, unless computing in this dtype could change its bits."""
    if dtype.kind not in "iufc" or dtype.char == "e":
        return None
    return Step.of(
        "where", Function("where", ("a", "b", "c"), "a ? b : c"), [BOOL, dtype, dtype], dtype
    )
