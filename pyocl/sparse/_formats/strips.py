"""What sliced ELLPACK and block CSR share: neighbouring rows, stored together and padded."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import c_name
from pyocl._engines.base.source import read_beside
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.filling import fill
from pyocl._runtime.stream import Launch, Stream
from pyocl.array._base.array import from_host, view_of
from pyocl.array._base.transfer import download
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.format import (
    Format,
    Product,
    Variant,
    csr_nbytes,
    index_dtype,
    kernel_source,
)
from pyocl.sparse._formats.host import HostCSR

MAX_GROWTH = 1.5
# Less work than this does not pay for waking another core.
CPU_MIN_ENTRIES = 1 << 14
CPU_CHUNKS_PER_UNIT = 16
# The loads that a GPU's work-item has in flight. More would cost occupancy.
GPU_BATCH_BYTES = 32
GPU_MAX_BATCH = 4


def longest_rows(host: HostCSR, height: int) -> NDArray[Any]:
    """Return the length of the longest row in each strip of ``height`` rows."""
    return np.maximum.reduceat(np.diff(host.indptr), np.arange(0, host.shape[0], height))


class StripFormat(Format):
    """A matrix with at least one entry, which the device converts from CSR.

    Each strip holds a number of *units*, the slots or blocks. The kernel ``measure`` counts them,
    ``lay_out`` fills the arrays that say where they belong, and ``set_values`` does the rest.
    """

    def __init__(self, host: HostCSR, stream: Stream, height: int) -> None:
        super().__init__(host, stream)
        self.height = height
        self.index = index_dtype(*self.shape, self.nnz)
        self.strips = -(-self.shape[0] // height)
        self._csr_nbytes = csr_nbytes(host)
        # One long row would keep `measure` busy for long, only to be refused.
        least_values = int(longest_rows(host, height).sum()) * height
        self._check_size(least_values * self.dtype.itemsize, "at least ")

        self._layout = self._kernels(Variant(self.dtype))
        self._indptr = self._upload(host.indptr.astype(self.index, copy=False))
        indices = self._upload(host.indices.astype(self.index, copy=False))
        pattern = (self.shape[0], self._indptr.block.address, indices.block.address)
        sizes = View.empty(stream, np.dtype(np.int64), (self.strips, self._sizes_per_strip))
        self._layout["measure"](*self._grid(self.strips), *pattern, sizes.block.address)
        counts = download(sizes)
        self.most_units = int(counts[:, 0].max())
        self._check_loops()

        starts = np.zeros((self.strips + 1, counts.shape[1]), np.int64)
        np.cumsum(counts, axis=0, out=starts[1:])
        parts = self._parts(*starts[-1].tolist())
        self._nbytes = self._indptr.nbytes + starts.nbytes + sum(n * t.itemsize for t, n in parts)
        self._check_size(self._nbytes)
        self._arrays = [self._upload(starts), *(View.empty(stream, t, (n,)) for t, n in parts)]
        self._matrix = tuple(view.block.address for view in self._arrays)
        self._layout["lay_out"](*self._grid(self.strips), *pattern, *self._matrix[:-1])
        del indices
        fill(self._arrays[-1], np.zeros((), self.dtype))
        self.set_values(self._upload(host.data))

    _sizes_per_strip: int
    """How many numbers ``measure`` gives for a strip. The first is its units."""
    _key: str
    """The C expression of ``lane`` and ``column`` that all entries of a unit can have in common."""
    _remedy: str

    @abc.abstractmethod
    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        """Return the dtype and length of each array after ``starts``, with the values last."""

    @abc.abstractmethod
    def _steps_per_unit(self) -> int:
        """Return the most loop steps that a kernel spends on a unit."""

    def _defines(self) -> dict[str, object]:
        return {}

    @property
    def nbytes(self) -> int:
        return self._nbytes

    def to_host(self) -> HostCSR:
        indices, data = (View.empty(self.stream, t, (self.nnz,)) for t in (self.index, self.dtype))
        arrays = (view.block.address for view in (self._indptr, indices, data))
        self._for_rows("to_csr", self.shape[0], *arrays)
        return HostCSR(download(data), download(indices), download(self._indptr), self.shape)

    def set_values(self, values: View) -> None:
        source = (values.block.address, values.offset // self.dtype.itemsize)
        self._for_rows("set_values", self.shape[0], self._indptr.block.address, *source)

    def write_diagonal_blocks(self, size: int, out: View) -> None:
        self._for_rows("diagonal_blocks", min(out.shape[0], self.shape[0]), size, out.block.address)

    def _for_rows(self, kernel: str, rows: int, *arguments: object) -> None:
        self._layout[kernel](*self._grid(rows), rows, *self._matrix, *arguments)

    def _product(self, variant: Variant, items: int, *arguments: object) -> Product:
        """Return the product, which takes ``items`` work-items on a GPU."""
        grid = self._grid(self.strips if self.stream.traits.is_cpu else items)
        multiply = self._kernels(variant)["multiply"]
        return Product.of_launch(multiply, *grid, self.shape[0], *self._matrix, *arguments)

    def _grid(self, tasks: int) -> tuple[int, int]:
        traits = self.stream.traits
        # A device that limits its loops gets one task for each work-item.
        if traits.is_cpu and traits.max_loop_steps > np.iinfo(np.int32).max:
            most = traits.compute_units * CPU_CHUNKS_PER_UNIT
            tasks = max(1, min(tasks, most, self.nnz // CPU_MIN_ENTRIES))
        return -(-tasks // traits.group_size) * traits.group_size, traits.group_size

    def _kernels(self, variant: Variant) -> Mapping[str, Launch]:
        def source() -> str:
            defines = {
                "INDEX": c_name(self.index),
                "NO_KEY": f"{c_name(self.index).upper()}_MAX",
                "KEY(lane, column)": self._key,
                "HEIGHT": self.height,
                "BATCH": min(max(1, GPU_BATCH_BYTES // variant.sum_bytes), GPU_MAX_BATCH),
                "WITH_LAYOUT": int(variant == Variant(self.dtype)),
                **self._defines(),
            }
            shared = kernel_source(self.stream, self.dtype, variant, defines, "strips.cl")
            return f"{shared}\n{read_beside(__file__, f'{self.name}.cl')}"

        key = (type(self), self.dtype, self.index, self.height, variant)
        return self.stream.kernels(key, source, f"{self.name} product")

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

    def _check_loops(self) -> None:
        # If the limit cut `measure` short, it had counted enough units by then to fail here.
        steps, limit = self.most_units * self._steps_per_unit(), self.stream.traits.max_loop_steps
        if steps > limit:
            raise UnsupportedError(
                f"format={self.name!r} needs loops of {steps:,} steps for this matrix, but "
                f"{self.stream.queue.device.name} allows {limit:,}; use format='csr'"
            )
