"""How a solver calls an operator. A user's is checked once for leaving ``out`` unwritten."""

from __future__ import annotations

import abc
from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, cast

import numpy as np

from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base.protocols import Bindable, is_bindable
from pyocl.sparse import Matrix

# Finite, since `0 * out + product` is a fair way to write. So large that it absorbs what
# `out += product` adds, and that no product equals it by chance.
_MARKERS = {"f": -1.2345678e37, "d": -1.2345678e307}


class Builtin(abc.ABC):  # noqa: B024
    """Marks the library's operators, which need no check or make their own."""


Builtin.register(Matrix)


@singledispatch
def local_part(vector: Any) -> Any:
    """Return this rank's part of a distributed vector, and anything else as it is."""
    return vector


def apply_of(operator: Any) -> Callable[..., None]:
    """Return the operator's ``apply``, with a check if it is a user's."""
    apply: Callable[..., None] = operator.apply
    return apply if isinstance(operator, Builtin) else CheckedApply(apply)


def bound_apply(operator: Any, x: Any, out: Any) -> Callable[[], None]:
    """Return a function that enqueues ``out = operator @ x``."""
    if not is_bindable(operator):
        return partial(apply_of(operator), x, out=out)
    step: Any = operator.bind_apply(x, out)
    if not callable(step):
        raise ArgumentError(
            f"{type(operator).__name__}.bind_apply() returned {step!r}; it must return a function "
            "that enqueues the product"
        )
    if isinstance(operator, Builtin):
        return cast("Callable[[], None]", step)
    step = profiled_as("")(step)
    # Checking in every solve would make a user's class slower than the library's.
    passed = view_of(local_part(out)).stream.plans
    key = (Bindable, type(operator), out.shape)

    def enqueue() -> None:
        if passed.get(key):
            step()
        else:
            _check_overwrites(step, out)
            passed.add(key, True)

    return enqueue


class CheckedApply:
    """An operator's ``apply``, whose first call waits to see that all of ``out`` is overwritten."""

    def __init__(self, apply: Callable[..., object]) -> None:
        self._apply, self._has_passed = profiled_as("")(apply), False

    def __call__(self, x: Any, *, out: Any) -> None:
        if self._has_passed or not _can_mark(local_part(out), local_part(x)):
            self._apply(x, out=out)
        else:
            _check_overwrites(partial(self._apply, x, out=out), out)
            self._has_passed = True


def _check_overwrites(enqueue: Callable[[], object], out: Any) -> None:
    target = local_part(out)
    marker = target.dtype.type(_MARKERS[target.dtype.char.lower()])
    target[...] = marker
    enqueue()
    if count := int((target.real == marker.real).sum()):
        first = int(np.argmax(target.get().real == marker.real))
        name = "out" if target is out else "out.local"
        raise InvalidValue(
            f"an operator did not overwrite {count:,} of the {target.size:,} elements of "
            f"'out', the first at index {first}; store the whole product with "
            f"`{name}[...] = product`, since `out = product` only binds a name, and "
            f"`{name} += product` adds to what was there"
        )


def _can_mark(out: object, x: object) -> bool:
    """Solvers always pass two separate device vectors, but a direct call may not."""
    return (
        isinstance(out, Array)
        and isinstance(x, Array)
        and out.dtype.char in "fdFD"
        and view_of(out).block is not view_of(x).block
    )
