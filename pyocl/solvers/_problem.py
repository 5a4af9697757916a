"""The one check of a solver's arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from pyocl._runtime.stream import stream_for
from pyocl.array import Array
from pyocl.array._checks import element_dtype
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._jacobi import Diagonal, jacobi
from pyocl.solvers._local import LocalSpace
from pyocl.solvers._protocols import Operator, Space, V
from pyocl.sparse import asmatrix

Callback = Callable[[int, float], object]
DEFAULT_ITERATIONS_PER_UNKNOWN = 10
_PRECONDITIONERS = {"jacobi": jacobi}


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

    stream = stream_for(getattr(operator, "queue", b.queue if isinstance(b, Array) else None))
    if hasattr(operator, "tocsr"):
        operator = asmatrix(operator, queue=stream.queue)
    size = _order(function, "A", operator)
    dtype = element_dtype(operator.dtype, stream)
    if dtype.kind != "f":
        raise ArgumentError(f"{function}: 'A' is {dtype}, not float32 or float64")
    space = LocalSpace(function, size, dtype, stream)
    return Problem(
        space=space,
        operator=operator,
        b=space.vector("b", b),
        x0=None if x0 is None else space.vector("x0", x0),
        preconditioner=_preconditioner(function, preconditioner, operator, space),
        rtol=float(rtol),
        atol=float(atol),
        maxiter=DEFAULT_ITERATIONS_PER_UNKNOWN * size if maxiter is None else int(maxiter),
        callback=callback,
    )


def _order(function: str, name: str, operator: Any) -> int:
    """Return the number of rows of a square operator."""
    if not all(hasattr(operator, member) for member in ("shape", "dtype", "apply")):
        raise ArgumentError(
            f"{function}: '{name}' must be a sparse matrix, or an object with shape, dtype and "
            f"apply(x, *, out), not {type(operator).__name__}"
        )
    shape = tuple(operator.shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidValue(f"{function}: '{name}' must be square, but has shape {shape}")
    return int(shape[0])


def _preconditioner(
    function: str, given: Any, operator: object, space: LocalSpace
) -> Operator[Array] | Diagonal[Array] | None:
    if given is None:
        return None
    if isinstance(given, str):
        if given not in _PRECONDITIONERS:
            names = ", ".join(map(repr, _PRECONDITIONERS))
            raise InvalidValue(f"{function}: M={given!r} is unknown; pass {names} or an operator")
        return _PRECONDITIONERS[given](function, operator, space)
    if hasattr(given, "tocsr"):
        given = asmatrix(given, dtype=space.dtype, queue=space.stream.queue)
    if _order(function, "M", given) != space.size or np.dtype(given.dtype) != space.dtype:
        raise InvalidValue(
            f"{function}: 'M' is {np.dtype(given.dtype)} of shape {given.shape}, "
            f"but 'A' is {space.dtype} of shape {(space.size, space.size)}"
        )
    checked: Operator[Array] = given
    return checked
