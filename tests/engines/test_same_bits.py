"""A result has the same bits whether its elements are stored or computed, in every kind of loop."""

import dataclasses
import itertools

import numpy as np
import pytest
from agreement import dtype_cases, require

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.reduce import layout
from pyocl._runtime.stream import stream_for

thorough = pytest.mark.thorough


@pytest.fixture(params=["own shape", pytest.param("GPU's shape", marks=thorough)])
def in_parts(request, monkeypatch, device):
    """Has a few thousand elements shared among several work-groups."""
    monkeypatch.setattr(layout, "CPU_MIN_CHUNK", 1024)
    monkeypatch.setattr(layout, "GPU_MIN_PACKS", 4)
    with cl.use(queue := cl.Queue()):
        if request.param != "own shape":
            if device.platform.name != "Intel(R) OpenCL":
                pytest.skip("needs Intel's CPU runtime")
            stream = stream_for(queue)
            stream.traits = dataclasses.replace(stream.traits, is_cpu=False, group_size=16)
        yield


def values(rng, shape, dtype):
    """Return numbers of so many sizes that another order of additions gives other bits."""
    require(dtype)
    spread = 2 if dtype == "float16" else 6
    x, y = rng.standard_normal((2, *shape)) * np.exp(rng.uniform(-spread, spread, shape))
    return (x + 1j * y if np.dtype(dtype).kind == "c" else x).astype(dtype)


def laid_out(host, how):
    """Return a device array with these elements, in one of several layouts."""
    if how == "interior":
        return xp.asarray(np.pad(host, 1))[(slice(1, -1),) * host.ndim]
    if how == "transposed":
        return xp.asarray(host.T.copy()).T
    if how == "reversed":
        return xp.flip(xp.asarray(np.flip(host).copy()))
    return xp.asarray(host[:1] if how == "broadcast" else host)


def assert_same_bits(got, expected, *context):
    got, expected = (np.where(x != x, np.nan, x) for x in (got.get(), expected.get()))
    assert got.tobytes() == expected.tobytes(), context


def check(term, reduce, *arrays):
    stored = xp.ascontiguousarray(term(*arrays))
    fused = xp.fuse(lambda *arrays: reduce(term(*arrays)))(*arrays)
    assert_same_bits(fused, reduce(stored), stored.shape, [x.strides for x in arrays])


@pytest.mark.parametrize("axis", [None, 2])
def test_a_sum_of_computed_elements(in_parts, axis):
    rng = np.random.default_rng(0)
    x, y = (values(rng, (9, 19, 23), "float32") for _ in "xy")
    check(
        lambda x, y: xp.where(x > y, x * y, xp.exp(-abs(x))),
        lambda terms: xp.sum(terms, axis),
        laid_out(x, "interior"),
        laid_out(y, "broadcast"),
    )


@thorough
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(["sum"], ["float16", "float32", "float64", "complex64"]),
        *itertools.product(["prod", "max", "argmin", "var"], ["float32"]),
    ],
)
def test_reductions_of_any_layout(in_parts, name, dtype):
    rng = np.random.default_rng(1)
    for shape, axis, *hows in [
        ((7, 11, 67), None, "reversed", "interior"),
        ((37, 3, 41), (0, 2), "transposed", "broadcast"),
        ((53, 10, 8), 0, "interior", "reversed"),
    ]:
        x, y = values(rng, shape, dtype), values(rng, shape, dtype)
        if name == "prod":
            x, y = 1 + np.tanh(x) / 99, 1 + np.tanh(y) / 99
        elif name in ("max", "argmin"):
            x, y = np.zeros_like(x), np.sign(y)
        axis = 2 if name == "argmin" and isinstance(axis, tuple) else axis
        arrays = map(laid_out, (x, y), hows)
        check(lambda x, y: x * y, lambda t, axis=axis: getattr(xp, name)(t, axis), *arrays)


@thorough
def test_real_terms_of_complex_arrays(in_parts):
    z = values(np.random.default_rng(2), (61, 67), "complex64")
    check(lambda z: abs(xp.exp(z / 999)), xp.sum, laid_out(z, "interior"))


@thorough
def test_sums_that_overflow_on_the_way(in_parts):
    x = values(np.random.default_rng(3), (600, 3, 12), "float32") * np.float32(1e-36)
    x[:4, :, ::5], x[4:8, :, ::5] = 2.0**127, -(2.0**127)
    check(lambda x: -x, lambda terms: xp.sum(terms, 0), laid_out(x, "interior"))


@thorough
def test_more_arrays_than_a_kernel_can_reduce():
    x = xp.asarray(values(np.random.default_rng(4), (5, 6, 7, 60), "float32"))
    parts = [x[1:, 1:, 1:, at : at + 30] for at in range(30)]
    check(lambda first, *others: sum(others, first), xp.sum, *parts)


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "float64", "complex64"]))
def test_functions_in_every_loop(dtype):
    function = xp.fuse(lambda x, y: xp.exp(x) * xp.atan(y) / xp.sqrt(y * y))
    host = np.tanh(values(np.random.default_rng(5), (2, 2100), dtype).real / 9).astype(dtype) * 3
    x, y = map(xp.asarray, host * (1 + 0.5j) if host.dtype.kind == "c" else host)
    packed = function(x, y)
    assert_same_bits(function(*(xp.asarray(np.repeat(v.get(), 2))[::2] for v in (x, y))), packed)
    tails = [function(x[at : at + 7], y[at : at + 7]).get() for at in range(0, 700, 7)]
    assert_same_bits(xp.asarray(np.concatenate(tails)), packed[:700])
    alone = xp.fuse(lambda x, y: xp.sum(function(x, y), 1))
    # Few elements are reduced one by one, and more in packs.
    for count in (2000, 2100):
        assert_same_bits(alone(x[:count, None], y[:count, None]), packed[:count])


@pytest.mark.parametrize("dtype", dtype_cases(["complex64"], ["complex64", "complex128"]))
def test_moduli_in_every_loop(dtype, small):
    require(dtype)
    info = np.finfo(dtype)
    parts = np.array([0, info.tiny, 1 / 3, -7, info.max / 3, -np.inf, np.nan], info.dtype)
    host = np.array([*itertools.product(parts, parts)]).view(dtype)[:, 0]
    # A step keeps these out of packs.
    expected = abs(xp.asarray(np.repeat(host, 2))[::2])
    np.testing.assert_allclose(expected.get(), np.hypot(host.real, host.imag), 4 * info.eps)
    z = xp.asarray(host)
    assert_same_bits(abs(z), expected)
    rows = xp.zeros((2 if small else 700, 1), dtype)
    assert_same_bits(abs(z + rows), xp.broadcast_to(expected, (len(rows), len(z))))


def test_a_product_is_rounded_before_it_is_added():
    x = xp.full(4099, 1 + 2.0**-12, "float32")
    square = xp.full_like(x, 1 + 2.0**-11)
    assert not xp.fuse(lambda x, square: x * x - square)(x, square).get().any()
    x, y = (xp.asarray(values(np.random.default_rng(at), (300, 8), "float32")) for at in (6, 7))
    check(lambda x, y: x * y, lambda terms: xp.sum(terms, 1), x, y)
