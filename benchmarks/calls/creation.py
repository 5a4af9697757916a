"""Making arrays, and the methods that have no function."""

from typing import Any

CALLS: list[Any] = [
    lambda m, M: m.asfortranarray(M),
    lambda m, M: m.ones_like(M, order="F"),
    lambda m, v: m.asarray_chkfinite(v),
    lambda m, v: m.r_[0, v, 1],
    lambda m, v, w: m.c_[v, w],
    lambda m, M: m.mgrid[: len(M), 0 : 1 : len(M) * 1j],
    lambda m, M: m.fromfunction(lambda i, j: i + j, M.shape),
    lambda m, C: m.vander(C[:, 0], 4),
    lambda m, v: m.logspace(0, 3, v.size),
    lambda m, M: m.diagflat(M[0]),
    lambda m, M: M.T.flat[::3],
]
