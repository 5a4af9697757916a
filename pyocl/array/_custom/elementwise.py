"""Users' own elementwise operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyocl._core.queues import profiled_as
from pyocl._engines.elementwise import evaluated
from pyocl.array._base import Array, array_of, checked_out, stream_among
from pyocl.array._custom.formula import UserFormula
from pyocl.array._math import stretched

__all__ = ["elementwise"]

_NAME = "elementwise()"


def elementwise(
    inputs: str, result: str, expression: str, *, preamble: str = ""
) -> Callable[..., Array]:
    """Return a function that computes an OpenCL C expression for each element::

        leaky = xp.elementwise("T x, T slope", "T", "x > 0 ? x : slope * x")
        leaky(a, 0.1, out=None)

    Each input is an array, which is broadcast, or a number. ``T`` is the common dtype of the
    inputs so declared, and ``index`` the element's position in C order. ``preamble`` holds
    functions and macros for the expression.
    """
    user = UserFormula(inputs, result, expression, preamble, builder=_NAME)

    @profiled_as(user.__name__)
    def apply(*args: Any, out: Array | None = None, **kwargs: Any) -> Array:
        elements, target = user.expression(_NAME, args, kwargs, stream_among(out)), None
        if out is not None:
            shape = stretched(elements.shape, out)
            target = checked_out(_NAME, out, shape, elements.dtype, elements.stream)
        with user.blamed(elements):
            target = evaluated(elements, target)
        return array_of(target) if out is None else out

    return apply
