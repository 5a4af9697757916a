"""Catching ``x[i], x[j] = x[j], x[i]``, with which other libraries shuffle what is no ndarray.

Rows are views, so the first assignment loses a row and the second does nothing. Only the second
shows that a swap was meant, so the first keeps a copy of the row for as long as its view lives.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import NamedTuple

from pyocl._core.queues import own_enqueue_count
from pyocl._engines.base import View
from pyocl._engines.elementwise import assign, copied
from pyocl.array._base.array import Array
from pyocl.errors import ArgumentError


class Overwritten(NamedTuple):
    """What the view ``x[i]`` keeps of ``x[i] = x[j]``, if it was made straight after ``x[j]``."""

    old_values: View
    source: View
    source_array: weakref.ref[Array]
    commands: int
    """The `own_enqueue_count` after the assignment."""


def note_row(array: Array, row: Array) -> Array:
    """Return ``row``, the view that an integer has picked from ``array``."""
    array._last_rows = (*getattr(array, "_last_rows", ())[-1:], weakref.ref(row))
    return row


def move_row(
    array: Array, target: View, values: Array, store: Callable[[View, View], None]
) -> None:
    """Have ``store`` put ``values``, a view of the same memory, in a row of ``array``."""
    source = values._view
    if first := getattr(values, "_overwritten", None):
        del values._overwritten
        # In one statement, the first value is a temporary, and nothing is enqueued in between.
        is_one_statement = first.source_array() is None and first.commands == own_enqueue_count()
        if is_one_statement and first.source.coincides(target):
            assign(source, first.old_values)
            raise ArgumentError(
                "x[i], x[j] = x[j], x[i] would lose a row, because rows are views; write "
                "x[[i, j]] = x[[j, i]], or to shuffle, xp.random.default_rng().shuffle(x)"
            )
    rows = [row() for row in getattr(array, "_last_rows", ())]
    row = rows[1] if len(rows) == 2 and rows[0] is values else None
    if row is None or not row._view.coincides(target) or source.coincides(target):
        store(target, source)
        return
    old_values = copied(target)
    store(target, source)
    row._overwritten = Overwritten(old_values, source, weakref.ref(values), own_enqueue_count())
