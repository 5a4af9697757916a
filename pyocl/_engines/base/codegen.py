"""Writes the OpenCL C of an expression graph. Each engine puts its own loop around that::

graph = graph_of(expression.node)
source = graph.helpers + graph.function("value_") + graph.function("pack_", lanes=8)

KERNEL void example(VIEW(x), VIEW(y) <graph.parameters>)
{ ... value_(index, START(float, x)[index], START(float, y)[index] <graph.arguments>) ... }

launch(*[operands[at] for at in graph.arrays], *graph.values(operands), ...)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base.arithmetic import (
    BOOL,
    pack_cast,
    pack_type,
    rounded_to_half,
    value_type,
    working_dtype,
    zero_or_one,
)
from pyocl._engines.base.expression import Function, Leaf, LeafKind, Node
from pyocl._engines.base.scripts import Scalar
from pyocl._engines.base.sizes import MAX_LANES

# A product and a sum that shared one rounding would differ from NumPy, and from separate kernels.
_NO_CONTRACTION = "#pragma OPENCL FP_CONTRACT OFF"
SHORT_GRAPH = 12
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def stored_dtype(dtype: DType) -> DType:
    """Return the dtype to load an element as. Few devices can load a ``half`` as such."""
    return np.dtype("u2") if dtype.char == "e" else dtype


def stored_type(dtype: DType) -> str:
    """Return the C type of an element in memory."""
    return c_name(stored_dtype(dtype))


def scalar_packer(dtype: DType) -> Callable[[Any], Any]:
    """Return what turns a number into the launch's value for a scalar of ``dtype``."""
    if dtype.kind == "c":
        return lambda value: dtype.type(value).tobytes()
    if dtype.char == "e":
        return lambda value: float(np.float16(value))
    if dtype.char == "f":
        # A launch refuses a float that overflows, where NumPy warns and takes infinity.
        return lambda value: value if -1e38 < float(value) < 1e38 else np.float32(value)
    return {"b": bool, "f": float}.get(dtype.kind, int)


