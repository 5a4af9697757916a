"""`xp.fft` against NumPy and SciPy, through NumPy's FFT on a CPU and through the kernels."""

import threading
import time
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.fft

import pyocl as cl
import pyocl.array as xp
from pyocl._runtime import stream_for
from pyocl.array._fourier import long_lines, steps, threads

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = [kind + end for kind in ONE_AXIS[:4] for end in "2n"]
COSINES = ["dct", "idct", "dst", "idst"]
NORMS = [None, "backward", "ortho", "forward"]


@pytest.fixture
def quick_plans(device):
    """For sweeps, in which a CPU without NumPy's FFT would build a program for each length."""
    if device.is_cpu and not stream_for(None).traits.uses_host_libraries:
        pytest.skip("too many programs to build")


@pytest.fixture
def by_numpy():
    if not stream_for(None).traits.uses_host_libraries:
        pytest.skip("the device does not use NumPy's FFT")


def values(shape, dtype="float32"):
    real, imag = 4 * np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else abs(real)).astype(dtype)


def input_for(name, shape):
    return values(shape, "float32" if name.startswith(("r", "ih")) else "complex64")


def assert_close(result, expected):
    bound = 8 * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
    result = result.get() if isinstance(result, xp.Array) else result
    np.testing.assert_allclose(result, expected, 0, bound, strict=True)


def check(name, host, *args, library=np.fft, **options):
    x = xp.asarray(host)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # `s` without `axes`, or with None
        expected = getattr(library, name)(host, *args, **options)
    assert_close(getattr(xp.fft, name)(x, *args, **options), expected)
    np.testing.assert_array_equal(x.get(), host)


def test_it_has_all_of_numpys_functions_and_loads_on_first_use(run_python):
    run_python("""
        import sys
        import pyocl.array as xp
        assert "pyocl.array.fft" not in sys.modules
        assert set(np.fft.__all__) - {"test"} <= set(xp.fft.__all__)
        assert "scipy" not in sys.modules
    """)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_lengths_and_norms(either_path, name):
    for length, norm in zip((6, 2, 9, 6), NORMS, strict=True):
        check(name, input_for(name, (2, length)), 6, norm=norm)


def test_padding_in_either_precision(real):
    check("fft", values((2, 2), np.result_type(real, 1j)), 6)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_several_axes_on_either_path(either_path, name):
    check(name, input_for(name, (4, 3, 7)), (6, 6), (0, 2), "ortho")


@pytest.mark.parametrize("name", ONE_AXIS)
def test_every_axis_and_length(quick_plans, name):
    for axis in (0, 1, -1):
        for n in (None, 1, 4, 11):
            check(name, input_for(name, (3, 4, 7)), n, axis)


