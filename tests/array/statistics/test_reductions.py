"""Reductions agree with NumPy over dtypes, axes and layouts, and are accurate and repeatable."""

import math

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
thorough = pytest.mark.thorough

EXACT = ["max", "min", "argmax", "argmin", "all", "any", "count_nonzero", "nanmax", "nanmin", "ptp"]
ROUNDED = ["sum", "prod", "mean", "var", "std", "nansum", "nanmean"]


def check(name, pair, *args, **options):
    host, device = pair
    expected = getattr(np, name)(host, *args, **options)
    got = getattr(xp, name)(device, *args, **options)
    if name in EXACT:
        assert_agrees(got, expected)
    else:
        count = max(1, host.size // max(1, np.size(expected)))
        scale = {"sum": count, "nansum": count, "prod": 0}.get(name, 1)
        assert_agrees(got, expected, ulps=8 + 4 * math.sqrt(count), scale=scale)


def both(host):
    return host, cl.asarray(host)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("sum", "float32"),
        pytest.param("argmax", "float32", marks=thorough),
        pytest.param("var", "complex64", marks=thorough),
    ],
)
@given(data=st.data())
@settings(max_examples=25)
def test_any_axes_of_any_view(name, dtype, data):
    shape = data.draw(st.lists(st.integers(1, 5), max_size=3).map(tuple))
    pair = data.draw(twins(dtype, shape, special=name == "argmax"))
    one = st.integers(-len(shape), len(shape) - 1) if shape else st.none()
    several = st.lists(one, unique_by=lambda axis: axis % len(shape)).map(tuple) if shape else one
    axis = data.draw(st.none() | one | (one if name == "argmax" else several))
    check(name, pair, axis=axis, keepdims=data.draw(st.booleans()))


# Between them these take each way of loading packs and sharing work, on CPUs and on GPUs.
LAYOUTS = {
    "flat with leftovers": ((9001,), lambda a: a, None),
    "offset": ((9001,), lambda a: a[1:], None),
    "backwards": ((9001,), lambda a: a[::-1], None),
    "columns": ((260, 36), lambda a: a, 0),
    "rows": ((36, 260), lambda a: a, 1),
    "odd columns": ((131, 37), lambda a: a[::-1, ::-1], 0),
    "transposed": ((72, 60), lambda a: a.T, None),
    "tall by columns": ((1500, 3), lambda a: a, 0),
    "tall by rows": ((1500, 3), lambda a: a, 1),
    "middle": ((5, 30, 20), lambda a: a.T, 1),
    "window": ((70, 72), lambda a: a[1:, 4:-1], None),
    "broadcast": ((2100, 1), lambda a: np.broadcast_to(a, (2100, 4)), 0),
}
EVERYWHERE = {
    "sum": ("flat with leftovers", "offset", "columns", "rows", "odd columns", "tall by rows"),
    "argmin": ("flat with leftovers", "backwards", "columns"),
}


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        pytest.param(name, layout, marks=() if layout in EVERYWHERE[name] else thorough)
        for name in EVERYWHERE
        for layout in LAYOUTS
    ],
)
def test_layouts(name, layout):
    shape, arrange, axis = LAYOUTS[layout]
    # Small integers: ties are common, and a sum that misses one element is plainly wrong.
    host, device = map(arrange, both(values("uint8", shape).astype("float32") + 1))
    assert isinstance(device, cl.Array)
    assert_agrees(getattr(xp, name)(device, axis=axis), getattr(np, name)(host, axis=axis))


@thorough
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float32") for name in EXACT + ROUNDED]
    + [(name, "complex64") for name in ("max", "nanmin", "argmin", "prod", "nanmean")],
)
def test_special_values(name, dtype):
    host = values(dtype, (40, 5), special=True)
    if name in ROUNDED:
        # Which of infinity and NaN comes of an overflow depends on the order.
        is_tame = (abs(host) < 1e30) & (abs(host) > 1e-30)
        is_real_infinity = np.isinf(host) & (dtype == "float32")
        host = np.where(is_tame | is_real_infinity, host, np.nan).astype(dtype)
    host[0], host[1], host[2] = np.nan, 0, -np.inf if dtype == "float32" else 1
    check(name, both(host), axis=1)


