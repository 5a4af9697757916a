"""The pairs of a method and a preconditioner that suit a matrix, from the cheapest on."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl.errors import UnsupportedError
from pyocl.solvers._automatic.factored import bounded_ilu, dense_lu, permuted_ilu
from pyocl.solvers._base import Dense, Space, has_diagonal, local_part
from pyocl.solvers._incomplete import structure_of
from pyocl.solvers._preconditioners import AMG, ILU, Jacobi, own_block
from pyocl.sparse._algebra import Matrix, rows_of

# Up to here, hundreds of iterations or dense factors cost less than building a stronger
# preconditioner's kernels.
SMALL_SIZE = 3000
# Dense factors of this many rows take 0.8 GB in float64, and seconds on a CPU.
MAX_DENSE_SIZE = 10_000
# In a large system, Jacobi must beat the set-up of multigrid.
JACOBI_PATIENCE = 16
PATIENCE = 200
LONG_RESTART = 100


class Pair(NamedTuple):
    method: str
    preconditioner: str
    make: Callable[[], object]
    patience: int
    """The iterations in which the residual must fall tenfold."""
    options: dict[str, Any] = {}  # noqa: RUF012

    @property
    def name(self) -> str:
        return f"{self.method} with {self.preconditioner}" if self.preconditioner else self.method


class Kind(NamedTuple):
    is_hermitian: bool
    has_full_diagonal: bool
    has_positive_diagonal: bool


def pairs_for(A: Any, space: Space[Any], M: object) -> Iterator[Pair]:
    """Yield the pairs to try for a checked, square operator. A given ``M`` is in all of them."""
    n = space.size
    # With a method's own rate, the iterations grow as the side of a mesh does.
    long = max(5 * PATIENCE, 10 * math.isqrt(n))
    restart = {"restart": LONG_RESTART}
    if M is None and isinstance(A, Dense) and n:
        yield Pair("gmres", "dense LU", partial(dense_lu, A.array), JACOBI_PATIENCE)
    kind = _kind_of(A, space)
    if M is not None or not isinstance(own_block(A), Matrix):
        name = M if isinstance(M, str) else "" if M is None else "M"
        suits = kind.has_positive_diagonal if kind.is_hermitian else kind.has_full_diagonal
        if M is None and suits:
            name = M = "jacobi"
        for method in ("cg", "minres") if kind.is_hermitian else ("bicgstab",):
            yield Pair(method, name, lambda: M, long)
        yield Pair("fgmres" if name == "M" else "gmres", name, lambda: M, long, restart)
        return

    is_small, is_local = n <= SMALL_SIZE, isinstance(A, Matrix)
    brief = PATIENCE if is_small else JACOBI_PATIENCE
    jacobi, amg, ilu = (partial(each, A) for each in (Jacobi, AMG, ILU))
    dense = Pair("gmres", "dense LU", partial(dense_lu, A), JACOBI_PATIENCE)
    is_definite = kind.is_hermitian and kind.has_positive_diagonal
    if is_definite:
        yield Pair("cg", "jacobi", jacobi, brief)
        if not is_small:
            yield Pair("cg", "amg", amg, PATIENCE // 2)
        yield Pair("cg", "ilu", ilu, PATIENCE)
        yield Pair("minres", "ilu", ilu, PATIENCE)
    else:
        if kind.is_hermitian:
            yield Pair("minres", "", lambda: None, brief)
        elif kind.has_full_diagonal:
            yield Pair("bicgstab", "jacobi", jacobi, brief)
        if kind.has_full_diagonal and not is_small:
            yield Pair("gmres", "amg", amg, JACOBI_PATIENCE)
        yield Pair("bicgstab", "ilu", ilu, PATIENCE)

    if is_local:
        if not kind.has_full_diagonal:
            yield Pair("bicgstab", "permuted ilu", partial(permuted_ilu, A, 0), PATIENCE)
        if is_small:
            yield dense
        yield Pair("bicgstab", "ilu(fill=2)", partial(bounded_ilu, A, 2), PATIENCE)
        for fill in (1, 3):
            make = partial(permuted_ilu, A, fill)
            yield Pair("gmres", f"permuted ilu(fill={fill})", make, PATIENCE, restart)
        if SMALL_SIZE < n <= MAX_DENSE_SIZE:
            yield dense
    yield Pair("gmres", "ilu", ilu, long, restart)
    if is_definite:
        yield Pair("minres", "jacobi", jacobi, long)
    elif kind.is_hermitian:
        yield Pair("minres", "", lambda: None, long)
    else:
        yield Pair("gmres", "", lambda: None, long, restart)


def _kind_of(A: Any, space: Space[Any]) -> Kind:
    if not space.size:
        return Kind(True, True, True)
    if isinstance(A, Matrix):
        with contextlib.suppress(UnsupportedError):
            found = structure_of("solve()", rows_of(A))
            faults = (found.not_hermitian, found.zero_diagonal, found.nonpositive_diagonal)
            return Kind(*(row is None for row in faults))
    with space.group.collective():
        is_hermitian, is_full, is_positive = _acts_as_hermitian(A, space), False, False
        if has_diagonal(A):
            space.group.check_errors()
            diagonal = local_part(space.vector("A.diagonal()", A.diagonal()))
            is_full, is_positive = bool((diagonal != 0).all()), bool((diagonal.real > 0).all())
        everyone = space.group.gather((is_hermitian, is_full, is_positive))
    return Kind(*map(all, zip(*everyone, strict=True)))


def _acts_as_hermitian(A: Any, space: Space[Any]) -> bool:
    """Compare ``u @ A @ v`` with ``v @ A @ u``, for an operator whose entries are not at hand."""
    u, v, image = space.zeros(), space.zeros(), space.zeros()
    random = np.random.default_rng(space.first_row)
    for vector in (u, v):
        local_part(vector)[...] = random.standard_normal(space.local_size).astype(space.dtype)
    sums = []
    for left, right in ((u, v), (v, u)):
        space.group.check_errors()
        space.bind_product(A, right, image)()
        terms = local_part(left) * local_part(image)
        sums.append((complex(terms.sum()), float(xp.linalg.norm(terms)) if terms.size else 0.0))
    first, second, scale = 0j, 0j, 0.0
    for (forward, size), (backward, _) in space.group.gather(sums):
        first, second, scale = first + forward, second + backward, math.hypot(scale, size)
    return abs(first - second.conjugate()) <= math.sqrt(np.finfo(space.dtype).eps) * scale
