"""Users' own operations in OpenCL C: elementwise ones, reductions, scans and compactions."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NoReturn

from numpy.typing import ArrayLike

from pyocl._core.queues import profiled_as
from pyocl._engines.base import View, graph_of, working_dtype
from pyocl._engines.elementwise import evaluated
from pyocl._engines.indexing import compacted
from pyocl._engines.reduce import operations, reduced
from pyocl._engines.scan import Monoid
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    checked_out,
    delivered,
)
from pyocl.array._custom.formula import UserFormula
from pyocl.array._custom.outputs import outputs_of, store
from pyocl.array._math import scanned
from pyocl.array._statistics import Axes, axes_of
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["compact", "elementwise", "reduction", "scan"]

_MONOID = ("user_combine_(a, b)", "user_neutral_()")
_ZEROS = ("0", "0.", "0.0", "0.f", "0.0f")


def elementwise(
    inputs: str, result: str, expression: str, *, preamble: str = ""
) -> Callable[..., Array]:  # or a tuple of them, which a type checker unpacks alike
    """Return a function that computes an OpenCL C expression for each element::

        leaky = xp.elementwise("T x, T slope", "T", "x > 0 ? x : slope * x")
        leaky(a, 0.1, out=None)

    Each input is an array, which is broadcast, or a number. ``T`` is the common dtype of the
    inputs so declared, and ``index`` the element's position in C order. ``preamble`` holds
    functions and macros for the expression.

    If ``result`` declares names, the code is statements that set those, and several come back as a
    tuple. An input declared ``raw`` is not broadcast: the code indexes it, in C order::

        ends = xp.elementwise("raw T x, int i", "T low, T high", "low = x[i]; high = x[i + 1]")
        low, high = ends(edges, bins, out=None, shape=None)
    """
    function = "elementwise()"
    user = UserFormula(function, inputs, result, expression, preamble)

    @profiled_as(user.__name__)
    def apply(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        outputs = outputs_of(function, out, user.output_count)
        first = next((each for each in outputs if each is not None), None)
        call = user.call(args, kwargs, first)
        _, operands, shape, stream = call.elements
        if out is None and user.output_count == 1:
            with user.locating_errors(call):
                return array_of(evaluated(call.elements))
        targets = [
            View.empty(stream, node.dtype, shape)
            if given is None
            else checked_out(function, given, shape, node.dtype, stream)
            for node, given in zip(call.typed.outputs, outputs, strict=True)
        ]
        with user.locating_errors(call):
            store(call.typed.outputs, operands, targets)
        results = [array_of(t) if o is None else o for t, o in zip(targets, outputs, strict=True)]
        return results[0] if user.output_count == 1 else tuple(results)

    return apply


def reduction(
    inputs: str, result: str, expression: str, *, combine: str, neutral: str, preamble: str = ""
) -> Callable[..., Array]:
    """Return a function that computes a C expression for each element, and combines the values::

        distance = xp.reduction("T x, T y", "T", "fabs(x - y)", combine="a + b", neutral="0")
        distance(a, b, axis=None, keepdims=False, out=None)

    ``combine`` joins two values ``a`` and ``b``, and must be associative and commutative.
    ``neutral`` is the value that changes no other. The rest is as for `elementwise`.
    """
    user = UserFormula("reduction()", inputs, result, expression, preamble, combine, neutral)
    is_sum = "".join(combine.split()) in ("a+b", "b+a") and neutral.strip() in _ZEROS

    @profiled_as(user.__name__)
    def reduce(
        *args: Any,
        axis: Axes = None,
        keepdims: bool = False,
        out: Array | None = None,
        **kwargs: Any,
    ) -> Array:
        call = user.call(args, kwargs)
        elements = call.elements
        axes, dtype = axes_of("reduction()", axis, elements.shape), elements.dtype
        reducer = (
            operations.total(dtype)
            if is_sum
            else operations.Reducer(dtype, working_dtype(dtype), dtype, *_MONOID, is_vector=False)
        )
        with user.locating_errors(call):
            totals = reduced(reducer, elements, axes, keepdims=keepdims)
        return delivered("reduction()", totals, out)

    return reduce


class Scan:
    """What `scan` returns."""

    def __init__(self, formula: UserFormula, text: str) -> None:
        self._formula = formula
        self._text = text
        self.__name__ = formula.__name__
        self._scanned = profiled_as(self.__name__)(scanned)

    def __call__(
        self,
        /,
        *args: Any,
        axis: int | None = None,
        inclusive: bool = True,
        out: Array | None = None,
        **kwargs: Any,
    ) -> Array:
        """Return the running totals along ``axis``, or over the flattened elements.

        Unless ``inclusive``, each leaves out its own element, and the first is the neutral one.
        """
        call = self._formula.call(args, kwargs)
        elements = call.elements
        dtype, preamble = elements.dtype, graph_of(elements.node).helpers
        monoid = Monoid(working_dtype(dtype), *_MONOID, preamble)
        with self._formula.locating_errors(call):
            return self._scanned("scan()", monoid, elements, dtype, axis, out, inclusive)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a scan cannot be copied or pickled; make another with xp.scan")

    def __repr__(self) -> str:
        return f"<scan {self._text}>"


def scan(
    inputs: str, result: str, expression: str, *, combine: str, neutral: str, preamble: str = ""
) -> Scan:
    """Return a function that computes ``expression`` for each element, and running totals of that.

    ``combine`` is the total of the earlier ``a`` and the later ``b``. It must be associative, but
    need not commute. ``neutral`` is the total of no elements::

        peak = xp.scan("T x", "T", "x", combine="max(a, b)", neutral="-INFINITY")
        peak(prices, axis=0)
    """
    formula = UserFormula("scan()", inputs, result, expression, preamble, combine, neutral)
    return Scan(formula, f"({inputs}) -> {result}: {expression!r} under {combine!r}")


def compact(
    values: Array | ArrayLike, keep: Array | ArrayLike | str, *, preamble: str = ""
) -> Array:
    """Return the values to keep, in C order, as a 1-d array. Waits for the count.

    ``keep`` is a boolean array of the same shape, or a C expression in the element ``x``, whose
    type is ``T``, and its position ``index``. It may call what ``preamble`` defines.
    """
    if isinstance(keep, str):
        view = as_view("compact()", values)
        if not isinstance(preamble, str):
            raise ArgumentError(f"compact(): 'preamble' must be a str, not {preamble!r}")
        condition = _condition(keep, preamble)
        call = condition.call((array_of(view),), {})
        with condition.locating_errors(call):
            mask = evaluated(call.elements)
        return array_of(compacted(view, mask))
    if preamble:
        raise ArgumentError("compact(): 'preamble' serves a C expression, but 'keep' is a mask")
    if callable(keep):
        raise ArgumentError(f"compact(): 'keep' is {keep!r}; pass a mask, or C such as \"x > 0\"")
    view, mask = as_views("compact()", values=values, keep=keep)
    if mask.dtype.kind != "b" and mask.size:
        raise ArgumentError(
            f"compact(): 'keep' is {mask.dtype}, not bool; pass keep != 0, or take() indices"
        )
    if mask.shape != view.shape:
        raise InvalidValue(
            f"compact(): 'keep' has shape {mask.shape}, but 'values' {view.shape}; "
            "to keep whole rows, use values[keep]"
        )
    return array_of(compacted(view, mask))


@lru_cache(maxsize=256)
def _condition(expression: str, preamble: str) -> UserFormula:
    return UserFormula("compact()", "T x", "bool", expression, preamble)
