"""Sharing objects with the real PyOpenCL: values, order and lifetimes."""

import contextlib
import gc
import os
import threading
import time
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, sparse
from pyocl._core.base import releases
from pyocl._core.queues import deferred_release
from pyocl.interop import from_pyopencl, to_pyopencl

os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
po = pytest.importorskip("pyopencl")
pa = pytest.importorskip("pyopencl.array")
tools = pytest.importorskip("pyopencl.tools")
pytestmark = pytest.mark.filterwarnings(
    "ignore::pyopencl.CompilerWarning", "ignore:Overwriting existing generated code"
)

SOURCE = "kernel void add(global float *x, float a) { x[get_global_id(0)] += a; }"
VALUES = np.arange(64, dtype="float32")
READ_WRITE, IN_HOST = po.mem_flags.READ_WRITE, po.mem_flags.USE_HOST_PTR


@pytest.fixture(scope="module")
def home():
    """A context made after PyOpenCL's import, which some drivers need."""
    return cl.Queue(cl.Context(cl.current_queue().device))


@pytest.fixture(autouse=True)
def queue(home):
    with cl.use(home):
        yield home


@pytest.fixture
def theirs(queue):
    return to_pyopencl(queue)


@pytest.fixture(scope="module")
def program(home):
    return cl.Program(SOURCE, context=home.context)


@pytest.fixture
def pool(theirs):
    return tools.MemoryPool(tools.ImmediateAllocator(theirs))


@pytest.fixture
def svm_allocator(theirs, device):
    try:
        cl.SVM(1, "uint8")
    except cl.UnsupportedError:
        pytest.skip("the device has no SVM")

    class Persistent(tools.SVMAllocator):
        """NVIDIA fails an allocation now and then, and PyOpenCL returns the null pointer."""

        def __call__(self, nbytes):
            attempts = map(super().__call__, [nbytes] * 16)
            return next(svm for svm in attempts if svm.svm_ptr)

    return Persistent(theirs.context, queue=theirs)


@pytest.fixture
def stalled(small):
    """Hold a queue's later commands back until the end of a block."""
    if small:
        pytest.skip("the simulator does not hold commands back")

    @contextlib.contextmanager
    def stall(queue):
        # PyOpenCL's, because pyocl releases nothing at all behind a user event of its own.
        shared = to_pyopencl(queue)
        gate = po.UserEvent(shared.context)
        barrier = po.enqueue_barrier(shared, wait_for=[gate])
        del queue, shared
        try:
            yield
        finally:
            gate.set_status(po.command_execution_status.COMPLETE)
            barrier.wait()

    return stall


def settles(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while True:
        deferred_release.run_due_actions()
        releases.settle(seconds)
        if condition():
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)


def stays(condition):
    gc.collect(1)
    deadline = time.monotonic() + 0.08
    while time.monotonic() < deadline and condition():
        deferred_release.run_due_actions()
        time.sleep(0.005)
    return condition()


def elements(array):
    """What a PyOpenCL array holds, by its own account of its layout."""
    if not array.size:
        return array.get()
    raw = np.empty(array.base_data.size, "uint8")
    po.enqueue_copy(array.queue, raw, array.base_data)
    return np.ndarray(array.shape, array.dtype, raw, array.offset, array.strides)


def test_handles_go_both_ways(queue):
    handles = {
        po.Platform: queue.device.platform,
        po.Device: queue.device,
        po.Context: queue.context,
        po.CommandQueue: queue,
        po.Buffer: cl.Buffer(16),
        po.Event: queue.marker(),
    }
    for their_class, handle in handles.items():
        converted = to_pyopencl(handle)
        assert (type(converted), converted.int_ptr) == (their_class, handle.int_ptr)
        back = from_pyopencl(converted)
        assert (type(back), back) == (type(handle), handle)


def test_images_and_samplers_go_both_ways(theirs, device):
    if not device.image_support:
        pytest.skip("the device has no images")
    pixels = VALUES.reshape(4, 4, 4)
    image, sampler = to_pyopencl(cl.Image.from_host(pixels)), cl.Sampler()
    found = np.empty_like(pixels)
    po.enqueue_copy(theirs, found, image, origin=(0, 0), region=(4, 4))
    assert_array_equal(found, pixels)
    assert_array_equal(from_pyopencl(image).get(), pixels)
    assert from_pyopencl(to_pyopencl(sampler)) == sampler


