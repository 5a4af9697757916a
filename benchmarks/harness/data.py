"""Host data, made once and shared."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import pyocl as cl


def square_side() -> int:
    """The side of a square array: 2^24 elements on a CPU, and 2^26 on other devices."""
    return 4096 if cl.current_queue().device.is_cpu else 8192


@functools.cache
def uniform(seed: int = 0) -> Any:
    """Return a float64 vector of `square_side` squared values in [0, 1)."""
    values = np.random.default_rng(seed).random(square_side() ** 2)
    values.flags.writeable = False
    return values


def whole_numbers(dtype: str) -> Any:
    """Return as many small whole numbers, which add up exactly in any order."""
    return np.random.default_rng(0).integers(-4, 5, square_side() ** 2, np.int8).astype(dtype)


def describe(array: Any) -> str:
    """Return a shape and dtype, as in ``2^26 float64``."""
    if array.ndim == 1 and array.size > 1 << 16 and array.size.bit_count() == 1:
        return f"2^{array.size.bit_length() - 1} {array.dtype}"
    return f"{' x '.join(map(str, array.shape))} {array.dtype}"
