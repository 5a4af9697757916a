"""Compressed sparse rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._algorithms.view import View
from pyocl._dtypes import c_name
from pyocl._runtime.source import read_beside, specialise
from pyocl._runtime.stream import Stream
from pyocl.array._array import Array, from_host
from pyocl.errors import UnsupportedError
from pyocl.sparse._host import HostCSR
from pyocl.sparse._matrix import Matrix

# On a GPU, a team of work-items shares a row if each gets about this many of its entries.
ENTRIES_PER_ITEM = 4
MAX_TEAM_SIZE = 32
# Less work than this does not pay for waking another core.
CPU_MIN_ENTRIES = 1 << 14
CPU_CHUNKS_PER_UNIT = 16
# Leaves room for a team to step past the end of the last row.
MAX_INT32_INDEX = 2**31 - 1 - MAX_TEAM_SIZE


class CSRMatrix(Matrix):
    """A matrix stored by rows. Columns may come in any order, and duplicates add up."""

    def __init__(self, host: HostCSR, dtype: np.dtype[Any], stream: Stream) -> None:
        super().__init__(stream, host.shape, dtype, len(host.data))
        rows, traits = host.shape[0], stream.traits
        index = np.dtype(np.int32 if max(*host.shape, self.nnz) <= MAX_INT32_INDEX else np.int64)
        parts = ((host.indptr, index), (host.indices, index), (host.data, dtype))
        self._blocks = [from_host(a.astype(t, copy=False), stream)._view.block for a, t in parts]

        if traits.is_cpu:
            team = 1
            most = traits.compute_units * CPU_CHUNKS_PER_UNIT
            groups = min((self.nnz + rows) // CPU_MIN_ENTRIES, most)
            groups = max(groups, _fewest_chunks(host, stream))
        else:
            wanted = max(1, self.nnz // max(1, rows * ENTRIES_PER_ITEM))
            team = min(1 << (wanted.bit_length() - 1), MAX_TEAM_SIZE, traits.group_size)
            groups = -(-rows * team // traits.group_size)
        self._grid = (max(1, groups) * traits.group_size, traits.group_size)
        defines = {
            "REAL": c_name(dtype),
            "INDEX": c_name(index),
            "ON_CPU": int(traits.is_cpu),
            "GROUP_SIZE": traits.group_size,
            "TEAM_SIZE": team,
        }
        self._kernels = stream.kernels(
            (CSRMatrix, dtype, index, team),
            lambda: specialise(defines, read_beside(__file__, "csr.cl")),
        )

    def diagonal(self) -> Array:
        out = View.empty(self._stream, self._dtype, (min(self._shape),))
        parts = (block.address for block in self._blocks)
        self._kernels["diagonal"](*self._grid, out.size, *parts, out.block.address)
        return Array._of(out)

    def _multiply(self, alpha: float, x: View, beta: float, out: View) -> None:
        indptr, indices, data = self._blocks
        itemsize = self._dtype.itemsize
        self._kernels["multiply"](
            *self._grid,
            out.size,
            indptr.address,
            indices.address,
            data.address,
            alpha,
            x.block.address,
            x.offset // itemsize,
            beta,
            out.block.address,
            out.offset // itemsize,
        )


def _fewest_chunks(host: HostCSR, stream: Stream) -> int:
    """Return how many blocks of rows keep every work-item within the device's loop limit."""
    rows, limit = host.shape[0], stream.traits.max_loop_steps
    if len(host.data) + 2 * rows <= limit:
        return 1
    lengths = np.diff(host.indptr)
    longest = int(lengths.max())
    if longest > limit:
        raise UnsupportedError(
            f"row {lengths.argmax()} has {longest:,} entries, but {stream.queue.device.name} "
            f"can loop over at most {limit:,}; use another device"
        )
    return -(-rows // max(1, limit // (longest + 2)))
