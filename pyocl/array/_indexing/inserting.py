"""Functions that overwrite a part of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl.array._base import (
    Array,
    array_of,
    as_mask,
    as_view,
    container_of,
    view_from,
    view_of,
    writable,
)
from pyocl.array._indexing.subscripts import converted, store_where
from pyocl.array._manipulation import tile
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["copyto", "fill_diagonal"]


def copyto(
    dst: Array, src: Array | ArrayLike, casting: Any = "same_kind", where: Array | ArrayLike = True
) -> None:
    """Store ``src`` in the elements of ``dst`` where ``where`` holds. Both are broadcast."""
    if isinstance(dst, np.ndarray):
        mask_text = "" if where is True else ", where=xp.asnumpy(where)"
        raise ArgumentError(
            f"copyto: 'dst' is a NumPy array; write np.copyto(dst, src.get(){mask_text})"
        )
    target = writable("copyto", "dst", dst)
    if type(src) in (int, float, complex):
        source = np.result_type(target.dtype, src)
    else:
        src = container_of(as_view("copyto", src, target.stream))
        source = src.dtype
    if not np.can_cast(source, target.dtype, casting):
        raise ArgumentError(
            f"copyto: casting={casting!r} does not allow {source} to {target.dtype}; "
            "convert 'src' with astype()"
        )
    if where is True:
        dst.set(src)
    else:
        mask = view_of(as_mask("copyto", where, target))
        store_where(target, converted(target, src, checks_range=True), mask)


def fill_diagonal(a: Array, val: Array | ArrayLike, wrap: bool = False) -> None:
    """Store ``val``, repeated or cut to fit, where all the indices of ``a`` are equal."""
    view = writable("fill_diagonal", "a", a)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise InvalidValue(
            f"fill_diagonal needs a matrix, or more axes of one length, not shape {a.shape}"
        )
    if wrap and a.shape[0] > a.shape[1] + 1:
        raise InvalidValue(
            "fill_diagonal has no wrap=True; for a contiguous matrix, "
            "write a.reshape(-1, copy=False)[:: a.shape[1] + 1] = val"
        )
    line = array_of(view.rearranged((min(a.shape),), (sum(a.strides),), view.offset))
    values = array_of(view_from(val, a.dtype, view.stream)).ravel()
    if 1 < values.size < line.size:
        values = tile(values, -(-line.size // values.size))
    if values.size:
        line.set(values[: line.size])
