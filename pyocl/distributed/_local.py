"""A preconditioner of each rank's own block, as one of the whole matrix."""

from __future__ import annotations

from typing import Any

from pyocl.distributed._matrix import Matrix
from pyocl.distributed._space import RankGroup
from pyocl.distributed._vector import Vector
from pyocl.errors import ArgumentError
from pyocl.solvers._base import SINGLE_PROCESS, PassWriter, Space, Step
from pyocl.solvers._preconditioners import Preconditioner, preconditioner_for


class LocalPreconditioner(Preconditioner[Vector]):
    """Applies ``M`` to each rank's part of a vector, without messages. Making one is collective.

    ``M`` is anything that a solver would take as ``M`` for ``A.local_block()``.
    """

    def __init__(self, A: Matrix, M: object) -> None:
        self._given = M
        super().__init__(A)

    def uses_lower_precision(self) -> bool:
        """Return True, since some rank's ``M`` may, and all ranks must answer alike."""
        return True

    def _set_up(self, function: str, operator: Any, space: Space[Any]) -> None:
        if not isinstance(operator, Matrix):
            raise ArgumentError(
                f"{function}: 'A' must be a distributed matrix, not {type(operator).__name__}; "
                "on one device, pass 'M' itself to the solver"
            )
        self._space, self._group = space, RankGroup(operator._ranks, operator.partition)
        self._local = local = SINGLE_PROCESS.space(
            function, space.local_size, space.dtype, space.stream
        )
        given = self._given if local.size else None
        self._operator, self._weights = preconditioner_for(
            function, given, operator.local_block(), local, local
        )

    def _bind(self, x: Vector, out: Vector) -> Step:
        if self._operator is not None:
            step = self._local.bind_product(self._operator, x.local, out.local)
            return self._group.deferring(step)
        write = PassWriter(self._local, w=self._weights, x=x.local, out=out.local)
        return write("out = x" if self._weights is None else "out = MUL(w, x)")