@pytest.mark.parametrize(
    "dtype", dtype_cases(["bool", "complex64"], ["bool", "int8", "uint64", "float64", "complex64"])
)
def test_sums_of_other_dtypes(dtype):
    require(dtype)
    check("sum", both(values(dtype, 2500, special=np.dtype(dtype).kind in "iu")))


@thorough
@pytest.mark.parametrize(
    ("name", "dtype", "axis"),
    [
        ("max", "int8", 0),
        ("max", "float64", 1),
        ("min", "uint64", 1),
        ("min", "bool", 0),
        ("nanmin", "float32", 0),
        ("argmax", "bool", 1),
        ("argmax", "float64", 0),
        ("argmin", "int64", 1),
        ("argmax", "float16", 1),
        ("all", "float64", 0),
        ("any", "complex64", 1),
        ("count_nonzero", "int16", 0),
        ("prod", "int8", 1),
        ("sum", "complex128", 0),
        ("mean", "int32", 0),
        ("mean", "float16", 1),
        ("var", "float32", 0),
        ("std", "uint8", 1),
        ("nanmean", "float64", 0),
    ],
)
def test_packs_of_other_dtypes(name, dtype, axis):
    require(dtype)
    check(name, both(values(dtype, (48, 80), special=name in EXACT)), axis=axis)


def test_the_first_of_equal_extremes_wins():
    host = np.full(9001, -np.inf, "float32")
    assert int(xp.argmin(cl.asarray(-host))) == 0
    host[[8999, 4500, 77]] = np.nan
    assert int(xp.argmin(cl.asarray(host))) == 77


@thorough
def test_dtype_converts_each_element_first():
    check("sum", both(np.array([100, 100, 100], "int8")), dtype="int8")
    check("sum", both(np.array([0.9, 1.9, -0.9], "float32")), dtype="int32")
    check("prod", both(np.array([2, 0, 3], "int32")), dtype=bool)
    check("mean", both(np.array([1, 2], "int8")), dtype="float32")


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_long_sums_are_as_accurate_as_pairwise_ones(axis, small):
    length = 4000 if small else 1 << 20
    host = np.full((16, length) if axis else (length, 16), 0.1, "float32")
    host[::2] += np.random.default_rng(0).random(host[::2].shape, "float32")
    device, truth = cl.asarray(host), host.sum(axis, "float64")
    first = xp.sum(device, axis).get()
    assert np.all(abs(first - truth) <= np.spacing(first))
    assert xp.sum(device, axis).get().tobytes() == first.tobytes()


def test_variance_survives_a_large_mean():
    host = (1e6 + values("int8", 500) / 4).astype("float32")
    device = cl.asarray(host)
    for options in ({}, {"ddof": 1}, {"correction": 2.5}):
        expected = np.var(host.astype("float64"), **options)
        assert float(xp.var(device, **options)) == pytest.approx(expected, rel=1e-4)
    check("var", both(host[:2]), ddof=3)
    with pytest.raises(cl.InvalidValue, match="pass one of them"):
        xp.std(device, ddof=1, correction=1)


@pytest.mark.parametrize(
    "name",
    ["sum", "mean", *(pytest.param(n, marks=thorough) for n in ("prod", "var", "all", "any"))],
)
def test_no_elements(name):
    for axis in (None, 0, 1):
        check(name, both(np.zeros((0, 3), "float32")), axis=axis)


@pytest.mark.parametrize("name", ["max", "nanmin", "argmax", "ptp"])
def test_no_elements_have_no_extreme(name):
    empty = xp.zeros((0, 3), dtype="float32")
    with pytest.raises(ValueError, match=r"shape \(0, 3\) has no elements along axes \(0,\)"):
        getattr(xp, name)(empty, axis=0)
    assert getattr(xp, name)(empty, axis=1).shape == (0,)


@thorough
@pytest.mark.parametrize("name", ["sum", "prod", "max", "nanmin"])
def test_initial(name):
    for shape in ((3, 4), (0, 4)):
        check(name, both(values("float32", shape)), axis=0, initial=2)


