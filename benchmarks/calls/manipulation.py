"""Joining, padding, and adding or removing elements."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v, w: m.stack([v, w], 1),
    lambda m, M: m.dstack([M, M]),
    lambda m, M: m.block([[M, M], [M, M]]),
    lambda m, M: m.roll(M, 5, 1).copy(),
    lambda m, M: m.rot90(M).copy(),
    lambda m, v: m.tile(v, 2),
    lambda m, C: m.tile(C, (1, 2)),
    lambda m, v: m.resize(v, 3 * v.size // 2),
    lambda m, v: m.delete(v, 7),
    lambda m, v, i: m.delete(v, i),
    lambda m, M: m.delete(M, [1, 5], 1),
    lambda m, v: m.insert(v, 7, 0),
    lambda m, v, j: m.insert(v, j[:1000], 0),
    lambda m, M: m.insert(M, [1, 5], 0, 1),
    lambda m, v: m.trim_zeros(v),
    lambda m, M: m.pad(M, 2),
    lambda m, M: m.pad(M, 9, "reflect"),
    lambda m, M: m.pad(M, 9, "linear_ramp"),
    lambda m, M: m.pad(M, 9, "mean"),
    lambda m, p: m.packbits(p),
    lambda m, c: m.unpackbits(c),
]
