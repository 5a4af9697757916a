"""Operations that are called as NumPy's ufuncs are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import View
from pyocl._runtime import Stream, Traits
from pyocl.array._base import (
    Array,
    Refused,
    array_of,
    as_mask,
    as_view,
    as_views,
    container_of,
    refuse_keywords,
    writable,
)
from pyocl.array._indexing import copyto
from pyocl.array._math.cumulative import accumulated
from pyocl.array._math.operation import (
    Kind,
    Lengthy,
    Operand,
    Operation,
    Promotion,
    exact_range,
    is_number,
    kind_of,
)
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from typing_extensions import Unpack


_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ACCUMULATIONS = ("add", "multiply", "maximum", "minimum")


class Ufunc(Operation):
    def __init__(self, name: str, promotion: np.ufunc | Promotion, doc: str, **code: str) -> None:
        super().__init__(name, promotion, **code)
        self.__doc__ = doc

    def __reduce__(self) -> str:
        return self.__name__

    def _masked(self: Any, operands: tuple[Any, ...], out: Any, dtype: Any, where: object) -> Array:
        """Store the result in those elements of ``out`` where ``where`` holds."""
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        if out is None:
            raise ArgumentError(
                f"{self.__name__}: where= needs an out= for the other elements; "
                f"pass out=, or write xp.where(mask, xp.{self.__name__}(...), other)"
            )
        target = writable(self.__name__, "out", out)
        mask = as_mask(self.__name__, where, target)
        unmasked = container_of(View.empty(target.stream, target.dtype, target.shape))
        copyto(out, self(*operands, unmasked, dtype=dtype), where=mask)
        result: Array = out
        return result


class Unary(Ufunc):
    def __call__(
        self,
        x: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Refused],
    ) -> Array:
        if options:
            refuse_keywords(self.__name__, options)
        if where is not True:
            return self._masked((x,), out, dtype, where)
        return self._apply(x, out=out, dtype=dtype)


class Binary(Ufunc):
    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Refused],
    ) -> Array:
        if options:
            refuse_keywords(self.__name__, options)
        if where is not True:
            return self._masked((x1, x2), out, dtype, where)
        return self._apply(x1, x2, out=out, dtype=dtype)

    def outer(
        self, x1: Operand, x2: Operand, /, out: Array | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Apply the function to every pair of an element of ``x1`` and one of ``x2``."""
        a, b = as_views(f"{self.__name__}.outer", x1=x1, x2=x2)
        ndim = len(b.shape)
        a = a.rearranged((*a.shape, *(1,) * ndim), (*a.strides, *(0,) * ndim), a.offset)
        return self(array_of(a), array_of(b), out, dtype=dtype)

    def reduce(
        self,
        x: Operand,
        /,
        axis: int | tuple[int, ...] | None = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: complex | None = None,
        where: Operand = True,
    ) -> Array:
        """Call ``sum``, ``prod``, ``max``, ``min``, ``all`` or ``any``, whichever this leads to."""
        if self.__name__ not in _REDUCTIONS:
            raise self._missing("reduce", "xp.reduction")
        array: Any = x if isinstance(x, Array) else array_of(as_view(self.__name__, x))
        options: dict[str, Any] = {"where": where}
        if self.__name__.startswith("logical"):
            if initial is not None or (dtype is not None and np.dtype(dtype).kind != "b"):
                raise ArgumentError(
                    f"{self.__name__}.reduce takes no initial=, and only dtype=bool; "
                    "apply &, | or astype() to the result"
                )
        elif self.__name__ in ("add", "multiply"):
            options.update(dtype=dtype, initial=initial)
        else:
            options.update(initial=initial)
            array = array if dtype is None else array.astype(dtype, copy=False)
        method = getattr(array, _REDUCTIONS[self.__name__])
        result: Array = method(axis=axis, out=out, keepdims=keepdims, **options)
        return result

    @profiled_as("accumulate")
    def accumulate(
        self, x: Operand, /, axis: int = 0, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return the running sums, products, maxima or minima along ``axis``."""
        if self.__name__ not in _ACCUMULATIONS:
            raise self._missing("accumulate", "xp.scan")
        function = f"{self.__name__}.accumulate"
        return accumulated(function, self.__name__, as_view(function, x), axis, dtype, out)

    def _missing(self, method: str, builder: str) -> ArgumentError:
        return ArgumentError(
            f"{self.__name__}.{method} has no device version; write one with {builder}"
        )


class OfAngle(Unary):
    """A sine, cosine or tangent, which keeps huge angles out of small ones' vectors if need be."""

    def _code_for(self, inputs: Sequence[DType], traits: Traits) -> str | None:
        if traits.has_vector_angles or inputs[0].kind != "f":
            return super()._code_for(inputs, traits)
        # From here on, the driver reduces an angle by another method.
        huge = "!(fabs($a) < 0x1p47)" if inputs[0].itemsize == 8 else "!(fabs($a) < 0x1p23f)"
        moderate = f"{self.__name__}({huge} ? 0 : $a)"
        # any() reads sign bits, and a scalar comparison gives 1 where a vector's gives -1.
        return Lengthy(f"{huge} ? (any(-({huge} & 1)) ? {self.__name__}($a) : $a) : {moderate}")


class Comparison(Binary):
    """Compares any two integers exactly, as NumPy does."""

    def __init__(
        self, name: str, ufunc: np.ufunc, doc: str, operator: str, for_complex: str
    ) -> None:
        super().__init__(name, ufunc, doc, biuf=f"$a {operator} $b", c=for_complex)
        self._operator = operator

    def _code_for(self, inputs: Sequence[DType], traits: Traits) -> str | None:
        # C would convert the signed one to unsigned.
        operator = self._operator
        return {
            "iu": f"$a < 0 ? 0 {operator} 1 : (ulong)$a {operator} $b",
            "ui": f"$b < 0 ? 1 {operator} 0 : $a {operator} (ulong)$b",
        }.get(inputs[0].kind + inputs[1].kind) or super()._code_for(inputs, traits)

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        x1, x2 = operands
        if x1 is None or x2 is None:
            raise ArgumentError(
                f"{self.__name__}: an array cannot be compared with None; "
                "write `x is None` or `x is not None`"
            )
        try:
            return super()._apply(x1, x2, out=out, dtype=dtype)
        except OverflowError:
            x1, x2 = _comparable(x1, x2), _comparable(x2, x1)
        return super()._apply(x1, x2, out=out, dtype=dtype)


def _comparable(value: Any, other: Any) -> Any:
    """Return ``value``, or an infinity for a Python integer beyond every element of ``other``."""
    dtype = getattr(other, "dtype", None) if type(value) is int else None
    if dtype is None or dtype.kind not in "iu":
        return value
    lowest, highest = exact_range(dtype)
    if lowest <= value <= highest:
        return value
    return np.float32(math.inf if value > 0 else -math.inf)


class Power(Binary):
    """Refuses negative powers of integers, and has code of its own for some constant exponents."""

    def __init__(self, name: str, doc: str, special: dict[float, dict[str, str]], **code: str):
        super().__init__(name, np.power, doc, **code)
        self._checked = Binary(name, np.power, doc, **code)
        self._special = {
            exponent: Binary(name, np.power, doc, **{**self._code, **own})
            for exponent, own in special.items()
        }

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        x1, x2 = operands
        exponent = x2
        if is_number(exponent):
            exponent = exponent if type(exponent) in (int, float) else np.asarray(exponent).item()
            if type(exponent) is int and exponent < 0 and _are_integers(x1, x2, dtype):
                raise self._negative_exponent()
            return self._special.get(exponent, self._checked)._apply(x1, x2, out=out, dtype=dtype)
        if not isinstance(exponent, Array):
            exponent = np.asarray(exponent)
        is_signed = exponent.dtype.kind == "i"
        if is_signed and _are_integers(x1, exponent, dtype) and (exponent < 0).any():
            raise self._negative_exponent()
        return self._checked._apply(x1, x2, out=out, dtype=dtype)

    def _resolved(self, kinds: tuple[Kind, ...], stream: Stream, dtype: DType | None) -> Any:
        resolution = super()._resolved(kinds, stream, dtype)
        if resolution.result.kind == "i" and np.dtype(kinds[1]).kind == "i":
            raise ArgumentError(
                f"{self.__name__} of integers cannot be fused with a signed exponent that varies, "
                "because a negative one must raise; make the exponent unsigned or the base a float"
            )
        return resolution

    def _negative_exponent(self) -> InvalidValue:
        return InvalidValue(
            f"{self.__name__}: integers cannot be raised to negative integer powers; "
            "make the base or the exponent a float"
        )


def _are_integers(base: Any, exponent: Any, dtype: DTypeLike | None) -> bool:
    if dtype is not None:
        return np.dtype(dtype).kind in "iu"
    resolve: Any = np.power.resolve_dtypes
    return resolve((kind_of(base), kind_of(exponent), None))[-1].kind in "iu"
