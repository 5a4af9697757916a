"""What every reduction does with its arguments: elements, axes and the result's dtype."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import Expression, Shape, planned
from pyocl._engines.elementwise import inlined
from pyocl.array._base import Array, as_view, element_dtype, view_of
from pyocl.errors import ArgumentError, InvalidValue

Axes = int | tuple[int, ...] | None
Elements = Array | Expression | ArrayLike

_P = ParamSpec("_P")
_probe: Any = profiled_as("")(profiled_as("")(lambda *args, **_: sys.getrefcount(args[0])))
# The references to a temporary inside a public reduction's wrappers, without and with keywords.
_IF_UNNAMED = _probe(object()), _probe(object(), axis=0)


def fusable(function: Callable[_P, Array]) -> Callable[_P, Array]:
    """Decorate a reduction, which may compute its first argument on the way."""
    return fusing(planned(function))


def fusing(function: Callable[_P, Array]) -> Callable[_P, Array]:
    """The same for a function that is not always `planned`, but calls what is."""

    @profiled_as(function.__name__)
    @functools.wraps(function)
    def reduce(*args: _P.args, **kwargs: _P.kwargs) -> Array:
        # Only speed depends on this. NumPy's dispatch adds more references than a name or two.
        names = sys.getrefcount(args[0]) - _IF_UNNAMED[bool(kwargs)] if args else 0
        if 0 < names < 3 and type(args[0]) is Array:
            view_of(args[0]).block.expect_reader()
        return function(*args, **kwargs)

    return reduce


def elements_of(function: str, x: Elements) -> Expression:
    """Return the numbers to reduce."""
    elements = x if isinstance(x, Expression) else inlined(as_view(function, x))
    if elements.dtype.kind == "V":
        raise ArgumentError(f"{function}: the array holds structs; pass an array of numbers")
    return elements


def axes_of(function: str, axis: Any, shape: Shape) -> Shape:
    """Return the axes that ``axis`` names, in ascending order."""
    if axis is None:
        return tuple(range(len(shape)))
    given = axis if isinstance(axis, tuple) else (axis,)
    if not all(hasattr(each, "__index__") and not isinstance(each, bool) for each in given):
        raise ArgumentError(
            f"{function}: 'axis' must be None, an integer or a tuple of them, not {axis!r}"
        )
    axes = {normalize_axis_index(operator.index(each), len(shape), function) for each in given}
    if len(axes) < len(given):
        raise InvalidValue(f"{function}: axis={axis} names an axis twice; name each once")
    return tuple(sorted(axes))


def length_of(axes: Shape, shape: Shape) -> int:
    """Return how many elements make one result."""
    return math.prod([shape[axis] for axis in axes])


def require_elements(function: str, axis: Axes, shape: Shape, fix: str) -> None:
    """Refuse a reduction that has no value for no elements."""
    axes = axes_of(function, axis, shape)
    if not length_of(axes, shape):
        raise InvalidValue(f"{function}: shape {shape} has no elements along axes {axes}; {fix}")


def requested_dtype(function: str, dtype: DTypeLike, elements: Expression) -> DType:
    """Return the ``dtype=`` to which the elements are converted."""
    target, source = element_dtype(dtype, elements.stream), elements.dtype
    if target.kind == "V":
        raise ArgumentError(f"{function}: 'dtype' must be that of a number, not {np.dtype(dtype)}")
    if source.kind == "c" and target.kind not in "cb":
        raise ArgumentError(
            f"{function}: dtype={target} would discard the imaginary part of {source}; "
            "pass x.real, or a complex dtype"
        )
    return target
