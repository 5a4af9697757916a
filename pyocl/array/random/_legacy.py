"""NumPy's older interface, and the global generator behind the module's functions."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl.array._base import Array
from pyocl.array.random._draw import ANY, Numbers, Size, distribution
from pyocl.array.random._generator import Generator
from pyocl.array.random._state import Seed


class RandomState(Generator):
    """A `Generator` that also has the methods of NumPy's ``RandomState``."""

    def __init__(self, seed: Seed = None) -> None:
        super().__init__(seed)

    def seed(self, seed: Seed = None) -> None:
        """Start again from ``seed``, or from fresh entropy."""
        self._state.restart(seed)

    def get_state(self, legacy: bool = True) -> dict[str, Any]:
        """Return what `set_state` takes to come back to this point: always a dictionary."""
        return self._state.state

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Go back to where `get_state` was called."""
        self._state.state = state

    def rand(self, *args: int) -> Array:
        """Return values uniform in [0, 1), in the shape ``args``."""
        return self.random(args)

    def randn(self, *args: int) -> Array:
        """Return standard normal values, in the shape ``args``."""
        return self.standard_normal(args)

    def random_sample(self, size: Size = None) -> Array:
        """Return values uniform in [0, 1)."""
        return self.random(size)

    def randint(
        self, low: Numbers, high: Numbers | None = None, size: Size = None, dtype: DTypeLike = int
    ) -> Array:
        """Return integers uniform in [low, high), or in [0, low)."""
        return self.integers(low, high, size, dtype)

    def random_integers(
        self, low: Numbers, high: Numbers | None = None, size: Size = None
    ) -> Array:
        """Return integers uniform in [low, high], or in [1, low]."""
        low, high = (1, low) if high is None else (low, high)
        return self.integers(low, high, size, endpoint=True)

    def tomaxint(self, size: Size = None) -> Array:
        """Return integers uniform from 0 to the largest int64."""
        return self.integers(2**63, size=size)

    @distribution
    def uniform(
        self,
        low: Numbers = 0.0,
        high: Numbers = 1.0,
        size: Size = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Return values uniform between two bounds, which may come in either order."""
        first, last = self._draw("uniform", size, dtype, low=low, high=high).parameters(ANY, ANY)
        return super().uniform(np.minimum(first, last), np.maximum(first, last), size, dtype)


GLOBAL = RandomState()


def _reseed_in_child() -> None:
    """Without a seed, forked workers must not all draw the same numbers."""
    if not GLOBAL._state.is_seeded:
        GLOBAL.seed()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed_in_child)
