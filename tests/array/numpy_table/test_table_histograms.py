"""Histograms and interpolation."""

import numpy as np
from rows import refused, row, table

RULES = ("doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")

test_rows = table(
    row(lambda m, v, t, w: m.interp(2 * v, t, w, left=7).astype("f4"), everywhere=True),
    row(lambda m, a, t, d: m.interp(a, t, d, right=-1), on="M n E s j"),
    lambda m, n, t, z: m.interp(n, t, z, 1j, 2),
    lambda m, d, v, w: m.interp(d, v, w, left=9, period=-2.5),
    lambda m, d: m.interp(d, d[:1], d[1:2]),
    lambda m, n, t: m.interp(m.concat([t, t + 0.01]), t, n[:8]),
    lambda m, i, d: m.interp(i, [0, 1, 1, 2], d[:4]),
    refused(lambda m, t: m.interp(t, t, t, period=0)),
    refused(lambda m, t, z: m.interp(z, t, t)),
    refused(lambda m, t, u: m.interp(t, t, u)),
    row(lambda m, v, a: m.histogram(v, 3, weights=a), on="j c z w p"),
    lambda m, v, c: m.histogram(v, 3, weights=c, density=True),
    row(lambda m, a: m.histogram(a, "auto"), on="T J e s", since=(2, 3)),
    row(lambda m, a: [m.histogram_bin_edges(a, rule) for rule in RULES], on="T J s"),
    lambda m, T: [m.histogram_bin_edges(T, rule, (-1, 2)) for rule in RULES],
    lambda m, v: m.histogram_bin_edges(v, [1, 2, 4]),
    refused(lambda m, v: m.histogram(v, "best")),
    refused(lambda m, n: m.histogram(n, "fd")),
    refused(lambda m, v: m.histogram(v, "fd", weights=v)),
    lambda m, v, w: m.histogram2d(v, w, (2, 3)),
    lambda m, v, w, d: m.histogram2d(v, w, 20, [(-2, 2), None], True, d),
    lambda m, v, j: m.histogram2d(v, j, [-9, 0, 1, 50]),
    lambda m, v, w, t: m.histogram2d(v, w, [t, 2], weights=w),
    row(lambda m, a: m.histogramdd(a, 3), on="M v J E"),
    lambda m, v, w: m.histogramdd([v, w, v], (2, np.array([0, 2.0, 9]), 4), density=True),
    refused(lambda m, M: m.histogramdd(M, (2, 2))),
    refused(lambda m, M: m.histogramdd(M, 0)),
    refused(lambda m, N: m.histogramdd(N)),
    refused(lambda m, v, u: m.histogram2d(v, u)),
)
