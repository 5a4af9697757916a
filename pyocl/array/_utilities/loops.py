"""Loops in Python over the elements or the lines of arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from pyocl._engines.base import Shape, View
from pyocl._runtime import stream_for
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    checked_axis,
    container_of,
    default_dtype,
    from_host,
    integers,
    is_scalar,
    stream_among,
)
from pyocl.array._manipulation import broadcast_arrays, expand_dims, moveaxis
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["apply_along_axis", "apply_over_axes", "broadcast", "ndenumerate", "vectorize"]


class broadcast:
    """The shape that arrays broadcast to. Iterating gives a tuple of their elements at a time."""

    shape: Shape
    """The common shape."""
    ndim: int
    """The number of its axes."""
    size: int
    """The number of its elements."""
    numiter: int
    """The number of arrays."""

    def __init__(self, *arrays: Array | ArrayLike) -> None:
        self._arrays, self.numiter = arrays, len(arrays)
        self.shape = np.broadcast_shapes(*map(np.shape, arrays))
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a broadcast cannot be pickled; pickle its arrays")

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        arrays = broadcast_arrays(*self._arrays)
        return (tuple(each[index] for each in arrays) for index in np.ndindex(self.shape))


def ndenumerate(arr: Array | ArrayLike) -> Iterator[tuple[Shape, Array]]:
    """Return an iterator over each index, in C order, with its element."""
    array = array_of(as_view("ndenumerate", arr))
    return ((index, array[index]) for index in np.ndindex(array.shape))


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Array | ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Call a function on each line along ``axis``, and put its results in that axis's place."""
    view = as_view("apply_along_axis", arr)
    axis = checked_axis("apply_along_axis", axis, len(view.shape))
    lines = moveaxis(array_of(view), axis, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise InvalidValue(f"apply_along_axis: shape {view.shape} has no line along axis {axis}")
    for index in np.ndindex(others):
        part = as_view("apply_along_axis", func1d(lines[index], *args, **kwargs), view.stream)
        if not any(index):
            result = container_of(View.empty(view.stream, part.dtype, others + part.shape))
        result[(*index, ...)] = container_of(part)
    added = range(result.ndim - len(others))
    return moveaxis(result, [len(others) + n for n in added], [axis + n for n in added])


def apply_over_axes(
    func: Callable[[Array, int], Array], a: Array | ArrayLike, axes: int | Sequence[int]
) -> Array:
    """Call ``func(a, axis)`` for each axis in turn, and keep the axes that it drops."""
    result = array_of(as_view("apply_over_axes", a))
    ndim = result.ndim
    for given in integers("axes", axes):
        axis = checked_axis("apply_over_axes", given, ndim)
        result = func(result, axis)
        if result.ndim not in (ndim, ndim - 1):
            raise InvalidValue(
                f"apply_over_axes: the function made shape {result.shape} of {ndim} axes; "
                "it may drop only the axis that it is given"
            )
        result = result if result.ndim == ndim else expand_dims(result, axis)
    return result


def vectorize(
    pyfunc: Callable[..., Any] | None = None,
    otypes: Any = None,
    doc: str | None = None,
    excluded: Iterable[int | str] | None = None,
    cache: bool = False,
    signature: str | None = None,
) -> Callable[..., Any]:
    """Make a Python function of numbers take arrays.

    Only the host can run Python, so each call downloads its arguments and uploads its results.
    `fuse` and `elementwise` compute on the device.
    """
    options: Any = {"otypes": otypes, "doc": doc, "cache": cache, "signature": signature}
    if pyfunc is None:
        return functools.partial(vectorize, excluded=excluded, **options)
    whole = set(excluded or ())
    loop = np.vectorize(pyfunc, excluded=whole, **options)

    def downloaded(key: int | str, value: object) -> object:
        if key in whole or not isinstance(value, Array):
            return value
        return value.get()[()] if is_scalar(value) else value.get()

    @functools.wraps(pyfunc)
    def call(*args: Any, **kwargs: Any) -> Any:
        stream = stream_among(*args, *kwargs.values()) or stream_for(None)
        named = {name: downloaded(name, value) for name, value in kwargs.items()}
        results = loop(*(downloaded(n, value) for n, value in enumerate(args)), **named)
        hosts = map(np.asarray, results if isinstance(results, tuple) else [results])
        arrays = [from_host(np.asarray(x, default_dtype(x.dtype, stream)), stream) for x in hosts]
        return tuple(arrays) if isinstance(results, tuple) else arrays[0]

    call.__doc__ = loop.__doc__
    return call
