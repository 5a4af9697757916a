"""The strength of the connections between a matrix's nodes, each of which is a block of rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._engines.base import Kernels, KernelSpec, View, real_literal, real_part, runs_long_loops
from pyocl._runtime import Traits
from pyocl.array._base import Array, array_of, view_of
from pyocl.errors import UnsupportedError
from pyocl.solvers._base import preamble
from pyocl.sparse._formats import Rows

# A row whose other entries sum to less than this part of its diagonal is left to the smoother.
DOMINANCE = 0.05
# Rows per work-item on a CPU: enough to pay for starting it.
CPU_RUN = 256
# The most aggregates that a row interpolates from, which bounds the fill from a dense row.
MAX_WIDTH = 32
# Enough to search any row that a driver with a limit on loops can take.
SEARCH_STEPS = 12
# What is left of a dependent column after orthogonalisation, in epsilons, with a margin.
DEPENDENT_IN_EPSILONS = 100


class Graph(NamedTuple):
    """A matrix with a row for each node, and the measures of its rows (see ``strength.cl``)."""

    rows: Rows
    scales: Array
    largest: Array


class Launcher:
    """Launches the kernels of coarsening over rows, for the types and the queue of one matrix."""

    def __init__(self, spec: KernelSpec, a: Rows, **constants: Any) -> None:
        self._stream = view_of(a.data).stream
        self._kernels: Kernels = spec.on(
            self._stream, dtype=a.data.dtype, INDEX=a.indices.dtype, **constants
        )

    def __call__(self, name: str, count: int, *arguments: Rows | Array | float) -> None:
        values: list[View | float] = []
        for each in arguments:
            parts = each[:3] if isinstance(each, Rows) else [each]
            values += [view_of(part) if isinstance(part, Array) else part for part in parts]
        if count:
            self._kernels[name](count, *values, items=-(-count // _run(self._stream.traits)))

    def check_loops(self, indptr: Array, steps_per_entry: int) -> None:
        """Raise if the driver would not finish a loop over the longest row."""
        if not _limits_loops(self._stream.traits) or indptr.size < 2:
            return
        steps, limit = (
            int(xp.diff(indptr).max()) * steps_per_entry,
            self._stream.traits.max_loop_steps,
        )
        if steps > limit:
            raise UnsupportedError(
                f"AMG(): coarsening 'A' needs loops of {steps:,} steps, but "
                f"{self._stream.queue.device.name} is reliable up to {limit:,}; use another device"
            )

    def empty(self, dtype: DType | type, *shape: int) -> Array:
        """Return an array for a kernel to fill."""
        return array_of(View.empty(self._stream, np.dtype(dtype), shape))


def coarsening_spec(*files: str, constants: tuple[str, ...] = ()) -> KernelSpec:
    """Declare kernels that follow ``strength_rows.cl``."""
    return KernelSpec(
        __file__,
        "strength_rows.cl",
        *files,
        constants=("dtype", "INDEX", *constants),
        generate=_macros,
        on_demand=("block_norms",),
    )


def measured(a: Rows) -> Graph:
    """Return the graph in which each row is a node."""
    launch, count = Launcher(GRAPH, a), a.shape[0]
    scales, largest = (
        launch.empty(each, count) for each in (a.data.dtype, real_part(a.data.dtype))
    )
    launch("measure_rows", count, a, scales, largest)
    return Graph(a, scales, largest)


def of_blocks(graph: Graph, size: int) -> Graph:
    """Return the graph of the norms of the blocks of ``size`` rows and columns."""
    a = graph.rows
    launch, nodes, index = Launcher(GRAPH, a), a.shape[0] // size, a.indices.dtype
    counts = xp.zeros_like(a.indptr[: nodes + 1])
    launch("block_norms", nodes, a, graph.largest, size, 0, counts, counts, counts)
    starts = xp.cumsum(counts, dtype=index)
    launch.check_loops(starts, size * (size + SEARCH_STEPS))
    entries = int(starts[-1])
    columns, norms = launch.empty(index, entries), launch.empty(a.data.dtype, entries)
    launch("block_norms", nodes, a, graph.largest, size, 1, starts, columns, norms)
    return measured(Rows(norms, columns, starts, (nodes, nodes)))


def strong_links(graph: Graph, threshold: float) -> Array:
    """Return for each entry its column if it is strong, and otherwise its row."""
    launch = Launcher(GRAPH, graph.rows)
    links = launch.empty(np.int32, graph.rows.data.size)
    launch("strong_links", graph.rows.shape[0], *graph, threshold, links)
    return links


def _limits_loops(traits: Traits) -> bool:
    return traits.max_loop_steps < 1 << 32


def _run(traits: Traits) -> int:
    return CPU_RUN if runs_long_loops(traits) else 1


def _macros(traits: Traits, dtype: DType, **_: object) -> str:
    real = real_part(dtype)
    return preamble(
        dtype,
        RUN=_run(traits),
        MAX_WIDTH=MAX_WIDTH,
        DOMINANCE=real_literal(real, DOMINANCE),
        DEPENDENT=real_literal(real, DEPENDENT_IN_EPSILONS * float(np.finfo(real).eps)),
    )


GRAPH = coarsening_spec("strength.cl", "aggregation.cl")
