"""Elements that are not stored anywhere, but computed by the kernel that consumes them."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType
from pyocl._engines.base.arithmetic import cast
from pyocl._engines.base.view import Shape, View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._runtime.stream import Stream


class Formula(NamedTuple):
    """C code for one element. Equal formulas share their kernels."""

    parameters: tuple[Parameter, ...]
    """Arrays to read, at least one, and scalars."""
    value: str
    """The expression for the element."""
    dtype: DType
    statements: str = ""
    """Declarations that run before ``value``, in a block with it."""
    preamble: str = ""
    """Functions that the rest calls."""
    is_vector: bool = False
    """Whether the code means the same for OpenCL vectors, all of the real type ``dtype``."""


class Deferred(NamedTuple):
    """A formula with its operands: scalars, and views of ``shape`` on ``stream``."""

    formula: Formula
    operands: tuple[Any, ...]
    shape: Shape
    stream: Stream

    @staticmethod
    def of(view: View) -> Deferred:
        """Return a view's own elements."""
        return Deferred(_identity(view.dtype), (view,), view.shape, view.stream)


@cache
def _identity(dtype: DType) -> Formula:
    return Formula((Parameter(Role.READ, "x", dtype),), "x", dtype, is_vector=dtype.kind == "f")


@cache
def storing(
    formula: Formula, values: tuple[tuple[str, DType], ...], targets: tuple[DType, ...]
) -> Elementwise:
    """Return the engine that takes an array for each value, and then the formula's operands.

    Each value is an expression, which may use the formula's statements, and its dtype.
    """
    written = [Parameter(Role.WRITE, f"target{at}", dtype) for at, dtype in enumerate(targets)]
    stores = (
        f"{target.name} = {cast(value, dtype, target.dtype)};"
        for target, (value, dtype) in zip(written, values, strict=True)
    )
    return Elementwise(
        [*written, *formula.parameters],
        " ".join([formula.statements, *stores]),
        vector_body=formula.is_vector and set(targets) == {formula.dtype},
        preamble=formula.preamble,
    )
