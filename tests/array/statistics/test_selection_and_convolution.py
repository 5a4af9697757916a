"""The kernels behind quantiles and convolutions, on inputs that fill several of their tiles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyocl.array as xp


@pytest.mark.parametrize("distinct", [3, 10**6])
def test_ranks_in_any_order(distinct, small):
    rng = np.random.default_rng(distinct)
    for shape in [(1, 1), (9, 7), (2, 90)] + [(1, 70_000), (3000, 40)] * (not small):
        host = (rng.integers(0, distinct, shape) - distinct // 2).astype("float32")
        for q in (rng.random(12), [0, 0.7, 1, 1, 0.5]):
            got = xp.quantile(x := xp.asarray(host), q, 1, method="lower")
            assert_array_equal(got.get(), np.quantile(host, q, 1, method="lower"))
            assert_array_equal(x.get(), host)


@pytest.mark.thorough
def test_long_rows_with_nans():
    host = np.random.default_rng(0).random((3, 9000), "float32")
    host[1, 17], host[2, ::3] = np.nan, np.nan
    for name in ("median", "nanmedian"):
        assert_array_equal(getattr(xp, name)(host, 1).get(), getattr(np, name)(host, 1))


def test_every_product_is_taken_once(either_path, small):
    rng = np.random.default_rng(0)
    for lengths in [(150, 6), (5, 20)] + [(40_000, 7), (1200, 1195), (700, 2000)] * (not small):
        a, v = (rng.integers(-5, 6, n).astype("float32") for n in lengths)
        for mode in ("full", "same", "valid"):
            assert_array_equal(xp.correlate(a, v, mode).get(), np.correlate(a, v, mode))


def test_an_infinite_tap_reaches_only_its_own_terms():
    a, v = np.ones(20, "float32"), np.array([1, np.inf, 1], "float32")
    assert_array_equal(xp.convolve(a, v).get(), np.convolve(a, v))


@pytest.mark.thorough
def test_a_long_filter_keeps_its_digits():
    a = np.random.default_rng(0).random(300_050, "float32")
    exact = np.correlate(a.astype(float), a[50:].astype(float))
    assert_allclose(xp.correlate(a, a[50:]).get(), exact, 2e-6)


@pytest.mark.thorough
def test_quantiles_of_integers_do_not_wrap_around():
    assert float(xp.percentile(xp.asarray([-128, 127], "int8"), 50)) == -0.5


@pytest.mark.thorough
def test_a_poor_fit_warns():
    with pytest.warns(np.exceptions.RankWarning, match="lower 'deg'"):
        xp.polyfit([1, 1, 1], [1, 2, 3], 2)
