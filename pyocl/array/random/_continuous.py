"""Distributions of real numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import pyocl.array as xp
from pyocl.array._base import Array, delivered, real_number, view_of, writable
from pyocl.array.random._discrete import LARGEST_MEAN
from pyocl.array.random._draw import (
    ANY,
    NOT_NEGATIVE,
    POSITIVE,
    Draw,
    Numbers,
    Size,
    Source,
    distribution,
)


class Continuous(Source):
    @distribution
    def random(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return values uniform in [0, 1)."""
        draw = self._draw_for("random", size, dtype, out)
        return _into(out, draw, draw.filled("uniform", 0.0, 1.0, 1.0))

    @distribution
    def uniform(
        self,
        low: Numbers = 0.0,
        high: Numbers = 1.0,
        size: Size = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Return values uniform in [low, high)."""
        draw = self._draw("uniform", size, dtype, low=low, high=high)
        if np.isscalar(low) and np.isscalar(high):
            start = real_number("uniform()", "low", low, draw.dtype)
            stop = real_number("uniform()", "high", high, draw.dtype)
            is_finite = 0 <= stop - start <= float(np.finfo(draw.dtype).max)
            draw.require(is_finite, f"needs a finite range upwards, not {start} to {stop}")
            limit = np.nextafter(draw.dtype.type(stop), draw.dtype.type(start))
            return draw.filled("uniform", start, stop - start, limit)
        first, last = draw.array(low), draw.array(high)
        width = last - first
        is_finite_range = (width >= 0) & xp.isfinite(width)
        draw.require(is_finite_range, "needs finite ranges, with no 'high' below its 'low'")
        unit = draw.filled("uniform", 0.0, 1.0, 1.0)
        return xp.minimum(first + width * unit, xp.nextafter(last, first))

    @distribution
    def standard_normal(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return normal values with mean 0 and standard deviation 1."""
        draw = self._draw_for("standard_normal", size, dtype, out)
        return _into(out, draw, draw.normal())

    @distribution
    def normal(
        self,
        loc: Numbers = 0.0,
        scale: Numbers = 1.0,
        size: Size = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Return normal values with mean ``loc`` and standard deviation ``scale``."""
        if np.isscalar(loc) and np.isscalar(scale):
            draw = self._draw("normal", size, dtype)
            mean = real_number("normal()", "loc", loc, draw.dtype)
            deviation = real_number("normal()", "scale", scale, draw.dtype)
            draw.require(not deviation < 0, "'scale' must not be negative")
            return draw.filled("normal", mean, deviation)
        draw = self._draw("normal", size, dtype, loc=loc, scale=scale)
        center, width = map(draw.operand, draw.parameters(ANY, NOT_NEGATIVE))
        return center + width * draw.normal()

    @distribution
    def standard_exponential(
        self,
        size: Size = None,
        dtype: DTypeLike | None = None,
        method: str = "zig",
        out: Array | None = None,
    ) -> Array:
        """Return exponential values with mean 1. Any ``method`` gives the same."""
        draw = self._draw_for("standard_exponential", size, dtype, out)
        return _into(out, draw, draw.exponential())

    @distribution
    def standard_gamma(
        self,
        shape: Numbers,
        size: Size = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Return values of the gamma distribution with scale 1."""
        draw = self._draw_for("standard_gamma", size, dtype, out, shape=shape)
        return _into(out, draw, draw.gamma(*draw.parameters(NOT_NEGATIVE)))

    @distribution
    def standard_cauchy(self, size: Size = None) -> Array:
        """Return values of the Cauchy distribution with mode 0 and scale 1."""
        return 1 / xp.tan(math.pi * self._draw("standard_cauchy", size).unit())

    @distribution
    def standard_t(self, df: Numbers, size: Size = None) -> Array:
        """Return values of Student's t distribution."""
        draw = self._draw("standard_t", size, df=df)
        return draw.normal() / xp.sqrt(_mean_square(draw, *draw.parameters(POSITIVE)))

    @distribution
    def beta(self, a: Numbers, b: Numbers, size: Size = None) -> Array:
        """Return values of the beta distribution."""
        draw = self._draw("beta", size, a=a, b=b)
        first, second = draw.parameters(POSITIVE, POSITIVE)
        least = np.minimum(first, second)
        if (least >= 1).all():
            return 1 / (1 + draw.gamma(second) / draw.gamma(first))
        # Gamma(a) is Gamma(a + 1) exp(-E / a). Both may underflow, so divide them as exponents.
        exponent = draw.exponential() * draw.operand(least / first)
        exponent = exponent - draw.exponential() * draw.operand(least / second)
        ratio = draw.gamma(second + 1) / draw.gamma(first + 1)
        return 1 / (1 + ratio * xp.exp(exponent * draw.reciprocal(least)))

    @distribution
    def chisquare(self, df: Numbers, size: Size = None) -> Array:
        """Return values of the chi-square distribution."""
        draw = self._draw("chisquare", size, df=df)
        return 2 * draw.gamma(draw.parameters(POSITIVE)[0] / 2)

    @distribution
    def exponential(self, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return exponential values with mean ``scale``."""
        draw = self._draw("exponential", size, scale=scale)
        return draw.operand(*draw.parameters(NOT_NEGATIVE)) * draw.exponential()

    @distribution
    def f(self, dfnum: Numbers, dfden: Numbers, size: Size = None) -> Array:
        """Return values of the F distribution."""
        draw = self._draw("f", size, dfnum=dfnum, dfden=dfden)
        above, below = draw.parameters(POSITIVE, POSITIVE)
        return _mean_square(draw, above) / _mean_square(draw, below)

    @distribution
    def gamma(self, shape: Numbers, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of the gamma distribution."""
        draw = self._draw("gamma", size, shape=shape, scale=scale)
        shape, scale = draw.parameters(NOT_NEGATIVE, NOT_NEGATIVE)
        return draw.operand(scale) * draw.gamma(shape)

    @distribution
    def gumbel(self, loc: Numbers = 0.0, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of Gumbel's distribution of maxima."""
        draw = self._draw("gumbel", size, loc=loc, scale=scale)
        center, width = map(draw.operand, draw.parameters(ANY, NOT_NEGATIVE))
        return center - width * xp.log(draw.exponential())

    @distribution
    def laplace(self, loc: Numbers = 0.0, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of the Laplace, or double exponential, distribution."""
        draw = self._draw("laplace", size, loc=loc, scale=scale)
        center, width = map(draw.operand, draw.parameters(ANY, NOT_NEGATIVE))
        u = draw.unit()
        return center + width * xp.copysign(xp.log(2 * xp.minimum(u, 1 - u)), u - 0.5)

    @distribution
    def logistic(self, loc: Numbers = 0.0, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of the logistic distribution."""
        draw = self._draw("logistic", size, loc=loc, scale=scale)
        center, width = map(draw.operand, draw.parameters(ANY, NOT_NEGATIVE))
        u = draw.unit()
        return center + width * xp.log(u / (1 - u))

    @distribution
    def lognormal(self, mean: Numbers = 0.0, sigma: Numbers = 1.0, size: Size = None) -> Array:
        """Return values whose logarithm is normal with this mean and standard deviation."""
        draw = self._draw("lognormal", size, mean=mean, sigma=sigma)
        center, width = map(draw.operand, draw.parameters(ANY, NOT_NEGATIVE))
        return xp.exp(center + width * draw.normal())

    @distribution
    def noncentral_chisquare(self, df: Numbers, nonc: Numbers, size: Size = None) -> Array:
        """Return values of the noncentral chi-square distribution."""
        draw = self._draw("noncentral_chisquare", size, df=df, nonc=nonc)
        return _noncentral(draw, *draw.parameters(POSITIVE, NOT_NEGATIVE))

    @distribution
    def noncentral_f(
        self, dfnum: Numbers, dfden: Numbers, nonc: Numbers, size: Size = None
    ) -> Array:
        """Return values of the noncentral F distribution."""
        draw = self._draw("noncentral_f", size, dfnum=dfnum, dfden=dfden, nonc=nonc)
        above, below, nonc = draw.parameters(POSITIVE, POSITIVE, NOT_NEGATIVE)
        return _noncentral(draw, above, nonc) / draw.operand(above) / _mean_square(draw, below)

    @distribution
    def pareto(self, a: Numbers, size: Size = None) -> Array:
        """Return values of the Pareto II, or Lomax, distribution, which starts at 0."""
        draw = self._draw("pareto", size, a=a)
        return xp.expm1(draw.reciprocal(*draw.parameters(POSITIVE)) * draw.exponential())

    @distribution
    def power(self, a: Numbers, size: Size = None) -> Array:
        """Return values in [0, 1] with the density ``a * x**(a - 1)``."""
        draw = self._draw("power", size, a=a)
        return xp.exp(draw.reciprocal(*draw.parameters(POSITIVE)) * xp.log(draw.unit()))

    @distribution
    def rayleigh(self, scale: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of the Rayleigh distribution."""
        draw = self._draw("rayleigh", size, scale=scale)
        return draw.operand(*draw.parameters(NOT_NEGATIVE)) * xp.sqrt(2 * draw.exponential())

    @distribution
    def triangular(self, left: Numbers, mode: Numbers, right: Numbers, size: Size = None) -> Array:
        """Return values from ``left`` to ``right``, whose density peaks at ``mode``."""
        draw = self._draw("triangular", size, left=left, mode=mode, right=right)
        low, peak, high = draw.parameters(ANY, ANY, ANY)
        is_disordered = (low > peak) | (peak > high) | (low == high)
        draw.require(~is_disordered, "needs left <= mode <= right, and left < right")
        share, width = draw.operand((peak - low) / (high - low)), draw.operand(high - low)
        u = draw.unit()
        distance = width * xp.sqrt(xp.where(u <= share, u * share, (1 - u) * (1 - share)))
        return xp.where(u <= share, draw.operand(low) + distance, draw.operand(high) - distance)

    @distribution
    def vonmises(self, mu: Numbers, kappa: Numbers, size: Size = None) -> Array:
        """Return angles from -pi to pi, with the mode ``mu`` and the concentration ``kappa``."""
        draw = self._draw("vonmises", size, mu=mu, kappa=kappa)
        mode, kappa = draw.parameters(ANY, NOT_NEGATIVE)
        angle = draw.operand(np.fmod(mode, math.tau)) + draw.sampled("vonmises", kappa)
        return angle - math.tau * xp.rint(angle / math.tau)

    @distribution
    def wald(self, mean: Numbers, scale: Numbers, size: Size = None) -> Array:
        """Return values of the Wald, or inverse Gaussian, distribution."""
        draw = self._draw("wald", size, mean=mean, scale=scale)
        center, shape = draw.parameters(POSITIVE, POSITIVE)
        # The two roots of Michael, Schucany and Haas are the mean times and over one factor.
        y = draw.operand(center / shape / 2) * xp.square(draw.normal())
        factor = 1 + y + xp.sqrt(y) * xp.sqrt(y + 2)
        return draw.operand(center) * xp.where(draw.unit() * (1 + factor) < 1, factor, 1 / factor)

    @distribution
    def weibull(self, a: Numbers, size: Size = None) -> Array:
        """Return values of the Weibull distribution with shape ``a`` and scale 1."""
        draw = self._draw("weibull", size, a=a)
        (shape,) = draw.parameters(NOT_NEGATIVE)
        exponent = draw.reciprocal(shape) * xp.log(draw.exponential())
        return xp.exp(exponent + draw.operand(np.log(np.sign(shape))))  # 0 for a shape of 0

    def _draw_for(
        self, name: str, size: Size, dtype: DTypeLike | None, out: Array | None, **given: Any
    ) -> Draw:
        """An ``out`` gives the default size and dtype."""
        if out is not None:
            target = writable(f"{name}()", "out", out)
            size = target.shape if size is None else size
            dtype = target.dtype if dtype is None else dtype
        return self._draw(name, size, dtype, **given)


def _into(out: Array | None, draw: Draw, values: Array) -> Array:
    return values if out is None else delivered(draw.function, view_of(values), out)


def _mean_square(draw: Draw, df: Any) -> Array:
    """Return chi-square values over their degrees of freedom."""
    return draw.gamma(df / 2) / draw.operand(df / 2)


def _noncentral(draw: Draw, df: Any, nonc: Any) -> Array:
    if (df >= 1).all():
        return 2 * draw.gamma((df - 1) / 2) + xp.square(draw.normal() + draw.operand(np.sqrt(nonc)))
    mean = np.minimum(nonc / 2, LARGEST_MEAN)
    counts = draw.sampled("poisson", mean).astype(draw.dtype)
    return 2 * draw.gamma(counts + draw.operand(df / 2 + (nonc / 2 - mean)))
