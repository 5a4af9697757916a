"""Distributions of integers."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import pyocl.array as xp
from pyocl.array._base import Array, element_dtype
from pyocl.array.random._draw import (
    COUNT,
    PROBABILITY,
    Numbers,
    Rule,
    Size,
    Source,
    distribution,
)
from pyocl.errors import ArgumentError, InvalidValue

LARGEST_MEAN = 2.0**63 - 10 * 2.0**31.5
"""Of a Poisson distribution: ten standard deviations below the end of int64."""
MOST_ITEMS = 10**9
_ITEMS = Rule("be from 0 to below 10**9", lambda x: (x < 0) | (x >= MOST_ITEMS), is_integer=True)
_MEAN = Rule("be from 0 to 9.2e18", lambda x: ~((x >= 0) & (x <= LARGEST_MEAN)))
_ABOVE_0 = Rule("be above 0", lambda x: ~(x > 0))
_ABOVE_1 = Rule("be above 1", lambda x: ~(x > 1))
_POSSIBLE = Rule("be above 0 and at most 1", lambda x: ~((x > 0) & (x <= 1)))
_UNCERTAIN = Rule("be from 0 to below 1", lambda x: ~((x >= 0) & (x < 1)))


class Discrete(Source):
    @distribution
    def integers(
        self,
        low: Numbers,
        high: Numbers | None = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Return integers uniform in [low, high), or in [0, low); ``endpoint`` includes the end."""
        low, high = (0, low) if high is None else (low, high)
        are_ints = type(low) is int and type(high) is int  # which need no converting
        given = {} if are_ints else {"low": low, "high": high}
        draw = self._draw("integers", size, None, **given)
        element = element_dtype(dtype, draw.stream)
        if element.kind not in "biu":
            raise ArgumentError(f"integers() cannot make {element}; use uniform(), or astype()")
        bounds: list[Any] = [_bound(each) for each in draw.given.values()] or [low, high]
        start, stop = bounds
        least, most = _limits(element)
        if 0 in draw.shape:
            return draw.integers(0, 1, element)
        first = start if isinstance(start, int) else int(start.min())
        last = (stop if isinstance(stop, int) else int(stop.max())) - (not endpoint)
        if not least <= first <= last <= most:
            raise InvalidValue(
                f"integers(): {first} to {last} inclusive is empty, or beyond {element}'s "
                f"{least} to {most}"
            )
        if isinstance(start, int) and isinstance(stop, int):
            return draw.integers(first, last - first + 1, element)
        if isinstance(start, np.ndarray) and isinstance(stop, Array):
            start = draw.array(start, start.dtype)
        draw.require(start <= stop if endpoint else start < stop, "a range is empty")
        # In uint64, which wraps around, every range has a width.
        start, stop = (
            each % 2**64 if isinstance(each, int) else draw.array(each, each.dtype).astype("uint64")
            for each in (start, stop)
        )
        return (start + draw.sampled("bounded", stop - start - int(not endpoint))).astype(element)

    @distribution
    def bytes(self, length: int) -> bytes:
        """Return random bytes, on the host."""
        draw = self._draw("bytes", -(-operator.index(length) // 8))
        draw.require(length >= 0, f"'length' must not be negative, but is {length}")
        return draw.integers(0, 2**64).get().tobytes()[:length]

    @distribution
    def binomial(self, n: Numbers, p: Numbers, size: Size = None) -> Array:
        """Return the numbers of successes in ``n`` trials."""
        draw = self._draw("binomial", size, n=n, p=p)
        trials, chance = draw.parameters(COUNT, PROBABILITY)
        return draw.sampled("binomial", trials, chance, 1 - chance)

    @distribution
    def geometric(self, p: Numbers, size: Size = None) -> Array:
        """Return the numbers of trials up to and including the first success."""
        draw = self._draw("geometric", size, p=p)
        rate = -np.log1p(-draw.parameters(_POSSIBLE)[0])
        return _trials(draw.exponential() * draw.reciprocal(rate))

    @distribution
    def hypergeometric(
        self, ngood: Numbers, nbad: Numbers, nsample: Numbers, size: Size = None
    ) -> Array:
        """Return the numbers of good items among ``nsample``, drawn without replacement."""
        draw = self._draw("hypergeometric", size, ngood=ngood, nbad=nbad, nsample=nsample)
        good, bad, drawn = draw.parameters(_ITEMS, _ITEMS, COUNT)
        draw.require(drawn <= good + bad, "'nsample' must be at most ngood + nbad")
        return draw.sampled("hypergeometric", good, bad, drawn)

    @distribution
    def logseries(self, p: Numbers, size: Size = None) -> Array:
        """Return values of the logarithmic series distribution."""
        draw = self._draw("logseries", size, p=p)
        # A geometric distribution whose chance of success is (1 - p)**U (Kemp, 1981).
        log_chance = draw.operand(np.log1p(-draw.parameters(_UNCERTAIN)[0])) * draw.unit()
        return _trials(xp.log(draw.unit()) / xp.log1p(-xp.exp(log_chance)))

    @distribution
    def negative_binomial(self, n: Numbers, p: Numbers, size: Size = None) -> Array:
        """Return the numbers of failures before ``n`` successes."""
        draw = self._draw("negative_binomial", size, n=n, p=p)
        successes, chance = draw.parameters(_ABOVE_0, _POSSIBLE)
        odds = (1 - chance) / chance
        fits = odds * (successes + 10 * np.sqrt(successes)) <= LARGEST_MEAN
        draw.require(fits, "'n' is too large or 'p' too small for results in int64")
        return draw.sampled("poisson", draw.gamma(successes) * draw.operand(odds))

    @distribution
    def poisson(self, lam: Numbers = 1.0, size: Size = None) -> Array:
        """Return values of the Poisson distribution with mean ``lam``."""
        draw = self._draw("poisson", size, lam=lam)
        return draw.sampled("poisson", *draw.parameters(_MEAN))

    @distribution
    def zipf(self, a: Numbers, size: Size = None) -> Array:
        """Return integers from 1 up, with probabilities in proportion to ``k**-a``."""
        draw = self._draw("zipf", size, a=a)
        return draw.sampled("zipf", draw.parameters(_ABOVE_1)[0] - 1)


@functools.cache
def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _bound(value: Any) -> Any:
    """Return a bound of `integers` as a Python integer, or as an array of an integer dtype."""
    if value.dtype.kind == "f":
        if not ((value == np.floor(value)) & (abs(value) < 2.0**63)).all():
            raise ArgumentError("integers() takes integer bounds; round them, or use uniform()")
        value = value.astype(np.int64)
    return value if value.ndim else int(value)


def _trials(failures: Array) -> Array:
    """Return ``floor(failures) + 1`` in int64, or the largest int64 for more."""
    return xp.where(failures < 2.0**63, failures.astype(np.int64) + 1, 2**63 - 1)
