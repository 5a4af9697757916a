"""Choose a storage format from the row lengths, a sample of the pattern, and the device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._runtime import Stream
from pyocl.errors import InvalidValue, UnsupportedError
from pyocl.sparse._formats.bsr import (
    MAX_BLOCK_SIZE,
    BlockCSR,
    block_nbytes,
    block_sizes,
    check_block_size,
    items_per_row,
)
from pyocl.sparse._formats.csr import CSR
from pyocl.sparse._formats.format import Format, index_dtype
from pyocl.sparse._formats.host import HostCSR
from pyocl.sparse._formats.sell import SlicedELL, strip_height
from pyocl.sparse._formats.strips import longest_rows

# Below this, a product takes about as long as its launch in any format.
MIN_ENTRIES = 1 << 15
MAX_SELL_PADDING = 1.25
MAX_BLOCK_PADDING = 1.15
# A GPU's work-item may always loop this long. Longer loops must be hidden by the other rows.
GPU_SHORT_LOOP = 32
GPU_ITEMS_PER_UNIT = 512
SAMPLED_STRIPS = 48
SAMPLED_ENTRIES = 1 << 15


class Blocking(NamedTuple):
    """How a block size suits a sample of the matrix."""

    bytes_per_entry: float
    padding: float
    """Stored values for each entry."""
    size: int


def build(host: HostCSR, stream: Stream, format: str | None, block_size: int | None) -> Format:
    """Store the matrix as asked, or else in the format that should multiply fastest."""
    if block_size is not None:
        check_block_size(host.shape, block_size)
    if format == "csr" or not len(host.data):
        return CSR(host, stream)
    if format == "sell":
        return SlicedELL(host, stream)
    if format == "bsr" or block_size:
        return BlockCSR(
            host, stream, block_size or _given_block_size(host) or _best_block_size(host)
        )
    for candidate in _candidates(host, stream):
        # The sample can mislead, and a device can have limits of its own.
        with contextlib.suppress(InvalidValue, UnsupportedError):
            return candidate()
    return CSR(host, stream)


def _candidates(host: HostCSR, stream: Stream) -> Iterator[Callable[[], Format]]:
    entries, traits = len(host.data), stream.traits
    given = _given_block_size(host)
    if entries < MIN_ENTRIES:
        if given:
            yield partial(BlockCSR, host, stream, given)
        return
    height = strip_height(host.data.dtype, stream)
    widths = longest_rows(host, height)
    longest = int(widths.max())
    # CSR shares a long row among work-items, which the other formats do less or not at all.
    loop = max(GPU_SHORT_LOOP, entries // (traits.compute_units * GPU_ITEMS_PER_UNIT))

    mean = entries / host.shape[0]
    blockings = (
        _blocking(host, size)
        for size in ([given] if given else block_sizes(host.shape))
        if size <= MAX_BLOCK_PADDING * mean
        and (traits.is_cpu or longest <= loop * items_per_row(size, int(mean), traits.group_size))
    )
    if full := [blocking for blocking in blockings if blocking.padding <= MAX_BLOCK_PADDING]:
        yield partial(BlockCSR, host, stream, min(full).size)
    if int(widths.sum()) * height > MAX_SELL_PADDING * entries:
        return
    # A CPU gains from bands alone: it gathers no faster from a strip than from a CSR row.
    if _band_padding(host, height) <= MAX_SELL_PADDING if traits.is_cpu else longest <= loop:
        yield partial(SlicedELL, host, stream)


def _given_block_size(host: HostCSR) -> int | None:
    """Return the largest size that tiles the blocks of a SciPy BSR source."""
    side = host.block_hint
    return max(block_sizes((side, side)), default=None) if side else None


def _best_block_size(host: HostCSR) -> int:
    sizes = block_sizes(host.shape)
    if not sizes:
        raise InvalidValue(
            f"format='bsr' needs a block size from 2 to {MAX_BLOCK_SIZE} that divides both sides "
            f"of the shape {host.shape}, and there is none; use format='csr'"
        )
    return min(_blocking(host, size) for size in sizes).size


def _blocking(host: HostCSR, size: int) -> Blocking:
    paddings = [
        len(np.unique(columns // size)) * size * size / len(columns)
        for columns, _ in _sampled_strips(host, size)
    ]
    padding = float(np.mean(paddings))
    index = index_dtype(*host.shape, len(host.data))
    nbytes = block_nbytes(size, host.data.itemsize, index.itemsize)
    return Blocking(padding * nbytes / size**2, padding, size)


def _band_padding(host: HostCSR, height: int) -> float:
    """Estimate the stored values for each entry if every strip were stored by diagonals."""
    paddings = []
    for columns, starts in _sampled_strips(host, height):
        lanes = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        paddings.append(len(np.unique(columns - lanes)) * height / len(columns))
    return float(np.mean(paddings))


def _sampled_strips(host: HostCSR, height: int) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield some strips' columns and row pointers, each as likely as it has entries."""
    # Even steps could fall in with a grid's, and meet only its boundary.
    picked = np.random.default_rng(0).integers(len(host.data), size=SAMPLED_STRIPS)
    rows = np.searchsorted(host.indptr, picked.astype(host.indptr.dtype), side="right") - 1
    seen = 0
    for first in (rows - rows % height).tolist():
        starts = host.indptr[first : first + height + 1]
        yield host.indices[starts[0] : starts[-1]], starts
        seen += int(starts[-1] - starts[0])
        if seen > SAMPLED_ENTRIES:
            return
