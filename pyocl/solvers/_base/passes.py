"""A short way to write the passes that solvers and preconditioners make over their vectors."""

from __future__ import annotations

import re

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INDEX, Function, Node, element, node, pointer, real_part, scalar
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import Reduction, total
from pyocl.solvers._base.scalars import preamble

Pass = ElementwiseKernel | Reduction

_ASSIGNMENT = re.compile(r"\s*(total\.)?(\w+) ([-+*]?)= (.+)", re.DOTALL)
_VARIABLE = re.compile(r"(?<![\w>.])\w+")


class PassWriter:
    """Turns C assignments into expression graphs::

        write = PassWriter(dtype, "cg.cl", skip_if="state->status != RUNNING")
        write.reduction("q r", "r -= state->alpha * q; total.square += ABS2(r)", finish=...)

    A pass takes the named vectors, then any ``reals`` and ``integers`` from the host, and last, if
    it has ``finish`` or ``skip_if``, the ``state``. The code may use ``index``, and what
    ``scalars.cl`` and the files define. Vectors that are assigned to are stored.
    """

    def __init__(
        self, dtype: DType, *files: str, skip_if: str = "", state_type: str = "State"
    ) -> None:
        self._dtype, self._skip_if, self._state_type = dtype, skip_if, state_type
        self._helpers = (preamble(dtype, *files),)

    def elementwise(self, vectors: str, body: str, *, reals: str = "") -> ElementwiseKernel:
        state, updates, _, role = self._parsed(vectors, reals, "", body, self._dtype)
        stops = self._formula(self._skip_if, canonical("int32"), {"state": state})
        return ElementwiseKernel(updates, skip_if=stops if self._skip_if else None, role=role)

    def reduction(
        self,
        vectors: str,
        body: str,
        *,
        finish: str,
        reals: str = "",
        integers: str = "",
        has_real_totals: bool = True,
    ) -> Reduction:
        """The body also has a ``total.name += term`` for each sum that ``finish`` uses."""
        dtype = real_part(self._dtype) if has_real_totals else self._dtype
        _, updates, terms, role = self._parsed(vectors, reals, integers, body, dtype)
        return Reduction(
            total(dtype),
            terms,
            updates,
            finish=finish,
            state_type=self._state_type,
            skip_if=self._skip_if or "0",
            role=role,
        )

    def _parsed(
        self, vectors: str, reals: str, integers: str, body: str, total_dtype: DType
    ) -> tuple[Node, dict[int, Node], dict[str, Node], str]:
        """Return the state, the new values by position, the terms, and a profile's name for it."""
        names = vectors.split()
        values = {name: element(at, self._dtype) for at, name in enumerate(names)}
        for numbers, dtype in ((reals, real_part(self._dtype)), (integers, canonical("int64"))):
            values |= {
                name: scalar(at, dtype) for at, name in enumerate(numbers.split(), len(values))
            }
        values |= {"state": pointer(len(values), self._dtype, self._state_type), "index": INDEX}
        before, terms = dict(values), {}
        for statement in filter(str.strip, body.split(";")):
            [(is_term, name, operator, value)] = _ASSIGNMENT.findall(statement)
            if is_term:
                terms[name] = self._formula(value, total_dtype, values)
            else:
                value = f"{name} {operator} ({value})" if operator else value
                values[name] = self._formula(value, self._dtype, values)
        stored = {at: name for at, name in enumerate(names) if values[name] is not before[name]}
        role = "update " + ", ".join(stored.values()) if stored else "sum " + ", ".join(terms)
        updates = {at: values[name] for at, name in stored.items()}
        return values["state"], updates, terms, role if self._skip_if else ""

    def _formula(self, value: str, dtype: DType, values: dict[str, Node]) -> Node:
        inputs = {name: values[name] for name in _VARIABLE.findall(value) if name in values}
        function = Function(
            "formula", (*inputs,), value, "", self._helpers, dtype.kind == "f", may_contract=True
        )
        return node(function, dtype, *inputs.values())
