"""What the builders of users' operations share: a call's operands, and the C expression."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyocl._core.kernels import Program
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    INDEX,
    SHARED_FILES,
    Expression,
    Function,
    Node,
    Shape,
    View,
    cast,
    converted,
    element,
    node,
    scalar,
    value_type,
    working_dtype,
)
from pyocl._runtime import Stream, stream_for
from pyocl.array._base import (
    Traced,
    as_view,
    check_same_queue,
    default_dtype,
    element_dtype,
    stream_among,
)
from pyocl.array._custom import c_text
from pyocl.array._custom.c_text import declarations, type_named
from pyocl.errors import ArgumentError, BuildError, InvalidValue

_HEADING = '#include "half.cl"\n'
_NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class UserFormula:
    """A C expression of declared inputs, in which ``T`` is the common dtype of those so declared.

    A ``monoid`` is the expressions ``combine`` and ``neutral``. The helpers of the node then define
    ``user_combine_(a, b)`` and ``user_neutral_()``, whose parameters and results have its dtype.
    """

    def __init__(
        self, builder: str, inputs: str, result: str, expression: str, preamble: str, *monoid: str
    ) -> None:
        self._builder, self._inputs = builder, declarations(builder, inputs)
        self._result = type_named(builder, "result", result)
        if self._result is None and all(each is not None for each in self._inputs.values()):
            raise InvalidValue(f"{builder}: the result is T, but no input is; name its type")
        self._texts = {"preamble": preamble, "expression": expression}
        self._texts |= dict(zip(("combine", "neutral"), monoid, strict=False))
        self._code = {r: c_text.checked(builder, r, text) for r, text in self._texts.items()}
        for role, code in self._code.items():
            if role != "preamble" and not code.strip():
                raise InvalidValue(f"{builder}: '{role}' is empty; pass a C expression")
        text = " ".join(expression.split())
        self.__name__ = f"{builder[:-2]}({text[:40]}{'...' * (len(text) > 40)})"
        """What a profile calls it."""
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        try:
            self._signature = inspect.Signature([inspect.Parameter(n, kind) for n in self._inputs])
        except ValueError as error:
            raise InvalidValue(f"{builder}: {error}; rename that input") from None
        self._nodes: dict[tuple[Any, ...], tuple[Node, list[DType]]] = {}
        self._common: dict[Node, DType | None] = {}

    def expression(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], home: Stream | None = None
    ) -> Expression:
        """Return the elements for one call's operands.

        They are on the stream of the arrays among the operands, or else on ``home``.
        """
        function = self._builder
        if kwargs or len(args) != len(self._inputs):
            try:
                args = self._signature.bind(*args, **kwargs).args
            except TypeError as error:
                raise ArgumentError(
                    f"{function}: {error}; the inputs are {self._signature}"
                ) from None
        if any(isinstance(each, Traced) for each in args):
            raise ArgumentError(
                f"{function} cannot be fused, because its C code needs a program of its own; "
                "call it outside the fused function"
            )
        stream, shape, operands = _broadcast_operands(
            function, dict(zip(self._inputs, args, strict=True)), home
        )
        kinds = [(each.dtype,) if type(each) is View else type(each) for each in operands]
        key = (stream.traits.has_fp64, *kinds)
        if key not in self._nodes:
            self._nodes[key] = self._node(function, operands, stream)
        value, dtypes = self._nodes[key]
        for at, name in enumerate(self._inputs):
            if type(operands[at]) is not View:
                operands[at] = _number(function, name, operands[at], dtypes[at])
        return Expression(value, tuple(operands), shape, stream)

    @contextlib.contextmanager
    def blamed(self, elements: Expression) -> Iterator[None]:
        """Have a failed build of a kernel for ``elements`` point into the user's own text."""
        try:
            yield
        except BuildError:
            includes = {role: f'#include "{role}"' for role in self._texts}
            source = _HEADING + self._program(self._common[elements.node], includes)
            headers = {role: f"{text}\n" for role, text in self._texts.items()}
            try:
                Program.compile(
                    source,
                    "-w",
                    headers=headers,
                    include_dirs=[SHARED_FILES],
                    context=elements.stream.queue.context,
                )
            except BuildError as error:
                raise error from None
            raise

    def _node(
        self, function: str, operands: Sequence[Any], stream: Stream
    ) -> tuple[Node, list[DType]]:
        given = [each.dtype if type(each) is View else each for each in operands]
        for name, kind in zip(self._inputs, given, strict=True):
            if isinstance(kind, np.dtype) and kind.kind == "V":
                raise ArgumentError(f"{function}: '{name}' holds structs; pass numbers")
        generic = [k for k, d in zip(given, self._inputs.values(), strict=True) if d is None]
        common = default_dtype(canonical(np.result_type(*generic)), stream) if generic else None
        dtypes = [element_dtype(_resolved(d, common), stream) for d in self._inputs.values()]
        inputs = []
        for at, (name, kind, dtype) in enumerate(zip(self._inputs, given, dtypes, strict=True)):
            is_array = isinstance(kind, np.dtype)
            number_type: Any = type(kind)
            source = kind if is_array else np.result_type(dtype, number_type(0))
            if not np.can_cast(source, dtype, "same_kind"):
                what = kind if is_array else f"a {type(kind).__name__}"
                fix = f'{name}.astype("{dtype}")' if is_array else f"a value of {dtype}"
                if is_array or not (isinstance(kind, np.integer) and dtype.kind in "iu"):
                    raise ArgumentError(
                        f"{function}: '{name}' is declared as {dtype}, but is {what}; pass {fix}"
                    )
            inputs.append(converted(element(at, source), dtype) if is_array else scalar(at, dtype))
        inputs += [INDEX] * self._uses_index()
        names = tuple(f"x{at}_" for at in range(len(inputs)))
        call = f"user_expression_({', '.join(names)})"
        helpers = (c_text.isolated(self._program(common, self._code)),)
        user = Function(self.__name__, names, call, helpers=helpers, may_contract=True)
        value = node(user, element_dtype(_resolved(self._result, common), stream), *inputs)
        self._common[value] = common
        return value, dtypes

    def _uses_index(self) -> bool:
        return "index" not in self._inputs and any("index" in c for c in self._code.values())

    def _program(self, common: DType | None, code: Mapping[str, str]) -> str:
        """Return the preamble, and a function around each expression."""
        result = _resolved(self._result, common)
        inputs = [(value_type(_resolved(d, common)), n) for n, d in self._inputs.items()]
        inputs += [("long", "index")] * self._uses_index()
        lines = [] if common is None else [f"typedef {value_type(common)} T;"]
        lines += [code["preamble"], _function("expression", inputs, code["expression"], result)]
        if "combine" in code:
            pair = [(value_type(result), name) for name in "ab"]
            lines.append(_function("combine", pair, code["combine"], result))
            lines.append(_function("neutral", [], code["neutral"], result))
        return "\n".join(lines)


