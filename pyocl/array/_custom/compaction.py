"""Keeping the elements that a mask or a C expression picks."""

from __future__ import annotations

from functools import lru_cache

from numpy.typing import ArrayLike

from pyocl._engines.elementwise import evaluated
from pyocl._engines.indexing import compacted
from pyocl.array._base import Array, array_of, as_view, as_views
from pyocl.array._custom.formula import UserFormula
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["compact"]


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
        elements = condition.expression("compact()", (array_of(view),), {})
        with condition.blamed(elements):
            mask = evaluated(elements)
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
    return UserFormula("T x", "bool", expression, preamble, builder="compact()")
