"""The one check of a solver's arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from pyocl._algorithms.arithmetic import real_part
from pyocl.array import Array
from pyocl.array._checks import host_array
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._block_jacobi import BlockJacobi
from pyocl.solvers._chebyshev import Chebyshev
from pyocl.solvers._jacobi import Diagonal, jacobi
from pyocl.solvers._local import LocalSpace
from pyocl.solvers._operators import ByParts, solver_dtype
from pyocl.solvers._protocols import Operator, Space, V
from pyocl.solvers._system import checked_operator, operator_and_space
from pyocl.sparse import Matrix

Callback = Callable[[int, float], object]
DEFAULT_ITERATIONS_PER_UNKNOWN = 10
PRECONDITIONERS: dict[str, Callable[[str, Any, Any], Any]] = {
    "jacobi": jacobi,
    "block_jacobi": BlockJacobi._named,
    "chebyshev": Chebyshev._named,
}
"""By name, ``build(function, operator, space)``, which returns an operator or a ``Diagonal``."""


@dataclass(frozen=True)
class Observer:
    """A callback that is called once per batch, with its last iteration, and costs no waits."""

    function: Callback

    def __call__(self, iteration: int, residual: float) -> object:
        return self.function(iteration, residual)


@dataclass(frozen=True)
class Problem(Generic[V]):
    """A checked system with its stopping rules. ``b`` and ``x0`` are the caller's: read only."""

    space: Space[V]
    operator: Operator[V]
    preconditioner: Operator[V] | Diagonal[V] | None
    b: V
    x0: V | None
    rtol: float
    atol: float
    maxiter: int
    callback: Callback | None


def pose(
    function: str,
    operator: Any,
    b: object,
    x0: object,
    *,
    rtol: float,
    atol: float,
    maxiter: int | None,
    preconditioner: Any,
    callback: Callback | None,
) -> Problem[Array]:
    """Check the arguments of the solver named ``function``, and move host data to the device."""
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not (isinstance(tolerance, numbers.Real) and 0 <= tolerance < math.inf):
            raise InvalidValue(f"{function}: '{name}' must be a number >= 0, not {tolerance!r}")
    if maxiter is not None and not (isinstance(maxiter, int | np.integer) and maxiter >= 0):
        raise InvalidValue(f"{function}: 'maxiter' must be an integer >= 0, not {maxiter!r}")
    if callback is not None and not callable(callback):
        raise ArgumentError(f"{function}: 'callback' must be a function, not {callback!r}")

    operator, own_space = operator_and_space(function, operator, b, x0, preconditioner)
    own_dtype = own_space.dtype
    b, x0 = (v if v is None or isinstance(v, Array) else host_array(v) for v in (b, x0))
    vector_dtypes = [v.dtype for v in (b, x0) if isinstance(v, Array | np.ndarray)]
    space = own_space
    if any(dtype.kind == "c" for dtype in vector_dtypes):
        space = replace(space, dtype=np.result_type(own_dtype, np.complex64))
    return Problem(
        space=space,
        b=space.vector("b", b),
        x0=None if x0 is None else space.vector("x0", x0),
        operator=_for_space(operator, space),
        preconditioner=_preconditioner(function, preconditioner, operator, own_space, space),
        rtol=float(rtol),
        atol=float(atol),
        maxiter=DEFAULT_ITERATIONS_PER_UNKNOWN * space.size if maxiter is None else int(maxiter),
        callback=callback,
    )


def _for_space(operator: Operator[Array], space: LocalSpace) -> Operator[Array]:
    """Return an operator that takes the space's vectors, which may be complex though it is real."""
    if isinstance(operator, Matrix) or np.dtype(operator.dtype) == space.dtype:
        return operator
    return ByParts(operator, replace(space, dtype=real_part(space.dtype)), space.dtype)


def _preconditioner(
    function: str, given: Any, operator: object, own_space: LocalSpace, space: LocalSpace
) -> Operator[Array] | Diagonal[Array] | None:
    """Return ``M`` for ``space``. One that is named is built in the operator's own dtype."""
    if given is None:
        return None
    if isinstance(given, str):
        if given not in PRECONDITIONERS:
            names = ", ".join(map(repr, PRECONDITIONERS))
            raise InvalidValue(f"{function}: M={given!r} is unknown; pass {names} or an operator")
        given = PRECONDITIONERS[given](function, operator, own_space)
    if isinstance(given, Diagonal):
        weights = given.weights
        if weights.dtype == real_part(space.dtype) != space.dtype:
            weights = weights.astype(space.dtype)
        return Diagonal(space.vector("M", weights))
    given = checked_operator(function, "M", given, real_part(space.dtype), space.stream)
    dtype = solver_dtype(function, "M", given.dtype)
    if given.shape[0] != space.size or dtype not in (space.dtype, real_part(space.dtype)):
        raise InvalidValue(
            f"{function}: 'M' is {dtype} of shape {given.shape}, "
            f"but the system is {space.dtype} of shape {(space.size, space.size)}"
        )
    return _for_space(given, space)
