"""Matrices that are made along, above or below a diagonal."""

from __future__ import annotations

import operator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import Queue
from pyocl._engines.base import BOOL, View, planned
from pyocl._engines.elementwise import assign, fill
from pyocl.array._base import Array, Place, along, array_of, as_view, default_dtype, view_of
from pyocl.array._creation.basic import empty, empty_like, ones_like, zeros, zeros_like
from pyocl.array._manipulation import broadcast_to, diagonal
from pyocl.array._math import where
from pyocl.errors import InvalidValue

__all__ = ["diag", "diagflat", "eye", "identity", "tri", "tril", "triu", "vander"]


@planned
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return a matrix with ones on diagonal ``k`` and zeros elsewhere."""
    result = zeros((N, N if M is None else M), dtype, order, like=like, device=device, queue=queue)
    line = view_of(diagonal(result, k))
    assign(line, view_of(ones_like(result, shape=())).broadcast(line.shape))
    return result


def identity(
    n: int,
    dtype: DTypeLike | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return the identity matrix."""
    return eye(n, dtype=dtype, like=like, device=device, queue=queue)


@planned
def diag(v: Array | ArrayLike, k: int = 0) -> Array:
    """Return a view of a matrix's diagonal ``k``, or a matrix that has a vector there."""
    given = array_of(as_view("diag", v))
    if given.ndim == 2:
        return diagonal(given, k)
    if given.ndim != 1:
        raise InvalidValue(f"diag takes a vector or a matrix, not shape {given.shape}")
    result = zeros_like(given, shape=(given.size + abs(k),) * 2)
    assign(view_of(diagonal(result, k)), view_of(given))
    return result


def diagflat(v: Array | ArrayLike, k: int = 0) -> Array:
    """Return a matrix that has the elements of ``v`` on diagonal ``k``."""
    return diag(array_of(as_view("diagflat", v)).ravel(), k)


def vander(x: Array | ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """Return the powers of ``x`` from 0 to ``N - 1`` as columns, by default the highest first."""
    view = as_view("vander", x)
    if len(view.shape) != 1:
        raise InvalidValue(f"vander takes a vector, not shape {view.shape}")
    dtype = default_dtype(np.promote_types(view.dtype, int), view.stream)
    result = empty((view.size, view.size if N is None else N), dtype, queue=view.stream.queue)
    powers = result if increasing else result[:, ::-1]
    powers[:, :1] = 1
    factors = broadcast_to(array_of(view)[:, None], powers[:, 1:].shape)
    powers[:, 1:] = factors.cumprod(1, dtype)
    return result


def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    like: object = None,
    device: Place = None,
    queue: Queue | None = None,
) -> Array:
    """Return a matrix with ones on and below diagonal ``k``, and zeros above."""
    result = empty((N, N if M is None else M), dtype, like=like, device=device, queue=queue)
    result.set(array_of(_triangle(view_of(result), k, lower=True)))
    return result


@planned
def tril(m: Array | ArrayLike, k: int = 0) -> Array:
    """Return a copy with zeros above diagonal ``k`` of the last two axes."""
    return _cut("tril", m, k, lower=True)


@planned
def triu(m: Array | ArrayLike, k: int = 0) -> Array:
    """Return a copy with zeros below diagonal ``k`` of the last two axes."""
    return _cut("triu", m, operator.index(k) - 1, lower=False)


def _triangle(matrix: View, k: int, *, lower: bool) -> View:
    """Return a mask of the elements up to diagonal ``k``, or beyond: one flag per diagonal."""
    rows, columns = matrix.shape[-2:]
    count = rows + columns
    flags, edge = View.empty(matrix.stream, BOOL, (count,)), rows + operator.index(k) + 1
    edge = min(max(edge, 0), count)
    fill(along(flags, 0, 0, edge), np.array(lower))
    fill(along(flags, 0, edge, count), np.array(not lower))
    return flags.rearranged((rows, columns), (-1, 1), rows)


def _cut(function: str, x: Array | ArrayLike, k: int, *, lower: bool) -> Array:
    given = array_of(as_view(function, x))
    if not given.ndim:
        raise InvalidValue(f"{function} needs a matrix, not a 0-d array")
    if given.ndim == 1:
        given = broadcast_to(given, given.shape * 2)
    if not given.size:
        return empty_like(given)
    mask = array_of(_triangle(view_of(given), k, lower=lower))
    return where(mask, given, given.dtype.type(0))
