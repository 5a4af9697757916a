"""All that a solver knows about its matrix and vectors."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pyocl._core.queues.queue import Queue
from pyocl._engines.base.view import View
from pyocl._runtime.stream import Stream
from pyocl.array import Array
from pyocl.solvers._base.passes import Pass

T = TypeVar("T")
V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)
V_contra = TypeVar("V_contra", contravariant=True)


@runtime_checkable
class Operator(Protocol[V_contra]):
    """A linear map: a matrix, a preconditioner, or a kernel of your own."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""

    def apply(self, x: V_contra, *, out: V_contra) -> None:
        """Enqueue ``out = A @ x`` on the vectors' queue, without allocating or waiting."""


@runtime_checkable
class Bindable(Protocol[V_contra]):
    """An operator that checks and prepares a product once, for all the iterations of a solve."""

    def bind_apply(self, x: V_contra, out: V_contra) -> Callable[[], object]:
        """Return a function that enqueues ``out = A @ x``, for two contiguous, separate vectors."""


@runtime_checkable
class TakesComplexVectors(Protocol):
    """A real operator that need not be given the real and the imaginary parts in turn."""

    def takes_complex_vectors(self) -> bool:
        """Whether products accept the complex dtype of the operator's precision."""


@runtime_checkable
class HasDiagonal(Protocol[V_co]):
    """An operator whose diagonal Jacobi and Chebyshev can divide by."""

    def diagonal(self) -> V_co:
        """Return the main diagonal."""


@runtime_checkable
class HasDiagonalBlocks(Protocol):
    """An operator whose diagonal blocks block Jacobi can invert."""

    def diagonal_blocks(self, size: int) -> Array:
        """Return this rank's blocks, in shape ``(count, size, size)``. Zeros fill up the last."""


@runtime_checkable
class HasElementwiseWeights(Protocol[V_co]):
    """A diagonal preconditioner, which solvers apply within their own kernels."""

    def elementwise_weights(self) -> V_co:
        """Return the vector ``w`` for which ``M @ x`` is ``w * x``."""


class DistributedVector(Protocol):
    """A vector of which each rank has a part."""

    @property
    def partition(self) -> object: ...

    @property
    def local(self) -> Array: ...


S = TypeVar("S", bound=DistributedVector)


class DistributedOperator(Protocol[V_contra]):
    """An operator on such vectors."""

    @property
    def partition(self) -> object: ...

    def apply(self, x: Any, *, out: V_contra) -> None: ...


class ProcessGroup(Protocol):
    """The processes that solve one problem. All of them make the same calls, in the same order."""

    @property
    def partition(self) -> Any:
        """Which rows each rank holds, or None if the problem is not distributed."""

    def collective(self) -> AbstractContextManager[object]:
        """Return a block in which an error on any rank is raised on all.

        Inside it, ranks communicate only through a group or a space, or after ``check_errors``.
        """

    def check_errors(self) -> None:
        """Inside ``collective``, go on only if no rank has failed so far."""

    def gather(self, value: T) -> list[T]:
        """Return every rank's value."""

    def space(self, function: str, size: int, dtype: np.dtype[Any], stream: Stream) -> Space[Any]:
        """Return the vectors for an operator of ``size`` rows. Errors name ``function``."""

    def default_queue(self) -> Queue | None:
        """Return the queue for arguments that have none, or None for the current one."""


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

    @property
    def group(self) -> ProcessGroup: ...

    def of_dtype(self, dtype: np.dtype[Any]) -> Space[V_co]:
        """Return the same rows with another dtype."""

    def check_layout(self, name: str, operator: object) -> None:
        """Refuse an operator that is known to take vectors which lie elsewhere."""

    def vector(self, name: str, value: object) -> V_co:
        """Check and return the caller's vector, which may be the very same object."""

    def empty(self) -> V_co: ...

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

    def bind(self, step: Pass, *operands: object) -> Callable[[], None]:
        """Return a function that enqueues ``step`` over whole vectors, records and numbers."""

    def bind_product(self, operator: Operator[Any], x: Any, out: Any) -> Callable[[], None]:
        """Return a function that enqueues ``out = operator @ x`` for two vectors of ``zeros``."""
