"""Means and variances over any axes."""

from __future__ import annotations

import numbers
from typing import Any, Literal, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    BOOL,
    Expression,
    Shape,
    View,
    converted,
    element,
    formula,
    multiplied,
    real_part,
    working_dtype,
)
from pyocl._engines.elementwise import dense
from pyocl._engines.reduce import operations, reduced
from pyocl.array._base import (
    Array,
    array_of,
    as_mask,
    as_view,
    as_views,
    check_cast,
    checked_broadcast,
    default_dtype,
    default_real,
    view_of,
)
from pyocl.array._creation import full_like
from pyocl.array._math import cast_into, functions, where as choose
from pyocl.array._statistics import reductions
from pyocl.array._statistics.reducing import (
    Axes,
    Elements,
    axes_of,
    elements_of,
    fusable,
    length_of,
    requested_dtype,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["average", "mean", "nanmean", "nanstd", "nanvar", "std", "var"]

_FLOAT64 = canonical(np.float64)


@fusable
def mean(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
) -> Array:
    """Return the mean along ``axis``: float64 for integers, and NaN for no elements."""
    elements = elements_of("mean()", a)
    axes = axes_of("mean()", axis, elements.shape)
    target = _computed_dtype("mean()", elements, dtype)
    result, _ = _mean("mean()", elements, axes, target, keepdims, where)
    return cast_into("mean()", result, out)


@fusable
def nanmean(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
) -> Array:
    """Return the mean of the elements along ``axis`` that are not NaN, or NaN if all are."""
    elements = elements_of("nanmean()", a)
    axes = axes_of("nanmean()", axis, elements.shape)
    target = _computed_dtype("nanmean()", elements, dtype)
    result, _ = _mean("nanmean()", elements, axes, target, keepdims, where)
    return cast_into("nanmean()", result, out)


@fusable
def var(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
    mean: Array | ArrayLike | None = None,
    correction: float = 0.0,
) -> Array:
    """Return the sum of squared distances from the mean over ``n - correction``, along ``axis``.

    ``ddof`` is NumPy's name for ``correction``. A ``mean`` taken with ``keepdims`` saves a pass.
    """
    return _variance("var()", a, axis, dtype, out, ddof, correction, keepdims, where, mean)


@fusable
def std(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
    mean: Array | ArrayLike | None = None,
    correction: float = 0.0,
) -> Array:
    """Return the square root of `var`."""
    return _variance("std()", a, axis, dtype, out, ddof, correction, keepdims, where, mean)


@fusable
def nanvar(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
    mean: Array | ArrayLike | None = None,
    correction: float = 0.0,
) -> Array:
    """Return the `var` of the elements that are not NaN."""
    return _variance("nanvar()", a, axis, dtype, out, ddof, correction, keepdims, where, mean)


@fusable
def nanstd(
    a: Elements,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array | ArrayLike = True,
    mean: Array | ArrayLike | None = None,
    correction: float = 0.0,
) -> Array:
    """Return the square root of `nanvar`."""
    return _variance("nanstd()", a, axis, dtype, out, ddof, correction, keepdims, where, mean)


@overload
def average(
    a: Array | ArrayLike,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    returned: Literal[False] = ...,
    *,
    keepdims: bool = ...,
) -> Array: ...
@overload
def average(
    a: Array | ArrayLike,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    *,
    returned: Literal[True],
    keepdims: bool = ...,
) -> tuple[Array, Array]: ...
@overload
def average(
    a: Array | ArrayLike,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    returned: bool = ...,
    *,
    keepdims: bool = ...,
) -> Any: ...
def average(
    a: Array | ArrayLike,
    axis: Axes = None,
    weights: Array | ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array | tuple[Array, Array]:
    """Return the weighted mean along ``axis``, and if ``returned`` also the sum of the weights.

    ``weights`` has the shape of ``a``, or of its axes ``axis``. With weights the call waits, to
    raise ZeroDivisionError if they sum to zero.
    """
    if weights is None and not returned:
        return mean(a, axis, keepdims=keepdims)
    if weights is None:
        elements = elements_of("average()", a)
        result = mean(elements, axis, keepdims=keepdims)
        count = length_of(axes_of("average()", axis, elements.shape), elements.shape)
        return result, full_like(result, count)

    values, scales = as_views("average()", a=a, weights=weights)
    axes = axes_of("average()", axis, values.shape)
    scales = aligned_weights("average()", values, scales, axis)
    promoted = np.result_type(
        values.dtype, scales.dtype, *[_FLOAT64] * (values.dtype.kind in "biu")
    )
    dtype = default_dtype(canonical(promoted), values.stream)
    scale = reductions.sum(array_of(scales), axes, dtype, keepdims=keepdims)
    if not reductions.all(scale):
        raise ZeroDivisionError("average(): the weights sum to zero; pass weights that do not")
    u, w = (converted(element(at, v.dtype), dtype) for at, v in enumerate((values, scales)))
    product = formula(multiplied("x", "y", dtype), dtype, is_vector=dtype.kind == "f", x=u, y=w)
    products = Expression(product, (values, scales), values.shape, values.stream)
    result = reductions.sum(products, axes, keepdims=keepdims) / scale
    return (result, scale) if returned else result


def aligned_weights(function: str, values: View, weights: View, axis: Any) -> View:
    """Return weights of the shape of ``values``, or of its axes ``axis``, in the former."""
    if weights.shape == values.shape:
        return weights
    named = () if axis is None else normalize_axis_tuple(axis, len(values.shape))
    if axis is None or weights.shape != tuple(values.shape[each] for each in named):
        error = ArgumentError if axis is None else InvalidValue
        raise error(
            f"{function}: 'weights' has shape {weights.shape} and 'a' {values.shape}; pass "
            "weights of that shape, or with axis= of the shape of those axes"
        )
    steps = dict(zip(named, weights.strides, strict=True))
    strides = tuple(steps.get(at, 0) for at in range(len(values.shape)))
    return weights.rearranged(values.shape, strides, weights.offset)


def _computed_dtype(function: str, elements: Expression, dtype: DTypeLike | None) -> DType:
    source = elements.dtype
    if dtype is None:
        return source if source.kind in "fc" else default_real(elements.stream)
    target = requested_dtype(function, dtype, elements)
    if _skips_nan(function, elements) and target.kind not in "fc":
        raise ArgumentError(f"{function}: {target} has no NaN to skip; convert the result instead")
    return target


def _skips_nan(function: str, elements: Expression) -> bool:
    return function.startswith("nan") and elements.dtype.kind in "fc"


def _count(
    function: str, elements: Expression, axes: Shape, keepdims: bool, where: Any
) -> int | Array:
    """Return how many elements make each result, on the device unless the shape tells."""
    if _skips_nan(function, elements):
        x = converted(elements.node, working_dtype(elements.dtype))
        is_number = formula("!any(isnan(x))" if x.dtype.kind == "c" else "x == x", BOOL, x=x)
        counted = elements._replace(node=is_number)
    elif where is True:
        return length_of(axes, elements.shape)
    else:
        counted = elements._replace(node=formula("1", BOOL))
    return reductions.sum(_kept(function, counted, where), axes, keepdims=keepdims)


def _kept(function: str, elements: Expression, where: Any) -> Expression:
    """Return the elements with 0 for those that ``where`` leaves out."""
    if where is True:
        return elements
    node, operands, shape, stream = elements
    mask = view_of(as_mask(function, where, View.empty(stream, BOOL, ()).broadcast(shape)))
    kept = formula("is_kept ? x : 0", node.dtype, is_kept=element(len(operands), BOOL), x=node)
    return Expression(kept, (*operands, mask), shape, stream)


def _quotient(total: Array, count: float | Array) -> Array:
    """Divide by a count, without the wider dtype that NumPy's promotion would give."""
    is_exact = total.dtype.kind in "biu"
    real = default_real(view_of(total).stream) if is_exact else real_part(total.dtype)
    return total / (count.astype(real) if isinstance(count, Array) else count)


def _mean(
    function: str, elements: Expression, axes: Shape, dtype: DType, keepdims: bool, where: Any
) -> tuple[View, int | Array]:
    """Return the means, and how many elements make each."""
    count = _count(function, elements, axes, keepdims, where)
    if isinstance(count, int) and dtype.kind in "fc":
        reducer = operations.mean(dtype)
        return reduced(reducer, elements, axes, keepdims=keepdims, scalar=count), count
    add = reductions.nansum if _skips_nan(function, elements) else reductions.sum
    total = add(_kept(function, elements, where), axes, working_dtype(dtype), keepdims=keepdims)
    return dense(view_of(_quotient(total, count)), dtype), count


def _variance(
    function: str,
    x: Elements,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Array | None,
    ddof: float,
    correction: float,
    keepdims: bool,
    where: Any,
    mean: object,
) -> Array:
    for name, value in (("ddof", ddof), ("correction", correction)):
        if not isinstance(value, numbers.Real):
            raise ArgumentError(f"{function}: '{name}' must be a real number, not {value!r}")
    if ddof and correction:
        raise InvalidValue(f"{function}: 'ddof' and 'correction' mean the same; pass one of them")
    elements = elements_of(function, x)
    node, operands, shape, stream = elements
    axes, target = axes_of(function, axis, shape), _computed_dtype(function, elements, dtype)
    is_inexact, root = target.kind in "fc", "std" in function
    working = working_dtype(target if is_inexact else _computed_dtype(function, elements, None))
    # Two passes: a single one loses its digits when the mean is large beside the spread.
    if mean is None:
        centre, count = _mean(function, elements, axes, working_dtype(target), True, where)
    else:
        centre = as_view(function, mean, stream)
        if centre.stream is not stream:
            raise ArgumentError(
                f"{function}: 'mean' is on another queue; make it with device=x.device"
            )
        check_cast(centre.dtype, working)
        count = _count(function, elements, axes, True, where)
    given = converted(node, working)
    middle = converted(element(len(operands), centre.dtype), working)
    term = operations.squared_distance(given, middle)
    if _skips_nan(function, elements):
        is_nan = "any(isnan(x))" if working.kind == "c" else "x != x"
        term = formula(f"{is_nan} ? 0 : term", term.dtype, x=given, term=term)
    squares = Expression(
        term, (*operands, checked_broadcast(function, centre, shape)), shape, stream
    )
    real, lost = real_part(working), float(ddof or correction)
    if isinstance(count, int) and is_inexact:
        reducer = operations.variance(real, real_part(target), root=root)
        result = reduced(reducer, squares, axes, keepdims=keepdims, scalar=max(count - lost, 0.0))
    else:
        total = reductions.sum(
            _kept(function, squares, where), axes, real if is_inexact else target, None, keepdims
        )
        left = (
            count.reshape(total.shape)
            if isinstance(count, Array)
            else full_like(total, count, real)
        )
        left = left.astype(real) - lost
        # With nothing left, the nan forms give NaN, and the others divide by zero.
        spread = _quotient(
            total, choose(left > 0, left, np.nan if _skips_nan(function, elements) else 0)
        )
        result = dense(view_of(functions.sqrt(spread) if root else spread), real_part(target))
    return cast_into(function, result if dtype is None else dense(result, target), out)