@pytest.mark.parametrize("name", MANY_AXES)
def test_shapes_and_axes(quick_plans, name):
    host = input_for(name, (3, 4, 7))
    check(name, host)
    check(name, host, (5, 3), norm="forward")
    for s, axes in [(None, (2, 0)), ((-1, 9), (1, 0)), ((2, -1), (0, 2)), ((None, 3), (2, 1))]:
        check(name, host, s, axes)
    check(name, host, (4, 6, 4), (1, 0, 1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex128"])
def test_numpys_dtypes(quick_plans, dtype):
    for name in ("fft", "irfft", "hfft", "irfftn", *["rfft"] * (dtype != "complex128")):
        check(name, values((2, 5), dtype))


def test_integers_are_single_on_a_device_without_doubles(device):
    if device.has_fp64:
        pytest.skip("the device has fp64")
    assert_close(xp.fft.fft([1, 0, 0, 0, 0, 0]), np.ones(6, "complex64"))
    assert xp.fft.fftfreq(4).dtype == "float32"


def test_empty_arrays_and_no_axes(either_path):
    check("fft", values((0, 6), "complex64"))
    check("irfft", values((0, 4), "complex64"))
    check("fft", values((2, 0), "complex64"), 6)
    check("fftn", values((2, 6), "complex64"), axes=())


def test_out_may_be_strided_or_overlap(either_path):
    host = values((3, 6), "complex64")
    for source, target in [np.s_[:, :], np.s_[:2, 1:], np.s_[:, ::-1]]:
        x, expected = xp.asarray(host), host.copy()
        out = x[target]
        assert xp.fft.fft(x[source], out=out) is out
        expected[target] = np.fft.fft(host[source])
        assert_close(x, expected)


@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_out_of_any_precision(quick_plans, name):
    host = input_for(name, (3, 6))
    expected = getattr(np.fft, name)(host)
    for dtype in (expected.dtype, "complex128"):
        out = xp.empty(expected.shape, dtype)
        assert getattr(np.fft, name)(xp.asarray(host), out=out) is out
        assert_close(out.get().astype("complex64"), expected.astype("complex64"))


def test_repeated_calls_take_their_own_operands(either_path):
    for scale in range(1, 8):
        host = scale * values((2, 6), "complex64")
        x = xp.asarray(host)
        assert_close(xp.fft.fft(x + x), np.fft.fft(host + host))


@pytest.mark.parametrize("name", ["fftn", "rfftn", "irfftn"])
def test_threads_share_the_lines(by_numpy, monkeypatch, name):
    monkeypatch.setattr(steps, "PART_ELEMENTS", 8)
    monkeypatch.setattr(steps, "PART_LINES", 1)
    monkeypatch.setattr(steps, "THREAD_ELEMENTS", 8)
    check(name, input_for(name, (5, 3, 6)))
    host = values((9, 6), "complex64")
    x = xp.asarray(host)
    assert_close(xp.fft.fft(x[:-1], out=x[1:]), np.fft.fft(host[:-1]))
    assert not np.isfinite(xp.fft.fft(xp.full((9, 6), np.inf, "complex64")).get()).any()


def test_parts_are_done_while_python_exits(run_python):
    printed = run_python("""
        import atexit, threading
        @atexit.register
        def last():
            from pyocl.array._fourier.threads import for_each
            for_each((done := []).append, range(3), 2)
            print(*sorted(done))
    """)
    assert printed.split() == ["0", "1", "2"]


@pytest.mark.parametrize("in_caller", [True, False])
def test_no_part_is_at_work_after_an_error(in_caller):
    both, caller, done = threading.Barrier(2), threading.current_thread(), []

    def work(part):
        both.wait(60)
        if (threading.current_thread() is caller) == in_caller:
            raise MemoryError
        time.sleep(0.02)
        done.append(part)

    with pytest.raises(MemoryError):
        threads.for_each(work, range(2), 2)
    assert len(done) == 1


@pytest.mark.parametrize("name", ONE_AXIS[:4])
def test_long_lines_are_split(by_numpy, monkeypatch, name):
    monkeypatch.setattr(steps, "LONG_LINE", 1)
    monkeypatch.setattr(steps, "THREAD_ELEMENTS", 8)
    monkeypatch.setattr(long_lines, "PART_ELEMENTS", 1)
    monkeypatch.setattr(long_lines, "PART_COLUMNS", 2)
    for n, norm in zip((64, 70, 45, 74), NORMS, strict=True):
        check(name, input_for(name, (n, 2)), n, 0, norm)
        check(name, input_for(name, (n,)), n, 0, norm)
    if "r" not in name:
        host = values((3, 70), "complex64")
        for source, target in (np.s_[:, :], np.s_[:-1, 1:]):
            x = xp.asarray(host)[:, ::-1]
            expected = getattr(np.fft, name)(host[source, ::-1])
            assert_close(getattr(xp.fft, name)(x[source], out=x[target]), expected)


@pytest.mark.parametrize("name", ONE_AXIS[:4])
def test_a_long_line_takes_little_scratch(by_numpy, monkeypatch, name):
    n = 1 << 21 if "r" in name else 1 << 20
    host = input_for(name, (n // 2 + 1 if name == "irfft" else n,))
    x = xp.asarray(host)
    out = getattr(xp.fft, name)(x)
    out.fill(0)
    monkeypatch.setattr(steps, "THREAD_ELEMENTS", n // 2)
    tracemalloc.start()
    try:
        getattr(xp.fft, name)(x, out=out)
        assert tracemalloc.get_traced_memory()[1] <= x.nbytes / (1 if "r" in name else 2)
    finally:
        tracemalloc.stop()
    assert_close(out, getattr(np.fft, name)(host))


@pytest.mark.parametrize("shape", [(512, 1024), (2, 512, 512)])
def test_a_cpus_scratch_is_at_most_one_copy(by_numpy, monkeypatch, shape):
    x = xp.asarray(values(shape, "complex64"))
    monkeypatch.setattr(steps, "THREAD_ELEMENTS", x.size // 2)  # parts are sized for two cores
    tracemalloc.start()
    try:
        xp.fft.fftn(x, out=x)
        assert tracemalloc.get_traced_memory()[1] <= x.nbytes
    finally:
        tracemalloc.stop()


def test_the_same_bits_behind_a_user_event(quick_plans, context, small):
    with cl.use(queue := cl.Queue(context)):
        x, gate = xp.asarray(values((6, 10) if small else (300, 500))), cl.UserEvent()
        expected = xp.fft.irfft2(xp.fft.rfft2(x)).get()
        queue.marker(gate)
        result = xp.fft.irfft2(xp.fft.rfft2(x))
        gate.complete()
        np.testing.assert_array_equal(result.get(), expected)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: xp.fft.fft(x, 0), ValueError, "would have 0 points"),
        (lambda x: xp.fft.irfft(x[:, :1]), ValueError, "would have 0 points"),
        (lambda x: xp.fft.fft(x, 2.5), TypeError, "'n' must be one integer"),
        (lambda x: xp.fft.fft(x, axis=2), IndexError, "axis 2"),
        (lambda x: xp.fft.fft2(x[0]), IndexError, "axis -2"),
        (lambda x: xp.fft.hfft(x, norm="none"), ValueError, "norm must be"),
        (lambda x: xp.fft.fftn(x, (2,), (0, 1)), ValueError, "1 lengths for 2 axes"),
        (lambda x: xp.fft.rfftn(x, axes=()), ValueError, "at least one axis"),
        (lambda x: xp.fft.rfft(x.view("complex64")), TypeError, "takes real values"),
        (lambda x: xp.fft.fft(x, out=x), TypeError, "does not fit"),
        (lambda x: xp.fft.rfft(x, out=x), ValueError, "'out' has shape"),
        (lambda x: xp.fft.dct(x, 5), ValueError, "type must be"),
        (lambda x: xp.fft.dct(x, 1, 1), ValueError, "at least 2"),
        (lambda x: xp.fft.dstn(x, axes=(0, -2)), ValueError, "repeated"),
        (lambda x: xp.fft.fftfreq(2.5), ValueError, "positive integer"),
        (lambda x: xp.fft.fftfreq(2, dtype=int), TypeError, "floating"),
    ],
)
def test_mistakes(call, error, text):
    with pytest.raises(error, match=text):
        call(xp.empty((2, 6), "float32"))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name, real, context):
    other = cl.Queue(context)
    for n in (1, 6, 7):
        result = getattr(xp.fft, name)(n, 0.3, device=other, dtype=real)
        assert result.queue == other
        assert_close(result, getattr(np.fft, name)(n, 0.3).astype(real))


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_shifts(name):
    for axes in (None, 1, (0, -1), ()):
        check(name, values((3, 5)), axes)


@pytest.mark.parametrize("type", [2, 3])
def test_a_cosine_transform(quick_plans, type):
    check("dct", values((2, 6)), type, library=scipy.fft, norm="ortho")


@pytest.mark.thorough
@pytest.mark.parametrize("type", [1, 2, 3, 4])
@pytest.mark.parametrize("name", COSINES)
def test_cosine_and_sine_transforms(quick_plans, name, type):
    host = values((2, 6))
    for n, norm in zip((None, 1 + (type == 1), 9, 5), NORMS, strict=True):
        check(name, host, type, n, library=scipy.fft, norm=norm)
    check(name, host, type, library=scipy.fft, orthogonalize=True)
    check(name, host, type, library=scipy.fft, norm="ortho", orthogonalize=False)


@pytest.mark.thorough
def test_cosine_and_sine_transforms_of_other_axes_and_dtypes(quick_plans):
    check("dctn", values((3, 4), "complex64"), library=scipy.fft)
    check("idctn", values((3, 4), "int32"), 3, (5, 2), library=scipy.fft)
    check("dstn", values((3, 4), "float16"), 1, axes=0, library=scipy.fft)
    check("idstn", values((0, 4)), axes=[1], library=scipy.fft)


@pytest.mark.thorough
@pytest.mark.parametrize("type", [2, 3, 4])
def test_cosine_transforms_by_kernels(device_kernels, type):
    check("dct", values((2, 6)), type, library=scipy.fft)


@pytest.mark.parametrize("name", [*ONE_AXIS, *MANY_AXES, "hfft2", "hfftn", "ihfft2", "ihfftn"])
def test_scipys_backend(quick_plans, name):
    host, function = input_for(name, (3, 6)), getattr(scipy.fft, name)
    expected = function(host, norm="ortho")
    with scipy.fft.set_backend(xp.fft, only=True):
        for x in (host, xp.asarray(host)):
            result = function(x, norm="ortho", workers=2)
            assert type(result) is type(x)
            assert_close(result, expected)


def test_scipy_keeps_what_the_device_cannot_do(quick_plans):
    host = values((2, 6))
    expected = scipy.fft.dct(host, 2, norm="ortho")
    with scipy.fft.set_backend(xp.fft):
        assert_close(scipy.fft.dct(xp.asarray(host), 2, norm="ortho"), expected)
        assert scipy.fft.fft(host.astype(np.longdouble)).dtype == np.clongdouble
        assert scipy.fft.fht(host, 0.1, 0).shape == host.shape
