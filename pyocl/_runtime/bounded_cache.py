"""A cache for launches' plans and kernels, whose hits cost no more than a dict's."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class BoundedCache(dict[Hashable, Any]):
    """Read it as a dict, and fill it with `add`. When it is full, its older half goes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    def add(self, key: Hashable, value: T) -> T:
        """Return ``value``, or what another thread has added for ``key`` meanwhile."""
        if len(self) >= self.capacity:
            for old in list(self.copy())[: (self.capacity + 1) // 2]:
                self.pop(old, None)
        kept: T = self.setdefault(key, value)
        return kept
