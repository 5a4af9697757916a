"""Calling elementwise functions: promotion, broadcasting, out=, operators, ufuncs and casts."""

import inspect
import itertools
import operator
import pickle

import numpy as np
import pytest
from agreement import DTYPES, assert_agrees, has_fp64, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
thorough = pytest.mark.thorough
SPECIAL = np.array([0.0, -0.0, 0.5, 1.5, 2.5, -2.675, 1234.567, np.inf, -np.inf, np.nan], "float32")


def agrees(function, *operands, ulps=0):
    """``function(library, *operands)`` gives the same here as in NumPy."""
    ours = [cl.asarray(x) if isinstance(x, np.ndarray) else x for x in operands]
    assert_agrees(function(xp, *ours), function(np, *operands), ulps=ulps)


@settings(max_examples=25)
@given(st.data(), shapes(max_dims=2, max_side=5))
def test_operands_of_any_layout_broadcast(data, shape):
    other = tuple(data.draw(st.sampled_from([1, n])) for n in shape[data.draw(st.integers(0, 1)) :])
    (a, x), (b, y) = (data.draw(twins("float32", each, special=True)) for each in (shape, other))
    assert_agrees(x - y, a - b)


def test_a_repeated_operator_notices_what_changed():
    host = np.arange(24, dtype="int32") ** 2
    x, keys = cl.asarray(host), np.s_[:12, 12:, ::2, 11::-1]
    for first, second in itertools.product(keys, repeat=2):
        for _ in range(2):
            assert_agrees(x[:12] - x[:12], host[:12] - host[:12])
        assert_agrees(x[first] - x[second], host[first] - host[second])
    for shape in ((3, 4), (24,), (0,)):
        a = x[: np.prod(shape)].reshape(shape)
        assert_agrees(a - (a + a), -a.get())


def test_an_array_and_its_transpose_are_paired_by_index():
    agrees(lambda _, s: s - s.T, values("float32", (4, 4)))


def test_overlapping_output_acts_as_if_inputs_were_read_first():
    host = values("float32", 3000)
    v = cl.asarray(host)
    for each in (host, v):
        each[1:] -= each[:-1]
        each -= each[::-1]
    assert_agrees(v, host)


def test_host_data_on_either_side_computes_on_the_device():
    host = values("float32", 8)
    x = cl.asarray(host)
    for got in (x - host[::-1], host - x[::-1].copy(), np.subtract(x, host[::-1])):
        assert_agrees(got, host - host[::-1])
    assert_agrees(np.float32(2) - x, 2 - host)
    assert_agrees(2 - x, 2 - host)


def test_empty_arrays_keep_their_shape():
    x = xp.empty((0, 3), "float32")
    assert (
        (x - x).shape == xp.subtract(x, x, out=x).shape == (x - xp.empty(3, "f4")).shape == (0, 3)
    )


def test_promotion_is_numpys_for_every_pair():
    kinds = [
        np.empty(0, name)
        for name in [*DTYPES, "e"]
        if has_fp64() or np.dtype(name).char not in "dD"
    ]
    numbers = [True, 2, 2.5, 2j, np.int16(2), np.float32(2), np.array(2, "uint8")]
    for a, b in itertools.product(kinds, [*kinds, *numbers]):
        x, y = cl.asarray(a), cl.asarray(b) if np.ndim(b) else b
        for name in ("add", "divide", "less", "pow" if np.ndim(b) == 0 else "maximum"):
            assert_agrees(getattr(xp, name)(x, y), getattr(np, name)(a, b))
        assert_agrees(xp.where(xp.empty(0, bool), y, x), np.where(np.empty(0, bool), b, a))
        assert xp.result_type(x, y) == np.result_type(a, b)


def test_masks_invert_and_integers_have_roots_and_squares():
    agrees(lambda _, x: ~x, np.array([True, False]))
    agrees(lambda lib, x: lib.sqrt(x), np.arange(5, dtype="int16"), ulps=3)
    agrees(lambda _, x: x**2, np.array([-3, 50000], "int32"))


def test_float16_is_computed_and_converted():
    host = np.append(values("float16", 70), np.float16([65504, 6e-8, np.nan]))
    agrees(lambda _, x: x * 1.1, host)
    agrees(lambda _, x: x.astype("float16"), np.float32([1e5, 65519, 1 + 2**-11, 3e-8, np.nan]))


