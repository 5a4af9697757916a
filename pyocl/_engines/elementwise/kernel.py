"""The elementwise engine: it stores the outputs of an expression graph, for every element."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from pyocl._core.base import in_one_step
from pyocl._core.kernels import prepacked
from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    Expression,
    GroupTooLarge,
    KernelSpec,
    Node,
    Shape,
    View,
    converted,
    defines,
    dense_strides,
    formula,
    graph_of,
    real_part,
    sizes,
    within_limits,
)
from pyocl._engines.elementwise import geometry
from pyocl._runtime import Stream, Traits

_HALF_BITS = canonical("uint16")


class Plan(NamedTuple):
    """The launches of a kernel, for any operands that have the layouts it was made for."""

    parts: list[tuple[partial[None], Shape]]
    """Each launch without its operands, and what it adds to the arrays' offsets, if anything."""
    arrays: Callable[[Sequence[Any]], Sequence[View]]
    values: Callable[[Sequence[Any]], list[Any]]

    def steps(self, operands: Sequence[Any]) -> list[Callable[[], None]]:
        """Return functions that enqueue the work, and run no bytecode."""
        arrays, values = self.arrays(operands), self.values(operands)
        return [
            partial(launch, *(map(_shifted, arrays, starts) if starts else arrays), *values)
            for launch, starts in self.parts
        ]

    def __call__(self, operands: Sequence[Any]) -> None:
        for step in self.steps(operands):
            step()


