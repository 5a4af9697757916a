"""Vector operations, and through them the elementwise and reduction engines."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyocl as cl
from pyocl import blas
from pyocl.errors import ArgumentError, InvalidValue

s = np.s_


def whole_numbers(length, dtype, seed):
    """Values whose sums and products are exact, so that one wrong element shows."""
    real, imaginary = np.random.default_rng(seed).choice([-2, -1, 1, 2], (2, length))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.fixture(params=["complex64", pytest.param("complex128", marks=pytest.mark.thorough)])
def complex_dtype(request, device):
    if request.param == "complex128" and not device.has_fp64:
        pytest.skip("the device has no fp64")
    return np.dtype(request.param)


def check_every_operation(x_base, y_base, x_key, y_key, factors=(-3, 0.5)):
    """Compare with NumPy on views, and check that nothing around them changes."""
    x_device, y_device = cl.asarray(x_base), cl.asarray(y_base)
    x, y, hx, hy = x_device[x_key], y_device[y_key], x_base[x_key], y_base[y_key]
    if x.ndim == 1:
        assert_array_equal(blas.dot(x, y).get(), hx @ hy, strict=True)
        assert_array_equal(blas.vdot(x, y).get(), np.vdot(hx, hy), strict=True)
        assert blas.nrm2(x).dtype == hx.real.dtype
        assert float(blas.nrm2(x)) == pytest.approx(math.sqrt(np.vdot(hx, hx).real), rel=5e-7)
    blas.scale(factors[0], x)
    hx *= factors[0]
    blas.axpy(factors[1], x, y)
    hy += factors[1] * hx
    blas.multiply(x, y)
    hx *= hy
    assert_array_equal(x_device.get(), x_base)
    assert_array_equal(y_device.get(), y_base)


@pytest.mark.parametrize(
    "length", [0, 1, 2, 7, 8, 17, 255, 257, 1023, 1024, 1025, 2048, 4096, 4099, 16_384 + 2051]
)
def test_every_length(real, length):
    x, y = (whole_numbers(length + 40, real, seed) for seed in (1, 2))
    check_every_operation(x, y, s[:length], s[:length])


@pytest.mark.parametrize(
    ("x_key", "y_key"),
    [
        (s[:], s[:]),
        (s[16:], s[:-16]),
        (s[1:], s[:-1]),
        (s[::2], s[1::2]),
        (s[::-1], s[:]),
        (s[3:4], s[5 :: 10**9]),
    ],
    ids=str,
)
def test_long_views(real, small, x_key, y_key):
    length = 4_502 if small else 1_200_002
    x, y = (whole_numbers(length, real, seed) for seed in (1, 2))
    check_every_operation(x, y, x_key, y_key)


def test_complex_vectors(complex_dtype, small):
    for length in (0, 1, 17, 1027 if small else 70_001):
        x, y = (whole_numbers(length + 9, complex_dtype, seed) for seed in (1, 2))
        check_every_operation(x, y, s[:length], s[:length], (2 - 3j, np.complex64(0.5 + 1j)))


@pytest.mark.thorough
@pytest.mark.parametrize("factors", [(2 - 3j, np.array(1j)), (-3, 0.5 + 0j)])
def test_complex_views(complex_dtype, factors):
    for keys in [(s[:], s[:]), (s[1:], s[:-1]), (s[::-2], s[::2])]:
        x, y = (whole_numbers(70_002, complex_dtype, seed) for seed in (1, 2))
        check_every_operation(x, y, *keys, factors)


@pytest.mark.thorough
def test_complex_operands_may_overlap(complex_dtype):
    host = whole_numbers(50_000, complex_dtype, 0)
    x = cl.asarray(host)
    blas.axpy(1j, x[::-1], x)
    host += 1j * host[::-1]
    blas.multiply(x, x)
    host *= host
    blas.scale(x[7, ...], x)
    host *= host[7]
    blas.scale(x.imag[3, ...], x)
    host *= host[3].imag
    assert host.any()
    assert_array_equal(x.get(), host)


def test_updates_take_any_shape():
    x, y = (whole_numbers(35 * 33, "float32", seed).reshape(35, 33) for seed in (1, 2))
    check_every_operation(x, y, s[1::2, 3:], s[:17, :2:-1])


@pytest.mark.parametrize(("source", "target"), [(s[:-1], s[1:]), (s[::-1], s[:]), (s[:], s[:])])
def test_overlapping_operands_are_read_before_they_are_written(small, source, target):
    host = whole_numbers(3000 if small else 100_000, "float32", 0)
    x = cl.asarray(host)
    blas.axpy(2, x[source], x[target])
    host[target] += 2 * host[source]
    assert_array_equal(x.get(), host)


def test_a_factor_can_stay_on_the_device():
    host = whole_numbers(3000, "float32", 0)
    x, y = cl.asarray(host), cl.asarray(host)
    blas.axpy(blas.dot(x, x), x, y)
    assert_array_equal(y.get(), host + (host @ host) * host)
    blas.scale(x[5, ...], x)
    assert_array_equal(x.get(), host[5] * host)


def test_results_do_not_share_memory():
    x = cl.asarray(np.ones(50, "float32"))
    results = [blas.dot(x[:n], x[:n]) for n in range(50)]
    assert [float(result) for result in results] == list(range(50))


def test_a_long_float32_sum_is_accurate_and_repeats(small):
    host = np.random.default_rng(0).random(20_000 if small else 20_000_000, "float32")
    x = cl.asarray(host)
    for view, values in ((x, host), (x[1:], host[1:])):
        results = {float(blas.dot(view, view)) for _ in range(3)}
        assert len(results) == 1
        assert results.pop() == pytest.approx(np.square(values).sum(dtype="float64"), rel=1e-6)


def test_nrm2_covers_the_whole_range(real, small):
    info = np.finfo(real)
    # The spread makes some vectors straddle the thresholds between scalings.
    spread = 2.0 ** -np.arange(12)
    for exponent in np.linspace(info.minexp + 12, info.maxexp - 2, 21 if small else 201).astype(
        int
    ):
        host = np.ldexp(spread, exponent).astype(real)
        norm = float(blas.nrm2(cl.asarray(host)))
        assert norm == pytest.approx(math.hypot(*host), rel=8 * float(info.eps), abs=0)


def test_nrm2_of_complex_vectors_covers_the_whole_range(complex_dtype):
    info = np.finfo(complex_dtype)
    for exponent in np.linspace(info.minexp, info.maxexp - 6, 9).astype(int):
        size = 2.0**exponent
        host = np.full(16, complex(3 * size, -4 * size), complex_dtype)
        norm = float(blas.nrm2(cl.asarray(host)))
        assert norm == pytest.approx(20 * size, rel=8 * float(info.eps), abs=0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0, 0], 0), ([1, -np.inf], np.inf), ([np.nan, 1e30], np.nan), ([1e-30, np.nan], np.nan)],
)
def test_nrm2_of_special_values(values, expected):
    assert_array_equal(float(blas.nrm2(cl.asarray(values, "float32"))), expected)


def test_threads_can_share_a_queue(small):
    if small:
        pytest.skip("Oclgrind cannot run kernels from several threads")
    length = 100_000
    vectors = [cl.asarray(np.full(length, value, "float32")) for value in range(4)]

    def squares(x):
        results = [blas.dot(x, x) for _ in range(200)]
        return {float(result) for result in results}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(squares, vectors)) == [{length * value**2} for value in range(4)]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: blas.dot(x, x[:4]), InvalidValue, r"\(9,\) and 'y' \(4,\)"),
        (lambda x: blas.axpy(1, x[:1], x), InvalidValue, "must be equal"),
        (lambda x: blas.dot(x[None], x[None]), InvalidValue, "1-d"),
        (lambda x: blas.axpy(1, x, np.ones(9)), ArgumentError, r"cl.asarray\(y\)"),
        (lambda x: blas.scale(0.5, cl.asarray([1])), ArgumentError, "'x' is int64"),
        (lambda x: blas.scale(1j, x), ArgumentError, "real number"),
        (lambda x: blas.scale(2, cl.asarray([1], "float16")), ArgumentError, "'x' is float16"),
        (lambda x: blas.scale("2", cl.asarray([1], "complex64")), ArgumentError, "a number"),
        (lambda x: blas.scale(1e99j, cl.asarray([1], "complex64")), InvalidValue, "overflows"),
        (lambda x: blas.vdot(x, cl.asarray([1], "complex64")), ArgumentError, r"x.astype\("),
        (lambda x: blas.scale(2, cl.array.broadcast_to(x[:1], (9,))), InvalidValue, "read-only"),
        (lambda x: blas.scale("2", x), ArgumentError, "real number"),
        (lambda x: blas.scale(1e200, x), InvalidValue, "overflows float32"),
        (lambda x: blas.scale(x, x), InvalidValue, "0-d"),
        (lambda x: blas.scale(cl.asarray(2), x), ArgumentError, r'a.astype\("float32"\)'),
        (
            lambda x: blas.dot(x, cl.asarray(x, queue=cl.Queue(x.queue.context))),
            ArgumentError,
            "queue=x.queue",
        ),
    ],
)
def test_mistakes_raise_and_change_nothing(mistake, error, message):
    x = cl.asarray(np.ones(9, "float32"))
    with pytest.raises(error, match=message):
        mistake(x)
    assert x.get().tolist() == [1] * 9


def test_precisions_do_not_mix(device):
    if not device.has_fp64:
        pytest.skip("needs fp64")
    with pytest.raises(ArgumentError, match="'y' is float64, but 'x' is float32"):
        blas.multiply(cl.asarray([1], "float32"), cl.asarray([1], "float64"))
