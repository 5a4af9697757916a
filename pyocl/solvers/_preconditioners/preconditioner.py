"""What the library's preconditioners have in common."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, Generic, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.base import shared
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import DType
from pyocl._engines.elementwise import assign
from pyocl.array import Array
from pyocl.array._base import writable
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import (
    Builtin,
    Space,
    V,
    local_part,
    operator_and_space,
    own_process_group,
    process_group_of,
    product,
    require_local,
    require_same,
)
from pyocl.sparse._algebra import bindable_views


class Preconditioner(Builtin, Generic[V]):
    """An operator that approximates the inverse of another."""

    _space: Space[V]

    def __init__(self, A: Any, **options: Any) -> None:
        function = f"{type(self).__name__}()"
        group = process_group_of(A)
        with group.collective():
            operator, space = operator_and_space(function, group, A)
            given = {f"'{name}'": _plain(value) for name, value in options.items()}
            require_same(function, group, {"the preconditioner": function, **given})
            profiled_as(type(self).__name__)(self._set_up)(function, operator, space, **options)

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
    def _bind(self, x: V, out: V) -> Callable[[], None]:
        """Return a function that enqueues ``out = M @ x``, for contiguous, separate vectors."""

    def _for_space(self, space: Space[Any]) -> Preconditioner[V]:
        """Return the form that suits a solve's vectors best."""
        return self

    def _options(self) -> dict[str, object]:
        """Return what must be the same on all ranks."""
        return {}

    @property
    def partition(self) -> Any:
        """How the rows of a distributed ``A`` are spread, and None for a local one."""
        return self._space.group.partition

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of ``A``."""
        return self._space.size, self._space.size

    @property
    def dtype(self) -> DType:
        """The dtype of ``A``."""
        return self._space.dtype

    @property
    def queue(self) -> Queue:
        """The queue that orders this preconditioner's operations."""
        return shared(self._space.stream.queue)

    @profiled_as("apply")
    def apply(self, x: V | ArrayLike, *, out: V) -> None:
        """Enqueue ``out = M @ x``. Only strided or overlapping vectors need temporary copies.

        With a distributed ``A``, the call is collective.
        """
        space = self._space
        with space.group.collective():
            source = space.vector("x", x)
            writable(f"{type(self).__name__}.apply()", "out", local_part(out))
            target = space.vector("out", out)
            x_part, out_part = space.part(source), space.part(target)
            if not x_part.contiguous:
                source = space.zeros()
                assign(space.part(source), x_part)
            is_direct = out_part.contiguous and not out_part.may_overlap(space.part(source))
            if not is_direct:
                target = space.zeros()
            self._bind(source, target)()
            if not is_direct:
                assign(out_part, space.part(target))

    def bind_apply(self, x: V, out: V) -> Callable[[], None]:
        """Check two contiguous, separate vectors, and return what enqueues ``out = M @ x``."""
        bindable_views(local_part(x), local_part(out))
        return self._bind(self._space.vector("x", x), self._space.vector("out", out))

    @profiled_as("matvec")
    def matvec(self: Preconditioner[Array], x: Array | ArrayLike) -> Array:
        """Return ``M @ x`` for a vector or for columns, real or complex. SciPy calls this."""
        require_local("matvec()", self)
        return product(self.apply, self.shape, self.dtype, self._space.stream, x)

    @profiled_as("matmul")
    def __matmul__(self, x: V | ArrayLike) -> V:
        with self._space.group.collective():
            out = self._space.zeros()
            self.apply(x, out=out)
        return out

    def __copy__(self) -> Preconditioner[V]:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a preconditioner cannot be pickled; build another from the matrix")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} shape={self.shape} dtype={self.dtype}>"


own_process_group.register(Preconditioner, lambda M: M._space.group)


def _plain(option: object) -> str:
    """Spell an option alike whether it holds Python's or NumPy's numbers."""
    if isinstance(option, np.ndarray | np.generic):
        option = option.tolist()
    if isinstance(option, list | tuple):
        return f"({', '.join(map(_plain, option))})"
    return f"{option:.17g}" if isinstance(option, float) else repr(option)


def checked_count(function: str, name: str, value: object, most: int, least: int = 1) -> int:
    """Return an option that must be a whole number from ``least`` to ``most``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{function}: '{name}' must be an integer, not {value!r}")
    if not least <= value <= most:
        raise InvalidValue(f"{function}: '{name}' must be from {least} to {most}, not {value}")
    return int(value)
