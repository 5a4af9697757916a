"""Checked launches. Most calls are made twice: the second takes the shortcut in C."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pyocl as cl
from pyocl._core.base.handle import call
from pyocl._core.kernels import launch
from pyocl.raw import ffi, lib

INTEGERS = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
}
SOURCE = """
#define I get_global_id(0)
kernel void axpy(float a, global const float *x, global float *y) { y[I] += a * x[I]; }
kernel void put_float(global float *out, float value) { *out = value; }
kernel void is_null(global int *out, global const int *maybe) { *out = !maybe; }
kernel void nothing() {}
kernel void shift(global int *out, int offset, int self) { out[I] = offset + self; }
kernel void named(global int *out, int groups) { out[I] = groups + 10 * get_num_groups(0); }
kernel void ids(global int *out) {
    out[get_global_id(1) * 4 + I] = 1 + get_local_id(0) + 10 * get_local_id(1);
}
kernel void reverse(global int *a, local int *tile) {
    tile[get_local_id(0)] = a[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[I] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void from_table(global int *out, constant int *table) { *out = *table; }
kernel __attribute__((reqd_work_group_size(2, 1, 1))) void pairs(global int *out) {
    out[I] = get_local_size(0);
}
""" + "".join(
    f"kernel void put_{t}(global {t} *out, {t} value) {{ *out = value; }}" for t in INTEGERS
)


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


def zeros(count, dtype="float32"):
    return cl.asarray(np.zeros(count, dtype))


def refused(kernel, *args, match, error=cl.ArgumentError, **keywords):
    keywords.setdefault("global_size", 1)
    for attempt in (kernel, kernel, kernel.bind):
        with pytest.raises(error, match=match):
            attempt(*args, **keywords)


@pytest.mark.parametrize(
    "value", [2.0, 2, np.int32(2), np.float64(2), np.float16(2), np.array(2.0), np.uint8(2)]
)
def test_scalars_become_the_declared_type(program, value):
    for kernel, dtype in ((program.put_float, "float32"), (program.put_long, "int64")):
        out = zeros(1, dtype)
        for _ in range(2):
            out.set(np.zeros(1, dtype))
            kernel(out, value, global_size=1)
            assert out.get()[0] == 2


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_fit_exactly_or_are_refused(program, name):
    kernel, limits, out = (
        program.kernels[f"put_{name}"],
        np.iinfo(INTEGERS[name]),
        zeros(1, INTEGERS[name]),
    )
    for value in (limits.min, limits.max, True):
        kernel(out, value, global_size=1)
        assert out.get()[0] == value
    for value in (limits.min - 1, limits.max + 1, 10**400, 1e30):
        refused(
            kernel, out, value, match=f"'value' is `{name}`.*range of {limits.min} to {limits.max}"
        )
    for value in (2.5, np.float32(0.5), np.nan, np.inf):
        refused(kernel, out, value, match="not a whole number")


@given(st.floats(width=32))
def test_every_float_arrives(program, value):
    out = zeros(1)
    program.put_float(out, value, global_size=1)
    np.testing.assert_array_equal(out.get(), np.float32([value]))


def test_what_is_not_a_number_is_refused(program):
    out, wide = zeros(1), zeros(1, "int64")
    program.put_float(out, 1.0, global_size=1)
    program.put_long(wide, 1, global_size=1)
    for value in (
        None,
        "2",
        1j,
        np.complex64(1j),
        [1],
        np.ones(1),
        cl.Buffer(8),
        zeros(1),
        cl.NULL,
    ):
        refused(program.put_float, out, value, match="pass a real number")
        refused(program.put_long, wide, value, match="pass a real number")
    refused(program.put_float, out, 1e39, match="beyond its limit")


def test_pointers_take_only_device_data_of_their_type(program):
    y = zeros(4)
    program.axpy(1, y, y, global_size=1)
    message = r"axpy\(\): 'x' is `global const float \*`, but the array is int32; .* x.astype"
    refused(program.axpy, 1, zeros(4, "int32"), y, match=message)
    refused(program.axpy, 1, np.zeros(4, "float32"), y, match=r"pyocl.asarray\(x\)")
    refused(program.axpy, 1, None, y, match="pyocl.NULL")
    for value in (0, 4096, cl.local(4), cl.current_queue()):
        refused(program.axpy, 1, value, y, match="pass a pyocl.Array or a pyocl.Buffer")


def test_an_array_that_one_kernel_took_is_still_checked_by_the_next(program):
    out = zeros(1, "int32")
    program.put_int(out, 1, global_size=1)
    program.put_uint(zeros(1, "uint32"), 1, global_size=1)
    refused(program.put_uint, out, 1, match="astype")


def test_null_has_a_spelling(program):
    out = zeros(1, "int32")
    for maybe, expected in ((cl.NULL, 1), (cl.Buffer(4), 0), (cl.NULL, 1)):
        program.is_null(out, maybe, global_size=1)
        assert out.get()[0] == expected


def test_wrong_counts_show_the_signature(program):
    x = zeros(4)
    program.axpy(1, x, x, global_size=1)
    signature = r".*axpy\(float a, global const float \*x, global float \*y\)"
    refused(program.axpy, 1, x, match="missing 'y'" + signature)
    refused(program.axpy, 1, x, x, x, match="takes 3 arguments, not 4" + signature)
    refused(program.axpy, 1, x, x, a=2, match="more than one value for 'a'")
    refused(program.axpy, 1, x, x, local=2, match="no argument 'local'")
    refused(program.axpy, 1, x, x, global_size=None, match="global_size=")
    program.nothing(global_size=1).wait()
    refused(program.nothing, 1, match="takes 0")


def test_arguments_by_name(program):
    x, y = cl.asarray(np.float32([1, 2])), zeros(2)
    program.axpy(y=y, a=2, x=x, global_size=2)
    program.axpy(1, x, y=y, global_size=2)
    assert y.get().tolist() == [3, 6]
    out = zeros(1, "int32")
    program.shift(out, 3, self=4, global_size=1)
    assert out.get()[0] == 7
    refused(program.shift, out, offset=3, self=4, match="by position")


def test_names_and_new_arrays_need_no_python(program, monkeypatch):
    def run():
        y = zeros(2)
        program.axpy(y=y, a=2, x=cl.asarray(np.float32([1, 2])), global_size=2)
        program.axpy(1, y[:2], y=y, groups=2, local_size=1)
        return y.get().tolist()

    assert run() == [4, 8]
    monkeypatch.delattr(launch, "Prepared")
    assert run() == [4, 8]


def test_groups(program):
    out, recording = zeros(16, "int32"), cl.Recording()
    recording.launch(program.ids, out, groups=(2, 1), local_size=(2, 2))
    for run in (
        recording.replay,
        program.ids.bind(out, groups=(2, 1), local_size=(2, 2)),
        lambda: program.ids(out, groups=(2, 1), local_size=(2, 2)),
    ):
        out.fill(0)
        run()
        assert out.get().tolist() == [1, 2, 1, 2, 11, 12, 11, 12] + [0] * 8
    for count in 1, 2, 1:
        out.fill(0)
        program.pairs(out, groups=count)
        assert out.get().sum() == 4 * count
    refused(program.ids, out, groups=1, local_size=1, match="either with global_size= or")
    refused(program.ids, out, global_size=None, groups=1, match="pass local_size= too")
    sizes = {"global_size": None, "groups": (1, 1), "local_size": 1}
    refused(program.ids, out, **sizes, error=cl.InvalidWorkDimension, match="same number")


def test_a_parameter_may_be_named_groups(program):
    out = zeros(2, "int32")
    for _ in range(2):
        program.named(out, groups=3, global_size=1)
        assert out.get()[0] == 13
        program.named(out, 4, groups=2, local_size=1)
        assert out.get()[0] == 24
    program.named.bind(out, groups=5, global_size=1)()
    assert program.named.tune(out, groups=6, global_size=2, candidates=[1]) == 1
    assert out.get()[0] == 15


def test_views(program, device):
    step = device.mem_base_addr_align // 32
    host = np.arange(4 * step, dtype="float32")
    x, y = cl.asarray(host), zeros(4 * step)
    source, target = x[step:], y[2 * step :]
    for _ in range(2):
        program.axpy(1, source, target, global_size=2)
    assert np.flatnonzero(y.get()).tolist() == [2 * step, 2 * step + 1]
    assert y.get()[2 * step] == 2 * step
    for view in (x[::2], x[::-1], cl.asarray(host.reshape(2, -1)).T):
        refused(program.axpy, 1, view, y, match=r"x.copy\(\)")
        refused(program.axpy, 1, y, view, match=r"pyocl.write_back\(y\)")


def test_another_context_is_named(program, device, context):
    y, other = zeros(1), cl.Queue(cl.Context(device))
    program.axpy(1, y, y, global_size=1)
    with cl.use(other):
        strangers = [zeros(1), cl.Buffer(4)]
        for stranger in strangers:
            cl.Program("kernel void k(global float *x) {}").k(stranger, global_size=1)
    both = f"{other.context.int_ptr:#x}.*{context.int_ptr:#x}"
    for stranger in strangers:
        refused(program.axpy, 1, stranger, y, match="'x' belongs to.*" + both)
    refused(program.axpy, 1, y, y, queue=other, match="queue belongs to.*" + both)
    refused(program.axpy, 1, y, y, queue=context, match="pyocl.Queue")


def test_ranges(program):
    out = zeros(16, "int32")
    program.ids(out, global_size=(2, 2), local_size=[2, 1], offset=np.array([1, 2]))
    assert out.get().reshape(4, 4).tolist() == [[0] * 4] * 2 + [[0, 1, 2, 0]] * 2
    program.pairs(out, global_size=np.int64(16))
    program.ids(out, global_size=(4, 0)).wait()
    assert out.get().tolist() == [2] * 16


def test_bad_ranges(program, device):
    out, most = zeros(16, "int32"), device.max_work_group_size
    for keywords, error, match in [
        ({"global_size": 100, "local_size": 16}, cl.InvalidWorkGroupSize, "100 .* 16; use 112"),
        ({"global_size": 2 * most, "local_size": 2 * most}, cl.InvalidWorkGroupSize, str(most)),
        ({"local_size": 0}, cl.InvalidWorkGroupSize, "positive"),
        ({"local_size": (1, 1)}, cl.InvalidWorkDimension, "same number"),
        ({"global_size": (1, 1, 1, 1)}, cl.InvalidWorkDimension, "1 to 3"),
        ({"global_size": ()}, cl.InvalidWorkDimension, "1 to 3"),
        ({"global_size": -1}, cl.InvalidGlobalWorkSize, "-1"),
        ({"global_size": 2**64}, cl.InvalidGlobalWorkSize, "from 0"),
        ({"global_size": 2.5}, cl.ArgumentError, "integers"),
        ({"offset": -1}, cl.InvalidGlobalOffset, "negative"),
        ({"wait_for": [1]}, cl.ArgumentError, "pyocl.Event"),
    ]:
        refused(program.ids, out, error=error, match=match, **keywords)
    refused(program.pairs, out, local_size=1, error=cl.InvalidWorkGroupSize, match="requires")


def test_local_memory(program, device):
    data = cl.asarray(np.arange(4, dtype="int32"))
    for _ in range(3):
        program.reverse(data, cl.local(2), global_size=4, local_size=2)
    assert data.get().tolist() == [1, 0, 3, 2]
    size, sizes = device.local_mem_size, {"global_size": 4, "local_size": 2}
    refused(
        program.reverse, data, cl.local(size // 4 + 1), match=f"local memory.* has {size}", **sizes
    )
    refused(program.reverse, data, 8, match=r"pyocl.local\(count\)", **sizes)
    with pytest.raises(cl.InvalidValue):
        cl.local(0)


def test_too_much_declared_local_memory(run_python):
    printed = run_python("""
        count = cl.current_queue().device.local_mem_size // 4 + 64
        source = '''kernel void k(global int *a) {
            local int tile[N];
            tile[a[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[1] = tile[a[2]];
        }'''
        try:
            cl.Program(source, defines={"N": count}).k(cl.asarray(np.zeros(3, "i4")), global_size=1)
        except (cl.OutOfResources, cl.BuildError):
            print("refused")
    """)
    assert printed == "refused\n"


def test_constant_memory_has_a_limit(program, device):
    out = zeros(1, "int32")
    program.from_table(out, cl.asarray(np.int32([6])), global_size=1)
    assert out.get()[0] == 6
    limit = device.max_constant_buffer_size
    if limit < device.max_mem_alloc_size:
        refused(program.from_table, out, cl.Buffer(limit + 4), match=f"{limit}; declare it")


def test_bind_keeps_temporaries_and_notices_release(program, queue):
    y, buffer = zeros(2), cl.Buffer.from_host(np.float32([1, 1]))
    relaunch = program.axpy.bind(2, cl.asarray(np.float32([1, 2])), y, global_size=2)
    add_one = program.axpy.bind(1, buffer, y, global_size=2)
    after = program.axpy.bind(1, buffer, y, global_size=1, wait_for=queue.marker())
    gc.collect()
    assert y.get().tolist() == [0, 0]
    for run in (relaunch, add_one, relaunch, after):
        run()
    assert y.get().tolist() == [6, 9]
    program.axpy(1, buffer, y, global_size=2)
    buffer.release()
    for run in (add_one, after, lambda: program.axpy(1, buffer, y, global_size=2)):
        with pytest.raises(cl.ReleasedError):
            run()


def test_a_released_kernel_or_queue_refuses(program):
    kernel, queue = cl.Kernel.from_int_ptr(program.nothing.int_ptr), cl.Queue()
    launches = [lambda: kernel(global_size=1), kernel.bind(global_size=1)]
    launches += [lambda: program.nothing(global_size=1, queue=queue)]
    launches += [program.nothing.bind(global_size=1, queue=queue)]
    for run in launches:
        run()
    queue.finish()
    kernel.release()
    queue.release()
    for run in launches:
        with pytest.raises(cl.ReleasedError):
            run()


def test_a_reused_address_is_set_again(program, queue):
    out = np.zeros(1, "int32")
    for value in range(50):
        with cl.Buffer(4 + 4096 * (value % 3)) as buffer:
            program.put_int(buffer, value, global_size=1)
            queue.read(buffer, out)
        assert out[0] == value


def test_arguments_set_by_another_library_are_not_trusted():
    kernel = cl.Program("kernel void k(global int *out, int value) { *out = value; }").k
    out = zeros(1, "int32")
    kernel(out, 1, global_size=1)
    call(lib.clSetKernelArg, ffi.cast("cl_kernel", kernel.int_ptr), 1, 4, ffi.new("int *", 2))
    kernel(out, 1, global_size=1)
    assert out.get()[0] == 1


def test_one_kernel_from_many_threads(program, small):
    rounds = 20 if small else 1000
    x = cl.asarray(np.ones(4, "float32"))
    outputs = [zeros(4) for _ in range(4)]

    def work(index):
        relaunch = program.axpy.bind(index, x, outputs[index], global_size=4)
        for _ in range(rounds):
            program.axpy(index + 1, x, outputs[index], global_size=4)
            relaunch()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [out.get()[3] for out in outputs] == [rounds * (2 * i + 1) for i in range(4)]


def test_an_array_of_another_queue_is_kept_in_step(program, small):
    count = 64 if small else 2**20
    x, y, other = cl.asarray(np.ones(count, "float32")), zeros(count), cl.Queue()
    for _ in range(5):
        program.axpy(1, y, x, global_size=count)
        program.axpy(1, x, y, global_size=count, queue=other)
    assert np.all(y.get() == 55)


def test_bind_freezes_scalars(program):
    out, value = zeros(1), cl.asarray(np.float32(1))
    launches = [
        program.put_float.bind(out, value, global_size=1, queue=q) for q in (None, cl.Queue())
    ]
    value.set(7)
    for run in launches:
        run()
        assert out.get()[0] == 1


def test_a_read_only_buffer_needs_no_const():
    copy = cl.Program("kernel void k(global float *x, global float *y) { *y += *x; }").k
    x, y = cl.Buffer.from_host(np.float32([3]), access="read"), zeros(1)
    for source in x, x, x.sub_buffer(0, 4):
        copy(source, y, global_size=1)
    assert y.get()[0] == 9
