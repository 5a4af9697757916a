"""The elementwise engine, and the copy and conversion that it needs itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyocl._dtypes import c_name
from pyocl._engines.base.expression import element
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import Shape, View, require_unread
from pyocl._engines.elementwise.kernel import kernel_storing
from pyocl._engines.elementwise.old_strided import Variant, cpu_group_size, sweeps
from pyocl._engines.elementwise.transpose import copy_transposed
from pyocl._engines.elementwise.traversal import (
    CPU_MIN_CHUNK,
    GPU_PACK_BYTES,
    Role,
    Traversal,
    runs_long_loops,
)
from pyocl._runtime.stream import Launch, Stream
from pyocl._runtime.traits import Traits

# A GPU streams best with a tile per group; the cap only keeps huge grids within every limit.
GPU_GROUPS_PER_UNIT = 1024
# A result this large has left a CPU's caches before anything reads it.
CPU_UNCACHED_BYTES = 1 << 25


class Elementwise(Traversal):
    """Runs C statements on each element::

        axpy = Elementwise([Parameter(Role.SCALAR, "a", f4), ...], "y += a * x")
        axpy(2.0, x, y)

    The caller has checked that the operands match the parameters. Elements run in any order.
    """

    kernel_file = "elementwise.cl"

    @cached_property
    def _written_first(self) -> list[int]:
        return self._stored + self._positions(Role.READ)

    @cached_property
    def _has_index(self) -> bool:
        macros = re.findall(r"#\s*define(?:.*\\\n)*.*", self._preamble)
        return any(re.search(r"\bindex\b", code) for code in (self._body, *macros))

    @cached_property
    def _facts(self) -> tuple[Shape, int, bool]:
        """What `sweeps` needs to know of the parameters."""
        itemsizes = tuple(self.parameters[at].dtype.itemsize for at in self._written_first)
        return itemsizes, len(self._stored), self._has_index

    def __call__(self, *operands: Any) -> None:
        """Enqueue the work. The result is as if all inputs were read before any output is set."""
        safe = list(operands)
        for stored in self._stored:
            target: View = operands[stored]
            require_unread(target)
            for at in self._loaded:
                if at != stored and target.may_overlap(safe[at]) and not target.coincides(safe[at]):
                    safe[at] = copied(safe[at])
            for at in self._pointers:
                if target.may_overlap(safe[at]):
                    safe[at] = copied(safe[at])
        self._enqueue(safe)

    def produce(self, like: View, *inputs: Any) -> View:
        """Enqueue the work into a new array with the stream and shape of ``like``, and return it.

        That array is the first parameter and the only one written; ``inputs`` are the others.
        """
        stream, count = like.stream, like.size
        result = View.empty(stream, self.parameters[0].dtype, like.shape)
        if not count:
            return result
        operands = (result, *inputs)
        values = [count]
        for at in self._arrays:
            view = operands[at]
            if view.offset or not view.contiguous:
                self._enqueue(operands)
                return result
            values += (view.block.address, 0)
        if self._scalars or self._pointers:
            values += self._other_values(operands)
        latest = stream.latest_launches.get(self)
        if latest is None or latest[0] != count:
            tiled = self._prefers_tiles(stream)
            is_large = result.nbytes >= CPU_UNCACHED_BYTES
            bypass = is_large and tiled and runs_long_loops(stream.traits)
            kernels, items, group = self._dense(stream, count, tiled, bypass)
            latest = stream.latest_launches[self] = count, kernels["elementwise"], items, group
        _, launch, items, group = latest
        launch(items, group, *values)
        return result

    def bind(self, *operands: Any) -> Callable[[], None]:
        """Return a function that enqueues the work. Outputs must not partly overlap inputs."""
        launches = self._launches(operands)

        def enqueue(_keep_alive: object = operands) -> None:
            for launch, values in launches:
                launch(*values)

        return enqueue

    def _enqueue(self, operands: Sequence[Any]) -> None:
        for launch, values in self._launches(operands):
            launch(*values)

    def _launches(self, operands: Sequence[Any]) -> list[tuple[Launch, Sequence[Any]]]:
        arrays: list[View] = [operands[at] for at in self._arrays]
        stream, count = arrays[0].stream, arrays[0].size
        if not count:
            return []
        traits, others = stream.traits, self._other_values(operands)
        lanes, _ = self._tiling(traits)
        values, is_aligned = [count], True
        for view in arrays:
            if not view.contiguous:
                break
            is_aligned = is_aligned and not view.offset % (lanes * view.dtype.itemsize)
            values += (view.block.address, view.offset)
        else:
            if is_aligned or traits.is_cpu:
                tiled = self._prefers_tiles(stream)
                kernels, global_size, local_size = self._dense(stream, count, tiled)
                return [(kernels["elementwise"], (global_size, local_size, *values, *others))]

        arrays = [operands[at] for at in self._written_first]
        strides = tuple([view.strides for view in arrays])
        offsets = tuple([view.offset % GPU_PACK_BYTES for view in arrays])
        launches: list[tuple[Launch, Sequence[Any]]] = []
        for variant, geometry, starts in sweeps(
            traits, arrays[0].shape, strides, offsets, *self._facts
        ):
            kernels = stream.kernels(
                (self, variant), partial(self._strided_source, traits, variant), self._role
            )
            values = [*geometry]
            for view, start in zip(arrays, starts, strict=True):
                values += (view.block.address, view.offset + start)
            launches.append((kernels["elementwise"], values + others))
        return launches

    def _prefers_tiles(self, stream: Stream) -> bool:
        return self._vector_body or not stream.traits.is_cpu

    def _dense(
        self, stream: Stream, count: int, tiled: bool, bypass: bool = False
    ) -> tuple[Mapping[str, Launch], int, int]:
        """Return the program for contiguous arrays, and its global and local size."""
        traits = stream.traits
        kernels = stream.kernels(
            (self, tiled, bypass), lambda: self._dense_source(traits, tiled, bypass), self._role
        )
        if not tiled:
            size = cpu_group_size(traits, count)
            return kernels, -(-count // traits.cpu_run) * size, size
        size = traits.group_size
        if count <= size or (traits.is_cpu and count <= CPU_MIN_CHUNK):
            return kernels, size, size
        groups = self._useful_groups(traits, count, *self._tiling(traits))
        if not traits.is_cpu:
            groups = min(groups, traits.compute_units * GPU_GROUPS_PER_UNIT)
        return kernels, groups * size, size

    def _dense_source(self, traits: Traits, tiled: bool, bypass: bool) -> str:
        if tiled:
            return "#define BYPASSES_CACHE\n" * bypass + self._source(traits, 0)
        defines = {"RUN": traits.cpu_run, **self._run_defines(traits)}
        runs = read_beside(__file__, "vectorised.cl")
        return specialise(defines, runs, self._source(traits, 0, tiled=False))

    def _run_defines(self, traits: Traits) -> dict[str, object]:
        return {
            "VECTORISES_LOOPS": int(traits.vectorises_loops),
            "HAS_POINTERS": len(self._pointers),
        }

    def _strided_source(self, traits: Traits, variant: Variant) -> str:
        def each(positions: Sequence[int]) -> str:
            chosen = (self._declared[at] for at in positions)
            return " ".join(f"X({p.struct or c_name(p.dtype)}, {p.name}, with)" for p in chosen)

        staged = [self._written_first[at] for at in variant.staged]
        steps = zip(self._written_first, variant.steps, strict=False)
        outward = sorted(range(variant.rank), key=lambda axis: axis == variant.outermost)
        defines = {
            f"BY_{variant.walk}": 1,
            "ON_CPU": int(traits.is_cpu),
            "GROUP_SIZE": traits.group_size,
            "LANES": variant.lanes,
            "SIDE": variant.side,
            "ELEMENTS": variant.elements,
            "HAS_INDEX": int(self._has_index),
            "OUTERMOST": outward[-1],
            "AXES_OUTWARD(X, with)": " ".join(f"X({axis}, with)" for axis in outward),
            "AXES(X, with)": " ".join(f"X({axis}, with)" for axis in range(variant.rank)),
            "ARRAYS(X, with)": each(self._written_first),
            "LOADED(X, with)": each(self._loaded),
            "STORED(X, with)": each(self._stored),
            "STAGED(X, with)": each(staged),
            "UNSTAGED(X, with)": each([at for at in self._loaded if at not in staged]),
            "SCALARS(X, with)": each(self._scalars),
            "POINTERS(X, with)": each(self._pointers),
            **{
                f"STEP_OF_{self._declared[at].name}(action)": f"action##_{step}"
                for at, step in steps
            },
            "BODY": self._body,
            "SKIP_IF": self._skip_if,
            **self._run_defines(traits),
        }
        files = (read_beside(__file__, name) for name in ("vectorised.cl", "old_strided.cl"))
        return specialise(defines, self._preamble, *files)


def assign(target: View, source: View) -> None:
    """Copy between same-shaped views, converting as ``astype`` does. The views may overlap."""
    dtype = target.dtype
    if not target.size:
        return
    if dtype != source.dtype:
        kernel_storing(element(1, source.dtype), 0, dtype, "astype")(target, source)
    elif target.coincides(source):
        return
    elif target.contiguous and source.contiguous and _are_apart(target, source):
        require_unread(target)
        target.stream.queue.copy(
            source.block.buffer,
            target.block.buffer,
            target.nbytes,
            source_offset=source.offset,
            target_offset=target.offset,
        )
    elif dtype.kind == "V":
        assign(target.as_words(), source.as_words())
    elif not copy_transposed(target, source):
        # Elements of one size share their kernels.
        word = np.dtype(f"u{dtype.itemsize}") if dtype.itemsize <= 8 else dtype
        kernel_storing(element(1, word), 0, word, "copy")(target, source)


def _are_apart(target: View, source: View) -> bool:
    return target.block is not source.block and not target.may_overlap(source)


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
