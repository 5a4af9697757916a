"""The one check of a solver's arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from pyocl._algorithms.arithmetic import real_part
from pyocl._core.queue import Queue
from pyocl._runtime.stream import Stream, stream_for
from pyocl.array import Array, asarray
from pyocl.array._checks import element_dtype, host_array, narrowed
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._jacobi import Diagonal, jacobi
from pyocl.solvers._local import LocalSpace
from pyocl.solvers._operators import ByParts, Dense, solver_dtype
from pyocl.solvers._protocols import Operator, Space, V
from pyocl.sparse import Matrix, asmatrix

Callback = Callable[[int, float], object]
DEFAULT_ITERATIONS_PER_UNKNOWN = 10
PRECONDITIONERS: dict[str, Callable[[str, Any, Any], Any]] = {
    "jacobi": jacobi,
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

    stream = stream_for(_queue_of(operator, b, x0, preconditioner))
    b, x0 = (v if v is None or isinstance(v, Array) else host_array(v) for v in (b, x0))
    vector_dtypes = [v.dtype for v in (b, x0) if isinstance(v, Array | np.ndarray)]
    operator = _operator(function, "A", operator, None, stream)
    own_dtype = element_dtype(solver_dtype(function, "A", operator.dtype), stream)
    own_space = LocalSpace(function, int(operator.shape[0]), own_dtype, stream)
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


def _queue_of(*arguments: object) -> Queue | None:
    """Return the queue of the first argument that has one."""
    queues = (getattr(argument, "queue", None) for argument in arguments)
    return next((queue for queue in queues if isinstance(queue, Queue)), None)


def _operator(
    function: str, name: str, given: Any, dtype: np.dtype[Any] | None, stream: Stream
) -> Operator[Array]:
    """Return a square operator. Host data becomes one in the precision of ``dtype``, if given."""
    is_dense = isinstance(given, np.ndarray | Array)
    is_operator = all(hasattr(given, member) for member in ("shape", "dtype", "apply"))
    if not (is_dense or is_operator or hasattr(given, "tocsr")):
        raise ArgumentError(f"{function}: '{name}' {_why_no_operator(given)}")
    shape = tuple(given.shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidValue(f"{function}: '{name}' must be square, but has shape {shape}")
    if isinstance(given, Array | Matrix):
        if stream_for(given.queue) is not stream:
            raise ArgumentError(
                f"{function}: '{name}' belongs to {given.queue!r}, but the system to "
                f"{stream.queue!r}; create both with the same queue="
            )
    elif not is_operator:
        if dtype is not None and given.dtype.kind == "c":
            dtype = np.result_type(dtype, np.complex64)
        if not is_dense:
            return asmatrix(given, dtype=dtype, queue=stream.queue)
        if dtype is None:
            dtype = np.dtype(np.float64) if given.dtype.kind in "biu" else given.dtype
        dtype = solver_dtype(function, name, dtype)
        given = asarray(
            narrowed(f"{function}: '{name}'", host_array(given), dtype), queue=stream.queue
        )
    checked: Operator[Array] = Dense(given) if is_dense else given
    return checked


def _why_no_operator(given: object) -> str:
    wrap = "solvers.operator(function, size, dtype), where function(x, out)"
    if hasattr(given, "matvec"):
        return (
            f"is a {type(given).__name__}, which computes on the host; pass the matrix itself, "
            f"or {wrap} works on device arrays"
        )
    if callable(given):
        return f"is a function, which has no size or dtype; pass {wrap} stores the product in out"
    return (
        "must be a sparse matrix, a 2-d array, or an object with shape, dtype and "
        f"apply(x, *, out), not {type(given).__name__}"
    )


def _for_space(operator: Operator[Array], space: LocalSpace) -> Operator[Array]:
    """Return an operator that takes the space's vectors, which may be complex though it is real."""
    if np.dtype(operator.dtype) == space.dtype:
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
    given = _operator(function, "M", given, real_part(space.dtype), space.stream)
    dtype = solver_dtype(function, "M", given.dtype)
    if given.shape[0] != space.size or dtype not in (space.dtype, real_part(space.dtype)):
        raise InvalidValue(
            f"{function}: 'M' is {dtype} of shape {given.shape}, "
            f"but the system is {space.dtype} of shape {(space.size, space.size)}"
        )
    return _for_space(given, space)
