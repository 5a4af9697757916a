"""An elementwise operation: NumPy's promotion, the node that follows from it, and the launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from string import Template
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    Function,
    Node,
    Shape,
    View,
    constants,
    converted,
    element,
    linked,
    new_plan_key,
    node,
    scalar,
)
from pyocl._engines.elementwise import Plan, kernel_storing
from pyocl._runtime import Stream, Traits, stream_for
from pyocl.array._base import (
    Array,
    Traced,
    array_of,
    as_view,
    check_same_queue,
    checked_out,
    default_dtype,
    element_dtype,
    stream_among,
    view_of,
)
from pyocl.errors import ArgumentError, InvalidValue

Operand: TypeAlias = Array | ArrayLike
Kind: TypeAlias = DType | type
"""What promotion knows of an operand: its dtype, or the type of a Python number, which is weak."""
Promotion = Callable[[tuple[Kind, ...], DType | None], Sequence[DType]]
"""From the operands' kinds and any ``dtype=``, the dtypes of the inputs and then of the result."""

_NAMES = "abcde"
_PYTHON_NUMBERS = frozenset({int, float, complex})


class Vector(str):
    """C code that means the same for OpenCL vectors."""

    __slots__ = ()


class Lengthy(Vector):
    """Vector code that calls one of the driver's long functions.

    A CPU that makes vectors from work-items runs it as fast on scalars, and builds it far sooner.
    """

    __slots__ = ()


class Resolution(NamedTuple):
    """An operation for given kinds of operands."""

    function: Function
    inputs: tuple[DType, ...]
    """What the operands are converted to."""
    result: DType

    def node(self, operands: Sequence[Node]) -> Node:
        return node(self.function, self.result, *map(converted, operands, self.inputs))

    def number(self, at: int, value: Any) -> Any:
        """Return a host number as the Python number that input ``at`` is."""
        dtype = self.inputs[at]
        lowest, highest = exact_range(dtype)
        if type(value) in (float, int) and lowest <= value <= highest:
            return value
        try:
            return dtype.type(value).item()
        except OverflowError:
            shown = value if abs(value) < 1e30 else f"an integer of {value.bit_length()} bits"
            raise OverflowError(
                f"{self.function.name}: {shown} is out of range for {dtype}; "
                "convert the array to a wider dtype with astype()"
            ) from None


class _Call(NamedTuple):
    """What follows from the dtypes and layouts of an operation's operands."""

    resolution: Resolution
    value: Node
    shape: Shape
    numbers: list[int]
    """The positions of the operands that are host numbers."""
    enqueue: Plan | None
    """For a result in a new array."""
    result_key: object
    """The `plan_key` of that array, which saves the next operation from finding it."""


@cache
def exact_range(dtype: DType) -> tuple[int, int]:
    """Return the limits of an integer dtype, or of the numbers that a kernel takes as they are."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 0) if dtype.kind == "b" else (-(1 << 53), 1 << 53)


def is_number(value: object) -> bool:
    """Whether ``value`` is one number on the host, which a kernel takes as an argument."""
    if isinstance(value, (int, float, complex)):
        return True
    if isinstance(value, np.generic) or (type(value) is np.ndarray and not value.ndim):
        return value.dtype.kind in "biufc"
    return False


def kind_of(value: Any) -> Kind:
    """Return the kind of an array or a number."""
    if type(value) in _PYTHON_NUMBERS:
        return type(value)
    return canonical(value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype)


def common_dtype(*kinds: Kind) -> DType:
    """Return the dtype that operands of these kinds are promoted to."""
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def promotion_of(ufunc: np.ufunc) -> Promotion:
    """Return the rule by which NumPy picks one of the ufunc's loops."""

    def promote(kinds: tuple[Kind, ...], dtype: DType | None) -> Sequence[DType]:
        resolve: Any = ufunc.resolve_dtypes
        options = {} if dtype is None else {"signature": (*[None] * len(kinds), dtype)}
        dtypes: Sequence[DType] = resolve((*kinds, None), **options)
        return dtypes

    return promote


