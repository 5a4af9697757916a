"""Cumulative operations, differences and users' scans, beside NumPy."""

import dataclasses

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.scan import prefix_scan as engine
from pyocl._runtime.stream import stream_for

FEW = settings(max_examples=12)
SUMMED = ["bool", "int8", "uint16", "int64", "uint64", "float32", "float64", "complex128"]
# An affine map of bytes, as slope * 256 + offset: composing them does not commute.
COMPOSE = "((a >> 8) * (b >> 8) & 255) << 8 | ((a & 255) * (b >> 8) + (b & 255) & 255)"


@pytest.fixture(params=[1, 64], ids=["one unit", "many units"])
def units(request, monkeypatch):
    """Has lines both left whole and cut into chunks, whatever the size of the device."""
    stream = stream_for(None)
    traits = dataclasses.replace(stream.traits, compute_units=request.param)
    monkeypatch.setattr(stream, "traits", traits)
    monkeypatch.setattr(engine, "CPU_MIN_WORK", 2 * engine.CPU_WIDTH)
    monkeypatch.setattr(engine, "GPU_LONG_SIZE", 4000)
    monkeypatch.setattr(engine, "GPU_UNCUT_TILES", 1)
    monkeypatch.setattr(engine, "GPU_GROUPS_PER_UNIT", 2)
    monkeypatch.setattr(engine, "GPU_LONG_GROUPS_PER_UNIT", 2)


def axes(array):
    return st.integers(-max(array.ndim, 1), max(array.ndim, 1) - 1)


@pytest.mark.parametrize("dtype", dtype_cases(["int64"], SUMMED))
@FEW
@given(data=st.data())
def test_sums_and_products_agree(dtype, data):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes(max_side=5)))
    options = {"axis": data.draw(axes(host)), "include_initial": data.draw(st.booleans())}
    expected = np.cumulative_sum(host, **options)
    assert_agrees(xp.cumulative_sum(x, **options), expected, ulps=4, scale=50)
    expected = np.cumulative_prod(host, **options)
    scale = np.abs(expected).max(initial=0) * (host.dtype.kind == "c")
    assert_agrees(xp.cumulative_prod(x, **options), expected, ulps=16, scale=scale)
    assert_agrees(xp.cumsum(x), np.cumsum(host), ulps=64, scale=100)


@pytest.mark.parametrize(
    "shape", [(1791,), (1793,), (6001,), (1400, 3), (3, 2100), (130, 37), (2, 70, 33), (41, 100)]
)
def test_every_layout_of_lines(shape, units):
    host = values("int64", shape)
    x = cl.asarray(host)
    for axis in range(len(shape)):
        options = {"axis": axis, "include_initial": bool(host.size % 2)}
        assert_agrees(xp.cumulative_sum(x, **options), np.cumulative_sum(host, **options))


def test_long_lines(small):
    if small:
        pytest.skip("too slow on a simulator")
    host = values("int64", 6_000_000)
    x = cl.asarray(host)
    assert_agrees(xp.cumsum(x[::-1]), np.cumsum(host[::-1]))
    for shape in ((2_000_000, 3), (3, 2_000_000), (2000, 3000), (6_000_000, 1)):
        for axis in (0, 1):
            assert_agrees(xp.cumsum(x.reshape(shape), axis), np.cumsum(host.reshape(shape), axis))
    assert_agrees(xp.cumsum(x.reshape(2000, 3000).T, 1), np.cumsum(host.reshape(2000, 3000).T, 1))


def test_floats_repeat_and_keep_special_values(small, units):
    host = values("float32", 2500 if small else 300_000)
    x = cl.asarray(host)
    first = xp.cumsum(x).get()
    assert first.tobytes() == xp.cumsum(x).get().tobytes()
    np.testing.assert_allclose(first, np.cumsum(host, dtype="float64"), atol=0.1)
    zeros = np.full(host.size, -0.0, "float32")
    assert np.signbit(xp.cumsum(zeros).get()).all()
    assert not np.signbit(xp.cumulative_sum(zeros[:3], include_initial=True).get()[0])
    zeros[[700, 2400]] = np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert_agrees(xp.cumsum(zeros), np.cumsum(zeros))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("source", "dtype"),
    [("int64", "int8"), ("float32", "int32"), ("uint8", "bool"), ("int8", "complex64")],
)
def test_dtype_converts_before_adding(source, dtype):
    host = values(source, 5000)
    assert_agrees(xp.cumsum(host, dtype=dtype), np.cumsum(host, dtype=dtype))