class ElementwiseKernel:
    """Stores nodes in the views at some positions among the operands::

        a, x, y = scalar(0, f4), element(1, f4), element(2, f4)
        axpy = ElementwiseKernel({2: formula("y + a * x", f4, is_vector=True, a=a, x=x, y=y)})
        axpy(2.0, x_view, y_view)

    Outputs have their nodes' dtypes and one shape, to which inputs are broadcast. An element's
    inputs are read before its outputs are stored, and elements run in any order. Nothing is stored
    if ``skip_if``, a node of scalars and pointers, is true on the device. A profile shows ``name``
    unless the caller has one, and then ``role``. Instances key the caches, so keep them.
    """

    def __init__(
        self,
        outputs: Mapping[int, Node],
        *,
        skip_if: Node | None = None,
        name: str = "",
        role: str = "",
    ) -> None:
        self._outputs, self._skip_if, self._name, self._role = outputs, skip_if, name, role
        self._body = body = graph_of(*map(_as_stored, outputs.values()))
        self._graph = graph_of(*body.outputs, skip_if) if skip_if else body
        dtypes = {at: each.dtype for at, each in outputs.items()} | body.arrays
        self._dtypes = {at: _HALF_BITS if t.char == "e" else t for at, t in dtypes.items()}
        """Of each array as C loads it, the outputs first."""
        itemsizes = tuple(dtype.itemsize for dtype in dtypes.values())
        is_real = all(each.kind != "c" for each in dtypes.values())
        has_packs = body.has_packs(sizes.MAX_LANES) if is_real else body.has_packed_moduli()
        self._arrays = geometry.Arrays(
            itemsizes,
            len(outputs),
            len(body.arrays),
            body.uses_index,
            body.is_vector,
            has_packs and not body.pointers,
            body.calls_math,
        )

    def __call__(self, *operands: Any) -> None:
        """Enqueue the work. The result is as if all inputs were read before any output is set."""
        safe = list(operands)
        for stored in self._outputs:
            target: View = operands[stored]
            for at in self._body.arrays:
                if at != stored and target.may_overlap(safe[at]) and not target.coincides(safe[at]):
                    safe[at] = evaluated(Expression.of(safe[at]), name=self._name)
            for at in self._graph.pointers:
                if target.may_overlap(safe[at]):
                    safe[at] = evaluated(Expression.of(safe[at]), name=self._name)
        self.plan(target.stream, target.shape, safe)(safe)

    def bind(self, *operands: Any) -> Callable[[], None]:
        """Return a function that enqueues the work. Outputs must not partly overlap inputs."""
        target: View = operands[next(iter(self._outputs))]
        steps = self.plan(target.stream, target.shape, operands).steps(operands)
        return in_one_step([*map(prepacked, steps)])

    def plan(self, stream: Stream, shape: Shape, operands: Sequence[Any]) -> Plan:
        """Return the plan for these layouts. An output past ``operands`` is to be a new array."""
        facts: list[object] = [self, shape]
        for at in self._dtypes:
            if at < len(operands):
                facts.append(operands[at].key)
        key = tuple(facts)
        return stream.plans.get(key) or stream.plans.add(key, self._plan(stream, shape, operands))

    def _plan(self, stream: Stream, shape: Shape, operands: Sequence[Any]) -> Plan:
        def launches_for(traits: Traits) -> list[tuple[partial[None], Shape]]:
            return [self._launch(stream, part) for part in self._parts(traits, shape, operands)]

        launches = within_limits(stream, launches_for)
        first, *others = self._dtypes
        arrays = itemgetter(first, *others) if others else itemgetter(slice(first, first + 1))
        return Plan(launches, arrays, self._graph.values)

    def _parts(self, traits: Traits, shape: Shape, operands: Sequence[Any]) -> list[geometry.Part]:
        count = math.prod(shape)
        if not count:
            return []
        views = [operands[at].broadcast(shape) for at in self._dtypes if at < len(operands)]
        new = self._arrays.itemsizes[: len(self._dtypes) - len(views)]
        lanes = 1 if traits.is_cpu else geometry.pack_lanes(traits, self._arrays.itemsizes)
        if all(view.contiguous for view in views):
            is_aligned = lanes == 1 or not any(v.offset % (lanes * v.dtype.itemsize) for v in views)
            # Small arrays wait for the launch, which takes longer with a layout's arguments.
            if is_aligned or count < geometry.SPECIALISED_FROM:
                return [
                    geometry.contiguous_part(traits, self._arrays, count, bool(new), is_aligned)
                ]
        strides = [dense_strides(shape, size) for size in new] + [view.strides for view in views]
        offsets = [0] * len(new) + [view.offset for view in views]
        return geometry.strided_parts(traits, self._arrays, shape, strides, offsets)

    def _launch(self, stream: Stream, part: geometry.Part) -> tuple[partial[None], Shape]:
        spec = _STRIDED if part.variant.rank else _CONTIGUOUS
        kernels = spec.on(stream, 0, self._name, self._role, kernel=self, variant=part.variant)
        if part.variant.loop == "TILES" and kernels.group_size < part.variant.side:
            raise GroupTooLarge.of(self._name, part.variant.side, kernels.group_size)
        if part.group_size > kernels.limits["elementwise"]:
            raise GroupTooLarge.of(self._name, part.group_size, kernels.limits["elementwise"])
        extent = {"groups": part.groups} if part.groups else {"items": part.items}
        if part.group_size:
            extent["group_size"] = part.group_size
        launch = partial(kernels["elementwise"], *part.geometry, **extent)
        return launch, part.starts if any(part.starts) else ()

    def source(self, traits: Traits, variant: geometry.Variant) -> str:
        """Return the graph's functions, and the macros that ``common.cl`` lists."""
        body, arrays, lanes = self._body, list(self._dtypes), variant.lanes

        def each(positions: Any) -> str:
            return " ".join(f"X({c_name(self._dtypes[at])}, a{at}, with)" for at in positions)

        is_vector = lanes > 1 if traits.is_cpu else body.is_vector and variant.loop == "BLOCKS"
        first, *others = self._outputs
        arguments = "".join(f", a{at}" for at in body.arrays) + body.arguments
        arguments += "".join(f", &a{at}" for at in others)
        staged = [arrays[at] for at in variant.staged]
        outward = sorted(range(variant.rank), key=lambda axis: axis == variant.outermost)
        macros: dict[str, object] = {
            f"BY_{variant.loop}": True,
            "VECTORISES_LOOPS": traits.vectorises_loops,
            "RUN": variant.run,
            "LANES": lanes,
            "SIDE": variant.side,
            "ELEMENTS": variant.elements,
            "IS_VECTOR": is_vector,
            "HAS_INDEX": body.uses_index,
            "HAS_POINTERS": bool(body.pointers),
            "OUTERMOST": outward[-1] if outward else 0,
            "AXES_OUTWARD(X, with)": " ".join(f"X({axis}, with)" for axis in outward),
            "AXES(X, with)": " ".join(f"X({axis}, with)" for axis in range(variant.rank)),
            "ARRAYS(X, with)": each(arrays),
            "LOADED(X, with)": each(body.arrays),
            "STORED(X, with)": each(self._outputs),
            "ONLY_LOADED(X, with)": each(arrays[len(self._outputs) :]),
            "STAGED(X, with)": each(staged),
            "UNSTAGED(X, with)": each(at for at in body.arrays if at not in staged),
            "EVERY_LANE(array)": ", ".join(f"array[{lane}]" for lane in range(lanes)),
            "IN_EVERY_LANE(value)": ", ".join(["value"] * lanes),
            "PARAMETERS": self._graph.parameters,
            "COMPUTE(function, index)": f"a{first} = function(index{arguments});",
            "SKIP_IF": f"skip_(0{graph_of(self._skip_if).arguments})" if self._skip_if else 0,
        }
        for at, step in zip(arrays, variant.steps, strict=False):
            macros[f"STEP_OF_a{at}(action)"] = f"action##_{step}"
        for dtype in self._dtypes.values():
            macros |= _pack_macros(dtype, lanes)
        functions = body.function("element_")
        if is_vector:
            functions += body.function("vector_", lanes)
        if self._skip_if:
            functions += graph_of(self._skip_if).function("skip_")
        heading = "#define PYOCL_PACKED_MODULUS_\n" * (is_vector and body.has_packed_moduli())
        return heading + self._graph.helpers + functions + defines(macros)


