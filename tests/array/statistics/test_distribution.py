"""Medians and histograms, against NumPy."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp

thorough = pytest.mark.thorough


@pytest.mark.parametrize(
    "dtype", dtype_cases(["float32"], ["bool", "int64", "float16", "float32", "float64"])
)
@settings(max_examples=12)
@given(data=st.data(), keepdims=st.booleans(), special=st.booleans())
def test_median(dtype, data, keepdims, special):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes(1, 2, min_side=1), special=special))
    axis = data.draw(st.sampled_from([None, 0, -1, tuple(range(host.ndim))]))
    with np.errstate(all="ignore"):
        expected = np.median(host, axis, keepdims=keepdims)
    assert_agrees(xp.median(x, axis, keepdims=keepdims), expected)


@thorough
@pytest.mark.parametrize("top", [40, 256, 257, 70_000])
def test_bincount(top, small):
    length = 300 if small else 50_001
    host = np.random.default_rng(top).integers(0, top, length, "int32")
    host[host == 7] = top - 1
    x, weights = cl.asarray(host), values("float32", length)
    assert_agrees(xp.bincount(x), np.bincount(host))
    assert_agrees(xp.bincount(x[:5], minlength=200), np.bincount(host[:5], minlength=200))
    assert_agrees(xp.bincount(x[:0], minlength=2), [0, 0])
    assert_agrees(xp.bincount(x, weights), np.bincount(host, weights), ulps=16, scale=200)


def test_bins_of_several_chunks(small):
    host = np.random.default_rng(0).integers(0, 5000, 9000 if small else 70_001, "int16")
    x = cl.asarray(host)
    assert_agrees(xp.bincount(x), np.bincount(host))
    assert_agrees(xp.bincount(x > 99), np.bincount(host > 99))
    assert_agrees(xp.bincount(x, x % 5), np.bincount(host, host % 5))


@pytest.mark.parametrize("edges", [np.linspace(-1, 2, 31), [-np.inf, 0, 0, 0.1, 7, 7], [0.5]])
def test_numbers_at_and_beside_the_edges(edges):
    edges = np.float32(edges)
    beside = [edges * np.float32(1 + side * 2**-23) for side in (-1, 0, 1)]
    host = np.concatenate([*beside, np.float32([np.nan, np.inf, -np.inf, 1e38])])
    assert_agrees(xp.histogram(host, edges)[0], np.histogram(host, edges)[0])


@thorough
def test_a_weight_affects_only_its_own_bin():
    x, weights = [0, 1, 3, 3, 4], [np.inf, 1e300, 1e-9, 1e-9, np.nan]
    assert_agrees(xp.bincount(x, weights), np.bincount(x, weights))


@thorough
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": 300},
        {"bins": 8, "range": (-2, 2)},
        {"bins": [-5, 0, 0, 1, 3, 3]},
        {"bins": np.array([-np.inf, 0.5, np.inf])},
        {"density": True},
        {"weights": values("float64", (60, 50), 1)},
    ],
)
def test_histogram(dtype, options):
    host = values(dtype, (60, 50), special="range" in options or np.ndim(options.get("bins")))
    for x in (host, host[:0], np.ones_like(host))[: 1 if "bins" not in options else 3]:
        counts, edges = xp.histogram(cl.asarray(x), **options)
        expected = np.histogram(x, **options)
        assert_agrees(counts, expected[0], ulps=16, scale=100 * ("weights" in options))
        assert_agrees(edges, expected[1])


@thorough
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.median([1], 0.5), TypeError, "axis"),
        (lambda: xp.bincount([1], minlength=0.5), TypeError, "minlength"),
        (lambda: xp.histogram([1.0], 2.5), TypeError, "not 2.5"),
        (lambda: xp.bincount([1, -2]), ValueError, "holds -2"),
        (lambda: xp.bincount([1.5]), TypeError, "integers"),
        (lambda: xp.bincount([[1]]), ValueError, "1-d"),
        (lambda: xp.bincount([1], minlength=-1), ValueError, "minlength"),
        (lambda: xp.bincount([1], [1, 2]), ValueError, "one weight"),
        (lambda: xp.bincount([2**50]), MemoryError, None),
        (lambda: xp.histogram([1.0], [2, 1]), ValueError, "monotonically"),
        (lambda: xp.histogram([1.0], []), ValueError, "empty"),
        (lambda: xp.histogram([1.0, np.nan]), ValueError, "range="),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
