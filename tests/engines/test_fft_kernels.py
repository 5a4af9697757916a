"""The FFT kernels, against NumPy. Each length builds a program for each of its passes."""

import math
import weakref

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.fft import real_forward, real_inverse, tables, tiles, transform, transforms
from pyocl._runtime import stream_for
from pyocl.array._base import as_view

pytestmark = pytest.mark.usefixtures("device_kernels")
ENGINES = {"fft": transform, "ifft": transform, "rfft": real_forward, "irfft": real_inverse}


def view(array):
    return as_view("fft", array)


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_near(found, expected):
    """NumPy's own error is up to 2 epsilons in this measure."""
    bound = 6 * np.finfo(found.dtype).eps * np.linalg.norm(expected.ravel())
    assert np.linalg.norm((found - expected).ravel()) <= bound


def check(name, shape, axis=-1, real="float32", part=np.s_[...], swapped=False):
    """The source and the target are each ``part`` of an array, whose rest must stay as it is."""
    n, complex_ = np.empty(shape, "u1")[part].shape[axis], np.result_type(real, np.complex64)
    whole_source = noise(shape, real if name == "rfft" else complex_)
    whole_target = np.full(shape, 7, real if name == "irfft" else complex_)
    half = (slice(None),) * (axis % len(shape)) + (slice(n // 2 + 1),)

    def source_of(array):
        return array[part][half] if name == "irfft" else array[part]

    def target_of(array):
        return array[part][half] if name == "rfft" else array[part]

    source, target = xp.asarray(whole_source), xp.asarray(whole_target)
    views = view(source_of(source)), view(target_of(target))
    ENGINES[name](*views, axis, inverse=(name[0] == "i") != swapped, scale=0.25)

    exact = source_of(whole_source).astype(np.result_type(whole_source, np.float64))
    norm = "forward" if name[0] == "i" else "backward"
    expected = getattr(np.fft, name)(exact.conj() if swapped else exact, n, axis, norm) / 4
    found = target.get()
    assert_near(target_of(found), expected.conj() if swapped else expected)
    target_of(found)[...] = 7
    np.testing.assert_array_equal(found, whole_target)
    np.testing.assert_array_equal(source.get(), whole_source)


@pytest.mark.parametrize("name", ["fft", "ifft"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 60), 1), ((2, 17, 3), 1), ((2560,), 0), ((1031,), 0)], ids=str
)
def test_one_pass_two_passes_and_primes(name, shape, axis):
    check(name, shape, axis)


@pytest.mark.parametrize("name", ["rfft", "irfft"])
@pytest.mark.parametrize("swapped", [False, True])
def test_real_values_in_two_passes(name, swapped):
    check(name, (4200,), swapped=swapped)


@pytest.mark.parametrize("name", ["rfft", "irfft"])
@pytest.mark.parametrize("part", [np.s_[:, :120], np.s_[:, 1:121]], ids=["pairs", "unaligned"])
def test_real_values_in_one_pass(name, part):
    for swapped in (False, True):
        check(name, (3, 122), part=part, swapped=swapped)


def test_more_axes_than_the_kernel_has():
    check("fft", (3, 3, 3, 3, 3, 120), part=np.s_[::2, ::-2, ::2, ::2, 1:, ::-2])


@pytest.mark.parametrize("n", [60, 2560])
@pytest.mark.parametrize("shift", [0, 1])
def test_source_and_target_overlap(n, shift):
    host = noise((3, n), "complex64")
    for _ in range(5):  # the later calls are replayed
        array = xp.asarray(host)
        transform(view(array[:2]), view(array[shift : shift + 2]), 1)
        assert_near(array.get()[shift : shift + 2], np.fft.fft(host[:2].astype(complex)))


def test_a_nan_stays_in_its_line():
    host = noise((3, 60), "complex64")
    host[1, 5] = np.nan
    array = xp.asarray(host)
    transform(view(array), view(array), 1)
    np.testing.assert_array_equal(np.isnan(array.get()).sum(1), [0, 60, 0])


