"""What the builders of users' operations share: a call's operands, and the C expression."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._core.compiler import lexer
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
    formula,
    node,
    pointer,
    scalar,
    value_type,
    working_dtype,
)
from pyocl._engines.elementwise import dense, evaluated
from pyocl._runtime import BoundedCache, Stream, stream_for
from pyocl.array._base import (
    Array,
    array_shape,
    as_view,
    check_same_queue,
    default_dtype,
    element_dtype,
    stream_among,
)
from pyocl.array._custom import c_text
from pyocl.array._custom.c_text import Declared, declarations, type_named
from pyocl.array._math import stretched
from pyocl.errors import ArgumentError, BuildError, InvalidValue

_HEADING = '#include "half.cl"\n'
_NUMBERS = (bool, int, float, complex, np.number, np.bool_)
_KEPT_GRAPHS = 64


class Typed(NamedTuple):
    """A formula's graph for the dtypes of some operands."""

    outputs: tuple[Node, ...]
    inputs: tuple[DType, ...]
    common: DType | None
    """What ``T`` stands for."""


class Call(NamedTuple):
    """A formula with its operands."""

    elements: Expression
    """Of the first output."""
    typed: Typed


class UserFormula:
    """C code of declared inputs, in which ``T`` is the common dtype of those so declared.

    The code is an expression if ``result`` is a type, and statements if it declares outputs.
    A ``monoid`` is the expressions ``combine`` and ``neutral``. The helpers of the node then define
    ``user_combine_(a, b)`` and ``user_neutral_()``, whose parameters and results have its dtype.
    """

    def __init__(
        self, builder: str, inputs: str, result: str, expression: str, preamble: str, *monoid: str
    ) -> None:
        self._builder, self._inputs = builder, declarations(builder, "inputs", inputs)
        self._raw = [name for name, each in self._inputs.items() if each.is_raw]
        sizes = [f"{name}_size" for name in self._raw]
        if clashes := self._inputs.keys() & sizes:
            raise InvalidValue(
                f"{builder}: {min(clashes)!r} is a raw input's size; rename that input"
            )
        self._has_statements = c_text.declares_names(result) and not monoid
        if self._has_statements:
            self._outputs = declarations(
                builder, "result", result, [*self._inputs, *sizes, "index"]
            )
        else:
            self._outputs = {"": Declared(type_named(builder, "result", result))}
        self.output_count = len(self._outputs)
        has_common = any(each.dtype is None for each in self._inputs.values())
        if not has_common and any(each.dtype is None for each in self._outputs.values()):
            raise InvalidValue(f"{builder}: the result is T, but no input is; name its type")
        self._texts = {"preamble": preamble, "expression": expression}
        self._texts |= dict(zip(("combine", "neutral"), monoid, strict=False))
        self._code = {r: c_text.checked(builder, r, text) for r, text in self._texts.items()}
        for role, code in self._code.items():
            if role != "preamble" and not code.strip():
                raise InvalidValue(f"{builder}: '{role}' is empty; pass a C expression")
        if self._has_statements:
            self._check_outputs()
        self._uses_index = "index" not in self._inputs and "index" in "".join(self._code.values())
        text = " ".join(expression.split())
        self.__name__ = f"{builder[:-2]}({text[:40]}{'...' * (len(text) > 40)})"
        """What a profile calls it."""
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        try:
            self._signature = inspect.Signature([inspect.Parameter(n, kind) for n in self._inputs])
        except ValueError as error:
            raise InvalidValue(f"{builder}: {error}; rename that input") from None
        self._typed = BoundedCache(_KEPT_GRAPHS)

    def _check_outputs(self) -> None:
        words = lexer.words(f"{self._code['preamble']}\n{self._code['expression']}")
        for name, declared in self._outputs.items():
            if declared.is_raw:
                raise InvalidValue(
                    f"{self._builder}: the output {name!r} cannot be raw, because elements run in "
                    "any order; to store elsewhere, write y[positions] = values, or a kernel"
                )
            if name not in words:
                raise InvalidValue(
                    f"{self._builder}: the code never sets the output {name!r}; write "
                    f'"{name} = ...;", or give only a type as the result of an expression'
                )

    def call(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], out: Array | None = None
    ) -> Call:
        """Check one call's operands. They are broadcast to ``out``, unless ``shape=`` is given."""
        function, shape = self._builder, None
        if "shape" in kwargs and "shape" not in self._inputs:
            kwargs = dict(kwargs)
            shape = None if (given := kwargs.pop("shape")) is None else array_shape(given)
        if kwargs or len(args) != len(self._inputs):
            try:
                args = self._signature.bind(*args, **kwargs).args
            except TypeError as error:
                raise ArgumentError(
                    f"{function}: {error}; the inputs are {self._signature}"
                ) from None
        stream = stream_among(*args, out) or stream_for(None)
        views = {
            name: as_view(function, each, stream)
            for name, each in zip(self._inputs, args, strict=True)
            if not isinstance(each, _NUMBERS)
        }
        if views:
            check_same_queue(function, **views)
        shape = self._shape(views, shape, out)
        operands = [views.get(name, each) for name, each in zip(self._inputs, args, strict=True)]
        kinds = [(each.dtype,) if type(each) is View else type(each) for each in operands]
        key: tuple[Any, ...] = (stream.traits.has_fp64, *kinds)
        typed: Typed = self._typed.get(key) or self._typed.add(key, self._graph(operands, stream))
        for at, name in enumerate(self._inputs):
            if name not in views:
                operands[at] = _number(function, name, operands[at], typed.inputs[at])
            elif name in self._raw:
                operands[at] = _indexable(views[name], typed.inputs[at])
            else:
                operands[at] = views[name].broadcast(shape)
        operands += [views[name].size for name in self._raw]
        return Call(Expression(typed.outputs[0], tuple(operands), shape, stream), typed)

    def _shape(self, views: Mapping[str, View], asked: Shape | None, out: Array | None) -> Shape:
        """Return the shape of the elements, in which raw inputs have no part."""
        function = self._builder
        for name in self._raw:
            if name not in views:
                raise ArgumentError(f"{function}: '{name}' is raw, but is a number; pass an array")
        given = {name: view.shape for name, view in views.items() if name not in self._raw}
        if self._raw and not given and asked is None and out is None:
            raise ArgumentError(
                f"{function}: all arrays are raw, so none says how many elements to compute; "
                "pass shape="
            )
        shapes = {*given.values()} if asked is None else {*given.values(), asked}
        with contextlib.suppress(ValueError):
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
            if asked in (None, shape):
                return stretched(shape, out) if asked is None else shape
        listed = ", ".join(f"'{name}' {each}" for name, each in given.items())
        goal = "together" if asked is None else f"to shape={asked}"
        raise InvalidValue(f"{function}: the shapes do not broadcast {goal}: {listed}")

    @contextlib.contextmanager
    def locating_errors(self, call: Call) -> Iterator[None]:
        """Have a failed build of a kernel for ``call`` point into the user's own text."""
        try:
            yield
        except BuildError:
            includes = {role: f'#include "{role}"' for role in self._texts}
            source = _HEADING + self._program(call.typed.common, includes)
            headers = {role: f"{text}\n" for role, text in self._texts.items()}
            try:
                Program.compile(
                    source,
                    "-w",
                    headers=headers,
                    include_dirs=[SHARED_FILES],
                    context=call.elements.stream.queue.context,
                )
            except BuildError as error:
                raise error from None
            raise

    def _graph(self, operands: Sequence[Any], stream: Stream) -> Typed:
        function, declared = self._builder, self._inputs.values()
        given = [each.dtype if type(each) is View else each for each in operands]
        for name, kind in zip(self._inputs, given, strict=True):
            if isinstance(kind, np.dtype) and kind.kind == "V":
                raise ArgumentError(f"{function}: '{name}' holds structs; pass numbers")
        generic = [kind for kind, each in zip(given, declared, strict=True) if each.dtype is None]
        common = default_dtype(canonical(np.result_type(*generic)), stream) if generic else None
        dtypes = tuple(element_dtype(_resolved(each, common), stream) for each in declared)
        inputs = []
        for at, (name, kind, dtype) in enumerate(zip(self._inputs, given, dtypes, strict=True)):
            _check_fits(function, name, kind, dtype)
            if name in self._raw:
                inputs.append(pointer(at, working_dtype(dtype)))
            elif isinstance(kind, np.dtype):
                inputs.append(converted(element(at, kind), dtype))
            else:
                inputs.append(scalar(at, dtype))
        inputs += [scalar(len(dtypes) + at, INDEX.dtype) for at in range(len(self._raw))]
        inputs += [INDEX] * self._uses_index
        names = tuple(f"x{at}_" for at in range(len(inputs)))
        call = f"user_expression_({', '.join(names)})"
        helpers = (c_text.isolated(self._program(common, self._code)),)
        user = Function(self.__name__, names, call, helpers=helpers, may_contract=True)
        results = [element_dtype(_resolved(d, common), stream) for d in self._outputs.values()]
        if not self._has_statements:
            return Typed((node(user, results[0], *inputs),), dtypes, common)
        struct = node(user._replace(struct="user_outputs_"), np.dtype("V"), *inputs)
        fields = (
            formula(f"outputs_.field{at}_", dtype, may_contract=True, outputs_=struct)
            for at, dtype in enumerate(results)
        )
        return Typed(tuple(fields), dtypes, common)

    def _program(self, common: DType | None, code: Mapping[str, str]) -> str:
        """Return the preamble, and a function around each piece of code."""
        inputs = []
        for name, each in self._inputs.items():
            c_type = value_type(_resolved(each, common))
            inputs.append((f"global const {c_type} *" if each.is_raw else c_type, name))
        inputs += [("const long", f"{name}_size") for name in self._raw]
        inputs += [("long", "index")] * self._uses_index
        outputs = {name: _resolved(each, common) for name, each in self._outputs.items()}
        lines = [] if common is None else [f"typedef {value_type(common)} T;"]
        lines.append(code["preamble"])
        if self._has_statements:
            return "\n".join([*lines, _statements(inputs, code["expression"], outputs)])
        (result,) = outputs.values()
        lines.append(_function("expression", inputs, code["expression"], result))
        if "combine" in code:
            pair = [(value_type(result), name) for name in "ab"]
            lines.append(_function("combine", pair, code["combine"], result))
            lines.append(_function("neutral", [], code["neutral"], result))
        return "\n".join(lines)


