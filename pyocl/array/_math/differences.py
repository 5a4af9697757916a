"""Differences between neighbouring elements."""

from __future__ import annotations

import operator

from numpy.typing import ArrayLike

from pyocl._engines.base import View
from pyocl.array._base import Array, array_of, as_views, checked_axis, integer
from pyocl.array._manipulation import concat
from pyocl.errors import InvalidValue

__all__ = ["diff"]


def diff(
    x: Array | ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: Array | ArrayLike | None = None,
    append: Array | ArrayLike | None = None,
) -> Array:
    """Subtract each element from the next along ``axis``, ``n`` times. Booleans are compared.

    ``prepend`` and ``append``, arrays or scalars, first extend ``x`` along that axis.
    """
    order = integer("diff()", "n", n)
    if order < 0:
        raise InvalidValue(f"diff(): 'n' is {order}; pass 0 or more")
    given = {"prepend": prepend, "x": x, "append": append}
    given = {name: part for name, part in given.items() if name == "x" or part is not None}
    parts = dict(zip(given, as_views("diff()", **given), strict=True))
    view = parts["x"]
    if order == 0:
        return array_of(view)
    if not view.shape:
        raise InvalidValue("diff(): a 0-d array has no neighbours; pass one with an axis")
    axis = checked_axis("diff()", axis, len(view.shape))
    arrays = [array_of(_fitted(name, part, view, axis)) for name, part in parts.items()]
    result = concat(arrays, axis=axis) if len(arrays) > 1 else arrays[0]
    step = operator.ne if result.dtype.kind == "b" else operator.sub
    before = (slice(None),) * axis
    for _ in range(min(order, result.shape[axis] + 1)):
        result = step(result[(*before, slice(1, None))], result[(*before, slice(-1))])
    return result


def _fitted(name: str, part: View, view: View, axis: int) -> View:
    """Return ``part`` in a shape that can be joined to ``view``."""
    before, after = view.shape[:axis], view.shape[axis + 1 :]
    if not part.shape:
        return part.broadcast((*before, 1, *after))
    others = (part.shape[:axis], part.shape[axis + 1 :])
    if len(part.shape) != len(view.shape) or others != (before, after):
        raise InvalidValue(
            f"diff(): '{name}' has shape {part.shape}, but 'x' {view.shape}; "
            f"pass a scalar, or an array that differs only along axis {axis}"
        )
    return part
