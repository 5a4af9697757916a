"""The products of ``numpy.linalg``. Most differ from `pyocl.array`'s only in their arguments."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from pyocl.array._base import Array, array_of, as_view, as_views, integer
from pyocl.array._creation import eye
from pyocl.array._linalg.checks import check_matrix, check_square
from pyocl.array._linalg.solving import inv
from pyocl.array._manipulation import shapes
from pyocl.array._math import products
from pyocl.errors import InvalidValue


def cross(x1: Array | ArrayLike, x2: Array | ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the cross products of vectors of three elements along ``axis``."""
    first, second = map(array_of, as_views("cross", x1=x1, x2=x2))
    if (lengths := (first.shape[axis], second.shape[axis])) != (3, 3):
        raise InvalidValue(f"cross takes vectors of 3 elements, not {lengths}; for 2, use xp.cross")
    return products.cross(first, second, axis=axis)


def diagonal(x: Array | ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a view of each matrix's diagonal that lies ``offset`` above the main one."""
    return shapes.diagonal(x, offset, -2, -1)


def trace(x: Array | ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Return the sum along each matrix's `diagonal`."""
    return shapes.trace(x, offset, -2, -1, dtype)


def outer(x1: Array | ArrayLike, x2: Array | ArrayLike, /) -> Array:
    """Return the matrix of ``x1[i] * x2[j]`` for two vectors."""
    a, b = as_views("outer", x1=x1, x2=x2)
    if len(a.shape) != 1 or len(b.shape) != 1:
        raise InvalidValue(
            f"linalg.outer takes vectors, not shapes {a.shape} and {b.shape}; use xp.outer"
        )
    return products.outer(array_of(a), array_of(b))


def matrix_power(a: Array | ArrayLike, n: int) -> Array:
    """Return each matrix to the integer power ``n``. A negative power inverts first, and waits."""
    view, n = as_view("matrix_power", a), integer("matrix_power", "n", n)
    check_square("matrix_power", view)
    base = inv(array_of(view)) if n < 0 else array_of(view)
    if n == 0:
        identity = eye(view.shape[-1], dtype=view.dtype, queue=base.queue)
        return shapes.broadcast_to(identity, view.shape).copy()
    power = base
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ base
    return power.copy() if n == 1 else power


def multi_dot(arrays: Sequence[Array | ArrayLike], *, out: Array | None = None) -> Array:
    """Return the product of a chain of matrices, in the order with the fewest multiplications.

    The first may be a vector that counts as a row, and the last one that counts as a column.
    """
    if len(arrays) < 2:
        raise InvalidValue(f"multi_dot takes at least two arrays, not {len(arrays)}")
    views = as_views("multi_dot", **{f"arrays[{at}]": each for at, each in enumerate(arrays)})
    chain, last = list(map(array_of, views)), len(views) - 1
    if last == 1:
        return products.dot(chain[0], chain[1], out)
    sides = [views[0].shape[0] if len(views[0].shape) == 2 else 1]
    for at, view in enumerate(views):
        if len(view.shape) != 1 or 0 < at < last:
            check_matrix("multi_dot", view, f"arrays[{at}]")
        if at and view.shape[0] != sides[-1]:
            raise InvalidValue(
                f"multi_dot: arrays[{at}] has shape {view.shape}, but the one before it has "
                f"{sides[-1]} columns; transpose or slice one of them"
            )
        sides.append(1 if at == last and len(view.shape) == 1 else view.shape[-1])
    cuts = _cheapest_cuts(sides)

    def product(start: int, stop: int, out: Array | None = None) -> Array:
        if stop - start == 1:
            return chain[start]
        cut = cuts[start, stop]
        return products.matmul(product(start, cut), product(cut, stop), out=out)

    return product(0, len(chain), out)


def _cheapest_cuts(sides: list[int]) -> dict[tuple[int, int], int]:
    """Return where to cut each slice of a chain. Matrix i is ``sides[i]`` by ``sides[i + 1]``."""
    costs, cuts = {(start, start + 1): 0 for start in range(len(sides) - 1)}, {}
    for length in range(2, len(sides)):
        for start, stop in enumerate(range(length, len(sides))):
            size = sides[start] * sides[stop]
            costs[start, stop], cuts[start, stop] = min(
                (costs[start, cut] + costs[cut, stop] + size * sides[cut], cut)
                for cut in range(start + 1, stop)
            )
    return cuts
