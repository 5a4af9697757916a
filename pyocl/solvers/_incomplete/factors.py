"""The values of incomplete factors, and substitution with them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl._core.kernels import prepacked
from pyocl._engines.base import View
from pyocl.array._base import Array, from_host, view_of
from pyocl.solvers._base import in_turn
from pyocl.solvers._incomplete import schedule
from pyocl.solvers._incomplete.kernels import (
    kernels_for,
    longest_row,
    most_rows,
    pattern_views,
    row_runs,
    stream_of,
)
from pyocl.solvers._incomplete.pattern import Structure, completed, filled
from pyocl.sparse._formats import Rows

_LONGEST_RUN = 1 << 40


class Factors(NamedTuple):
    packed: Array
    """The entries of L and U beside their unit diagonals."""
    inverses: Array
    """The reciprocals of the pivots."""


class Factorizer:
    """All that depends on the pattern alone."""

    def __init__(self, function: str, a: Rows, structure: Structure, fill: int) -> None:
        self._stream = stream = stream_of(a)
        self._kernels = kernels = kernels_for(a)
        n, is_cpu = a.shape[0], stream.traits.is_cpu
        is_symmetric = structure.unsymmetric_pattern is None
        # Stored zeros must not make the factors of a Hermitian matrix differ from each other.
        mirrors = not is_symmetric and structure.not_hermitian is None
        if mirrors or structure.missing_diagonal is not None:
            a = completed(function, a, mirrors=mirrors)
        p = filled(function, a, fill)
        longest = longest_row(p)
        factored, substituted = (
            min(most_rows(function, stream, longest, steps), _LONGEST_RUN)
            for steps in (2 * (longest + 2) ** 2, longest + 4)
        )
        if is_cpu:
            order, bounds = schedule.in_natural_order(p, factored)
        else:
            # One order then serves L, and in reverse U.
            both = p if is_symmetric or mirrors else completed(function, p, mirrors=True)
            order, bounds = schedule.by_levels(function, both)
        forward = bounds[: len(bounds) // 2 + 1]
        self._factoring = schedule.launches(forward, kernels.group_size, factored, is_cpu)
        self._substituting = schedule.launches(bounds, kernels.group_size, substituted, is_cpu)
        self._tasks = (view_of(from_host(bounds, stream)), n, view_of(order))

        self.nnz = p.indices.size
        self._pattern, self._middles = pattern_views(p), View.empty(stream, order.dtype, (n,))
        lengths = xp.empty(2 * n, np.int32, queue=stream.queue)
        run, items = row_runs(function, p, longest)
        kernels["count"](
            n, run, *self._pattern, view_of(order), self._middles, view_of(lengths), items=items
        )
        starts = xp.cumulative_sum(lengths, dtype=np.int32, include_initial=True)
        columns = View.empty(stream, order.dtype, (max(1, self.nnz - n),))
        self._task_pattern = (view_of(starts), columns)

    def factor(self, a: Rows, shift: float, is_definite: bool) -> tuple[Factors, Array, int | None]:
        """Wait, and return the factors, a vector to try them on, and the first bad pivot."""
        n, count = a.shape[0], self._task_pattern[1].size
        work, packed, inverses, probe = (
            xp.empty(size, a.data.dtype, queue=a.data.queue) for size in (self.nnz, count, n, n)
        )
        bad_row = from_host(np.full(1, n, np.int32), self._stream)
        arguments = (
            *self._tasks,
            *(*pattern_views(a), view_of(a.data)),
            *(*self._pattern, self._middles, shift, int(is_definite), view_of(work)),
            *(*self._task_pattern, *map(view_of, (packed, inverses, probe, bad_row))),
        )
        for first, end, groups in self._factoring:
            self._kernels["factor"](first, end, *arguments, groups=groups)
        row = int(bad_row.get()[0])
        return Factors(packed, inverses), probe, None if row == n else row

    def bind(self, factors: Factors, x: View, out: View) -> Callable[[], None]:
        """Return a function that enqueues both substitutions, for contiguous, separate vectors."""
        arguments = (*self._tasks, *self._task_pattern, *map(view_of, factors), x, out)
        steps = [
            prepacked(partial(self._kernels["substitute"], first, end, *arguments, groups=groups))
            for first, end, groups in self._substituting
        ]
        return in_turn(steps)
