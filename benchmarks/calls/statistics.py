"""Moments, quantiles, derivatives, convolutions and polynomials."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v: m.var(v),
    lambda m, v, p: m.mean(v, where=p),
    lambda m, n: m.nanmean(n),
    lambda m, n: m.nanstd(n),
    lambda m, v, w: m.average(v, weights=w),
    lambda m, v: m.median(v),
    lambda m, c: m.median(c),
    lambda m, M: m.median(M, axis=0),
    lambda m, C: m.median(C, axis=1),
    lambda m, n: m.nanmedian(n),
    lambda m, f: m.percentile(f, [5, 25, 50, 75, 95]),
    lambda m, v, t: m.quantile(v, t),
    lambda m, n: m.nanquantile(n, 0.9),
    lambda m, v, w: m.quantile(v, 0.3, method="inverted_cdf", weights=w),
    lambda m, R: m.cov(R),
    lambda m, C: m.cov(C, rowvar=False),
    lambda m, v, w: m.corrcoef(v, w),
    lambda m, M: m.gradient(M),
    lambda m, v, j: m.gradient(v, (j + 1).cumsum()),
    lambda m, v, w: m.trapezoid(v, w),
    lambda m, v, u: m.convolve(v, u, "same"),
    lambda m, v, t: m.convolve(v, t),
    lambda m, z, u: m.convolve(z, u),
    lambda m, v: m.correlate(v, v[20:]),
    lambda m, v: m.correlate(v[:20000], v[:20000], "full"),
    lambda m, u, v: m.polyval(u, v),
    lambda m, x, v: m.polyfit(x[::16], v[::16], 3),
]
