"""What sliced ELLPACK and block CSR share: neighbouring rows, stored together and padded."""

from __future__ import annotations

import abc
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import Kernels, View
from pyocl._engines.elementwise import fill
from pyocl._runtime import Stream
from pyocl.array._base import array_of, download, from_host, view_of
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.format import Format, Product, Variant, csr_nbytes, index_dtype
from pyocl.sparse._formats.host import HostCSR
from pyocl.sparse._formats.rows import Rows

MAX_GROWTH = 1.5
# Less work than this does not pay for waking another core.
CPU_MIN_ENTRIES = 1 << 14
CPU_CHUNKS_PER_UNIT = 16
# The loads that a GPU's work-item has in flight. More would cost occupancy.
GPU_BATCH_BYTES = 32
GPU_MAX_BATCH = 4
STRIP_CONSTANTS = ("INDEX", "HEIGHT", "BATCH", "WITH_LAYOUT")


def longest_rows(host: HostCSR, height: int) -> NDArray[Any]:
    """Return the length of the longest row in each strip of ``height`` rows."""
    return np.maximum.reduceat(np.diff(host.indptr), np.arange(0, host.shape[0], height))


class StripFormat(Format):
    """A matrix with at least one entry, which the device converts from CSR.

    Each strip holds a number of *units*, the slots or blocks. The kernel ``measure`` counts them,
    ``lay_out`` fills the arrays that say where they belong, and ``set_values`` does the rest.
    """

    def __init__(
        self, host: HostCSR, stream: Stream, height: int, unit_steps: int, **constants: object
    ) -> None:
        """``unit_steps`` is the most loop steps that a kernel spends on a unit."""
        super().__init__(host, stream)
        self.height, self._constants = height, constants
        self.index = index_dtype(*self.shape, self.nnz)
        self.strips = -(-self.shape[0] // height)
        self._csr_nbytes = csr_nbytes(host)
        # One long row would keep `measure` busy for long, only to be refused.
        least_values = int(longest_rows(host, height).sum()) * height
        self._check_size(least_values * self.dtype.itemsize, "at least ")

        self._layout = self._kernels(Variant(self.dtype))
        self._indptr = self._upload(host.indptr.astype(self.index, copy=False))
        indices = self._upload(host.indices.astype(self.index, copy=False))
        pattern = (self.shape[0], self._indptr, indices)
        sizes = View.empty(stream, np.dtype(np.int64), (self.strips, self._sizes_per_strip))
        self._layout["measure"](*pattern, sizes, items=self._items(self.strips))
        counts = download(sizes)
        self._check_loops(int(counts[:, 0].max()) * unit_steps)

        starts = np.zeros((self.strips + 1, counts.shape[1]), np.int64)
        np.cumsum(counts, axis=0, out=starts[1:])
        parts = self._parts(*starts[-1].tolist())
        self.nbytes = self._indptr.nbytes + starts.nbytes + sum(n * t.itemsize for t, n in parts)
        self._check_size(self.nbytes)
        self._arrays = [self._upload(starts), *(View.empty(stream, t, (n,)) for t, n in parts)]
        self._layout["lay_out"](*pattern, *self._arrays[:-1], items=self._items(self.strips))
        del indices, pattern
        fill(self._arrays[-1], np.zeros((), self.dtype))
        self.set_values(self._upload(host.data))

    _sizes_per_strip: int
    """How many numbers ``measure`` gives for a strip. The first is its units."""
    _remedy: str

    @abc.abstractmethod
    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        """Return the dtype and length of each array after ``starts``, with the values last."""

    def rows(self) -> Rows:
        indices, data = (View.empty(self.stream, t, (self.nnz,)) for t in (self.index, self.dtype))
        self._for_rows("to_csr", self.shape[0], self._indptr, indices, data)
        return Rows(array_of(data), array_of(indices), array_of(self._indptr), self.shape)

    def set_values(self, values: View) -> None:
        self._for_rows("set_values", self.shape[0], self._indptr, values)

    def write_diagonal_blocks(self, size: int, out: View) -> None:
        self._for_rows("diagonal_blocks", min(out.shape[0], self.shape[0]), size, out)

    def _for_rows(self, kernel: str, rows: int, *arguments: object) -> None:
        self._layout[kernel](rows, *self._arrays, *arguments, items=self._items(rows))

    def _product(self, variant: Variant, items: int, *arguments: object) -> Product:
        """Return the product, which takes ``items`` work-items on a GPU."""
        items = self._items(self.strips if self.stream.traits.is_cpu else items)
        multiply = self._kernels(variant)["multiply"]
        return partial(partial, multiply, self.shape[0], *self._arrays, *arguments, items=items)

    def _items(self, tasks: int) -> int:
        traits = self.stream.traits
        # A device that limits its loops gets one task for each work-item.
        if traits.is_cpu and traits.max_loop_steps > np.iinfo(np.int32).max:
            most = traits.compute_units * CPU_CHUNKS_PER_UNIT
            tasks = max(1, min(tasks, most, self.nnz // CPU_MIN_ENTRIES))
        return tasks

    def _kernels(self, variant: Variant) -> Kernels:
        return self._build(
            variant,
            INDEX=self.index,
            HEIGHT=self.height,
            BATCH=min(max(1, GPU_BATCH_BYTES // variant.sum_bytes), GPU_MAX_BATCH),
            WITH_LAYOUT=variant == Variant(self.dtype),
            **self._constants,
        )

    def _upload(self, host: NDArray[Any]) -> View:
        return view_of(from_host(host, self.stream))

    def _check_size(self, nbytes: int, bound: str = "") -> None:
        if nbytes > MAX_GROWTH * self._csr_nbytes:
            blocks = f" with block_size={self.block_size}" if self.block_size else ""
            raise InvalidValue(
                f"format={self.name!r}{blocks} would pad this matrix to {bound}{nbytes:,} bytes, "
                f"{nbytes / self._csr_nbytes:.2f} times its {self._csr_nbytes:,} as CSR, and the "
                f"limit is {MAX_GROWTH} times; {self._remedy}"
            )

    def _check_loops(self, steps: int) -> None:
        # If the limit cut `measure` short, it had counted enough units by then to fail here.
        if steps > (limit := self.stream.traits.max_loop_steps):
            raise UnsupportedError(
                f"format={self.name!r} needs loops of {steps:,} steps for this matrix, but "
                f"{self.stream.queue.device.name} allows {limit:,}; use format='csr'"
            )
