"""The elementwise engine, and the copy and conversion that it needs itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyocl._algorithms.arithmetic import cast
from pyocl._algorithms.traversal import Parameter, Role, Traversal
from pyocl._algorithms.view import Shape, View

# A GPU streams best with a tile per group; the cap only keeps huge grids within every limit.
GPU_GROUPS_PER_UNIT = 1024
ONE_GROUP_COUNT = 2048


class Elementwise(Traversal):
    """Runs C statements on each element::

        axpy = Elementwise([Parameter(Role.SCALAR, "a", f4), ...], "y += a * x")
        axpy(2.0, x, y)

    The caller has checked that the operands match the parameters.
    """

    kernel_file = "elementwise.cl"

    def __call__(self, *operands: Any) -> None:
        """Enqueue the work. The result is as if all inputs were read before any output is set."""
        safe = list(operands)
        for stored in self._stored:
            target: View = operands[stored]
            for at in self._loaded:
                if at != stored and target.may_overlap(safe[at]) and not target.coincides(safe[at]):
                    safe[at] = copied(safe[at])
            for at in self._pointers:
                if target.may_overlap(safe[at]):
                    safe[at] = copied(safe[at])
        self.bind(*safe)()

    def produce(self, like: View, *inputs: Any) -> View:
        """Enqueue the work into a new array with the stream and shape of ``like``, and return it.

        That array is the first parameter and the only one written; ``inputs`` are the others.
        """
        stream, count = like.stream, like.size
        result = View.empty(stream, self.parameters[0].dtype, like.shape)
        operands = (result, *inputs)
        if 0 < count <= ONE_GROUP_COUNT and not self._pointers:
            values = []
            for at in self._arrays:
                view = operands[at]
                if view.offset or not view.contiguous:
                    break
                values += (view.block.address, 0)
            else:
                for at, pack in self._packers:
                    values.append(pack(operands[at]))
                traits = stream.traits
                kernels = stream.kernels((self, 0), lambda: self._source(traits, 0))
                kernels["elementwise"](traits.group_size, traits.group_size, count, *values)
                return result
        if count:
            self.bind(*operands)()
        return result

    def bind(self, *operands: Any) -> Callable[[], None]:
        """Return a function that enqueues the work. Outputs must not partly overlap inputs."""
        plan = self._plan(operands)
        traits = plan.stream.traits
        groups = plan.useful_groups
        if not traits.is_cpu:
            groups = min(groups, traits.compute_units * GPU_GROUPS_PER_UNIT)
        launch = plan.kernels["elementwise"]
        values = (groups * traits.group_size, traits.group_size, *plan.values)

        def enqueue(_keep_alive: object = operands) -> None:
            launch(*values)

        return enqueue


def assign(target: View, source: View) -> None:
    """Copy between same-shaped views, converting as C does. The views may overlap."""
    if not target.size:
        return
    plain = target.dtype == source.dtype and target.contiguous and source.contiguous
    if plain and target.block is not source.block and not target.may_overlap(source):
        target.stream.queue.copy(
            source.block.buffer,
            target.block.buffer,
            target.nbytes,
            source_offset=source.offset,
            target_offset=target.offset,
        )
    elif target.dtype.kind == "V":
        assign(target.as_words(), source.as_words())
    else:
        _conversion(target.dtype, source.dtype)(target, source)


def copied(source: View, dtype: np.dtype[Any] | None = None) -> View:
    """Return a contiguous copy, converted to ``dtype`` if that is given."""
    target = View.empty(source.stream, source.dtype if dtype is None else dtype, source.shape)
    assign(target, source)
    return target


def dense(source: View, dtype: np.dtype[Any] | None = None) -> View:
    """Return ``source`` if it is contiguous and has ``dtype``, and otherwise such a copy."""
    suits = source.contiguous and (dtype is None or dtype == source.dtype)
    return source if suits else copied(source, dtype)


def reshaped(source: View, shape: Shape) -> View:
    """Return the elements in C order in a shape of the same size, copied only if need be."""
    view = source.reshaped(shape)
    return reshaped(copied(source), shape) if view is None else view


@cache
def _conversion(target: np.dtype[Any], source: np.dtype[Any]) -> Elementwise:
    value = cast("source", source, target)
    parameters = [Parameter(Role.WRITE, "target", target), Parameter(Role.READ, "source", source)]
    return Elementwise(parameters, f"target = {value}", vector_body=target == source)
