"""Sorting, searching and sets, against NumPy."""

import numpy as np
import pytest
from agreement import DTYPES, assert_agrees, dtype_cases, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.sort import sort as algorithm
from pyocl._runtime import stream_for

ORDERED = [*DTYPES, "float16"]
# One for each size of word and each kind of order.
SEARCHED = ["bool", "int16", "uint64", "float16", "float32", "float64", "complex64", "complex128"]
FEW = settings(max_examples=8)
thorough = pytest.mark.thorough


def bit_patterns(dtype, shape, seed=0):
    """Every exponent and byte value, NaNs of both signs, both zeros, and many ties."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    tame = values(dtype, shape, seed, special=True)
    if dtype.kind == "b":
        return tame
    wild = np.frombuffer(rng.bytes(tame.nbytes), dtype).reshape(tame.shape)
    return np.choose(rng.integers(0, 3, shape), [tame, wild, np.negative(tame)])


def stable_order(host, axis=-1, descending=False):
    with np.errstate(all="ignore"):
        if descending:
            host = -host if host.dtype.kind in "fc" else ~host
        return np.argsort(host, axis, kind="stable")


def assert_same_bits(got, expected):
    assert_agrees(got, expected)
    assert got.get().tobytes() == expected.tobytes()


def assert_sorts(host, x, axis=-1, descending=False):
    order = stable_order(host, axis, descending)
    assert_agrees(xp.argsort(x, axis=axis, descending=descending), order)
    result = xp.sort(x, axis=axis, descending=descending)
    assert_same_bits(result, np.take_along_axis(host, order, axis))
    assert result._view.contiguous


def capacity():
    return algorithm._short_capacity(xp.empty(0, "int8")._view.stream.traits)


@pytest.mark.parametrize("dtype", dtype_cases(["int32", "float32"], ORDERED))
@FEW
@given(data=st.data(), descending=st.booleans())
def test_sorts_any_axis_of_any_layout(dtype, data, descending):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes(1, 2), special=True))
    axis = data.draw(st.none() | st.integers(-host.ndim, host.ndim - 1))
    assert_sorts(host, x, axis, descending)


def test_sorts_a_middle_axis():
    host = bit_patterns("float32", (3, 5, 4))
    assert_sorts(host, cl.asarray(host), 1)


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ORDERED))
def test_sorts_rows_of_each_length_class(dtype, small):
    require(dtype)
    edge = capacity()
    cases = [(3, 97), (2, edge + 1)]
    if not small:
        cases += [(5000, 1), (3001, 3), (700, 24), (50, 96), (40, 1000), (3, edge)]
        cases += [(3, 20_001), (2, 150_001)]
    if dtype == "float32" and cl.current_queue().device.is_gpu and not small:
        cases += [(2, 1_100_001)]
    for number, shape in enumerate(cases):
        host = bit_patterns(dtype, (shape[0] + 1, shape[1]), number)
        assert_sorts(host[1:], cl.asarray(host)[1:], descending=number % 2)


def test_sorts_keys_whose_digits_are_alike_in_some_chunks(small):
    length = 1100 if small else 140_000
    host = np.concatenate([np.arange(length) // 3, np.full(length, 2**31 - 1)]).astype("int32")
    assert_agrees(xp.sort(cl.asarray(host), descending=True), host[::-1])
    if not small:
        assert_sorts(host, cl.asarray(host))


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_long_rows_by_wide_digits(small, monkeypatch, descending):
    monkeypatch.setattr(algorithm, "CPU_WIDE_DIGITS_FROM", 1)
    host = bit_patterns("float32", (2, capacity() + 1 if small else 70_001))
    assert_sorts(host, cl.asarray(host), descending=descending)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numpy_sorts_to_the_bits_of_a_stable_sort(dtype, monkeypatch):
    require(dtype)
    if not stream_for(None).traits.uses_host_libraries:
        pytest.skip("needs a CPU whose memory NumPy can use")
    monkeypatch.setattr(algorithm, "_sorts_on_host", lambda source: True)
    host = bit_patterns(dtype, (3, 1500))
    expected = np.take_along_axis(host, stable_order(host), -1)
    assert_same_bits(xp.sort(cl.asarray(host)), expected)


def test_sorts_wide_keys_in_several_chunks(small, monkeypatch):
    # On a GPU, this gives the tree of counts several levels.
    monkeypatch.setattr(algorithm, "GPU_FEW_CHUNKS", 0)
    monkeypatch.setattr(algorithm, "GPU_TOP_NODES", 1)
    host = bit_patterns("int64", 3100 if small else (2, 100_003))
    assert_agrees(xp.argsort(cl.asarray(host)), stable_order(host))


@thorough
def test_sorts_several_chunks_by_a_summed_tree(small, device_kernels, monkeypatch):
    monkeypatch.setattr(algorithm, "GPU_SUMMED_FROM_CHUNKS", 0)
    monkeypatch.setattr(algorithm, "GPU_SUMMED_TOP_NODES", 1)
    test_sorts_wide_keys_in_several_chunks(small, monkeypatch)


@thorough
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("fill", [0, -1, 2**31 - 1, -(2**31)])
def test_equal_keys_stay_in_place(fill, descending):
    for length in (50, 500, 70_001):
        x = cl.asarray(np.full(length, fill, "int32"))
        assert_agrees(xp.argsort(x, descending=descending), np.arange(length))


@thorough
def test_sorts_with_wide_positions(monkeypatch):
    monkeypatch.setattr(algorithm, "_index_dtype", lambda size: algorithm.UINT64)
    host = bit_patterns("int16", (2, 40_000))
    assert_sorts(host, cl.asarray(host))


@pytest.mark.gpu_only
def test_sorts_more_than_2_to_the_32_elements(device):
    repeats = 2**24 + 1
    if device.max_mem_alloc_size < 256 * repeats or device.global_mem_size < 2**34:
        pytest.skip("needs 16 GiB")
    x = xp.empty((repeats, 256), "uint8")
    x.set(np.arange(256, dtype="uint8")[::-1])
    ordered = xp.sort(x, axis=None)
    assert_agrees(xp.searchsorted(ordered, list(range(256))), np.arange(256) * repeats)
    assert_agrees(ordered[repeats - 1 :: repeats], np.arange(256, dtype="uint8"))


def test_both_zeros_are_equal_and_every_nan_is_last():
    host = np.array([-np.nan, 0.0, -0.0, np.inf, np.nan, 0.0, -np.inf], "float32")
    assert_agrees(xp.argsort(host), np.array([6, 1, 2, 5, 3, 0, 4]))
    assert_agrees(xp.argsort(host, descending=True), np.array([3, 1, 2, 5, 6, 0, 4]))


def test_accepts_numpys_spellings():
    host = values("int32", (3, 4))
    x = cl.asarray(host)
    assert_agrees(xp.sort(x, 0, "mergesort"), np.sort(host, 0))
    assert_agrees(xp.argsort(x, kind="quicksort", stable=False), stable_order(host))
    assert_agrees(xp.argsort(x[0, 0]), np.argsort(host[0, 0]))
    assert_agrees(xp.sort(x[0, 0], axis=None), host[0, :1])
    assert_agrees(x, host)


@pytest.mark.parametrize("descending", [False, True])
def test_sort_by_key_moves_values_of_any_kind(descending):
    keys = values("float32", 300, special=True)
    records = np.zeros(300, [("id", "i4"), ("weight", "f4"), ("mark", "i4")])
    records["id"] = np.arange(300)
    payloads = [np.arange(300, dtype="int32"), values("float32", (300, 3)), records]
    order = stable_order(keys, descending=descending)
    results = xp.sort_by_key(cl.asarray(keys), *payloads, descending=descending)
    for result, host in zip(results, [keys, *payloads], strict=True):
        assert_same_bits(result, host[order])
    (alone,) = xp.sort_by_key(keys, descending=descending)
    assert_same_bits(alone, keys[order])
    assert [each.shape for each in xp.sort_by_key(keys[:0], payloads[1][:0])] == [(0,), (0, 3)]


@thorough
@pytest.mark.parametrize("axis", [0, -1])
def test_lexsort(axis):
    keys = [values("float32", (30, 40)), values("int8", (30, 40)) % 3, values("bool", (30, 40))]
    assert_agrees(xp.lexsort([cl.asarray(key) for key in keys], axis), np.lexsort(keys, axis))
    table = values("int32", (3, 200)) % 4
    assert_agrees(xp.lexsort(cl.asarray(table)), np.lexsort(table))


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], SEARCHED))
@FEW
@given(data=st.data(), side=st.sampled_from(["left", "right"]), length=st.integers(0, 200))
def test_searchsorted(dtype, data, side, length):
    require(dtype)
    table = values(dtype, length, special=True)
    host, x = data.draw(twins(dtype, shapes(0, 2), special=True))
    order = stable_order(table)
    expected = np.searchsorted(table[order], host, side)
    assert_agrees(xp.searchsorted(cl.asarray(table[order[::-1]])[::-1], x, side=side), expected)
    assert_agrees(xp.searchsorted(table, x, side=side, sorter=order), expected)


@thorough
@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float32"])
@pytest.mark.parametrize(
    "needles", [2, -1, 300, 2.5, 0.1, np.nan, True, 2**63, [], [1, 256], np.int8([-3, 5])]
)
def test_searches_compare_mixed_dtypes_as_numpy_does(dtype, needles):
    table = np.array([0, 0.1, 1, 2, 2, 44, 255]).astype(dtype)
    x = cl.asarray(table)
    for side in ("left", "right"):
        assert_agrees(xp.searchsorted(x, needles, side), np.searchsorted(table, needles, side))
    assert_agrees(xp.isin(x, needles), np.isin(table, needles))
    assert_agrees(xp.isin(needles, x), np.isin(needles, table))


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], SEARCHED))
@FEW
@given(data=st.data(), invert=st.booleans())
def test_isin(dtype, data, invert):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes(0, 2), special=True))
    table, y = data.draw(twins(dtype, shapes(0, 2), special=True))
    expected = (host[..., None] == table.ravel()).any(-1) != invert
    assert_agrees(xp.isin(x, y, invert=invert), expected)
    assert_agrees(xp.isin(x, x), host == host)


@thorough
def test_isin_is_exact_between_signed_and_unsigned():
    signed = cl.asarray(np.array([-1, 2**62 + 1, 5], "int64"))
    unsigned = cl.asarray(np.array([2**64 - 1, 2**62, 5], "uint64"))
    assert_agrees(xp.isin(signed, unsigned), [False, False, True])
    assert_agrees(xp.isin(unsigned, signed), [False, False, True])
    assert_agrees(xp.searchsorted(xp.sort(unsigned), 2**62 + 1), 2)


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], SEARCHED))
@pytest.mark.parametrize("shape", [(), (0, 3), (9, 14)])
def test_unique(dtype, shape):
    require(dtype)
    host = values(dtype, shape, special=True)
    x, expected = cl.asarray(host), np.unique(host, True, True, True, equal_nan=False)
    for got, wanted in zip(xp.unique_all(x), expected, strict=True):
        assert_agrees(got, wanted)
    assert_agrees(xp.unique_values(x), expected[0])
    assert_agrees(xp.unique_inverse(x).inverse_indices, expected[2])
    assert_agrees(xp.unique_counts(x).counts, expected[3])
    expected = np.unique(host, True, True, True)
    for got, wanted in zip(xp.unique(x, True, True, True), expected, strict=True):
        assert_agrees(got, wanted)
    assert_agrees(xp.unique(x), expected[0])
    assert_agrees(xp.unique(x, return_counts=True)[1], expected[3])


@thorough
def test_unique_of_a_long_array():
    host = np.random.default_rng(0).integers(-40_000, 40_000, 300_001)
    for got, wanted in zip(xp.unique_all(host), np.unique(host, True, True, True), strict=True):
        assert_agrees(got, wanted)


@thorough
@pytest.mark.parametrize("shape", [(60, 3), (2, 40, 2), (0, 2), (3, 0)])
def test_unique_slices(shape):
    host = np.random.default_rng(0).choice(np.float32([0, -0.0, 1, -2, np.nan]), shape)
    for axis in range(host.ndim):
        expected = np.unique(host, True, True, True, axis)
        for got, wanted in zip(xp.unique(host, True, True, True, axis), expected, strict=True):
            assert_agrees(got, wanted)


RECORDS = np.zeros(3, [("a", "i4")])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.sort(x, axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda x: xp.sort(x[0]), np.exceptions.AxisError, "dimension 0"),
        (lambda x: xp.sort(x, axis=(0,)), TypeError, "one integer"),
        (lambda x: xp.argsort(x, kind="fast"), ValueError, "'stable'"),
        (lambda x: xp.sort(RECORDS), TypeError, "sort_by_key"),
        (lambda x: xp.unique(RECORDS), TypeError, "no order"),
        (lambda x: xp.isin(x, RECORDS), TypeError, "no order"),
        (lambda x: xp.isin(x, {1, 2}), TypeError, "object"),
        (lambda x: xp.lexsort(x), ValueError, "argsort"),
        (lambda x: xp.lexsort([]), TypeError, "no keys"),
        (lambda x: xp.lexsort([x, x[1:]]), ValueError, r"\(3,\), \(2,\)"),
        (lambda x: xp.sort_by_key(x, x, x[1:]), ValueError, r"values\[1\].*3 keys"),
        (lambda x: xp.sort_by_key(x[None]), ValueError, "1-d"),
        (lambda x: xp.searchsorted(x[None], 1), ValueError, "1-d"),
        (lambda x: xp.searchsorted(x, 1, side="up"), ValueError, "'left' or 'right'"),
        (lambda x: xp.searchsorted(x, 1, sorter=[0, 1]), ValueError, "shape"),
        (lambda x: xp.searchsorted(x, 1, sorter=[0.0, 1, 2]), TypeError, "integers"),
        (lambda x: xp.searchsorted(x, 1, sorter=[0, 1, 3]), ValueError, "0 to 2"),
        (lambda x: xp.searchsorted(x, 1, sorter=[0, 1, -1]), ValueError, "0 to 2"),
        (lambda x: xp.unique(x, axis=1), np.exceptions.AxisError, "axis 1"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(cl.asarray(np.arange(3, dtype="int32")))


def test_a_long_sort_keeps_the_order_of_zeros_and_nans():
    require("float64")
    if not stream_for(None).traits.uses_host_libraries:
        pytest.skip("only a CPU sorts with NumPy")
    host = np.random.default_rng(0).choice([0.0, -0.0, np.nan, -np.nan, 1, -1], (2, 1 << 17))
    assert xp.sort(host).tobytes() == np.sort(host, stable=True).tobytes()
