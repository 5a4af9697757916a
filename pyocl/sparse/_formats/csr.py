"""Compressed sparse rows, multiplied in tiles of equal work however uneven the rows are."""

from __future__ import annotations

from functools import partial

import numpy as np

from pyocl._engines.base import Kernels, View
from pyocl._engines.elementwise import assign
from pyocl._runtime import Block
from pyocl.array._base import array_of, download, uploaded, view_of
from pyocl.sparse._formats.format import Format, Product, Variant, format_spec
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.survey import GPU_ITEMS, Survey, surveyed, tile_size

GPU_RUN = 16
# The work-items that add up the parts of a divided row.
GPU_SPLIT_ITEMS = 16
# Up to this length, a GPU work-item adds a row's terms one by one.
SHORT_ROW = 32
# Up to this mean length, a CPU gains from taking a row's first four terms at once.
CPU_SHORT_ROW = 5
# Wider terms would leave room in local memory for too few groups at a time.
MAX_STAGED_BYTES = 16


class CSR(Format):
    """SciPy's three arrays, and the cuts that divide them into tiles."""

    name = "csr"
    spec = format_spec(name, "INDEX", "ITEMS", "RUN", "SHORT_ROW", "SPLIT_ITEMS", "STAGED")

    def __init__(self, rows: Rows, survey: Survey | None = None) -> None:
        super().__init__(rows)
        self._arrays = (view_of(rows.indptr), view_of(rows.indices), view_of(rows.data))
        self._cuts = View.empty(self.stream, self.index, (0, 2))
        self._splits = View.empty(self.stream, self.index, (0, 3))
        self._is_uneven = int(not self.stream.traits.is_cpu)
        work = self.nnz + self.shape[0]
        if work > tile_size(self.stream.traits, work):
            survey = survey or surveyed(rows, SHORT_ROW)
            self._cuts, self._is_uneven = survey.cuts, int(_is_uneven(rows, survey.longest))
            if survey.end_tiles is not None:
                self._splits = _splits(survey.cuts, survey.end_tiles)
        self._tables = (self._cuts, self._splits)

    def product(self, variant: Variant) -> Product:
        kernels = self._kernels(variant)
        tiles, splits = self._cuts.shape[0] + 1, self._splits.shape[0]
        multiply, tiling = kernels["multiply"], (*self._arrays, self._cuts, self.shape[0], self.nnz)
        if not splits:
            return partial(partial, multiply, *tiling, None, self._is_uneven, groups=tiles)
        items = splits * min(GPU_SPLIT_ITEMS, kernels.group_size)

        def run(carries: Block, *operands: object) -> None:
            multiply(*tiling, carries, self._is_uneven, *operands, groups=tiles)
            kernels["add_carries"](self._splits, splits, carries, *operands, items=items)

        return lambda *operands: partial(run, kernels.scratch(tiles * variant.sum_bytes), *operands)

    def rows(self) -> Rows:
        indptr, indices, data = map(array_of, self._arrays)
        return Rows(data, indices, indptr, self.shape)

    def set_values(self, values: View) -> None:
        assign(self._arrays[-1], values)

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
            INDEX=self.index,
            # The tiles are cut already, so a kernel with smaller groups takes more for each item.
            ITEMS=f"({traits.group_size * GPU_ITEMS} / GROUP_SIZE)",
            RUN=GPU_RUN,
            SHORT_ROW=SHORT_ROW,
            SPLIT_ITEMS=f"(GROUP_SIZE < {GPU_SPLIT_ITEMS} ? GROUP_SIZE : {GPU_SPLIT_ITEMS})",
            STAGED=variant.sum_bytes <= MAX_STAGED_BYTES and staged_bytes <= traits.local_bytes,
        )


def _is_uneven(rows: Rows, longest: int) -> bool:
    """Whether a GPU has long rows to share among work-items, or a CPU short ones that vary."""
    if view_of(rows.data).stream.traits.is_cpu:
        return rows.data.size / rows.shape[0] < min(CPU_SHORT_ROW, longest - 1)
    return longest > SHORT_ROW


def _splits(cuts: View, end_tiles: View) -> View:
    """Return ``csr.cl``'s splits: each divided row, and the tiles that carry a part of it."""
    ends = download(end_tiles)
    firsts = np.flatnonzero(ends).astype(ends.dtype)
    return uploaded(np.column_stack([download(cuts)[firsts, 0], firsts, ends[firsts]]), cuts.stream)
