"""Which pending operations share a kernel. These rules change speed and memory, never values."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Sequence

from pyocl._engines.base import Node, Shape, View, is_fusing, is_recording
from pyocl._engines.elementwise.chains import (
    LONG_FUNCTION_COST,
    Chain,
    axes_in_block,
    cost_behind,
    is_copy,
    pending_behind,
    views_read_by,
    with_both_parts,
)
from pyocl._runtime import Block, Stream

# Computing this much again for each element of a broadcast costs less than a launch saves.
MAX_REPEATED_COST = 4
# Reading more arrays than this a second time costs more than storing the result.
MAX_ARRAYS_READ_AGAIN = 3
# From this many elements on, a chain has a kernel of its own even if it runs only once.
ALWAYS_FUSED_FROM = 1 << 18
# A smaller one gets its kernel at once too, since loops repeat it. After this many builds that were
# not used again, the program seems to have no loop, and new chains must first prove frequent.
MAX_UNREPEATED_BUILDS = 32
FREQUENT_FROM = 3
# A stencil of rolls takes three launches for each axis, multiplied.
FEW_BOXES, MAX_BOXES, ELEMENTS_PER_LAUNCH = 9, 125, 1 << 13
# Rolls by more distances than a wide stencil has are taken in parts, or each would get memory.
MAX_DISTANCES, DISTANCES_LIMITED_FROM = 12, 1 << 19
_BUILT_ONCE = -1


def to_be_stored(
    values: Sequence[View], order: list[Block], wanted: Container[Block]
) -> list[Block]:
    """Return the blocks that should get memory, of those that are `pending_behind` the values.

    The others either die with the kernel, or are cheap to compute again for their next reader.
    """
    readers = dict.fromkeys(order, 0)
    for block in order:
        for view in views_read_by(block):
            if view.block in readers:
                readers[view.block] += 1
    held = {block for block in order if block.views or block.readers > readers[block]}
    tops = [view.block for view in values]
    stored: list[Block] = []
    for block in order:
        if block in wanted or (
            block in held and _pays_to_store(block, held, stored, block in tops)
        ):
            stored.append(block)
    return stored


def _pays_to_store(
    block: Block, held: Container[Block], stored: Container[Block], is_top: bool
) -> bool:
    own, behind = pending_behind([block], held), pending_behind([block], stored)
    # One that was computed before and has lost its name is an old value of a loop's variable.
    if block.reuse > 1 or any(each.reuse for each in own[:-1]):
        return True
    # The statement's own value is held by the interpreter, and so seems to have another reader.
    if (is_top or is_fusing()) and not block.reuse:
        return False
    size = math.prod(block.shape)

    def arrays_read(blocks: list[Block]) -> set[tuple[Block, int]]:
        views = (view for each in blocks for view in views_read_by(each))
        return {(v.block, v.offset) for v in views if v.distinct == size and v.block not in behind}

    frees_memory = any(not (read.views or read.step) for read, _ in arrays_read(own))
    is_costly = sum(each.step.cost for each in behind) >= LONG_FUNCTION_COST
    return frees_memory or is_costly or len(arrays_read(behind)) > MAX_ARRAYS_READ_AGAIN


def needed_first(
    values: Sequence[View], shape: Shape, order: list[Block], stored: list[Block]
) -> list[Block]:
    """Return the pending blocks that a kernel of this shape must read from memory."""
    if math.prod(shape) >= DISTANCES_LIMITED_FROM and (part := _part_with_few_rolls(order)):
        return [part]
    first = [block for block in stored if block.shape != shape or is_copy(block)]
    first += [view.block for view in values if not _can_inline(view, shape)]
    for block in order:
        for view in views_read_by(block):
            step = view.block.step
            # Each of a stencil's rolls would compute its input again.
            if step and (
                (block.step.shifts and not step.shifts) or not _can_inline(view, block.shape)
            ):
                first.append(view.block)
    return list(dict.fromkeys(first))


def _part_with_few_rolls(order: list[Block]) -> Block | None:
    """Return the block at which a chain must end to keep within `MAX_DISTANCES`, if any."""
    distances: dict[Block, set[tuple[int, int]]] = {}
    for block in order:
        inputs = [view.block for view in views_read_by(block) if view.block in distances]
        own = {(axis, by) for axis, by in enumerate(block.step.shifts) if by}
        distances[block] = own.union(*(distances[each] for each in inputs))
        if inputs and len(distances[block]) > MAX_DISTANCES:
            return max(inputs, key=lambda each: len(distances[each]))
    return None


def _can_inline(view: View, shape: Shape) -> bool:
    block = view.block
    if not block.step or block.step.run:
        return not block.step
    if view.is_whole_pending and view.shape == shape:
        return True
    is_repeated = math.prod(block.shape) < math.prod(shape) and not is_fusing()
    if is_repeated and cost_behind(block) > MAX_REPEATED_COST:
        return False
    return axes_in_block(with_both_parts(view)) is not None


def has_too_many_boxes(chain: Chain) -> bool:
    """Whether the launches for a chain's rolled operands cost more than storing those."""
    boxes = math.prod(len(each) - 1 for each in chain.bounds())
    return boxes > max(FEW_BOXES, min(math.prod(chain.shape) // ELEMENTS_PER_LAUNCH, MAX_BOXES))


def part_that_fits(blocks: Collection[Block], most: int) -> Block:
    """Return the block with the most operands behind it, if possible no more than ``most``."""

    def operands(block: Block) -> int:
        inputs = (each for behind in pending_behind([block]) for each in behind.inputs)
        leaves = (each for each in inputs if type(each) is not View or not each.block.step)
        return len({(x.block, x.offset, x.key) if type(x) is View else x for x in leaves})

    counts = {block: operands(block) for block in blocks}
    return max(counts, key=lambda block: counts[block] if counts[block] <= most else -counts[block])


def deserves_kernel(stream: Stream, outputs: Sequence[Node], shape: Shape) -> bool:
    """Whether to build a chain's kernel now, or else to run its operations one by one."""
    if is_recording() or is_fusing() or math.prod(shape) >= ALWAYS_FUSED_FROM:
        return True
    key = ("uses of a chain", *outputs)
    uses = stream.plans.pop(key, 0)
    if uses == _BUILT_ONCE:
        stream.unrepeated_builds -= 1
        uses = FREQUENT_FROM
    elif not uses and stream.unrepeated_builds < MAX_UNREPEATED_BUILDS:
        stream.unrepeated_builds += 1
        uses = _BUILT_ONCE
    else:
        uses += 1
    stream.plans.add(key, uses)
    return not 0 < uses < FREQUENT_FROM
