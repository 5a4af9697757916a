"""Norms of vectors and matrices. Only those that need singular values wait."""

from __future__ import annotations

import math
import numbers
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from pyocl._engines.base import Shape, View, planned, real_part
from pyocl._engines.reduce import euclidean_norm, reduced
from pyocl.array._base import Array, array_of, as_view, axes_last, default_real, integers
from pyocl.array._linalg.svd import singular_values
from pyocl.array._manipulation import shapes
from pyocl.array._math import functions, where
from pyocl.array._statistics import Axes, elements_of, fusing, reductions
from pyocl.errors import ArgumentError, InvalidValue

Order = float | Literal["fro", "nuc"] | None

_SPECTRAL = (2, -2, "nuc")
_MATRIX_ORDERS = (None, "fro", "f", 1, -1, math.inf, -math.inf, *_SPECTRAL)


@fusing
def norm(
    x: Array | ArrayLike, ord: Order = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    """Return the norm of vectors along one ``axis``, or of matrices in a pair of them.

    Without ``axis``, ``x`` is one vector or matrix, or if there is no ``ord`` any array.
    """
    if not _is_among(ord, _SPECTRAL):
        return _norm(x, ord, axis, keepdims)
    view = as_view("norm", x)
    axes = _axes("norm", axis, view)
    if len(axes) == 2:
        return _spectral_norm("norm", view, ord, axes, keepdims)
    return _norm(array_of(view), ord, axis, keepdims)


@fusing
@planned
def vector_norm(
    x: Array | ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return ``sum(abs(x) ** ord) ** (1 / ord)`` over any axes.

    ``ord=0`` counts the elements that are not zero, and an infinity gives an extreme of ``abs(x)``.
    """
    view = as_view("vector_norm", x)
    return _vector_norm("vector_norm", view, ord, _axes("vector_norm", axis, view), keepdims)


@fusing
def matrix_norm(x: Array | ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Array:
    """Return the norm of each matrix: "fro", "nuc", or 1, 2 or infinity with either sign."""
    view = as_view("matrix_norm", x)
    if len(view.shape) < 2:
        raise InvalidValue(f"matrix_norm: shape {view.shape} holds no matrix; call vector_norm")
    compute = _spectral_norm if _is_among(ord, _SPECTRAL) else _matrix_norm
    return compute("matrix_norm", view, ord, _axes("matrix_norm", (-2, -1), view), keepdims)


def check_matrix_order(function: str, ord: object) -> None:
    if not _is_among(ord, _MATRIX_ORDERS):
        raise InvalidValue(
            f"{function}: a matrix has no norm of order {ord!r}; "
            "pass 'fro', 'nuc', or 1, 2 or inf with either sign"
        )


def _is_among(ord: object, orders: tuple[object, ...]) -> bool:
    return not isinstance(ord, Array) and ord in orders


def _axes(function: str, axis: Any, view: View) -> Shape:
    """Return the axes in the given order, which tells a matrix's rows from its columns."""
    if axis is None:
        return tuple(range(len(view.shape)))
    return normalize_axis_tuple(integers(f"{function}: 'axis'", axis), len(view.shape), "axis")


@planned
def _norm(x: Array | ArrayLike, ord: Order, axis: Axes, keepdims: bool) -> Array:
    view = as_view("norm", x)
    axes = _axes("norm", axis, view)
    if len(axes) == 1 or (ord is None and axis is None):
        return _vector_norm("norm", view, ord, axes, keepdims)
    if len(axes) != 2:
        raise InvalidValue(
            f"norm takes one axis or two, not {len(axes)} of shape {view.shape}; "
            "pass axis=, or call vector_norm"
        )
    return _matrix_norm("norm", view, ord, axes, keepdims)


def _vector_norm(function: str, view: View, ord: Any, axes: Shape, keepdims: bool) -> Array:
    if view.dtype.kind == "V":
        raise ArgumentError(f"{function} takes numbers, not {view.dtype}; pass one field")
    if not (ord is None or isinstance(ord, numbers.Real)):
        raise InvalidValue(f"{function}: a vector has no norm of order {ord!r}; pass a float")
    is_inexact, axes = view.dtype.kind in "fc", tuple(sorted(axes))
    real = real_part(view.dtype) if is_inexact else default_real(view.stream)
    if ord is None or ord == 2:
        elements = elements_of(function, array_of(view))
        reducer = euclidean_norm(view.dtype, real)
        return array_of(reduced(reducer, elements, axes, keepdims=keepdims))
    if ord == 0:
        return reductions.count_nonzero(array_of(view), axes, keepdims=keepdims).astype(real)
    x, p = array_of(view) if is_inexact else array_of(view).astype(real), float(ord)
    if p == 1:
        return reductions.sum(functions.abs(x), axes, keepdims=keepdims)
    if math.isinf(p):
        return _extreme(function, functions.abs(x), p, axes, keepdims)
    if abs(p) <= 1 or not x.size:
        return reductions.sum(functions.abs(x) ** p, axes, keepdims=keepdims) ** (1 / p)
    # Beside the element with the largest power, no power overflows, and none that matters is lost.
    scale = _extreme(function, functions.abs(x), p, axes, True)
    total = reductions.sum((functions.abs(x) / scale) ** p, axes, keepdims=keepdims)
    scale = scale.reshape(total.shape)
    return where((scale > 0) & (scale < math.inf), scale * total ** (1 / p), scale)


@planned
def _matrix_norm(function: str, view: View, ord: Any, axes: Shape, keepdims: bool) -> Array:
    check_matrix_order(function, ord)
    if ord is None or isinstance(ord, str):
        return _vector_norm(function, view, 2, axes, keepdims)
    sums = _vector_norm(function, view, 1, axes[:1] if abs(ord) == 1 else axes[1:], True)
    return _extreme(function, sums, ord, axes, keepdims)


def _spectral_norm(function: str, view: View, ord: Any, axes: Shape, keepdims: bool) -> Array:
    values = singular_values(function, array_of(axes_last(view, axes)))
    result = values.sum(-1) if ord == "nuc" else _extreme(function, values, ord, (-1,), False)
    return shapes.expand_dims(result, axes) if keepdims else result


def _extreme(function: str, sizes: Array, ord: float, axes: Shape, keepdims: bool) -> Array:
    """Return the largest of some sizes, or for a negative order the smallest."""
    if all(sizes.shape[axis] for axis in axes):
        return (reductions.max if ord > 0 else reductions.min)(sizes, axes, keepdims=keepdims)
    if ord < 0:
        raise InvalidValue(f"{function}: ord={ord} is the least of no values; check the size first")
    return reductions.sum(sizes, axes, keepdims=keepdims)