def test_bad_operands_are_refused_by_name():
    x, whole, mask = xp.zeros(3, "float32"), xp.zeros(3, "uint8"), xp.zeros(3, bool)
    assert not (x + x).any()  # from now on, these dtypes take the short way
    with pytest.raises(InvalidValue, match=r"add: shapes \(3,\) and \(4,\) do not broadcast"):
        x + xp.zeros(4, "float32")
    with pytest.raises(ArgumentError, match="does not fit in an array of uint8"):
        whole += 0.5
    with pytest.raises(InvalidValue, match=r"'out' has shape \(3,\), but the result \(2, 3\)"):
        x += xp.zeros((2, 3), "float32")
    for number in (256, -1, 10**400):
        with pytest.raises(OverflowError, match="out of range for uint8"):
            whole + number
    with pytest.raises(ArgumentError, match=r"subtract is not defined for bool and bool; use ~"):
        mask - mask
    with pytest.raises(ArgumentError, match="bitwise_and is not defined for float32 and a Python"):
        x & 1
    with pytest.raises(InvalidValue, match="read-only"):
        xp.add(x, x, out=xp.broadcast_to(x[:1], (3,)))
    with pytest.raises(ArgumentError, match=r"must be a device array.*get\(out=host"):
        xp.add(x, x, out=np.zeros(3, "float32"))
    with pytest.raises(ArgumentError, match="belongs to"):
        x + xp.zeros(3, "float32", queue=cl.Queue(x.queue.context, x.queue.device))
    for junk in (None, "1", object()):
        with pytest.raises(TypeError):
            x + junk
    for junk in ("1", object()):
        with pytest.raises(TypeError):
            operator.eq(x, junk)
    records = xp.zeros(3, [("a", "i4")])
    for function in (xp.add, xp.equal, xp.logical_and, xp.isclose, xp.clip):
        with pytest.raises(ArgumentError, match="not defined for"):
            function(records, records)


def test_negative_powers_of_integers_raise():
    x = cl.asarray(np.int32([2, -1]))
    assert (x ** abs(x)).tolist() == [4, -1]
    for exponent in (-1, np.int8(-2), [1, -1], x):
        with pytest.raises(InvalidValue, match="negative integer powers"):
            x**exponent
    with pytest.raises(InvalidValue, match="negative integer powers"):
        2**x


@pytest.mark.parametrize("decimals", [-1, -3, -25])
def test_rounding_an_integer_keeps_its_leading_digits(decimals):
    host = np.int32([123456789, -123456785, 15, 25, -35, 2500, 3500, 0, -4, 2000000501])
    assert_agrees(xp.round(cl.asarray(host), decimals), np.round(host, decimals))


def test_operators_defer_to_other_types():
    class Other:
        def __radd__(self, _):
            return "reflected"

    assert xp.zeros(3, "float32") + Other() == "reflected"


def test_ufuncs_without_a_device_version_raise():
    with pytest.raises(ArgumentError, match="no device version"):
        np.isnat(xp.zeros(3, "float32"))


def test_functions_have_signatures_and_pickle():
    assert list(inspect.signature(xp.add).parameters)[:5] == ["x1", "x2", "out", "dtype", "where"]
    assert pickle.loads(pickle.dumps(xp.arcsin)) is xp.asin


def test_questions_about_dtypes():
    x = xp.zeros(1, "complex64")
    assert (xp.finfo(x).eps, xp.finfo(x).dtype) == (2**-23, xp.float32)
    assert type(xp.finfo(xp.float32).max) is float
    assert xp.iinfo(xp.int8).min == -128
    assert xp.can_cast(x, xp.complex128)
    assert not xp.can_cast(xp.int32, xp.float32)
    assert xp.isdtype(x.dtype, ("integral", "complex floating"))
    assert xp.astype(x, xp.complex64, copy=False) is x


def test_a_double_that_is_asked_for_needs_fp64():
    if has_fp64():
        pytest.skip("the device has fp64")
    x = xp.zeros(0, "int32")
    assert (x / x).dtype == xp.float32
    with pytest.raises(UnsupportedError):
        xp.divide(x, x, dtype="float64")


@thorough
@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and",
        "or",
        "xor",
        "lshift",
        "rshift",
    ],
)
def test_operators_forward_reflected_and_in_place(name):
    host = np.arange(1, 6, dtype="float32" if name == "truediv" else "int32")
    forward, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    agrees(lambda _, x: forward(3, x), host)
    agrees(lambda _, x: forward(x, 3), host)
    x = cl.asarray(host)
    assert in_place(x, 3) is x
    assert_agrees(x, forward(host, 3))


