"""The one check of a solver's arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.array._base import host_array
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import (
    DistributedVector,
    HasAdjoint,
    Operator,
    ProcessGroup,
    Space,
    V,
    for_space,
    local_part,
    operator_and_space,
    process_group_of,
    require_same,
)
from pyocl.solvers._preconditioners import adapted, describe, preconditioner_for

Callback = Callable[[int, float], object]
Values: TypeAlias = "Array | DistributedVector | ArrayLike"
DEFAULT_ITERATIONS_PER_UNKNOWN = 10
_OPERATORS = ("operator", "preconditioner", "adjoint", "preconditioner_adjoint")


@dataclass(frozen=True)
class Observer:
    """A callback that is called once per batch, with its last iteration, and costs no waits."""

    function: Callback

    def __call__(self, iteration: int, residual: float) -> object:
        return self.function(iteration, residual)


class Option(NamedTuple):
    """An argument that only one method has."""

    name: str
    value: object
    is_valid: bool
    requirement: str


def asks_to_stop(verdict: object) -> bool:
    return verdict is True or verdict is np.True_


@dataclass(frozen=True)
class Problem(Generic[V]):
    """A checked system with its stopping rules. ``b`` and ``x0`` are the caller's: read only."""

    space: Space[V]
    operator: Operator[V]
    preconditioner: Operator[V] | None
    weights: V | None
    """Those of a diagonal ``M``, which a method applies in its passes, in place of an operator."""
    b: V
    x0: V | None
    rtol: float
    atol: float
    maxiter: int
    callback: Callback | None
    columns: Space[V]
    """That of ``x``, which differs from that of ``b`` only in least squares."""
    adjoint: Operator[V] | None = None
    preconditioner_adjoint: Operator[V] | None = None

    def with_operators(self, wrap: Callable[[Operator[V]], Operator[V]]) -> Problem[V]:
        """Return the problem in which each operator is wrapped."""
        given: dict[str, Any] = {name: getattr(self, name) for name in _OPERATORS}
        wrapped: dict[str, Any] = {k: wrap(each) for k, each in given.items() if each is not None}
        return replace(self, **wrapped)


def checked_problem(
    function: str,
    operator: Any,
    b: object,
    x0: object,
    rtol: float,
    atol: float,
    maxiter: int | None,
    preconditioner: Any,
    callback: Callback | None,
    option: Option | None = None,
    *,
    needs_adjoints: bool = False,
) -> Problem[Any]:
    """Check the arguments of the solver named ``function``, and move host data to the device."""
    group = process_group_of(operator, b, x0, preconditioner)
    with group.collective():
        _check_rules(function, rtol, atol, maxiter, callback, option)
        if callback is not None and not isinstance(callback, Observer):
            callback = profiled_as("")(callback)
        operator, own_space = operator_and_space(
            function, group, operator, b, x0, preconditioner, is_square=not needs_adjoints
        )
        b, x0 = (
            v if v is None or isinstance(local_part(v), Array) else host_array(v) for v in (b, x0)
        )
        is_complex = any(local_part(v).dtype.kind == "c" for v in (b, x0) if v is not None)
        if group.partition is not None:
            settings: dict[str, object] = {
                "the solver": function,
                "'A'": f"{own_space.dtype} of size {own_space.size}",
                "'x0'": "None" if x0 is None else "a vector",
                "'rtol'": float(rtol),
                "'atol'": float(atol),
                "'maxiter'": maxiter,
                "'M'": describe(preconditioner),
                **({f"'{option.name}'": option.value} if option else {}),
            }
            require_same(function, group, settings)
            is_complex = any(group.gather(is_complex))
            callback = _shared(group, callback)
        space = own_space
        if is_complex:
            space = replace(space, dtype=np.result_type(space.dtype, np.complex64))
        columns = space
        if (count := int(operator.shape[1])) != space.size:
            if group.partition is not None or isinstance(preconditioner, str):
                what = "is distributed" if group.partition else f"has M={preconditioner!r}"
                raise InvalidValue(
                    f"{function}: a system that {what} must be square, but 'A' has shape "
                    f"{operator.shape}"
                )
            columns = replace(space, size=count, local_size=count)
        b, x0 = space.vector("b", b), None if x0 is None else columns.vector("x0", x0)
        A = for_space(operator, space, columns)
        M, weights = preconditioner_for(function, preconditioner, operator, own_space, columns)
        limit = DEFAULT_ITERATIONS_PER_UNKNOWN * space.size if maxiter is None else int(maxiter)
        rules = (float(rtol), float(atol), limit, callback)
        problem = Problem(space, A, M, weights, b, x0, *rules, columns)
        if needs_adjoints:
            adjoint = adapted("A.H", _adjoint_of(function, "A", operator), columns, space)
            problem = replace(problem, adjoint=adjoint)
        if needs_adjoints and M is not None:
            adjoint = adapted("M.H", _adjoint_of(function, "M", preconditioner), columns)
            problem = replace(problem, preconditioner_adjoint=adjoint)
        return problem


def _adjoint_of(function: str, name: str, given: Any) -> object:
    if isinstance(given, np.ndarray | Array) or (
        hasattr(given, "tocsr") and not hasattr(given, "apply")
    ):
        return given.T.conj()
    if not isinstance(given, HasAdjoint):
        raise ArgumentError(
            f"{function}: '{name}' has no adjoint; pass a matrix, or an operator whose attribute H "
            "is its conjugate transpose"
        )
    return given.H


def _check_rules(
    function: str, rtol: float, atol: float, maxiter: object, callback: object, own: Option | None
) -> None:
    if own and not own.is_valid:
        raise InvalidValue(f"{function}: '{own.name}' must be {own.requirement}, not {own.value!r}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not (isinstance(tolerance, numbers.Real) and 0 <= tolerance < math.inf):
            raise InvalidValue(f"{function}: '{name}' must be a number >= 0, not {tolerance!r}")
    if maxiter is not None and not (isinstance(maxiter, int | np.integer) and maxiter >= 0):
        raise InvalidValue(f"{function}: 'maxiter' must be an integer >= 0, not {maxiter!r}")
    if callback is not None and not callable(callback):
        raise ArgumentError(f"{function}: 'callback' must be a function, not {callback!r}")


def _shared(group: ProcessGroup, own: Callback | None) -> Callback | None:
    """Return a callback that all ranks call equally often, and with the same outcome."""
    kinds = group.gather(None if own is None else isinstance(own, Observer))
    if all(kind is None for kind in kinds):
        return None

    def callback(iteration: int, residual: float) -> bool:
        with group.collective():
            verdict = own is not None and asks_to_stop(own(iteration, residual))
            return any(group.gather(verdict))

    return callback if False in kinds else Observer(callback)