class Graph:
    """The nodes that some outputs need, with those that they share once. See `graph_of`."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs = outputs
        self._nodes = _inputs_first(outputs)
        functions = [n.operation for n in self._nodes if isinstance(n.operation, Function)]
        self.is_lengthy = len(functions) > SHORT_GRAPH or any(x.is_lengthy for x in functions)
        """Whether copies of the code take long to build, and run no faster than a loop."""
        self.calls_math = any(x.is_lengthy or "sqrt" in x.value or x.is_modulus for x in functions)
        """Whether a compiler that makes vectors of a loop's steps would fail to."""
        found = {n.operation: n.dtype for n in self._nodes if isinstance(n.operation, Leaf)}
        leaves = sorted(found.items())
        self.arrays = {x.position: dtype for x, dtype in leaves if x.kind is LeafKind.ELEMENT}
        """The dtype of each view whose elements are read, by its position. There may be none."""
        self.pointers = [x.position for x, _ in leaves if x.kind is LeafKind.POINTER]
        self.uses_index = any(x.kind is LeafKind.INDEX for x in found)
        self.scalars = {x.position: dtype for x, dtype in leaves if x.kind is LeafKind.SCALAR}
        self.scalar_bytes = sum(max(dtype.itemsize, 4) for dtype in self.scalars.values())
        self._packers = [(at, scalar_packer(dtype)) for at, dtype in self.scalars.items()]

        declared = [f", {value_type(dtype)} in{at}_" for at, dtype in self.scalars.items()]
        self.parameters = "".join(declared + [f", CONST_VIEW(in{at})" for at in self.pointers])
        """Declares the scalars and pointers, with a comma before each."""
        passed = [f", in{at}_" for at in self.scalars]
        self.arguments = "".join(passed + [f", PASS_VIEW(in{at})" for at in self.pointers])
        """Passes those on."""

        # Other nodes are the same for all elements, and stay scalars in the function for a pack.
        self._varying: set[Node] = set()
        for each in self._nodes:
            is_element = _is_leaf(each, LeafKind.ELEMENT) or _is_leaf(each, LeafKind.INDEX)
            if is_element or not self._varying.isdisjoint(each.inputs):
                self._varying.add(each)
        self._is_all_packs = all(map(self._takes_packs, (*self._varying, *outputs)))
        dtype, *others = {each.dtype for each in (*self._varying, *outputs)}
        self.is_vector = self._is_all_packs and not others and dtype.char not in "eFD"
        """Whether every node is vector code, and of one real dtype."""

        helpers = [text for function in functions for text in function.helpers]
        code = "".join(helpers + [function.value + function.statements for function in functions])
        has_half = any(n.dtype.char == "e" for n in self._nodes) or "_half_" in code
        heading = ['#include "half.cl"'] * has_half
        heading += [_NO_CONTRACTION] * (not all(function.may_contract for function in functions))
        # After the pragma, which must hold for its functions too.
        heading += ["#include <pyocl/complex.h>"] * ("pyocl_c" in code)
        self.helpers = "".join(f"{text}\n" for text in dict.fromkeys(heading + helpers))
        """What must come before the functions, once."""

    def has_packs(self, lanes: int) -> bool:
        """Whether `function` can take packs. Among real numbers, some nodes may go lane by lane."""
        kinds = {each.dtype.kind for each in (*self._varying, *self.outputs)}
        if self._is_all_packs:
            return "c" not in kinds or 2 * lanes <= MAX_LANES
        return kinds.isdisjoint("cV") and not self.uses_index

    def has_packed_moduli(self) -> bool:
        """Whether `function` can take packs of up to 8 because complex ones only end in moduli.

        Those need ``PYOCL_PACKED_MODULUS_`` to be defined before the `helpers`.
        """
        varying = self._varying
        near = {x for x in varying if any(each.dtype.kind in "cV" for each in (x, *x.inputs))}
        moduli = set(filter(_is_modulus, near))
        is_plain = not self.uses_index and varying.issuperset(self.outputs)
        return is_plain and bool(moduli) and all(map(self._takes_packs, near - moduli))

    def _takes_packs(self, x: Node) -> bool:
        if x not in self._varying:
            # OpenCL repeats a real number to fill a vector, but not a complex one.
            return x.dtype.kind not in "cV"
        if isinstance(x.operation, Leaf):
            return x.operation.kind is LeafKind.ELEMENT and x.dtype.kind != "V"
        if x.operation.name == "cast":
            return pack_cast("x", x.inputs[0].dtype, x.dtype, 2) is not None
        pointers = {each for each in x.inputs if _is_leaf(each, LeafKind.POINTER)}
        inputs_fit = all(
            each.dtype == x.dtype if each in self._varying else self._takes_packs(each)
            for each in {*x.inputs} - pointers
        )
        return x.operation.is_vector and x.dtype.char != "e" and inputs_fit

    def values(self, operands: Sequence[Any]) -> list[Any]:
        """Return a launch's arguments for `parameters`."""
        numbers = [(operands[at], pack) for at, pack in self._packers]
        values = [each if type(each) is Scalar else pack(each) for each, pack in numbers]
        return values + [operands[at] for at in self.pointers]

    def function(self, name: str, lanes: int = 1) -> str:
        """Return a C function for one element or, if it `has_packs`, for a pack of ``lanes``.

        It takes the index, each of `arrays` as its `stored_type`, `parameters`, and a pointer for
        each output after the first, which it returns. Outputs have their `value_type`.
        """
        names = {each: f"v{at}_" for at, each in enumerate(self._nodes)}
        first, *others = self.outputs
        stored = {at: stored_dtype(t) for at, t in self.arrays.items()}
        parameters = "".join(f", {pack_type(t, lanes)} in{at}_" for at, t in stored.items())
        parameters += self.parameters
        parameters += "".join(
            f", {pack_type(each.dtype, lanes)} *out{at}_" for at, each in enumerate(others)
        )
        return "\n".join(
            [
                f"INLINE {pack_type(first.dtype, lanes)} {name}(long index_{parameters})\n{{",
                *(self._statement(each, names, lanes) for each in self._nodes),
                *(f"*out{at}_ = {names[each]};" for at, each in enumerate(others)),
                f"return {names[first]};\n}}\n",
            ]
        )

    def _statement(self, x: Node, names: dict[Node, str], lanes: int) -> str:
        """Return the C that sets a node's variable."""
        operation, name = x.operation, names[x]
        lanes = lanes if x in self._varying else 1
        if isinstance(operation, Leaf):
            return _leaf_statement(operation, x.dtype, name, lanes)
        inputs = [names[each] for each in x.inputs]
        if lanes == 1:
            return _scalar_statement(x, operation, name, inputs)
        is_lengthy = operation.is_lengthy and x.dtype.char != "e"
        if self._takes_packs(x) or is_lengthy or _is_modulus(x):
            cast = operation.name == "cast" and pack_cast("x", x.inputs[0].dtype, x.dtype, lanes)
            return _assignment(x, operation, name, inputs, lanes, cast or operation.value)
        if value := _masked(x, operation, lanes):
            return _assignment(x, operation, name, inputs, lanes, value)
        lines = [f"{pack_type(x.dtype, lanes)} {name}; {{ {value_type(x.dtype)} lanes_[{lanes}];"]
        for each in dict.fromkeys(each for each in x.inputs if each in self._varying):
            parts = ", ".join(f"{names[each]}.s{lane:x}" for lane in range(lanes))
            lines.append(f"{value_type(each.dtype)} {names[each]}lanes_[] = {{{parts}}};")
        inputs = [names[each] + "lanes_[lane_]" * (each in self._varying) for each in x.inputs]
        lines.append(f"#pragma unroll\nfor (int lane_ = 0; lane_ < {lanes}; lane_++) {{")
        lines.append(f"{_scalar_statement(x, operation, 'one_', inputs)} lanes_[lane_] = one_; }}")
        parts = ", ".join(f"lanes_[{lane}]" for lane in range(lanes))
        return "\n".join([*lines, f"{name} = ({pack_type(x.dtype, lanes)})({parts}); }}"])