def _spec(file: str) -> KernelSpec:
    return KernelSpec(
        __file__,
        "common.cl",
        file,
        constants=("kernel", "variant"),
        generate=lambda traits, kernel, variant: kernel.source(traits, variant),
        main="elementwise",
    )


_CONTIGUOUS, _STRIDED = _spec("contiguous.cl"), _spec("strided.cl")


@lru_cache(maxsize=4096)
def kernel_storing(value: Node, position: int, dtype: DType, name: str = "") -> ElementwiseKernel:
    """Return the kernel that converts ``value`` to ``dtype`` and stores it at ``position``."""
    return ElementwiseKernel({position: converted(value, dtype)}, name=name)


@lru_cache(maxsize=4096)
def kernel_storing_all(first_position: int, *outputs: Node) -> ElementwiseKernel:
    """Return the kernel that stores ``outputs`` at consecutive positions."""
    return ElementwiseKernel(dict(enumerate(outputs, first_position)))


def evaluated(values: Expression, target: View | None = None, name: str = "") -> View:
    """Store an expression in ``target``, converted as by ``astype``, or else in a new array."""
    node, operands, shape, stream = values
    kernel = kernel_storing(node, len(operands), (target or node).dtype, name)
    if target is None:
        target = View.empty(stream, node.dtype, shape)
        kernel.plan(stream, shape, operands)((*operands, target))
    else:
        kernel(*operands, target)
    return target


def _as_stored(x: Node) -> Node:
    if x.dtype.char != "e":
        return x
    store = "ushort bits; vstore_half_rte(x, 0, (half *)&bits);"
    return formula("bits", _HALF_BITS, statements=store, may_contract=True, x=x)


def _pack_macros(dtype: DType, lanes: int) -> dict[str, str]:
    """Return the vector type that holds ``lanes`` elements, and the list of those in a pack."""
    name, parts = c_name(dtype), 2 if dtype.kind == "c" else 1
    digits = "0123456789abcdef"[: lanes * parts]
    split = ", ".join(f"pack.s{digits[at : at + parts]}" for at in range(0, len(digits), parts))
    pack = c_name(real_part(dtype)) + str(lanes * parts)
    if lanes == 1:
        pack, split = name, "pack"
    return {f"PACK_{name}": pack, f"SPLIT_{name}(pack)": split}


def _shifted(view: View, start: int) -> View:
    return view.rearranged((), (), view.offset + start)
