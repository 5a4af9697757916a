"""The typed expression graph of one element's computation::

    x, y, a = element(0, f4), element(1, f4), scalar(2, f4)
    product = formula("a * x", f4, is_vector=True, a=a, x=x)
    total = converted(formula("p + y", f4, is_vector=True, p=product, y=y), f8)
    values = Expression(total, (x_view, y_view, 2.0), x_view.shape, x_view.stream)

A leaf holds the position of its operand, never an address or a number. Nodes are interned, so a
node is the key of everything that is built for its graph. `codegen` writes the C.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pyocl._dtypes import DType, canonical
from pyocl._engines.base.arithmetic import cast
from pyocl._engines.base.view import Shape, View
from pyocl._runtime import Stream

# A node that is made again after it has been dropped only misses the caches.
MAX_NODES = 1 << 15


class Function(NamedTuple):
    """What a node computes from its inputs, in OpenCL C.

    The code sees a float16 as a ``float`` and a bool as 0 or 1, and must give a bool as 0 or 1.
    Names that end in an underscore belong to the engines.
    """

    name: str
    parameters: tuple[str, ...]
    """What the code calls the inputs."""
    value: str
    """An expression, which is assigned to a variable of the node's dtype."""
    statements: str = ""
    """Declarations that ``value`` uses."""
    helpers: tuple[str, ...] = ()
    """Definitions that the code needs, in order. A program has equal ones once."""
    is_vector: bool = False
    """Whether the code means the same when its inputs of the node's dtype are vectors."""
    may_contract: bool = False
    """Whether a product and a sum may share a rounding, if the whole graph allows that."""
    struct: str = ""
    """A helper's C type for the value, which then holds several. The node's dtype is void."""
    is_lengthy: bool = False
    """Whether it can take vectors, even if not `is_vector`, and calls a driver's long function."""
    needs_vectors: bool = False
    """Whether the driver gives other bits for a scalar, which therefore goes through a vector."""
    is_modulus: bool = False
    """Whether it is a complex number's ``abs``, which also takes packs of them."""


class LeafKind(enum.IntEnum):
    ELEMENT = enum.auto()
    SCALAR = enum.auto()
    POINTER = enum.auto()
    INDEX = enum.auto()


class Leaf(NamedTuple):
    kind: LeafKind
    position: int = -1
    """Among the operands."""
    struct: str = ""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """A value of ``dtype``. Make one with the functions of this module."""

    operation: Function | Leaf
    dtype: DType
    inputs: tuple[Node, ...]


@lru_cache(maxsize=MAX_NODES)
def node(operation: Function | Leaf, dtype: DType, *inputs: Node) -> Node:
    return Node(operation, dtype, inputs)


@lru_cache(maxsize=MAX_NODES)
def element(position: int, dtype: DType) -> Node:
    """Return the current element of the view at ``position`` among the operands."""
    return node(Leaf(LeafKind.ELEMENT, position), dtype)


@lru_cache(maxsize=MAX_NODES)
def scalar(position: int, dtype: DType) -> Node:
    """Return a number from the host, which ``dtype`` can hold."""
    return node(Leaf(LeafKind.SCALAR, position), dtype)


def pointer(position: int, dtype: DType, struct: str = "") -> Node:
    """Return a pointer to a view's start. ``struct`` is a helper's C type for ``dtype``."""
    return node(Leaf(LeafKind.POINTER, position, struct), dtype)


INDEX = node(Leaf(LeafKind.INDEX), canonical("int64"))
"""The element's position in C order."""


def formula(
    value: str,
    dtype: DType,
    /,
    *,
    statements: str = "",
    helpers: tuple[str, ...] = (),
    is_vector: bool = False,
    may_contract: bool = False,
    **inputs: Node,
) -> Node:
    """Return a C expression of named inputs. The options are those of `Function`."""
    function = Function("formula", (*inputs,), value, statements, helpers, is_vector, may_contract)
    return node(function, dtype, *inputs.values())


def converted(x: Node, dtype: DType) -> Node:
    """Return ``x`` converted as ``astype`` does."""
    if x.dtype == dtype:
        return x
    return node(Function("cast", ("x",), cast("x", x.dtype, dtype), may_contract=True), dtype, x)


class Expression(NamedTuple):
    """Elements that are not stored, but computed by the kernel that uses them."""

    node: Node
    operands: tuple[Any, ...]
    """By the leaves' positions: views of ``shape``, numbers, and views to point to."""
    shape: Shape
    stream: Stream

    @staticmethod
    def of(view: View) -> Expression:
        """Return a view's own elements."""
        return Expression(element(0, view.dtype), (view,), view.shape, view.stream)

    @property
    def dtype(self) -> DType:
        return self.node.dtype
