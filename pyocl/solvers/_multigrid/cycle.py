"""The V-cycle, as a list of bound launches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.solvers._base import PassWriter, Space, Step
from pyocl.solvers._multigrid.smoother import Factor
from pyocl.sparse import Matrix
from pyocl.sparse._algebra import bound_product


@dataclass
class CycleLevel:
    """The operators and vectors of a level. The cycle turns ``r`` into the solution ``x``."""

    space: Space[Array]
    a: Matrix
    """The matrix, or without a ``smoother`` its inverse."""
    smoother: list[Factor]
    prolongator: Matrix | None
    restrictor: Matrix | None

    def __post_init__(self) -> None:
        self.r, self.x, self.change = (self.space.zeros() for _ in range(3))

    @property
    def matrices(self) -> list[Matrix]:
        return [each for each in (self.a, self.prolongator, self.restrictor) if each is not None]


def v_cycle(levels: Sequence[CycleLevel]) -> list[Step]:
    """Return the steps, which expect the right side in both ``r`` and ``x`` of the first level.

    ``r`` is kept as the residual of ``x``, so each product adds to a vector in place, and the
    smoothers before and after the correction are the same polynomial.
    """
    level, *coarser = levels
    a, r, x, change = level.a, level.r, level.x, level.change
    if not level.smoother:
        return [_product(a, r, x, 1, 0)]
    write = PassWriter(level.space, x=x, r=r, change=change)
    first, *others = level.smoother
    add_change = "x += change + gain * r"

    def smooth(factor: Factor) -> list[Step]:
        """Take ``change``, which ``x`` still lacks, from ``r``, and find the next one."""
        return [
            _product(a, change, r, -1, 1),
            write("x += change; change = r"),
            _product(a, r, change, factor.linear, factor.constant),
        ]

    steps = [_product(a, r, x, first.linear, first.constant), _product(a, x, r, -1, 1)]
    for factor in others:
        steps += (
            write("change = r"),
            _product(a, r, change, factor.linear, factor.constant),
            _product(a, change, r, -1, 1),
            write(add_change, gain=0.0),
        )
    if level.prolongator is None or level.restrictor is None:
        return steps
    coarse = coarser[0]
    steps.append(_product(level.restrictor, r, coarse.r, 1, 0))
    if coarse.smoother:
        steps.append(PassWriter(coarse.space, change=coarse.x, r=coarse.r)("change = r"))
    steps += (*v_cycle(coarser), _product(level.prolongator, coarse.x, change, 1, 0))
    for factor in others:
        steps += smooth(factor)
    return [
        *steps,
        _product(a, change, r, -1, 1),
        write(add_change, gain=first.constant),
        _product(a, r, x, first.linear, 1),
    ]


def _product(a: Matrix, x: Array, out: Array, alpha: float, beta: float) -> Step:
    return bound_product(a, view_of(x), view_of(out), alpha, beta)
