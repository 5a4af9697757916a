"""Choosing among arrays, and storing values that repeat as often as needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._engines.base import View
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    as_views,
    container_of,
    default_dtype,
    delivered,
    stream_among,
    view_from,
    view_of,
    writable,
)
from pyocl.array._creation import as_integers, full_like, in_range
from pyocl.array._editing.elements import resize
from pyocl.array._indexing import copyto, nonzero, put_along_axis
from pyocl.array._math import where
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["choose", "extract", "piecewise", "place", "put", "putmask", "select"]

Data = Array | ArrayLike


def choose(a: Data, choices: Any, out: Array | None = None, mode: str = "raise") -> Array:
    """Return each element from the choice that ``a`` names. Waits if ``mode`` is "raise"."""
    options = list(choices)
    if not options:
        raise InvalidValue("choose(): there are no choices; pass at least one")
    index = as_integers("choose()", a, stream_among(*options))
    index, options = in_range("choose()", index, len(options), mode), _common(index, options)
    result = options[0]
    # A single choice must still be broadcast with the indices.
    for n in range(1, len(options)) or [0]:
        result = where(index == n, options[n], result)
    return delivered("choose()", view_of(result), out)


def select(condlist: Sequence[Data], choicelist: Sequence[Data], default: Data = 0) -> Array:
    """Return each element from the first choice whose condition holds, or else ``default``."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise InvalidValue(
            f"select(): there are {len(condlist)} conditions and {len(choicelist)} choices; "
            "pass as many of each, and at least one"
        )
    stream = stream_among(*condlist, *choicelist, default)
    masks = [array_of(as_view("select()", each, stream)) for each in condlist]
    *options, chosen = _common(masks[0], [*choicelist, default])
    for n, mask in reversed(list(enumerate(masks))):
        if mask.dtype != bool:
            raise ArgumentError(f"select(): condition {n} is {mask.dtype}; compare it with 0")
        chosen = where(mask, options[n], chosen)
    return container_of(view_of(chosen))


def piecewise(x: Data, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Apply each function, or store each number, where its condition holds. Waits for functions."""
    given = container_of(as_view("piecewise()", x, stream_among(condlist)))
    table = array_of(view_from(condlist, None, view_of(given).stream)).astype(bool, copy=False)
    masks = [table] if table.ndim <= (given.ndim > 0) else list(table)
    if len(funclist) == len(masks) + 1:
        masks.append(~(table if len(masks) == 1 and masks[0] is table else table.any(0)))
    if len(funclist) != len(masks):
        raise InvalidValue(
            f"piecewise(): {len(masks)} conditions need as many functions, or one more, "
            f"not {len(funclist)}"
        )
    result = full_like(given, 0)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (inside := given[mask]).size:
            result[mask] = piece(inside, *args, **kw)
    return result


def extract(condition: Data, arr: Data) -> Array:
    """Return the elements where ``condition`` holds, with both flattened. Waits."""
    views = as_views("extract()", condition=condition, arr=arr)
    mask, x = (array_of(view).reshape(-1) for view in views)
    return x[mask.astype(bool, copy=False) if mask.size == x.size else nonzero(mask)]


def place(arr: Array, mask: Data, vals: Data) -> None:
    """Store ``vals`` one after another where ``mask`` holds. Waits."""
    chosen, values = _masked("place()", writable("place()", "arr", arr), mask, vals)
    count = int(chosen.sum())
    if count and not values.size:
        raise InvalidValue(f"place(): 'vals' is empty, but the mask selects {count} elements")
    arr[chosen] = _cycled(values, count)


def putmask(a: Array, /, mask: Data, values: Data) -> None:
    """Store ``values``, repeated to the size of ``a``, in the elements where ``mask`` holds."""
    chosen, given = _masked("putmask()", writable("putmask()", "a", a), mask, values)
    if given.size:
        copyto(a, _cycled(given, a.size).reshape(a.shape if given.size > 1 else ()), where=chosen)


def put(a: Array, ind: Data, v: Data, mode: str = "raise") -> None:
    """Store ``v`` at positions in the flattened array. Waits to check them."""
    target = writable("put()", "a", a)
    index = as_integers("put()", ind, target.stream).reshape(-1)
    if index.size and not a.size:
        raise IndexError("put(): an empty array has no element to replace")
    if mode != "raise":
        index = in_range("put()", index, a.size or 1, mode)
    values = array_of(view_from(v, a.dtype, target.stream))
    if values.size:
        put_along_axis(a, index, _cycled(values, index.size), None)


def _common(beside: Array, values: list[Any]) -> list[Any]:
    """Return the values in their common dtype, to which Python's numbers add only their kind."""
    stream = view_of(beside).stream
    values = [
        each if type(each) in (int, float, complex) else array_of(as_view("a choice", each, stream))
        for each in values
    ]
    common = np.result_type(*[getattr(each, "dtype", each) for each in values])
    dtype = default_dtype(common, stream)
    return [
        each.astype(dtype, copy=False) if isinstance(each, Array) else dtype.type(each)
        for each in values
    ]


def _masked(function: str, target: View, mask: Data, values: Data) -> tuple[Array, Array]:
    chosen = array_of(as_view(function, mask, target.stream))
    if chosen.size != target.size:
        raise InvalidValue(f"{function}: the mask has {chosen.size} elements, not {target.size}")
    is_array = isinstance(values, Array | np.ndarray) and values.ndim
    if is_array and not np.can_cast(dtype := values.dtype, target.dtype):  # type: ignore[union-attr]
        raise ArgumentError(f"{function}: {dtype} may not fit in {target.dtype}; use astype()")
    given = array_of(view_from(values, target.dtype, target.stream))
    return chosen.astype(bool, copy=False).reshape(target.shape), given


def _cycled(values: Array, count: int) -> Array:
    """Return what broadcasts to ``resize(values, count)``, copied only if need be."""
    flat = values.reshape(-1)
    return flat if flat.size == 1 else flat[:count] if flat.size >= count else resize(flat, count)
