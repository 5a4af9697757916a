"""The coarse matrices, each the product ``R @ A @ P`` of the one before."""

from __future__ import annotations

from typing import NamedTuple

import pyocl.array as xp
from pyocl._engines.indexing import gathered
from pyocl.array._base import Array, array_of, view_of
from pyocl.solvers._multigrid.prolongator import Coarsening
from pyocl.sparse._algebra import multiply_into, product_pattern
from pyocl.sparse._formats import Rows, transposed_rows

# A larger inverse saves a level, with its launches in every cycle, and sometimes an iteration.
MAX_DENSE_ROWS = 400
# Below so many entries, inverting that many rows would be a third of the set-up, so coarsening goes
# on until the inverse takes about as long as a level.
FEW_ENTRIES, FEW_DENSE_ROWS = 1 << 21, 256
# A level that keeps more of the unknowns costs more than it gains.
MAX_KEPT_SHARE = 0.85


class Level(NamedTuple):
    """A matrix, and unless it is the coarsest, the maps from and to the next level."""

    a: Rows
    prolongator: Rows | None = None
    restrictor: Rows | None = None

    @property
    def is_small(self) -> bool:
        """Whether to invert the matrix, if it is the coarsest."""
        return self.a.shape[0] <= MAX_DENSE_ROWS


class Galerkin:
    """The aggregates of all levels, from which matrices with one pattern get their coarse ones."""

    def __init__(self) -> None:
        self._coarsenings: list[Coarsening] = []
        self._patterns: list[tuple[Array, Rows, Rows, Rows]] = []
        """The order of ``R``'s values in ``P``, then the patterns of ``R``, ``AP`` and ``RAP``."""

    def set_up(self, a: Rows, nullspace: Array, block_size: int, is_hermitian: bool) -> list[Level]:
        levels: list[Level] = []
        has_few = a.data.size < FEW_ENTRIES and not Level(a).is_small
        while not Level(a).is_small or (has_few and a.shape[0] > FEW_DENSE_ROWS):
            coarsening = Coarsening(a, nullspace, block_size, len(levels))
            p = coarsening.prolongator
            if not 0 < p.shape[1] <= MAX_KEPT_SHARE * p.shape[0]:
                break
            coarsening.prolongator = _pattern(p)
            self._coarsenings.append(coarsening)
            r = _adjoint(p if is_hermitian else _prolongator(coarsening, _adjoint(a), True))
            levels.append(Level(a, p, r))
            a = _product(r, _product(a, p))
            nullspace, block_size = coarsening.nullspace, coarsening.block_size
        return [*levels, Level(a)]

    def refresh(self, a: Rows, is_hermitian: bool) -> list[Level]:
        """The products' patterns take much memory, so are kept only from the first call on."""
        levels: list[Level] = []
        for depth, coarsening in enumerate(self._coarsenings):
            p = _prolongator(coarsening, a)
            if depth == len(self._patterns):
                r, order = transposed_rows(p)
                half = product_pattern(a, p)
                coarse = product_pattern(r, half)
                self._patterns.append((order, _pattern(r), _pattern(half), _pattern(coarse)))
            order, r, half, coarse = self._patterns[depth]
            left = p if is_hermitian else _prolongator(coarsening, _adjoint(a), True)
            values = array_of(gathered(view_of(left.data), view_of(order)))
            r = _conjugate(r._replace(data=values))
            levels.append(Level(a, p, r))
            a = _product(r, _product(a, p, half), coarse)
        return [*levels, Level(a)]


def _prolongator(coarsening: Coarsening, a: Rows, is_adjoint: bool = False) -> Rows:
    """Return the prolongator that is smoothed with ``a``.

    The restrictor comes from that of ``A.H``. With convection, the adjoint of ``A``'s own would
    give coarse matrices that no smoother converges on.
    """
    p = coarsening.prolongator = _with_room(coarsening.prolongator)
    coarsening.refresh(a, is_adjoint)
    coarsening.prolongator = _pattern(p)
    return p


def _adjoint(rows: Rows) -> Rows:
    return _conjugate(transposed_rows(rows)[0])


def _conjugate(rows: Rows) -> Rows:
    return rows._replace(data=xp.conj(rows.data)) if rows.data.dtype.kind == "c" else rows


def _product(a: Rows, b: Rows, pattern: Rows | None = None) -> Rows:
    c = product_pattern(a, b) if pattern is None else _with_room(pattern)
    multiply_into(c, a, b)
    return c


def _pattern(rows: Rows) -> Rows:
    """Return the rows without their values, which the cycle has a copy of if it needs them."""
    return rows._replace(data=xp.empty(0, rows.data.dtype, like=rows.data))


def _with_room(pattern: Rows) -> Rows:
    return pattern._replace(data=xp.empty_like(pattern.data, shape=pattern.indices.shape))
