"""A generator's state: its seed, and how many of Philox's counters it has used."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl.array._base import Array
from pyocl.errors import ArgumentError, InvalidValue

Seed = (
    int
    | Sequence[int]
    | NDArray[np.integer[Any]]
    | Array
    | np.random.SeedSequence
    | np.random.BitGenerator
    | None
)
_NAME = "Philox4x32-10"
# One lock for all generators, so that a fork can wait until no thread holds it.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    if isinstance(seed, np.random.BitGenerator):
        seed = seed.random_raw(4)  # unlike its seed, these differ after `jumped()`
    try:
        return np.random.SeedSequence(seed.tolist() if isinstance(seed, Array) else seed)
    except (TypeError, ValueError) as error:
        kind = InvalidValue if isinstance(error, ValueError) else ArgumentError
        raise kind(
            f"a seed is None, an integer from 0 up or a list of them, not {seed!r}"
        ) from None


class PhiloxState:
    """What a generator has in place of NumPy's bit generator."""

    def __init__(self, seed: Seed, counter: int = 0) -> None:
        self.restart(seed, counter)

    def restart(self, seed: Seed, counter: int = 0) -> None:
        seeds = seed_sequence(seed)
        key = int(seeds.generate_state(1, np.uint64)[0])
        with _LOCK:
            self.seed_seq, self.key, self.counter = seeds, key, counter
            self.is_seeded = seed is not None

    def reserve(self, count: int) -> tuple[int, int]:
        """Return the key, and the first of ``count`` counters that nobody else gets."""
        with _LOCK:
            self.counter += count
            return self.key, self.counter - count

    def spawn(self, n_children: int) -> list[PhiloxState]:
        with _LOCK:
            return [PhiloxState(seeds) for seeds in self.seed_seq.spawn(n_children)]

    @property
    def state(self) -> dict[str, Any]:
        with _LOCK:
            state = {"seeds": self.seed_seq.state, "counter": self.counter}
        return {"bit_generator": _NAME, "state": state}

    @state.setter
    def state(self, value: Mapping[str, Any]) -> None:
        try:
            name, state = value["bit_generator"], value["state"]
            seeds, counter = np.random.SeedSequence(**state["seeds"]), int(state["counter"])
        except (KeyError, TypeError, ValueError):
            name = None
        if name != _NAME or not 0 <= counter < 2**64:
            raise InvalidValue(
                "this is not the state of a device generator, such as get_state() returns; "
                "NumPy's own states do not carry over, so start from a seed"
            )
        self.restart(seeds, counter)
