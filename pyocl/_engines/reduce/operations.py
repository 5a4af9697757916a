"""What a reduction computes, and the definitions of the built-in ones."""

from __future__ import annotations

import enum
from functools import cache
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base.arithmetic import multiplied, real_part, working_dtype

_BOOL, _INT64, _UINT64 = map(canonical, (bool, np.int64, np.uint64))


class Method(enum.Enum):
    """How two values become one."""

    PLAIN = enum.auto()
    """``combine`` is their combination."""
    COMPENSATED = enum.auto()
    """They are added, and the rounding errors are summed apart. No part overflows on its own."""
    SCALED = enum.auto()
    """``combine`` multiplies them, and the exponents are summed apart."""
    POSITIONED = enum.auto()
    """``combine`` says whether ``a`` beats ``b``. The result is the first winner's position."""


class Fold(NamedTuple):
    """A commutative reduction, as C expressions. Equal folds share their kernels."""

    source: DType
    """What each element is converted to, as by ``astype``."""
    value: DType
    """What is accumulated."""
    result: DType
    combine: str
    """Of the values ``a`` and ``b``."""
    neutral: str = "0"
    lift: str = "TO_VALUE(x)"
    """The value of the converted element ``x``. It may use an operand called ``centre``."""
    finish: str = "value"
    """The result, of ``value`` and of the number ``scalar`` from the host."""
    method: Method = Method.PLAIN
    ties: str = ""
    """For positions, whether neither of ``a`` and ``b`` beats the other."""
    is_vector: bool = True
    """Whether ``lift``, ``neutral`` and ``combine`` mean the same for packs of elements."""
    has_initial: bool = False
    """Whether ``scalar`` is one more value, which joins the total before that can overflow."""


def _is_nan(value: str, dtype: DType) -> str:
    return f"any(isnan({value}))" if dtype.kind == "c" else f"({value} != {value})"


def _is_number(value: str, dtype: DType) -> str:
    # Oclgrind gets the negation of a vector of comparisons wrong.
    return f"!{_is_nan(value, dtype)}" if dtype.kind == "c" else f"({value} == {value})"


def _nan_as_zero(dtype: DType) -> str:
    return f"TO_VALUE({_is_nan('x', dtype)} ? (SIZED(Source))(0) : x)"


def _word(dtype: DType) -> DType:
    """Return where to accumulate integers: signed overflow is undefined, and C promotes to int."""
    return canonical(f"u{max(4, dtype.itemsize)}")


@cache
def total(dtype: DType, *, skips_nan: bool = False) -> Fold:
    """Return the sum in ``dtype``."""
    if dtype.kind == "b":
        return truth(every=False)
    if dtype.kind in "iu":
        return Fold(dtype, _word(dtype), dtype, "a + b")
    fold = Fold(dtype, working_dtype(dtype), dtype, "a + b", method=Method.COMPENSATED)
    if skips_nan:
        return fold._replace(lift=_nan_as_zero(dtype), is_vector=dtype.kind == "f")
    return fold


@cache
def product(dtype: DType) -> Fold:
    """Return the product in ``dtype``."""
    if dtype.kind == "b":
        return truth(every=True)
    if dtype.kind == "c":
        one = f"({c_name(dtype)})(1, 0)"
        combine = multiplied("a", "b", dtype)
        return Fold(dtype, dtype, dtype, combine, one, method=Method.SCALED, is_vector=False)
    if dtype.kind == "f":
        return Fold(dtype, working_dtype(dtype), dtype, "a * b", "1", method=Method.SCALED)
    return Fold(dtype, _word(dtype), dtype, "a * b", "1")


@cache
def mean(dtype: DType) -> Fold:
    """Return the sum over ``scalar``, in a floating-point ``dtype``."""
    return total(dtype)._replace(finish="value / scalar")


@cache
def spread(dtype: DType, result: DType, *, root: bool) -> Fold:
    """Return the sum of squared distances from ``centre`` over ``scalar``, or its square root."""
    is_complex = dtype.kind == "c"
    return total(real_part(dtype))._replace(
        source=dtype,
        result=result,
        lift="dot(x - centre, x - centre)" if is_complex else "(x - centre) * (x - centre)",
        finish="sqrt(value / scalar)" if root else "value / scalar",
        is_vector=not is_complex,
    )


@cache
def truth(*, every: bool) -> Fold:
    """Return ``all`` or ``any``."""
    return Fold(_BOOL, _BOOL, _BOOL, "a & b" if every else "a | b", str(int(every)))


@cache
def count() -> Fold:
    """Return the number of true elements."""
    return Fold(_BOOL, _UINT64, _INT64, "a + b")


@cache
def count_of_numbers(dtype: DType) -> Fold:
    """Return the number of elements that are not NaN, as a real of their precision."""
    lift = f"TO_VALUE({_is_number('x', dtype)}) & 1"
    return Fold(dtype, _UINT64, real_part(dtype), "a + b", lift=lift, is_vector=dtype.kind == "f")


def _beyond(dtype: DType, *, largest: bool) -> str:
    """Return whether ``a`` is strictly beyond ``b``. Complex numbers are in dictionary order."""
    sign = ">" if largest else "<"
    if dtype.kind == "c":
        return f"(a.x {sign} b.x || (a.x == b.x && a.y {sign} b.y))"
    return f"(a {sign} b)"


@cache
def extreme(dtype: DType, *, largest: bool, skips_nan: bool = False) -> Fold:
    """Return the maximum or minimum. NaN wins, or if it is skipped always loses."""
    value = working_dtype(dtype)
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        neutral = f"({c_name(dtype)}){(low if largest else high) % 2**64}UL"
        return Fold(dtype, value, dtype, "max(a, b)" if largest else "min(a, b)", neutral)
    ahead, a_is_nan, b_is_nan = _beyond(dtype, largest=largest), *(_is_nan(v, dtype) for v in "ab")
    neutral = "NAN" if skips_nan else "-INFINITY" if largest else "INFINITY"
    if dtype.kind == "c":
        # Part of a complex NaN may still compare.
        ahead = f"({ahead} && !{a_is_nan} && !{b_is_nan})"
    combine = f"({ahead} | {b_is_nan if skips_nan else a_is_nan}) ? a : b"
    return Fold(dtype, value, dtype, combine, neutral, is_vector=dtype.kind == "f")


@cache
def position_of_extreme(dtype: DType, *, largest: bool) -> Fold:
    """Return where the first maximum or minimum is. NaN beats every number."""
    beats = _beyond(dtype, largest=largest)
    ties = "all(a == b)" if dtype.kind == "c" else "(a == b)"
    if dtype.kind in "fc":
        beats = f"({beats} | {_is_nan('a', dtype)}) & {_is_number('b', dtype)}"
        ties += f" | ({_is_nan('a', dtype)} & {_is_nan('b', dtype)})"
    fold = extreme(dtype, largest=largest)
    return fold._replace(result=_INT64, combine=beats, ties=ties, method=Method.POSITIONED)