@lru_cache(maxsize=4096)
def graph_of(*outputs: Node) -> Graph:
    return Graph(outputs)


def _is_leaf(node: Node, kind: LeafKind) -> bool:
    return isinstance(node.operation, Leaf) and node.operation.kind is kind


def _is_modulus(node: Node) -> bool:
    return isinstance(node.operation, Function) and node.operation.is_modulus


def _inputs_first(outputs: Sequence[Node]) -> list[Node]:
    """Sort without recursion, since a Python loop can make a chain of any length."""
    done: dict[Node, None] = {}
    stack = list(reversed(outputs))
    while stack:
        if waiting := [each for each in stack[-1].inputs if each not in done]:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return list(done)


def _masked(x: Node, function: Function, lanes: int) -> str | None:
    """Return the value of a comparison or a choice for packs, where C gives or needs a mask."""
    words, dtypes = function.value.split(), [each.dtype for each in x.inputs]
    if function.statements or words[::2] != [*function.parameters]:
        return None
    if len(words) == 3 and words[1] in _COMPARISONS and x.dtype == BOOL and len({*dtypes}) == 1:
        left, right = (f"({pack_type(dtypes[0], lanes)})({word})" for word in words[::2])
        return f"as_uchar{lanes}(convert_char{lanes}({left} {words[1]} {right})) & (uchar)1"
    if words[1::2] == ["?", ":"] and dtypes == [BOOL, x.dtype, x.dtype]:
        mask = pack_type(np.dtype(f"i{working_dtype(x.dtype).itemsize}"), lanes)
        return f"convert_{mask}((uchar{lanes})({words[0]})) != ({mask})0 {' '.join(words[1:])}"
    return None


def _scalar_statement(x: Node, function: Function, name: str, inputs: Sequence[str]) -> str:
    if function.needs_vectors and x.dtype.char != "e":
        lanes = 16 // x.dtype.itemsize
        vector = _assignment(x, function, "vector_", inputs, lanes, function.value)
        return f"{value_type(x.dtype)} {name}; {{ {vector} {name} = vector_.s0; }}"
    is_rounded = x.dtype.char == "e" and function.name != "cast"
    value = rounded_to_half(f"({function.value})") if is_rounded else function.value
    return _assignment(x, function, name, inputs, 1, value)


def _assignment(
    x: Node, function: Function, name: str, inputs: Sequence[str], lanes: int, value: str
) -> str:
    """Return the C that declares ``name`` with ``lanes`` elements, and sets it to ``value``."""
    c_type, declarations = function.struct or pack_type(x.dtype, lanes), ""
    for parameter, each, given in zip(function.parameters, x.inputs, inputs, strict=True):
        # This makes vectors of scalars too. Few built-in functions take the two together.
        is_alike = each.dtype == x.dtype and not _is_leaf(each, LeafKind.POINTER)
        declarations += f"{c_type if is_alike else f'__typeof__({given})'} {parameter} = {given}; "
    return f"{c_type} {name}; {{ {declarations}{function.statements} {name} = ({value}); }}"


def _leaf_statement(leaf: Leaf, dtype: DType, name: str, lanes: int) -> str:
    if leaf.kind is LeafKind.POINTER:
        target = leaf.struct or c_name(dtype)
        return f"global {target} *{name} = START({target}, in{leaf.position});"
    c_type = pack_type(dtype, lanes)
    value = "index_" if leaf.kind is LeafKind.INDEX else f"in{leaf.position}_"
    if leaf.kind is LeafKind.ELEMENT and dtype.char == "e":
        value = f"vload_half{lanes if lanes > 1 else ''}(0, (const half *)&{value})"
    elif leaf.kind is LeafKind.ELEMENT and dtype.kind == "b":
        value = zero_or_one(value, c_type)
    return f"{c_type} {name} = {value};"
