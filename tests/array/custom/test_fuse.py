"""Fused functions give what they give unfused, in one kernel where that is possible."""

import copy
import gc
import math
from typing import NamedTuple

import numpy as np
import pytest
from agreement import assert_agrees, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.base.kernel_spec import KernelSpec
from pyocl.array._custom.outputs import listed


def floats(*shape, seed=0):
    return cl.asarray(values("float32", shape, seed))


def polynomial(x, y):
    return 2 * x + y * y - x


def mixture(x, y):
    larger = xp.where(abs(x) > abs(y), x, y)
    larger *= 3
    return larger + (x == y).astype(x.dtype), abs(x).astype("float32") / 7


def check(function, *args, **kwargs):
    fused, unfused = xp.fuse(function)(*args, **kwargs), function(*args, **kwargs)
    pairs = zip(fused, unfused, strict=True) if isinstance(unfused, tuple) else [(fused, unfused)]
    for got, expected in pairs:
        assert_agrees(got, expected.get())


@pytest.fixture
def launches(monkeypatch):
    """The kernels that the current queue's arrays launch from now on."""
    stream, seen = floats(1)._view.stream, []
    build = KernelSpec.on

    def counted(launch):
        return lambda *given, **sizes: (seen.append(launch), launch(*given, **sizes))

    def spy(*arguments, **constants):
        kernels = copy.copy(build(*arguments, **constants))
        kernels.update({name: counted(launch) for name, launch in kernels.items()})
        return kernels

    monkeypatch.setattr(KernelSpec, "on", spy)
    stream.plans.clear()
    yield seen
    stream.plans.clear()


@settings(max_examples=20)
@given(st.data(), shapes())
def test_the_bits_are_numpys_in_any_layout(data, shape):
    (a, x), (b, y) = (data.draw(twins("float32", each)) for each in (shape, shape[1:]))
    assert_agrees(xp.fuse(polynomial)(x, y), polynomial(a, b))


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float64", "complex64"])
def test_dtypes_are_those_of_the_unfused_function(dtype):
    require(dtype)
    x, y = (cl.asarray(values(dtype, (300,), seed, special=True)) for seed in (1, 2))
    check(mixture, x, y)
    check(polynomial, x, y)


@pytest.mark.thorough
def test_numpys_functions_and_nested_fused_ones_join_the_kernel(launches):
    inner = xp.fuse(polynomial)

    def outer(x, y):
        return np.where(x > 0, np.sqrt(np.abs(inner(x, y))), np.clip(y, -1, 1).real) ** 2

    x, y = floats(99), floats(99, seed=1)
    got = xp.fuse(outer)(x, y)
    assert len(launches) == 1
    assert_agrees(got, outer(x.get(), y.get()), ulps=4)


def test_new_numbers_need_no_new_kernel(launches):
    def blend(x, y, *, rate, steps=2):
        return math.exp(-rate / steps) * x + y * y - x

    x, y, fused = floats(50), floats(50, seed=1), xp.fuse(blend)
    for options in ({"rate": 0.5}, {"rate": 1, "steps": 7}, {"rate": np.float32(3)}):
        assert_agrees(fused(x, y=y, **options), blend(x.get(), y.get(), **options))
    assert (len(launches), len(set(launches))) == (3, 1)


def test_captured_arrays_and_numbers_are_never_stale():
    fused = xp.fuse(lambda x: factor * x + host * x - device)
    x, host = floats(9), np.ones(9, "float32")
    for factor in (2, 3.5):
        device = floats(9, seed=int(factor))
        host += 1
        assert_agrees(fused(x), factor * x.get() + host * x.get() - device.get())


@pytest.mark.parametrize(
    "update", [lambda a: a.__imul__(2), lambda a: a.set(0), lambda a: a.set(np.ones(9, "float32"))]
)
def test_writing_to_a_captured_array_after_reading_it(update):
    state = floats(9)

    def step(x):
        moved = x + state
        update(state)
        return moved

    assert_agrees(xp.fuse(step)(floats(9)), 2 * floats(9).get())
    assert not np.array_equal(state.get(), floats(9).get())


class Pair(NamedTuple):
    total: cl.Array
    difference: cl.Array


def test_several_results_and_outputs_that_overlap_the_inputs():
    butterfly = xp.fuse(lambda x, y: Pair(x + y, x - y))
    x, y = floats(6, 6), floats(6, 6, seed=1)
    a, b = x.get(), y.get()
    assert_agrees(butterfly(x, b).difference, a - b)
    result = butterfly(x, y.T, out=(y, x))
    assert result.total is y
    assert_agrees(y, a + b.T)
    assert_agrees(x, a - b.T)
    with pytest.raises(cl.InvalidValue, match="2 results, but 'out' has 1"):
        butterfly(x, y, out=x)
    with pytest.raises(cl.InvalidValue, match="same array twice"):
        butterfly(x, y, out=(x, x))
    with pytest.raises(cl.ArgumentError, match="does not fit"):
        butterfly(x, y, out=(None, cl.asarray(np.zeros((6, 6), "int32"))))


