"""Operators made from dense arrays, from bound steps, and from real ones for complex vectors."""

from __future__ import annotations

import abc
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import assign
from pyocl._runtime import Stream
from pyocl.array import Array, empty, matmul
from pyocl.array._base import array_of, product_of, view_of
from pyocl.errors import ArgumentError
from pyocl.solvers._base.binding import Builtin
from pyocl.solvers._base.protocols import (
    Operator,
    TakesComplexVectors,
    V,
    uses_lower_precision,
)
from pyocl.solvers._base.space import (
    SINGLE_PROCESS,
    Space,
    Step,
    process_group_of,
)
from pyocl.sparse._algebra import check_source, uploaded

Apply = Callable[..., None]
"""Takes ``x`` and ``out=``."""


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

    def uses_lower_precision(self) -> bool:
        return uses_lower_precision(self._real)

    def _half(self, vector: V, which: int) -> View:
        view, real = self._space.part(vector), self._part.dtype
        offset = view.offset + which * real.itemsize
        return View(view.stream, view.block, real, view.shape, view.strides, offset)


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
