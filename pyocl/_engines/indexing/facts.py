"""What a wait has told about a view's elements, which spares the next until they change."""

from __future__ import annotations

import math

from pyocl._engines.base import View

MAX_VIEWS_OF_A_BLOCK = 32


class Facts:
    """Take these before enqueuing the kernel that finds one out."""

    fits_extent: float = math.inf
    """As indices, they are in range for an axis of at least this length."""
    largest: int | None = None
    """The largest of integers of which none is negative."""

    def __init__(self) -> None:
        self.trues: dict[int, tuple[View, int]] = {}
        """As a mask, by the length of a tile: the trues up to the end of each, and in all."""


def facts_of(view: View) -> Facts:
    """Return what is known of the present elements, which are computed if they are pending."""
    block = view.block
    if block.step:
        _ = block.buffer_to_read
    version = block.version
    if version is None:
        return Facts()
    key, known = (view.offset, view.key), getattr(block, "facts", None)
    if not known or known[0] != version:
        block.facts = known = version, {}
    by_view: dict[object, Facts] = known[1]
    facts = by_view.get(key)
    if facts is None:
        if len(by_view) >= MAX_VIEWS_OF_A_BLOCK:
            by_view.clear()
        facts = by_view[key] = Facts()
    return facts
