"""The Chebyshev polynomial preconditioner."""

from __future__ import annotations

import numbers
import threading
from collections.abc import Callable, Iterator
from typing import Any, overload

import numpy as np

from pyocl._dtypes import DType
from pyocl.array import Array
from pyocl.errors import InvalidValue
from pyocl.solvers._base import (
    DistributedOperator,
    PassWriter,
    S,
    Space,
    V,
    has_diagonal,
    require_same,
)
from pyocl.solvers._preconditioners.jacobi import diagonal_of, reciprocals
from pyocl.solvers._preconditioners.preconditioner import Preconditioner, checked_count
from pyocl.solvers._preconditioners.spectrum import extreme_eigenvalues

# A polynomial of even degree is positive on the whole positive axis, even if the bounds are wrong.
DEFAULT_DEGREE = 4
MAX_DEGREE = 1000
# One of odd degree turns negative beyond the sum of the bounds.
MARGIN = 1.1
# Over a much wider range than this times (degree + 1)**2, the polynomial dips nearly to zero
# between its peaks, which costs more iterations than the few lowest eigenvalues do.
WIDEST_RANGE = 3


class Chebyshev(Preconditioner[V]):
    """Multiplies by a polynomial in ``A``, at the cost of ``degree`` products and no sums.

    If ``A`` has a ``diagonal()``, the polynomial is in ``A`` divided by it, and ``bounds`` are the
    lowest and highest eigenvalue of that. Without ``bounds``, they are estimated, and ``A`` must be
    symmetric or Hermitian, and positive definite.
    """

    @overload
    def __init__(
        self: Chebyshev[S],
        A: DistributedOperator[S],
        degree: int = ...,
        bounds: tuple[float, float] | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self: Chebyshev[Array],
        A: object,
        degree: int = ...,
        bounds: tuple[float, float] | None = None,
    ) -> None: ...

    def __init__(
        self, A: Any, degree: int = DEFAULT_DEGREE, bounds: tuple[float, float] | None = None
    ) -> None:
        super().__init__(A, degree=degree, bounds=bounds)

    @property
    def degree(self) -> int:
        """The polynomial's degree, and so the number of products that applying it takes."""
        return self._degree

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of eigenvalues over which the polynomial approximates the inverse."""
        return self._bounds

    def _options(self) -> dict[str, object]:
        return {"degree": self._degree, "bounds": self._bounds}

    def _set_up(
        self,
        function: str,
        operator: Any,
        space: Space[Any],
        degree: int = DEFAULT_DEGREE,
        bounds: tuple[float, float] | None = None,
    ) -> None:
        self._degree = checked_count(function, "degree", degree, MAX_DEGREE)
        if bounds is not None:
            bounds = _checked_bounds(function, bounds, space.dtype)
        weights = None
        require_same(function, space.group, {"having A.diagonal()": has_diagonal(operator)})
        if has_diagonal(operator):
            diagonal = diagonal_of(operator, space)
            weights, row = reciprocals(space, diagonal, positive=bounds is None)
            if row is not None:
                raise InvalidValue(
                    f"{function}: Chebyshev needs a positive definite 'A', but in row {row} the "
                    "diagonal is not a positive, finite number; choose another preconditioner"
                )
        if bounds is None and space.size:
            low, high = extreme_eigenvalues(function, operator, weights, space)
            high *= MARGIN
            bounds = max(low, high / (WIDEST_RANGE * (self._degree + 1) ** 2)), high
        # An empty matrix has no eigenvalues, so any range holds them.
        self._bounds = bounds or (1.0, MARGIN)
        self._space, self._operator = space, operator
        self._weights = weights
        self._iterate, self._product = space.zeros(), space.zeros()
        self._workspace_lock = threading.Lock()

    def _bind(self, x: V, out: V) -> Callable[[], None]:
        space, w, y, q = self._space, self._weights, self._iterate, self._product
        write = PassWriter(space, w=w, x=x, q=q, y=y, out=out)
        scaled = "({})".format if w is None else "MUL(w, {})".format
        step = (
            f"out = momentum * out + gain * {scaled('x - q')}; "
            "y += out; out = is_last != 0 ? y : out"
        )
        # `out` may be a view that the operator's kernel refuses, so it holds the latest change to
        # the iterate instead, until the last step.
        multiply = space.bind_product(self._operator, y, q)
        steps = [write(f"y = gain * {scaled('x')}; out = y", gain=2 / sum(self._bounds))]
        for done, (momentum, gain) in enumerate(_coefficients(*self._bounds, self._degree), 1):
            is_last = float(done == self._degree)
            steps += (multiply, write(step, momentum=momentum, gain=gain, is_last=is_last))

        def enqueue() -> None:
            with self._workspace_lock:
                for each in steps:
                    each()

        return enqueue


def _checked_bounds(function: str, bounds: Any, dtype: DType) -> tuple[float, float]:
    pair = tuple(bounds) if np.iterable(bounds) else ()
    if len(pair) == 2 and all(isinstance(bound, numbers.Real) for bound in pair):
        low, high = map(float, pair)
        tiny = float(np.finfo(dtype).tiny)
        if 0 < low < high and tiny < high < 1 / tiny:
            return low, high
    raise InvalidValue(
        f"{function}: 'bounds' must be two numbers with 0 < low < high, in the range of {dtype}, "
        f"not {bounds!r}"
    )


def _coefficients(low: float, high: float, degree: int) -> Iterator[tuple[float, float]]:
    """Yield the factors of the last change and of the residual in each step of the recurrence."""
    centre, radius = (high + low) / 2, (high - low) / 2
    ratio = radius / centre
    for _ in range(degree):
        gain = 2 / (2 * centre - ratio * radius)
        previous, ratio = ratio, gain * radius / 2
        yield previous * ratio, gain