def test_retains_equal_releases(queue, pool):
    context = cl.Context(queue.device)
    handles = [context, cl.Queue(context), cl.Buffer(16, context=context)]
    handles.append(cl.UserEvent(context=context))
    handles[-1].complete()
    before = [handle.reference_count for handle in handles]
    copies = [from_pyopencl(to_pyopencl(handle)) for handle in handles for _ in range(3)]
    assert handles[2].reference_count > before[2]
    del copies
    assert settles(lambda: [handle.reference_count for handle in handles] == before)

    pooled = pool(64)
    queue.finish()  # the allocator's own command holds a reference, on some drivers a little longer
    count = pooled.reference_count
    to_pyopencl(from_pyopencl(pooled))
    assert settles(lambda: pooled.reference_count <= count and not deferred_release.borrowed)


def test_the_last_release_is_ours(queue):
    counts, buffer = [], cl.Buffer(16)
    address, exported, kind = buffer.int_ptr, to_pyopencl(buffer), buffer._kind

    def spy(pointer):
        counts.append(po.Buffer.from_int_ptr(address).reference_count - 1)
        kind.release(pointer)

    buffer._held().kind = kind._replace(release=spy)
    del buffer, exported
    assert settles(lambda: counts == [1])


def test_an_export_outlives_its_context_and_queue(device):
    with cl.Context(device) as context, cl.Queue(context) as queue:
        exported = to_pyopencl(cl.asarray(VALUES, queue=queue))
    assert stays(lambda: (exported.get() == VALUES).all())


def test_kernels_and_programs_have_arguments_of_their_own(theirs, program):
    x, y = cl.asarray(VALUES), cl.asarray(VALUES)
    kernel, data = to_pyopencl(program.add), to_pyopencl(x).data
    kernel.set_args(data, np.float32(1))
    program.add(y, 5, global_size=64)
    po.enqueue_nd_range_kernel(theirs, kernel, (64,), None)
    from_pyopencl(kernel)(y, 2, global_size=64)
    po.enqueue_nd_range_kernel(theirs, kernel, (64,), None)
    to_pyopencl(program).add(theirs, (64,), None, data, np.float32(10))
    assert_array_equal(x.get(), VALUES + 12)
    assert_array_equal(y.get(), VALUES + 7)


def test_their_program_is_checked_like_ours(theirs, monkeypatch, tmp_path):
    unbuilt = po.Program(theirs.context, SOURCE)
    with pytest.raises(cl.InvalidValue, match=r"build\(\)"):
        from_pyopencl(unbuilt)
    with monkeypatch.context() as patch:  # a program from its cache has other attributes
        patch.setattr(po, "_PYOPENCL_NO_CACHE", False, raising=False)
        built, x = unbuilt.build(cache_dir=str(tmp_path)), cl.asarray(VALUES)
    declarations = "kernel void add(global float *x, float a);"
    program = from_pyopencl(built, declarations=declarations)
    program.add(x, 1, global_size=64)
    from_pyopencl(built.add, declarations=declarations)(x, 2, global_size=64)
    with pytest.raises(cl.ArgumentError, match="for kernels and programs"):
        from_pyopencl(theirs, declarations=declarations)
    assert_array_equal(x.get(), VALUES + 3)
    with pytest.raises(cl.ArgumentError, match="int32"):
        program.add(cl.asarray(np.int32([1])), 3, global_size=1)


VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a[3:],
    "row": lambda a: a[2:3],
    "columns": lambda a: a[1:, 1::3],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "element": lambda a: a[2:3, 5:6].reshape(()),
    "empty": lambda a: a[:0],
}
RECORD = np.dtype([("id", "i2"), ("mass", "f4")], align=True)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "bool", RECORD, po.cltypes.float2])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_keep_their_layout(theirs, view, dtype):
    host = (VALUES % 7).astype(dtype).reshape(8, 8)
    expected, ours = view(host), view(cl.asarray(host))
    exported = to_pyopencl(ours)
    assert_array_equal(elements(exported), expected, strict=True)
    native = pa.to_device(theirs, host)
    strides, offset = expected.strides, expected.ctypes.data - host.ctypes.data
    native = pa.Array(theirs, expected.shape, dtype, "C", None, native.data, offset, strides)
    for imported in from_pyopencl(native), from_pyopencl(exported):
        assert (imported.shape, imported.dtype) == (expected.shape, expected.dtype)
        assert imported.flags.c_contiguous == expected.flags.c_contiguous
        if imported.flags.c_contiguous or dtype == "float32":  # the others need more kernels
            assert_array_equal(imported.get(), expected)
        elif imported.size:
            assert (imported.offset, imported.strides) == (offset, strides)


