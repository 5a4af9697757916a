"""Arrays agree with NumPy or raise."""

import copy
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
from agreement import assert_agrees
from numpy.testing import assert_array_equal

import pyocl as cl
import pyocl.array as xp
from pyocl.errors import ArgumentError, InvalidValue, OutOfMemory, UnsupportedError

s = np.s_
KEYS = [
    s[1],
    s[-1, 2, -3],
    s[1:3],
    s[::-1],
    s[:, ::2, 1::3],
    s[..., 0],
    s[None, 2, ..., None],
    s[3:0:-2, -1],
    s[2:2],
    s[10:, 1],
    s[-10:-20:-1],
    s[0, 0, 0, ...],
    s[np.int64(2), :: 2**70],
    (),
]


def numbered(*shape, dtype="float32"):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


def assert_same(array, expected):
    assert isinstance(array, cl.Array)
    assert_array_equal(array.get(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f4", "c8"])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (3, 0, 2), (2, 3, 4)])
def test_values_survive_a_round_trip(dtype, shape):
    host = numbered(*shape, dtype=dtype)
    array = cl.asarray(host)
    assert (array.shape, array.ndim, array.size) == (shape, len(shape), host.size)
    assert (array.dtype, array.nbytes, array.offset) == (host.dtype, host.nbytes, 0)
    assert_same(array, host)
    assert_same(array.copy(), host)
    assert_same(xp.zeros(shape, dtype), np.zeros_like(host))
    assert_array_equal(np.asarray(array), host, strict=True)


def test_host_data_of_any_layout_is_accepted():
    host = numbered(4, 6)
    read_only = np.broadcast_to(host[0], (4, 6))
    for data in (host.T, host[::-1, ::2], host.astype(">f4"), read_only, np.ma.array(host)):
        assert_same(cl.asarray(data), np.array(data, "float32"))
    assert_same(cl.asarray([[1, 2], [3, 4]], "float32"), np.float32([[1, 2], [3, 4]]))


def test_asarray_copies_host_data_but_not_device_data():
    host = numbered(5)
    array = cl.asarray(host)
    host[:] = -1
    assert_same(array, numbered(5))
    assert cl.asarray(array) is array
    assert cl.asarray(array, "float32", queue=array.queue) is array


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexing_reads_and_writes_what_numpy_does(key):
    host = numbered(4, 5, 6)
    array = cl.asarray(host)
    assert_same(array[key], host[key])
    assert_same(array[key].T, host[key].T)
    array[key] = host[key] = -host[key] - 1
    assert_same(array, host)
    array[key] = host[key] = 7
    assert_same(array, host)


def test_a_view_reports_its_layout_and_keeps_the_memory_alive():
    array = cl.asarray(numbered(4, 6))
    view = array[1:, ::-2]
    assert (view.strides, view.offset) == ((24, -8), 44)
    assert view.buffer == array.buffer
    del array
    gc.collect()
    assert_same(view, numbered(4, 6)[1:, ::-2])


def test_a_single_element_is_a_value_not_a_view():
    array = cl.asarray(numbered(3))
    array[0], array[2] = array[2], array[0]
    assert [float(element) for element in array] == [2, 1, 0]


@pytest.mark.parametrize(
    ("target", "source"), [(s[1:], s[:-1]), (s[:-64], s[64:]), (s[:], s[::-1]), (s[:], s[5:6])]
)
def test_overlapping_assignment_reads_before_it_writes(target, source, small):
    host = numbered(300 if small else 100_000)
    array = cl.asarray(host)
    array[target] = array[source]
    host[target] = host[source]
    assert_same(array, host)


def test_a_matrix_can_be_set_to_its_transpose_or_a_row():
    host = numbered(9, 9)
    array = cl.asarray(host)
    array.set(array.T)
    assert_same(array, host.T)
    array.set(host[2])
    assert_same(array, np.tile(host[2], (9, 1)))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("f4", "i4"),
        ("i8", "f4"),
        ("i4", "i1"),
        ("f4", "?"),
        ("?", "f4"),
        ("i2", "c8"),
        ("c8", "?"),
        ("f4", "f2"),
    ],
)
def test_astype_agrees_with_numpy(source, target):
    host = np.resize([0, 0.5, -1.75, 256, 300.25, -129], 4200).astype(source)
    assert_same(cl.asarray(host).astype(target), host.astype(target))


