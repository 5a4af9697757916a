"""All that a solver knows about its matrix and vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._algorithms.elementwise import Elementwise
from pyocl._algorithms.reduction import Reduction
from pyocl._algorithms.view import View
from pyocl._runtime.stream import Stream

V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)
V_contra = TypeVar("V_contra", contravariant=True)


class Operator(Protocol[V_contra]):
    """A linear map: a matrix, a preconditioner, or a kernel of your own."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def apply(self, x: V_contra, *, out: V_contra) -> None:
        """Enqueue ``out = A @ x`` on the vectors' queue, without allocating or waiting."""


class Space(Protocol[V_co]):
    """The vectors of one problem, wherever their elements are.

    A solver's scalars live on the device in a *record*, which kernels reach through a pointer.
    """

    @property
    def size(self) -> int:
        """The number of unknowns, over all ranks."""

    @property
    def first_row(self) -> int:
        """The global number of the row that kernels here know as ``index`` 0."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def stream(self) -> Stream: ...

    def vector(self, name: str, value: object) -> V_co:
        """Check and return the caller's vector, which may be the very same object."""

    def zeros(self) -> V_co: ...

    def record(self, dtype: np.dtype[Any]) -> View:
        """Allocate a record, uninitialised."""

    def store(self, record: View, values: NDArray[Any]) -> None:
        """Overwrite a record."""

    def fetch(self, record: View) -> NDArray[Any]:
        """Wait for a record's current values."""

    def part(self, vector: Any) -> View:
        """Return the elements of a vector that lie on this rank's device."""

    def add_across(self, sums: View) -> None:
        """Enqueue replacing each of these sums over this rank's rows by that over all rows."""

    def bind(self, step: Elementwise | Reduction, *operands: object) -> Callable[[], None]:
        """Return a function that enqueues ``step`` over whole vectors, records and numbers."""

    def bind_product(self, operator: Operator[Any], x: Any, out: Any) -> Callable[[], None]:
        """Return a function that enqueues ``out = operator @ x`` for two vectors of ``zeros``."""
