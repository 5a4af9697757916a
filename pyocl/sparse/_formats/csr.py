"""Compressed sparse rows, multiplied in tiles of equal work however uneven the rows are."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import CPU_CHUNKS_PER_UNIT, CPU_MIN_CHUNK, Kernels, View
from pyocl._engines.elementwise import assign
from pyocl._runtime import Block, Stream, Traits
from pyocl.array._base import array_of, from_host, view_of
from pyocl.sparse._formats.format import Format, Product, Variant, format_spec, index_dtype
from pyocl.sparse._formats.host import HostCSR
from pyocl.sparse._formats.rows import Rows

# Entries per GPU work-item. An odd number keeps their chunks in different local memory banks.
GPU_ITEMS = 7
GPU_RUN = 16
# The work-items that add up the parts of a divided row.
GPU_SPLIT_ITEMS = 16
# Up to this length, a GPU work-item adds a row's terms one by one.
SHORT_ROW = 32
# Wider terms would leave room in local memory for too few groups at a time.
MAX_STAGED_BYTES = 16
# A cut moves back by up to this fraction of a tile to reach the start of a row.
SLACK_SHARE = 8


class CSR(Format):
    """SciPy's three arrays, and the cuts that divide them into tiles."""

    name = "csr"
    spec = format_spec(name, "INDEX", "ITEMS", "RUN", "SHORT_ROW", "SPLIT_ITEMS", "STAGED")

    def __init__(self, host: HostCSR, stream: Stream) -> None:
        super().__init__(host, stream)
        self._index = index_dtype(*host.shape, self.nnz)
        cuts, splits = _tiles(host.indptr, _tile_size(stream.traits, self.nnz + host.shape[0]))
        self._indptr, self._indices, self._cuts, self._splits = (
            view_of(from_host(part.astype(self._index, copy=False), stream))
            for part in (host.indptr, host.indices, cuts, splits)
        )
        self._data = view_of(from_host(host.data, stream))
        self._arrays = (self._indptr, self._indices, self._data)
        self._has_long_rows = int(np.diff(host.indptr).max(initial=0) > SHORT_ROW)
        self.nbytes = sum(part.nbytes for part in (*self._arrays, self._cuts, self._splits))

    def product(self, variant: Variant) -> Product:
        kernels = self._kernels(variant)
        tiles, splits = self._cuts.shape[0] + 1, self._splits.shape[0]
        multiply, tiling = kernels["multiply"], (*self._arrays, self._cuts, self.shape[0], self.nnz)
        if not splits:
            return partial(partial, multiply, *tiling, None, self._has_long_rows, groups=tiles)
        items = splits * min(GPU_SPLIT_ITEMS, kernels.group_size)

        def run(carries: Block, *operands: object) -> None:
            multiply(*tiling, carries, self._has_long_rows, *operands, groups=tiles)
            kernels["add_carries"](self._splits, splits, carries, *operands, items=items)

        return lambda *operands: partial(run, kernels.scratch(tiles * variant.sum_bytes), *operands)

    def rows(self) -> Rows:
        data, indices, indptr = map(array_of, (self._data, self._indices, self._indptr))
        return Rows(data, indices, indptr, self.shape)

    def set_values(self, values: View) -> None:
        assign(self._data, values)

    def write_diagonal_blocks(self, size: int, out: View) -> None:
        rows, kernels = out.shape[0], self._kernels(Variant(self.dtype))
        launch = kernels["diagonal_blocks"]
        group = min(self.stream.traits.wide_group_size, kernels.limits["diagonal_blocks"])
        launch(*self._arrays, rows, size, out, items=rows, group_size=group)

    def _kernels(self, variant: Variant) -> Kernels:
        traits = self.stream.traits
        staged_bytes = traits.group_size * (GPU_ITEMS + 2) * variant.sum_bytes
        return self._build(
            variant,
            INDEX=self._index,
            # The tiles are cut already, so a kernel with smaller groups takes more for each item.
            ITEMS=f"({traits.group_size * GPU_ITEMS} / GROUP_SIZE)",
            RUN=GPU_RUN,
            SHORT_ROW=SHORT_ROW,
            SPLIT_ITEMS=f"(GROUP_SIZE < {GPU_SPLIT_ITEMS} ? GROUP_SIZE : {GPU_SPLIT_ITEMS})",
            STAGED=variant.sum_bytes <= MAX_STAGED_BYTES and staged_bytes <= traits.local_bytes,
        )


def _tile_size(traits: Traits, work: int) -> int:
    """Return the most rows and entries, together, that one work-group takes."""
    if not traits.is_cpu:
        return traits.group_size * GPU_ITEMS
    even = work // (traits.compute_units * CPU_CHUNKS_PER_UNIT)
    # A row costs a step of two loops.
    return min(max(even, CPU_MIN_CHUNK), traits.max_loop_steps // 2)


def _tiles(indptr: NDArray[Any], size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return ``csr.cl``'s cuts and splits, for tiles of at most ``size`` rows and entries."""
    slack = size // SLACK_SHARE
    work_before_row = np.arange(len(indptr)) + indptr
    marks = np.arange(size - slack, work_before_row[-1], size - slack)
    rows = np.searchsorted(work_before_row, marks, side="right") - 1
    divides = marks - work_before_row[rows] > slack
    entries = np.where(divides, marks - rows, indptr[rows])
    divided, first, counts = np.unique(rows[divides], return_index=True, return_counts=True)
    tiles = np.flatnonzero(divides)[first]
    return np.column_stack([rows, entries]), np.column_stack([divided, tiles, tiles + counts])
