"""Deferred operations, and the kernels that compute them.

An operation returns a view of a *pending* block, which has a `Step` and inputs in place of memory.
``_native/pending.c`` calls `compute` at the last moment that keeps the order of the program:

- when a kernel or a transfer needs the block's memory, or an operation reads only a part of it;
- before a write to memory that it reads, directly or not;
- before a wait, or a command that does not say which arrays it uses, such as a user's kernel;
- at once, if others can see the inputs or the queue;
- when a stream has too many of them, or they keep too much dropped memory.

A block that nobody holds by then is never stored. All of this runs under the stream's lock.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from pyocl._core.base import native
from pyocl._core.queues import add_to_title, under_title
from pyocl._dtypes import DType
from pyocl._engines.base import (
    Expression,
    Leaf,
    Node,
    Scalar,
    Shape,
    View,
    converted,
)
from pyocl._engines.elementwise import fusion_rules
from pyocl._engines.elementwise.chains import Chain, conversion
from pyocl._engines.elementwise.copying import assign
from pyocl._engines.elementwise.filling import fill_where
from pyocl._engines.elementwise.kernel import ElementwiseKernel
from pyocl._runtime import Block, Stream

defer: Callable[..., View | None] = native["defer"]
"""``defer(stream, step, is_for_store, *operands)`` returns a view of the result of views and
numbers, or None if their shapes do not broadcast or it is too large. One that ``is_for_store`` is
always pending, and goes straight to `store`."""

# The arguments of a kernel beside its operands, and those of each array: for each axis and beyond.
_ELEMENTWISE_BYTES = (160, 8, 32)
_REDUCTION_BYTES = (448, 16, 72)


def deferred_copy(name: str, view: View, dtype: DType) -> View:
    """Return the present elements of ``view``, converted to ``dtype``."""
    result = defer(view.stream, conversion(name, dtype), False, view)
    return result or View.empty(view.stream, dtype, view.shape)  # which explains the refusal


def compute(*views: View) -> None:
    """Give the blocks of these views memory and elements, if they are pending."""
    if views:
        _compute(views[0].stream, [view.block for view in views])


def inlined(view: View) -> Expression:
    """Return a view's elements for a reduction, which computes them on the way if they are pending.

    It is for `planned` functions, which hold the lock.
    """
    block = view.block
    # The order of a sum follows that of memory, so only a view in the block's own order will do.
    if block.step and view.stream.holds_lock and view.contiguous and block.step.function:
        chain, (node,), _ = _fused(view.stream, [view], view.shape, (), _REDUCTION_BYTES)
        if not isinstance(node.operation, Leaf):
            add_to_title(chain.title)
            return Expression(node, (*chain.operands,), view.shape, view.stream)
    return Expression.of(view)


def inlined_together(views: Sequence[View]) -> tuple[list[Node], list[View | Scalar]]:
    """Like `inlined`, for views of one shape that one kernel will store: nodes and operands."""
    stream, shape = views[0].stream, views[0].shape
    fixed, per_axis, per_array = _ELEMENTWISE_BYTES
    fixed += (len(views) - 1) * (per_array + per_axis * len(shape))
    while True:
        chain, nodes, stored = _fused(stream, views, shape, (), (fixed, per_axis, per_array))
        if not stored:
            return nodes, chain.operands
        _compute(stream, stored)


def readable(view: View) -> View:
    """Enqueue all that must come before a wait, and return a view with the elements of ``view``."""
    block = view.block
    step, inputs = block.step, block.inputs
    if step and inputs and not step.function and not view.shape:
        # A single element is read where it lies, and needs no copy while that is unchanged.
        (source,) = inputs
        if not (source.block.step or source.shape) and source.dtype == view.dtype == step.result:
            view.stream.flush(block)
            return source  # type: ignore[no-any-return]
    view.stream.flush()
    return view


def store(
    target: View, dependents: Sequence[View], source: View | Scalar, is_private: bool = False
) -> None:
    """Store a number's bytes, or a view that broadcasts to the target, converted as by ``astype``.

    This is for a `planned_write`, or for a new target in a `planned` function. A source that
    ``is_private`` is dropped right after.
    """
    stream, block = target.stream, target.block
    value = source.block if isinstance(source, View) else None
    _compute(stream, [each.block for each in dependents if each.block is not value])
    is_whole = target.contiguous and target.nbytes == block.nbytes and block.shape == target.shape
    if block.step and not (is_whole and value and value.step and target.dtype == block.step.result):
        _compute(stream, [block])
    if not isinstance(source, View):
        fill_where(target, source)
        return
    is_changed = not is_private and any(each.block is value for each in dependents)
    is_like_target = source.contiguous and source.dtype == target.dtype
    if is_changed and not (is_like_target and source.shape == target.shape == source.block.shape):
        _compute(stream, [source.block])
    if not (source.block.step and stream.holds_lock and _store_fused(target, source, is_changed)):
        assign(target, source.broadcast(target.shape))


def _store_fused(target: View, source: View, is_changed: bool) -> bool:
    """Compute a pending source straight into the target, unless it reads other elements of that."""
    stream, block, value = target.stream, target.block, source.block
    chain, nodes, others = _fused(stream, [source], target.shape, (), spared=(block, value))
    if isinstance(nodes[0].operation, Leaf):
        if not is_changed and not others:
            under_title(chain.title, assign, target, chain.operands[0])
        return not is_changed and not others
    for each in chain.operands:
        if type(each) is View and target.may_overlap(each) and not target.coincides(each):
            del chain, each
            _compute(stream, [value])
            return False
    # A pending target is replaced as a whole, so its old elements never get memory.
    place = View.empty(stream, target.dtype, target.shape) if block.step else target
    places = [place, *(View.empty(stream, each.step.result, target.shape) for each in others)]
    kernel = _kernel(len(chain.operands), converted(nodes[0], target.dtype), *nodes[1:])
    operands, writes = (*chain.operands, *places), place.block.writes

    def conclude() -> None:
        block.adopt(place.block)
        # The source may have a name. Its inputs are gone, but the target has its elements.
        if is_changed:
            value.redefine(conversion("copy", target.dtype), target)

    plan = under_title(chain.title, kernel.plan, stream, target.shape, operands, is_last=True)
    try:
        under_title(chain.title, plan, operands, is_last=True)
        conclude()
    except BaseException:  # Ctrl-C may have come after the launch
        if place.block.writes != writes:
            conclude()
        raise
    for other, memory in zip(others, places[1:], strict=True):
        other.adopt(memory.block)
    return True


def _compute(stream: Stream, blocks: Sequence[Block]) -> None:
    shapes = dict.fromkeys(block.shape for block in blocks if block.step)
    for shape in sorted(shapes, key=math.prod):
        alike = [block for block in blocks if block.step and block.shape == shape]
        for block in alike:
            if not block.step.function:
                _copy_if_plain(block)
        if wanted := [block for block in alike if block.step]:
            values = [_whole(stream, block) for block in wanted]
            _run(stream, *_fused(stream, values, shape, wanted))


def _copy_if_plain(block: Block) -> None:
    """Copy bytes, where a kernel that computes might change a bool's, or a NaN's."""
    (source,) = block.inputs
    if type(source) is View and not source.block.step and source.dtype == block.step.result:
        memory = View.empty(source.stream, source.dtype, source.shape)
        under_title(lambda: block.label or block.step.name, assign, memory, source)
        block.adopt(memory.block)


def _run(stream: Stream, chain: Chain, nodes: Sequence[Node], blocks: Sequence[Block]) -> None:
    if not blocks:
        return
    nodes = nodes[-len(blocks) :]
    places = [View.empty(stream, each.dtype, chain.shape) for each in nodes]
    kernel = _kernel(len(chain.operands), *nodes)
    plan = under_title(chain.title, kernel.plan, stream, chain.shape, chain.operands)
    under_title(chain.title, plan, (*chain.operands, *places))
    for block, memory in zip(blocks, places, strict=True):
        block.adopt(memory.block)


def _fused(
    stream: Stream,
    values: Sequence[View],
    shape: Shape,
    wanted: Collection[Block],
    sizes: tuple[int, int, int] = _ELEMENTWISE_BYTES,
    spared: Collection[Block] = (),
) -> tuple[Chain, list[Node], list[Block]]:
    """Compute all that cannot be part of the kernel for ``values``, and return what is left.

    That is the chain, the nodes of the values and then of the blocks to store, and those blocks.
    """
    is_reduction = sizes is _REDUCTION_BYTES
    fixed, per_axis, per_array = sizes
    per_array += per_axis * len(shape)
    room = stream.traits.argument_bytes - fixed
    while True:
        stored = [each for each in fusion_rules.to_be_stored(values, wanted) if each not in spared]
        first = fusion_rules.needed_first(values, shape, stored) or stored * is_reduction
        if not first:
            chain = Chain(shape)
            nodes = [*map(chain.value, (*values, *(_whole(stream, each) for each in stored)))]
            # A single operation has to fit, and a reduction counts as one.
            inner = list(chain.blocks)[: None if is_reduction else -1]
            if inner and chain.argument_bytes(per_array) + per_array * (len(stored) + 1) > room:
                first = [fusion_rules.part_that_fits(inner, room // per_array - 2)]
            elif inner and not fusion_rules.deserves_kernel(stream, nodes, shape):
                del chain
                for block in inner:
                    _compute(stream, [block])
                continue
            else:
                return chain, nodes, stored
            del chain
        _compute(stream, first)


def _whole(stream: Stream, block: Block) -> View:
    return View(stream, block, block.step.result, block.shape)


@lru_cache(maxsize=4096)
def _kernel(first_position: int, *outputs: Node) -> ElementwiseKernel:
    return ElementwiseKernel(dict(enumerate(outputs, first_position)))


native["connect_to"]("compute", compute)
