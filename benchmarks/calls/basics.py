"""Elementwise functions, reductions and rearrangements."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v, w: m.hypot(v, w),
    lambda m, v: m.clip(v, -1, 1),
    lambda m, v: m.argmax(v),
    lambda m, v: m.diff(v),
    lambda m, M: m.std(M, axis=0),
    lambda m, v, w: m.concatenate([v, w]),
]
