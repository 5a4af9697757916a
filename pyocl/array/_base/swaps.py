"""Catching ``x[i], x[j] = x[j], x[i]``, with which other libraries shuffle what is no ndarray.

Rows are views, so the first assignment loses a row and the second does nothing. Only the second
shows that a swap was meant, so the first keeps the row for as long as its view lives.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import assign, copied
from pyocl.array._base.transfer import download
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from pyocl.array._base.array import Array


def note_row(array: Array, row: Array) -> Array:
    """Return ``row``, the view that an integer has picked from ``array``."""
    array._last_row = weakref.ref(row)
    return row


def check_swap(array: Array, target: View, values: Array) -> None:
    """Call this before ``values``, a view of the same memory, is stored in a row of ``array``."""
    if replaced := getattr(values, "_replaced", None):
        del values._replaced
        old, source = replaced
        is_idle = source.coincides(target) and _bytes(target) == _bytes(values._view)
        if is_idle:
            assign(values._view, old)
            raise ArgumentError(
                "x[i], x[j] = x[j], x[i] would lose a row, because rows are views; write "
                "x[[i, j]] = x[[j, i]], or to shuffle, xp.random.default_rng().shuffle(x)"
            )
    row = array._last_row() if hasattr(array, "_last_row") else None
    if row is not None and row._view.coincides(target) and not values._view.coincides(target):
        row._replaced = copied(target), values._view


def _bytes(view: View) -> bytes:
    return download(view.as_words()).tobytes()
