"""Functions that find, pick or overwrite elements."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v, i: m.take(v, i, mode="wrap"),
    lambda m, v: m.repeat(v, 2),
    lambda m, v, j: m.repeat(v, j & 3),
    lambda m, v, p: m.compress(p, v),
    lambda m, v, p: m.extract(p, v),
    lambda m, M: m.argwhere(M > 0),
    lambda m, j, v, w: m.choose(j & 1, m.stack([v, w])),
    lambda m, v, w: m.select([v > 1, v < 0], [v, w]),
    lambda m, v: m.piecewise(v, [v > 1, v < 0], [1, 2]),
    lambda m, v, p, u: m.place(v, p, u),
    lambda m, v, p, w: m.putmask(v, p, w),
    lambda m, v, i: m.put(v, i, 1),
    lambda m, j: m.ravel_multi_index((j, j), (1000, 1000)),
    lambda m, M: m.triu_indices_from(M),
]
