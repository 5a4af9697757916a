"""Block CSR: dense square blocks, with one column index for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._runtime import Stream
from pyocl.array._base import view_of
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.format import Product, Variant, format_spec
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.strips import STRIP_CONSTANTS, StripFormat
from pyocl.sparse._formats.survey import Survey, surveyed

# A row of a block has its mask in one ulong.
MAX_BLOCK_SIZE = 64
CPU_MAX_PACK = 8
# On a GPU, a row is shared among so many work-items that each gets about this many entries.
ENTRIES_PER_ITEM = 16


def block_sizes(shape: tuple[int, int]) -> list[int]:
    """Return the sizes above 1 that tile a matrix."""
    return [n for n in range(2, MAX_BLOCK_SIZE + 1) if not (shape[0] % n or shape[1] % n)]


def check_block_size(shape: tuple[int, int], size: int) -> None:
    sizes = block_sizes(shape)
    if size not in sizes:
        fix = f"use one of {', '.join(map(str, sizes))}" if sizes else "none does, so use CSR"
        raise InvalidValue(
            f"block_size={size} must be from 2 to {MAX_BLOCK_SIZE} and divide both sides of the "
            f"shape {shape}; {fix}"
        )


def items_per_row(size: int, row_length: int, group_size: int) -> int:
    """Return how many of a GPU's work-items share a row."""
    per_row = min(-(-row_length // ENTRIES_PER_ITEM), group_size // size)
    per_group = max(1, group_size // (max(1, per_row) * size))
    # Work-items that would be left over join in.
    return max(1, group_size // (per_group * size))


def _check_group(stream: Stream, size: int, group_size: int) -> None:
    if size > group_size:
        raise UnsupportedError(
            f"block_size={size} needs as many work-items in a group, but "
            f"{stream.queue.device.name} allows {group_size}; use a smaller one"
        )


class BlockCSR(StripFormat):
    """``bsr.cl`` describes the layout. The size has passed ``check_block_size``."""

    name = "bsr"
    spec = format_spec(name, *STRIP_CONSTANTS, "PACK_SIZE")
    _sizes_per_strip = 1
    _remedy = "its blocks are far from full, so use another block_size or format='csr'"

    def __init__(self, rows: Rows, size: int, survey: Survey | None = None) -> None:
        stream = view_of(rows.data).stream
        if not stream.traits.is_cpu:
            _check_group(stream, size, stream.traits.group_size)
        self.block_size = size
        reals = size * (2 if rows.data.dtype.kind == "c" else 1)
        self._pack_size = min(1 << (reals - 1).bit_length(), CPU_MAX_PACK)
        super().__init__(rows, survey or surveyed(rows, size), size, size * (size + 16))

    def _constants(self) -> dict[str, object]:
        return {"PACK_SIZE": self._pack_size}

    def product(self, variant: Variant) -> Product:
        if self.stream.traits.is_cpu:
            return self._product(variant, 0, 1)
        group_size = self._kernels(variant).group_size
        _check_group(self.stream, self.height, group_size)
        per_row = items_per_row(self.height, self._arrays[-1].size // self.shape[0], group_size)
        per_group = group_size // (per_row * self.height)
        return self._product(variant, -(-self.strips // per_group) * group_size, per_row)

    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        [blocks], size = totals, self.height
        spare = self._pack_size - 1 if self.stream.traits.is_cpu else 0
        return [
            (self.index, blocks),
            (np.dtype(np.uint8), blocks * size * -(-size // 8)),
            (self.dtype, blocks * size * size + spare),
        ]
