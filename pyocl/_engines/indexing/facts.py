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
    known_version, known = getattr(block, "facts", (None, {}))
    key = (view.offset, view.key)
    if known_version != version or (len(known) >= MAX_VIEWS_OF_A_BLOCK and key not in known):
        block.facts = _, known = version, {}
    facts: Facts = known.get(key) or known.setdefault(key, Facts())
    return facts
