"""Views of the same memory that several functions build on."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyocl._dtypes import DType, vector_of
from pyocl._engines.base import Shape, View
from pyocl._engines.elementwise import reshaped
from pyocl._runtime import Stream
from pyocl.errors import InvalidValue

_VIEW_A_COPY = "view t = x.copy(), and call x.set(t) after a write to that view"


def along(view: View, axis: int, start: int, stop: int) -> View:
    """Return the part ``start:stop`` of an axis. The bounds are in range."""
    shape = (*view.shape[:axis], stop - start, *view.shape[axis + 1 :])
    return view.rearranged(shape, view.strides, view.offset + start * view.strides[axis])


def reversed_axes(view: View) -> View:
    return view.rearranged(view.shape[::-1], view.strides[::-1], view.offset)


def empty_in_order(stream: Stream, dtype: DType, shape: Shape, *, is_fortran: bool) -> View:
    if is_fortran:
        return reversed_axes(View.empty(stream, dtype, shape[::-1]))
    return View.empty(stream, dtype, shape)


def flattened(view: View) -> View:
    """Return the elements as a vector in C order, copied if strides cannot express that."""
    return reshaped(view, (view.size,))


def with_axes(view: View, axis: int, shape: Shape, *, replacing: int = 0) -> View:
    """Return the view repeated along new axes of ``shape``, in place of so many from ``axis``."""
    rest = axis + replacing
    return view.rearranged(
        (*view.shape[:axis], *shape, *view.shape[rest:]),
        (*view.strides[:axis], *(0,) * len(shape), *view.strides[rest:]),
        view.offset,
    )


def checked_broadcast(function: str, view: View, shape: Shape) -> View:
    pairs = zip(view.shape[::-1], shape[::-1], strict=False)
    if len(shape) < len(view.shape) or any(n not in (1, wanted) for n, wanted in pairs):
        raise InvalidValue(f"{function}: shape {view.shape} does not broadcast to {shape}")
    if math.prod(shape) * view.dtype.itemsize >= 2**63:
        raise InvalidValue(f"{function}: shape {shape} has more bytes than 63 bits can count")
    return view.broadcast(shape)


def reinterpreted(view: View, dtype: DType) -> View:
    """Return the same bytes as elements of ``dtype``, by the rules of NumPy's ``view``."""
    shape, strides, old, new = view.shape, view.strides, view.dtype.itemsize, dtype.itemsize
    problem = f"{view.dtype} of shape {shape} cannot be viewed as {dtype}"
    if new != old:
        if not shape or shape[-1] * old % new:
            raise InvalidValue(f"{problem}: the last axis must hold whole elements; reshape it")
        if view.size and shape[-1] > 1 and strides[-1] != old:
            raise InvalidValue(f"{problem}: the last axis is not contiguous; {_VIEW_A_COPY}")
        shape, strides = (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)
    # Structs are moved as words, and a device faults on a word that is not aligned.
    alignment = math.gcd(new, 8) if dtype.names and not vector_of(dtype) else new
    steps = (stride for n, stride in zip(shape, strides, strict=True) if n > 1)
    if view.size and any(each % alignment for each in (view.offset, *steps)):
        raise InvalidValue(f"{problem}: it is not aligned to {alignment} bytes; {_VIEW_A_COPY}")
    return view.rearranged(shape, strides, view.offset, dtype)


def axes_last(view: View, axes: Sequence[int]) -> View:
    return view.permuted([*other_axes(view, axes), *axes])


def other_axes(view: View, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(len(view.shape)) if axis not in axes]
