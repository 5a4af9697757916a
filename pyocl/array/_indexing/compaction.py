"""Finding and keeping the elements that meet a condition."""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pyocl._dtypes import canonical
from pyocl._engines.base.view import Shape, View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.formula import Formula
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.indexing.compaction import compacted, true_positions
from pyocl._engines.indexing.unravel import unravelling
from pyocl.array._base.array import Array, array_of
from pyocl.array._base.operands import as_view, as_views
from pyocl.array._custom.formula import UserFormula
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["argwhere", "compact", "flatnonzero", "nonzero"]

_INT64 = canonical(np.int64)


def nonzero(x: Array | ArrayLike, /) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero. Waits for the count."""
    view = as_view("nonzero()", x)
    if not view.shape:
        raise InvalidValue("nonzero(): a 0-d array has no indices; pass x.reshape(1)")
    positions = _positions("nonzero()", view)
    if len(view.shape) == 1:
        return (array_of(positions),)
    indices = [View.empty(view.stream, _INT64, positions.shape) for _ in view.shape]
    _unravel(positions, view.shape, indices)
    return tuple(map(array_of, indices))


def flatnonzero(a: Array | ArrayLike) -> Array:
    """Return the positions in C order of the elements that are not zero. Waits for the count."""
    return array_of(_positions("flatnonzero()", as_view("flatnonzero()", a)))


def argwhere(a: Array | ArrayLike) -> Array:
    """Return a row of indices for each element that is not zero. Waits for the count."""
    view = as_view("argwhere()", a)
    positions = _positions("argwhere()", view)
    table = View.empty(view.stream, _INT64, (positions.size, len(view.shape)))
    row, cell = table.strides
    columns = [table.rearranged(positions.shape, (row,), n * cell) for n in range(len(view.shape))]
    _unravel(positions, view.shape, columns)
    return array_of(table)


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
        elements = condition.defer("compact()", (array_of(view),), {})
        with condition.blamed(elements):
            mask = _masking(elements.formula).produce(view, *elements.operands)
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


def _positions(function: str, view: View) -> View:
    if view.dtype.kind == "V":
        raise ArgumentError(f"{function}: structs are neither true nor false; pass numbers")
    return true_positions(view)


def _unravel(positions: View, shape: Shape, indices: list[View]) -> None:
    if not positions.size:
        return
    step = 1
    for extent, target in zip(shape[::-1], indices[::-1], strict=True):
        unravelling()(target, positions, step, extent)
        step *= extent


@lru_cache(maxsize=256)
def _condition(expression: str, preamble: str) -> UserFormula:
    return UserFormula("T x", "bool", expression, preamble, builder="compact()")


@cache
def _masking(formula: Formula) -> Elementwise:
    parameters = [Parameter(Role.WRITE, "kept", formula.dtype), *formula.parameters]
    return Elementwise(parameters, f"kept = {formula.value}", preamble=formula.preamble)
