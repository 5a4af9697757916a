"""Window functions, and the Bessel function that Kaiser's needs."""

from __future__ import annotations

from numpy import pi
from numpy.typing import ArrayLike

from pyocl.array._base import Array
from pyocl.array._creation.ranges import arange
from pyocl.array._math import Operation, common_dtype, functions, where, without_options

__all__ = ["bartlett", "blackman", "hamming", "hanning", "i0", "kaiser"]

_I0 = Operation("i0", lambda kinds, _: [common_dtype(*kinds, float)] * 2, f="F(bessel_i)($a, 0, 0)")


def i0(x: Array | ArrayLike) -> Array:
    """Return the modified Bessel function of the first kind, of order 0."""
    return without_options(_I0)(x)


def _positions(M: float) -> Array:
    """Return ``M`` points from -1 to 1, or the middle if there is one."""
    M = float(M) if M >= 1 else 0.0
    return arange(1 - M, M, 2.0) / (M - 1 or 1)


def bartlett(M: float) -> Array:
    """Return the triangular window of ``M`` points."""
    return 1 - abs(_positions(M))


def hanning(M: float) -> Array:
    """Return the Hann window of ``M`` points."""
    return 0.5 + 0.5 * functions.cos(pi * _positions(M))


def hamming(M: float) -> Array:
    """Return the Hamming window of ``M`` points."""
    return 0.54 + 0.46 * functions.cos(pi * _positions(M))


def blackman(M: float) -> Array:
    """Return the Blackman window of ``M`` points."""
    angles = pi * _positions(M)
    return 0.42 + 0.5 * functions.cos(angles) + 0.08 * functions.cos(2 * angles)


def kaiser(M: float, beta: float) -> Array:
    """Return the Kaiser window of ``M`` points, which is narrower for a larger ``beta``."""
    square = _positions(M) ** 2
    # A device's division may put the ends just past 1.
    return i0(float(beta) * functions.sqrt(where(square < 1, 1 - square, 0))) / i0(float(beta))
