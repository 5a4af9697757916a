"""Updates at indices, histograms and interpolation."""

CALLS = [
    lambda m, v, i, w: m.add.at(v, i, w),
    lambda m, t, j, w: m.add.at(t, j, w),
    lambda m, t, j, w: m.add.at(t, (j + 1) % 1000, w),
    lambda m, t, j, w: m.add.at(t, j * 0, w),
    lambda m, i, j: m.add.at(i, j, 1),
    lambda m, C, j: m.add.at(C, j[: len(C)], 1.0),
    lambda m, f, j: m.maximum.at(f[:1000], j[1000:], f[1000:]),
    lambda m, x, t: m.interp(x, t, t),
    lambda m, v, t: m.interp(v, t, t, period=1),
    lambda m, j, w: m.bincount(j, w),
    lambda m, i, w: m.bincount(i, w),
    lambda m, v: m.histogram(v, 100),
    lambda m, v, w: m.histogram(v, 100, weights=w),
    lambda m, v: m.histogram(v, "auto"),
    lambda m, v, w: m.histogram2d(v, w, 50),
    lambda m, C: m.histogramdd(C)[0],
]