def test_scratch_is_at_most_one_copy():
    array, pool = xp.asarray(noise((2, 2560), "complex64")), cl.memory_pool()
    pool.reset_peak()
    before = pool.in_use
    transform(view(array), view(array), 1)
    assert pool.peak - before <= array.nbytes


def test_tables_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 4096)
    stream = stream_for(cl.Queue(cl.current_queue().context, cl.current_queue().device))
    for length in (17, 19, 23, 29, 31, 37, 41, 43, 1009):
        tables.pass_table(stream, length, np.dtype("complex64"))
    assert 2048 < stream.pool.in_use <= 4096
    first, second = (tables.pass_table(stream, 43, np.dtype("complex64")) for _ in range(2))
    assert first is second


def test_a_long_prime_is_replayed_until_its_table_is_evicted(monkeypatch):
    stream, host = stream_for(None), noise((8191,), "complex64")
    array, planned = xp.asarray(host), []
    bluestein = transforms._bluestein
    monkeypatch.setattr(transforms, "_bluestein", lambda *a: planned.append(bluestein(*a)))

    def repeat():
        for _ in range(6):
            planned.clear()
            np.testing.assert_allclose(xp.fft.fft(array).get(), np.fft.fft(host), atol=1e-2)

    stream.plans.clear()
    stream.tables.clear()
    repeat()
    assert not planned
    table = weakref.ref(stream.tables["spectrum", 8191, host.dtype])
    monkeypatch.setattr(tables, "MAX_TABLES", 1)
    tables.pass_table(stream, 17, host.dtype)
    assert table() is None
    repeat()


@pytest.mark.parametrize(("shape", "axis"), [((2, 17, 3), 1), ((1031,), 0)], ids=str)
def test_replays_without_kept_tables(monkeypatch, shape, axis):
    monkeypatch.setattr(tables, "MAX_TABLES", 0)
    stream_for(None).plans.clear()
    stream_for(None).tables.clear()
    for _ in range(6):
        check("fft", shape, axis)


@pytest.mark.parametrize(("items", "local_bytes"), [(256, 48 << 10), (64, 16 << 10), (1, 1 << 10)])
@pytest.mark.parametrize("itemsize", [8, 16])
def test_every_length_has_passes_that_fit(items, local_bytes, itemsize):
    limits = tiles.Limits(items, local_bytes, itemsize)
    large = [1 << 26, 1 << 33, 13**7, 1009 << 10, 10**9, 10**9 + 7, 2039**2, 4096, 8192, 9000]
    for n in (*range(1, 300), *large):
        for is_across in (False, True):
            lengths = tiles.pass_lengths(n, is_across, limits)
            if not lengths:
                assert tiles.prime_factors(n)[-1] > tiles.MAX_RADIX
                lengths = tiles.pass_lengths(n := tiles.convolution_size(n), is_across, limits)
            assert math.prod(lengths) == n
            for length in lengths:
                tile = tiles.tile_for(length, is_across, limits)
                assert tile.lines * tile.items <= items
                assert tile.lines * tile.pitch * itemsize // tile.parts < local_bytes


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "shape", "axis", "precision"),
    [
        ("irfft", (3, 1), 1, "float32"),
        ("rfft", (2, 5), 0, "float32"),
        ("fft", (2, 7 * 11 * 13), 1, "float64"),
        ("ifft", (2, 2048), 1, "float32"),
        ("irfft", (2, 9 * 14), 1, "float64"),
        ("rfft", (3, 251), 1, "float64"),
        ("irfft", (3 * 15 * 15, 2), 0, "float64"),
        ("rfft", (37 * 64,), 0, "float32"),
        ("irfft", (2, 1031), 1, "float32"),
        ("rfft", (1031, 3), 0, "float32"),
        ("rfft", (3, 2), 1, "float32"),
        ("rfft", (3, 2 * 37), 1, "float64"),
        ("irfft", (3, 2 * 37), 1, "float32"),
    ],
    ids=str,
)
def test_other_radices_and_forms(name, shape, axis, precision, device):
    if precision == "float64" and not device.has_fp64:
        pytest.skip("the device has no fp64")
    check(name, shape, axis, precision)