@pytest.mark.thorough
def test_both_libraries_compute_on_one_array(theirs):
    x = pa.to_device(theirs, VALUES)
    y = from_pyopencl(x[8:])
    for _ in range(5):
        x *= 2
        y += 1
    assert_array_equal(x.get(), VALUES * 32 + 31 * (VALUES >= 8))
    assert_array_equal((to_pyopencl(y[3:]) * 2).get(), 2 * y.get()[3:])


def test_writes_are_seen_in_order(theirs, queue, program, stalled):
    x = cl.asarray(VALUES)
    exported, found = to_pyopencl(x), np.empty_like(VALUES)
    with stalled(queue):
        program.add(x, 1, global_size=64)
        po.enqueue_fill_buffer(theirs, exported.data, np.float32(-1), 0, 16)
        program.add(x, 2, global_size=64)
        read = po.enqueue_copy(theirs, found, exported.data, is_blocking=False)
    queue.finish()
    assert_array_equal(found, np.where(VALUES < 4, 1, VALUES + 3))
    del read  # only now, because dropping it waits


def test_finish_covers_their_commands_while_another_thread_enqueues(theirs, queue, program, small):
    if small:
        pytest.skip("the simulator does not hold commands back")
    x, elsewhere = cl.asarray(VALUES), cl.Queue(queue.context)
    program.add(x, 0, global_size=64).wait()
    gates = [po.UserEvent(theirs.context) for _ in range(2)]

    def open_gates():
        for gate in gates:
            time.sleep(0.01)
            elsewhere.marker()
            gate.set_status(po.command_execution_status.COMPLETE)

    po.enqueue_barrier(theirs, wait_for=gates[:1])
    program.add(x, 1, global_size=64)
    last = po.enqueue_barrier(theirs, wait_for=gates[1:])
    opener = threading.Thread(target=open_gates)
    opener.start()
    queue.finish()
    status = last.command_execution_status
    opener.join()
    assert status == po.command_execution_status.COMPLETE


def test_an_import_comes_after_its_pending_events(theirs, small):
    if small:
        pytest.skip("the simulator does not hold commands back")
    x, gate = pa.to_device(theirs, VALUES), po.UserEvent(theirs.context)
    other = po.CommandQueue(theirs.context)
    x.add_event(po.enqueue_fill_buffer(other, x.data, np.float32(7), 0, 256, wait_for=[gate]))
    try:
        imported = from_pyopencl(x)
        marker = imported.queue.marker()
        assert stays(lambda: not marker.done)
    finally:
        from_pyopencl(gate).complete()
    assert_array_equal(imported.get(), 7)


def test_an_export_carries_an_event_for_other_queues(theirs, queue, program, stalled):
    x = cl.asarray(VALUES)
    with stalled(queue):
        program.add(x, 1, global_size=64)
        moved = to_pyopencl(x).with_queue(po.CommandQueue(theirs.context))
        found, read = moved.get_async()
        moved.queue.flush()
        assert stays(lambda: read.command_execution_status > 0)
    read.wait()
    assert_array_equal(found, VALUES + 1)


def test_an_array_without_a_queue_gets_the_current_one(theirs, queue):
    x = pa.to_device(theirs, VALUES).with_queue(None)
    assert from_pyopencl(x).queue == queue
    with cl.use(cl.Queue(cl.Context(queue.device))), pytest.raises(cl.ArgumentError) as caught:
        from_pyopencl(x)
    assert "with_queue" in str(caught.value)


def test_two_imports_know_whether_they_overlap(theirs):
    x, other = pa.to_device(theirs, VALUES), from_pyopencl(pa.to_device(theirs, VALUES))
    head, tail = from_pyopencl(x[:-1]), from_pyopencl(x[1:])
    assert not head._view.may_overlap(other._view)
    tail[...] = head
    assert_array_equal(x.get(), np.maximum(VALUES - 1, 0))
    assert from_pyopencl(to_pyopencl(other))._view.may_overlap(other._view)
    ours = cl.asarray(VALUES[:61])
    wrapped = pa.Array(theirs, 61, "float32", data=to_pyopencl(ours.buffer))
    assert from_pyopencl(wrapped)._view.may_overlap(ours._view)


