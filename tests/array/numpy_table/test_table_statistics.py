"""Moments, quantiles, derivatives, convolutions and polynomials."""

import numpy as np
import pytest
from rows import NUMPY, refused, row, table

import pyocl.array as xp

METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen
    weibull linear median_unbiased normal_unbiased lower higher midpoint nearest""".split()  # noqa: SIM905
Q = np.array([0, 0.0625, 0.25, 0.3125, 0.4375, 0.5, 0.9, 1])
MODES = ("full", "same", "valid")
CDF = {"method": "inverted_cdf"}
NEW = {"since": (2, 4)}  # before, the dtype of a quantile followed other rules
# NumPy's own results are float64 here, and have only the digits of the float32 inputs.
SINGLE = {"ulps": 2**35}

test_moments = table(
    row(lambda m, a, P: m.mean(a, 1, where=P), on="M N J Z"),
    row(lambda m, a, P: m.std(a, 0, ddof=1, keepdims=True, where=P[0]), on="M N"),
    row(lambda m, M: M.var(1, mean=M.mean(1, keepdims=True), ddof=1)),
    row(lambda m, M: m.var(M, mean=0.5, correction=1)),
    row(lambda m, a: (m.mean(a, 0, "int32"), m.var(a, 1, "int32")), on="J M"),
    row(lambda m, a: m.nanmean(a, 0), on="N E h Z"),
    row(lambda m, a: m.nanvar(a, -1, ddof=1), on="N n E J Z"),
    row(lambda m, N, P: (m.nanstd(N, where=P), m.nanmean(N, 1, where=P), m.nanvar(N, 0, ddof=3))),
    row(lambda m, T, M: m.average(T, (1, 2), abs(M) + 1, True, keepdims=True)),
    refused(lambda m, N: m.nanvar(N, dtype="int32")),
    refused(lambda m, M, v: m.var(M, mean=v)),
    row(lambda m, a: m.cov(a), on="M J Z v s E N"),
    row(lambda m, M: m.cov(M, M[:, 0], False, True, dtype="float32"), ulps=64),
    row(lambda m, v, t, i, w: (m.cov(v, t, fweights=i, aweights=w), m.cov(v, ddof=0, aweights=w))),
    row(lambda m, a: m.corrcoef(a), on="M Z v"),
    refused(lambda m, T: m.cov(T)),
    refused(lambda m, v, w: m.cov(v, fweights=w + 0.25)),
    refused(lambda m, v, w: m.cov(v, aweights=-w)),
    refused(lambda m, v, u: m.cov(v, aweights=u)),
)

test_quantiles = table(
    row(lambda m, a: m.median(a, -1), on="M n N E e J z h p"),
    row(lambda m, a: m.nanmedian(a, 0, keepdims=True), on="N n E J z"),
    row(lambda m, T, u: m.median(T, (0, 2), u, True)),
    row(lambda m, a: m.percentile(a, 30), on="M n s J", everywhere=True),
    row(lambda m, a: [m.quantile(a, Q, -1, method=k) for k in METHODS], on="v N", **NEW),
    row(lambda m, N: [m.nanquantile(N, Q, 1, method=k) for k in METHODS], **NEW, **SINGLE),
    row(lambda m, T: m.percentile(T, [[10, 90], [50, 0]], (2, 0), keepdims=True), **NEW, **SINGLE),
    row(lambda m, v, w: m.quantile(v, w / w.max())),
    row(lambda m, M, u: m.quantile(M, 0.7, 1, u)),
    row(lambda m, J: m.quantile(J, [0, 1], 0)),
    row(lambda m, a: m.nanpercentile(a, 40, 0), on="N E"),
    row(lambda m, N: m.nanquantile(N * np.nan, 0.5, 1)),
    row(lambda m, v, i: m.quantile(v, Q, weights=i, **CDF)),
    row(lambda m, N, w: m.percentile(N, [0, 45], 1, weights=w[:4], **CDF)),
    row(lambda m, N, M: m.nanquantile(N, Q, 1, weights=abs(M), **CDF), **NEW),
    refused(lambda m, v: m.percentile(v, 101)),
    refused(lambda m, v: m.quantile(v, np.nan)),
    refused(lambda m, v: m.quantile(v, 0.5, method="middle")),
    refused(lambda m, a: m.quantile(a, 0.5), on="z p"),
    refused(lambda m, e: m.quantile(e, 0.5), **NEW),
    refused(lambda m, v, w: m.quantile(v, 0.5, weights=w)),
    refused(lambda m, v, w: m.quantile(v, 0.5, weights=-w, **CDF)),
    refused(lambda m, v, w: m.quantile(v, 0.5, weights=0 * w, **CDF), **NEW),
)

test_differences = table(
    row(lambda m, a: m.gradient(a), on="M n E s J z"),
    row(lambda m, M, u: m.gradient(M, u.cumsum(), 0.5, edge_order=2), ulps=64),
    row(lambda m, v, t: m.gradient(v, t, axis=-1), ulps=64),
    row(lambda m, n: m.gradient(n, m.arange(9))),
    refused(lambda m, M: m.gradient(M, 1, 2, 3)),
    refused(lambda m, v, u: m.gradient(v, u)),
    refused(lambda m, v: m.gradient(v[:2], edge_order=2)),
    row(lambda m, a: m.trapezoid(a, dx=0.5), on="M n E J"),
    row(lambda m, M, u: (m.trapezoid(M, u, axis=0), m.trapezoid(M, M * M))),
    row(lambda m, a: m.diff(a, 2, 0, prepend=a[:1], append=a[-1:]), on="M P"),
    row(lambda m, M, u: (m.cross(M[:, :2], u), m.cross(u, M[:, :2]), m.cross(u[1:], M[:, :2])))
    if NUMPY < (2, 5)
    else row(lambda m, M, u: m.cross(M.T, u)),
)

test_convolutions = table(
    row(lambda m, a, u: [m.convolve(a, u, k) for k in MODES], on="v n s e M z", everywhere=True),
    row(lambda m, a, b: [m.correlate(a[:4], b, k) for k in MODES], on="v n z D j c p h"),
    refused(lambda m, v: m.convolve(v, v, "wrap")),
    refused(lambda m, s, v: m.correlate(s, v)),
)

test_polynomials = table(
    row(lambda m, u, a: m.polyval(u, a), on="M n E s J"),
    row(lambda m, v, e: (m.polyval([1, 0, 2], v), m.polyval(e, v))),
    row(lambda m, v, u: (m.polyadd(v, u), m.polysub(u, v), m.polymul(v, u), m.polymul([0, 2], u))),
    row(lambda m, v, w: (m.polydiv(v, w[:3]), m.polydiv(w[:3], v), m.polydiv([1, 0, -1], [1, 1]))),
    row(lambda m, a: (m.polyder(a, 2), m.polyint(a), m.polyint(a, 2, [1, 2])), on="u j"),
    row(lambda m, a: m.poly(a), on="u e M", ulps=64),
    row(lambda m, S: m.poly(S), ulps=256),
    row(lambda m, j: m.poly([1j, 2, -1j])),
    row(lambda m, a: m.sort(m.roots(a)), on="u e", ulps=64),
    row(lambda m, e: (m.sort(m.roots([0, 1, -3, 2, 0])), m.roots([0]), m.roots([2, 0]))),
    row(lambda m, t, v: m.polyfit(t, v, 2, full=True), **SINGLE),
    row(lambda m, t, v, w: m.polyfit(t, v, 1, w=w, cov=True), **SINGLE),
    row(lambda m, u, M: m.polyfit(u, M, 1, cov=True), **SINGLE),
    refused(lambda m, t, u: m.polyfit(t, u, 1)),
    refused(lambda m, t: m.polyfit(t, t, -1)),
    row(lambda m, u, v: (m.poly1d(u)(v), m.poly1d(u, True).c, str(m.poly1d(u)), m.poly1d(u)[2])),
    row(lambda m, u: ((f := m.poly1d(u))(f).c, (2 * f**2 - f + 1).c, (f / f)[0].c), **SINGLE),
    row(lambda m, u: ((f := m.poly1d(u)).deriv().c, f.integ(k=1).c, len(f), f == -f, f == f / 1)),
    lambda m, u: ((f := m.poly1d(u)).__setitem__(1, 7), f.__setitem__(4, 2), f.c),
)


@pytest.mark.thorough
def test_a_warning_points_at_the_caller():
    with pytest.warns(np.exceptions.RankWarning) as fit:
        np.polyfit(xp.ones(3, "float32"), [1, 2, 3], 1)
    with pytest.warns(RuntimeWarning, match="semidefinite") as draw:
        xp.random.default_rng(0).multivariate_normal([0, 0], [[1, 2], [2, 1]], 0)
    assert {fit[0].filename, draw[0].filename} == {__file__}
