"""What the array tests share: data in awkward layouts, and the comparison with NumPy."""

import numpy as np
import pytest
from hypothesis import strategies as st

import pyocl as cl

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float32", "float64", "complex64", "complex128"]


def dtype_cases(everywhere, among=DTYPES):
    """Parameters for the dtypes ``among``: those not named ``everywhere`` are marked thorough."""
    return [
        pytest.param(name, marks=() if name in everywhere else pytest.mark.thorough)
        for name in among
    ]


def has_fp64():
    return cl.current_queue().device.has_fp64


def require(*dtypes):
    if not has_fp64() and any(np.dtype(each).char in "dD" for each in dtypes):
        pytest.skip("the device has no fp64")


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([0, 1, 2, info.max, info.min, info.max - 1, -(dtype.kind == "i")], dtype)
    info = np.finfo(dtype)
    reals = np.array([0.0, -0.0, 1, -1, 0.5, np.inf, -np.inf, np.nan, info.max, info.tiny])
    if dtype.kind == "f":
        return reals.astype(dtype)
    return np.array([complex(re, im) for re in reals for im in reals], dtype)


def values(dtype, shape, seed=0, *, special=False):
    """Seeded values of moderate size, with ties; a fifth are ``special`` if that is asked for."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind in "biu":
        data = rng.integers(-50 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 50, shape)
    else:
        data = rng.normal(0, 3, shape).round(2) if shape != () else rng.normal(0, 3)
        data = data + 1j * rng.normal(0, 3, shape) if dtype.kind == "c" else data
    data = np.array(data, dtype)
    if special:
        data = np.where(rng.random(shape) < 0.2, rng.choice(special_values(dtype), shape), data)
    return data


def shapes(min_dims=0, max_dims=3, min_side=0, max_side=7):
    sides = st.integers(min_side, max_side)
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def twins(draw, dtype, shape, *, special=False):
    """A NumPy array and a device array with equal values, the latter offset, stepped or turned."""
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    margins = [draw(st.integers(0, 1)) for _ in shape]
    is_turned = draw(st.booleans())
    stored = shape[::-1] if is_turned else shape
    whole = tuple(n * abs(s) + m for n, s, m in zip(stored, steps, margins, strict=True))
    host = values(dtype, whole, draw(st.integers(0, 99)), special=special)
    trim, stride = (
        (*(slice(m, None) for m in margins), ...),
        (*(slice(None, None, s) for s in steps), ...),
    )
    pair = (each[trim][stride] for each in (host, cl.asarray(host)))
    return tuple(each.T if is_turned else each for each in pair)


def assert_agrees(got, expected, *, ulps=0, scale=0.0):
    """Shape and dtype are NumPy's, and the values within ``ulps`` of themselves or of ``scale``.

    On a device without fp64, single precision stands in for an expected double.
    """
    assert isinstance(got, cl.Array), type(got)
    expected = np.asarray(expected)
    if not has_fp64() and expected.dtype.char in "dD":
        expected = expected.astype(expected.dtype.char.replace("d", "f").replace("D", "F"))
    actual = got.get()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if ulps and actual.dtype.kind in "fc":
        tolerance = ulps * float(np.finfo(actual.dtype).eps)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(actual, expected)
