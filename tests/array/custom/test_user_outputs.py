"""Users' operations with several outputs, and with inputs that they index themselves."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp

HOST = np.arange(35, dtype="float32").reshape(5, 7) % 11 - 4
both = xp.elementwise("T x, T y", "T total, T gap", "total = x + y; gap = x - y")
backwards = xp.elementwise("raw T x", "T", "x[x_size - 1 - index]")
lookup = xp.elementwise("raw float table, int at", "float", "at < table_size ? table[at] : -1")


def test_outputs_have_their_own_types_and_start_as_zero():
    code = (
        "const T twice = 2 * x; if (x > 0) at = index; sign = x; z = (float2)(x, twice); h = x / 3"
    )
    parts = xp.elementwise("T x", "int at, bool sign, complex64 z, float16 h", code)
    at, sign, z, third = parts(cl.asarray(HOST).T)
    assert_agrees(at, np.where(HOST.T > 0, np.arange(35, dtype="int32").reshape(7, 5), 0))
    assert_agrees(sign, HOST.T != 0)
    assert_agrees(z, HOST.T * (1 + 2j))
    assert_agrees(third, (HOST.T / 3).astype("float16"))


def test_one_named_output_is_returned_alone():
    steps = xp.elementwise("uint n", "unsigned int bits", "for (; n; n /= 2) bits++;")
    assert steps(xp.asarray([0, 1, 9], "uint32")).get().tolist() == [0, 1, 4]


def test_all_inputs_are_read_before_any_output_is_stored():
    x, y = cl.asarray(HOST), cl.asarray(HOST[::-1].copy())
    total, gap = both(x, y, out=(y, x))
    assert total is y
    assert gap is x
    assert_agrees(y, HOST + HOST[::-1])
    assert_agrees(x, HOST - HOST[::-1])
    flat = cl.asarray(HOST.ravel())
    total, _ = both(flat[:-1], 1, out=(None, flat[1:]))
    assert_agrees(total, HOST.ravel()[:-1] + 1)
    assert_agrees(flat[1:], HOST.ravel()[:-1] - 1)


def test_outputs_that_overlap_are_stored_in_order():
    out = xp.zeros(4, "float32")
    both(xp.ones(3, "float32"), 2, out=(out[:3], out[1:]))
    assert out.get().tolist() == [3, -1, -1, -1]


def test_a_raw_input_is_indexed_in_c_order_and_not_broadcast():
    at = xp.asarray([[1, 34], [35, 5]], "int32")
    for host, table in [(HOST, cl.asarray(HOST)), (HOST.T, cl.asarray(HOST.astype("int16")).T)]:
        assert_agrees(lookup(table, at), np.append(host, np.float32(-1))[at.get()])
    assert lookup(cl.asarray(HOST)[1], at).get().tolist() == [[HOST[1, 1], -1], [-1, HOST[1, 5]]]
    assert lookup(xp.empty(0, "float32"), at).get().tolist() == [[-1, -1], [-1, -1]]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bool"])
def test_a_raw_input_may_be_the_output(dtype):
    x = cl.asarray(HOST.astype(dtype))
    assert backwards(x, out=x) is x
    assert_agrees(x, HOST[::-1, ::-1].astype(dtype))


def test_reductions_and_scans_take_raw_inputs():
    arguments = ("raw T x", "T", "fabs(x[index + 1] - x[index])")
    x, steps = cl.asarray(HOST), abs(np.diff(HOST.ravel()))
    variation = xp.reduction(*arguments, combine="a + b", neutral="0")
    assert_agrees(variation(x, shape=(2, 17), axis=1), steps.reshape(2, 17).sum(1))
    running = xp.scan(*arguments, combine="a + b", neutral="0")
    assert_agrees(running(x, shape=34, out=x.reshape(-1)[1:]), steps.cumsum())


def test_an_input_may_be_called_shape():
    assert int(xp.elementwise("int shape", "int", "shape + 1")(shape=2)) == 3


def test_a_preamble_may_include_the_headers():
    preamble = """#include <pyocl/random.h>
        #include <pyocl/complex.h>
        pyocl_random_bits bits(long n) { return pyocl_philox(7, n, 0); }"""
    code = "pyocl_cabs(pyocl_cis(pyocl_normal_float4(bits(index)).x)) * r"
    ones = xp.elementwise("float r", "float", code, preamble=preamble)(2, shape=5)
    np.testing.assert_allclose(ones.get(), [2] * 5, 1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("T x", "T y, T z", "y = x"), "never sets the output 'z'"),
        (("T x", "T y, T", "y = x"), "'T' in 'result' is not a type and a name"),
        (("T x", "T x", "x = 1"), "'x' in 'result' is taken"),
        (("T x", "raw T y", "y[0] = x"), "'y' cannot be raw"),
        (("raw T x, int x_size", "T", "x[0]"), "'x_size' is a raw input's size"),
        (("T *x", "T", "x[0]"), "raw T x"),
    ],
)
def test_bad_declarations_are_refused_at_once(arguments, message):
    with pytest.raises(cl.InvalidValue, match=message):
        xp.elementwise(*arguments)


def test_bad_calls_name_the_culprit():
    x = cl.asarray(HOST)
    for call, error, message in [
        (lambda: both(x, x, out=x), cl.InvalidValue, "2 results, but 'out' has 1"),
        (lambda: both(x, x, out=(x, x)), cl.InvalidValue, "same array twice"),
        (lambda: both(x, x, out=(x, x[0])), cl.InvalidValue, "'out' has shape"),
        (lambda: both(x, x, shape=7), cl.InvalidValue, r"to shape=\(7,\)"),
        (lambda: backwards(x, shape=7, out=x), cl.InvalidValue, "'out' has shape"),
        (lambda: backwards(x), cl.ArgumentError, "pass shape="),
        (lambda: backwards(1.0, shape=1), cl.ArgumentError, "'x' is raw"),
        (lambda: xp.elementwise("T x", "T y", "T y = x;")(x), cl.BuildError, "expression:1"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_agrees(x, HOST)
