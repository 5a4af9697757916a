"""An order of the rows in which each follows those that it needs, and the launches for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl.array._base import Array, from_host, view_of
from pyocl.solvers._incomplete.kernels import (
    kernels_for,
    longest_row,
    most_rows,
    pattern_views,
    stream_of,
)
from pyocl.sparse._formats import Rows

# One work-group passes over a level this many times in about the time of a launch.
NARROW_PASSES = 2
# Keeps a launch far shorter than the time for which a display's driver lets it run.
MAX_PASSES = 4096


class Launch(NamedTuple):
    first_level: int
    end_level: int
    groups: int


class Schedule(NamedTuple):
    """Levels of tasks: those of L, and as many of U, which mirror them."""

    order: Array
    bounds: NDArray[np.int64]
    """Each level's first task, and then the number of tasks."""


def in_natural_order(p: Rows, run: int) -> Schedule:
    """Return runs of consecutive rows, for a single work-item."""
    n = p.shape[0]
    order = xp.arange(n, dtype=np.int32, queue=p.indptr.queue)
    return Schedule(order, _mirrored(np.append(np.arange(0, n, min(run, n)), n)))


def by_levels(function: str, p: Rows) -> Schedule:
    """Return the levels of a symmetric pattern that has the whole diagonal."""
    n, stream, kernels, longest = p.shape[0], stream_of(p), kernels_for(p), longest_row(p)
    most = min(most_rows(function, stream, longest, longest + 4), MAX_PASSES)
    waiting, ready, levels = (xp.empty(n, np.int32, queue=stream.queue) for _ in range(3))
    ends = from_host(np.zeros(2, np.int32), stream)
    state = (*pattern_views(p), *map(view_of, (waiting, ready, ends)))
    kernels["find_roots"](n, *state, items=n)
    left, rounds = n, -(-n // kernels.group_size)
    while left:
        rounds = min(2 * rounds, most, left)
        kernels["find_levels"](rounds, *state, view_of(levels), groups=1)
        left = n - int(ends.get()[0])
    order = xp.argsort(levels, kind="stable").astype(np.int32)
    return Schedule(order, _mirrored(np.append(0, xp.bincount(levels).get().cumsum())))


def launches(bounds: NDArray[np.int64], group_size: int, most: int, is_cpu: bool) -> list[Launch]:
    """Return launches for these levels, in none of which a work-item takes over ``most`` tasks.

    A wide level gets its own. Narrow ones share a work-group, which has barriers between them.
    """
    passes = -(-np.diff(bounds) // group_size)
    if not is_cpu:
        most = min(most, MAX_PASSES)
    is_wide = passes > (most if is_cpu else min(most, NARROW_PASSES))
    # No run of narrow levels can reach across a wide one.
    before = np.append(0, np.where(is_wide, most + 1, passes).cumsum())
    found, level = [], 0
    while level < len(passes):
        if is_wide[level]:
            found.append(Launch(level, level + 1, int(passes[level])))
        else:
            end = int(np.searchsorted(before, before[level] + most, "right")) - 1
            found.append(Launch(level, end, 1))
        level = found[-1].end_level
    return found


def _mirrored(bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.append(bounds, 2 * bounds[-1] - bounds[-2::-1]).astype(np.int64)
