"""New arrays equal NumPy's bit for bit, and land where they are asked to."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, has_fp64, require, shapes, twins, values
from hypothesis import given, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError

ends = st.floats(-50, 50, width=32, allow_subnormal=False).map(lambda x: round(x, 3))


def assert_same_bits(got, expected):
    assert_agrees(got, expected)
    assert got.get().tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i4", "f4", "u8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(), 0, 1, 7, (3, 0), (4, 8)])
def test_constant_arrays(dtype, shape):
    require(dtype)
    assert_agrees(xp.ones(shape, dtype), np.ones(shape, dtype))
    assert_agrees(xp.full(shape, 77.5, dtype), np.full(shape, 77.5, dtype))
    model = xp.empty(shape, dtype)
    assert_agrees(xp.zeros_like(model), np.zeros(shape, dtype))
    assert_agrees(xp.ones_like(model, shape=3), np.ones(3, dtype))
    assert_agrees(xp.full_like(model, 3, "i2"), np.full(shape, 3, "i2"))


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "c8", "c16"])
@pytest.mark.parametrize("count", [1 << 19, (1 << 19) + 1])
def test_large_constant_arrays(dtype, count):
    assert_agrees(xp.full(count, -7, dtype), np.full(count, -7, dtype))
    assert_agrees(xp.zeros(count, dtype), np.zeros(count, dtype))


@pytest.mark.parametrize("value", [True, 3, -0.0, 2j, np.float32("nan"), 2**63, [1, 2, 3]])
def test_the_fill_value_gives_the_dtype(value):
    assert_agrees(xp.full((2, 3), value), np.full((2, 3), value))


def test_a_fill_value_may_be_on_the_device_or_a_struct():
    assert_agrees(xp.full(4, cl.asarray(5)), np.full(4, 5))
    record = np.array((1, -2), [("a", "u1"), ("b", "<i2")])[()]
    assert xp.full(5, record).tolist() == [(1, -2)] * 5


@pytest.mark.parametrize(
    "bounds", [(0,), (1,), (2,), (1000,), (5, -40, -7), (3, 1), (2**62, 2**62 + 5), (np.int8(9),)]
)
def test_integer_ranges(bounds):
    assert_agrees(xp.arange(*bounds), np.arange(*bounds))


@pytest.mark.parametrize(
    "dtype", dtype_cases(["float32"], ["float16", "float32", "float64", "complex64", "int8"])
)
@given(start=ends, stop=ends, step=ends.filter(lambda step: abs(step) > 0.2))
def test_ranges_round_as_numpys_do(dtype, start, stop, step):
    require(dtype)
    assert_same_bits(xp.arange(start, stop, step, dtype), np.arange(start, stop, step, dtype))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((300,), "uint8"),
        ((2,), "bool"),
        ((0, 1, np.inf), None),
        ((-0.0, 4), None),
        ((np.float32(0.1), np.float32(3), np.float32(0.1)), None),
        ((2**24 - 5, 2**24 + 500), "float32"),
        ((2**64 - 9, 2**64 - 1), "uint64"),
    ],
)
def test_ranges_at_the_edges(bounds, dtype):
    assert_same_bits(xp.arange(*bounds, dtype=dtype), np.arange(*bounds, dtype=dtype))


@pytest.mark.parametrize("kind", dtype_cases(["float32"], ["float32", "float64", "complex128"]))
@given(start=ends, stop=ends, num=st.integers(0, 99), endpoint=st.booleans())
def test_linspace_rounds_as_numpys_does(kind, start, stop, num, endpoint):
    require(kind)
    turn = 1 - 2j if kind == "complex128" else 1
    arguments = (*np.array([start, stop * turn], kind), num, endpoint, True)
    (got, step), (expected, expected_step) = xp.linspace(*arguments), np.linspace(*arguments)
    assert_agrees(got, expected)
    np.testing.assert_equal(step, expected_step)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("start", "stop", "dtype"),
    [
        (0, 1, "float32"),
        (0.1, 7, "float16"),
        (-5, 6, "int32"),
        (0, 1e-323, None),
        (np.float16(1), 2, None),
        ([0, 1], [[2], [5.5]], None),
        ([0, 1], [0.7, 1], None),
    ],
)
def test_linspace_at_the_edges(start, stop, dtype):
    expected = np.linspace(start, stop, 23, dtype=dtype)
    assert_same_bits(xp.linspace(start, stop, 23, dtype=dtype), expected)


@pytest.mark.thorough
def test_bounds_may_be_on_the_device():
    low, high = cl.asarray(1), cl.asarray(9)
    assert_agrees(xp.arange(low, high), np.arange(1, 9))
    assert_agrees(xp.linspace(low, high, 7), np.linspace(1, 9, 7))


@given(rows=st.integers(0, 5), columns=st.integers(0, 5), k=st.integers(-7, 7))
def test_diagonals_and_triangles(rows, columns, k):
    assert_agrees(xp.eye(rows, columns, k, "i4"), np.eye(rows, columns, k, "i4"))
    assert_agrees(xp.identity(rows, "i4"), np.identity(rows, "i4"))
    assert_agrees(xp.tri(rows, columns, k, "i4"), np.tri(rows, columns, k, "i4"))
    host = values("int32", (rows, columns))
    for name in ("diag", "tril", "triu"):
        for each in (host, host.ravel()[:4]):
            assert_agrees(getattr(xp, name)(cl.asarray(each), k), getattr(np, name)(each, k))


@pytest.mark.thorough
@given(pair=twins("complex64", shapes(2, 3), special=True), k=st.integers(-3, 3))
def test_triangles_of_stacks_drop_special_values(pair, k):
    host, array = pair
    assert_agrees(xp.tril(array, k), np.tril(host, k))
    assert_agrees(xp.triu(array, k), np.triu(host, k))


@pytest.mark.parametrize("options", [{}, {"indexing": "ij"}, {"sparse": True}, {"copy": False}])
@pytest.mark.parametrize("lengths", [(), (3,), (2, 3), (2, 0, 4)])
def test_meshgrid(lengths, options):
    hosts = [values("int32", n, n) for n in lengths]
    grids = xp.meshgrid(*map(cl.asarray, hosts), **options)
    for grid, expected in zip(grids, np.meshgrid(*hosts, **options), strict=True):
        assert_agrees(grid, expected)


def test_defaults_follow_the_device():
    info, real = xp.__array_namespace_info__(), np.dtype("f8" if has_fp64() else "f4")
    made = (xp.empty(1), xp.eye(1), xp.arange(1.0), xp.asarray([1.0]), xp.full(1, 1.0))
    assert {each.dtype for each in made} == {real, info.default_dtypes()["real floating"]}
    assert list(info.dtypes(kind="real floating"))[-1] == real.name
    assert info.default_device() == made[0].device and made[0].device in info.devices()
    if not has_fp64():
        with pytest.raises(UnsupportedError, match='pass dtype="float32"'):
            xp.ones(1, "float64")


def test_an_arrays_device_stands_for_its_queue(context):
    queue = cl.Queue(context)
    model = xp.zeros(2, "int32", queue=queue)
    made = [xp.ones_like(model), xp.asarray([model, model]), xp.array(model), xp.tril(model[:0])]
    for place in (queue, model.device):
        made += [make(2, device=place) for make in (xp.empty, xp.ones, xp.arange, xp.asarray)]
    assert all(each.queue == queue for each in made)


def test_asarray_copies_when_it_is_told_to():
    array = cl.asarray(np.arange(3, dtype="int32"))
    assert xp.asarray(array, copy=False) is array and xp.ascontiguousarray(array) is array
    copies = [xp.asarray(array, copy=True), xp.array(array), xp.copy(array)]
    array.fill(9)
    assert [each.tolist() for each in copies] == [[0, 1, 2]] * 3
    assert xp.array(array, ndmin=3).shape == (1, 1, 3)
    assert xp.ascontiguousarray(array[::-1]).flags.c_contiguous


def test_lists_of_device_arrays_stay_on_the_device(monkeypatch):
    row = cl.asarray(np.int32([1, 2]))
    with monkeypatch.context() as patch:
        patch.delattr(cl.Array, "__array__")
        patch.delattr(cl.Array, "get")
        nested = xp.asarray([[3, row[0]], row], "int32")
    assert nested.tolist() == [[3, 1], [1, 2]]


@pytest.mark.thorough
def test_asarray_can_be_fused():
    fused = xp.fuse(lambda x: xp.asarray(x) + xp.asarray(x, "float32"))
    assert_agrees(fused(xp.ones(2, "int8")), np.float32([2, 2]))


def test_a_move_within_a_context_waits_for_nothing(context):
    source, target = cl.Queue(context), cl.Queue(context)
    array, gate = xp.zeros(50, "int32", queue=source), cl.UserEvent(context=context)
    source.barrier(gate)
    array.set(xp.full(50, 7, "int32", queue=source))
    moved = array.to_device(target)
    array.set(xp.zeros_like(array))
    gate.complete()
    assert moved.queue == target and moved.tolist() == [7] * 50


def test_a_move_to_another_context(device):
    queue = cl.Queue(cl.Context(device))
    moved = cl.asarray([1, 2]).to_device(device, stream=queue)
    assert moved.queue == queue and moved.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: xp.arange(0, 5, 0), InvalidValue, "zero"),
        (lambda: xp.arange(np.inf), InvalidValue, "inf"),
        (lambda: xp.arange(1j), ArgumentError, "real"),
        (lambda: xp.arange(3, dtype=bool), ArgumentError, "bool"),
        (lambda: xp.linspace(0, 1, -1), InvalidValue, "negative"),
        (lambda: xp.full(2, 300, "int8"), OverflowError, "300"),
        (lambda: xp.full(2, [1, 2, 3]), InvalidValue, r"\(3,\)"),
        (lambda: xp.zeros(2, device="cpu"), ArgumentError, "cl.devices"),
        (lambda: xp.empty((1,) * 65), InvalidValue, "64"),
        (lambda: xp.diag(xp.zeros((1, 1, 1))), InvalidValue, "vector or a matrix"),
        (lambda: xp.tril(xp.zeros(())), InvalidValue, "matrix"),
        (lambda: xp.meshgrid([1], indexing="yx"), InvalidValue, "'ij'"),
        (lambda: xp.asarray([1], copy=False), InvalidValue, "drop copy=False"),
        (lambda: xp.asarray(xp.ones(1, "i2"), "i4", copy=False), InvalidValue, "drop copy=False"),
        (lambda: xp.asarray([xp.ones(2), xp.ones(3)]), InvalidValue, r"\(3,\)"),
        (lambda: xp.ma, AttributeError, "no mask"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


@pytest.mark.gpu_only
def test_more_elements_than_32_bits_count():
    count = 2**32 + 77
    assert xp.arange(count, dtype="uint8")[-3:].tolist() == [74, 75, 76]
    assert xp.full(count, 5, "uint8")[2**31 - 1 :: 2**31].tolist() == [5, 5]
    ones = xp.ones(2**31 + 3, "int8")
    assert xp.concat([ones, xp.zeros(2, "int8")])[-3:].tolist() == [1, 0, 0]
    assert str(ones) == "[1 1 1 ... 1 1 1]"
