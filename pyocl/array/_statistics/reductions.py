"""Sums, products, extremes and tests over any axes."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType
from pyocl._engines.base import INT64, UINT64, Expression
from pyocl._engines.reduce import operations, reduced
from pyocl.array._base import Array, array_of, as_stored, as_view, delivered, from_host, view_of
from pyocl.array._math import Operand, cast_into, functions, masked, nan_replaced
from pyocl.array._statistics.reducing import (
    Axes,
    Elements,
    axes_of,
    elements_of,
    fusable,
    requested_dtype,
    require_elements,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "max",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmin",
    "nanprod",
    "nansum",
    "prod",
    "ptp",
    "sum",
]

_WIDEST = {"b": INT64, "i": INT64, "u": UINT64}


@fusable
def sum(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the sum over ``axis``. Booleans and integers are summed in 64 bits by default."""
    elements = _chosen("sum()", a, where, 0)
    reducer = operations.total(_accumulator("sum()", elements, dtype, out))
    return _reduce("sum()", reducer, elements, axis, out, keepdims, initial)


@fusable
def nansum(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the sum over ``axis``, with each NaN taken as zero."""
    elements = _chosen("nansum()", a, where, 0)
    target, source = _accumulator("nansum()", elements, dtype, out), elements.dtype
    if source.kind in "fc" and target.kind not in "fc":
        return sum(nan_replaced("nansum()", a, 0), axis, dtype, out, keepdims, initial, where)
    reducer = operations.total(target, skips_nan=source.kind in "fc")
    return _reduce("nansum()", reducer, elements, axis, out, keepdims, initial)


@fusable
def prod(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the product over ``axis``, with the dtype that `sum` would have."""
    elements = _chosen("prod()", a, where, 1)
    reducer = operations.product(_accumulator("prod()", elements, dtype, out))
    return _reduce("prod()", reducer, elements, axis, out, keepdims, initial)


@fusable
def nanprod(
    a: Operand,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the product over ``axis``, with each NaN taken as one."""
    return prod(nan_replaced("nanprod()", a, 1), axis, dtype, out, keepdims, initial, where)


@fusable
def max(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the largest element along ``axis``, or NaN if there is one."""
    return _extreme("max()", a, axis, out, keepdims, initial, where, largest=True)


@fusable
def min(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the smallest element along ``axis``, or NaN if there is one."""
    return _extreme("min()", a, axis, out, keepdims, initial, where, largest=False)


amax, amin = max, min


@fusable
def nanmax(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the largest element along ``axis`` that is not NaN, or NaN if all are."""
    return _extreme(
        "nanmax()", a, axis, out, keepdims, initial, where, largest=True, skips_nan=True
    )


@fusable
def nanmin(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Operand = True,
) -> Array:
    """Return the smallest element along ``axis`` that is not NaN, or NaN if all are."""
    return _extreme(
        "nanmin()", a, axis, out, keepdims, initial, where, largest=False, skips_nan=True
    )


@fusable
def ptp(a: Elements, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
    """Return the maximum less the minimum along ``axis``."""
    elements = elements_of("ptp()", a)
    require_elements("ptp()", _named(axis, elements), elements.shape, "check the size first")
    span = max(elements, axis, keepdims=keepdims) - min(elements, axis, keepdims=keepdims)
    return delivered("ptp()", view_of(span), out)


@fusable
def argmax(
    a: Elements, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return the position of the first maximum or NaN along ``axis``, or else in C order."""
    return _position("argmax()", a, axis, out, keepdims, largest=True)


@fusable
def argmin(
    a: Elements, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return the position of the first minimum or NaN along ``axis``, or else in C order."""
    return _position("argmin()", a, axis, out, keepdims, largest=False)


def nanargmax(
    a: Operand, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return `argmax` with NaN taken as -inf. Waits, to raise if there is nothing else."""
    return argmax(_with_numbers("nanargmax()", a, axis, -np.inf), axis, out, keepdims=keepdims)


def nanargmin(
    a: Operand, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return `argmin` with NaN taken as inf. Waits, to raise if there is nothing else."""
    return argmin(_with_numbers("nanargmin()", a, axis, np.inf), axis, out, keepdims=keepdims)


@fusable
def all(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> Array:
    """Return whether no element along ``axis`` is zero."""
    elements = _chosen("all()", a, where, 1)
    return _reduce("all()", operations.truth(every=True), elements, axis, out, keepdims)


@fusable
def any(
    a: Elements,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Operand = True,
) -> Array:
    """Return whether some element along ``axis`` is not zero."""
    elements = _chosen("any()", a, where, 0)
    return _reduce("any()", operations.truth(every=False), elements, axis, out, keepdims)


@fusable
def count_nonzero(a: Elements, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return how many elements along ``axis`` are not zero."""
    return _reduce("count_nonzero()", operations.count(), a, axis, None, keepdims)


def _chosen(function: str, x: Elements, where: Operand, neutral: complex) -> Expression:
    """Return the numbers to reduce, with ``neutral`` for those that ``where`` leaves out."""
    return elements_of(function, x if where is True else masked(function, x, where, neutral))


def _with_numbers(function: str, x: Operand, axis: int | None, filler: float) -> Array:
    """Return ``x`` with ``filler`` for NaN, if every line along ``axis`` has a number."""
    x = array_of(as_view(function, x))
    if x.dtype.kind in "fc" and x.size and any(all(functions.isnan(x), axis)):
        raise InvalidValue(
            f"{function}: All-NaN slice encountered; check xp.isnan(x).all(axis) first"
        )
    return nan_replaced(function, x, filler)


def _named(axis: Axes, elements: Expression) -> Axes:
    """NumPy lets these reductions name an axis of a 0-d array."""
    return axis if elements.shape or axis not in (0, -1) else None


def _accumulator(
    function: str, elements: Expression, dtype: DTypeLike | None, out: Array | None
) -> DType:
    if dtype is not None:
        return requested_dtype(function, dtype, elements)
    source = elements.dtype
    target = _WIDEST.get(source.kind, source)
    # As in NumPy, a wider `out` gets the precision that it can hold.
    return out.dtype if isinstance(out, Array) and np.can_cast(target, out.dtype) else target


def _reduce(
    function: str,
    reducer: operations.Reducer,
    x: Elements,
    axis: Axes,
    out: Array | None,
    keepdims: bool,
    initial: complex | None = None,
) -> Array:
    elements = elements_of(function, x)
    axes = axes_of(function, _named(axis, elements), elements.shape)
    if initial is None:
        return cast_into(function, reduced(reducer, elements, axes, keepdims=keepdims), out)
    start = np.asarray(as_stored(initial, reducer.result), reducer.result)
    if start.ndim:
        raise ArgumentError(f"{function}: 'initial' must be one number, not of shape {start.shape}")
    if reducer.method is operations.Method.PLAIN:
        rest = array_of(reduced(reducer, elements, axes, keepdims=keepdims))
        result = view_of(getattr(functions, reducer.ufunc)(rest, from_host(start, elements.stream)))
    else:
        reducer = reducer._replace(has_initial=True)
        result = reduced(reducer, elements, axes, keepdims=keepdims, scalar=start.item())
    return cast_into(function, result, out)


def _extreme(
    function: str,
    x: Elements,
    axis: Axes,
    out: Array | None,
    keepdims: bool,
    initial: complex | None,
    where: Operand,
    *,
    largest: bool,
    skips_nan: bool = False,
) -> Array:
    if initial is not None:
        elements = _chosen(function, x, where, initial)
    elif where is True:
        elements = elements_of(function, x)
        fix = "pass initial= for that case"
        require_elements(function, _named(axis, elements), elements.shape, fix)
    else:
        raise InvalidValue(f"{function}: where= may leave no element; pass initial= for that case")
    reducer = operations.extreme(elements.dtype, largest=largest, skips_nan=skips_nan)
    return _reduce(function, reducer, elements, axis, out, keepdims, initial)


def _position(
    function: str, x: Elements, axis: Axes, out: Array | None, keepdims: bool, *, largest: bool
) -> Array:
    if isinstance(axis, tuple):
        raise ArgumentError(f"{function}: 'axis' must be None or one integer, not {axis}")
    elements = elements_of(function, x)
    require_elements(function, _named(axis, elements), elements.shape, "check the size first")
    reducer = operations.position_of_extreme(elements.dtype, largest=largest)
    if isinstance(out, Array) and out.dtype.kind not in "iu":
        raise ArgumentError(f"{function}: 'out' is {out.dtype}; pass an array of int64")
    return _reduce(function, reducer, elements, axis, out, keepdims)
