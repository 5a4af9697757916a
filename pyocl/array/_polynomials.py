"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._core.compiler import diagnostics
from pyocl.array._base import Array, array_of, as_views, default_real, view_of
from pyocl.array._creation.basic import zeros_like
from pyocl.array._creation.conversion import asarray
from pyocl.array._creation.matrices import eye
from pyocl.array._creation.ranges import arange
from pyocl.array._indexing import nonzero
from pyocl.array._manipulation import concat, stack
from pyocl.array._math.convolution import convolve
from pyocl.array._sorting.sorting import sort
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

# NumPy drops the leading coefficients of a remainder up to this size.
_NEGLIGIBLE = 1e-8


def polyval(p: Polynomial, x: Polynomial) -> Any:
    """Return the polynomial's values at ``x``, by Horner's method. A `poly1d` is substituted."""
    coefficients, at = _arrays("polyval()", p=p, x=x)
    if isinstance(x, poly1d | np.poly1d):
        return functools.reduce(lambda y, c: y * poly1d(at) + c, coefficients, poly1d(at[:0]))
    y = _zeros(at, ()) if len(coefficients) else zeros_like(at)
    for coefficient in coefficients:
        y = y * at + coefficient
    return y


def polyadd(a1: Polynomial, a2: Polynomial) -> Any:
    """Return the sum of two polynomials."""
    a, b = _padded(*_vectors("polyadd()", a1=a1, a2=a2))
    return _like(a + b, a1, a2)


def polysub(a1: Polynomial, a2: Polynomial) -> Any:
    """Return the difference of two polynomials."""
    a, b = _padded(*_vectors("polysub()", a1=a1, a2=a2))
    return _like(a - b, a1, a2)


def polymul(a1: Polynomial, a2: Polynomial) -> Any:
    """Return the product of two polynomials. This waits, to drop their leading zeros."""
    a, b = map(_trimmed, _vectors("polymul()", a1=a1, a2=a2))
    return _like(convolve(a, b), a1, a2)


def polydiv(u: Polynomial, v: Polynomial) -> tuple[Any, Any]:
    """Return the quotient and the remainder of ``u / v``. This waits for the latter's degree."""
    top, bottom = (each + 0.0 for each in _vectors("polydiv()", u=u, v=v))
    rest = top.astype((top[0] + bottom[0]).dtype)
    steps, scale = len(top) - len(bottom) + 1, 1 / bottom[0]
    quotient = _zeros(rest, (max(steps, 1),))
    for k in range(steps):
        quotient[k] = scale * rest[k]
        rest[k : k + len(bottom)] -= quotient[k] * bottom
    (kept,) = nonzero(~(abs(rest) <= _NEGLIGIBLE))
    return _like(quotient, u, v), _like(rest[int(kept[0]) if kept.size else -1 :], u, v)


def polyder(p: Polynomial, m: int = 1) -> Any:
    """Return the ``m``-th derivative."""
    (c,) = _vectors("polyder()", p=p)
    for _ in range(_count("polyder()", "m", m)):
        c = c[:-1] * arange(len(c) - 1, 0, -1, device=c.device)
    return _like(c, p)


def polyint(p: Polynomial, m: int = 1, k: Array | ArrayLike | None = None) -> Any:
    """Return the ``m``-th antiderivative, with the constants ``k`` in the order of integration."""
    c, constants = _vectors("polyint()", p=p, k=0.0 if k is None else k)
    order = _count("polyint()", "m", m)
    if len(constants) != 1 and len(constants) < order:
        raise InvalidValue(f"polyint(): 'k' has {len(constants)} constants; pass 1 or {order}")
    for step in range(order):
        powers = arange(len(c), 0, -1, device=c.device)
        c = concat([c / powers, constants[step % len(constants), None]])
    return _like(c, p)