def test_out_may_overlap_the_elements():
    host, device = both(values("int8", (4, 4)).astype("float32"))
    row = device[1]
    assert device.sum(axis=1, out=row) is row
    host[1] = host.sum(axis=1)
    assert_agrees(device, host)


@thorough
def test_average():
    host, device = both(values("int16", (3, 4, 5)))
    for axis, shape in ((None, (3, 4, 5)), (-1, 5), ((2, 0), (5, 3))):
        weights = values("uint8", shape) + 1
        expected = np.average(host, axis, weights, returned=True)
        for got, each in zip(xp.average(device, axis, weights, True), expected, strict=True):
            assert_agrees(got, each, ulps=4)
    assert_agrees(xp.average(device, 1, returned=True)[1], np.full((3, 5), 4.0))
    with pytest.raises(ZeroDivisionError):
        xp.average(device, 0, [1, -1, 0])
    with pytest.raises(ValueError, match=r"'weights' has shape \(2,\)"):
        xp.average(device, 0, [1, 2])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.sum(x, axis=2), np.exceptions.AxisError, "axis 2 is out of bounds"),
        (lambda x: xp.sum(x, axis=(0, -2)), ValueError, "twice"),
        (lambda x: xp.sum(x, axis=1.0), TypeError, "'axis' must be"),
        (lambda x: xp.argmax(x, axis=(0,)), TypeError, "one integer"),
        (lambda x: xp.var(x, ddof="1"), TypeError, "'ddof' must be"),
        (lambda x: xp.sum(x, 0, out=x), ValueError, r"'out' has shape \(2, 3\)"),
        (lambda x: xp.sum(np.ones(2, "complex64"), dtype="float32"), TypeError, "imaginary"),
        (lambda x: xp.sum(np.zeros(2, "i4,i4")), TypeError, "structs"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(cl.asarray(np.ones((2, 3), "float32")))


def test_a_users_reduction():
    farthest = xp.reduction(
        "T x, T y, T scale",
        "T",
        "scale * lifted(x - y) // a comment",
        combine="fmax(a,\n b)",
        neutral="-INFINITY",
        preamble="#define width 2\nT lifted(T LANES) { return width * fabs(LANES); }",
    )
    (x, a), (y, b) = both(values("float32", (6, 5))), both(values("float32", 5, seed=1))
    assert_agrees(farthest(a, b, 4), (8 * abs(x - y)).max())
    out = xp.empty((6, 1), dtype="float32")
    assert farthest(a, y=b, scale=4, axis=1, keepdims=True, out=out) is out
    assert_agrees(out, (8 * abs(x - y)).max(1, keepdims=True))
    assert float(farthest(a[:0, 0], 1, 1)) == -np.inf


def test_a_users_reduction_sees_positions_in_c_order():
    weighted = xp.reduction("int x", "long", "x * index", combine="a + b", neutral="0")
    host, device = (each.T[::-1] for each in both(values("int32", (64, 40))))
    expected = host * np.arange(host.size).reshape(host.shape)
    assert_agrees(weighted(device, axis=0), expected.sum(0))


@pytest.mark.parametrize("role", ["combine", pytest.param("neutral", marks=thorough)])
def test_a_typo_is_pointed_at(role):
    texts = {"combine": "max(a, b)", "neutral": "0", role: "1 + mistake"}
    with pytest.raises(cl.BuildError, match=rf"(?s){role}.*mistake"):
        xp.reduction("T x", "T", "x", **texts)(cl.asarray([1, 2]))


@pytest.mark.gpu_only
def test_more_elements_than_32_bits_count():
    length = 2**32 + 6
    flags = xp.zeros(length, dtype="uint8")
    flags[length - 3 :] = 7
    assert (int(flags.sum()), int(flags.argmax())) == (21, length - 3)
    assert flags.reshape(-1, 2).sum(axis=0).get().tolist() == [7, 14]
    assert flags.reshape(-1, 2).max(axis=1)[-3:].get().tolist() == [0, 7, 7]
