"""Names a solver's kernels in profiles, and tells type checkers which vectors it returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, cast, overload

from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.solvers._base import DistributedOperator, DistributedVector, S
from pyocl.solvers._iterative.result import Result

P = ParamSpec("P")
Values: TypeAlias = "Array | DistributedVector | ArrayLike"


class Solver(Protocol[P]):
    """``x`` is distributed if ``b`` or ``A`` is."""

    __name__: str

    @overload
    def __call__(self, A: object, b: S, *args: P.args, **kwargs: P.kwargs) -> Result[S]: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, A: DistributedOperator[S], b: Array | ArrayLike, *args: P.args, **kwargs: P.kwargs
    ) -> Result[S]: ...

    @overload
    def __call__(
        self, A: object, b: Array | ArrayLike, *args: P.args, **kwargs: P.kwargs
    ) -> Result[Array]: ...


def solver(function: Callable[Concatenate[Any, Any, P], Result[Any]]) -> Solver[P]:
    return cast("Solver[P]", profiled_as(function.__name__)(function))
