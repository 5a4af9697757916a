"""Elementwise functions that are not ufuncs in NumPy: each has rules of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import BOOL, real_part, rounded_to_half
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    container_of,
    integer,
    stream_among,
    view_of,
)
from pyocl.array._indexing import nonzero
from pyocl.array._math.data_types import astype
from pyocl.array._math.differences import diff
from pyocl.array._math.functions import (
    atan2,
    equal,
    isinf,
    isnan,
    logical_and,
    maximum,
    minimum,
    multiply,
    rint,
    signbit,
    sin,
    trunc,
)
from pyocl.array._math.operation import WHERE, Kind, Operand, Operation, Vector, common_dtype
from pyocl.errors import ArgumentError

__all__ = [
    "allclose",
    "angle",
    "around",
    "array_equal",
    "array_equiv",
    "clip",
    "fix",
    "imag",
    "isclose",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
    "nan_to_num",
    "real",
    "real_if_close",
    "round",
    "sinc",
    "unwrap",
    "where",
]

_MOST_DIGITS = 19  # of a power of ten in 64 bits


def _all_common(kinds: tuple[Kind, ...], _: DType | None) -> Sequence[DType]:
    return [common_dtype(*kinds)] * (len(kinds) + 1)


def _with_real_options(kinds: tuple[Kind, ...], _: DType | None) -> Sequence[DType]:
    dtype = common_dtype(kinds[0], float)
    return [dtype, *[real_part(dtype)] * (len(kinds) - 1), dtype]


def _closeness(kinds: tuple[Kind, ...], _: DType | None) -> Sequence[DType]:
    reference = kinds[1] if isinstance(kinds[1], type) else common_dtype(kinds[1], float)
    dtype = common_dtype(kinds[0], reference, float)
    return [dtype, dtype, real_part(dtype), real_part(dtype), BOOL, BOOL]


def _finite(x: str) -> str:
    return f"{x} != {x} ? $b : {x} == INFINITY ? $c : {x} == -INFINITY ? $d : {x}"


_AT_LEAST = "($a < $b || $b != $b ? $b : $a)"
_COPY = Operation("copy", _all_common, biufc=Vector("$a"))
_CLIP = Operation(
    "clip",
    _all_common,
    biu=Vector("($a < $b ? $b : $a) > $c ? $c : $a < $b ? $b : $a"),
    f=Vector(f"{_AT_LEAST} > $c || $c != $c ? $c : {_AT_LEAST}"),
)
_ROUND_TO_FRACTION = Operation(
    "round",
    _with_real_options,
    e=f"rint({rounded_to_half('$a * $b')}) / $b",
    fc=Vector("rint($a * $b) / $b"),
)
_ROUND_TO_MULTIPLE = Operation(
    "round",
    _with_real_options,
    e=f"rint({rounded_to_half('$a / $b')}) * $b",
    fc=Vector("rint($a / $b) * $b"),
)
_ROUND_INTEGER = Operation(
    "round",
    lambda kinds, _: [common_dtype(kinds[0]), np.dtype(np.uint64), common_dtype(kinds[0])],
    iu="F(round_to_multiple)($a, $b)",
)
_NAN_TO_NUM = Operation(
    "nan_to_num",
    _with_real_options,
    f=Vector(_finite("$a")),
    c=f"($COMPLEX)({_finite('$a.x')}, {_finite('$a.y')})",
)
_ISCLOSE = Operation(
    "isclose",
    _closeness,
    f="(fabs($a - $b) <= $d + $c * fabs($b) && isfinite($b)) || $a == $b"
    " || ($e && isnan($a) && isnan($b))",
    c="(hypot($a.x - $b.x, $a.y - $b.y) <= $d + $c * hypot($b.x, $b.y) && all(isfinite($b)))"
    " || all($a == $b) || ($e && F(isnan)($a) && F(isnan)($b))",
)


def _array(function: str, x: object, *beside: object) -> Array:
    return x if isinstance(x, Array) else array_of(as_view(function, x, stream_among(*beside)))


@overload
def where(condition: Operand, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array: ...
def where(condition: Operand, x1: Operand | None = None, x2: Operand | None = None, /) -> Any:
    """Return ``x1`` where ``condition`` holds and ``x2`` elsewhere; with neither, `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(_array("where", condition))
    if x1 is None or x2 is None:
        raise ArgumentError("where takes a condition and two choices; pass both x1 and x2")
    return container_of(view_of(WHERE._apply(condition, x1, x2)))


def clip(
    a: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Array | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
    **options: Any,
) -> Array:
    """Return ``minimum(maximum(a, min), max)``. None sets no bound. It takes a ufunc's keywords."""
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ArgumentError("clip: a_min and a_max are other names for min and max; pass each once")
    low, high = a_min if min is None else min, a_max if max is None else max
    a = _array("clip", a, low, high, out)
    if a.dtype.kind in "iu":
        # A bound that no element can pass need not fit in the dtype.
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if options:
        bounded = a if low is None else maximum(a, low, **options)
        return minimum(bounded, bounded if high is None else high, out, **options)
    if low is None:
        return _COPY._apply(a, out=out) if high is None else minimum(a, high, out)
    return maximum(a, low, out) if high is None else _CLIP._apply(a, low, high, out=out)


def round(a: Operand, decimals: int = 0, out: Array | None = None) -> Array:
    """Round to ``decimals`` places, and halves to even."""
    decimals = integer("round", "decimals", decimals)
    a = _array("round", a, out)
    is_integer = a.dtype.kind in "iu"
    if is_integer and decimals >= 0:
        return _COPY._apply(a, out=out)
    if decimals == 0:
        return rint(a, out)
    if is_integer and not a.device.has_fp64:
        # NumPy goes through float64, and float32 would change the digits that are to stay.
        if decimals < -_MOST_DIGITS:
            return multiply(a, 0, out)
        return _ROUND_INTEGER._apply(a, 10 ** -int(decimals), out=out)
    factor = float(f"1e{abs(decimals)}")
    if is_integer:
        return _COPY._apply(astype(_ROUND_TO_MULTIPLE._apply(a, factor), a.dtype), out=out)
    return (_ROUND_TO_FRACTION if decimals > 0 else _ROUND_TO_MULTIPLE)._apply(a, factor, out=out)


around = round


def real(val: Operand) -> Array:
    """Return a view of the real parts."""
    return _array("real", val).real


def imag(val: Operand) -> Array:
    """Return a view of the imaginary parts, or for a real array, read-only zeros."""
    return _array("imag", val).imag


def angle(z: Operand, deg: bool = False) -> Array:
    """Return the argument of complex numbers, in radians or else in degrees."""
    z = _array("angle", z)
    radians = atan2(imag(z) if z.dtype.kind == "c" else 0, real(z))
    return radians * (180 / np.pi) if deg else radians


def fix(x: Operand, out: Array | None = None) -> Array:
    """Round towards zero."""
    return trunc(x, out)


def sinc(x: Operand) -> Array:
    """Return ``sin(pi x) / (pi x)``, which is 1 at 0."""
    y = np.pi * _array("sinc", x)
    return WHERE._apply(y == 0, 1, sin(y) / y)


def isreal(x: Operand) -> Array:
    """Return where the imaginary part is zero."""
    return _array("isreal", x).imag == 0


def iscomplex(x: Operand) -> Array:
    """Return where the imaginary part is not zero."""
    return _array("iscomplex", x).imag != 0


def isposinf(x: Operand, out: Array | None = None) -> Array:
    """Return where real numbers are +inf."""
    return logical_and(isinf(x), ~signbit(x), out)


def isneginf(x: Operand, out: Array | None = None) -> Array:
    """Return where real numbers are -inf."""
    return logical_and(isinf(x), signbit(x), out)


def real_if_close(a: Operand, tol: float = 100) -> Array:
    """Wait, and return the real parts if all imaginary ones are below ``tol`` epsilons.

    A ``tol`` of at most 1 is the limit itself.
    """
    x = _array("real_if_close", a)
    if x.dtype.kind != "c":
        return x
    limit = tol * float(np.finfo(x.dtype).eps) if tol > 1 else tol
    return x.real if (abs(x.imag) < limit).all() else x


def unwrap(
    p: Operand, discont: float | None = None, axis: int = -1, *, period: float = 2 * np.pi
) -> Array:
    """Add multiples of ``period``, so that no step along ``axis`` exceeds half of it.

    Steps below ``discont`` are left as they are.
    """
    x = _array("unwrap", p)
    steps = diff(x, axis=axis)
    are_integers = np.result_type(steps.dtype, period).kind in "iu"
    half = period // 2 if are_integers else period / 2
    wrapped = (steps + half) % period - half
    if not (are_integers and period % 2):
        # Half a period could go either way, and keeps its sign.
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    result = x.astype(jumps.dtype)
    later = (*[slice(None)] * (axis % x.ndim), slice(1, None))
    result[later] = x[later] + jumps.cumsum(axis)
    return result


def nan_to_num(
    x: Operand,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    """Replace NaN and the infinities: by default, with zero and the largest finite numbers."""
    if not copy and isinstance(x, np.ndarray):
        raise ArgumentError(
            "nan_to_num: copy=False cannot write to a NumPy array; call np.nan_to_num, or drop "
            "copy= and keep the result"
        )
    x = _array("nan_to_num", x)
    if x.dtype.kind not in "fc":
        return _COPY._apply(x) if copy else x
    largest = float(np.finfo(x.dtype).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return _NAN_TO_NUM._apply(x, nan, high, low, out=None if copy else x)


def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Return where ``abs(a - b) <= atol + rtol * abs(b)``."""
    return _ISCLOSE._apply(a, b, rtol, atol, bool(equal_nan))


def allclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Wait, and return whether `isclose` holds everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> bool:
    """Wait, and return whether the shapes and all elements are equal."""
    a, b = map(array_of, as_views("array_equal", a1=a1, a2=a2))
    if a.shape != b.shape:
        return False
    return bool((equal(a, b) | (isnan(a) & isnan(b)) if equal_nan else equal(a, b)).all())


def array_equiv(a1: Operand, a2: Operand) -> bool:
    """Wait, and return whether the shapes broadcast and all elements are equal."""
    a, b = map(array_of, as_views("array_equiv()", a1=a1, a2=a2))
    pairs = zip(a.shape[::-1], b.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in pairs) and bool((a == b).all())
