"""`linalg.qr` against LAPACK: the same factors where they are well defined, and errors as small."""

import numpy as np
import pytest
import scipy.linalg
from awkward_matrices import KINDS, adjoint, awkward, random_matrix, roundoffs, widened

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.factorization import qr as engine

MODES = ["reduced", "complete", "r", "raw"]
# The rounding errors of a sum of equal terms do not cancel.
EQUAL_TERMS = 0.75


@pytest.fixture(autouse=True)
def _too_long_to_simulate(request, small):
    if small and {"either_path", "device_kernels"} & set(request.fixturenames):
        pytest.skip("too slow for a simulator")


def errors(a, q, r):
    """The backward error, relative to each column's norm, and the loss of orthogonality."""
    # The reference must not overflow or underflow where the factorization does not.
    dtype, a, q, r = q.dtype, widened(a), widened(q), widened(r)
    scale = np.abs(a).max(-2, keepdims=True)
    scale[scale == 0] = 1
    scale *= np.linalg.norm(a / scale, axis=-2, keepdims=True).clip(1)
    identity = np.broadcast_to(np.eye(q.shape[-1]), (*q.shape[:-2], q.shape[-1], q.shape[-1]))
    return roundoffs(q @ (r / scale), a / scale, dtype, 1), roundoffs(
        adjoint(q) @ q, identity, dtype
    )


def assert_stable(a, growth=0.5):
    """Errors may also grow as this power of the rows, since sums are taken in another order."""
    q, r = xp.linalg.qr(xp.asarray(a))
    assert q.dtype == r.dtype == a.dtype
    np.testing.assert_array_equal(r.get(), np.triu(r.get()))
    # NumPy would compute in double precision.
    lapack = errors(a, *scipy.linalg.qr(a, mode="economic"))
    np.testing.assert_array_less(errors(a, q, r), 4 * np.array(lapack) + len(a) ** growth)


def assert_like_numpy(a, mode="reduced", given=None):
    found = xp.linalg.qr(xp.asarray(a) if given is None else given, mode)
    expected = np.linalg.qr(a, mode)
    assert type(found).__name__ == ("Array" if mode == "r" else type(expected).__name__)
    for ours, theirs in [(found, expected)] if mode == "r" else zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        tolerance = 1000 * np.finfo(theirs.dtype).eps * np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(ours.get(), theirs, 0, tolerance)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(2, 45, 35), (34, 41)])
def test_modes_agree_with_numpy(either_path, shape, mode):
    assert_like_numpy(random_matrix("float32", shape), mode)


@pytest.mark.parametrize("kind", [*KINDS, "rank-deficient", "zero"])
def test_errors_are_as_small_as_lapacks(either_path, kind):
    assert_stable(awkward(kind, "float32", (150, 18)))


def test_a_panel_in_chunks_on_any_device():
    assert_like_numpy(random_matrix("float32", (270, 9)), "r")


def test_blocks_of_panels(device_kernels, monkeypatch):
    monkeypatch.setattr(engine, "BLOCK", 32)
    # Often enough that the last calls are replayed.
    for seed, mode in enumerate(["raw", *["complete"] * 6]):
        assert_like_numpy(random_matrix("float32", (70, 67), seed), mode)


def test_chunks_of_chunks(device_kernels):
    assert_like_numpy(random_matrix("float32", (2, 1500, 12)))


def test_complex_matrices(either_path):
    a = random_matrix("complex64", (140, 19))
    assert_like_numpy(a)
    assert_like_numpy(a, "raw")
    assert_like_numpy(np.triu(a))


def test_finished_columns_keep_their_signs(either_path):
    a = random_matrix("float32", (150, 18))
    for each in [np.eye(150, 18, dtype="float32"), np.triu(a), np.triu(a, -1)]:
        assert_like_numpy(each)