def poly(seq_of_zeros: Array | ArrayLike) -> Any:
    """Return the polynomial with these roots, or a square matrix's characteristic one.

    For complex roots this waits, since conjugate pairs give real coefficients.
    """
    (zeros,) = _arrays("poly()", seq_of_zeros=seq_of_zeros)
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] > 0:
        zeros = _linalg(zeros).eigvals(zeros)
    (zeros,) = _vectors("poly()", seq_of_zeros=zeros)
    if not zeros.size:
        return 1.0
    if zeros.dtype.char not in "fdFD":
        zeros = zeros.astype(default_real(view_of(zeros).stream))
    c = _zeros(zeros, (len(zeros) + 1,))
    c[0] = 1
    for degree, zero in enumerate(zeros, 1):
        c[1 : degree + 1] -= zero * c[:degree]
    return c.real.copy() if c.dtype.kind == "c" and (sort(zeros) == sort(zeros.conj())).all() else c


def roots(p: Polynomial) -> Array:
    """Return the roots, as the eigenvalues of the companion matrix. This waits."""
    c = _trimmed(*_vectors("roots()", p=p))
    core, real = _trimmed(c[::-1])[::-1], default_real(view_of(c).stream)
    found = _zeros(c, (0,), real)
    if len(core) > 1:
        first_row = -(core[1:] / core[0])
        dtype = core.dtype if core.dtype.kind in "fc" else real
        companion = eye(len(first_row), k=-1, dtype=dtype, device=c.device)
        companion[0] = first_row
        found = _linalg(c).eigvals(companion)
        if found.dtype.kind == "c" != dtype.kind and not found.imag.any():  # from NumPy 2.5 on
            found = found.real
    return concat([found, _zeros(found, (len(c) - len(core),))])


