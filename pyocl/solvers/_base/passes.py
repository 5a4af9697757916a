"""A short way to write the passes that solvers and preconditioners make over their vectors."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INDEX, Function, Node, element, node, pointer, real_part, scalar
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import Reduction, total
from pyocl.array._base import view_of
from pyocl.solvers._base.protocols import Operator
from pyocl.solvers._base.scalars import preamble
from pyocl.solvers._base.space import Pass, Space, Step
from pyocl.sparse._algebra import Matrix, row_product

Inlined = tuple[Function, tuple[DType, ...]]
"""The function of a `RowProduct`, and the dtypes of its arrays."""

STOPPED = "state->status != RUNNING"
_ASSIGNMENT = re.compile(r"\s*(total\.)?(\w+) ([-+*]?)= (.+)", re.DOTALL)
_VARIABLE = re.compile(r"(?<![\w>.])\w+")


class PassWriter:
    """Turns C assignments into functions that enqueue them::

        write = PassWriter(space, "cg.cl", skip_if=STOPPED, state=state, q=q, r=r)
        write("r -= state->alpha * q; total.square += ABS2(r)", finish=...)

    Operands are named here or in the call: vectors, floats, integers, and the record ``state``. The
    code may also use ``index``, and what ``scalars.cl`` and the files define. Vectors that are
    assigned to are stored. ``total.name += term`` makes a sum for the statements ``finish``.
    """

    def __init__(
        self,
        space: Space[Any],
        *files: str,
        skip_if: str = "",
        state_type: str = "State",
        has_real_totals: bool = True,
        **operands: object,
    ) -> None:
        self._space, self._operands = space, operands
        total_dtype = real_part(space.dtype) if has_real_totals else space.dtype
        self._settings = (space.dtype, total_dtype, files, skip_if, state_type)

    def __call__(self, body: str, finish: str = "", /, **operands: object) -> Step:
        return self._bound(self._operands | operands, body, finish)

    def after_product(
        self, operator: Operator[Any], x: Any, out: str, body: str, finish: str, **operands: object
    ) -> list[Step]:
        """Return the steps of ``out = operator @ x``, and then of a pass that only takes sums.

        Where launches take most of the time, the pass computes the product itself.
        """
        given = self._operands | operands
        product = row_product(operator, view_of(x)) if isinstance(operator, Matrix) else None
        if product is None:
            multiply = self._space.bind_product(operator, x, given[out])
            return [multiply, self._bound(given, body, finish)]
        given |= zip(product.function.parameters[1:], product.arrays, strict=True)
        inlined = product.function, tuple(array.dtype for array in product.arrays)
        return [self._bound(given, f"{out} = product_; {body}", finish, inlined)]

    def _bound(
        self, given: dict[str, object], body: str, finish: str, inlined: Inlined | None = None
    ) -> Step:
        types = tuple(zip(given, map(type, given.values()), strict=True))
        step, names = parsed_pass(*self._settings, types, body, finish, inlined)
        return self._space.bind(step, *map(given.get, names))


@cache
def parsed_pass(
    dtype: DType,
    total_dtype: DType,
    files: tuple[str, ...],
    skip_if: str,
    state_type: str,
    types: tuple[tuple[str, type], ...],
    body: str,
    finish: str,
    inlined: Inlined | None = None,
) -> tuple[Pass, list[str]]:
    """Return the pass, and the names of its operands in order."""
    helpers, used = (preamble(dtype, *files),), set(_VARIABLE.findall(body)) - {"state"}
    numbers = {float: real_part(dtype), int: canonical("int64")}
    values: dict[str, Node] = {}
    for at, (name, kind) in enumerate(each for each in types if each[0] in used):
        values[name] = scalar(at, numbers[kind]) if kind in numbers else element(at, dtype)
    computed = {"index": INDEX}
    if inlined:
        function, dtypes = inlined
        arrays = [pointer(at, each) for at, each in enumerate(dtypes, len(values))]
        values |= zip(function.parameters[1:], arrays, strict=True)
        computed["product_"] = node(function, dtype, INDEX, *arrays)
    values["state"] = pointer(len(values), dtype, state_type)
    operands, values = values, values | computed

    def formula(value: str, result: DType) -> Node:
        inputs = {name: values[name] for name in _VARIABLE.findall(value) if name in values}
        is_vector = result.kind == "f"
        function = Function("formula", (*inputs,), value, "", helpers, is_vector, may_contract=True)
        return node(function, result, *inputs.values())

    terms = {}
    for statement in filter(str.strip, body.split(";")):
        [(is_term, name, operator, value)] = _ASSIGNMENT.findall(statement)
        if is_term:
            terms[name] = formula(value, total_dtype)
        else:
            values[name] = formula(f"{name} {operator} ({value})" if operator else value, dtype)
    stored = {at: name for at, name in enumerate(operands) if values[name] is not operands[name]}
    updates = {at: values[name] for at, name in stored.items()}
    role = "update " + ", ".join(stored.values()) if stored else "sum " + ", ".join(terms)
    if inlined:
        role = "product, and sum " + ", ".join(terms)
    role = role if skip_if else ""
    if not terms:
        stops = formula(skip_if, canonical("int32")) if skip_if else None
        names = [name for name in operands if skip_if or name != "state"]
        return ElementwiseKernel(updates, skip_if=stops, role=role), names
    options = {"finish": finish, "state_type": state_type, "skip_if": skip_if or "0", "role": role}
    return Reduction(total(total_dtype), terms, updates, **options), [*operands]
