"""The generator: making, copying and pickling one."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

from pyocl._core.queues import Queue
from pyocl._runtime import Stream, stream_for
from pyocl.array._base import Place, stream_at
from pyocl.array.random._continuous import Continuous
from pyocl.array.random._discrete import Discrete
from pyocl.array.random._multivariate import Multivariate
from pyocl.array.random._sequences import Sequences
from pyocl.array.random._state import PhiloxState, Seed
from pyocl.errors import InvalidValue

G = TypeVar("G", bound="Generator")


def default_rng(
    seed: Seed | Generator = None, *, device: Place = None, queue: Queue | None = None
) -> Generator:
    """Return a generator for ``seed``, or for fresh entropy.

    Its arrays are made on ``device`` or ``queue``, or else on the queue that is current then.
    """
    stream = None if device is None and queue is None else stream_at(device, queue)
    if isinstance(seed, Generator):
        if stream not in (None, seed._stream or stream_for(None)):
            raise InvalidValue("default_rng() cannot move a generator to a queue; pass a seed")
        return seed
    return _placed(Generator(seed), stream)


class Generator(Continuous, Discrete, Multivariate, Sequences):
    """A stream of random numbers, with the methods of NumPy's but other values.

    A bit generator of NumPy's serves only as a seed. Threads may share a generator.
    """

    def __init__(self, bit_generator: Seed | PhiloxState) -> None:
        given = bit_generator
        self._state = given if isinstance(given, PhiloxState) else PhiloxState(given)
        self._stream = None

    @property
    def bit_generator(self) -> Any:
        """An object with ``seed_seq``, ``spawn``, and a ``state`` to save and restore."""
        return self._state

    def spawn(self, n_children: int) -> list[Generator]:
        """Return generators that are independent of this one and of each other."""
        return [_placed(Generator(each), self._stream) for each in self._state.spawn(n_children)]

    def __getstate__(self) -> dict[str, Any]:
        return {"format": 1, "seeds": self._state.seed_seq, "counter": self._state.counter}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != 1:
            raise InvalidValue("this generator was pickled by a later pyocl; upgrade to load it")
        self._state, self._stream = PhiloxState(state["seeds"], state["counter"]), None

    def __deepcopy__(self: G, memo: dict[int, Any]) -> G:
        duplicate = object.__new__(type(self))
        duplicate.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return _placed(duplicate, self._stream)

    def __copy__(self: G) -> G:
        return self.__deepcopy__({})

    def __repr__(self) -> str:
        return f"<pyocl {type(self).__name__} (Philox4x32-10) at counter {self._state.counter}>"


def _placed(generator: G, stream: Stream | None) -> G:
    generator._stream = stream
    return generator
