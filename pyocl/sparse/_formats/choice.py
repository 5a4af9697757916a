"""Choose a storage format from the row lengths, a sample of the pattern, and the device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial

from pyocl.array._base import view_of
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.bsr import (
    MAX_BLOCK_SIZE,
    BlockCSR,
    block_sizes,
    check_block_size,
    items_per_row,
)
from pyocl.sparse._formats.csr import CSR
from pyocl.sparse._formats.format import Format
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.sell import SlicedELL, strip_height
from pyocl.sparse._formats.survey import Survey, surveyed

# Below this, a product takes about as long as its launch in any format.
MIN_ENTRIES = 1 << 15
MAX_SELL_PADDING = 1.25
# A GPU's work-item may always loop this long. Longer loops must be hidden by the other rows.
GPU_SHORT_LOOP = 32
GPU_ITEMS_PER_UNIT = 512

Candidate = tuple[float, Callable[[], Format]]
"""The estimated bytes that a product reads for each entry, and what builds the format."""


def build(
    rows: Rows, format: str | None, block_size: int | None, block_hint: int | None = None
) -> Format:
    """Store the matrix as asked, or else in the format that should multiply fastest."""
    if block_size is not None:
        check_block_size(rows.shape, block_size)
    # The largest size that tiles the blocks of a SciPy BSR source.
    given = max(block_sizes((block_hint, block_hint)), default=None) if block_hint else None
    if format == "csr" or not rows.data.size:
        return CSR(rows)
    if format == "sell":
        return SlicedELL(rows)
    if format == "bsr" or block_size:
        return BlockCSR(rows, block_size or given or _best_block_size(rows))
    survey: Survey | None = None
    if rows.data.size >= MIN_ENTRIES:
        survey, candidates = _candidates(rows, [given] if given else block_sizes(rows.shape))
    else:
        candidates = [(0, partial(BlockCSR, rows, given))] if given else []
    for _, candidate in sorted(candidates, key=lambda each: each[0]):
        # The sample can mislead, and a device can have limits of its own.
        with contextlib.suppress(InvalidValue, UnsupportedError):
            return candidate()
    return CSR(rows, survey)


def _candidates(rows: Rows, sizes: list[int]) -> tuple[Survey, list[Candidate]]:
    """Return the formats that should beat CSR."""
    stream, entries = view_of(rows.data).stream, rows.data.size
    traits, height = stream.traits, strip_height(rows.data.dtype, stream)
    value, index, mean = rows.data.itemsize, rows.indices.itemsize, entries / rows.shape[0]
    # Each row holds at least one block's width.
    sizes = [size for size in sizes if size * value <= mean * (value + index)]
    survey = surveyed(rows, height, [height, *sizes])
    # CSR shares a long row among work-items, which the other formats do less or not at all.
    loop = max(GPU_SHORT_LOOP, entries // (traits.compute_units * GPU_ITEMS_PER_UNIT))

    candidates: list[Candidate] = []
    padding, band_padding = survey.slots * height / entries, survey.paddings[0]
    # A CPU gains from bands alone: it gathers no faster from a strip than from a CSR row.
    suits = band_padding <= MAX_SELL_PADDING if traits.is_cpu else survey.longest <= loop
    if suits and padding <= MAX_SELL_PADDING:
        nbytes = min(padding * (value + index), band_padding * (value + 2 * index / height))
        candidates.append((nbytes, partial(SlicedELL, rows, survey)))
    blockings = [
        (nbytes, size)
        for nbytes, size in _blockings(rows, sizes, survey)
        if traits.is_cpu
        or survey.longest <= loop * items_per_row(size, int(mean), traits.group_size)
    ]
    if blockings and (best := min(blockings))[0] < value + index:
        candidates.append((best[0], partial(BlockCSR, rows, best[1], survey)))
    return survey, candidates


def _best_block_size(rows: Rows) -> int:
    sizes = block_sizes(rows.shape)
    if not sizes:
        raise InvalidValue(
            f"format='bsr' needs a block size from 2 to {MAX_BLOCK_SIZE} that divides both sides "
            f"of the shape {rows.shape}, and there is none; use format='csr'"
        )
    return min(_blockings(rows, sizes, surveyed(rows, sizes[0], [1, *sizes])))[1]


def _blockings(rows: Rows, sizes: list[int], survey: Survey) -> list[tuple[float, int]]:
    """Return each size after the bytes that its product reads for each entry."""
    return [
        (padding * (rows.data.itemsize + rows.indices.itemsize / size**2), size)
        for size, padding in zip(sizes, survey.paddings[1:], strict=True)
    ]
