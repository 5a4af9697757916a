"""What methods share that keep their residual norms in a ring on the device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic

import numpy as np

from pyocl._engines.base import View
from pyocl.solvers._base import MAX_BATCH, Space, Status, V
from pyocl.solvers._iterative.driver import Progress

Step = Callable[[], object]


class Recurrence(Generic[V]):
    """Owns a state with the fields ``steps``, ``status`` and ``residuals``."""

    def __init__(self, space: Space[V], state_dtype: np.dtype[Any]) -> None:
        self._space = space
        self._state: View = space.record(state_dtype)
        self._reported = 0

    def settle(self) -> None:
        """Most methods update ``x`` with every step."""

    def _begin(self, start: Iterable[Step], **fields: complex) -> None:
        """Set these fields of the state and clear the others, then enqueue ``start``."""
        state = np.zeros((), self._state.dtype)
        for name, value in fields.items():
            state[name] = value
        self._space.store(self._state, state)
        self._reported = 0
        for enqueue in start:
            enqueue()

    def _run(self, steps: Iterable[Step]) -> Progress:
        """Enqueue ``steps``, and wait for what they achieve."""
        for enqueue in steps:
            enqueue()
        state = self._space.fetch(self._state)
        taken = range(self._reported, int(state["steps"]))
        self._reported = taken.stop
        ring = state["residuals"].tolist()
        return Progress(Status(int(state["status"])), [ring[step % MAX_BATCH] for step in taken])