def _check_fits(function: str, name: str, given: Any, dtype: DType) -> None:
    """Raise unless an array's dtype, or a number, converts to the declared ``dtype``."""
    is_array = isinstance(given, np.dtype)
    source = given if is_array else np.result_type(dtype, type(given)(0))
    is_integer = isinstance(given, np.integer) and dtype.kind in "iu"
    if not (is_integer or np.can_cast(source, dtype, "same_kind")):
        what = given if is_array else f"a {type(given).__name__}"
        fix = f'{name}.astype("{dtype}")' if is_array else f"a value of {dtype}"
        raise ArgumentError(
            f"{function}: '{name}' is declared as {dtype}, but is {what}; pass {fix}"
        )


def _indexable(view: View, dtype: DType) -> View:
    """Return the elements in C order, as the code sees those of ``dtype``."""
    if dtype.kind == "b":
        return evaluated(Expression.of(view))  # which makes each 0 or 1
    return dense(view if view.dtype == dtype else dense(view, dtype), working_dtype(dtype))


def _head(role: str, inputs: Sequence[tuple[str, str]], returned: str) -> str:
    parameters = ", ".join(f"{c_type} {name}" for c_type, name in inputs) or "void"
    return f"static inline __attribute__((always_inline)) {returned} user_{role}_({parameters})"


