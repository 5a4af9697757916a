"""What the library's preconditioners have in common."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike

from pyocl._algorithms.elementwise import assign
from pyocl._core.queue import Queue
from pyocl._dtypes import DType
from pyocl.array._operands import writable
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._protocols import Space, V
from pyocl.solvers._system import operator_and_space


class Preconditioner(abc.ABC, Generic[V]):
    """An operator that approximates the inverse of another."""

    _space: Space[V]

    def __init__(self, A: Any, **options: Any) -> None:
        function = f"{type(self).__name__}()"
        operator, space = operator_and_space(function, A)
        self._set_up(function, operator, space, **options)

    @classmethod
    def _named(cls, function: str, operator: Any, space: Space[V]) -> Preconditioner[V]:
        """Return the default one for a solver's checked operator."""
        made = cls.__new__(cls)
        made._set_up(function, operator, space)
        return made

    @abc.abstractmethod
    def _set_up(self, function: str, operator: Any, space: Space[Any]) -> None:
        """Keep ``space``, and do all the allocating and waiting. Errors name ``function``."""

    @abc.abstractmethod
    def _bind_product(self, x: V, out: V) -> Callable[[], None]:
        """Return a function that enqueues ``out = M @ x``, for contiguous, separate vectors."""

    @property
    def shape(self) -> tuple[int, int]:
        return self._space.size, self._space.size

    @property
    def dtype(self) -> DType:
        return self._space.dtype

    @property
    def queue(self) -> Queue:
        """The queue that orders this preconditioner's operations."""
        return self._space.stream.queue._share()

    def apply(self, x: V | ArrayLike, *, out: V) -> None:
        """Enqueue ``out = M @ x``. Only strided or overlapping vectors need temporary copies."""
        space = self._space
        writable(f"{type(self).__name__}.apply()", "out", out)
        source, target = space.vector("x", x), space.vector("out", out)
        x_part, out_part = space.part(source), space.part(target)
        if not x_part.contiguous:
            source = space.zeros()
            assign(space.part(source), x_part)
        if out_part.contiguous and not out_part.may_overlap(space.part(source)):
            self._bind_product(source, target)()
        else:
            assign(out_part, space.part(self @ source))

    def __matmul__(self, x: V | ArrayLike) -> V:
        out = self._space.zeros()
        self.apply(x, out=out)
        return out

    def __repr__(self) -> str:
        return f"<{type(self).__name__} shape={self.shape} dtype={self.dtype}>"


def checked_count(function: str, name: str, value: object, most: int) -> int:
    """Return an option that must be a whole number from 1 to ``most``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{function}: '{name}' must be an integer, not {value!r}")
    if not 1 <= value <= most:
        raise InvalidValue(f"{function}: '{name}' must be from 1 to {most}, not {value}")
    return int(value)
