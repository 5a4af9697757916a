"""From the recorded steps of a fused function to the C code of its kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import value_type
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.formula import Formula, storing
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl.array._math.operation import Resolution


class Step(NamedTuple):
    """A value: an array's element, a number, or what an operation makes of earlier steps."""

    dtype: DType
    source: Role | Resolution
    operands: tuple[int, ...] = ()


@lru_cache(maxsize=1024)
def formula_for(steps: tuple[Step, ...], results: tuple[int, ...]) -> tuple[Formula, list[int]]:
    """Return code for ``results`` whose value is the first, and the steps that are its operands."""
    needed = _needed(steps, results)
    operations = [each for at in needed if isinstance(each := steps[at].source, Resolution)]
    leaves = [(at, role) for at in needed if isinstance(role := steps[at].source, Role)]
    dtypes = {steps[at].dtype for at in needed}
    is_vector = all(each.is_vector for each in operations) and len(dtypes) == 1
    is_vector = is_vector and steps[needed[0]].dtype.char not in "eFD"
    # Numbered without gaps, so that steps which no result needs make no other kernel.
    names = {at: f"value{number}" for number, at in enumerate(needed)}
    statements = []
    for at in needed:
        dtype, source, operands = steps[at]
        if isinstance(source, Resolution):
            c_type = f"__typeof__({names[needed[0]]})" if is_vector else value_type(dtype)
            value = source.expression(
                [names[n] for n in operands], [steps[n].dtype for n in operands]
            )
            statements.append(f"{c_type} {names[at]} = {value};")
    formula = Formula(
        tuple(Parameter(role, names[at], steps[at].dtype) for at, role in leaves),
        names[results[0]],
        steps[results[0]].dtype,
        "\n".join(statements),
        "".join(dict.fromkeys(text for each in operations for text in each.preamble)),
        is_vector,
    )
    return formula, [at for at, _ in leaves]


@lru_cache(maxsize=1024)
def engine_for(
    steps: tuple[Step, ...], results: tuple[int, ...], targets: tuple[DType, ...]
) -> tuple[Elementwise, list[int]]:
    """Return the engine that stores ``results``, and the steps that follow those as operands."""
    formula, leaves = formula_for(steps, results)
    needed = _needed(steps, results)
    values = tuple((f"value{needed.index(at)}", steps[at].dtype) for at in results)
    return storing(formula, values, targets), leaves


def _needed(steps: Sequence[Step], results: Sequence[int]) -> list[int]:
    needed = set(results)
    for at in reversed(range(len(steps))):
        if at in needed:
            needed.update(steps[at].operands)
    return sorted(needed)