def test_an_array_over_a_part_of_a_buffer(theirs, device):
    step = device.mem_base_addr_align // 8
    whole = pa.to_device(theirs, np.arange(step, dtype="float32"))
    part = pa.Array(theirs, 4, "float32", data=whole.data.get_sub_region(step, 32), offset=8)
    assert_array_equal(from_pyopencl(part).get(), step // 4 + 2 + np.arange(4))


def test_our_pool_does_not_reuse_what_they_hold(queue):
    ours = cl.memory_pool(queue)
    assert settles(
        lambda: not deferred_release._due_for_caller.qsize() and not deferred_release._due.qsize()
    )
    x = cl.asarray(VALUES)
    data, address = to_pyopencl(x).data, x._view.block.address
    block = weakref.ref(x._view.block)
    del x
    assert stays(lambda: cl.asarray(-VALUES)._view.block.address != address)
    assert_array_equal(pa.Array(to_pyopencl(queue), 64, "float32", data=data).get(), VALUES)
    idle = ours.idle
    del data
    assert settles(lambda: block() is None)
    assert ours.idle == idle


@pytest.mark.parametrize("last", ["ours", "theirs", "a part of ours", "an export of ours"])
def test_their_pool_waits_for_the_last_holder(theirs, pool, last):
    held = {"theirs": pa.to_device(theirs, VALUES, allocator=pool)}
    held["ours"] = from_pyopencl(held["theirs"])
    held["a part of ours"] = held["ours"].buffer.sub_buffer(0, 16)
    held["an export of ours"] = to_pyopencl(held["ours"])
    held = held[last]
    assert stays(lambda: pool.active_blocks == 1)
    del held
    assert settles(lambda: pool.active_blocks == 0)


@pytest.mark.parametrize("made", ["before", "after"])
def test_their_pool_waits_for_commands_on_a_dropped_queue(theirs, pool, stalled, made):
    queue = cl.Queue(cl.current_queue().context) if made == "before" else None
    buffer, target = from_pyopencl(pa.to_device(theirs, VALUES, pool).data), cl.Buffer(256)
    queue = queue or cl.Queue(buffer.context)
    with stalled(queue):
        queue.copy(buffer, target, 256)
        del queue
        assert stays(lambda: pool.active_blocks == 1)
        cl.Queue(buffer.context)  # which makes the watch let go of the other
        del buffer
        assert stays(lambda: pool.active_blocks == 1)
    assert settles(lambda: pool.active_blocks == 0)
    assert_array_equal(pa.Array(theirs, 64, "float32", data=to_pyopencl(target)).get(), VALUES)


def test_their_pool_waits_for_our_commands_on_the_array(theirs, queue, pool, program, stalled):
    x = from_pyopencl(pa.to_device(theirs, VALUES, allocator=pool))
    with stalled(queue):
        program.add(x, 1, global_size=64)
        cycle = [x]
        cycle.append(cycle)
        del x, cycle
        gc.collect()
        assert stays(lambda: pool.active_blocks == 1)
    assert settles(lambda: pool.active_blocks == 0)


def test_an_explicit_release_is_put_off(theirs, pool):
    x = pa.to_device(theirs, VALUES, allocator=pool)
    imported = from_pyopencl(x)
    x.data.release()
    pa.to_device(theirs, -VALUES, allocator=pool)
    assert_array_equal(imported.get(), VALUES)
    del imported
    assert settles(lambda: pool.active_blocks == 0)


@pytest.mark.parametrize("is_pooled", [False, True])
def test_svm_is_shared_and_kept(theirs, queue, svm_allocator, program, stalled, is_pooled):
    # A pool goes round `Persistent`, so this finds one that holds a real block.
    pools = (tools.SVMPool(svm_allocator) for _ in range(16))
    allocator = next(pool for pool in pools if pool(256).svm_ptr) if is_pooled else svm_allocator
    x = pa.to_device(theirs, VALUES, allocator=allocator)
    imported, result = from_pyopencl(x), cl.Buffer(256)
    program.add(imported, 1, global_size=64)
    assert_array_equal(x.get(), VALUES + 1)
    x.set(-VALUES)
    assert_array_equal(from_pyopencl(x[3:]).get(), -VALUES[3:])
    alive = x.base_data.witness = np.empty(0)
    alive = weakref.ref(alive)
    with stalled(queue):
        queue.copy(imported.buffer, result)
        x.base_data.release()
        del x, imported
        assert stays(lambda: alive() is not None and (not is_pooled or allocator.active_blocks))
    queue.read(result, found := np.empty_like(VALUES))
    assert_array_equal(found, -VALUES)
    assert settles(lambda: queue.finish() or alive() is None)


def test_bare_svm_is_shared_or_refused_with_the_fix(theirs, svm_allocator):
    svm = svm_allocator(256)
    with pytest.raises(cl.ArgumentError, match="data=svm"):
        from_pyopencl(svm)
    try:
        assert from_pyopencl(svm.as_buffer(theirs.context)).host_ptr == svm.svm_ptr
    except cl.UnsupportedError as error:
        assert "data=svm" in str(error)


def test_their_host_memory_outlives_our_commands(theirs, queue, program, stalled):
    host = VALUES.copy()
    alive, result = weakref.ref(host), cl.Buffer(256)
    buffer = from_pyopencl(po.Buffer(theirs.context, READ_WRITE | IN_HOST, hostbuf=host))
    with stalled(queue):
        program.add(buffer, 1, global_size=64)
        queue.copy(buffer, result)
        del host, buffer
        assert stays(lambda: alive() is not None)
    queue.read(result, found := np.empty_like(VALUES))
    assert_array_equal(found, VALUES + 1)
    program.add(result, 1, global_size=1)  # a driver may retain a kernel's last arguments
    assert settles(lambda: queue.finish() or alive() is None)


def test_our_host_memory_outlives_their_commands(theirs, queue, stalled):
    host = VALUES.copy()
    alive, buffer = weakref.ref(host), cl.Buffer.from_host(host, copy=False)
    if queue.context._quirks.frees_under_launches:
        with pytest.raises(cl.UnsupportedError, match="without copy=False"):
            to_pyopencl(buffer)
        with pytest.raises(cl.UnsupportedError, match="without USE_HOST_PTR"):
            data = po.Buffer(theirs.context, READ_WRITE | IN_HOST, hostbuf=host)
            from_pyopencl(pa.Array(theirs, 64, "float32", data=data))
        return
    exported, result = to_pyopencl(buffer), pa.empty(theirs, 64, "float32")
    assert from_pyopencl(exported) == buffer
    with stalled(queue):
        po.enqueue_copy(theirs, result.data, exported)
        del host, buffer, exported
        assert stays(lambda: alive() is not None)
    assert_array_equal(result.get(), VALUES)
    assert settles(lambda: queue.finish() or alive() is None)


def test_what_cannot_be_shared_is_refused_with_the_fix(theirs, queue):
    context = theirs.context
    data = po.Buffer(context, READ_WRITE, 256)
    in_host = po.Buffer(context, READ_WRITE | IN_HOST, hostbuf=VALUES.copy())

    def array(shape=64, dtype="float32", queue=theirs, data=data, **layout):
        return pa.Array(queue, shape, dtype, data=data, **layout)

    elsewhere = to_pyopencl(cl.Queue(cl.Context(queue.device)))
    cases = [
        (array(65), "spans bytes 0 to 260 of a buffer that has 256"),
        (array(2, strides=(-4,)), "spans bytes -4 to 4"),
        (array(2, offset=2), "multiples of the 4 bytes"),
        (array(2, strides=(6,)), "multiples of the 4 bytes"),
        (array(dtype=">f4"), "native byte order"),
        (array(dtype="S4"), "cannot hold"),
        (array(queue=elsewhere), "create both in one context"),
        (array(data=po.Buffer(context, po.mem_flags.READ_ONLY, 256)), "READ_ONLY.*READ_WRITE"),
        (in_host.get_sub_region(0, 16), "given the hostbuf"),
        (po.LocalMemory(4), "no match for a LocalMemory"),
        (VALUES, "cl.asarray"),
        (queue, "pyocl's already"),
        ([data, data], "convert each item"),
        ([1, 2], "cl.asarray"),
    ]
    if cl.QueueFlags.OUT_OF_ORDER in queue.device.queue_on_host_properties:
        unordered = to_pyopencl(cl.Queue(queue.context, out_of_order=True))
        cases.append((array(queue=unordered), "out of order; pass array.with_queue"))
    for given, message in cases:
        with pytest.raises(cl.Error, match=message):
            from_pyopencl(given)
    released, mapped = cl.Buffer(4), cl.Buffer(4)
    released.release()
    with mapped.map():
        cases = [(released, "released"), (mapped, "is mapped"), (data, "already"), (1, "not int")]
        cases += [((queue, queue), "convert each item"), ([1, 2], "cl.asarray")]
        for given, message in cases:
            with pytest.raises(cl.Error, match=message):
                to_pyopencl(given)


MISTAKES = """
    program.add(array, 1, global_size=1)
    program.add(array.data, 1, global_size=1)
    program.add(x, array[0], global_size=1)
    program.add(x, 1, global_size=1, queue=theirs)
    program.add(x, 1, global_size=1, wait_for=event)
    program.add(x, 1, global_size=1, wait_for=[event])
    program.add.bind(array, 1, global_size=1)
    cl.use(theirs).__enter__()
    cl.use(theirs.device).__enter__()
    cl.Queue(theirs.context)
    cl.Context([theirs.device])
    cl.Buffer(4, context=theirs.context)
    cl.Buffer.from_host(array)
    cl.wait_all(event)
    queue.read(array.data, VALUES.copy())
    queue.write(x.buffer, array)
    queue.copy(x.buffer, array.data)
    queue.fill(array.data, 0)
    cl.asarray(array)
    cl.asarray(array[0])
    cl.asarray(array, copy=False)
    cl.asarray([array, array])
    cl.asarray(VALUES, queue=theirs)
    cl.asarray(VALUES, device=theirs.device)
    xp.from_dlpack(array)
    xp.asnumpy(array)
    xp.zeros_like(array)
    sparse.asmatrix(array)
    xp.sum(array)
    xp.sqrt(array)
    xp.add(x, 1, out=array)
    xp.concat([x, array])
    xp.where(array, x, x)
    x + array
    array + x
    x == array
    x @ array
    x[array]
    x.set(array)
    x.get(out=array)
    blas.dot(x, array)
"""


@pytest.mark.parametrize("line", [line.strip() for line in MISTAKES.strip().splitlines()])
def test_their_object_in_place_of_ours_names_the_converter(theirs, queue, program, line):
    names = {"cl": cl, "xp": xp, "blas": blas, "VALUES": VALUES, "x": cl.asarray(VALUES)}
    names.update(array=pa.to_device(theirs, VALUES), event=po.enqueue_marker(theirs))
    with pytest.raises(cl.ArgumentError, match="from_pyopencl"):
        eval(
            line, {**names, "theirs": theirs, "queue": queue, "program": program, "sparse": sparse}
        )


@pytest.mark.parametrize(("cls", "rest"), [(cl.Program, ["source"]), (cl.Buffer, [READ_WRITE, 16])])
def test_their_order_of_arguments_is_told_ours(theirs, context, cls, rest):
    for first, word in ((context, "context"), (theirs.context, "pyocl.interop.from_pyopencl")):
        with pytest.raises(cl.ArgumentError, match=rf"write {cls.__name__}\(\w+, context={word}"):
            cls(first, *rest)


def test_a_driver_that_their_loader_did_not_open(run_python, tmp_path):
    listed = os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
    code = f"""
        import glob, os
        files = glob.glob(os.path.join({listed!r}, "*.icd"))
        os.environ["PYOCL_DRIVERS"] = os.pathsep.join(open(file).read().strip() for file in files)
        from pyocl.interop import from_pyopencl, to_pyopencl
        try:
            theirs = to_pyopencl(cl.asarray(np.float32([1, 2])))
        except cl.UnsupportedError as error:
            assert ".icd file" in str(error)
        else:
            theirs.set(np.float32([3, 4]))
            assert from_pyopencl(theirs).get().tolist() == [3, 4]
            assert theirs.queue.device.name == cl.current_queue().device.name
    """
    run_python(code, OCL_ICD_VENDORS=f"{tmp_path}/")


def test_a_driver_that_only_they_opened_and_exit_with_everything_held(run_python, capsys):
    output = run_python("""
        import os, pyopencl as po, pyopencl.array as pa, pyopencl.tools as tools
        from pyocl.interop import from_pyopencl, to_pyopencl
        try:
            context = po.Context(po.get_platforms()[0].get_devices()[:1])
            queue = po.CommandQueue(context)
            os.environ.update(OCL_ICD_VENDORS=os.path.dirname(__file__), PYOCL_SYSTEM_ONLY="1")
            os.environ.pop("OCL_ICD_FILENAMES", None)
            assert not cl.platforms()
        except po.Error:  # its loader has no driver
            queue = to_pyopencl(cl.current_queue())
        pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
        x = from_pyopencl(pa.to_device(queue, np.float32([1, 2]), allocator=pool))
        back = to_pyopencl(x)
        print(back.get().tolist())
        x.queue.fill(x.buffer, 0)
        from_pyopencl(pool(64))
    """)
    assert (output, capsys.readouterr().err) == ("[1.0, 2.0]\n", "")
