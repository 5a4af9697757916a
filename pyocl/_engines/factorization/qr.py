"""Blocked Householder QR of a stack of matrices.

The reflectors of a block of columns are kept in the compact WY form, I - V T V^H with a triangular
T, so that applying them takes three matrix products. A block is halved until it is one panel.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from pyocl._engines.base import Shape, View, planned
from pyocl._engines.dense import multiply_add
from pyocl._engines.elementwise import assign, fill
from pyocl._engines.factorization.blocks import transposed
from pyocl._engines.factorization.householder import Panels, factor_panel, panels_for

# Deep enough that an update is bound by arithmetic, rather than by memory.
BLOCK = 128
ALL = slice(None)


class Reflectors(NamedTuple):
    """The Q of a stack of m by n matrices, as k = min(m, n) reflectors."""

    v: View
    """(count, m, k), with ones on the diagonal and zeros above."""
    t: View
    """(count, k, k), of which only the diagonal blocks have memory. Its diagonal is tau."""

    def between(self, start: int, stop: int) -> Reflectors:
        span = slice(start, stop)
        return Reflectors(_part(self.v, slice(start, None), span), _part(self.t, span, span))


def factor_qr(a: View) -> Reflectors:
    """Enqueue the QR of a contiguous (count, m, n), not empty, whose upper triangle becomes R."""
    (count, m, n), size = a.shape, a.dtype.itemsize
    k, width = min(m, n), min(m, n, BLOCK)
    band = _zeros(a, (count, k * (width + 1)))
    t = band.rearranged((count, k, k), (band.strides[0], width * size, size), 0)
    reflectors = Reflectors(_zeros(a, (count, m, k)), t)
    panels = panels_for(a, k)
    for start in range(0, k, BLOCK):
        block, rest = reflectors.between(start, min(start + BLOCK, k)), slice(start, None)
        _eliminate(_part(a, rest, rest), *block, *panels)
    return reflectors


def form_q(reflectors: Reflectors, columns: int) -> View:
    """Return the first ``columns`` of Q, which are at least as many as the reflectors."""
    v, (count, m, k) = reflectors.v, reflectors.v.shape
    q = _zeros(v, (count, m, columns))
    diagonal = q.rearranged((count, columns), (q.strides[0], sum(q.strides[1:])), 0)
    assign(diagonal, v.rearranged(diagonal.shape, (0, 0), v.offset))  # V starts with a 1
    # Backwards, so that a block changes nothing above or to the left of itself.
    for start in reversed(range(0, k, BLOCK)):
        block, rest = reflectors.between(start, min(start + BLOCK, k)), slice(start, None)
        _multiply_out(_part(q, rest, rest), *block, (columns if start + BLOCK >= k else m) - start)
    return q


# Each block has a script of its own, because a whole matrix's would allocate too often for one.
@planned
def _eliminate(a: View, v: View, t: View, *panels: int) -> None:
    block, width = Reflectors(v, t), v.shape[2]
    _factor_block(_part(a, ALL, slice(width)), block, Panels(*panels))
    _reflect(_part(a, ALL, slice(width, None)), block, adjoint=True)


@planned
def _multiply_out(q: View, v: View, t: View, filled: int) -> None:
    _reflect(q, Reflectors(v, t), adjoint=False, filled=slice(filled))


def _factor_block(a: View, block: Reflectors, panels: Panels) -> None:
    width = a.shape[2]
    if width <= panels.width:
        factor_panel(panels, a, *block)
        return
    half = 1 << ((width - 1).bit_length() - 1)
    left, right = slice(half), slice(half, None)
    first, second = block.between(0, half), block.between(half, width)
    _factor_block(_part(a, ALL, left), first, panels)
    _reflect(_part(a, ALL, right), first, adjoint=True)
    _factor_block(_part(a, right, right), second, panels)
    # The corner of T that joins the halves is -T1 V1^H V2 T2.
    overlap = _product(_part(block.v, right, left), second.v, adjoint=True)
    multiply_add(_part(block.t, left, right), _product(first.t, overlap), second.t, -1)


def _reflect(c: View, block: Reflectors, *, adjoint: bool, filled: slice = ALL) -> None:
    """Multiply ``c``, which is zero outside the rows ``filled``, by a block's Q or its adjoint."""
    if c.size:
        projected = _product(_part(block.v, filled, ALL), _part(c, filled, ALL), adjoint=True)
        multiply_add(c, block.v, _product(block.t, projected, adjoint=adjoint), -1, 1)


def _product(a: View, b: View, *, adjoint: bool = False) -> View:
    a = transposed(a) if adjoint else a
    result = View.empty(a.stream, a.dtype, (*a.shape[:2], b.shape[2]))
    multiply_add(result, a, b, conjugate_a=adjoint)
    return result


def _part(stack: View, rows: slice, columns: slice) -> View:
    return cast(View, stack.indexed((ALL, rows, columns)))


def _zeros(like: View, shape: Shape) -> View:
    result = View.empty(like.stream, like.dtype, shape)
    fill(result, np.zeros((), like.dtype))
    return result