@pytest.mark.thorough
def test_halves_add_up_in_single_precision():
    host = np.ones(3000, "float16")
    assert_agrees(xp.cumsum(host), np.arange(1, 3001).astype("float16"))


@pytest.mark.thorough
def test_a_complex_product_starts_with_its_first_element():
    host = np.array([complex(np.inf, 1)], "complex64")
    assert_agrees(xp.cumprod(host), host)


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("dtype", dtype_cases([], ["bool", "int8", "float32", "complex64"]))
@FEW
@given(data=st.data())
def test_running_extremes(name, dtype, data):
    host, x = data.draw(twins(dtype, shapes(1, 2, max_side=20), special=True))
    accumulate, axis = getattr(np, name).accumulate, data.draw(axes(host))
    assert_agrees(accumulate(x, axis), accumulate(host, axis))


def test_out_may_be_strided_or_overlap():
    host = values("int64", (6, 9))
    for source, target in [
        (np.s_[:], np.s_[:]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:3, :4], np.s_[:2:-1, 1::2]),
    ]:
        for axis in (0, 1):
            x, expected = cl.asarray(host), host.copy()
            expected[target] = np.cumsum(host[source], axis)
            out = x[target]
            assert xp.cumsum(x[source], axis, out=out) is out
            assert_agrees(x, expected)


@pytest.mark.thorough
def test_a_wider_out_widens_the_sum():
    require("float64")
    host = np.array([2**24, 1, 1], "float32")
    assert_agrees(xp.cumsum(host, out=xp.empty(3, dtype="float64")), 2.0**24 + np.arange(3))


def test_mistakes_with_cumulative_sums():
    x = xp.empty((2, 3), dtype="float32")
    with pytest.raises(cl.InvalidValue, match="needs axis="):
        xp.cumulative_sum(x)
    with pytest.raises(np.exceptions.AxisError, match="cumsum"):
        xp.cumsum(x, 2)
    with pytest.raises(cl.ArgumentError, match="one integer"):
        xp.cumsum(x, (0, 1))
    with pytest.raises(cl.InvalidValue, match=r"shape \(2, 3\), but the result \(2, 4\)"):
        xp.cumulative_sum(x, axis=1, include_initial=True, out=x)
    with pytest.raises(cl.ArgumentError, match="imaginary"):
        xp.cumsum(xp.empty(3, dtype="complex64"), dtype="float32")
    with pytest.raises(cl.ArgumentError, match="structs"):
        xp.cumprod(np.zeros(3, "i4,i4"))


@pytest.mark.gpu_only
def test_more_than_32_bits_of_elements():
    size = 2**32 + 5000
    ones = xp.broadcast_to(cl.asarray(np.uint8(1)), (size,))
    sums = xp.cumsum(ones, dtype="uint8")
    for start in (0, 2**31 - 100, size - 6000):
        assert_agrees(sums[start : start + 6000], (start + 1 + np.arange(6000)).astype("uint8"))


@pytest.mark.parametrize(("shape", "axis"), [((4300,), None), ((150, 5), 0), ((7, 90), 1)])
def test_a_users_scan_keeps_the_order(shape, axis, units):
    compose = xp.scan("int m, int c", "int", "(m | 1) << 8 | c", combine=COMPOSE, neutral="256")
    slopes, offsets = np.random.default_rng(0).integers(0, 256, (2, *shape), "int32")

    def step(a, b):
        return ((a >> 8) * (b >> 8) & 255) << 8 | ((a & 255) * (b >> 8) + (b & 255) & 255)

    maps = ((slopes | 1) << 8 | offsets).astype(object)
    expected = np.frompyfunc(step, 2, 1).accumulate(maps, axis or 0).astype("int32")
    assert_agrees(compose(slopes, offsets, axis=axis), expected)
    shifted = np.delete(np.insert(expected, 0, 256, axis), -1, axis)
    assert_agrees(compose(slopes, c=offsets, axis=axis, inclusive=False), shifted)