def test_double_precision_works_or_is_refused_by_name(device):
    if device.has_fp64:
        host = numbered(1100, dtype="c8") * np.complex64(1 + 2j)
        assert_same(cl.asarray(host).astype("c16"), host.astype("c16"))
        assert xp.zeros(2).dtype == np.float64
    else:
        with pytest.raises(UnsupportedError, match='pass dtype="float32"'):
            cl.asarray(np.ones(1))


def test_scalars_convert():
    assert float(cl.asarray(np.float32(2.5))) == 2.5
    assert int(cl.asarray(2**60 + 1)) == 2**60 + 1
    assert complex(cl.asarray(np.complex64(1j))) == 1j
    assert round(cl.asarray(2.5)) == 2 and round(cl.asarray(1.26), 1) == pytest.approx(1.3)
    assert cl.asarray([3])
    assert not cl.asarray(0)


def test_copies_and_pickles_are_by_value():
    array = cl.asarray(numbered(2, 3))
    twins = [copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))]
    array.set(0)
    for twin in twins:
        assert_same(twin, numbered(2, 3))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda v: v.item(), InvalidValue, "8 elements"),
        (lambda v: v.item(8), IndexError, "index 8"),
        (lambda v: v.item(0, 0), InvalidValue, "not 2"),
        (lambda v: range(v[0]), ArgumentError, "integer, not float32"),
        (lambda v: v.fill(v), InvalidValue, "one value"),
        (lambda v: setattr(v, "imag", 1), ArgumentError, "complex"),
        (lambda v: v[::2].view("u1"), InvalidValue, "not contiguous"),
        (lambda v: v[:3].view("i8"), InvalidValue, "whole elements"),
        (lambda v: v[1:3].view("i8"), InvalidValue, "aligned to 8"),
        (lambda v: v.__array_namespace__(api_version="1999.12"), InvalidValue, "2025.12"),
        (lambda v: bool(v), InvalidValue, "8 elements"),
        (lambda v: float(v), ArgumentError, "0-d"),
        (lambda v: len(v[0]), ArgumentError, "0-d"),
        (lambda v: v[8], IndexError, "index 8 .* size 8"),
        (lambda v: v[-9], IndexError, "index -9"),
        (lambda v: v[0, 0], IndexError, "too many"),
        (lambda v: v[..., ...], IndexError, "one ellipsis"),
        (lambda v: v.set(np.ones(7)), InvalidValue, r"\(7,\) in shape \(8,\)"),
        (lambda v: v.astype("real"), ArgumentError, "not a dtype"),
        (lambda v: cl.asarray(["a"]), ArgumentError, "cannot hold"),
        (lambda v: cl.asarray([None]), ArgumentError, "cannot hold object"),
        (lambda v: cl.asarray(np.ma.masked_equal([1, 2], 2)), ArgumentError, "filled"),
        (lambda v: cl.Array(1, "u1", b"1"), ArgumentError, "asarray"),
        (lambda v: xp.empty(-1, "f4"), InvalidValue, "negative"),
        (lambda v: xp.empty(2.5, "f4"), ArgumentError, "shape"),
        (lambda v: xp.empty((2**40, 2**40), "f4"), OutOfMemory, "at most"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(cl.asarray(numbered(8)))


def test_an_array_outlives_the_wrappers_of_its_queue(context):
    with cl.Queue(context) as queue:
        array = cl.asarray(numbered(5), queue=queue)
        assert array.queue == queue
    array.queue.release()
    assert_same(array.copy(), numbered(5))


def test_a_queue_s_kernels_and_memory_go_with_its_last_array(context):
    array = cl.asarray(numbered(8), queue=cl.Queue(context))[::2].copy()
    stream = weakref.ref(array._view.stream)
    array.get()
    del array
    assert stream() is None


def test_crossing_queues_is_explicit(context):
    here = cl.asarray(numbered(5))
    there = xp.zeros(5, "float32", queue=cl.Queue(context))
    with pytest.raises(ArgumentError, match=r"cl.asarray\(values, queue=array.queue\)"):
        there.set(here)
    there.set(cl.asarray(here, queue=there.queue))
    assert_same(there, numbered(5))


@pytest.mark.parametrize("length", [2, 100])
def test_releasing_an_array_s_buffer_leaves_the_array_usable(length):
    array = cl.asarray(numbered(length))
    array.buffer.release()
    assert_same(array[::-1].copy(), numbered(length)[::-1])


def test_scalars_freed_by_the_cycle_collector_can_be_reused():
    cycle = [cl.asarray(value) for value in range(100)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    scalars = [cl.asarray(value) for value in range(100)]
    assert [int(scalar) for scalar in scalars] == list(range(100))


def test_a_buffer_that_the_caller_kept_is_not_reused(queue):
    buffer = cl.asarray(np.float32([1, 2])).buffer
    cl.asarray(np.float32([3, 4]))
    kept = np.empty(2, "float32")
    queue.read(buffer, kept)
    assert kept.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [[("a", "u1"), ("b", "<i2")], cl.dtypes.float3])
def test_structs_are_stored_and_moved(dtype):
    host = np.arange(12).reshape(3, 4).astype(dtype)
    array = cl.asarray(host)
    array[0] = array[2, ::-1]
    host[0] = host[2, ::-1]
    assert array.T.copy().get().tolist() == host.T.tolist()
    assert cl.array.zeros(3, dtype).get().tolist() == np.zeros(3, dtype).tolist()
    with pytest.raises(ArgumentError, match="on the device"):
        array.astype("int32")


def test_layout_members():
    array = cl.asarray(numbered(2, 3, 4))
    assert array.itemsize == 4 and array.flags.c_contiguous and array.flags.writeable
    assert array.T.flags["F_CONTIGUOUS"] and not array.T.flags["C_CONTIGUOUS"]
    assert_same(array.mT, numbered(2, 3, 4).mT)
    assert array.device == array.queue.device and array.to_device(array.device) is array
    assert array.__array_namespace__(api_version="2025.12") is xp


def test_single_elements_become_python_numbers():
    host = numbered(3, 4, dtype="int32").T
    array = cl.asarray(host.T).T
    for index in [(5,), (-1,), (2, 1), ((-1, 0),)]:
        assert array.item(*index) == host.item(*index)
    assert "abcdef"[array[1, 1]] == "f" and array[:1, :1].item() == 0
    assert 7 in array and 70 not in array


@pytest.mark.parametrize("dtype", ["i4", "u1", "c8", [("a", "u1"), ("b", "<i2"), ("c", "u1")]])
def test_a_view_in_another_dtype_shares_the_bytes(dtype):
    host = numbered(3, 4)
    array = cl.asarray(host)
    seen = array[1:].view(dtype)
    array.fill(1.5)
    host.fill(1.5)
    assert_same(seen, host[1:].view(dtype))


def test_real_and_imaginary_parts_can_be_set():
    array = xp.zeros(3, "complex64")
    array.real = [1, 2, 3]
    array.imag = array.real[::-1]
    assert array.tolist() == [1 + 3j, 2 + 2j, 3 + 1j]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "call",
    [
        "sum(0, 'i8', None, True)",
        "prod(1)",
        "mean(axis=(0, 1))",
        "std(0, ddof=1)",
        "var(1, None, None, 1, True)",
        "min(0)",
        "max(1, None, True)",
        "argmin()",
        "argmax(1, keepdims=True)",
        "all(0)",
        "any()",
        "cumsum()",
        "cumprod(1, 'i8')",
        "clip(2, 5)",
        "clip(max=3)",
        "round(-1)",
        "conj()",
        "reshape(2, -1)",
        "reshape((4, 3), order='F')",
        "T.ravel()",
        "flatten('F')",
        "transpose(1, 0)",
        "transpose()",
        "swapaxes(0, -1)",
        "reshape(1, 12).squeeze()",
        "take([2, 0], 1)",
        "repeat(2)",
        "nonzero()[1]",
        "argsort(0, 'stable')",
        "diagonal(1)",
        "trace(-1)",
        "dot([1, 2, 3, 4])",
        "__matmul__([1, 2, 3, 4])",
        "__rmatmul__([1, 2, 3])",
        "__imatmul__(np.tri(4, dtype='i4'))",
        "diagonal().searchsorted([0, 1, 9], 'right', [0, 1, 2])",
        "sort(0) or x",
    ],
)
def test_methods_take_numpys_arguments(call):
    host = numbered(3, 4, dtype="int32") * 5 % 12
    got, expected = (eval(f"x.{call}", {"x": x, "np": np}) for x in (cl.asarray(host), host))
    assert_agrees(got, expected, ulps=4)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("x[[1, 0]]", "getitem"),
        ("x[0] = x[1, ::-1]", "setitem"),
        ("x @ x.T", "matmul"),
        ("x.sum()", "sum"),
        ("xp.tile(x, 2)", "tile"),
        ("x.T.flatten()", "flatten"),
    ],
)
def test_a_profile_names_the_call(code, name):
    x = xp.ones((3, 4), "float32")
    with cl.profile(show=False) as profile:
        exec(code, {"x": x, "xp": xp})
    names = {total.name.split(":")[0] for total in profile.totals if total.kind == "kernel"}
    assert names - {"(argument types)"} == {name}
