"""The algebraic multigrid preconditioner."""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.array._base import host_array, view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import Space, local_part
from pyocl.solvers._multigrid import Hierarchy
from pyocl.solvers._preconditioners.preconditioner import Preconditioner, checked_count
from pyocl.sparse import Matrix
from pyocl.sparse._algebra import check_queue, rows_of
from pyocl.sparse._formats import converted_values

# Coarse matrices have dense blocks with this side.
MAX_VECTORS = 16
# Block sizes, by the number of rigid-body modes.
RIGID_BODY_MODES = {3: 2, 6: 3}


@singledispatch
def hierarchy_for(matrix: object) -> Callable[..., Any]:
    """Return the kind of hierarchy that a matrix needs. A distributed one registers its own."""
    return Hierarchy


class AMG(Preconditioner[Any]):
    """Applies a V-cycle of smoothed-aggregation multigrid for the sparse matrix ``A``.

    ``near_nullspace`` has a column for each vector that ``A`` maps nearly to zero, such as the
    rigid-body modes in elasticity. It defaults to a constant for each of a node's unknowns.
    ``block_size`` consecutive unknowns form a node. It defaults to 2 for three vectors, 3 for six,
    and otherwise to the block size of ``A``, or 1. ``print(M)`` shows the levels.
    """

    _near_nullspace: Array | ArrayLike | None = None

    def __init__(
        self,
        A: object,
        near_nullspace: Array | ArrayLike | None = None,
        block_size: int | None = None,
    ) -> None:
        self._near_nullspace = near_nullspace
        self._can_refresh = isinstance(local_part(A), Matrix)
        super().__init__(A, block_size=block_size)

    @profiled_as("refresh")
    def refresh(self) -> None:
        """Follow ``A.set_values``. This keeps the aggregates, and waits for the device."""
        if not self._can_refresh:
            raise ArgumentError(
                "refresh(): this AMG holds its own copy of a host matrix, which cannot change; "
                "build it from A = sparse.asmatrix(...), and call A.set_values before refresh()"
            )
        with self._space.group.collective():
            self._hierarchy.refresh("refresh()", rows_of(self._matrix))

    def uses_lower_precision(self) -> bool:
        """Whether the cycle has a lower precision than ``A``. On many ranks, it may have."""
        return not isinstance(self._hierarchy, Hierarchy) or self._hierarchy.dtype != self.dtype

    def _set_up(
        self, function: str, operator: Any, space: Space[Any], block_size: int | None = None
    ) -> None:
        matrix = local_part(operator)
        if not isinstance(matrix, Matrix):
            raise ArgumentError(
                f"{function}: multigrid reads the entries of 'A', which must be a sparse matrix; "
                "wrap dense values in scipy.sparse.csr_array, or use Chebyshev"
            )
        vectors = _checked_vectors(function, self._near_nullspace, space)
        self._near_nullspace = None
        if block_size is None:
            block_size = RIGID_BODY_MODES.get(0 if vectors is None else vectors.shape[1])
            if block_size is None or space.size % block_size:
                block_size = operator.block_size or 1
        size = checked_count(function, "block_size", block_size, MAX_VECTORS)
        if space.local_size % size:
            raise InvalidValue(
                f"{function}: 'block_size' is {size}, which does not divide the "
                f"{space.local_size} rows of 'A'; pass the number of unknowns at each node"
            )
        self._space, self._matrix = space, matrix
        self._hierarchy = hierarchy_for(operator)(function, rows_of(matrix), vectors, size)

    def _bind(self, x: Array, out: Array) -> Callable[[], None]:
        step: Callable[[], None] = self._hierarchy.bind(x, out)
        return step

    def __str__(self) -> str:
        return f"{self!r}\n{self._hierarchy}"


def _checked_vectors(function: str, given: Any, space: Space[Any]) -> Array | None:
    if given is None:
        return None
    role = f"{function}: 'near_nullspace'"
    if isinstance(given, Array):
        check_queue(function, "near_nullspace", view_of(given), space.stream)
        if not np.can_cast(given.dtype, space.dtype, "same_kind"):
            raise ArgumentError(
                f"{role} is {given.dtype}, but 'A' {space.dtype}; pass real vectors"
            )
    else:
        given = converted_values(role, host_array(given), space.dtype)
    shape = given.shape + (1,) * (given.ndim == 1)
    if len(shape) != 2 or shape[0] != space.local_size or not 1 <= shape[1] <= MAX_VECTORS:
        raise InvalidValue(
            f"{role} has shape {given.shape}, but needs ({space.local_size}, k): a column for "
            f"each of up to {MAX_VECTORS} vectors"
        )
    vectors = xp.array(given, space.dtype, order="C", queue=space.stream.queue).reshape(shape)
    if space.local_size and not (xp.isfinite(vectors).all() and vectors.any()):
        raise InvalidValue(f"{role} must be finite and not all zero; leave it out for constants")
    return vectors
