"""All that a solver knows about operators and preconditioners."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeGuard, TypeVar, runtime_checkable

import numpy as np

from pyocl.array import Array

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
class HasAdjoint(Protocol):
    """An operator that the least-squares methods can use."""

    @property
    def H(self) -> Any:
        """The conjugate transpose, as another operator."""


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


@runtime_checkable
class UsesLowerPrecision(Protocol):
    """A preconditioner that may round its vectors, and is then not quite linear."""

    def uses_lower_precision(self) -> bool:
        """Whether it computes in a lower precision than that of its ``dtype``."""


# Every solve asks these. `isinstance` takes many times as long with a protocol, and also accepts an
# attribute that holds data.
def is_bindable(operator: object) -> TypeGuard[Bindable[Any]]:
    return callable(getattr(operator, "bind_apply", None))


def has_diagonal(operator: object) -> TypeGuard[HasDiagonal[Any]]:
    return callable(getattr(operator, "diagonal", None))


def has_elementwise_weights(operator: object) -> TypeGuard[HasElementwiseWeights[Any]]:
    return callable(getattr(operator, "elementwise_weights", None))


def uses_lower_precision(operator: object) -> bool:
    return isinstance(operator, UsesLowerPrecision) and operator.uses_lower_precision()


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
