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
from functools import partial
from typing import Any, NamedTuple

from pyocl._core.base import in_one_step, native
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
    cuts_loops_in,
    graph_of,
    planned_write,
    restartable,
)
from pyocl._engines.elementwise import fusion_rules
from pyocl._engines.elementwise.chains import Chain, conversion, is_copy, pending_behind, rolling
from pyocl._engines.elementwise.copying import assign
from pyocl._engines.elementwise.filling import fill_where
from pyocl._engines.elementwise.kernel import kernel_storing_all
from pyocl._runtime import Block, Stream

defer: Callable[..., View | None] = native["defer"]
"""``defer(stream, step, is_for_store, *operands)`` returns a view of the result of views and
numbers, or None if their shapes do not broadcast or it is too large. One that ``is_for_store`` is
always pending, and goes straight to `store`."""

defer_shaped: Callable[..., View] = native["defer_shaped"]
"""``defer_shaped(stream, step, shape, *views)`` is for a step that has its own `Step.run`."""


class _ArgumentBytes(NamedTuple):
    """An upper bound on a kernel's arguments, which is needed before its layout is known."""

    fixed: int
    per_array: int
    per_axis: int

    def of_array(self, shape: Shape) -> int:
        return self.per_array + self.per_axis * len(shape)


_ELEMENTWISE_BYTES = _ArgumentBytes(fixed=160, per_array=32, per_axis=8)
_REDUCTION_BYTES = _ArgumentBytes(fixed=448, per_array=72, per_axis=16)


def deferred_copy(name: str, view: View, dtype: DType) -> View:
    """Return the present elements of ``view``, converted to ``dtype``."""
    result = defer(view.stream, conversion(name, dtype), False, view)
    return result or View.empty(view.stream, dtype, view.shape)  # which explains the refusal


def deferred_roll(view: View, shifts: Shape) -> View:
    """Return the present elements of ``view``, each moved round by less than an axis' length."""
    if (step := view.block.step) and not step.shifts:
        _ = view.block.buffer_to_read
    result = defer(view.stream, rolling(view.dtype, shifts), False, view)
    return result or View.empty(view.stream, view.dtype, view.shape)


@restartable
def compute(*views: View) -> None:
    """Give the blocks of these views memory and elements, if they are pending."""
    if views:
        _compute(views[0].stream, [view.block for view in views])


@restartable
def inlined(view: View) -> Expression:
    """Return a view's elements for a reduction, which computes them on the way if they are pending.

    It is for `planned` functions, which hold the lock.
    """
    block = view.block
    # The order of a sum follows that of memory, so only a view in the block's own order will do.
    if block.step and view.stream.holds_lock and view.contiguous and not is_copy(block):
        chain, (node,), _ = _fused(view.stream, [view], view.shape, (), _REDUCTION_BYTES)
        is_cut = cuts_loops_in(graph_of(node).helpers, view.stream.traits)
        if not (is_cut or isinstance(node.operation, Leaf)):
            add_to_title(chain.title)
            return Expression(node, (*chain.operands,), view.shape, view.stream)
    return Expression.of(view)


@restartable
def inlined_together(views: Sequence[View]) -> tuple[list[Node], list[View | Scalar]]:
    """Like `inlined`, for views of one shape that one kernel will store: nodes and operands."""
    stream, shape = views[0].stream, views[0].shape
    fixed = _ELEMENTWISE_BYTES.fixed + (len(views) - 1) * _ELEMENTWISE_BYTES.of_array(shape)
    chain, nodes, _ = _fused(stream, views, shape, (), _ELEMENTWISE_BYTES._replace(fixed=fixed))
    return nodes, chain.operands


def read_after_all(view: View, read: Callable[[View], None]) -> None:
    """Enqueue all that must come before a wait, and have ``read`` wait for the view's elements."""
    block = view.block
    step, inputs = block.step, block.inputs
    # A single element is read where it lies, and needs no copy while that is unchanged.
    if step and inputs and not (step.function or block.shape or view.shape):
        (source,) = inputs
        if not (source.block.step or source.shape) and source.dtype == view.dtype == step.result:
            view.stream.flush(block)
            read(source)
            if block.inputs is inputs:  # or else another thread has written there meanwhile
                return
    view.stream.flush()
    read(view)


@restartable
def store(
    target: View, dependents: Sequence[View], source: View | Scalar, is_private: bool = False
) -> None:
    """Store a number's bytes, or a view that broadcasts to the target, converted as by ``astype``.

    This is for a `planned_write`, or for a new target in a `planned` function. A source that
    ``is_private`` is dropped right after.
    """
    stream, block = target.stream, target.block
    value = source.block if isinstance(source, View) else None
    if others := [each.block for each in dependents if each.block is not value]:
        _compute(stream, others)
    if block.step and not (target.is_whole_pending and value and value.step):
        _compute(stream, [block])
    if not isinstance(source, View):
        fill_where(target, source)
        return
    is_changed = not is_private and any(each.block is value for each in dependents)
    is_alike = (source.dtype, source.shape) == (target.dtype, target.shape)
    is_alike &= source.is_whole_pending and not (block.is_shared or block.is_exposed)
    if is_changed and not is_alike:
        _compute(stream, [source.block])
    is_pending = source.block.step and stream.holds_lock
    if not (is_pending and _store_fused(target, source, is_alike and not is_private)):
        assign(target, source.broadcast(target.shape))


