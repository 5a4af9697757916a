"""Users' own elementwise operations, and what becomes of their text."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, values

import pyocl as cl
import pyocl.array as xp

leaky = xp.elementwise("T x, T slope", "T", "x > 0 ? x : slope * x")
HOST = values("float32", (5, 7))


@pytest.mark.parametrize(
    "dtype", dtype_cases(["float32"], ["int8", "float16", "float32", "float64"])
)
def test_t_is_the_common_dtype_and_inputs_broadcast(dtype):
    require(dtype)
    host, row = values(dtype, (5, 7)), values(dtype, (7,), seed=1)
    x = cl.asarray(host)
    assert_agrees(leaky(x, 3), np.where(host > 0, host, 3 * host))
    assert_agrees(leaky(slope=row, x=x), np.where(host > 0, host, row * host))
    assert_agrees(leaky(x[:0], 3), host[:0])


def test_index_counts_in_c_order_whatever_the_output():
    ramp = xp.elementwise("int step", "int", "step * index")
    out = cl.asarray(np.zeros((4, 6), "int32")).T[::-1]
    assert ramp(3, out=out) is out
    assert_agrees(out, 3 * np.arange(24, dtype="int32").reshape(6, 4))


@pytest.mark.thorough
def test_values_are_converted_to_the_declared_result():
    x = cl.asarray(HOST)
    assert_agrees(xp.elementwise("T x", "bool", "x / 100")(x), HOST != 0)
    assert_agrees(xp.elementwise("T x", "complex64", "x")(x), HOST.astype("complex64"))
    turn = xp.elementwise("T x, float2 z", "float2", "x * (float2)(-z.y, z.x)")
    assert_agrees(turn(x, 1 + 2j), HOST * (-2 + 1j))


def test_comments_macros_and_our_own_names_stay_the_users():
    preamble = """
        #define LANES 2  // not ours
        #define count_ 1
        typedef struct { T value; } Share;
        T share_of(T BODY, T in0) { const Share TILE = {BODY - in0}; return TILE.value; }
        T elementwise(T x) { return x * count_; } /* unbalanced ) in a comment */
    """
    expression = """share_of(LANES * RANK, // a comment, with a comma\r
        #if LANES > 1
            elementwise(target0)
        #endif
        ) // and no newline after this one"""
    function = xp.elementwise("T RANK, T target0", "T", expression, preamble=preamble)
    x = cl.asarray(HOST)
    assert_agrees(function(x, 1), 2 * HOST - 1)
    assert_agrees(function(x.T, 1), 2 * HOST.T - 1)


def test_a_typo_is_shown_in_the_users_text():
    with pytest.raises(cl.BuildError, match=r"expression:2:3: .*slop.*\n.*\+ slop\n.*\^"):
        xp.elementwise("T x, T slope", "T", "x\n+ slop")(cl.asarray(HOST), 1)
    with pytest.raises(cl.BuildError, match=r"preamble:1:\d+: .*oops"):
        xp.elementwise("T x", "T", "f(x)", preamble="T f(T x) { return oops; }")(cl.asarray(HOST))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("T x", "T", "x); } void f() { (0"), cl.BuildError, r"stray '\)'"),
        (("T x", "T", "sin(x"), cl.BuildError, r"lacks a closing '\)'"),
        (("T x", "T", "x /* note"), cl.BuildError, "never ends"),
        (("T x", "T", "// x"), cl.InvalidValue, "is empty"),
        (("T x", "T", None), cl.ArgumentError, "must be a str"),
        (("float *x", "float", "x[0]"), cl.InvalidValue, "never a pointer"),
        (("x", "T", "x"), cl.InvalidValue, "not a type and a name"),
        (("real x", "T", "x"), cl.InvalidValue, "'real' in 'inputs' is not a type"),
        (("T x, T x", "T", "x"), cl.InvalidValue, "'x' in 'inputs' is taken"),
        (("T half", "T", "half"), cl.InvalidValue, "'half' in 'inputs' is taken"),
        (("float x", "T", "x"), cl.InvalidValue, "no input is"),
    ],
)
def test_bad_definitions_are_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        xp.elementwise(*arguments)


def test_bad_calls_name_the_culprit():
    x, shift = cl.asarray(HOST), xp.elementwise("uchar n", "uchar", "n >> 1")
    for call, error, message in [
        (lambda: leaky(x), cl.ArgumentError, "slope"),
        (lambda: leaky(x, x.T), cl.InvalidValue, r"'x' \(5, 7\), 'slope' \(7, 5\)"),
        (lambda: leaky(x, 1, out=x[0]), cl.InvalidValue, "'out' has shape"),
        (lambda: shift(x), cl.ArgumentError, "'n' is declared as uint8, but is float32"),
        (lambda: shift(0.5), cl.ArgumentError, "but is a float"),
        (lambda: shift(256), OverflowError, "'n' is 256"),
    ]:
        with pytest.raises(error, match=message):
            call()