class Operation:
    """``code`` maps the first input's kinds to C: ``biufc``, and ``e`` if float16 needs its own.

    The code sees the inputs as ``$a``, ``$b``... and can use the functions, as ``F(name)``, and the
    macros, as ``$NAME``, of `scalar_math`.
    """

    def __init__(self, name: str, promotion: np.ufunc | Promotion, **code: str) -> None:
        self.__name__ = name
        self._promote = promotion_of(promotion) if isinstance(promotion, np.ufunc) else promotion
        self._code = {kind: text for kinds, text in code.items() for kind in kinds}
        self._resolutions: dict[object, Resolution] = {}

    def __repr__(self) -> str:
        return f"<pyocl.array.{self.__name__}>"

    def _resolve(
        self, kinds: Sequence[Kind], stream: Stream, dtype: DType | None = None
    ) -> Resolution:
        """Return the dtypes and the code for operands of these kinds, on the stream's device."""
        # NumPy would find float64 equal to `float` and to None, but their hashes differ.
        key = (*kinds, dtype, stream.traits.for_math)
        resolution = self._resolutions.get(key)
        if resolution is None:
            resolution = self._resolutions[key] = self._resolved(tuple(kinds), stream, dtype)
        return resolution

    def _resolved(self, kinds: tuple[Kind, ...], stream: Stream, dtype: DType | None) -> Resolution:
        try:
            promoted = self._promote(kinds, dtype)
        except ArgumentError:
            raise
        except TypeError as error:
            raise self._refusal(kinds, dtype) from error
        if any(each.char not in "?bBhHiIlLqQefdFD" for each in promoted):
            raise self._refusal(kinds, dtype)
        *inputs, result = (default_dtype(canonical(each), stream) for each in promoted)
        code = self._code_for(inputs, stream.traits)
        if code is None:
            raise self._refusal(kinds, dtype)
        names = _NAMES[: len(inputs)]
        spelt = Template(code).substitute(constants(inputs[0]), **{name: name for name in names})
        value, helpers = linked(spelt, inputs[0])
        is_lengthy, loops = isinstance(code, Lengthy), stream.traits.vectorises_loops
        is_vector = isinstance(code, Vector) and not (
            is_lengthy and stream.traits.is_cpu and not loops
        )
        function = Function(self.__name__, (*names,), value, helpers=helpers, is_vector=is_vector)
        function = function._replace(is_lengthy=is_lengthy, needs_vectors=is_lengthy and loops)
        return Resolution(function, tuple(inputs), result)

    def _code_for(self, inputs: Sequence[DType], traits: Traits) -> str | None:
        first = inputs[0]
        return self._code.get("e" if first.char == "e" and "e" in self._code else first.kind)

    def _refusal(self, kinds: tuple[Kind, ...], dtype: DType | None) -> ArgumentError:
        given = " and ".join(
            f"a Python {kind.__name__}" if isinstance(kind, type) else str(kind) for kind in kinds
        )
        wanted = "" if dtype is None else f" with dtype={dtype}"
        are_bools = all(isinstance(kind, np.dtype) and kind.kind == "b" for kind in kinds)
        advice = "use ~, &, | or ^, or " * are_bools + "convert with astype()"
        for kind in kinds:
            if isinstance(kind, np.dtype) and kind.names:
                advice = f"take a field, such as x[{kind.names[0]!r}]"
        return ArgumentError(f"{self.__name__} is not defined for {given}{wanted}; {advice}")

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        """Enqueue the operation on arrays, host data and numbers, or record it if one is traced."""
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        stream, values = None, []
        key: tuple[object, ...] = (self, out is None)
        for x in operands:
            if isinstance(x, Array):
                x = view_of(x)
            elif isinstance(x, Traced):
                return self._recorded(x, operands, out, dtype)
            elif type(x) in _PYTHON_NUMBERS or is_number(x):
                values.append(x)
                key += (kind_of(x),)
                continue
            else:
                x = as_view(self.__name__, x, stream_among(*operands, out))
            stream = x.stream
            values.append(x)
            key += (x.key or x.plan_key(),)
        stream = stream or stream_among(out) or stream_for(None)
        if dtype is not None:
            dtype = element_dtype(dtype, stream)
            key += ("dtype", dtype)
        call = stream.plans.get(key) or stream.plans.add(
            key, self._planned(values, stream, dtype, out is None)
        )

        resolution, value, shape, numbers, enqueue, result_key = call
        for at in numbers:
            values[at] = resolution.number(at, values[at])
        if enqueue:
            target = View.empty(stream, value.dtype, shape)
            target.key = result_key
            values.append(target)
            enqueue(values)
            return array_of(target)
        target = checked_out(self.__name__, out, stretched(shape, out), value.dtype, stream)
        kernel_storing(value, len(values), target.dtype, self.__name__)(*values, target)
        result: Array = out
        return result

    def _planned(
        self, values: list[Any], stream: Stream, dtype: DType | None, is_new: bool
    ) -> _Call:
        views = {f"x{at + 1}": view for at, view in enumerate(values) if type(view) is View}
        if any(view.stream is not stream for view in views.values()):
            check_same_queue(self.__name__, **views)
        resolution = self._resolve([kind_of(value) for value in values], stream, dtype)
        shape = broadcast_shape(self.__name__, [view.shape for view in views.values()])
        numbers = [at for at, value in enumerate(values) if type(value) is not View]
        value = resolution.node(
            [
                scalar(at, resolution.inputs[at]) if at in numbers else element(at, each.dtype)
                for at, each in enumerate(values)
            ]
        )
        kernel = kernel_storing(value, len(values), value.dtype, self.__name__)
        enqueue = kernel.plan(stream, shape, values) if is_new else None
        return _Call(
            resolution, value, shape, numbers, enqueue, new_plan_key(stream, value.dtype, shape)
        )

    def _recorded(self, traced: Traced, operands: Sequence[Any], out: Any, dtype: Any) -> Array:
        if out is not None or dtype is not None:
            raise ArgumentError(
                f"{self.__name__} cannot be fused with out= or dtype=, nor in place; "
                "write x = x + y, and convert with astype()"
            )
        result: Array = traced.record_operation(self.__name__, self._resolve, operands)
        return result


def without_options(operation: Operation) -> Callable[..., Array]:
    """Return a function of the operands and ``out=``, which skips a ufunc's other keywords."""
    return operation._apply


def broadcast_shape(function: str, shapes: list[Shape]) -> Shape:
    shape = _common_shape(shapes)
    if shape is None:
        raise InvalidValue(
            f"{function}: shapes {' and '.join(map(str, shapes))} do not broadcast; "
            "counting from the last axis, extents must be equal or 1"
        )
    return shape


def stretched(shape: Shape, out: object) -> Shape:
    """Return the shape of ``out`` if ``shape`` broadcasts to it, or else ``shape``."""
    if isinstance(out, Array) and out.shape != shape:
        return out.shape if _common_shape([shape, out.shape]) == out.shape else shape
    return shape


def _common_shape(shapes: list[Shape]) -> Shape | None:
    extents = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(extents) - len(shape)):
            if extents[axis] == 1:
                extents[axis] = extent
            elif extent not in (1, extents[axis]):
                return None
    return tuple(extents)
