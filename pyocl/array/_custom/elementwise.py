"""Users' own elementwise operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyocl._engines.base.view import View
from pyocl._engines.elementwise.formula import storing
from pyocl.array._base.array import Array, array_of, stream_among
from pyocl.array._base.operands import checked_out
from pyocl.array._custom.formula import UserFormula
from pyocl.array._math.operation import stretched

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

    def apply(*args: Any, out: Array | None = None, **kwargs: Any) -> Array:
        elements = user.defer(_NAME, args, kwargs, stream_among(out))
        formula, operands, shape, stream = elements
        if out is None:
            target = View.empty(stream, formula.dtype, shape)
        else:
            shape = stretched(shape, out)
            operands = tuple(x.broadcast(shape) if type(x) is View else x for x in operands)
            target = checked_out(_NAME, out, shape, formula.dtype, stream)
        with user.blamed(elements):
            storing(formula, ((formula.value, formula.dtype),), (target.dtype,))(target, *operands)
        return array_of(target) if out is None else out

    return apply
