"""The table of elementwise functions. `Operation` explains the code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyocl._dtypes import DType
from pyocl.array._math.operation import Kind, Lengthy, Operation, Vector
from pyocl.array._math.ufuncs import (
    Binary,
    BinaryPair,
    Comparison,
    OfAngle,
    Power,
    Ufunc,
    Unary,
    UnaryPair,
)


def _wrapping(operator: str) -> str:
    return f"($T)(($WORD)$a {operator} ($WORD)$b)"


def _builtin(name: str, ufunc: np.ufunc, doc: str, for_complex: str | None = None) -> Unary:
    """Return a function that OpenCL C has for real numbers, and complex.h for complex."""
    return Unary(name, ufunc, doc, f=Lengthy(f"{name}($a)"), c=for_complex or f"F({name})($a)")


def _rounding(name: str, ufunc: np.ufunc, doc: str) -> Unary:
    return Unary(name, ufunc, doc, biu=Vector("$a"), fc=Vector(f"{name}($a)"))


def _extreme(name: str, ufunc: np.ufunc, doc: str, operator: str, kept_if_nan: str) -> Binary:
    """Return a function that picks ``$a`` if the operator holds, or that operand is NaN."""
    ordered = "F(less_equal)($a, $b)" if operator == "<=" else "F(less_equal)($b, $a)"
    return Binary(
        name,
        ufunc,
        doc,
        biu=Vector(f"$a {operator} $b ? $a : $b"),
        f=Vector(f"$a {operator} $b || {kept_if_nan} != {kept_if_nan} ? $a : $b"),
        c=f"{ordered} || F(isnan)({kept_if_nan}) ? $a : $b",
    )


def _as_bools(kinds: tuple[Kind, ...], dtype: DType | None) -> Sequence[DType]:
    is_record = any(isinstance(kind, np.dtype) and kind.kind == "V" for kind in kinds)
    if is_record or (dtype is not None and dtype.kind != "b"):
        raise TypeError
    return [np.dtype(bool)] * (len(kinds) + 1)


def _parts(ufunc: np.ufunc, doc: str, *codes: str) -> UnaryPair:
    """Return a function that takes a float apart, given the code for each part."""

    def promote(at: int, kinds: tuple[Kind, ...], _: DType | None) -> Sequence[DType]:
        resolve: Any = ufunc.resolve_dtypes
        source, *results = resolve((*kinds, None, None))
        return source, results[at]

    name = ufunc.__name__
    parts = [Operation(name, partial(promote, at), f=code) for at, code in enumerate(codes)]
    return UnaryPair(ufunc, doc, *parts)


_NEGATED = "($T)(0 - ($WORD)$a)"
# As pow takes it: positive for -0 and for -inf.
_ROOT = "sqrt($a == 0 || $a == -INFINITY ? fabs($a) : $a)"
# A CPU driver's pow leaves its vectors for a negative base, and is then many times slower.
_POWER = Lengthy(
    "$a < 0 && $a != -INFINITY && trunc($b) != $b ? ($T)NAN : "
    "copysign(pow(fabs($a), $b), fabs($b - 2 * trunc($b / 2)) == 1 ? $a : fabs($a))"
)
_SQUARE = {"iu": "($T)(($WORD)$a * ($WORD)$a)", "f": Vector("$a * $a"), "c": "pyocl_cmul($a, $a)"}

# Arithmetic
add = Binary(
    "add", np.add, "x1 + x2.", b=Vector("$a | $b"), iu=_wrapping("+"), fc=Vector("$a + $b")
)
subtract = Binary("subtract", np.subtract, "x1 - x2.", iu=_wrapping("-"), fc=Vector("$a - $b"))
multiply = Binary(
    "multiply",
    np.multiply,
    "x1 * x2.",
    b=Vector("$a & $b"),
    iu=_wrapping("*"),
    f=Vector("$a * $b"),
    c="pyocl_cmul($a, $b)",
)
divide = Binary("divide", np.divide, "x1 / x2.", f=Vector("$a / $b"), c="pyocl_cdiv($a, $b)")
floor_divide = Binary(
    "floor_divide",
    np.floor_divide,
    "x1 // x2. An integer divided by zero gives 0.",
    iuf="F(floor_divide)($a, $b)",
)
remainder = Binary(
    "remainder", np.remainder, "x1 % x2, which has the sign of x2.", iuf="F(remainder)($a, $b)"
)
divmod = BinaryPair(np.divmod, "x1 // x2 and x1 % x2.", floor_divide, remainder)
fmod = Binary(
    "fmod",
    np.fmod,
    "C's remainder, which has the sign of x1.",
    iu="F(fmod)($a, $b)",
    f=Lengthy("fmod($a, $b)"),
)
pow = Power(
    "pow",
    "x1 ** x2. For integers with an array of signed exponents, waits to check the signs.",
    {
        2: _SQUARE,
        1: {"f": Vector("$a")},
        0.5: {"f": Vector("sqrt($a)"), "c": "F(sqrt)($a)"},
        -1: {"f": Vector("1 / $a"), "c": "F(reciprocal)($a)"},
        # Many times faster than pow, and within two units in the last place.
        3: {"f": Vector("$a * $a * $a")},
        4: {"f": Vector("$a * $a * ($a * $a)")},
        -2: {"f": Vector("1 / $a / $a")},
        -3: {"f": Vector("1 / $a / ($a * $a)")},
        1.5: {"f": Vector(f"fabs($a) * {_ROOT}")},
        -0.5: {"f": Vector(f"1 / {_ROOT}")},
        -1.5: {"f": Vector(f"1 / fabs($a) / {_ROOT}")},
    },
    iuc="F(pow)($a, $b)",
    f=_POWER,
)
float_power = Binary(
    "float_power",
    np.float_power,
    "x1 ** x2, in double precision.",
    f=_POWER,
    c="F(pow)($a, $b)",
)
gcd = Binary("gcd", np.gcd, "The greatest common divisor.", iu="F(gcd)($a, $b)")
lcm = Binary("lcm", np.lcm, "The least common multiple.", iu="F(lcm)($a, $b)")
negative = Unary("negative", np.negative, "-x.", iu=_NEGATED, fc=Vector("-$a"))
positive = Unary("positive", np.positive, "+x.", iufc=Vector("$a"))
abs = Unary(
    "abs",
    np.absolute,
    "The absolute value, or a complex number's modulus.",
    bu=Vector("$a"),
    i="($T)abs($a)",
    f=Vector("fabs($a)"),
    c="F(abs)($a)",
)
fabs = Unary("fabs", np.fabs, "The absolute value, as a float.", f=Vector("fabs($a)"))
sign = Unary(
    "sign",
    np.sign,
    "x / abs(x), or 0 for a zero.",
    iu="($a > 0) - ($a < 0)",
    f=Vector("$a != $a ? $a : $a == 0 ? fabs($a) : sign($a)"),
    c="F(sign)($a)",
)
heaviside = Binary(
    "heaviside",
    np.heaviside,
    "0 where x1 is negative, x2 where it is zero, and 1 where it is positive.",
    f="$a != $a ? $a : $a == 0 ? $b : $a > 0",
)
conj = Unary(
    "conj", np.conjugate, "The complex conjugate.", iuf=Vector("$a"), c="($COMPLEX)($a.x, -$a.y)"
)
square = Unary("square", np.square, "x * x.", **_SQUARE)
reciprocal = Unary(
    "reciprocal",
    np.reciprocal,
    "1 / x, which is truncated for integers.",
    u="$a == 1",
    i="($a == 1) - ($a == -1)",
    f=Vector("1 / $a"),
    c="F(reciprocal)($a)",
)
sqrt = Unary("sqrt", np.sqrt, "The principal square root.", f=Vector("sqrt($a)"), c="F(sqrt)($a)")
cbrt = _builtin("cbrt", np.cbrt, "The real cube root.")
hypot = Binary(
    "hypot", np.hypot, "sqrt(x1**2 + x2**2), without overflow.", f=Lengthy("hypot($a, $b)")
)
maximum = _extreme("maximum", np.maximum, "The larger, or NaN if either is.", ">=", "$a")
minimum = _extreme("minimum", np.minimum, "The smaller, or NaN if either is.", "<=", "$a")
fmax = _extreme("fmax", np.fmax, "The larger, ignoring a NaN.", ">=", "$b")
fmin = _extreme("fmin", np.fmin, "The smaller, ignoring a NaN.", "<=", "$b")

# Exponentials and logarithms
exp = _builtin("exp", np.exp, "e ** x.")
exp2 = _builtin("exp2", np.exp2, "2 ** x.", "F(exp)($a * $LN2)")
expm1 = _builtin("expm1", np.expm1, "exp(x) - 1, accurate for small x.")
log = _builtin("log", np.log, "The natural logarithm.")
log2 = _builtin("log2", np.log2, "The logarithm to base 2.", "F(log)($a) * $LOG2E")
log10 = _builtin("log10", np.log10, "The logarithm to base 10.", "F(log)($a) * $LOG10E")
log1p = _builtin("log1p", np.log1p, "log(1 + x), accurate for small x.")
logaddexp = Binary(
    "logaddexp",
    np.logaddexp,
    "log(exp(x1) + exp(x2)), without overflow.",  # Equal infinities have no difference.
    f=Lengthy("$a == $b ? $a + $LN2 : fmax($a, $b) + log1p(exp(-fabs($a - $b)))"),
)
logaddexp2 = Binary(
    "logaddexp2",
    np.logaddexp2,
    "log2(2**x1 + 2**x2), without overflow.",
    f=Lengthy("$a == $b ? $a + 1 : fmax($a, $b) + log1p(exp2(-fabs($a - $b))) * $LOG2E"),
)

# Trigonometry
sin = OfAngle("sin", np.sin, "The sine.", f=Lengthy("sin($a)"), c="F(sin)($a)")
cos = OfAngle("cos", np.cos, "The cosine.", f=Lengthy("cos($a)"), c="F(cos)($a)")
tan = OfAngle("tan", np.tan, "The tangent.", f=Lengthy("tan($a)"), c="F(tan)($a)")
asin = _builtin("asin", np.arcsin, "The inverse sine.")
acos = _builtin("acos", np.arccos, "The inverse cosine.")
atan = _builtin("atan", np.arctan, "The inverse tangent.")
atan2 = Binary("atan2", np.arctan2, "The angle of the point (x2, x1).", f=Lengthy("atan2($a, $b)"))
sinh = _builtin("sinh", np.sinh, "The hyperbolic sine.")
cosh = _builtin("cosh", np.cosh, "The hyperbolic cosine.")
tanh = _builtin("tanh", np.tanh, "The hyperbolic tangent.")
asinh = _builtin("asinh", np.arcsinh, "The inverse hyperbolic sine.")
acosh = _builtin("acosh", np.arccosh, "The inverse hyperbolic cosine.")
atanh = _builtin("atanh", np.arctanh, "The inverse hyperbolic tangent.")
deg2rad = Unary("deg2rad", np.deg2rad, "Degrees in radians.", f=Vector("$a * ($PI / 180)"))
rad2deg = Unary("rad2deg", np.rad2deg, "Radians in degrees.", f=Vector("$a * (180 / $PI)"))

# Floating point
ceil = _rounding("ceil", np.ceil, "Round up.")
floor = _rounding("floor", np.floor, "Round down.")
trunc = _rounding("trunc", np.trunc, "Round towards zero.")
rint = _rounding("rint", np.rint, "Round to the nearest whole float, and halves to even.")
copysign = Binary("copysign", np.copysign, "x1 with the sign of x2.", f=Vector("copysign($a, $b)"))
nextafter = Binary(
    "nextafter",
    np.nextafter,
    "The neighbour of x1 in the direction of x2.",
    e="F(next_half)($a, $b)",
    # Some drivers return x1 for two zeros.
    f=Lengthy("$a == $b ? $b : nextafter($a, $b)"),
)
spacing = Unary(
    "spacing",
    np.spacing,
    "The step from x to its neighbour away from zero. For float16, towards infinity.",
    e="isinf($a) ? NAN : $a == 65504 ? INFINITY : F(next_half)($a, INFINITY) - $a",
    f="nextafter($a, $a < 0 ? ($T)-INFINITY : ($T)INFINITY) - $a",
)
ldexp = Binary("ldexp", np.ldexp, "x1 * 2**x2.", f="ldexp($a, (int)clamp((long)$b, -4096L, 4096L))")
frexp = _parts(
    np.frexp,
    "The mantissa, from 0.5 up to 1, and the exponent of two.",
    "F(mantissa)($a)",
    "F(exponent)($a)",
)
modf = _parts(
    np.modf,
    "The fractional and the whole part, both with the sign of x.",
    Vector("copysign(fabs($a) == INFINITY ? 0 : $a - trunc($a), $a)"),
    Vector("trunc($a)"),
)
signbit = Unary("signbit", np.signbit, "Whether the sign bit is set.", f="signbit($a) != 0")
isnan = Unary("isnan", np.isnan, "Whether x is NaN.", biu="0", f="$a != $a", c="F(isnan)($a)")
isinf = Unary(
    "isinf",
    np.isinf,
    "Whether x, or either part of it, is infinite.",
    biu="0",
    f="fabs($a) == INFINITY",
    c="isinf($a.x) || isinf($a.y)",
)
isfinite = Unary(
    "isfinite",
    np.isfinite,
    "Whether x is neither infinite nor NaN.",
    biu="1",
    f="fabs($a) < INFINITY",
    c="isfinite($a.x) && isfinite($a.y)",
)

# Comparisons
equal = Comparison("equal", np.equal, "x1 == x2.", "==", "$a.x == $b.x && $a.y == $b.y")
not_equal = Comparison("not_equal", np.not_equal, "x1 != x2.", "!=", "$a.x != $b.x || $a.y != $b.y")
less = Comparison("less", np.less, "x1 < x2.", "<", "F(less)($a, $b)")
less_equal = Comparison("less_equal", np.less_equal, "x1 <= x2.", "<=", "F(less_equal)($a, $b)")
greater = Comparison("greater", np.greater, "x1 > x2.", ">", "F(less)($b, $a)")
greater_equal = Comparison(
    "greater_equal", np.greater_equal, "x1 >= x2.", ">=", "F(less_equal)($b, $a)"
)

# Logic and bits
logical_and = Binary("logical_and", _as_bools, "Whether both are nonzero.", b=Vector("$a & $b"))
logical_or = Binary("logical_or", _as_bools, "Whether either is nonzero.", b=Vector("$a | $b"))
logical_xor = Binary("logical_xor", _as_bools, "Whether just one is nonzero.", b=Vector("$a ^ $b"))
logical_not = Unary("logical_not", _as_bools, "Whether x is zero.", b=Vector("$a ^ (uchar)1"))
bitwise_and = Binary("bitwise_and", np.bitwise_and, "x1 & x2.", biu=Vector("$a & $b"))
bitwise_or = Binary("bitwise_or", np.bitwise_or, "x1 | x2.", biu=Vector("$a | $b"))
bitwise_xor = Binary("bitwise_xor", np.bitwise_xor, "x1 ^ x2.", biu=Vector("$a ^ $b"))
bitwise_invert = Unary(
    "bitwise_invert", np.invert, "~x.", b=Vector("$a ^ (uchar)1"), iu=Vector("~$a")
)
bitwise_count = Unary(
    "bitwise_count", np.bitwise_count, "The number of ones in abs(x).", iu="popcount(abs($a))"
)
bitwise_left_shift = Binary(
    "bitwise_left_shift",
    np.left_shift,
    "x1 << x2. A count that is negative or past the width shifts every bit out.",
    iu="F(left_shift)($a, $b)",
)
bitwise_right_shift = Binary(
    "bitwise_right_shift",
    np.right_shift,
    "x1 >> x2. A count that is negative or past the width shifts every bit out.",
    iu="F(right_shift)($a, $b)",
)

# NumPy's names
absolute, conjugate, mod, power, true_divide = abs, conj, remainder, pow, divide
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
degrees, radians = rad2deg, deg2rad
bitwise_not = invert = bitwise_invert
left_shift, right_shift = bitwise_left_shift, bitwise_right_shift

# Type checkers read only a literal list, and without one take the same names.
if not TYPE_CHECKING:
    __all__ = [name for name, each in globals().items() if isinstance(each, Ufunc)]
