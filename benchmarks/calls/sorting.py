"""Sorting, searching and sets."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v: m.sort(v),
    lambda m, f: m.sort(f),
    lambda m, M: m.sort(M),
    lambda m, C: m.sort(C),
    lambda m, v: m.argsort(v),
    lambda m, v: m.partition(v, 99_999)[99_999],
    lambda m, v: m.argpartition(v, 99_999)[99_999],
    lambda m, t, x: m.searchsorted(t, x),
    lambda m, t, x: m.digitize(x, t),
    lambda m, v: m.unique(v),
    lambda m, j: m.unique(j, return_counts=True),
    lambda m, c: m.unique(c),
    lambda m, i, j: m.isin(i, j),
    lambda m, i: m.isin(i, i[:99]),
    lambda m, v, w: m.intersect1d(v, w),
    lambda m, v, w: m.union1d(v, w),
    lambda m, j: m.setdiff1d(j, j[:500]),
    lambda m, v, w: m.setxor1d(v, w),
    lambda m, v: m.ediff1d(v, 0),
]
