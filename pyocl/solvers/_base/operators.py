"""Operators made from what users have: functions, dense arrays, and real maps of complex data."""

from __future__ import annotations

import abc
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import assign
from pyocl._runtime import Stream, stream_for
from pyocl.array import Array, empty, matmul
from pyocl.array._base import array_of, product_of, view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base.binding import Builtin, CheckedApply, is_rounded, local_part
from pyocl.solvers._base.protocols import (
    DistributedVector,
    Operator,
    S,
    TakesComplexVectors,
    V,
    V_contra,
)
from pyocl.solvers._base.space import (
    SINGLE_PROCESS,
    ProcessGroup,
    Space,
    Step,
    own_process_group,
    process_group_of,
)
from pyocl.sparse._algebra import check_source, uploaded

Apply = Callable[..., None]
"""Takes ``x`` and ``out=``."""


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


def solver_dtype(function: str, name: str, given: Any) -> np.dtype[Any]:
    """Return ``given`` if the solvers can work in it."""
    try:
        dtype = None if given is None else np.dtype(given)
    except TypeError:
        dtype = None
    if dtype is None or dtype.char not in "fdFD":
        raise ArgumentError(
            f"{function}: '{name}' is {given}, not float32, float64, complex64 or complex128"
        )
    return canonical(dtype)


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


class Dense(Builtin):
    """A 2-d device array as an operator."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.shape, self.dtype = (array.shape[0], array.shape[1]), array.dtype

    def apply(self, x: Array, *, out: Array) -> None:
        matmul(self.array, x, out=out)

    @property
    def H(self) -> Dense:
        return Dense(self.array.T.conj() if self.dtype.kind == "c" else self.array.T)

    def diagonal(self) -> Array:
        view = view_of(self.array)
        return array_of(view.rearranged((min(view.shape),), (sum(view.strides),), view.offset))


class Composite(Builtin, Generic[V]):
    """An operator whose product is a few bound steps."""

    def __init__(self, space: Space[V]) -> None:
        self.shape, self.dtype, self._space = (space.size, space.size), space.dtype, space

    def apply(self, x: V, *, out: V) -> None:
        self.bind_apply(x, out)()

    def bind_apply(self, x: V, out: V) -> Step:
        return in_turn(self._steps(x, out))

    @abc.abstractmethod
    def _steps(self, x: V, out: V) -> list[Step]:
        """Return the steps of ``out = A @ x``."""


def in_turn(steps: list[Step]) -> Step:
    def enqueue() -> None:
        for step in steps:
            step()

    return enqueue


def for_space(
    operator: Operator[V], space: Space[V], columns: Space[V] | None = None
) -> Operator[V]:
    """Return an operator that takes the space's vectors, which may be complex though it is real."""
    if np.dtype(operator.dtype) == space.dtype or (
        isinstance(operator, TakesComplexVectors) and operator.takes_complex_vectors()
    ):
        return operator
    rows, columns = (replace(s, dtype=real_part(s.dtype)) for s in (space, columns or space))
    return ByParts(operator, rows, columns, space.dtype)


class ByParts(Builtin, Generic[V]):
    """A real operator for complex vectors: it maps their real and imaginary parts in turn."""

    def __init__(
        self, real: Operator[V], space: Space[V], columns: Space[V], dtype: np.dtype[Any]
    ) -> None:
        self.shape, self.dtype, self._space = real.shape, dtype, space
        part, image = columns.zeros(), space.zeros()
        self._part, self._image = space.part(part), space.part(image)
        self._real, self._product = real, space.bind_product(real, part, image)

    def apply(self, x: V, *, out: V) -> None:
        for which in range(2):
            assign(self._part, self._half(x, which))
            self._product()
            assign(self._half(out, which), self._image)

    def _half(self, vector: V, which: int) -> View:
        view, real = self._space.part(vector), self._part.dtype
        offset = view.offset + which * real.itemsize
        return View(view.stream, view.block, real, view.shape, view.strides, offset)


is_rounded.register(ByParts, lambda parts: is_rounded(parts._real))


def require_local(function: str, operator: object) -> None:
    if process_group_of(operator) is not SINGLE_PROCESS:
        raise ArgumentError(
            f"{function}: the operator is distributed, but SciPy's vectors lie on one rank; "
            "use pyocl.solvers, or the operator's apply(x, out=...)"
        )


def product(
    apply: Apply,
    shape: tuple[int, int],
    dtype: DType,
    stream: Stream,
    x: Array | ArrayLike,
) -> Array:
    """Return ``matvec`` by means of ``apply``: of a vector, or of each column."""
    (rows, columns), queue = shape, stream.queue
    source = x if isinstance(x, Array) else uploaded(x, dtype, stream)
    check_source(view_of(source), columns, dtype, stream)
    image = empty(rows, dtype, queue=queue)
    if source.ndim == 1 and source.dtype == dtype and not isinstance(x, Array):
        apply(source, out=image)
        return product_of(x, image)
    is_split = source.dtype.kind == "c" and dtype.kind != "c"
    result = empty((rows, *source.shape[1:]), source.dtype if is_split else dtype, queue=queue)
    parts = [(source.real, result.real), (source.imag, result.imag)] if is_split else []
    # Operators are promised contiguous, aligned vectors.
    vector = empty(columns, dtype, queue=queue)
    for given, wanted in parts or [(source, result)]:
        for index in np.ndindex(source.shape[1:]):
            vector[...] = given[(slice(None), *index)]
            apply(vector, out=image)
            wanted[(slice(None), *index)] = image
    return product_of(x, result)