def polyfit(
    x: Array | ArrayLike,
    y: Array | ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Array | ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """Return the polynomial of degree ``deg`` with the least squared error. This waits.

    ``w`` multiplies the errors. ``full`` adds the other results of `linalg.lstsq` and ``rcond``,
    and ``cov`` adds the covariances of the coefficients.
    """
    given = {"x": x, "y": y} | ({} if w is None else {"w": w})
    at, values, *weights = (each + 0.0 for each in _arrays("polyfit()", **given))
    order = _count("polyfit()", "deg", deg) + 1
    lengths = {at.shape, values.shape[:1], *(each.shape for each in weights)}
    if len(lengths) > 1 or at.ndim != 1 or not at.size or values.ndim > 2:
        shapes = ", ".join(str(each.shape) for each in (at, values, *weights))
        raise ArgumentError(
            f"polyfit(): the shapes are {shapes}; pass vectors of one length above 0, or for 'y' "
            "a matrix of such columns"
        )
    cutoff = len(at) * np.finfo(at.dtype).eps if rcond is None else rcond
    # As in NumPy, the powers of float32 have double precision.
    at = at.astype(np.promote_types(at.dtype, default_real(view_of(at).stream)), copy=False)
    powers = [zeros_like(at) + 1]
    for _ in range(1, order):
        powers.append(powers[-1] * at)
    basis, columns = stack(powers[::-1]), (slice(None), *[None] * (values.ndim - 1))
    for each in weights:
        basis, values = basis * each, values * each[columns]
    scale = (basis * basis).sum(1) ** 0.5
    basis = basis / scale[:, None]
    c, residuals, rank, singular = _linalg(at).lstsq(basis.T, values, cutoff)
    c = c / scale[columns]
    if full:
        return c, residuals, rank, singular, cutoff
    if rank != order:
        message = "polyfit(): the fit is poorly conditioned; lower 'deg', or centre 'x'"
        diagnostics.warn(np.exceptions.RankWarning(message))
    if not cov:
        return c
    if cov != "unscaled" and len(at) <= order:
        raise InvalidValue(f'polyfit(): cov=True needs over {order} points; pass cov="unscaled"')
    spread = _linalg(at).inv(basis @ basis.T) / (scale[:, None] * scale)
    factor = 1 if cov == "unscaled" else residuals / (len(at) - order)
    return c, spread[(slice(None), *columns)] * factor


def _operator(function: Callable[..., Any], *, swaps: bool = False) -> Callable[..., Any]:
    return lambda self, other: function(other, self) if swaps else function(self, other)


class poly1d:
    """A polynomial that can be called on arrays, and has arithmetic.

    It takes coefficients, or with ``r`` roots. Making one waits, to drop leading zeros.
    """

    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = None  # an array on the left leaves the operator to this class

    def __init__(self, c_or_r: Polynomial, r: bool = False, variable: str | None = None) -> None:
        given = poly(c_or_r) if r else c_or_r
        self.coeffs: Array = _trimmed(*_vectors("poly1d()", c_or_r=given))
        """The coefficients, with the highest power first."""
        self.variable: str = variable or getattr(c_or_r, "variable", "x")
        """The letter to print."""

    @property
    def order(self) -> int:
        """The degree."""
        return len(self.coeffs) - 1

    @property
    def roots(self) -> Array:
        """Where the polynomial is zero."""
        return roots(self)

    @property
    def coefficients(self) -> Array:
        """The same as ``coeffs``."""
        return self.coeffs

    c = coef = coefficients
    o, r = order, roots

    def deriv(self, m: int = 1) -> poly1d:
        """Return the ``m``-th derivative."""
        return poly1d(polyder(self.coeffs, m))

    def integ(self, m: int = 1, k: Array | ArrayLike = 0) -> poly1d:
        """Return the ``m``-th antiderivative, with the constants ``k``."""
        return poly1d(polyint(self.coeffs, m, k))

    def __call__(self, x: Polynomial) -> Any:
        return polyval(self, x)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.coeffs, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(np.poly1d(self.coeffs.get()))

    def __str__(self) -> str:
        return str(np.poly1d(self.coeffs.get(), variable=self.variable))

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[Array]:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> Array:
        return self.coeffs[-1 - power] if 0 <= power <= self.order else _zeros(self.coeffs, ())

    def __setitem__(self, power: int, value: Array | complex) -> None:
        length = _count("poly1d", "a power", power) + 1
        self.coeffs, _ = _padded(self.coeffs, _zeros(self.coeffs, (length,)))
        self.coeffs[-length] = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return self.order == other.order and bool((self.coeffs == other.coeffs).all())

    def __pos__(self) -> poly1d:
        return self

    def __neg__(self) -> poly1d:
        return poly1d(-self.coeffs)

    def __pow__(self, exponent: int) -> poly1d:
        if exponent != _count("poly1d", "the exponent", exponent):
            raise InvalidValue(f"poly1d: the exponent must be a whole number, not {exponent}")
        one = poly1d(asarray([1], device=self.coeffs.device))
        return functools.reduce(polymul, [self] * int(exponent), one)

    def __mul__(self, other: Any) -> Any:
        return poly1d(self.coeffs * other) if np.isscalar(other) else polymul(self, other)

    def __truediv__(self, other: Any) -> Any:
        return polydiv(self, other) if np.ndim(other) else poly1d(self.coeffs / other)

    __add__ = __radd__ = _operator(polyadd)
    __sub__, __rsub__ = _operator(polysub), _operator(polysub, swaps=True)
    __rmul__ = __mul__


Polynomial = poly1d | Array | ArrayLike


def _arrays(function: str, **given: object) -> list[Array]:
    plain = {name: x.coeffs if isinstance(x, poly1d) else x for name, x in given.items()}
    return [*map(array_of, as_views(function, **plain))]


def _vectors(function: str, **given: object) -> list[Array]:
    arrays = _arrays(function, **given)
    for name, each in zip(given, arrays, strict=True):
        if each.ndim > 1:
            raise InvalidValue(f"{function}: '{name}' has shape {each.shape}; pass a vector")
    return [each.reshape(-1) for each in arrays]


def _like(coefficients: Array, *given: object) -> Array | poly1d:
    is_class = any(isinstance(each, poly1d | np.poly1d) for each in given)
    return poly1d(coefficients) if is_class else coefficients


def _count(function: str, name: str, value: Any) -> int:
    if value < 0:
        raise InvalidValue(f"{function}: '{name}' is {value}; pass 0 or more")
    return int(value)


def _zeros(like: Array, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> Array:
    return zeros_like(like, dtype, shape=shape)


def _padded(*vectors: Array) -> list[Array]:
    length = max(map(len, vectors))
    return [concat([_zeros(c, (length - len(c),)), c]) if len(c) < length else c for c in vectors]


def _trimmed(c: Array) -> Array:
    """Drop leading zeros, but leave one coefficient."""
    (kept,) = nonzero(c)
    return c[int(kept[0]) :] if kept.size else _zeros(c, (1,))


def _linalg(x: Array) -> Any:
    """Return `pyocl.array.linalg`, which loads on first use."""
    return x.__array_namespace__().linalg
