"""Turn what users pass as a matrix into an operator and the space of its vectors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyocl._core.queues import Queue
from pyocl._runtime import Stream, stream_for
from pyocl.array import Array, asarray
from pyocl.array._base import element_dtype, host_array, narrowed
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base.operators import Dense, solver_dtype
from pyocl.solvers._base.protocols import Operator
from pyocl.solvers._base.space import ProcessGroup, Space
from pyocl.sparse._algebra import asmatrix


def require_equal(
    subject: str,
    by_rank: Iterable[tuple[int, object]],
    fix: str = "pass the same on all ranks",
    error: type[Exception] = InvalidValue,
) -> None:
    """Refuse ranks' values that differ. ``subject`` starts the message."""
    listed = list(by_rank)
    for rank, value in listed[1:]:
        first, expected = listed[0]
        if value != expected:
            raise error(f"{subject} {expected} on rank {first}, but {value} on rank {rank}; {fix}")


def require_same(function: str, group: ProcessGroup, settings: dict[str, object]) -> None:
    """Refuse settings with which the ranks would not take the same steps."""
    everyone = group.gather(settings)
    for name in everyone[0]:
        require_equal(f"{function}: {name} is", enumerate(each.get(name) for each in everyone))


def operator_and_space(
    function: str, group: ProcessGroup, given: Any, *others: object, is_square: bool = True
) -> tuple[Operator[Any], Space[Any]]:
    """Check ``A``. If it has no queue, it takes that of the ``others``, or the current one."""
    stream = stream_for(queue_of(given, *others) or group.default_queue())
    operator = checked_operator(function, "A", given, None, stream, is_square=is_square)
    dtype = element_dtype(solver_dtype(function, "A", operator.dtype), stream)
    space = group.space(function, int(operator.shape[0]), dtype, stream)
    space.check_layout("A", operator)
    return operator, space


def queue_of(*arguments: object) -> Queue | None:
    """Return the queue of the first argument that has one."""
    for argument in arguments:
        if isinstance(queue := getattr(argument, "queue", None), Queue):
            return queue
    return None


def checked_operator(
    function: str,
    name: str,
    given: Any,
    dtype: np.dtype[Any] | None,
    stream: Stream,
    *,
    is_square: bool = True,
) -> Operator[Array]:
    """Return an operator. Host data becomes one in the precision of ``dtype``, if given."""
    if isinstance(given, type):
        raise ArgumentError(
            f"{function}: '{name}' is a class; pass an instance, such as {given.__name__}(A)"
        )
    is_dense = isinstance(given, np.ndarray | Array)
    is_operator = all(hasattr(given, member) for member in ("shape", "dtype", "apply"))
    if not (is_dense or is_operator or hasattr(given, "tocsr")):
        raise ArgumentError(f"{function}: '{name}' {_why_no_operator(given)}")
    shape = tuple(given.shape)
    if len(shape) != 2 or (is_square and shape[0] != shape[1]):
        wanted = "square" if is_square else "2-d"
        raise InvalidValue(f"{function}: '{name}' must be {wanted}, but has shape {shape}")
    if (own := queue_of(given)) is not None:
        if stream_for(own) is not stream:
            raise ArgumentError(
                f"{function}: '{name}' belongs to {own!r}, but the system to "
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
    if hasattr(given, "aspreconditioner"):
        return f"is a {type(given).__name__}; pass its aspreconditioner()"
    if callable(given):
        return f"is a function, which has no size or dtype; pass {wrap} stores the product in out"
    return (
        "must be a sparse matrix, a 2-d array, or an object with shape, dtype and "
        f"apply(x, *, out), not {type(given).__name__}"
    )