def _broadcast_operands(
    function: str, given: Mapping[str, Any], home: Stream | None
) -> tuple[Stream, Shape, list[Any]]:
    """Return the stream and shape of some operands, and each as a number or such a view."""
    stream = stream_among(*given.values()) or home or stream_for(None)
    views = {
        name: as_view(function, each, stream)
        for name, each in given.items()
        if not isinstance(each, _NUMBERS)
    }
    if views:
        check_same_queue(function, **views)
    shapes = {view.shape for view in views.values()}
    try:
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(f"'{name}' {view.shape}" for name, view in views.items())
        raise InvalidValue(f"{function}: the shapes do not broadcast together: {listed}") from None
    return stream, shape, [views[n].broadcast(shape) if n in views else given[n] for n in given]


def _function(role: str, inputs: Sequence[tuple[str, str]], code: str, result: DType) -> str:
    parameters = ", ".join(f"{c_type} {name}" for c_type, name in inputs) or "void"
    declared = "bool" if result.kind == "b" else value_type(result)
    if result.kind == "c":
        # C would copy a real value into both parts.
        value = f"vec_step((\n{code}\n)) == 1 ? ({declared})(value_.x, 0) : value_"
    else:
        value = cast("value_", working_dtype(result), result)
    return (
        f"static inline __attribute__((always_inline)) {value_type(result)} user_{role}_"
        f"({parameters})\n{{ const {declared} value_ = (\n{code}\n); return {value}; }}"
    )


def _resolved(declared: DType | None, common: DType | None) -> DType:
    dtype = common if declared is None else declared
    assert dtype is not None
    return dtype


def _number(function: str, name: str, value: Any, dtype: DType) -> Any:
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise OverflowError(f"{function}: '{name}' is {value}, which is out of bounds for {dtype}")
    return value
