"""An elementwise operation: NumPy's promotion, the node that follows from it, and the launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from string import Template
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.base import native
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    BOOL,
    Function,
    Scalar,
    Shape,
    View,
    constants,
    linked,
    planned_write,
    working_dtype,
)
from pyocl._engines.elementwise import (
    DIVISION_COST,
    LONG_FUNCTION_COST,
    Step,
    copied,
    defer,
    deferred_copy,
    store,
)
from pyocl._runtime import Stream, Traits, stream_for
from pyocl.array._base import (
    Array,
    array_of,
    as_mask,
    as_stored,
    as_view,
    check_cast,
    check_same_queue,
    checked_out,
    default_dtype,
    delivered,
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
_NUMBER_TYPES = {bool, *_PYTHON_NUMBERS, *(np.dtype(char).type for char in "?bBhHiIlLqQefdFD")}

apply_known: Callable[[Operation, tuple[Any, ...], bool], Array | None] = native["apply"]
"""Defers an operation as `defer` does, if `Operation` has checked such operands; else None."""


class Vector(str):
    """C code that means the same for OpenCL vectors."""

    __slots__ = ()


class Lengthy(Vector):
    """Vector code that calls one of the driver's long functions.

    A CPU that makes vectors from work-items runs it as fast on scalars, and builds it far sooner.
    """

    __slots__ = ()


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
        self._steps: dict[object, Step] = {}

    def __repr__(self) -> str:
        return f"<pyocl.array.{self.__name__}>"

    def _resolve(self, kinds: Sequence[Kind], stream: Stream, dtype: DType | None = None) -> Step:
        """Return the dtypes and the code for operands of these kinds, on the stream's device."""
        # NumPy would find float64 equal to `float` and to None, but their hashes differ.
        key = (*kinds, dtype, stream.traits.for_math)
        step = self._steps.get(key)
        if step is None:
            step = self._steps[key] = self._resolved(tuple(kinds), stream, dtype)
        return step

    def _resolved(self, kinds: tuple[Kind, ...], stream: Stream, dtype: DType | None) -> Step:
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
        is_modulus = self.__name__ == "abs" and inputs[0].kind == "c"
        function = function._replace(
            is_lengthy=is_lengthy, needs_vectors=is_lengthy and loops, is_modulus=is_modulus
        )
        is_long = is_lengthy or "F(" in code or "hypot" in code
        is_slow = "/" in code or "sqrt" in code or "cdiv" in code
        cost = LONG_FUNCTION_COST if is_long else DIVISION_COST if is_slow else 1
        convert = partial(_packed, self.__name__, tuple(inputs))
        return Step.of(self.__name__, function, inputs, result, convert, cost)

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
            if isinstance(kind, np.dtype) and kind.kind == "c":
                advice = "take .real, .imag or abs(), or compute on the host with x.get()"
            if isinstance(kind, np.dtype) and kind.names:
                advice = f"take a field, such as x[{kind.names[0]!r}]"
        return ArgumentError(f"{self.__name__} is not defined for {given}{wanted}; {advice}")

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        """Apply the operation to arrays, host data and numbers."""
        result = apply_known(self, operands, out is not None) if dtype is None else None
        if result is None:
            result = self._deferred(operands, out, dtype)
        if out is None:
            return result
        (out,) = out if type(out) is tuple and len(out) == 1 else (out,)
        if out is None:
            return result.copy()
        if type(out) is not Array:
            checked_out(self.__name__, out, result.shape, result.dtype, view_of(result).stream)
        target, value = view_of(out), view_of(result)
        if not (target.block.step and _redefined(out, value, self.__name__)):
            _store_result(target, value, self.__name__)
        stored: Array = out
        return stored

    def _deferred(self, operands: Sequence[Any], out: Any, dtype: DTypeLike | None) -> Array:
        """Check and convert the operands, and let `apply_known` take such kinds from now on."""
        home = stream_among(*operands, *(out if type(out) is tuple else (out,)))
        values = [x if is_number(x) else as_view(self.__name__, x, home) for x in operands]
        views = {f"x{at + 1}": view for at, view in enumerate(values) if type(view) is View}
        if views:
            check_same_queue(self.__name__, **views)
        stream = home or next((view.stream for view in views.values()), None) or stream_for(None)
        wanted = None if dtype is None else element_dtype(dtype, stream)
        step = self._resolve([kind_of(value) for value in values], stream, wanted)
        if dtype is None and all(type(x) is Array or type(x) in _NUMBER_TYPES for x in operands):
            kinds: list[object] = [x.dtype if type(x) is Array else type(x) for x in operands]
            stream.plans.add((self, *kinds), step)
        result = defer(stream, step, out is not None, *values)
        if result is None:
            shape = broadcast_shape(self.__name__, [view.shape for view in views.values()])
            result = View.empty(stream, step.result, shape)  # which explains that it is too large
        return array_of(result)


