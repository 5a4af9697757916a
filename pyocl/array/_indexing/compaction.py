"""The indices of the elements that are not zero."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyocl._engines.base import INT64, Shape, View
from pyocl._engines.indexing import true_positions, unravelled
from pyocl.array._base import Array, array_of, as_view
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["argwhere", "flatnonzero", "nonzero"]


def nonzero(x: Array | ArrayLike, /) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero. Waits for the count."""
    view = as_view("nonzero()", x)
    if not view.shape:
        raise InvalidValue("nonzero(): a 0-d array has no indices; pass x.reshape(1)")
    positions = _positions("nonzero()", view)
    if len(view.shape) == 1:
        return (array_of(positions),)
    indices = [View.empty(view.stream, INT64, positions.shape) for _ in view.shape]
    _unravel(positions, view.shape, indices)
    return tuple(map(array_of, indices))


def flatnonzero(a: Array | ArrayLike) -> Array:
    """Return the positions in C order of the elements that are not zero. Waits for the count."""
    return array_of(_positions("flatnonzero()", as_view("flatnonzero()", a)))


def argwhere(a: Array | ArrayLike) -> Array:
    """Return a row of indices for each element that is not zero. Waits for the count."""
    view = as_view("argwhere()", a)
    positions = _positions("argwhere()", view)
    table = View.empty(view.stream, INT64, (positions.size, len(view.shape)))
    row, cell = table.strides
    columns = [table.rearranged(positions.shape, (row,), n * cell) for n in range(len(view.shape))]
    _unravel(positions, view.shape, columns)
    return array_of(table)


def _positions(function: str, view: View) -> View:
    if view.dtype.kind == "V":
        raise ArgumentError(f"{function}: structs are neither true nor false; pass numbers")
    return true_positions(view)


def _unravel(positions: View, shape: Shape, indices: list[View]) -> None:
    if not positions.size:
        return
    step = 1
    for extent, target in zip(shape[::-1], indices[::-1], strict=True):
        unravelled(positions, step, extent, target)
        step *= extent
