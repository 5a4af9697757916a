"""Random choices from an array, and random orders of it."""

from __future__ import annotations

import math
from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

import pyocl.array as xp
from pyocl._engines.base import INT64, View
from pyocl.array._base import Array, array_of, delivered, integer, view_of
from pyocl.array.random._draw import WEIGHT, Draw, Numbers, Size, Source, distribution, shape_of
from pyocl.errors import ArgumentError

# The host drops repeats from this many indices sooner than the device's two sorts can.
MOST_ON_HOST = 4096


class Sequences(Source):
    @distribution
    def choice(
        self,
        a: int | Array | ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: Numbers | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Return random elements of ``arange(a)``, or slices of an array along ``axis``.

        ``p`` has their probabilities. They come in random order, whatever ``shuffle`` is.
        Strings and other objects that no device holds come as from NumPy, after a wait.
        """
        if (objects := _objects(a)) is not None:
            chosen = self.choice(objects.shape[axis], size, replace, p)
            return objects.take(chosen.get(), axis)
        items = None if isinstance(a, int | np.integer) else self._array(a, p)
        draw = self._shapeless_draw("choice", p=0 if p is None else p)
        if items is not None and items.ndim:
            draw.stream = view_of(items).stream
            length = items.shape[normalize_axis_index(axis, items.ndim)]
        else:
            is_count = items is None or items.dtype.kind in "iu"
            draw.require(is_count, f"'a' must be an array or an integer, not {a!r}")
            length, items = integer("choice()", "a", a), None
        shape = shape_of(size)
        count = math.prod(shape)
        draw.require(length > 0 or not count, "there is nothing to choose from")
        weights = None if p is None else _weights(draw, length)
        if replace or not count:
            draw.shape = shape
            indices = _chosen(draw, max(length, 1), weights)
        else:
            possible = length if weights is None else int(xp.count_nonzero(weights))
            draw.require(count <= possible, f"{count} of only {possible} items need replace=True")
            indices = _distinct(draw, length, weights, count)
            indices = indices if indices.shape == shape else indices.reshape(shape)
        return indices if items is None else xp.take(items, indices, axis=axis)

    @distribution
    def permutation(self, x: int | Array | ArrayLike, axis: int = 0) -> Any:
        """Return a shuffled ``arange(x)``, or a copy of an array shuffled along ``axis``."""
        if (objects := _objects(x)) is not None:
            return objects.take(self.permutation(objects.shape[axis]).get(), axis)
        if isinstance(x, int | np.integer):
            return _order(self._draw("permutation", max(int(x), 0)))
        array = self._array(x)
        if not array.ndim and array.dtype.kind in "iu":  # such as another method's result
            return self.permutation(int(array))
        length = array.shape[normalize_axis_index(axis, array.ndim)]
        return xp.take(array, xp.asarray(self.permutation(length), device=array.device), axis=axis)

    @distribution
    def permuted(
        self, x: Array | ArrayLike, *, axis: int | None = None, out: Array | None = None
    ) -> Array:
        """Return a copy with each line along ``axis`` shuffled on its own, or else all elements."""
        array = self._array(x)
        if axis is None:
            result = self.permutation(array.ravel()).reshape(array.shape)
        else:
            axis = normalize_axis_index(axis, array.ndim)
            order = _order(self._draw("permuted", array.shape), axis)
            result = xp.take_along_axis(array, xp.asarray(order, device=array.device), axis=axis)
        return delivered("permuted()", view_of(result), out)

    @distribution
    def shuffle(self, x: Array | NDArray[Any] | MutableSequence[Any], axis: int = 0) -> None:
        """Shuffle an array in place along ``axis``, or a list."""
        if isinstance(x, Array | np.ndarray):
            length = x.shape[normalize_axis_index(axis, x.ndim)]
            if isinstance(x, Array):
                x[...] = self.permutation(x, axis)
            else:
                x[...] = x.take(self.permutation(length).get(), axis)
        elif isinstance(x, MutableSequence) and axis == 0:
            for place, item in enumerate([x[at] for at in self.permutation(len(x)).get()]):
                x[place] = item
        else:
            raise ArgumentError(
                f"shuffle() cannot change axis {axis} of a {type(x).__name__}; use permutation()"
            )

    def _array(self, x: Any, beside: object = None) -> Array:
        if isinstance(x, Array):
            return x
        stream = view_of(beside).stream if isinstance(beside, Array) else self._stream
        return xp.asarray(x, queue=stream.queue if stream else None)


def _objects(x: object) -> NDArray[Any] | None:
    """Return a sequence of what is not numeric, such as strings, as NumPy's array, or else None."""
    if isinstance(x, list | tuple):
        if any(isinstance(each, Array) for each in x):
            return None
        x = np.asarray(x)
    return x if isinstance(x, np.ndarray) and x.ndim and x.dtype.kind not in "biufcV" else None


def _order(draw: Draw, axis: int = -1) -> Array:
    return xp.argsort(draw.integers(0, 2**64, np.uint64), axis=axis)


def _weights(draw: Draw, length: int) -> Array:
    given = draw.given["p"].dtype
    (p,) = draw.parameters(WEIGHT)
    draw.require(p.shape == (length,), f"'p' must have shape ({length},), not {p.shape}")
    eps = max(float(np.finfo(each).eps) for each in (given, p.dtype) if each.kind == "f")
    total = float(p.sum())
    draw.require(abs(total - 1) <= math.sqrt(eps), f"'p' sums to {total}, not 1; pass p / p.sum()")
    return draw.array(p)


def _chosen(draw: Draw, length: int, weights: Array | None) -> Array:
    """Return indices with replacement."""
    if weights is None:
        return draw.integers(0, length)
    # Sums of integers are exact, so no weight is lost behind large ones, and 0 is never chosen.
    ends = xp.cumsum((weights * 2.0**62).astype(np.int64))
    return xp.searchsorted(ends, draw.integers(0, int(ends[-1])), side="right")


def _first_occurrences(indices: Array) -> Array:
    if indices.size > MOST_ON_HOST:
        return indices[xp.sort(xp.unique_all(indices).indices)]
    found = indices.get()
    ordered = np.sort(found)
    if (ordered[1:] != ordered[:-1]).all():
        return indices
    return xp.asarray(found[np.sort(np.unique(found, return_index=True)[1])], device=indices.device)


def _distinct(draw: Draw, length: int, weights: Array | None, count: int) -> Array:
    """Return ``count`` indices without replacement."""
    found = array_of(View.empty(draw.stream, INT64, (0,)))
    # For a few of many, it is quicker to draw with replacement and to drop the repeats.
    while 8 * count < length and found.size < count:
        draw.shape = (count + count // 8 + 16,)
        more = _chosen(draw, length, weights)
        found = _first_occurrences(xp.concatenate([found, more]) if found.size else more)
        if weights is not None:  # a few large ones could be drawn again and again
            break
    if found.size >= count:
        return found[:count]
    draw.shape = (length,)
    if weights is None:
        return _order(draw)[:count].copy()
    # The rest are the first to arrive after exponential times (Efraimidis and Spirakis, 2006).
    times = xp.log(-xp.log1p(-draw.unit())) - xp.log(weights)
    times[found] = math.inf
    return xp.concatenate([found, xp.argsort(times)[: count - found.size]])
