"""``reduce``, ``accumulate`` and ``reduceat`` of any ufunc with two inputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    INT64,
    Expression,
    Node,
    Shape,
    View,
    converted,
    cuts_loops_in,
    element,
    formula,
    graph_of,
    working_dtype,
)
from pyocl._engines.elementwise import Step, copied, dense, reshaped
from pyocl._engines.reduce import Segments, fold, operations, reduced
from pyocl._engines.scan import Monoid
from pyocl.array._base import (
    Array,
    array_of,
    as_mask,
    as_stored,
    as_view,
    axes_last,
    check_same_queue,
    checked_axis,
    container_of,
    integers,
    view_of,
)
from pyocl.array._manipulation import stack
from pyocl.array._math.cumulative import accumulated, scanned
from pyocl.array._math.operation import cast_into, masked
from pyocl.errors import ArgumentError, InvalidValue

# As in NumPy, these may take their elements in any order.
_EXTREMES = ("maximum", "minimum", "fmax", "fmin")
_REORDERABLE = {"add", "multiply", "gcd", "hypot", "logaddexp", "logaddexp2", *_EXTREMES}
_REORDERABLE |= {f"{kind}_{n}" for kind in ("bitwise", "logical") for n in ("and", "or", "xor")}
_METHODS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}


class Combination(NamedTuple):
    """A ufunc, for two inputs and a result of one dtype."""

    ufunc: Any
    dtype: DType
    step_for: Callable[[DType], Step]

    @property
    def name(self) -> str:
        return str(self.ufunc.__name__)

    @property
    def node(self) -> Node:
        """The combination of the operands 0 and 1, all in the `working_dtype`."""
        working = working_dtype(self.dtype)
        step = self.step_for(working if self.name in _REORDERABLE else self.dtype)
        return converted(step.node([element(0, working), element(1, working)]), working)

    @property
    def identity(self) -> Any:
        """The total of no elements, or None."""
        given = self.ufunc.identity
        return None if given is None else np.asarray(given).astype(self.dtype)[()]


def reduce(
    how: Combination, view: View, axis: Any, out: Any, keepdims: bool, initial: Any, where: Any
) -> Array:
    """Return ``ufunc.reduce``."""
    function, ndim = f"{how.name}.reduce", len(view.shape)
    x: Any = array_of(view)
    if how.name in _METHODS:
        options = {"dtype": how.dtype} if how.name in ("add", "multiply") else {}
        method = getattr(x if options else x.astype(how.dtype, copy=False), _METHODS[how.name])
        result: Array = method(
            axis, **options, out=out, keepdims=keepdims, initial=initial, where=where
        )
        return result
    is_whole = axis is None or (not ndim and axis in (0, -1))
    named = range(ndim) if is_whole else integers("'axis'", axis)
    axes = tuple(sorted(normalize_axis_tuple(named, ndim, "axis")))
    start = how.identity
    if initial is not None:
        start = np.asarray(as_stored(initial, how.dtype), how.dtype).reshape(())[()]
    if start is None and (where is not True or not math.prod(view.shape[at] for at in axes)):
        raise InvalidValue(f"{function} has no value for no elements; pass initial= for that case")
    if how.name in _REORDERABLE:
        x = x.astype(how.dtype, copy=False)
        if where is not True:
            x = masked(function, x, where, start if how.identity is None else how.identity)
        total = _in_any_order(how, view_of(x), axes)
        if initial is not None:
            total = view_of(how.ufunc(start, array_of(total)))
    elif len(axes) > 1:
        raise InvalidValue(f"{function} depends on the order of the elements; pass one axis")
    else:
        lines = _as_lines(how, view, axes[0]) if axes else reshaped(view, (view.size, 1, 1))
        total = _totals(how, lines, 1)
        if start is not None:
            container_of(total).fill(start)
        mask = None if where is True else dense(view_of(as_mask(function, where, view)))
        fold(how.node, lines, total, mask=mask, has_initial=start is not None)
    shape = [
        1 if at in axes else n for at, n in enumerate(view.shape) if keepdims or at not in axes
    ]
    return _finished(function, how, total, (*shape,), out)


def accumulate(how: Combination, view: View, axis: Any, out: Any) -> Array:
    """Return ``ufunc.accumulate``."""
    function = f"{how.name}.accumulate"
    axis = _one_axis(function, view, axis)
    if how.name in ("add", "multiply"):
        return accumulated(function, how.name, view, axis, how.dtype, out)
    if how.name in _REORDERABLE and not _must_fold(how, view):
        node = how.node
        # No result shows the neutral element.
        monoid = Monoid(node.dtype, _code(node), "0", graph_of(node).helpers)
        elements = Expression.of(_rounded(how, view))
        return scanned(function, monoid, elements, how.dtype, axis, out, inclusive=True)
    lines = _as_lines(how, view, axis)
    totals = _totals(how, lines, view.shape[axis])
    fold(how.node, lines, totals, is_running=True)
    return _finished(function, how, totals, view.shape, out)


def reduceat(how: Combination, view: View, indices: Any, axis: Any, out: Any) -> Array:
    """Return ``ufunc.reduceat``."""
    function = f"{how.name}.reduceat"
    axis = _one_axis(function, view, axis)
    starts, longest = _checked_starts(function, indices, view, view.shape[axis])
    # The product of a tile of floats may overflow where that of its segment does not.
    is_tiled = how.name in _REORDERABLE and not (how.name == "multiply" and how.dtype.kind in "fc")
    wide = how._replace(dtype=working_dtype(how.dtype))
    tile_totals = partial(_in_any_order, wide, axes=(2,)) if is_tiled else None
    lines = _as_lines(how, view, axis)
    totals = _totals(how, lines, starts.size)
    fold(how.node, lines, totals, segments=Segments(starts, longest, tile_totals))
    shape = (*view.shape[:axis], starts.size, *view.shape[axis + 1 :])
    return _finished(function, how, totals, shape, out)


def _checked_starts(function: str, indices: Any, view: View, length: int) -> tuple[View, int]:
    """Return the segments' starts, and the longest one's length. For device arrays, this waits."""
    starts: Any = indices if isinstance(indices, Array) else np.asarray(indices)
    if starts.ndim != 1:
        raise InvalidValue(f"{function}: 'indices' has shape {starts.shape}; pass one axis")
    if hasattr(indices, "dtype") and starts.dtype.kind not in "biu":
        raise ArgumentError(f"{function}: 'indices' is {starts.dtype}; pass integers")
    starts, longest = starts.astype(INT64, copy=False), 0
    if starts.size:
        facts = [starts.min(), starts.max(), starts[-1], (starts[1:] - starts[:-1]).max(initial=1)]
        low, high, last, gap = stack(facts).tolist() if isinstance(starts, Array) else facts
        if low < 0 or high >= length:
            raise IndexError(
                f"{function}: index {low if low < 0 else high} is out of bounds for an axis of "
                f"length {length}; pass indices from 0 to {length - 1}"
            )
        longest = int(max(gap, length - last))
    on_device = as_view(function, starts, view.stream)
    check_same_queue(function, array=view, indices=on_device)
    return dense(on_device), longest


def _in_any_order(how: Combination, view: View, axes: Shape) -> View:
    dtype, elements = how.dtype, Expression.of(view)
    if _must_fold(how, view):
        kept = tuple(n for at, n in enumerate(view.shape) if at not in axes)
        length = math.prod(view.shape[at] for at in axes)
        totals = View.empty(view.stream, dtype, kept)
        container_of(totals).fill(how.identity)
        lines = reshaped(axes_last(view, axes), (totals.size, length, 1))
        fold(how.node, lines, totals, has_initial=True)
        return totals
    if how.name == "add":
        reducer = operations.total(dtype)
    elif how.name in _EXTREMES:
        largest, skips_nan = "max" in how.name, how.name in ("fmax", "fmin")
        reducer = operations.extreme(dtype, largest=largest, skips_nan=skips_nan)
    else:
        node, is_integer = how.node, dtype.kind in "biu"
        if is_integer:
            neutral = f"({c_name(dtype)}){int(how.identity) % 2**64}UL"
        else:
            neutral = "-INFINITY" if how.identity else "0"
        is_vector = how.name.startswith(("bitwise", "logical"))
        reducer = operations.Reducer(dtype, node.dtype, dtype, _code(node), neutral)
        reducer = reducer._replace(is_vector=is_vector)
        if not is_vector:  # The functions that the code calls come with the elements.
            helpers, x = (graph_of(node).helpers,), elements.node
            elements = elements._replace(node=formula("x", x.dtype, helpers=helpers, x=x))
    return reduced(reducer, elements, axes)


def _must_fold(how: Combination, view: View) -> bool:
    """Only `fold` allows for the loop in ``gcd``, on a device that limits loop steps."""
    return cuts_loops_in(graph_of(how.node).helpers, view.stream.traits)


def _code(node: Node) -> str:
    """Return the C of a ufunc's node, whose inputs are ``a`` and ``b``."""
    function: Any = node.operation
    return str(function.value)


def _one_axis(function: str, view: View, axis: Any) -> int:
    if not view.shape:
        raise ArgumentError(f"{function}: a 0-d array has no axis; pass xp.atleast_1d(x)")
    named = range(len(view.shape)) if axis is None else integers("'axis'", axis)
    if len(named) != 1:
        raise InvalidValue(f"{function} takes one axis, not axis={axis}")
    return checked_axis(function, named[0], len(view.shape))


def _rounded(how: Combination, view: View) -> View:
    """Kernels convert the elements to the `working_dtype`, which skips the rounding to float16."""
    return copied(view, how.dtype) if view.dtype != how.dtype and how.dtype.char == "e" else view


def _as_lines(how: Combination, view: View, axis: int) -> View:
    shape = (math.prod(view.shape[:axis]), view.shape[axis], math.prod(view.shape[axis + 1 :]))
    return reshaped(_rounded(how, view), shape)


def _totals(how: Combination, lines: View, count: int) -> View:
    rows, _, columns = lines.shape
    return View.empty(lines.stream, working_dtype(how.dtype), (rows, count, columns))


def _finished(function: str, how: Combination, totals: View, shape: Shape, out: Any) -> Array:
    return cast_into(function, reshaped(dense(totals, how.dtype), shape), out)
