"""What a reduction computes, and the definitions of the built-in ones."""

from __future__ import annotations

import enum
from functools import cache
from typing import NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import Function, Node, element, multiplied, node, real_part, working_dtype

_BOOL, _INT64, _UINT64 = map(canonical, (bool, np.int64, np.uint64))
# The names of the terms that are part of a reduction, and that no caller could have stored.
DEVIATION, INNER_PRODUCT = "squared deviation", "inner product"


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


class Reducer(NamedTuple):
    """A commutative reduction, as C expressions. Equal ones share their kernels."""

    source: DType
    """What each element is converted to, as by ``astype``."""
    value: DType
    """What is accumulated."""
    result: DType
    combine: str
    """Of the values ``a`` and ``b``."""
    neutral: str = "0"
    lift: str = "TO_VALUE(x)"
    """The value of the converted element ``x``."""
    finish: str = "value"
    """The result, of ``value`` and of the number ``scalar`` from the host."""
    method: Method = Method.PLAIN
    ties: str = ""
    """For positions, whether neither of ``a`` and ``b`` beats the other."""
    is_vector: bool = True
    """Whether ``lift``, ``neutral`` and ``combine`` mean the same for packs of elements."""
    has_initial: bool = False
    """Whether ``scalar`` is one more value, which joins the total before that can overflow."""
    ufunc: str = "add"
    """NumPy's name for the function that joins two results, where a caller needs it."""
    terms: tuple[Function, ...] = ()
    """If any, these functions of an element are reduced in its place, each on its own."""
    join: str = "values[0]"
    """The result, of the finished ``values`` of the terms."""

    @property
    def is_exact(self) -> bool:
        """Whether every order is known to give the same bits."""
        return self.method is Method.POSITIONED or (self.is_vector and self.value.kind in "biu")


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
def total(dtype: DType, *, skips_nan: bool = False) -> Reducer:
    """Return the sum in ``dtype``."""
    if dtype.kind == "b":
        return truth(every=False)
    if dtype.kind in "iu":
        return Reducer(dtype, _word(dtype), dtype, "a + b")
    reducer = Reducer(dtype, working_dtype(dtype), dtype, "a + b", method=Method.COMPENSATED)
    if skips_nan:
        return reducer._replace(lift=_nan_as_zero(dtype), is_vector=dtype.kind == "f")
    return reducer


@cache
def product(dtype: DType) -> Reducer:
    """Return the product in ``dtype``."""
    if dtype.kind == "b":
        return truth(every=True)
    if dtype.kind in "iu":
        return Reducer(dtype, _word(dtype), dtype, "a * b", "1", ufunc="multiply")
    value = working_dtype(dtype)
    one = f"({c_name(dtype)})(1, 0)" if dtype.kind == "c" else "1"
    reducer = Reducer(dtype, value, dtype, multiplied("a", "b", value), one, ufunc="multiply")
    return reducer._replace(method=Method.SCALED, is_vector=dtype.kind == "f")


@cache
def mean(dtype: DType) -> Reducer:
    """Return the sum over ``scalar``, in a floating-point ``dtype``."""
    return total(dtype)._replace(finish="value / scalar")


@cache
def variance(dtype: DType, result: DType, *, root: bool) -> Reducer:
    """Return the sum over ``scalar``, or the square root of that."""
    finish = "sqrt(value / scalar)" if root else "value / scalar"
    return total(dtype)._replace(result=result, finish=finish)


def squared_distance(x: Node, y: Node) -> Node:
    """Return the term of a variance, for floating-point values of one dtype."""
    is_real = x.dtype.kind != "c"
    # Unlike dot(), this leaves no driver the choice to contract.
    value = "d * d" if is_real else "d.x * d.x + d.y * d.y"
    difference = "const __typeof__(x) d = x - y;"
    function = Function(DEVIATION, ("x", "y"), value, difference, is_vector=is_real)
    return node(function, real_part(x.dtype), x, y)


@cache
def times(dtype: DType, conjugate: bool = False) -> Node:
    """Return the term of an inner product of the operands 0 and 1."""
    # C promotes 16-bit integers to int, which their product overflows.
    value, is_vector = "x * y", dtype.itemsize != 2
    if dtype.kind == "c" or not is_vector:
        is_conjugated = conjugate and dtype.kind == "c"
        value = multiplied("pyocl_conj(x)" if is_conjugated else "x", "y", dtype)
    function = Function(INNER_PRODUCT, ("x", "y"), value, is_vector=is_vector)
    return node(function, dtype, element(0, dtype), element(1, dtype))


@cache
def truth(*, every: bool) -> Reducer:
    """Return ``all`` or ``any``."""
    combine, neutral, ufunc = ("a & b", "1", "multiply") if every else ("a | b", "0", "add")
    return Reducer(_BOOL, _BOOL, _BOOL, combine, neutral, ufunc=ufunc)


@cache
def count() -> Reducer:
    """Return the number of true elements."""
    return Reducer(_BOOL, _UINT64, _INT64, "a + b")


def _beyond(dtype: DType, *, largest: bool) -> str:
    """Return whether ``a`` is strictly beyond ``b``. Complex numbers are in dictionary order."""
    sign = ">" if largest else "<"
    if dtype.kind == "c":
        return f"(a.x {sign} b.x || (a.x == b.x && a.y {sign} b.y))"
    return f"(a {sign} b)"


@cache
def extreme(dtype: DType, *, largest: bool, skips_nan: bool = False) -> Reducer:
    """Return the maximum or minimum. NaN wins, or if it is skipped always loses."""
    value, name = working_dtype(dtype), "max" if largest else "min"
    ufunc = f"f{name}" if skips_nan else f"{name}imum"
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        neutral = f"({c_name(dtype)}){(low if largest else high) % 2**64}UL"
        return Reducer(dtype, value, dtype, f"{name}(a, b)", neutral, ufunc=ufunc)
    ahead, a_is_nan, b_is_nan = _beyond(dtype, largest=largest), *(_is_nan(v, dtype) for v in "ab")
    neutral = "NAN" if skips_nan else "-INFINITY" if largest else "INFINITY"
    if dtype.kind == "c":
        # Part of a complex NaN may still compare.
        ahead = f"({ahead} && !{a_is_nan} && !{b_is_nan})"
    combine = f"({ahead} | {b_is_nan if skips_nan else a_is_nan}) ? a : b"
    return Reducer(dtype, value, dtype, combine, neutral, is_vector=dtype.kind == "f", ufunc=ufunc)


@cache
def position_of_extreme(dtype: DType, *, largest: bool) -> Reducer:
    """Return where the first maximum or minimum is. NaN beats every number."""
    beats = _beyond(dtype, largest=largest)
    ties = "all(a == b)" if dtype.kind == "c" else "(a == b)"
    if dtype.kind in "fc":
        beats = f"({beats} | {_is_nan('a', dtype)}) & {_is_number('b', dtype)}"
        ties += f" | ({_is_nan('a', dtype)} & {_is_nan('b', dtype)})"
    reducer = extreme(dtype, largest=largest)
    return reducer._replace(result=_INT64, combine=beats, ties=ties, method=Method.POSITIONED)