def _variable_type(dtype: DType) -> str:
    return "bool" if dtype.kind == "b" else value_type(dtype)


def _statements(inputs: Sequence[tuple[str, str]], code: str, outputs: Mapping[str, DType]) -> str:
    """Return a function that runs ``code``, and returns the outputs in a struct."""
    fields = "".join(f"{value_type(t)} field{at}_; " for at, t in enumerate(outputs.values()))
    variables = "".join(f"{_variable_type(t)} {name} = 0; " for name, t in outputs.items())
    values = ", ".join(cast(name, working_dtype(t), t) for name, t in outputs.items())
    # In the variables' own scope, so that declaring one again is an error and cannot hide it.
    return (
        f"typedef struct {{ {fields}}} user_outputs_;\n"
        f"{_head('expression', inputs, 'user_outputs_')}\n{{ {variables}\n{code}\n"
        f"; const user_outputs_ outputs_ = {{{values}}}; return outputs_; }}"
    )


def _function(role: str, inputs: Sequence[tuple[str, str]], code: str, result: DType) -> str:
    declared = _variable_type(result)
    if result.kind == "c":
        # C would copy a real value into both parts.
        value = f"vec_step((\n{code}\n)) == 1 ? ({declared})(value_.x, 0) : value_"
    else:
        value = cast("value_", working_dtype(result), result)
    head = _head(role, inputs, value_type(result))
    return f"{head}\n{{ const {declared} value_ = (\n{code}\n); return {value}; }}"


def _resolved(declared: Declared, common: DType | None) -> DType:
    dtype = common if declared.dtype is None else declared.dtype
    assert dtype is not None
    return dtype


def _number(function: str, name: str, value: Any, dtype: DType) -> Any:
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise OverflowError(f"{function}: '{name}' is {value}, which is out of bounds for {dtype}")
    return value
