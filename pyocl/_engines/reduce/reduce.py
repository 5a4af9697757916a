"""The engine for all reductions: arrays', users', and the inner products of blas and solvers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyocl._core.kernels import prepacked
from pyocl._engines.base import (
    GPU_PACK_BYTES,
    Expression,
    Function,
    Kernels,
    KernelSpec,
    Leaf,
    Node,
    Shape,
    View,
    graph_of,
    node,
    scalar_packer,
    sizes,
    within_limits,
    working_dtype,
)
from pyocl._engines.elementwise import copied, evaluated
from pyocl._engines.reduce.layout import Demands, Layout, Operand, is_huge, lay_out
from pyocl._engines.reduce.operations import DEVIATION, INNER_PRODUCT, Method, Reducer
from pyocl._engines.reduce.source import Definition, Epilogue, generate, merges_in_last_group
from pyocl._runtime import Stream, Traits
from pyocl.errors import UnsupportedError

# A pack's total fills two AVX-512 registers at most, and a GPU group's fit in 16 KiB.
CPU_TOTAL_BYTES = 256
GPU_TOTAL_BYTES = 64

# The parameters of every launch, and those of a view.
COMMON_BYTES, VIEW_BYTES = 64, 16

REDUCE = KernelSpec(
    __file__,
    "reduce.cl",
    constants=("definition", "variant", "is_shared"),
    generate=generate,
    main="reduce_",
)

AllReduce = Callable[[View, str], None]
"""Replaces results by their combination over several devices, given the `Reducer.ufunc`."""


class _TooManyOperands(UnsupportedError):
    """A kernel's arguments would take more bytes than its device allows."""


class _Plan(NamedTuple):
    layout: Layout
    kernels: Kernels
    scratch_bytes: int
    """For the partial totals. It is 0 if one work-group makes each result."""
    merges_in_last_group: bool


def reduced(
    reducer: Reducer,
    elements: Expression,
    axes: Shape,
    *,
    keepdims: bool = False,
    scalar: complex = 1.0,
) -> View:
    """Enqueue a reduction over the ascending ``axes``, and return its new result.

    Computed elements give the bits that they would if they were first stored in a new array. That
    is also what happens if there are more operands than a kernel can take.
    """
    x, operands, shape, stream = elements
    if keepdims:
        result_shape = tuple([1 if at in axes else n for at, n in enumerate(shape)])
    else:
        result_shape = tuple([n for at, n in enumerate(shape) if at not in axes])
    result = View.empty(stream, working_dtype(reducer.result), result_shape)
    if result.size:
        terms = tuple([node(each, reducer.source, x) for each in reducer.terms])
        definition, graph = Definition(reducer, terms or (x,)), graph_of(x)
        views = [operands[at] for at in graph.arrays]
        try:
            plan = _plan(stream, definition, shape, axes, views)
        except _TooManyOperands:
            stored = Expression.of(evaluated(elements))
            return reduced(reducer, stored, axes, keepdims=keepdims, scalar=scalar)
        if reducer.has_initial:
            scalar = scalar_packer(reducer.value)(scalar)
        partials = stream.allocate(plan.scratch_bytes) if plan.scratch_bytes else None
        values = (*views, *graph.values(operands))
        for launch in _launches(plan, stream, result.size, (result, partials, scalar), values):
            launch()
    return result if result.dtype == reducer.result else copied(result, reducer.result)


class Reduction:
    """One pass over whole arrays that reduces several terms, and may update arrays as well.

    Its results stay on the device, where the statements ``finish`` use them: see `Epilogue`.
    ``updates`` has the new values by the position of their views, which overlap no others.
    ``role`` tells the pass from others in a profile.
    """

    def __init__(
        self,
        reducer: Reducer,
        terms: Mapping[str, Node],
        updates: Mapping[int, Node],
        *,
        finish: str,
        state_type: str,
        skip_if: str = "0",
        role: str = "",
    ) -> None:
        epilogue = Epilogue((*terms,), finish, state_type, skip_if)
        self._definition = Definition(reducer, (*terms.values(),), (*updates.items(),), epilogue)
        self._graph, self._arrays = self._definition.graph(), self._definition.arrays()
        self._role = role

    def bind(self, *operands: Any, all_reduce: AllReduce | None = None) -> Callable[[], None]:
        """Return a function that enqueues the work without allocating, for one thread at a time.

        With ``all_reduce``, each of several devices has a part of the arrays.
        """
        views: list[View] = [operands[at] for at in self._arrays]
        stream, shape, state = views[0].stream, views[0].shape, operands[-1]
        axes, (reducer, terms, *_) = tuple(range(len(shape))), self._definition
        plan = _plan(stream, self._definition, shape, axes, views, bool(all_reduce), self._role)
        partials = stream.allocate(max(plan.scratch_bytes, len(terms) * reducer.result.itemsize))
        values = (*views, *self._graph.values(operands))
        steps = list(map(prepacked, _launches(plan, stream, 1, (state, partials, 1.0), values)))
        if all_reduce is not None:
            results = View(stream, partials, reducer.result, (len(terms),))
            steps.append(partial(all_reduce, results, reducer.ufunc))
            steps.append(partial(plan.kernels["finish_"], state, results, groups=1))

        def enqueue() -> None:
            for step in steps:
                step()

        return enqueue if len(steps) > 1 else steps[0]


