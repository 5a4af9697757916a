"""Sums, products, extremes and tests over any axes. None of them waits for the device."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType
from pyocl._engines.base import INT64, UINT64, Expression
from pyocl._engines.reduce import operations, reduced
from pyocl.array._base import Array, array_of, as_stored, delivered, from_host, view_of
from pyocl.array._math import functions
from pyocl.array._statistics.reducing import (
    Axes,
    Elements,
    axes_of,
    elements_of,
    fusable,
    requested_dtype,
    require_elements,
)
from pyocl.errors import ArgumentError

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
    "nanmax",
    "nanmin",
    "nansum",
    "prod",
    "ptp",
    "sum",
]

_WIDEST = {"b": INT64, "i": INT64, "u": UINT64}


@fusable
def sum(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the sum over ``axis``. Booleans and integers are summed in 64 bits by default."""
    elements = elements_of("sum()", x)
    reducer = operations.total(_accumulator("sum()", elements, dtype, out))
    return _reduce("sum()", reducer, elements, axis, out, keepdims, initial)


@fusable
def nansum(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the sum over ``axis``, with each NaN taken as zero."""
    elements = elements_of("nansum()", x)
    target, source = _accumulator("nansum()", elements, dtype, out), elements.dtype
    if source.kind in "fc" and target.kind not in "fc":
        raise ArgumentError(f"nansum(): {target} has no NaN to skip; convert the result instead")
    reducer = operations.total(target, skips_nan=source.kind in "fc")
    return _reduce("nansum()", reducer, elements, axis, out, keepdims, initial)


@fusable
def prod(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the product over ``axis``, with the dtype that `sum` would have."""
    elements = elements_of("prod()", x)
    reducer = operations.product(_accumulator("prod()", elements, dtype, out))
    return _reduce("prod()", reducer, elements, axis, out, keepdims, initial)


@fusable
def max(
    x: Elements,
    /,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the largest element along ``axis``, or NaN if there is one."""
    return _extreme("max()", x, axis, out, keepdims, initial, largest=True)


@fusable
def min(
    x: Elements,
    /,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the smallest element along ``axis``, or NaN if there is one."""
    return _extreme("min()", x, axis, out, keepdims, initial, largest=False)


amax, amin = max, min


@fusable
def nanmax(
    x: Elements,
    /,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the largest element along ``axis`` that is not NaN, or NaN if all are."""
    return _extreme("nanmax()", x, axis, out, keepdims, initial, largest=True, skips_nan=True)


@fusable
def nanmin(
    x: Elements,
    /,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: complex | None = None,
) -> Array:
    """Return the smallest element along ``axis`` that is not NaN, or NaN if all are."""
    return _extreme("nanmin()", x, axis, out, keepdims, initial, largest=False, skips_nan=True)


@fusable
def ptp(
    x: Elements, /, axis: Axes = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """Return the maximum less the minimum along ``axis``."""
    elements = elements_of("ptp()", x)
    require_elements("ptp()", axis, elements.shape, "check the size first")
    span = max(elements, axis, keepdims=keepdims) - min(elements, axis, keepdims=keepdims)
    return delivered("ptp()", view_of(span), out)


@fusable
def argmax(
    x: Elements, /, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return the position of the first maximum or NaN along ``axis``, or else in C order."""
    return _position("argmax()", x, axis, out, keepdims, largest=True)


@fusable
def argmin(
    x: Elements, /, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    """Return the position of the first minimum or NaN along ``axis``, or else in C order."""
    return _position("argmin()", x, axis, out, keepdims, largest=False)


@fusable
def all(
    x: Elements, /, axis: Axes = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """Return whether no element along ``axis`` is zero."""
    return _reduce("all()", operations.truth(every=True), x, axis, out, keepdims)


@fusable
def any(
    x: Elements, /, axis: Axes = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """Return whether some element along ``axis`` is not zero."""
    return _reduce("any()", operations.truth(every=False), x, axis, out, keepdims)


@fusable
def count_nonzero(x: Elements, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return how many elements along ``axis`` are not zero."""
    return _reduce("count_nonzero()", operations.count(), x, axis, None, keepdims)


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
    axes = axes_of(function, axis, elements.shape)
    if initial is None:
        return delivered(function, reduced(reducer, elements, axes, keepdims=keepdims), out)
    start = np.asarray(as_stored(initial, reducer.result), reducer.result)
    if start.ndim:
        raise ArgumentError(f"{function}: 'initial' must be one number, not of shape {start.shape}")
    if reducer.method is operations.Method.PLAIN:
        rest = array_of(reduced(reducer, elements, axes, keepdims=keepdims))
        result = view_of(getattr(functions, reducer.ufunc)(rest, from_host(start, elements.stream)))
    else:
        reducer = reducer._replace(has_initial=True)
        result = reduced(reducer, elements, axes, keepdims=keepdims, scalar=start.item())
    return delivered(function, result, out)


def _extreme(
    function: str,
    x: Elements,
    axis: Axes,
    out: Array | None,
    keepdims: bool,
    initial: complex | None,
    *,
    largest: bool,
    skips_nan: bool = False,
) -> Array:
    elements = elements_of(function, x)
    if initial is None:
        require_elements(function, axis, elements.shape, "pass initial= for that case")
    reducer = operations.extreme(elements.dtype, largest=largest, skips_nan=skips_nan)
    return _reduce(function, reducer, elements, axis, out, keepdims, initial)


def _position(
    function: str, x: Elements, axis: Axes, out: Array | None, keepdims: bool, *, largest: bool
) -> Array:
    if isinstance(axis, tuple):
        raise ArgumentError(f"{function}: 'axis' must be None or one integer, not {axis}")
    elements = elements_of(function, x)
    require_elements(function, axis, elements.shape, "check the size first")
    reducer = operations.position_of_extreme(elements.dtype, largest=largest)
    return _reduce(function, reducer, elements, axis, out, keepdims)
