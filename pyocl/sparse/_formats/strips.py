"""What sliced ELLPACK and block CSR share: neighbouring rows, stored together and padded."""

from __future__ import annotations

import abc
from functools import partial
from typing import Any

import numpy as np

from pyocl._engines.base import INT64, Expression, Kernels, View, runs_long_loops
from pyocl._engines.scan import addition, scan
from pyocl.array._base import array_of, download, uploaded, view_of
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.format import Format, Product, Variant
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.survey import Survey, cpu_items

MAX_GROWTH = 1.5
# The loads that a GPU's work-item has in flight. More would cost occupancy.
GPU_BATCH_BYTES = 32
GPU_MAX_BATCH = 4
# The host adds up fewer strips' sizes, and any number of a CPU's, sooner than a scan is built.
GPU_MIN_SCAN = 1 << 12
# Local memory for each row on its way to CSR: enough for a 7-point stencil of doubles.
GPU_STAGED_BYTES = 96
STRIP_CONSTANTS = ("INDEX", "HEIGHT", "BATCH", "STAGED_BYTES", "WITH_LAYOUT")


class StripFormat(Format):
    """A matrix with at least one entry, which the device converts from CSR.

    Each strip holds a number of *units*, the slots or blocks. The kernel ``measure`` counts them,
    ``lay_out`` fills the arrays that say where they belong, and ``set_values`` does the rest.
    """

    def __init__(
        self, rows: Rows, survey: Survey, height: int, unit_steps: int, team: int = 1
    ) -> None:
        """``unit_steps`` is the most loop steps that a kernel spends on a unit.

        ``team`` is how many work-items lay out a strip together.
        """
        super().__init__(rows)
        self.height, self.strips = height, -(-self.shape[0] // height)
        # One long row would keep `measure` busy for long, only to be refused.
        least = survey.slots if survey.height == height else survey.longest
        self._check_size(least * height * self.dtype.itemsize, "at least ")
        # It could also use up a device's loop steps before `measure` has counted any unit.
        self._check_loops(survey.longest // (self.block_size or 1) * unit_steps)

        self._indptr = view_of(rows.indptr)
        pattern = (self.shape[0], self._indptr, view_of(rows.indices))
        layout, items = self._kernels(Variant(self.dtype)), self._items(self.strips * team)
        sizes = View.empty(self.stream, INT64, (self.strips, self._sizes_per_strip))
        layout["measure"](*pattern, sizes, items=items)
        # No strip has more units than entries.
        if survey.longest * height * unit_steps > self.stream.traits.max_loop_steps:
            self._check_loops(int(download(sizes)[:, 0].max()) * unit_steps)

        starts, totals = _running_totals(sizes)
        parts = self._parts(*totals)
        self._check_size(
            self._indptr.nbytes + starts.nbytes + sum(n * t.itemsize for t, n in parts)
        )
        self._arrays = (starts, *(View.empty(self.stream, t, (n,)) for t, n in parts))
        self._tables = (self._indptr,)
        layout["lay_out"](*pattern, *self._arrays[:-1], items=items)
        self.set_values(view_of(rows.data))

    _sizes_per_strip: int
    """How many numbers ``measure`` gives for a strip. The first is its units."""
    _remedy: str

    @abc.abstractmethod
    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        """Return the dtype and length of each array after ``starts``, with the values last."""

    @abc.abstractmethod
    def _constants(self) -> dict[str, object]:
        """Return the constants that only this format's kernels have."""

    def rows(self) -> Rows:
        indices, data = (View.empty(self.stream, t, (self.nnz,)) for t in (self.index, self.dtype))
        self._for_rows("to_csr", self.shape[0], self._indptr, indices, data)
        return Rows(array_of(data), array_of(indices), array_of(self._indptr), self.shape)

    def set_values(self, values: View) -> None:
        launch, stored = self._kernels(Variant(self.dtype))["set_values"], self._arrays[-1].size
        items = self._items(self.strips * self.height)
        launch(self.shape[0], *self._arrays, stored, self._indptr, values, items=items)

    def write_diagonal_blocks(self, size: int, out: View) -> None:
        self._for_rows("diagonal_blocks", min(out.shape[0], self.shape[0]), size, out)

    def _for_rows(self, kernel: str, rows: int, *arguments: object) -> None:
        launch = self._kernels(Variant(self.dtype))[kernel]
        launch(rows, *self._arrays, *arguments, items=self._items(rows))

    def _product(self, variant: Variant, items: int, *arguments: object) -> Product:
        """Return the product, which takes ``items`` work-items on a GPU."""
        items = self._items(self.strips if self.stream.traits.is_cpu else items)
        multiply = self._kernels(variant)["multiply"]
        return partial(partial, multiply, self.shape[0], *self._arrays, *arguments, items=items)

    def _items(self, tasks: int) -> int:
        """Return how many work-items share the tasks. Most devices get one for each."""
        traits = self.stream.traits
        return min(tasks, cpu_items(traits, self.nnz)) if runs_long_loops(traits) else tasks

    def _kernels(self, variant: Variant) -> Kernels:
        traits = self.stream.traits
        return self._build(
            variant,
            INDEX=self.index,
            HEIGHT=self.height,
            BATCH=min(max(1, GPU_BATCH_BYTES // variant.sum_bytes), GPU_MAX_BATCH),
            STAGED_BYTES=min(traits.group_size * GPU_STAGED_BYTES, traits.local_bytes // 2),
            WITH_LAYOUT=variant == Variant(self.dtype),
            **self._constants(),
        )

    def _check_size(self, nbytes: int, bound: str = "") -> None:
        if nbytes > MAX_GROWTH * self.csr_nbytes:
            blocks = f" with block_size={self.block_size}" if self.block_size else ""
            raise InvalidValue(
                f"format={self.name!r}{blocks} would pad this matrix to {bound}{nbytes:,} bytes, "
                f"{nbytes / self.csr_nbytes:.2f} times its {self.csr_nbytes:,} as CSR, and the "
                f"limit is {MAX_GROWTH} times; {self._remedy}"
            )

    def _check_loops(self, steps: int) -> None:
        # If the limit cut `measure` short, it had counted enough units by then to fail here.
        if steps > (limit := self.stream.traits.max_loop_steps):
            raise UnsupportedError(
                f"format={self.name!r} needs loops of {steps:,} steps for this matrix, but "
                f"{self.stream.queue.device.name} allows {limit:,}; use format='csr'"
            )


def _running_totals(sizes: View) -> tuple[View, list[int]]:
    """Wait, and return the sums of the rows before each row and of all, and those last again."""
    stream, shape = sizes.stream, (sizes.shape[0] + 1, sizes.shape[1])
    if stream.traits.is_cpu or sizes.shape[0] < GPU_MIN_SCAN:
        host = np.zeros(shape, INT64)
        np.cumsum(download(sizes), axis=0, out=host[1:])
        return uploaded(host, stream), host[-1].tolist()
    starts = View.empty(stream, INT64, shape)
    scan(addition(INT64), Expression.of(sizes), 0, starts, inclusive=False)
    return starts, array_of(starts)[-1].get().tolist()
