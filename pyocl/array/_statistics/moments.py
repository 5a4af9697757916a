"""Means and variances over any axes."""

from __future__ import annotations

import numbers
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import (
    Expression,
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
    as_views,
    default_dtype,
    default_real,
    delivered,
    view_of,
)
from pyocl.array._creation import full_like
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

__all__ = ["average", "mean", "nanmean", "std", "var"]

_FLOAT64 = canonical(np.float64)


@fusable
def mean(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    """Return the mean along ``axis``: float64 for integers, and NaN for no elements."""
    elements = elements_of("mean()", x)
    axes = axes_of("mean()", axis, elements.shape)
    reducer = operations.mean(_inexact("mean()", elements, dtype))
    count = length_of(axes, elements.shape)
    result = reduced(reducer, elements, axes, keepdims=keepdims, scalar=count)
    return delivered("mean()", result, out)


@fusable
def nanmean(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    """Return the mean of the elements along ``axis`` that are not NaN, or NaN if all are."""
    elements = elements_of("nanmean()", x)
    axes = axes_of("nanmean()", axis, elements.shape)
    target = _inexact("nanmean()", elements, dtype)
    working = working_dtype(target)
    total, count = (
        array_of(reduced(reducer, elements, axes, keepdims=keepdims))
        for reducer in (
            operations.total(working, skips_nan=True),
            operations.count_of_numbers(working),
        )
    )
    return delivered("nanmean()", dense(view_of(total / count), target), out)


@fusable
def var(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
) -> Array:
    """Return the sum of squared distances from the mean over ``n - correction``, along ``axis``.

    ``ddof`` is NumPy's name for ``correction``.
    """
    return _variance("var()", x, axis, dtype, out, ddof, correction, keepdims, root=False)


@fusable
def std(
    x: Elements,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
) -> Array:
    """Return the square root of `var`."""
    return _variance("std()", x, axis, dtype, out, ddof, correction, keepdims, root=True)


@overload
def average(
    x: Array | ArrayLike,
    /,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    returned: Literal[False] = ...,
    *,
    keepdims: bool = ...,
) -> Array: ...
@overload
def average(
    x: Array | ArrayLike,
    /,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    *,
    returned: Literal[True],
    keepdims: bool = ...,
) -> tuple[Array, Array]: ...
@overload
def average(
    x: Array | ArrayLike,
    /,
    axis: Axes = ...,
    weights: Array | ArrayLike | None = ...,
    returned: bool = ...,
    *,
    keepdims: bool = ...,
) -> Any: ...
def average(
    x: Array | ArrayLike,
    /,
    axis: Axes = None,
    weights: Array | ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array | tuple[Array, Array]:
    """Return the weighted mean along ``axis``, and if ``returned`` also the sum of the weights.

    ``weights`` has the shape of ``x``, or of its axes ``axis``. With weights the call waits, to
    raise ZeroDivisionError if they sum to zero.
    """
    if weights is None and not returned:
        return mean(x, axis, keepdims=keepdims)
    if weights is None:
        elements = elements_of("average()", x)
        result = mean(elements, axis, keepdims=keepdims)
        count = length_of(axes_of("average()", axis, elements.shape), elements.shape)
        return result, full_like(result, count)

    values, scales = as_views("average()", x=x, weights=weights)
    axes = axes_of("average()", axis, values.shape)
    if scales.shape != values.shape:
        named = [each % len(values.shape) for each in np.atleast_1d(axis or 0).tolist()]
        if axis is None or scales.shape != tuple(values.shape[each] for each in named):
            error = ArgumentError if axis is None else InvalidValue
            raise error(
                f"average(): 'weights' has shape {scales.shape} and 'x' {values.shape}; pass "
                "weights of that shape, or with axis= of the shape of those axes"
            )
        steps = dict(zip(named, scales.strides, strict=True))
        strides = tuple(steps.get(at, 0) for at in range(len(values.shape)))
        scales = scales.rearranged(values.shape, strides, scales.offset)
    promoted = np.result_type(
        values.dtype, scales.dtype, *[_FLOAT64] * (values.dtype.kind in "biu")
    )
    dtype = default_dtype(canonical(promoted), values.stream)
    scale = reductions.sum(array_of(scales), axes, dtype, keepdims=keepdims)
    if not reductions.all(scale):
        raise ZeroDivisionError("average(): the weights sum to zero; pass weights that do not")
    a, b = (converted(element(at, v.dtype), dtype) for at, v in enumerate((values, scales)))
    product = formula(multiplied("x", "y", dtype), dtype, is_vector=dtype.kind == "f", x=a, y=b)
    products = Expression(product, (values, scales), values.shape, values.stream)
    result = reductions.sum(products, axes, keepdims=keepdims) / scale
    return (result, scale) if returned else result


def _inexact(function: str, elements: Expression, dtype: DTypeLike | None) -> DType:
    """Return the floating-point dtype to compute in."""
    if dtype is None:
        source = elements.dtype
        return source if source.kind in "fc" else default_real(elements.stream)
    target = requested_dtype(function, dtype, elements)
    if target.kind not in "fc":
        raise ArgumentError(
            f"{function}: 'dtype' must be floating-point, not {target}; "
            f'convert the result with astype("{target}")'
        )
    return target


def _variance(
    function: str,
    x: Elements,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Array | None,
    ddof: float,
    correction: float,
    keepdims: bool,
    *,
    root: bool,
) -> Array:
    for name, value in (("ddof", ddof), ("correction", correction)):
        if not isinstance(value, numbers.Real):
            raise ArgumentError(f"{function}: '{name}' must be a real number, not {value!r}")
    if ddof and correction:
        raise InvalidValue(f"{function}: 'ddof' and 'correction' mean the same; pass one of them")
    elements = elements_of(function, x)
    axes = axes_of(function, axis, elements.shape)
    target, count = _inexact(function, elements, dtype), length_of(axes, elements.shape)
    # Two passes: a single one loses its digits when the mean is large beside the spread.
    working = working_dtype(target)
    centre = reduced(operations.mean(working), elements, axes, keepdims=True, scalar=count)
    node, operands, shape, stream = elements
    term = operations.squared_distance(converted(node, working), element(len(operands), working))
    squares = Expression(term, (*operands, centre.broadcast(shape)), shape, stream)
    reducer = operations.variance(real_part(working), real_part(target), root=root)
    divisor = max(count - float(ddof or correction), 0.0)
    result = reduced(reducer, squares, axes, keepdims=keepdims, scalar=divisor)
    return delivered(function, result if dtype is None else dense(result, target), out)
