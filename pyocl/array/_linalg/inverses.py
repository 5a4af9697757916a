"""Condition numbers, and solutions and inverses of tensors, which all rest on `inv` or `solve`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from numpy.typing import ArrayLike

from pyocl.array._base import Array, array_of, as_view, as_views, integer, integers, view_of
from pyocl.array._creation import eye
from pyocl.array._linalg.checks import LinAlgError, as_stack, check_square
from pyocl.array._linalg.norms import Order, check_matrix_order, matrix_norm
from pyocl.array._linalg.solving import inv, slogdet, solve
from pyocl.array._linalg.svd import singular_values
from pyocl.array._manipulation import moveaxis
from pyocl.array._math import functions, where
from pyocl.errors import InvalidValue


def cond(x: Array | ArrayLike, p: Order = None) -> Array:
    """Return each matrix's condition number in the norm ``p``, by default 2. This waits.

    It is infinite for a singular matrix. Orders other than 2 and -2 need square matrices.
    """
    a = as_stack("cond", x)
    check_matrix_order("cond", p)
    if 0 in a.shape[-2:]:
        raise LinAlgError(f"cond: shape {a.shape} holds empty matrices; check the size first")
    if p in (None, 2, -2):
        s = singular_values("cond", a)
        ratios = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        return where(s[..., 0] == 0, math.inf, ratios)
    check_square("cond", view_of(a))
    size = matrix_norm(a, ord=p)
    try:
        ratios = size * matrix_norm(inv(a), ord=p)
    except LinAlgError:
        is_regular = functions.isfinite(slogdet(a).logabsdet)
        identity = eye(a.shape[-1], dtype=a.dtype, device=a.device)
        inverses = inv(where(is_regular[..., None, None], a, identity))
        ratios = where(is_regular, size * matrix_norm(inverses, ord=p), math.nan)
    # As in NumPy, only a NaN in the matrix gives one.
    return where(functions.isnan(size), size, where(functions.isnan(ratios), math.inf, ratios))


def tensorsolve(
    a: Array | ArrayLike, b: Array | ArrayLike, axes: Sequence[int] | None = None
) -> Array:
    """Return the ``x`` for which ``tensordot(a, x, x.ndim)`` is ``b``. This waits.

    The ``axes`` of ``a`` are first moved to its end.
    """
    left, right = map(array_of, as_views("tensorsolve", a=a, b=b))
    if axes is not None:
        moved = integers("tensorsolve: 'axes'", axes)
        left = moveaxis(left, moved, tuple(range(-len(moved), 0)))
    shape, size = left.shape[right.ndim - left.ndim :], right.size
    if math.prod(shape) != size or left.size != size * size:
        raise LinAlgError(
            f"tensorsolve: 'a' has shape {left.shape} and 'b' {right.shape}; both the first "
            f"{right.ndim} axes of 'a' and its others must hold {size} elements, as 'b' does"
        )
    return solve(left.reshape(size, size), right.reshape(size)).reshape(shape)


def tensorinv(a: Array | ArrayLike, ind: int = 2) -> Array:
    """Return the inverse of ``a`` under ``tensordot(inverse, a, ind)``. This waits."""
    x, count = array_of(as_view("tensorinv", a)), integer("tensorinv", "ind", ind)
    if count <= 0:
        raise InvalidValue(f"tensorinv: 'ind' counts the first axes, and cannot be {count}")
    rows, columns = x.shape[:count], x.shape[count:]
    size = math.prod(rows)
    if size != math.prod(columns):
        raise LinAlgError(
            f"tensorinv: the axes {rows} and {columns} must hold equally many elements; check 'ind'"
        )
    return inv(x.reshape(size, size)).reshape(columns + rows)
