"""Cholesky factorisation, by recursion down to diagonal blocks that fit in local memory."""

from __future__ import annotations

from functools import partial

from pyocl._engines.base import Kernels, View, planned, within_limits
from pyocl._engines.dense import multiply_add
from pyocl._engines.factorization.blocks import block, first_half, spec_of, steps, transposed
from pyocl._engines.factorization.triangular import substitute
from pyocl._runtime import Traits

CHOLESKY = spec_of("cholesky.cl", "SIDE")
MAX_SIDE = 64
# The elements that a work-item holds in registers.
MAX_HELD = 16


@planned
def factor_cholesky(a: View, status: View) -> None:
    """Overwrite the lower triangles of column-major matrices with L, and spoil the upper ones.

    A status is the place of the first pivot that is not positive and finite, from 1, or else 0.
    The matrices are not empty.
    """
    _factor(*within_limits(a.stream, partial(_kernels, a)), a, status, 0, a.shape[1])


def _kernels(a: View, traits: Traits) -> tuple[Kernels, int]:
    side = min(MAX_SIDE, traits.wide_group_size)
    most = min(MAX_HELD * traits.wide_group_size, (traits.local_bytes - 1) // a.dtype.itemsize)
    while side * side > most:
        side //= 2
    return CHOLESKY.on(a.stream, traits.wide_group_size, T=a.dtype, SIDE=side), side


def _factor(kernels: Kernels, side: int, a: View, status: View, start: int, end: int) -> None:
    if end - start <= side:
        matrix_step, _, pitch = steps(a)
        kernels["factor_block"](
            a, matrix_step, pitch, start, end - start, status, groups=a.shape[0]
        )
        return
    middle = start + first_half(end - start, side)
    _factor(kernels, side, a, status, start, middle)
    below = block(a, middle, end, start, middle)
    # X L^H = B is conj(L) X^T = B^T.
    substitute(block(a, start, middle, start, middle), transposed(below), True, False, True)
    rest = block(a, middle, end, middle, end)
    multiply_add(rest, below, transposed(below), -1, 1, conjugate_b=True, lower=True)
    _factor(kernels, side, a, status, middle, end)
