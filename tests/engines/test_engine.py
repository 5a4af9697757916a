"""The elementwise engine's walks: every layout gives each element its own operands."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
from pyocl._engines.base.expression import INDEX, Expression, element, formula, pointer, scalar
from pyocl._engines.elementwise import geometry
from pyocl._engines.elementwise.kernel import ElementwiseKernel, evaluated
from pyocl._runtime.stream import stream_for

INT = np.dtype("int32")
MIXED = formula(
    "total + factor * x - y + 1000 * index",
    INT,
    x=element(0, INT),
    total=element(1, INT),
    factor=scalar(2, INT),
    y=element(3, np.dtype("int8")),
    index=INDEX,
)
MIX = ElementwiseKernel({1: MIXED})


def check_mix(total, x, y):
    """Each argument is a pair of a host array and a device array."""
    shape = total[0].shape
    expected = total[0] + 3 * x[0] - y[0] + 1000 * np.arange(total[0].size).reshape(shape)
    MIX(x[1]._view.broadcast(shape), total[1]._view, 3, y[1]._view.broadcast(shape))
    assert_agrees(total[1], expected.astype(INT))


def pair(dtype, shape, pick=lambda whole: whole):
    host = values(dtype, shape, seed=len(shape))
    return pick(host), pick(cl.asarray(host))


@pytest.fixture
def tune(monkeypatch):
    def set_constant(name, value):
        monkeypatch.setattr(geometry, name, value)
        stream_for(None).plans.clear()

    yield set_constant
    stream_for(None).plans.clear()


@settings(max_examples=25)
@given(st.data(), shapes(max_dims=4, max_side=5))
def test_any_layout(data, shape):
    repeated = tuple(data.draw(st.sampled_from([1, n])) for n in shape)
    operands = [("int32", shape), ("int32", shape), ("int8", repeated)]
    check_mix(*(data.draw(twins(*each)) for each in operands))


LAYOUTS = {
    "turned": lambda n: (
        pair("i4", (2, n, 37)),
        pair("i4", (37, n, 2), lambda a: a[:, :, 0].T),
        pair("i1", (37, n), lambda a: a[::-1].T),
    ),
    "stencil": lambda n: (
        pair("i4", (n, 41), lambda a: a[1:-1, 1:-1]),
        pair("i4", (n, 41), lambda a: a[2:, :-2]),
        pair("i1", (n - 2, 1)),
    ),
    "aligned rows": lambda n: (pair("i4", (n, 24)), pair("i4", (n, 1)), pair("i1", (24,))),
    "shifted": lambda n: (
        pair("i4", (20 * n + 3,)),
        pair("i4", (20 * n + 4,), lambda a: a[1:]),
        pair("i1", (20 * n + 3,), lambda a: a[::-1]),
    ),
    "tall": lambda n: (pair("i4", (9 * n, 3)), pair("i4", (3,)), pair("i1", (9 * n, 1))),
    "wide": lambda n: (
        pair("i4", (3, 9 * n)),
        pair("i4", (9 * n, 3), lambda a: a.T),
        pair("i1", ()),
    ),
    "reversed": lambda n: (
        pair("i4", (20 * n,), lambda a: a[::-1]),
        pair("i4", (40 * n,), lambda a: a[::2]),
        pair("i1", (20 * n + 1,), lambda a: a[1:]),
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_walks_for_large_arrays(name, tune, small):
    tune("SPECIALISED_FROM", 0)
    check_mix(*LAYOUTS[name](35 if small else 2051))


@pytest.mark.parametrize("name", ["turned", "shifted"])
def test_what_is_too_large_for_one_launch_is_split(name, tune):
    tune("SPECIALISED_FROM", 0)
    tune("LAUNCH_LIMIT", 500)
    check_mix(*LAYOUTS[name](35))


@pytest.mark.parametrize("count", [1, 17, 4097, 40_001])
@pytest.mark.parametrize("start", [0, 1])
def test_contiguous_arrays_of_any_length(count, start, small):
    count = count % 10_000 if small else count
    check_mix(*(pair(each, (start + count,), lambda a: a[start:]) for each in ("i4", "i4", "i1")))


@pytest.mark.parametrize("pick", [lambda a: a.T, lambda a: a[::-1], lambda a: a[0], lambda a: a])
def test_an_input_may_overlap_the_output(pick):
    total = pair("i4", (20, 20))
    check_mix(total, tuple(map(pick, total)), pair("i1", ()))


@pytest.mark.parametrize("dtype", dtype_cases(["uint8"], ["uint8", "int16", "float16"]))
def test_narrow_elements(dtype, tune, small):
    tune("SPECIALISED_FROM", 0)
    host, device = pair(dtype, (72, 72) if small else (520, 520))
    for function in (lambda s: s + s[1], lambda s: s - s.T, lambda s: s[1:, :-8] + s[:-1, 3:-5]):
        assert_agrees(function(device), function(host))


def test_the_parts_of_complex_numbers_may_be_each_others_inputs():
    host = values("complex64", (9, 9))
    z = cl.asarray(host)
    for each in (host, z):
        each.real[...] = each.imag.T
        each.imag[1:] = each.real[:-1]
    assert_agrees(z, host)


@pytest.mark.gpu_only
def test_more_than_four_billion_elements():
    byte = np.dtype("uint8")
    number = ElementwiseKernel({0: formula("x + i % 251", byte, x=element(1, byte), i=INDEX)})
    rows, columns = 65_600, 65_601
    whole, row = cl.array.empty((rows, columns), dtype=byte), values(byte, (columns,))
    number(whole[::-1]._view, cl.asarray(row)._view.broadcast((rows, columns)))
    for at in (0, 32_800, rows - 1):
        expected = row + (at * columns + np.arange(columns)) % 251
        assert_agrees(whole[rows - 1 - at], expected.astype(byte))


def test_several_short_axes_inside_a_long_one(tune):
    tune("SPECIALISED_FROM", 1)
    check_mix(pair("i4", (300, 2, 3)), pair("i4", (300, 1, 3)), pair("i1", (2, 3)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64"])
def test_transposed_copies(small, dtype):
    for shape in [(2, 19, 21)] if small else [(1, 272, 527), (3, 1500, 19), (2, 259, 256)]:
        host = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
        for key in (np.s_[:], np.s_[::-1, ::-1, 3:]):
            turned = host[key].mT
            expected = np.ones(np.add(turned.shape, (0, 2, 2)), dtype)
            frame = cl.asarray(expected)
            frame[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1] = cl.asarray(host)[key].mT, turned
            assert_agrees(frame, expected)


def test_a_result_that_bypasses_the_cache(tune):
    tune("CPU_UNCACHED_BYTES", 1)
    host, x = pair("i4", (1003,))
    twice = formula("x + x", INT, is_vector=True, x=element(0, INT))
    result = evaluated(Expression.of(x._view)._replace(node=twice))
    assert_agrees(cl.Array._of(result), host + host)


@pytest.mark.parametrize("step", [1, -2])
def test_outputs_share_a_node_and_may_be_skipped(step):
    flag = pointer(2, INT)
    x, y, factor = element(0, INT), element(1, INT), formula("flag[1]", INT, flag=flag)
    shared = formula("x + y * factor", INT, is_vector=True, x=x, y=y, factor=factor)
    kernel = ElementwiseKernel(
        {0: formula("-s", INT, is_vector=True, s=shared), 1: shared},
        skip_if=formula("flag[0]", INT, flag=flag),
    )
    (a, first), (b, second) = (pair("i4", (2999,), lambda v, n=n: (v + n)[::step]) for n in (0, 1))
    for skips in (1, 0):
        kernel.bind(first._view, second._view, cl.asarray([skips, 3], INT)._view)()
        assert_agrees(first, a if skips else -(a + b * 3))
        assert_agrees(second, b if skips else a + b * 3)