def extreme_matrices(dtype, shape):
    a, info = random_matrix(dtype, shape), np.finfo(dtype)
    scales = np.geomspace(float(info.tiny) * 1e3, float(info.max) / 1e3, shape[1])
    yield (a * scales).astype(dtype)
    yield (a * scales[::-1]).astype(dtype)
    # What is left of these columns shrinks at each step, down to subnormal numbers.
    yield np.ones(shape, dtype)
    yield np.repeat(a[:, :2], shape[1] // 2, 1)


def test_extreme_and_repeated_columns(either_path):
    for a in extreme_matrices("float32", (150, 18)):
        assert_stable(a, EQUAL_TERMS)


def test_tiny_rows_keep_their_digits(either_path):
    a = random_matrix("float32", (150, 18))
    a[1:] *= np.float32(1e-30)
    a[1:, 0] = 0
    found = xp.linalg.qr(xp.asarray(a), "r").get()
    assert roundoffs(found[1:], np.linalg.qr(a, "r")[1:], "float32") < 20


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_element_spoils_only_what_depends_on_it(either_path, value):
    a = random_matrix("float32", (2, 150, 18))
    expected = np.linalg.qr(a)
    a[1, 100, 5] = value
    q, r = (each.get() for each in xp.linalg.qr(xp.asarray(a)))
    np.testing.assert_allclose(q[0], expected.Q[0], atol=1e-5)
    np.testing.assert_allclose(r[0], expected.R[0], atol=1e-4)
    np.testing.assert_allclose(r[1, :5, :5], expected.R[1, :5, :5], atol=1e-4)
    assert not np.isfinite(r[1, 5, 5:]).any()
    assert not np.isfinite(q[1, :, 5:]).all(0).any()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3), (2, 3, 0), (0, 4, 3)])
def test_empty_matrices(shape, mode):
    assert_like_numpy(np.zeros(shape, "float32"), mode)


def test_views_are_read_and_left_unchanged(either_path):
    a = random_matrix("float32", (2, 24, 20))
    x = xp.asarray(a)
    assert_like_numpy(a.mT[::-1, :, ::2], given=x.mT[::-1, :, ::2])
    assert_like_numpy(a, given=x)
    np.testing.assert_array_equal(x.get(), a)


def test_repeated_calls_give_the_same_bits(either_path):
    a = random_matrix("float32", (150, 18))
    x, other = xp.asarray(a), xp.asarray(a[::-1].copy())
    first = [each.get() for each in xp.linalg.qr(x)]
    for _ in range(4):
        xp.linalg.qr(other)
    for found, expected in zip(xp.linalg.qr(x), first, strict=True):
        np.testing.assert_array_equal(found.get(), expected)


def test_integers_count_as_float64(device):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")
    assert_like_numpy(np.array([[1, 2], [3, 4], [5, 7]]))


def test_bad_arguments_are_refused():
    with pytest.raises(xp.linalg.LinAlgError, match="at least two axes"):
        xp.linalg.qr(xp.ones(3, "float32"))
    with pytest.raises(cl.InvalidValue, match=r"mode must be one of .*'economic'"):
        xp.linalg.qr(xp.ones((3, 3), "float32"), "economic")
    with pytest.raises(cl.ArgumentError, match="float16"):
        xp.linalg.qr(xp.ones((3, 3), "float16"))


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_double_precision(device_kernels, dtype):
    for shape in [(280, 270), (140, 160), (3000, 33), (2, 3, 150, 17)]:
        assert_like_numpy(random_matrix(dtype, shape))
    for kind in [*KINDS, "rank-deficient", "zero"]:
        assert_stable(awkward(kind, dtype, (300, 70)))
    for a in extreme_matrices(dtype, (400, 40)):
        assert_stable(a, EQUAL_TERMS)


@pytest.mark.thorough
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (20000, 3), (600, 8)])
def test_narrow_matrices(device_kernels, shape):
    for mode in ["reduced", "r", "raw"]:
        assert_like_numpy(random_matrix("float64", shape), mode)
