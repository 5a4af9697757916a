"""Partitions along the last axis: NumPy's selection on a CPU, and a full sort elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import INT64, View, on_host
from pyocl._engines.elementwise import copied
from pyocl._engines.indexing import Positions, gather
from pyocl._engines.sort.sort import sorted_values, sorted_with_positions

# Shorter arrays are sorted in less time than the wait for the queue takes.
HOST_FROM_SIZE = 1 << 14
# Each rank is another pass, and a sort costs about this many.
HOST_MAX_RANKS = 6
# Shorter rows are sorted within a few vector registers.
HOST_MIN_LENGTH = 256


def partitioned_values(source: View, ranks: Sequence[int]) -> View:
    """Return a copy whose rows have their sorted elements at ``ranks``, which ascend."""
    if not _selects_on_host(source, ranks):
        return sorted_values(source)

    def partition(rows: NDArray[Any], result: NDArray[Any]) -> None:
        result[...] = rows
        _select(result, ranks)

    target = View.empty(source.stream, source.dtype, source.shape)
    on_host(partition, [source], [target])
    return target


def partitioned_positions(source: View, ranks: Sequence[int]) -> View:
    """Return the positions in each row that partition it at ``ranks``."""
    if not _selects_on_host(source, ranks):
        return sorted_with_positions(source).positions

    def argpartition(rows: NDArray[Any], result: NDArray[Any]) -> None:
        result[...] = np.argpartition(rows, ranks)

    target = View.empty(source.stream, INT64, source.shape)
    on_host(argpartition, [source], [target])
    return target


def ranked(source: View, ranks: View) -> View:
    """Return ``sort(source[i])[ranks[i, j]]``. Ranks are in range, and one row may serve all."""
    shape = (source.shape[0], ranks.shape[1])
    if not (ranks.size and _selects_on_host(source, [0])):
        ordered = sorted_values(source)
        starts = ordered.rearranged(shape, (ordered.strides[0], 0), ordered.offset)
        return gather(
            starts, Positions(ranks.broadcast(shape), source.shape[1], ordered.strides[1])
        )

    def pick(places: NDArray[Any], rows: NDArray[Any], result: NDArray[Any]) -> None:
        distinct = np.unique(places).tolist() if rows.shape[1] >= HOST_MIN_LENGTH else []
        if 0 < len(distinct) <= HOST_MAX_RANKS:
            _select(rows, distinct)
        else:
            rows.sort()
        result[...] = np.take_along_axis(rows, places, 1)

    target = View.empty(source.stream, source.dtype, shape)
    on_host(pick, [ranks], [copied(source, source.dtype), target])
    return target


def _select(rows: NDArray[Any], ranks: Sequence[int]) -> None:
    # NumPy vectorises the selection of a single rank only.
    for done, rank in zip((-1, *ranks), ranks, strict=False):
        rows[..., done + 1 :].partition(rank - done - 1)


def _selects_on_host(source: View, ranks: Sequence[int]) -> bool:
    # A radix sort of narrow elements has only a pass or two.
    is_worth_it = source.size >= HOST_FROM_SIZE and source.dtype.itemsize >= 4
    has_few_ranks = 0 < len(ranks) <= HOST_MAX_RANKS
    return source.stream.traits.uses_host_libraries and is_worth_it and has_few_ranks
