"""Elements that are not stored anywhere, but computed by the kernel that consumes them."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType, canonical
from pyocl._engines.base.codegen import graph_of
from pyocl._engines.base.expression import Expression, Node
from pyocl._engines.base.view import Shape, View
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


def deferred(expression: Expression) -> Deferred:
    """Return an expression in the form that the reduction engine still takes."""
    node, operands, shape, stream = expression
    graph = graph_of(node)
    chosen = [operands[at] for at in (*graph.arrays, *graph.scalars)]
    if not graph.arrays:
        chosen.append(View.empty(stream, canonical("u1"), ()))
    return Deferred(_formula(node), tuple(chosen), shape, stream)


@cache
def _formula(node: Node) -> Formula:
    graph = graph_of(node)
    parameters = [Parameter(Role.READ, f"in{at}", t) for at, t in graph.arrays.items()]
    parameters += [Parameter(Role.SCALAR, f"in{at}", t) for at, t in graph.scalars.items()]
    names = ["index" if graph.uses_index else "0", *(each.name for each in parameters)]
    text = graph.helpers.replace('#include "half.cl"', "") + graph.function("graph_")
    text = re.sub(r"vload_half\(0, \(const half \*\)&(in\d+_)\)", r"\1", text)
    for at, dtype in graph.arrays.items():
        text = text.replace(f"ushort in{at}_", f"float in{at}_") if dtype.char == "e" else text
    parameters += [Parameter(Role.READ, "unused", canonical("u1"))] * (not graph.arrays)
    value, preamble = f"graph_({', '.join(names)})", text.replace("INLINE ", "static inline ")
    return Formula(tuple(parameters), value, node.dtype, preamble=preamble)