planned_store = planned_write(store)


def _store_fused(target: View, source: View, redefines: bool) -> bool:
    """Compute a pending source straight into the target, unless it reads other elements of that."""
    stream, block, value = target.stream, target.block, source.block
    chain, nodes, others = _fused(stream, [source], target.shape, (), spared=(block, value))
    if not value.step:
        return False
    views = [(at, each) for at, each in enumerate(chain.operands) if type(each) is View]
    met = [(at, each) for at, each in views if target.may_overlap(each)]
    is_copied = isinstance(nodes[0].operation, Leaf)
    if any(is_copied or at in chain.shifts or not target.coincides(each) for at, each in met):
        del chain, views, met
        _compute(stream, [value])
        return False
    # A pending target is replaced as a whole, so its old elements never get memory.
    place = View.empty(stream, target.dtype, target.shape) if block.step else target
    # `whole` starts the store anew if a signal handler has given the target memory meanwhile.
    last: list[Callable[[], None]] = []
    if place is not target:
        last += [block.whole, partial(block.adopt, place.block)]
    if redefines:
        # The source may have a name. The target now has its elements, and its inputs may change.
        last.append(partial(value.redefine, conversion("copy", target.dtype), target))
    under_title(chain.title, _run, stream, chain, nodes, others, [place], last, is_last=True)
    return True


def _compute(stream: Stream, blocks: Sequence[Block]) -> None:
    pending = [block for block in blocks if block.step]
    for shape in sorted(dict.fromkeys(block.shape for block in pending), key=math.prod):
        alike = [block for block in pending if block.shape == shape and block.step]
        for block in [*filter(is_copy, alike)]:
            _copy(stream, block)
        if wanted := [block for block in alike if block.step]:
            values = [block.whole() for block in wanted]
            chain, nodes, stored = _fused(stream, values, shape, wanted)
            if stored:
                under_title(chain.title, _run, stream, chain, nodes[len(values) :], stored, [], [])


def _copy(stream: Stream, block: Block) -> None:
    if (step := block.step) and step.run:
        result = under_title(lambda: block.label or step.name, step.run, block.shape, *block.inputs)
        block.adopt(result.block)
    elif step:
        whole = block.whole()
        chain, nodes, others = _fused(stream, [whole], block.shape, (), spared=[block])
        place = View.empty(stream, whole.dtype, whole.shape)
        last: list[Callable[[], None]] = [partial(block.adopt, place.block)]
        under_title(chain.title, _run, stream, chain, nodes, others, [place], last)


def _run(
    stream: Stream,
    chain: Chain,
    nodes: Sequence[Node],
    blocks: Sequence[Block],
    targets: Sequence[View],
    last: Sequence[Callable[[], None]],
) -> None:
    """Store the nodes in the targets and then in pending blocks, and take the ``last`` steps."""
    places = [*targets, *(View.empty(stream, each.step.result, chain.shape) for each in blocks)]
    steps: list[Any] = []
    if targets and isinstance(nodes[0].operation, Leaf):
        for source, target in chain.boxes(targets):
            assign(target, source)
    else:
        outputs = (converted(each, place.dtype) for each, place in zip(nodes, places, strict=True))
        kernel = kernel_storing_all(len(chain.operands), *outputs)
        for operands in chain.boxes(places):
            # A plan can make more of outputs that it knows to be new.
            known = operands if targets or chain.shifts else chain.operands
            steps += kernel.plan(stream, operands[-1].shape, known).steps(operands)
    news = zip(blocks, places[len(targets) :], strict=True)
    steps += [partial(block.adopt, place.block) for block, place in news]
    # Ctrl-C must not come between a write and the note that a pending array's inputs are gone.
    in_one_step([*steps, *last])()


def _fused(
    stream: Stream,
    values: Sequence[View],
    shape: Shape,
    wanted: Collection[Block],
    sizes: _ArgumentBytes | None = None,
    spared: Collection[Block] = (),
) -> tuple[Chain, list[Node], list[Block]]:
    """Compute all that cannot be part of the kernel for ``values``, and return what is left.

    That is the chain, the nodes of the values and then of the blocks to store, and those blocks.
    With the ``sizes`` of another kernel's arguments, there are no such blocks, and nothing wraps.
    """
    is_for_others, sizes = sizes is not None, sizes or _ELEMENTWISE_BYTES
    per_array, room = sizes.of_array(shape), stream.traits.argument_bytes - sizes.fixed
    while True:
        order = pending_behind([view.block for view in values])
        stored = [x for x in fusion_rules.to_be_stored(values, order, wanted) if x not in spared]
        first = fusion_rules.needed_first(values, shape, order, stored) or stored * is_for_others
        if not first:
            chain = Chain(shape)
            nodes = [*map(chain.value, (*values, *(each.whole() for each in stored)))]
            # A single operation has to fit, and that of another kernel counts as one.
            inner = list(chain.blocks)[: None if is_for_others else -1]
            rolls = [each for each in inner if each.step.shifts] if chain.shifts else []
            if rolls and (is_for_others or fusion_rules.has_too_many_boxes(chain)):
                first = rolls
            elif inner and chain.argument_bytes(per_array) + per_array * (len(stored) + 1) > room:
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


native["connect_to"]("compute", compute)
