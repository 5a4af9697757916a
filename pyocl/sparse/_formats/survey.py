"""Measure a pattern on the device, with one launch and one wait."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import c_name
from pyocl._engines.base import CPU_CHUNKS_PER_UNIT, CPU_MIN_CHUNK, KernelSpec, View
from pyocl._runtime import Traits
from pyocl.array._base import download, uploaded, view_of
from pyocl.sparse._formats.rows import Rows

SURVEY = KernelSpec(__file__, "survey.cl", constants=("INDEX", "PAIR"))
# The entries sampled for each estimate, which is then good to a few percent. For a small matrix
# that would take as long as dozens of products.
MIN_SAMPLES, MAX_SAMPLES, ENTRIES_PER_SAMPLE = 128, 512, 1 << 10
# Entries per GPU work-item in a tile. An odd number keeps their chunks in different memory banks.
GPU_ITEMS = 7
# A cut moves back by up to this fraction of a tile to reach the start of a row.
SLACK_SHARE = 8
# A CPU's work-item takes about so many rows, or so many samples.
CPU_ROWS = 1 << 12
CPU_SAMPLES = 16


class Survey(NamedTuple):
    height: int
    """The rows in a strip."""
    longest: int
    """The length of the longest row."""
    slots: int
    """The sum over the strips of their longest rows."""
    paddings: list[float]
    """For each height asked about, the estimated stored values for each entry."""
    cuts: View
    """``csr.cl``'s cuts: the row and the entry at which each tile after the first begins."""
    end_tiles: View | None
    """For the first cut that divides a row, the tile in which the row ends, and for others 0.

    None if no row is long enough to be divided.
    """


def cpu_items(traits: Traits, work: int) -> int:
    """Return how many of a CPU's work-items share so many entries or rows."""
    return max(1, min(work // CPU_MIN_CHUNK, traits.compute_units * CPU_CHUNKS_PER_UNIT))


def tile_size(traits: Traits, work: int) -> int:
    """Return the most rows and entries, together, that one work-group of CSR's product takes."""
    if not traits.is_cpu:
        return traits.group_size * GPU_ITEMS
    even = work // (traits.compute_units * CPU_CHUNKS_PER_UNIT)
    # A row costs a step of two loops.
    return min(max(even, CPU_MIN_CHUNK), traits.max_loop_steps // 2)


def surveyed(rows: Rows, height: int, sampled: Sequence[int] = ()) -> Survey:
    """Wait, and describe a matrix in strips of ``height`` rows.

    ``sampled`` are the height of strips stored by diagonals, and then the sides of blocks.
    """
    indptr, indices, count = view_of(rows.indptr), view_of(rows.indices), rows.shape[0]
    stream, index = indptr.stream, indptr.dtype
    kernels = SURVEY.on(stream, INDEX=index, PAIR=f"{c_name(index)}2")
    each = min(max(indices.size // ENTRIES_PER_SAMPLE, MIN_SAMPLES), MAX_SAMPLES)
    work, samples = count + indices.size, len(sampled) * each
    size = tile_size(stream.traits, work)
    slack = size // SLACK_SHARE
    cut_count = max(0, work - 1) // (size - slack)
    if stream.traits.is_cpu:
        items = max(count // CPU_ROWS, samples // CPU_SAMPLES, cut_count // CPU_SAMPLES)
    else:
        items = max(count // height, samples + cut_count)
    groups = items // kernels.group_size + 1

    shapes = (cut_count, 2), (cut_count,), (2 * groups + samples,)
    cuts, end_tiles, totals = (View.empty(stream, index, shape) for shape in shapes)
    heights = uploaded(np.array([height, *sampled], np.int32), stream)
    cutting = (cut_count, size - slack, slack, cuts, end_tiles)
    sampling = (heights, samples, each)
    kernels["survey"](count, indptr, indices, *sampling, *cutting, totals, groups=groups)
    widths, neighbours = np.split(download(totals), [2 * groups])
    # Each of a block's n entries accounts for an n-th of it.
    shares = (1 / neighbours).reshape(-1, each).mean(axis=1).tolist()
    areas = [*sampled[:1], *(side * side for side in sampled[1:])]
    paddings = [share * area for share, area in zip(shares, areas, strict=True)]
    longest, slots = int(widths[::2].max()), int(widths[1::2].sum())
    return Survey(height, longest, slots, paddings, cuts, end_tiles if longest > slack else None)