def _redefined(out: Array, result: View, function: str) -> bool:
    """Keep a pending array so through an update of all its elements, if possible."""
    target = view_of(out)
    if not (target.contiguous and target.shape == result.shape):
        return False
    checked_out(function, out, result.shape, result.dtype, result.stream)
    if result.dtype != target.dtype:
        result = deferred_copy(function, result, target.dtype)
    return target.block.supersede(result.block)


@planned_write
def _store_result(target: View, dependents: Sequence[View], result: View, function: str) -> None:
    out = array_of(target)
    checked_out(function, out, stretched(result.shape, out), result.dtype, result.stream)
    store(target, dependents, result, is_private=True)


def _packed(function: str, inputs: Sequence[DType], at: int, value: Any) -> Scalar:
    """Return a host number as the kernel's argument for input ``at``."""
    dtype = inputs[at]
    try:
        return Scalar(working_dtype(dtype).type(dtype.type(value)).tobytes())
    except OverflowError:
        shown = value if abs(value) < 1e30 else f"an integer of {value.bit_length()} bits"
        raise OverflowError(
            f"{function}: {shown} is out of range for {dtype}; "
            "convert the array to a wider dtype with astype()"
        ) from None


def without_options(operation: Operation) -> Callable[..., Array]:
    """Return a function of the operands and ``out=``, which skips a ufunc's other keywords."""
    return operation._apply


def _choice(kinds: tuple[Kind, ...], _: DType | None) -> Sequence[DType]:
    common_dtype(kinds[0], float)  # refuses a struct
    return [BOOL, *[common_dtype(*kinds[1:])] * 3]


WHERE = Operation("where", _choice, b="$a ? $b : $c")


def masked(function: str, x: object, where: object, neutral: complex) -> Array:
    """Return ``x`` with ``neutral`` in place of the elements that a ``where=`` leaves out."""
    view = as_view(function, x, stream_among(where))
    filler = np.asarray(as_stored(neutral, view.dtype), view.dtype)[()]
    return WHERE._apply(as_mask(function, where, view), array_of(view), filler)


def nan_replaced(function: str, x: object, filler: float) -> Array:
    """Return ``x`` with ``filler`` in place of each NaN."""
    array = array_of(as_view(function, x))
    return WHERE._apply(array != array, filler, array) if array.dtype.kind in "fc" else array


def cast_into(function: str, result: View, out: Array | None) -> Array:
    """As `delivered`, but ``out`` may be of a lower kind, as it may in NumPy's reductions."""
    if isinstance(out, Array) and not np.can_cast(result.dtype, out.dtype, "same_kind"):
        check_cast(result.dtype, out.dtype)
        result = copied(result, out.dtype)
    return delivered(function, result, out)


@contextmanager
def as_own_error(function: str) -> Iterator[None]:
    """Pass on NumPy's refusal of a call's keywords."""
    try:
        yield
    except TypeError as error:
        raise ArgumentError(f"{function}: {error}; change the keywords, or use astype()") from None
    except ValueError as error:
        raise InvalidValue(f"{function}: {error}") from None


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