def test_outputs_that_overlap_each_other_are_stored_in_order():
    x, both = floats(40), xp.zeros(41, "float32")
    xp.fuse(lambda x: (x + 1, x * 2))(x, out=[both[:-1], both[:0:-1]])
    assert_agrees(both, np.concatenate([x.get()[:1] + 1, x.get()[::-1] * 2]))


@pytest.mark.thorough
def test_arithmetic_gives_its_unfused_bits_as_vector_and_as_scalar_code():
    def arithmetic(x):
        return xp.sqrt(x) * x + 0.1, x / 3, x**2 - x, x**-1

    x = abs(floats(1003))
    check(arithmetic, x)
    check(lambda x: (*arithmetic(x), x % 0.7, x > 1), x)  # a second dtype makes it scalar code


@pytest.mark.thorough
def test_the_drivers_functions_stay_within_their_accuracy():
    def functions(x):
        return xp.sin(x), xp.exp(x), xp.log(x), x**1.7, x > 1

    x = abs(floats(1003))
    for got, expected in zip(xp.fuse(functions)(x)[:-1], functions(x), strict=False):
        assert_agrees(got, expected.get(), ulps=16)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x * y * 2).sum(),
        *(
            pytest.param(function, marks=pytest.mark.thorough)
            for function in (
                lambda x, y: np.sum(x * y, 0, keepdims=True),
                lambda x, y: xp.argmax(abs(x - y), axis=1),
                lambda x, y: (x > y).mean(axis=-1),
                lambda x, y: x.max(),
            )
        ),
    ],
)
def test_a_final_reduction(function):
    x, y = floats(21, 40), floats(40, seed=1)
    assert_agrees(xp.fuse(function)(x, y), function(x.get(), y.get()), ulps=8, scale=200)


def add_in_place(x):
    x += 1
    return x


def assign(x):
    x[x > 0] = 0
    return x


def add_a_fraction(x):
    whole = x.astype("int32")
    whole += 0.5
    return whole


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x[0] > 0 else -x,
        lambda x: (x + 1)[1:] - x[:-1],
        lambda x: x - x.max(),
        lambda x: (x.min(), x.max()),
        lambda x: (x + 1, x + np.ones((2, 1), "float32")),
        add_in_place,
        assign,
    ],
)
def test_what_is_not_elementwise_works_as_in_numpy(function):
    x, host = floats(4), floats(4).get()
    for got, expected in zip(listed(xp.fuse(function)(x)), listed(function(host)), strict=True):
        assert_agrees(got, expected)
    assert_agrees(x, host)


@pytest.mark.thorough
def test_a_function_of_any_length():
    def series(x):
        return sum(x * n for n in range(700))

    assert_agrees(xp.fuse(series)(floats(4)), series(floats(4).get()))


def test_a_call_keeps_no_memory_until_the_next_collection():
    fused, pool = xp.fuse(polynomial), cl.memory_pool()
    gc.collect()
    before = pool.in_use
    gc.disable()
    try:
        fused(floats(50), floats(50))
        assert pool.in_use == before
    finally:
        gc.enable()


@pytest.mark.thorough
def test_shapes_dtypes_and_arrays_made_like_an_argument():
    check(lambda x: xp.where(x > 0, x.conj() / np.size(x), xp.zeros_like(x)), floats(3, 4))
    elsewhere = xp.ones(4, "float32", queue=cl.Queue())
    check(lambda x: x + xp.ones(4, x.dtype, device=x.device), elsewhere)


def test_operands_are_checked_as_they_are_unfused():
    with pytest.raises(cl.ArgumentError, match="does not fit"):
        xp.fuse(add_a_fraction)(floats(4))
    with pytest.raises(cl.InvalidValue, match=r"shapes \(3,\) and \(4,\)"):
        xp.fuse(polynomial)(floats(3), floats(4))
    with pytest.raises(OverflowError, match="300"):
        xp.fuse(lambda x, n: x + n)(cl.asarray(np.ones(3, "int8")), 300)
    elsewhere = cl.asarray(np.ones(3, "float32"), queue=cl.Queue())
    with pytest.raises(cl.ArgumentError, match="belongs to"):
        xp.fuse(polynomial)(floats(3), elsewhere)
