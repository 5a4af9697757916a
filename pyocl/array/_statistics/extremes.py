"""Several extremes at once, as in NumPy 2.6."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import ArrayLike

from pyocl.array._base import Array, array_of, as_view, checked_axis, integer, view_of
from pyocl.array._indexing import take_along_axis
from pyocl.array._math import Operand
from pyocl.array._sorting import argpartition, argsort
from pyocl.array._statistics import reductions
from pyocl.array._statistics.reducing import Axes
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["minmax", "top_k"]


def minmax(
    a: Array | ArrayLike,
    axis: Axes = None,
    out: tuple[Array, Array] | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Operand = True,
) -> tuple[Array, Array]:
    """Return the minimum and the maximum along ``axis``. ``initial`` may be one for each."""
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise ArgumentError("minmax: 'out' takes two results; pass out=(least, greatest)")
    x, (least, greatest) = array_of(as_view("minmax", a)), out or (None, None)
    if isinstance(least, Array) and view_of(least).may_overlap(view_of(x)):
        x = x.copy()
    first, second = initial if isinstance(initial, tuple) else (initial, initial)
    return (
        reductions.min(x, axis, least, keepdims, first, where),
        reductions.max(x, axis, greatest, keepdims, second, where),
    )


def top_k(
    a: Array | ArrayLike,
    k: int,
    /,
    *,
    axis: int | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> tuple[Array, Array]:
    """Return the ``k`` largest or smallest elements in order, and their indices. NaNs come last."""
    if mode not in ("largest", "smallest"):
        raise InvalidValue(f"top_k: mode must be 'largest' or 'smallest', not {mode!r}")
    x, k = array_of(as_view("top_k", a)), integer("top_k", "k", k)
    x, axis = (x.ravel(), 0) if axis is None else (x, checked_axis("top_k", axis, x.ndim))
    if not 0 <= k <= x.shape[axis]:
        raise InvalidValue(f"top_k: k must be from 0 to {x.shape[axis]}, not {k}")
    keys = x if mode == "smallest" else -x if x.dtype.kind in "fc" else ~x
    places = argpartition(keys, k - 1, axis) if k else argsort(keys, axis)
    places = places[(*[slice(None)] * axis, slice(k))]
    places = take_along_axis(places, argsort(take_along_axis(keys, places, axis), axis), axis)
    return take_along_axis(x, places, axis), places
