"""Operators made from users' functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._runtime import stream_for
from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base.binding import Builtin, CheckedApply, local_part
from pyocl.solvers._base.operators import product, require_local, solver_dtype
from pyocl.solvers._base.protocols import (
    DistributedVector,
    Operator,
    S,
    V_contra,
)
from pyocl.solvers._base.space import (
    SINGLE_PROCESS,
    ProcessGroup,
    own_process_group,
    process_group_of,
)


class DistributedFunction(Operator[V_contra], Protocol):
    """What ``operator`` makes for distributed vectors."""

    @property
    def partition(self) -> object: ...


@overload
def operator(
    function: Callable[[Array, Array], object],
    size: int,
    dtype: DTypeLike,
    diagonal: Array | ArrayLike | None = None,
) -> Operator[Array]: ...


@overload
def operator(
    function: Callable[[S, S], object],
    size: S,
    dtype: DTypeLike,
    diagonal: S | Array | ArrayLike | None = None,
) -> DistributedFunction[S]: ...


def operator(
    function: Callable[[Any, Any], object],
    size: int | DistributedVector,
    dtype: DTypeLike,
    diagonal: Any = None,
) -> Operator[Any]:
    """Make a square operator from ``function(x, out)``, which enqueues ``out = A @ x``.

    Both are contiguous device vectors that kernels accept. The function may instead return the
    product as a new device array, which is then copied. ``diagonal`` allows ``M="jacobi"``.

    With a distributed vector as ``size``, the operator takes vectors that are spread as that one
    is, and the call is collective.
    """
    group = process_group_of(size)
    with group.collective():
        if not _takes_two_arguments(function):
            raise ArgumentError(
                f"operator(): 'function' must be callable as function(x, out), not {function!r}"
            )
        rows = size if group is SINGLE_PROCESS else group.partition.size
        if not (isinstance(rows, int | np.integer) and rows >= 0):
            raise InvalidValue(f"operator(): 'size' must be the number of rows, not {size!r}")
        apply = CheckedApply(partial(_store_product, function))
        fields = (function, apply, int(rows), solver_dtype("operator()", "dtype", dtype), group)
    if diagonal is None:
        return _Function(*fields)
    # A rank's part of the diagonal is checked where it is used, by all ranks together.
    if group is SINGLE_PROCESS and np.shape(diagonal) != (size,):
        raise InvalidValue(f"operator(): 'diagonal' has shape {np.shape(diagonal)}, not ({size},)")
    return _FunctionWithDiagonal(*fields, diagonal)


def _takes_two_arguments(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:
        pass  # A compiled function may not tell.
    return True


def _store_product(function: Callable[[Any, Any], object], x: Any, *, out: Any) -> None:
    returned = function(x, out)
    if returned is None or returned is out:
        return
    returned, target = local_part(returned), local_part(out)
    if returned is target:
        return
    if isinstance(returned, np.ndarray):
        raise ArgumentError(
            "an operator's function returned a NumPy array; store the product with "
            f"`{'out' if target is out else 'out.local'}[...] = product`, "
            "or compute it on the device"
        )
    if isinstance(returned, Array):
        if returned.shape != target.shape:
            raise InvalidValue(
                f"an operator's function returned shape {returned.shape}, not {target.shape}"
            )
        target[...] = returned


@dataclass(frozen=True, eq=False)
class _Function(Builtin):
    _function: Callable[[Any, Any], object]
    _apply: CheckedApply = field(repr=False)
    _size: int
    dtype: np.dtype[Any]
    _group: ProcessGroup = field(repr=False)

    @property
    def partition(self) -> Any:
        return self._group.partition

    @property
    def shape(self) -> tuple[int, int]:
        return self._size, self._size

    def matvec(self, x: Array | ArrayLike) -> Array:
        """Return ``A @ x`` for a vector or for columns, real or complex. SciPy calls this."""
        require_local("matvec()", self)
        stream = view_of(x).stream if isinstance(x, Array) else stream_for(None)
        return product(self.apply, self.shape, self.dtype, stream, x)

    def apply(self, x: Any, *, out: Any) -> None:
        self._apply(x, out=out)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._group is not SINGLE_PROCESS:
            raise ArgumentError("a distributed operator cannot be copied or pickled; make another")
        return operator, (self._function, self._size, self.dtype, getattr(self, "_entries", None))


own_process_group.register(_Function, lambda function: function._group)


@dataclass(frozen=True, eq=False)
class _FunctionWithDiagonal(_Function):
    _entries: object = field(repr=False)

    def diagonal(self) -> object:
        return self._entries
