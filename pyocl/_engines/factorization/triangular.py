"""Solving with triangular matrices, by substitution: no block is ever inverted.

The views have three axes and any strides, and one floating dtype.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import canonical
from pyocl._engines.base import Kernels, View, on_host, planned, within_limits
from pyocl._engines.dense import multiply_add
from pyocl._engines.factorization import scipy_lapack
from pyocl._engines.factorization.blocks import block, first_half, spec_of, steps
from pyocl._runtime import Traits

TRIANGULAR = spec_of("triangular.cl", "COLUMNS", "SWAPS")
INT32 = canonical(np.int32)
# The columns of a right-hand side that a work-item holds.
COLUMNS = 4
# The swaps that are made at once. It is also the smallest team in a substitution.
SWAPS = 32
# With many right-hand sides, matrix products are faster than substitution beyond this many rows.
WIDE_LEAF = 128


def _kernels(view: View) -> Kernels:
    def build(traits: Traits) -> Kernels:
        size = traits.wide_group_size
        swaps = min(SWAPS, size // 2)
        return TRIANGULAR.on(view.stream, size, T=view.dtype, COLUMNS=COLUMNS, SWAPS=swaps)

    return within_limits(view.stream, build)


@planned
def substitute(a: View, b: View, lower: bool, unit: bool, conjugate: bool) -> None:
    """Overwrite ``b`` with the solution for a triangle of ``a``, or for its conjugate."""
    if b.size and scipy_lapack.can_take(b):
        on_host(partial(scipy_lapack.substitute, lower, unit, conjugate), [a], [b])
    elif b.size:
        _solve(_kernels(b), a, b, lower, unit, conjugate)


def _solve(kernels: Kernels, a: View, b: View, lower: bool, unit: bool, conjugate: bool) -> None:
    (matrices, n, columns), size = b.shape, kernels.group_size
    tasks = matrices * -(-columns // COLUMNS)
    leaf = size if tasks <= b.stream.traits.compute_units else min(size, WIDE_LEAF)
    if n > leaf:
        half = first_half(n, leaf)
        early, late = ((0, half), (half, n)) if lower else ((half, n), (0, half))
        known, rest = block(b, *early, 0, columns), block(b, *late, 0, columns)
        _solve(kernels, block(a, *early, *early), known, lower, unit, conjugate)
        multiply_add(rest, block(a, *late, *early), known, -1, 1, conjugate_a=conjugate)
        _solve(kernels, block(a, *late, *late), rest, lower, unit, conjugate)
        return
    if not lower:  # read backwards, an upper triangle is a lower one
        a, b = _reversed(_reversed(a, 1), 2), _reversed(b, 1)
    span = max(min(SWAPS, size // 2), 1 << (n - 1).bit_length())
    shape = (matrices, n, columns, span, int(unit), int(conjugate))
    kernels["substitute"](a, *steps(a), b, *steps(b), *shape, items=tasks * span)


def _reversed(view: View, axis: int) -> View:
    strides = tuple(-each if k == axis else each for k, each in enumerate(view.strides))
    offset = view.offset + (view.shape[axis] - 1) * view.strides[axis]
    return view.rearranged(view.shape, strides, offset)


def swap_rows(b: View, pivots: View, rows: range, spared: range = range(0)) -> None:
    """Swap each of these rows in turn with its pivot's, except in the ``spared`` columns.

    ``pivots`` has a dense row of int32 for each matrix.
    """
    matrices, height, columns = *b.shape[:2], b.shape[2] - len(spared)
    if not matrices * columns:
        return
    kernels = _kernels(b)
    reach = max(1, kernels.group_size // (2 * SWAPS)) * COLUMNS
    most = b.stream.traits.max_loop_steps // 2
    for start in range(0, len(rows), most):
        part = rows[start : start + most]
        kernels["swap_rows"](
            *(b, *steps(b), height, columns, spared.start, len(spared)),
            *(pivots, steps(pivots)[0], part.start, len(part), part.step),
            groups=matrices * -(-columns // reach),
        )


def first_zeros(a: View) -> View:
    """Return the place of the first zero on each diagonal, counted from 1, or else 0."""
    status = View.empty(a.stream, INT32, a.shape[:1])
    if a.stream.traits.uses_host_libraries:
        on_host(_find_zeros, [a], [status])
    elif status.size:
        _kernels(a)["find_zero"](a, *steps(a), min(a.shape[1:]), status, groups=status.size)
    return status


def _find_zeros(a: NDArray[Any], status: NDArray[Any]) -> None:
    is_zero = a.diagonal(0, 1, 2) == 0
    status[...] = np.insert(is_zero, 0, False, axis=1).argmax(axis=1)
