"""However the elements are grouped, no part of a sum or product overflows on its own."""

import dataclasses

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.reduce import layout
from pyocl._engines.scan import prefix_scan as scan
from pyocl._runtime.stream import stream_for

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
floats = pytest.mark.parametrize(
    "dtype", dtype_cases(["float32"], ["float32", "float64", "complex64", "complex128"])
)


@pytest.fixture(autouse=True)
def in_parts(monkeypatch):
    """Has a few thousand elements shared among several work-groups."""
    stream = stream_for(None)
    monkeypatch.setattr(stream, "traits", dataclasses.replace(stream.traits, compute_units=63))
    monkeypatch.setattr(stream, "plans", type(stream.plans)(64))
    monkeypatch.setattr(layout, "CPU_MIN_CHUNK", 1024)
    monkeypatch.setattr(layout, "GPU_MIN_PACKS", 2)
    monkeypatch.setattr(scan, "CPU_MIN_WORK", 1025)
    monkeypatch.setattr(scan, "GPU_UNCUT_TILES", 1)


def lines(period, dtype):
    """Yield arrays that repeat ``period`` along an axis, with that axis."""
    require(dtype)
    line = np.resize(np.array(period, dtype), 4603)
    yield line[:7], 0
    yield line, 0
    yield np.repeat(line[:403, None], 16, axis=1), 0


@floats
def test_a_product_that_stays_finite(dtype):
    big, turn = 2.0 ** (np.finfo(dtype).maxexp - 2), 1j if np.dtype(dtype).kind == "c" else -1
    for period in ([0.5, 2 * turn], [big * turn, 1 / big], [1 / big, big, big, 1 / big]):
        for host, axis in lines(period, dtype):
            expected = np.cumprod(host, axis)
            assert_agrees(xp.cumprod(host, axis), expected)
            assert_agrees(xp.prod(host, axis), expected[-1])


@floats
def test_a_product_stays_zero(dtype):
    for host, axis in lines([1e30], dtype):
        host[0] = 0
        assert_agrees(xp.cumprod(host, axis), np.zeros_like(host))
        assert_agrees(xp.prod(host, axis), host[0])
        assert_agrees(xp.prod(host[1:], axis, initial=0), host[0])


@pytest.mark.parametrize("real", dtype_cases(["float32"], ["float32", "float64"]))
def test_a_product_still_overflows_and_underflows(real):
    require(real)
    for factor in (1e30, -1e-30, np.inf, np.nan):
        host = np.full(43, factor, real)
        assert_agrees(xp.prod(host), np.prod(host))
        assert_agrees(xp.cumprod(host)[20:], np.cumprod(host)[20:])
    assert np.isnan(xp.prod(np.array([0, 2, np.inf], real)).item())
    assert np.signbit(xp.prod(np.array([0, -2], real)).item())


def test_subnormal_factors_and_products(device):
    if cl.FloatConfig.DENORM not in device.single_fp_config:
        pytest.skip("the device flushes subnormal numbers")
    host = np.array([3 * 2.0**-149, 2.0**127, 2.0**22, 2.0**-140], "float32")
    assert_agrees(xp.cumprod(host), np.cumprod(host))
    assert_agrees(xp.prod(host), np.prod(host))


def test_a_fused_product():
    x = cl.asarray(np.array([0.25, 1] * 2048, "float32"))
    assert xp.fuse(lambda x: (2 * x).prod())(x).item() == 1


@floats
def test_a_sum_that_stays_finite(dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 1) * (1 + 1j if np.dtype(dtype).kind == "c" else 1)
    for period in ([big, -big], [-big, big, big, -big], [big, 0, -big]):
        for host, axis in lines(period, dtype):
            expected = np.cumsum(host, axis)
            assert_agrees(xp.cumsum(host, axis), expected)
            assert_agrees(xp.sum(host, axis), expected[-1])


def test_a_short_line_overflows_where_numpy_does():
    for running, period in ((np.cumsum, [3e38, 3e38, -3e38]), (np.cumprod, [1e30, 1e30, 1e-30])):
        host = np.array(period, "float32")
        assert_agrees(getattr(xp, running.__name__)(host), running(host))


def test_what_is_made_of_sums():
    host = np.array([2.0**127, -(2.0**127)] * 3000 + [6002, 0], "float32")
    x = cl.asarray(host)
    assert [xp.nansum(x).item(), (x @ xp.ones_like(x)).item(), x.mean().item()] == [6002, 6002, 1]


def test_an_initial_value_joins_a_sum_before_it_overflows():
    host = np.full((2, 2), 3e38, "float32")
    assert_agrees(xp.sum(host, 0, initial=-3e38), np.sum(host, 0, initial=-3e38))


def test_an_overflow_leaves_other_sums_alone():
    host = np.full((403, 16), 2.0**-120, "float32")
    host[:, 3], host[5, 7], host[9, 9] = 3e38, np.nan, -np.inf
    assert_agrees(xp.sum(host, 0), np.sum(host, 0))
    assert_agrees(xp.cumsum(host, 0), np.cumsum(host, 0))
