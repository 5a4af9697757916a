"""A short way to write a method's passes over its vectors."""

from __future__ import annotations

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.reduce.reduction import Reduction, Total
from pyocl.solvers._base.scalars import preamble


class PassWriter:
    """Makes passes whose operands are some vectors, and then the ``State`` of a kernel file.

    ``vectors`` lists their names, with ``&`` before those that change. Totals are real.
    """

    def __init__(self, dtype: DType, state: DType, file: str) -> None:
        self._dtype, self._is_real = dtype, dtype.kind == "f"
        self._state = Parameter(Role.POINTER, "state", state, "State")
        self._preamble = preamble(dtype, file)

    def reduction(
        self, vectors: str, totals: str, body: str, *, finish: str, skip_if: str
    ) -> Reduction:
        return Reduction(
            self._parameters(vectors),
            [Total(name, real_part(self._dtype)) for name in totals.split()],
            body,
            finish=finish,
            skip_if=skip_if,
            preamble=self._preamble,
            vector_body=self._is_real,
        )

    def elementwise(self, vectors: str, body: str, *, skip_if: str) -> Elementwise:
        return Elementwise(
            self._parameters(vectors),
            body,
            skip_if=skip_if,
            preamble=self._preamble,
            vector_body=self._is_real,
        )

    def _parameters(self, vectors: str) -> list[Parameter]:
        arrays = (
            Parameter(Role.UPDATE if name[0] == "&" else Role.READ, name.lstrip("&"), self._dtype)
            for name in vectors.split()
        )
        return [*arrays, self._state]
