"""An elementwise operation: NumPy's promotion, the C code that follows from it, and the launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from string import Template
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base.arithmetic import cast, rounded_to_half, value_type
from pyocl._engines.base.scalar_math import constants, linked
from pyocl._engines.base.view import Shape, View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._runtime.stream import Stream, stream_for
from pyocl._runtime.traits import Traits
from pyocl.array._base.array import Array, array_of, view_of
from pyocl.array._base.checks import check_same_queue, element_dtype
from pyocl.array._base.operands import Traced, as_view, checked_out
from pyocl.array._base.placement import default_dtype
from pyocl.errors import ArgumentError, InvalidValue

Operand: TypeAlias = Array | ArrayLike
Kind: TypeAlias = DType | type
"""What promotion knows of an operand: its dtype, or the type of a Python number, which is weak."""
Promotion = Callable[[tuple[Kind, ...], DType | None], Sequence[DType]]
"""From the operands' kinds and any ``dtype=``, the dtypes of the inputs and then of the result."""

# A product and a sum that shared one rounding would differ from NumPy, and from unfused calls.
_NO_CONTRACTION = "#pragma OPENCL FP_CONTRACT OFF\n"
_NAMES = "abcde"


class Vector(str):
    """C code that means the same for OpenCL vectors, and for those beside scalars."""

    __slots__ = ()


class Lengthy(Vector):
    """Vector code that calls one of the driver's long functions.

    A CPU that makes vectors from work-items runs it as fast on scalars, and builds it far sooner.
    """

    __slots__ = ()


class Resolution(NamedTuple):
    """An operation for given kinds of operands."""

    name: str
    inputs: tuple[DType, ...]
    """What the operands are converted to."""
    result: DType
    template: str
    """C code with ``$a``, ``$b``... for the inputs, to be assigned to a variable of ``result``."""
    preamble: tuple[str, ...]
    """What the code needs before it, in order. A piece may be repeated in a program."""
    is_vector: bool
    """Whether inputs and result have one real type, for vectors of which the code works too."""

    def expression(self, names: Sequence[str], dtypes: Sequence[DType]) -> str:
        """Return the C code for the variables ``names``, which have ``dtypes``."""
        operands = map(cast, names, dtypes, self.inputs)
        return Template(self.template).substitute(dict(zip(_NAMES, operands, strict=False)))

    def scalar(self, at: int, value: Any) -> Any:
        """Return a host number as the Python number that input ``at`` is."""
        dtype = self.inputs[at]
        try:
            return dtype.type(value).item()
        except OverflowError:
            shown = value if abs(value) < 1e30 else f"an integer of {value.bit_length()} bits"
            raise OverflowError(
                f"{self.name}: {shown} is out of range for {dtype}; "
                "convert the array to a wider dtype with astype()"
            ) from None


def is_number(value: object) -> bool:
    """Whether ``value`` is one number on the host, which a kernel takes as an argument."""
    if isinstance(value, np.generic) or (type(value) is np.ndarray and not value.ndim):
        return value.dtype.kind in "biufc"
    return isinstance(value, int | float | complex)


def kind_of(value: Any) -> Kind:
    """Return the kind of an array or a number."""
    if type(value) in (int, float, complex):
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
        template, preamble = linked(Template(code).safe_substitute(constants(inputs[0])), inputs[0])
        is_half = result.char == "e"
        is_vector = isinstance(code, Vector) and set(inputs) == {result} and not is_half
        if (
            isinstance(code, Lengthy)
            and stream.traits.is_cpu
            and not stream.traits.vectorises_loops
        ):
            is_vector = False
        return Resolution(
            self.__name__,
            tuple(inputs),
            result,
            rounded_to_half(f"({template})") if is_half else f"({template})",
            (_NO_CONTRACTION, *preamble),
            is_vector and result.kind != "c",
        )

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
        stream = None
        for operand in operands:
            if isinstance(operand, Traced):
                recorded: Array = self._recorded(operand, operands, out, dtype)
                return recorded
            if stream is None and isinstance(operand, Array):
                stream = view_of(operand).stream
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        stream = stream or (view_of(out).stream if isinstance(out, Array) else stream_for(None))

        values = [x if is_number(x) else as_view(self.__name__, x, stream) for x in operands]
        views = {f"x{at + 1}": view for at, view in enumerate(values) if type(view) is View}
        if any(view.stream is not stream for view in views.values()):
            check_same_queue(self.__name__, **views)
        wanted = None if dtype is None else element_dtype(dtype, stream)
        resolution = self._resolve([kind_of(value) for value in values], stream, wanted)
        shape = self._broadcast([view.shape for view in views.values()], out)
        arguments = [
            value.broadcast(shape) if type(value) is View else resolution.scalar(at, value)
            for at, value in enumerate(values)
        ]
        if out is None:
            target = View.empty(stream, resolution.result, shape)
        else:
            target = checked_out(self.__name__, out, shape, resolution.result, stream)
        if target.size:
            dtypes = tuple(value.dtype if type(value) is View else None for value in values)
            engine_for(resolution, target.dtype, dtypes)(target, *arguments)
        return array_of(target) if out is None else out

    def _recorded(self, traced: Traced, operands: Sequence[Any], out: Any, dtype: Any) -> Any:
        if out is not None or dtype is not None:
            raise ArgumentError(
                f"{self.__name__} cannot be fused with out= or dtype=, nor in place; "
                "write x = x + y, and convert with astype()"
            )
        return traced._apply(self, *operands)

    def _broadcast(self, shapes: list[Shape], out: object) -> Shape:
        """Return the result's shape, which is that of ``out`` if the operands stretch to it."""
        shape = shapes[0] if shapes else ()
        if any(other != shape for other in shapes):
            shape = _common_shape(shapes)  # type: ignore[assignment]
            if shape is None:
                raise InvalidValue(
                    f"{self.__name__}: shapes {' and '.join(map(str, shapes))} do not broadcast; "
                    "counting from the last axis, extents must be equal or 1"
                )
        return stretched(shape, out)


def stretched(shape: Shape, out: object) -> Shape:
    """Return the shape of ``out`` if ``shape`` broadcasts to it, or else ``shape``."""
    if isinstance(out, Array) and out.shape != shape:
        return out.shape if _common_shape([shape, out.shape]) == out.shape else shape
    return shape


def _common_shape(shapes: list[Shape]) -> Shape | None:
    extents = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(extents) - len(shape)):
            if extents[axis] == 1:
                extents[axis] = extent
            elif extent not in (1, extents[axis]):
                return None
    return tuple(extents)


@cache
def engine_for(
    resolution: Resolution, target: DType, arrays: tuple[DType | None, ...]
) -> Elementwise:
    """Return the engine that takes the output and then the operands: arrays, or numbers (None)."""
    parameters = [
        Parameter(Role.SCALAR, name, wanted) if dtype is None else Parameter(Role.READ, name, dtype)
        for name, dtype, wanted in zip(_NAMES, arrays, resolution.inputs, strict=False)
    ]
    dtypes = [parameter.dtype for parameter in parameters]
    value = resolution.expression([parameter.name for parameter in parameters], dtypes)
    if target != resolution.result:
        value = cast(f"({value_type(resolution.result)}){value}", resolution.result, target)
    return Elementwise(
        [Parameter(Role.WRITE, "result", target), *parameters],
        f"result = {value}",
        vector_body=resolution.is_vector and set(dtypes) == {target},
        preamble="".join(resolution.preamble),
    )
