"""Find the rows whose huge diagonal entry imposes a value, and hides the others from any norm."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic

import numpy as np

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._engines.base import INDEX, View, element, formula, real_part, scalar
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import Reduction, extreme
from pyocl.array import Array
from pyocl.array._base import array_of, view_of
from pyocl.solvers._base import (
    V,
    has_diagonal,
    local_part,
    preamble,
)
from pyocl.solvers._iterative.problem import Problem
from pyocl.sparse._algebra import Matrix, matrix_facts

# A penalty is DOMINANCE times the rest of its row, and GAP times each row that has none.
DOMINANCE = 1e3
GAP = 1e4
# Where only size tells penalties from other rows, none lies between top / gap and top / sqrt(gap).
DIAGONAL_GAP, COUPLED_GAP = 1e8, 1e6
# Below this gap, large rows that are coupled may as well come from coefficients or weights.
CERTAIN_GAP = 1e12
# Up to here NumPy finds a range about as soon as a CPU's kernel does, and needs no build.
MAX_HOST_BYTES = 1 << 20

_NONE_FOUND = "has no penalty rows"
_NONE_FOUND_ON_ANY_RANK = "is a block of a distributed matrix that has no penalty rows"


@dataclass(frozen=True)
class Penalties(Generic[V]):
    count: int
    keep: V
    """1 in the other rows, and 0 in these."""
    inverse: V | None
    """The reciprocals of the penalties, if these lie on the diagonal alone."""
    size: float
    """That of the largest row."""
    is_certain: bool


def penalties_of(problem: Problem[V]) -> Penalties[V] | None:
    """Return the system's penalty rows, if it has any. A search waits for the device."""
    A: Any = problem.operator
    block, group = local_part(A), problem.space.group
    # For other operators the search also depends on b.
    is_square_matrix = isinstance(block, Matrix) and A.shape[0] == A.shape[1]
    facts = matrix_facts(block) if is_square_matrix else set()
    fact = _NONE_FOUND if block is A else _NONE_FOUND_ON_ANY_RANK
    with group.collective():
        if all(group.gather(fact in facts)):
            return None
        rows = _find_penalties(problem) if _has_wide_range(problem) else None
    if rows is None:
        facts.add(fact)
    return rows


def _has_wide_range(problem: Problem[Any]) -> bool:
    """Rule out most systems in one pass: over the diagonal, or else over ``b``."""
    space, operator = problem.space, problem.operator
    values = local_part(operator.diagonal()) if has_diagonal(operator) else None
    view = space.part(problem.b)
    is_square = problem.columns.size == space.size
    if is_square and isinstance(values, Array) and values.dtype.kind in "fc":
        view = view_of(values)
    high, low = 0.0, math.inf
    if view.stream.traits.uses_host_libraries and view.nbytes <= MAX_HOST_BYTES:
        sizes = abs(array_of(view).get())
        high, low = float(sizes.max(initial=high)), float(sizes.min(initial=low))
    elif view.size:
        extremes = View.empty(view.stream, real_part(view.dtype), (2,))
        _magnitudes(view.dtype).bind(view, extremes)()
        high, low = array_of(extremes).tolist()
    highs, lows = zip(*space.group.gather((high, low)), strict=True)
    return bool(GAP * min(lows) < max(highs) < math.inf)


@cache
def _magnitudes(dtype: DType) -> Reduction:
    real, helpers = real_part(dtype), (preamble(dtype),)
    terms = {
        name: formula(f"{sign}ROUGH_ABS(d)", real, helpers=helpers, d=element(0, dtype))
        for name, sign in (("high", ""), ("low", "-"))
    }
    finish = "state[0] = total.high; state[1] = -total.low"
    return Reduction(extreme(real, largest=True), terms, {}, finish=finish, state_type="REAL")


@cache
def _scatter(dtype: DType) -> ElementwiseKernel:
    """Numbers from 0.5 to 1, of either sign, that depend on the global row alone."""
    first = scalar(1, np.dtype(np.int64))
    bits = formula("(uint)(first + at) * 2654435761u", np.dtype(np.uint32), first=first, at=INDEX)
    bits = formula("(h ^ (h >> 15)) * 2246822519u", np.dtype(np.uint32), h=bits)
    value = "FROM_REAL((h >> 31 ? -1 : 1) * (0.5f + (h >> 15 & 65535) * 0x1p-17f))"
    return ElementwiseKernel({0: formula(value, dtype, helpers=(preamble(dtype),), h=bits)})


def _find_penalties(problem: Problem[V]) -> Penalties[V] | None:
    """Measure the rows by two products, which any operator can give.

    A row that is all diagonal multiplies both vectors by the same factor.
    """
    space, columns, group = problem.space, problem.columns, problem.space.group
    probe, ones, scattered = columns.empty(), space.empty(), space.empty()
    local_part(probe)[...] = 1
    space.bind_product(problem.operator, probe, ones)()
    columns.bind(_scatter(space.dtype), probe, columns.first_row)()
    space.bind_product(problem.operator, probe, scattered)()
    is_square = columns.size == space.size
    diagonal, factor = (
        local_part(ones),
        local_part(scattered) / (local_part(probe) if is_square else 1),
    )
    size = xp.maximum(abs(diagonal), abs(factor))
    is_coupled = (abs(factor - diagonal) > size / DOMINANCE) | (not is_square)

    def largest(among: Array) -> float:
        return max(group.gather(float(xp.where(among, size, 0).max(initial=0))))

    coupled, alone = largest(is_coupled), largest(~is_coupled)
    top, bound = max(coupled, alone), GAP * coupled
    if not top < math.inf:
        return None
    is_certain = True
    if not 0 < bound < alone:
        for gap in (CERTAIN_GAP, COUPLED_GAP) if coupled else (DIAGONAL_GAP,):
            bound, is_certain = top / math.sqrt(gap), gap != COUPLED_GAP
            if 0 < largest(size <= bound) < top / gap:
                break
        else:
            return None
    is_penalty = size > bound
    local_part(scattered)[...] = xp.where(is_penalty, 1 / diagonal, 0)
    local_part(ones)[...] = ~is_penalty
    count = sum(group.gather(int(is_penalty.sum())))
    return Penalties(count, ones, scattered if coupled < bound else None, top, is_certain)