def _launches(
    plan: _Plan, stream: Stream, results: int, common: Sequence[Any], values: Sequence[Any]
) -> list[Callable[[], None]]:
    (_, vectors, groups, splits, width), kernels, _, merges_itself = plan
    counter = stream.counter() if merges_itself else None
    first = partial(kernels["reduce_"], *common, counter, *vectors, *values, groups=groups)
    if splits == 1 or merges_itself:
        return [first]
    groups = -(-results // width)
    return [first, partial(kernels["merge_"], *common, results, splits, width, groups=groups)]


def _plan(
    stream: Stream,
    definition: Definition,
    shape: Shape,
    axes: Shape,
    views: Sequence[View],
    is_shared: bool = False,
    role: str = "",
) -> _Plan:
    arrays = tuple([(v.strides, v.dtype.itemsize, v.offset % GPU_PACK_BYTES) for v in views])
    key = (definition, shape, axes, arrays, is_shared)
    plan: _Plan | None = stream.plans.get(key)
    if plan is not None:
        return plan

    reducer, graph, traits = definition.reducer, definition.graph(), stream.traits
    kept = [at for at in range(len(shape)) if at not in axes]
    operands = [Operand(*array) for array in arrays]
    if graph.uses_index:
        operands.append(_counter(shape, range(len(shape))))
    if reducer.method is Method.POSITIONED:
        operands.append(_counter(shape, axes))
    operands.append(_counter(shape, kept))

    # An upper bound, whatever padding the device's compiler adds.
    total_bytes = reducer.value.itemsize
    if reducer.method is not Method.PLAIN:
        integer_bytes = 8 if reducer.method is Method.SCALED or is_huge(shape) else 4
        total_bytes = 2 * max(total_bytes, integer_bytes)
    demands = _demands(definition, views, total_bytes, traits)
    room = stream.queue.device.max_parameter_size - COMMON_BYTES - graph.scalar_bytes
    room -= VIEW_BYTES * (len(views) + len(graph.pointers))

    def fit(traits: Traits) -> tuple[Layout, Kernels]:
        layout = lay_out(shape, axes, operands, demands, traits)
        if reducer.terms and layout.variant.across and not traits.is_cpu:
            # A pack of totals for each term must fit in the local memory of one.
            lanes = max(1, demands.max_lanes >> (len(reducer.terms) - 1).bit_length())
            layout = lay_out(shape, axes, operands, demands._replace(max_lanes=lanes), traits)
        if (
            not isinstance(definition.element.operation, Leaf)
            and sum(map(len, layout.vectors)) > room
        ):
            raise _TooManyOperands(f"this device cannot reduce {len(views)} arrays in one kernel")
        constants = {"definition": definition, "variant": layout.variant, "is_shared": is_shared}
        return layout, REDUCE.on(stream, traits.group_size, "reduce", role, **constants)

    layout, kernels = within_limits(stream, fit)
    planes = len(definition.terms) + definition.retries
    parts = layout.splits * math.prod(shape[at] for at in kept) if layout.splits > 1 else 0
    merges_itself = merges_in_last_group(layout.variant, traits)
    plan = _Plan(layout, kernels, parts * planes * total_bytes, merges_itself)
    return stream.plans.add(key, plan)


def _demands(
    definition: Definition, views: Sequence[View], total_bytes: int, traits: Traits
) -> Demands:
    reducer, is_pass = definition.reducer, definition.epilogue is not None
    max_lanes = (CPU_TOTAL_BYTES if traits.is_cpu else GPU_TOTAL_BYTES) // total_bytes
    dtypes = (reducer.source, *(definition.arrays().values() if is_pass else ()))
    # OpenCL's longest vector has 16 parts.
    max_lanes = min(max_lanes, 8 if any(dtype.kind == "c" for dtype in dtypes) else 16)
    if reducer.method is Method.POSITIONED and traits.is_cpu:
        # Compilers handle masks poorly when they span several AVX2 registers.
        max_lanes = min(max_lanes, 32 // max(4, reducer.value.itemsize))
    if reducer.method is Method.SCALED and traits.is_cpu and not sizes.runs_long_loops(traits):
        # Rusticl takes minutes to compile wider products.
        max_lanes = min(max_lanes, 4)
    rounds = reducer.method in (Method.COMPENSATED, Method.SCALED) and not is_pass
    itemsize = definition.element.dtype.itemsize
    is_free = is_pass or reducer.is_exact or _follows_memory(definition, views)
    max_lanes = max_lanes if reducer.is_vector else 1
    return Demands(max_lanes, itemsize * rounds, 0 if is_free else itemsize, is_pass)


def _follows_memory(definition: Definition, views: Sequence[View]) -> bool:
    """Whether the elements are stored ones, which no dense array could stand for."""
    term = definition.element
    if isinstance(term.operation, Function) and term.operation.name == DEVIATION:
        term = term.inputs[0]
    if isinstance(term.operation, Leaf):
        return bool(views) and not views[0].contiguous
    return term.operation.name == INNER_PRODUCT


def _counter(shape: Shape, axes: Sequence[int]) -> Operand:
    """Return the position in C order among these axes alone."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(axes):
        strides[axis] = stride
        stride *= shape[axis]
    return Operand(tuple(strides))
