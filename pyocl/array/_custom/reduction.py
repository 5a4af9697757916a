"""Users' own reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyocl._core.queues import profiled_as
from pyocl._engines.base import working_dtype
from pyocl._engines.reduce import operations, reduced
from pyocl.array._base import Array, delivered
from pyocl.array._custom.formula import UserFormula
from pyocl.array._statistics import Axes, axes_of

__all__ = ["reduction"]

_ZEROS = ("0", "0.", "0.0", "0.f", "0.0f")


def reduction(
    inputs: str, result: str, expression: str, *, combine: str, neutral: str, preamble: str = ""
) -> Callable[..., Array]:
    """Return a function that computes a C expression for each element, and combines the values::

        distance = xp.reduction("T x, T y", "T", "fabs(x - y)", combine="a + b", neutral="0")
        distance(a, b, axis=None, keepdims=False, out=None)

    ``combine`` joins two values ``a`` and ``b``, and must be associative and commutative.
    ``neutral`` is the value that changes no other. The rest is as for `elementwise`.
    """
    functions = {"combine": ("a b", combine), "neutral": ("", neutral)}
    user = UserFormula(
        inputs, result, expression, preamble, builder="reduction()", functions=functions
    )
    is_sum = "".join(combine.split()) in ("a+b", "b+a") and neutral.strip() in _ZEROS

    @profiled_as(user.__name__)
    def reduce(
        *args: Any,
        axis: Axes = None,
        keepdims: bool = False,
        out: Array | None = None,
        **kwargs: Any,
    ) -> Array:
        elements = user.expression("reduction()", args, kwargs)
        axes, dtype = axes_of("reduction()", axis, elements.shape), elements.dtype
        if is_sum:
            reducer = operations.total(dtype)
        else:
            functions = "user_combine_(a, b)", "user_neutral_()"
            reducer = operations.Reducer(
                dtype, working_dtype(dtype), dtype, *functions, is_vector=False
            )
        with user.blamed(elements):
            return delivered(
                "reduction()", reduced(reducer, elements, axes, keepdims=keepdims), out
            )

    return reduce
