"""The table of special functions. Their code is in ``_engines/special/``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType
from pyocl.array._base import Array
from pyocl.array._math import Binary, Kind, Lengthy, Unary, common_dtype
from pyocl.errors import InvalidValue

_MAX_ORDER = 10_000  # as in bessel.cl: the time grows with the order


def _real(kinds: tuple[Kind, ...], dtype: DType | None) -> Sequence[DType]:
    """Return float32 if that holds every operand, and else float64."""
    found = np.promote_types(common_dtype(*kinds), np.float32)
    result = found if dtype is None else dtype
    if found.kind != "f" or result.char not in "fd":
        raise TypeError
    return [result] * (len(kinds) + 1)


def _unary(name: str, doc: str, code: str = "") -> Unary:
    return Unary(name, _real, doc, f=code or f"F({name})($a)")


def _binary(name: str, doc: str, code: str = "") -> Binary:
    return Binary(name, _real, doc, f=code or f"F({name})($a, $b)")


class _OfOrder(Binary):
    """A Bessel function whose first operand is the order."""

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        n: Any = operands[0] if isinstance(operands[0], Array) else np.asarray(operands[0])
        if n.dtype.kind in "iuf" and ((n > _MAX_ORDER) | (n < -_MAX_ORDER) | (n % 1 > 0)).any():
            raise InvalidValue(
                f"{self.__name__}: the order must be a whole number from {-_MAX_ORDER} to "
                f"{_MAX_ORDER}; for others, call SciPy's {self.__name__[0]}v on x.get()"
            )
        return super()._apply(*operands, out=out, dtype=dtype)


# The error function and the normal distribution
erf = _unary("erf", "The error function.", Lengthy("erf($a)"))
erfc = _unary("erfc", "1 - erf(x), accurate for large x.", Lengthy("erfc($a)"))
erfcx = _unary("erfcx", "exp(x**2) * erfc(x), without overflow.")
erfinv = _unary("erfinv", "The inverse of erf.", "F(erfinv_given)($a, (1 - $a) * (1 + $a))")
erfcinv = _unary("erfcinv", "The inverse of erfc.", "F(erfinv_given)(1 - $a, $a * (2 - $a))")
ndtr = _unary("ndtr", "The standard normal distribution function.")
log_ndtr = _unary("log_ndtr", "log(ndtr(x)), accurate in both tails.")
ndtri = _unary("ndtri", "The inverse of ndtr.")

# Gamma and beta
gamma = _unary("gamma", "The gamma function.")
gammaln = _unary("gammaln", "log(abs(gamma(x))), without overflow.")
gammasgn = _unary("gammasgn", "The sign of gamma(x).")
rgamma = _unary("rgamma", "1 / gamma(x), which is 0 at the poles.")
digamma = psi = _unary("digamma", "The derivative of gammaln.")
beta = _binary("beta", "gamma(x1) * gamma(x2) / gamma(x1 + x2).")
betaln = _binary("betaln", "log(abs(beta(x1, x2))), without overflow.")
gammainc = _binary(
    "gammainc",
    "The regularised lower incomplete gamma function with parameter x1, at x2.",
    "F(incomplete_gamma)($a, $b, 0)",
)
gammaincc = _binary(
    "gammaincc", "1 - gammainc(x1, x2), accurate where small.", "F(incomplete_gamma)($a, $b, 1)"
)
gammaincinv = _binary(
    "gammaincinv", "The x for which gammainc(x1, x) is x2.", "F(gamma_quantile)($a, $b, 0)"
)
gammainccinv = _binary(
    "gammainccinv", "The x for which gammaincc(x1, x) is x2.", "F(gamma_quantile)($a, $b, 1)"
)

# Logistic functions and entropies
expit = _unary("expit", "The logistic function, 1 / (1 + exp(-x)).", Lengthy("1 / (1 + exp(-$a))"))
logit = _unary(
    "logit",
    "log(x / (1 - x)), the inverse of expit.",
    Lengthy("$a < 0.25f ? log($a / (1 - $a)) : log1p((2 * $a - 1) / (1 - $a))"),
)
log_expit = _unary(
    "log_expit",
    "log(expit(x)), accurate in both tails.",
    Lengthy("($a < 0 ? $a : 0) - log1p(exp(-fabs($a)))"),
)
xlogy = _binary(
    "xlogy", "x1 * log(x2), or 0 if x1 is.", Lengthy("$a == 0 && $b == $b ? 0 : $a * log($b)")
)
xlog1py = _binary(
    "xlog1py", "x1 * log1p(x2), or 0 if x1 is.", Lengthy("$a == 0 && $b == $b ? 0 : $a * log1p($b)")
)
entr = _unary(
    "entr",
    "-x * log(x), which is 0 at 0 and -inf below.",
    Lengthy("$a < 0 ? -INFINITY : $a == 0 ? 0 : -$a * log($a)"),
)
rel_entr = _binary("rel_entr", "x1 * log(x1 / x2), which is 0 if x1 is, and inf if either is < 0.")

# Bessel functions
j0 = _unary("j0", "The Bessel function of the first kind, of order 0.")
j1 = _unary("j1", "The Bessel function of the first kind, of order 1.")
y0 = _unary("y0", "The Bessel function of the second kind, of order 0.")
y1 = _unary("y1", "The Bessel function of the second kind, of order 1.")
jn = _OfOrder("jn", _real, "J of the whole order x1, at x2.", f="F(jn)($a, $b)")
yn = _OfOrder("yn", _real, "Y of the whole order x1, at x2.", f="F(yn)($a, $b)")
i0 = _unary("i0", "The modified Bessel function I, of order 0.", "F(bessel_i)($a, 0, 0)")
i1 = _unary("i1", "The modified Bessel function I, of order 1.", "F(bessel_i)($a, 1, 0)")
i0e = _unary("i0e", "exp(-abs(x)) * i0(x), without overflow.", "F(bessel_i)($a, 0, 1)")
i1e = _unary("i1e", "exp(-abs(x)) * i1(x), without overflow.", "F(bessel_i)($a, 1, 1)")
k0 = _unary("k0", "The modified Bessel function K, of order 0.", "F(bessel_k)($a, 0, 0)")
k1 = _unary("k1", "The modified Bessel function K, of order 1.", "F(bessel_k)($a, 1, 0)")
k0e = _unary("k0e", "exp(x) * k0(x), without underflow.", "F(bessel_k)($a, 0, 1)")
k1e = _unary("k1e", "exp(x) * k1(x), without underflow.", "F(bessel_k)($a, 1, 1)")

if not TYPE_CHECKING:  # Type checkers read only a literal list.
    __all__ = [name for name, each in globals().items() if isinstance(each, Unary | Binary)]
