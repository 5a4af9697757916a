"""Running totals under the user's own operation."""

from __future__ import annotations

from typing import Any, NoReturn

from pyocl._core.queues import profiled_as
from pyocl._engines.base import graph_of, working_dtype
from pyocl._engines.scan import Monoid
from pyocl.array._base import Array
from pyocl.array._custom.formula import UserFormula
from pyocl.array._math import scanned
from pyocl.errors import ArgumentError

__all__ = ["scan"]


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
        elements = self._formula.expression("scan()", args, kwargs)
        dtype, preamble = elements.dtype, graph_of(elements.node).helpers
        monoid = Monoid(working_dtype(dtype), "user_combine_(a, b)", "user_neutral_()", preamble)
        with self._formula.blamed(elements):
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
    functions = {"combine": ("a b", combine), "neutral": ("", neutral)}
    formula = UserFormula(
        inputs, result, expression, preamble, builder="scan()", functions=functions
    )
    return Scan(formula, f"({inputs}) -> {result}: {expression!r} under {combine!r}")