@thorough
def test_integers_compare_exactly():
    signed, unsigned = (
        np.int64([-1, 2**63 - 1, 5, 2**53 + 1]),
        np.uint64([2**64 - 1, 2**63, 5, 2**53]),
    )
    for compare in (operator.lt, operator.eq, operator.ge):
        agrees(lambda _, a, b, f=compare: f(a, b), signed, unsigned)
        agrees(lambda _, a, b, f=compare: f(b, a), signed, unsigned)
        for number in (-1, 2**64 - 1, 2**64, -(10**400)):
            agrees(lambda _, a, b, f=compare: f(a, b), unsigned, number)


@thorough
@pytest.mark.parametrize("exponent", [2, 0.5, -1, 1, np.float32(2)])
def test_common_powers_are_exact(exponent):
    agrees(lambda _, x: x**exponent, np.append(values("float32", 200), SPECIAL))


@thorough
@pytest.mark.parametrize(
    "call",
    [
        lambda lib, x: lib.where(x, x, -1.5),
        lambda lib, x: lib.where(x > 1, 1, 0),
        lambda lib, x: lib.clip(x, -1, 2),
        lambda lib, x: lib.clip(x, 2, 1),
        lambda lib, x: lib.clip(x, np.nan, 1),
        lambda lib, x: lib.clip(x, None, x[::-1]),
        lambda lib, x: lib.clip(x[:7].astype("int8"), -1000, 1),
        lambda lib, x: lib.clip(x[:7].astype("int8"), 1, 2),
        lambda lib, x: lib.round(x),
        lambda lib, x: lib.round(x, 2),
        lambda lib, x: lib.round(x, -1),
        lambda lib, x: lib.round(x.astype("float16"), 1),
        lambda lib, x: lib.round(x.astype("complex64"), 1),
        lambda lib, x: lib.round(x[:7].astype("int32"), -1),
        lambda lib, x: lib.nan_to_num(x, neginf=-2),
        lambda lib, x: lib.isclose(x, x * 1.01, rtol=0.001, atol=0.02, equal_nan=True),
        lambda lib, x: lib.isclose(x.astype("complex64"), 0.5),
        lambda lib, x: lib.angle(x),
        lambda lib, x: x.astype("complex64") + 1j,
        lambda lib, x: lib.copysign(2, x),
        lambda lib, x: lib.maximum(1, x),
        lambda lib, x: divmod(x, 2)[1],
        lambda lib, x: lib.add(x, x, dtype="float64"),
        lambda lib, x: lib.add(x, 1, out=lib.empty((2, *x.shape), "float16")),
        lambda lib, x: lib.add(2, 0.5),
        lambda lib, x: np.multiply.outer(x[:3], x[:5]),
        lambda lib, x: np.add.reduce(x[:5]),
        lambda lib, x: np.maximum.reduce(x[:5], keepdims=True),
        lambda lib, x: np.add.accumulate(x[:5]),
    ],
)
def test_expressions_agree(call):
    agrees(call, np.tile(SPECIAL, 7))


@thorough
def test_whole_arrays_compare():
    x = cl.asarray(SPECIAL)
    assert xp.array_equal(x, SPECIAL, equal_nan=True)
    assert not xp.array_equal(x, x)
    assert not xp.array_equal(x[:1], x[:2])
    assert xp.allclose(x[:7], SPECIAL[:7] * (1 + 1e-6))
    assert not xp.allclose(x, x)


@thorough
@pytest.mark.parametrize(
    ("source", "target", "numbers"),
    [
        ("float32", "uint8", [-1.5, 255.9, 256, 1000, -300]),
        ("float32", "int16", [-1.5, 40000, -40000]),
        ("float64", "uint32", [-1, 2**32 - 1, 2**32 + 5]),
        ("float64", "uint64", [-1, 2**63 + 2048, 0.9]),
        ("float64", "float16", [1 + 2**-11 + 2**-40, 65520, 2**-25, 2**-25 + 2**-60]),
        ("float16", "int32", [-2.5, 65504]),
        ("int64", "float16", [2049, 2051, 2**40]),
        ("int64", "float32", [2**60 + 2**36 + 1, -(2**63)]),
        ("uint64", "int8", [2**64 - 1, 200]),
        ("complex64", "bool", [0, 1j, np.nan]),
        ("float32", "bool", [-0.0, 0.1, np.nan]),
        ("bool", "complex128", [True, False]),
    ],
)
def test_casts_agree(source, target, numbers):
    require(source, target)
    host = np.array(numbers, source)
    # NumPy's vector loops and its scalar ones differ out of range; the scalar ones wrap around.
    expected = np.tile([each.astype(target) for each in host], 40)
    assert_agrees(xp.astype(cl.asarray(np.tile(host, 40)), target), expected)
