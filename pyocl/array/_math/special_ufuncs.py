"""Ufuncs with rules of their own: functions of angles, comparisons and powers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType
from pyocl._runtime import Stream, Traits
from pyocl.array._base import Array, Traced
from pyocl.array._math.operation import Kind, Lengthy, exact_range, is_number, kind_of
from pyocl.array._math.ufuncs import Binary, Unary
from pyocl.errors import ArgumentError, InvalidValue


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
        if isinstance(exponent, Traced):
            return super()._apply(x1, x2, out=out, dtype=dtype)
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