def test_a_users_scan_takes_scalars_broadcasts_and_the_index():
    last_above = xp.scan(
        "T x, T limit, T gain",
        "long",
        "x * gain > limit ? index : RUN  // the engine has a RUN too",
        combine="sweep(a,\n b)",
        neutral="RUN",
        preamble="#define RUN (-1)\nlong sweep(long rows, long item) { return max(rows, item); }",
    )
    host, limits = values("float32", (4, 5, 6)), values("float32", (5, 1), 1)
    found = np.where(host * 2 > limits, np.arange(host.size).reshape(host.shape), -1)
    for axis in (0, 1, -1):
        assert_agrees(last_above(host, limits, 2, axis=axis), np.maximum.accumulate(found, axis))
    assert_agrees(last_above(host, limits, 2), np.maximum.accumulate(found.ravel()))
    assert_agrees(last_above(host[:0], limits, 2), np.empty(0, "int64"))


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_a_users_scan_is_generic(dtype):
    peak = xp.scan("T x", "T", "x", combine="max(a, b)", neutral="0")
    host = values(dtype, 9000)
    assert_agrees(peak(host), np.maximum.accumulate(host))


@pytest.mark.parametrize("role", ["combine", pytest.param("neutral", marks=pytest.mark.thorough)])
def test_a_typo_in_a_users_scan_is_pointed_at(role):
    texts = {"combine": "a + b", "neutral": "0", role: "1 + misspelt"}
    with pytest.raises(cl.BuildError, match=rf"(?s){role}.*misspelt"):
        xp.scan("T x", "T", "x", **texts)(np.ones(3, "int32"))


@pytest.mark.parametrize("combine", ["a + b); } int f() { return (0", "a + b /* more", "(a + b"])
def test_a_users_text_stays_in_its_place(combine):
    with pytest.raises(cl.BuildError, match="'combine'"):
        xp.scan("T x", "T", "x", combine=combine, neutral="0")


@pytest.mark.parametrize("dtype", dtype_cases(["int64"], ["bool", "uint8", "int64", "complex64"]))
@FEW
@given(data=st.data())
def test_differences_agree(dtype, data):
    host, x = data.draw(twins(dtype, shapes(1, 2)))
    axis, n = data.draw(axes(host)), data.draw(st.integers(0, 4))
    ends = {}
    for name in data.draw(st.sets(st.sampled_from(["prepend", "append"]))):
        shape = list(host.shape)
        shape[axis] = 2
        ends[name] = values(dtype, data.draw(st.sampled_from([(), tuple(shape)])), len(name))
    expected = np.diff(host, n, axis, **ends)
    assert_agrees(xp.diff(x, n, axis, **ends), expected, ulps=4, scale=50)


@pytest.mark.thorough
def test_a_python_number_beside_differences_promotes_as_in_numpy():
    host = values("uint8", 5)
    assert_agrees(xp.diff(host, prepend=0), np.diff(host, prepend=0))


def test_mistakes_with_differences():
    with pytest.raises(cl.InvalidValue, match="0-d"):
        xp.diff(xp.empty((), dtype="int32"))
    with pytest.raises(cl.InvalidValue, match="-1"):
        xp.diff(xp.empty(3, dtype="int32"), n=-1)
    with pytest.raises(cl.ArgumentError, match="'n'"):
        xp.diff(xp.empty(3, dtype="int32"), n=1.5)
    with pytest.raises(cl.InvalidValue, match=r"'prepend' has shape \(2,\)"):
        xp.diff(xp.empty((2, 3), dtype="int32"), prepend=[1, 2])
