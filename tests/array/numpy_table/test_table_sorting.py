"""Sorting, searching and sets."""

import numpy as np
from rows import refused, row, table


def around(m, x, kth):
    """What every partition has in common: the pivots, and the elements between them."""
    return [m.sort(part) for part in m.split(x, sorted({*kth, *(k + 1 for k in kth)}), -1)]


def long(m, x):
    """Enough elements for a CPU to select, rather than sort."""
    return m.asarray(np.random.default_rng(1).integers(0, 999, (2, 9000)).astype(x.dtype))


test_rows = table(
    lambda m, a: (m.sort(a, order=None), m.argsort(a, 0, stable=True), m.lexsort([a, a])),
    refused(lambda m, v: m.sort(v, order="x")),
    row(lambda m, a: around(m, m.partition(a, 1), [1]), everywhere=True),
    lambda m, a: around(m, m.take_along_axis(a, m.argpartition(a, [2, 0]), -1), [0, 2]),
    lambda m, M: (m.partition(M, 1, axis=0), m.partition(M, -2, None)[-2]),
    lambda m, v: around(m, m.partition(long(m, v), [4000, -1, 3999, 7]), [7, 3999, 4000, 8999]),
    lambda m, j: around(m, m.take_along_axis(long(m, j), m.argpartition(long(m, j), 9), 1), [9]),
    lambda m, u: (u.argpartition(1), u.partition(1)),
    refused(lambda m, v: m.partition(v, 8)),
    refused(lambda m, v: m.partition(v, 1.0)),
    refused(lambda m, v: m.argpartition(v, [[1]])),
    row(lambda m, a: m.sort_complex(a), on="M Z c s"),
    lambda m, a, t: (m.searchsorted(t, v=a), m.digitize(a, t), m.digitize(a, t[::-1], right=True)),
    lambda m, a: (m.digitize(a, [3, 1, 1, 0]), m.digitize(a, [])),
    refused(lambda m, v: m.digitize(v, [0, 2, 1])),
    refused(lambda m, z, t: m.digitize(z, t)),
    lambda m, a: (m.unique(a), m.unique(a, True, True, True), m.unique(a, equal_nan=False)),
    lambda m, a, b: (m.intersect1d(a, b), m.intersect1d(a, a, return_indices=True)),
    lambda m, a, b: (m.union1d(a, b), m.setdiff1d(a, b), m.setxor1d(a, b)),
    lambda m, v: [f(v[:5], v[3:], True) for f in (m.intersect1d, m.setdiff1d, m.setxor1d)],
    lambda m, i, c: (m.intersect1d(i, c, return_indices=True), m.setdiff1d(c, i)),
    row(lambda m, a, b: m.isin(a, test_elements=b[1:], kind="table"), on="J c p M"),
    lambda m, J, j: [m.isin(J, j, invert=True, kind=kind) for kind in ("table", "sort")],
    lambda m: m.isin([-(2**63), 2**63 - 1, 2**63 - 2, 0], [2**63 - 1, 2**63 - 3], kind="table"),
    lambda m, j: m.isin(m.arange(-5, 1005), long(m, j)[0, :500]),
    refused(lambda m, j: m.isin(j, j, kind="hash")),
    lambda m, a: (m.ediff1d(a), m.ediff1d(a, to_begin=[1, 2], to_end=a)),
    refused(lambda m, j: m.ediff1d(j, to_end=0.5)),
    lambda m, a, u: (m.array_equiv(a, a[None]), m.array_equiv(a, u)),
)
