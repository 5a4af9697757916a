"""Chains of pending operations: what one is, and the expression graph that it stands for."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType
from pyocl._engines.base import (
    Function,
    Node,
    Scalar,
    Shape,
    View,
    converted,
    element,
    formula,
    node,
    real_part,
    scalar,
)
from pyocl._runtime import Block

# What an element costs, in additions.
DIVISION_COST = 5
LONG_FUNCTION_COST = 16


class Step(NamedTuple):
    """An operation for given kinds of operands. C reads the first four fields."""

    result: DType
    formats: bytes
    """The kind and the itemsize, as a digit, of each input that C may pack a number for."""
    convert: Callable[[int, Any], Scalar] | None
    """Packs any other number as the input at a position, or raises."""
    rank: int
    """An arbitrary number that is the same in every run, by which ties are broken."""
    name: str
    function: Function | None
    """None if the result is the converted input."""
    inputs: tuple[DType, ...]
    """What the operands are converted to."""
    cost: int
    shifts: Shape = ()
    """For a roll, how far the elements move along each axis."""
    run: Callable[..., View] | None = None
    """For a step that is not elementwise: returns the result, given its shape and the inputs."""

    @staticmethod
    def of(
        name: str,
        function: Function | None,
        inputs: Sequence[DType],
        result: DType,
        convert: Callable[[int, Any], Scalar] | None = None,
        cost: int = 1,
    ) -> Step:
        formats = "".join(f"{each.kind}{each.itemsize % 10}" for each in inputs).encode()
        rank = zlib.crc32(name.encode())
        return Step(result, formats, convert, rank, name, function, (*inputs,), cost)

    def node(self, operands: Sequence[Node]) -> Node:
        inputs = [*map(converted, operands, self.inputs)]
        return node(self.function, self.result, *inputs) if self.function else inputs[0]


@cache
def conversion(name: str, dtype: DType) -> Step:
    """Return the step that copies its operand, converted as by ``astype``."""
    return Step.of(name, None, [dtype], dtype)


@lru_cache(maxsize=1024)
def rolling(dtype: DType, shifts: Shape) -> Step:
    return conversion("roll", dtype)._replace(shifts=shifts)


def is_copy(block: Block) -> bool:
    """Whether a pending block's elements are its first input's bytes, which must not change."""
    return not block.step.function and block.inputs[0].dtype == block.step.result


def views_read_by(block: Block) -> list[View]:
    return [each for each in block.inputs or () if type(each) is View]


def pending_behind(blocks: Iterable[Block], ends: Container[Block] = ()) -> list[Block]:
    """Return these pending blocks and those that they read short of ``ends``, inputs first."""
    found: dict[Block, None] = {}
    for block in blocks:
        if block.step:
            _add_with_inputs(block, ends, found)
    return list(found)


def _add_with_inputs(block: Block, ends: Container[Block], found: dict[Block, None]) -> None:
    for view in views_read_by(block):
        if view.block.step and view.block not in found and view.block not in ends:
            _add_with_inputs(view.block, ends, found)
    found[block] = None


def cost_behind(block: Block) -> int:
    return sum(each.step.cost for each in pending_behind([block]))


def axes_in_block(view: View) -> list[int | None] | None:
    """Return the axis of a pending block that each axis of its view follows, or None if it repeats.

    The whole is None unless the view has all the block's elements, each axis as it is there.
    """
    block = view.block
    if view.offset or view.dtype != block.step.result:
        return None
    step, axes = view.dtype.itemsize, {}
    for axis, extent in reversed(list(enumerate(block.shape))):
        if extent > 1:
            axes[extent, step] = axis
            step *= extent
    pairs = zip(view.shape, view.strides, strict=True)
    found = [axes.pop(pair, -1) if pair[0] > 1 and pair[1] else None for pair in pairs]
    return None if axes or -1 in found else found


def with_both_parts(view: View) -> View:
    """Return the complex elements whose real or imaginary parts a pending view has, or the view."""
    step = view.block.step
    if not step or step.result.kind != "c" or view.contiguous:
        return view
    is_part = view.dtype == real_part(step.result) and view.offset in (0, view.dtype.itemsize)
    return view.retyped(step.result, -view.offset) if is_part else view


class Chain:
    """Builds the graph of one kernel from views, and collects its operands."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.operands: list[View | Scalar] = []
        self.blocks: dict[Block, None] = {}
        """The pending blocks whose operations the graph holds, inputs first."""
        self.shifts: dict[int, Shape] = {}
        """How far each rolled operand moves along each axis, by its position."""
        self._nodes: dict[object, Node] = {}

    def value(self, view: View, shifts: Shape = ()) -> Node:
        """Return the elements of a view that broadcasts to the shape, and has `axes_in_block`."""
        view = view.broadcast(self.shape)
        block = view.block
        key = (block, view.offset, view.key, shifts)
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = (self._computed if block.step else self._read)(view, shifts)
        return found

    def bounds(self) -> list[list[int]]:
        """Return for each axis its ends, and the places between them where an operand wraps."""
        return [
            sorted({0, extent, *(each[axis] for each in self.shifts.values())})
            for axis, extent in enumerate(self.shape)
        ]

    def boxes(self, targets: Sequence[View]) -> Iterator[list[Any]]:
        """Yield the operands and then the targets, cut into parts in which nothing wraps."""
        views = [*self.operands, *targets]
        if not self.shifts:
            yield views
            return
        for box in itertools.product(*map(itertools.pairwise, self.bounds())):
            yield [self._part(view, box, self.shifts.get(at)) for at, view in enumerate(views)]

    def _part(self, view: Any, box: Sequence[tuple[int, int]], shifts: Shape | None) -> Any:
        if type(view) is not View:
            return view
        moves = zip(box, shifts or (0,) * len(box), self.shape, view.strides, strict=True)
        offset = sum((start - by) % extent * stride for (start, _), by, extent, stride in moves)
        shape = tuple([stop - start for start, stop in box])
        return view.rearranged(shape, view.strides, view.offset + offset)

    def argument_bytes(self, per_array: int) -> int:
        return sum(
            per_array if type(each) is View else max(8, self._nodes[each].dtype.itemsize)
            for each in self.operands
        )

    def title(self) -> str:
        """Return the names of the operations, for a profile."""
        return "+".join(dict.fromkeys(each.label or each.step.name for each in self.blocks))

    def _read(self, view: View, shifts: Shape) -> Node:
        if any(shifts):
            self.shifts[len(self.operands)] = shifts
        self.operands.append(view)
        return element(len(self.operands) - 1, view.dtype)

    def _computed(self, view: View, shifts: Shape) -> Node:
        block = view.block
        step, inputs = block.step, []
        if view.dtype != step.result:
            whole = self.value(view.retyped(step.result, -view.offset), shifts)
            return formula("z.y" if view.offset else "z.x", view.dtype, z=whole)
        axes = None if view.is_whole_pending else axes_in_block(view)
        if step.shifts:
            own = (
                step.shifts
                if axes is None
                else [0 if at is None else step.shifts[at] for at in axes]
            )
            sums = zip(own, shifts or (0,) * len(own), self.shape, strict=True)
            shifts = tuple([(mine + outer) % (extent or 1) for mine, outer, extent in sums])
        for each, dtype in zip(block.inputs, step.inputs, strict=True):
            if type(each) is View and axes is not None:
                steps = each.broadcast(block.shape).strides
                strides = tuple([0 if axis is None else steps[axis] for axis in axes])
                inputs.append(self.value(each.rearranged(self.shape, strides, each.offset), shifts))
            elif type(each) is View:
                inputs.append(self.value(each, shifts))
            else:
                if each not in self._nodes:
                    self._nodes[each] = scalar(len(self.operands), dtype)
                    self.operands.append(each)
                inputs.append(self._nodes[each])
        self.blocks[block] = None
        result: Node = step.node(inputs)
        return result
