"""NumPy's rules for the width of a histogram's bins."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pyocl._engines.sort import partitioned_values
from pyocl.array._base import Array, array_of, view_of

Counter = Callable[[int], Array]
"""Counts the values in so many bins."""


def _sqrt(x: Array, spread: float, count: Counter) -> float:
    return spread / math.sqrt(x.size)


def _sturges(x: Array, spread: float, count: Counter) -> float:
    return spread / (math.log2(x.size) + 1)


def _rice(x: Array, spread: float, count: Counter) -> float:
    return spread / (2 * math.pow(x.size, 1 / 3))


def _scott(x: Array, spread: float, count: Counter) -> float:
    return math.pow(24 * math.sqrt(math.pi) / x.size, 1 / 3) * float(x.std())


def _doane(x: Array, spread: float, count: Counter) -> float:
    n = x.size
    if n <= 2 or not (deviation := float(x.std())) > 0:
        return 0
    skew = float((((x - x.mean()) / deviation) ** 3).mean())
    error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return spread / (1 + math.log2(n) + math.log2(1 + abs(skew) / error))


def _freedman_diaconis(x: Array, spread: float, count: Counter) -> float:
    places = [divmod((x.size - 1) * quarters, 4) for quarters in (1, 3)]
    ranks = sorted({min(below + step, x.size - 1) for below, _ in places for step in (0, 1)})
    ordered = array_of(partitioned_values(view_of(x), ranks))
    low, high = (np.quantile(ordered[at : at + 2].get(), rest / 4) for at, rest in places)
    return 2 * float(high - low) * math.pow(x.size, -1 / 3)


def _auto(x: Array, spread: float, count: Counter) -> float:
    least = _sqrt(x, spread, count) / 2
    return min(max(_freedman_diaconis(x, spread, count), least), _sturges(x, spread, count))


def _stone(x: Array, spread: float, count: Counter) -> float:
    n = x.size

    def risk(bins: int) -> float:
        shares = count(bins).get() / n
        return (2 - (n + 1) * float(shares @ shares)) / (spread / bins)

    return spread and spread / min(range(1, max(100, math.isqrt(n)) + 1), key=risk)


WIDTH_RULES = {
    "auto": _auto,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _sqrt,
    "stone": _stone,
    "sturges": _sturges,
}
"""Each takes the values, of which there are some, and the largest less the smallest."""
