"""The memory pool: what it reuses, what it must not, and what it reports."""

import gc
import itertools
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp

KB = 1024


@pytest.fixture(scope="module")
def add():
    source = "kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }"
    return cl.Program(source).add


@pytest.fixture
def pool(context):
    with cl.use(cl.Queue(context)):
        yield cl.memory_pool()


def full(count, value):
    return cl.asarray(np.full(count, value, "int32"))


def test_dropped_memory_serves_the_next_array(pool):
    for _ in range(10):
        xp.empty(4 * KB, "u1")
    assert (pool.allocations, pool.in_use, pool.idle, pool.peak) == (1, 0, 4 * KB, 4 * KB)
    assert "4,096 idle" in repr(pool)
    assert pool.release_idle() == 4 * KB
    pool.reset_peak()
    assert (pool.idle, pool.peak) == (0, 0)


def test_a_view_keeps_the_memory(pool):
    view = full(256, 1)[10:20]
    other = full(256, 2)
    assert view.get().tolist() == [1] * 10
    assert pool.in_use == 2 * other.nbytes


def test_each_queue_has_one_pool(pool, context):
    assert cl.memory_pool(xp.empty(1, "u1").queue) is pool
    assert cl.memory_pool(cl.Queue(context)) is not pool


def test_size_classes_waste_little(pool):
    pool.idle_limit = 0
    for nbytes in [0, 1, 16, 17, 511, 513, 1000, 4097, 65536, 65537, 10**6, 2**22 + 1]:
        array = xp.empty(nbytes, "u1")
        assert nbytes <= pool.in_use <= nbytes + max(16, nbytes // 16)
        del array


def test_a_driver_that_checks_bounds_gets_exact_sizes(pool, small):
    array = xp.empty(1001, "u1")
    assert (pool.in_use == array.nbytes) == small


def test_idle_memory_is_bounded_and_the_oldest_goes(pool):
    pool.idle_limit = 64 * KB
    for count in range(1, 33):
        xp.empty(count * KB, "u1")
        assert 0 < pool.idle <= 64 * KB
    before = pool.allocations
    xp.empty(32 * KB, "u1")
    assert pool.allocations == before
    too_large = xp.empty(128 * KB, "u1")
    xp.empty(KB, "u1")
    idle = pool.idle
    del too_large
    assert pool.idle == idle > 0
    pool.idle_limit = 0
    assert pool.idle == 0


def test_temporaries_may_fill_the_limit(pool, device):
    assert pool.idle_limit == device.global_mem_size // 4
    pool.idle_limit = 48 * KB
    for _ in range(5):
        temporaries = [xp.empty(16 * KB, "u1") for _ in range(3)]
        temporaries.clear()
    assert (pool.allocations, pool.idle) == (3, 48 * KB)


def test_sizes_that_are_not_reused_go_from_half_the_limit(pool):
    pool.idle_limit = 128 * KB
    for count in range(1, 33):
        array = xp.empty(count * KB, "u1")
        assert pool.idle <= 64 * KB
        del array


def test_the_number_of_idle_buffers_is_bounded(pool):
    arrays = [xp.empty(16, "u1") for _ in range(1030)]
    arrays.clear()
    assert pool.idle == 1024 * 16


def test_mistakes_raise(pool):
    with pytest.raises(cl.InvalidValue, match="-1"):
        pool.idle_limit = -1
    with pytest.raises(cl.ArgumentError, match="idle_limit"):
        pool.idle_limit = "1 GB"
    with pytest.raises(cl.ArgumentError, match="memory_pool"):
        cl.MemoryPool()
    with pytest.raises(cl.ArgumentError, match="pickled"):
        pickle.dumps(pool)


def test_an_array_passed_to_a_kernel_on_its_queue_is_reused(pool, add):
    for value in range(5):
        array = full(1000, value)
        add(array, 1, global_size=1000)
        add(array[256:], 1, global_size=744)
        assert array.get().tolist() == [value + 1] * 256 + [value + 2] * 744
        del array
    assert pool.allocations == 1


def test_a_bound_launch_and_a_recording_keep_their_arrays(pool, add):
    bound, recording = add.bind(full(64, 0), 1, global_size=64), cl.Recording()
    recording.launch(add, full(64, 0), 1, global_size=64)
    recording.fill(full(64, 0), 9)
    others = [full(64, 5) for _ in range(3)]
    bound()
    recording.replay()
    assert [other.get().tolist() for other in others] == [[5] * 64] * 3


@pytest.mark.parametrize(
    "keep",
    [
        lambda array: array.buffer,
        lambda array: array.buffer.sub_buffer(0, 400),
        lambda array: cl.Buffer.from_int_ptr(array[5:].buffer.int_ptr),
    ],
)
@pytest.mark.parametrize("count", [256, 257])
def test_exposed_memory_is_never_reused(pool, keep, count):
    buffer = keep(full(count, 1))
    assert (pool.in_use, pool.idle) == (0, 0)
    full(count, 2)
    with buffer.map("int32") as view:
        assert set(view.tolist()) == {1}


def test_an_exposed_buffer_has_no_spare_bytes(pool):
    array = full(257, 1)
    assert array.buffer == array[3:].buffer
    with array.buffer.map("int32") as view:
        view[:] = np.arange(257)
        with pytest.raises(cl.InvalidOperation, match="mapped"):
            array[::2].copy()
    assert array.get().tolist() == list(range(257))


@pytest.mark.parametrize("recorded", [False, True])
def test_memory_pending_on_another_queue_is_not_written_under_a_new_array(pool, add, recorded):
    other, gate, array = cl.Queue(), cl.UserEvent(), full(256, 1)
    if recorded:
        with cl.Recording(other) as recording:
            recording.fill(array, 7)
            event = recording.replay(wait_for=gate)
        del recording
    else:
        event = add(array, 7, global_size=256, queue=other, wait_for=gate)
    del array
    successor = xp.zeros(256, "int32")
    gate.complete()
    event.wait()
    assert not successor.get().any()
    assert recorded or pool.allocations == 2


@pytest.mark.parametrize("order", list(itertools.permutations(["queue", "user", "array"])))
def test_a_finalizer_in_an_array_s_cycle_still_has_the_array(context, add, order):
    results = []

    class User:
        def __del__(self):
            array = self.parts["array"]
            with cl.use(array.queue):
                full(1024, 9)
                add(self.view, 1, global_size=512)
                results.append((array.copy().get().tolist(), array))

    parts, queue = {}, cl.Queue(context)
    makers = {
        "queue": queue._share,
        "user": User,
        "array": lambda queue=queue: cl.asarray(np.ones(1024, "int32"), queue=queue),
    }
    for name in order:
        parts[name] = makers[name]()
    parts["user"].parts, parts["user"].view = parts, parts["array"][512:]
    add(parts["user"].view, 1, global_size=512, queue=queue)
    del parts, queue, makers
    gc.collect()
    [(seen, revived)] = results
    cl.asarray(np.zeros(1024, "int32"), queue=revived.queue)
    assert seen == revived.get().tolist() == [1] * 512 + [3] * 512


def test_a_finalizer_cannot_allocate_from_a_collected_pool(context):
    queue = cl.Queue(context)
    xp.empty(16, "u1", queue=queue)
    allocate = queue._stream.allocate
    del queue
    with pytest.raises(cl.ReleasedError, match="queue"):
        allocate(16)


def test_a_pool_goes_with_its_queue(context):
    queue = cl.Queue(context)
    assert float(cl.blas.nrm2(cl.asarray(np.float32([3, 4]), queue=queue))) == 5
    pool = weakref.ref(cl.memory_pool(queue))
    del queue
    assert pool() is None


def test_threads_never_share_a_block(pool):
    queue, holders = cl.current_queue(), {}
    pool.idle_limit = 8 * KB

    def work(me):
        for step in range(1000):
            cycle = [xp.empty(256 << step % 4, "u1", queue=queue)]
            address = cycle[0]._view.block.address
            assert holders.setdefault(address, me) == me
            if step % 50 == 0:
                pool.release_idle()
                cycle.append(cycle)
            del holders[address]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    gc.collect()
    assert pool.idle == pool.release_idle() <= 8 * KB
    assert (pool.in_use, pool.idle) == (0, 0)
