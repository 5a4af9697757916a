"""What is remembered of masks and index arrays spares waits, and never outlives a write."""

import ctypes
import threading

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import address_of
from pyocl._core.base.release_order import drains

STORE = "kernel void store(global int *x, int value) { x[1] = value; }"


def reads(function, *arguments):
    with cl.profile(show=False) as profile:
        function(*arguments)
    return sum(each.name == "read buffer" for each in profile.records)


def test_what_is_unchanged_is_read_once():
    def statements(x, mask, indices):
        for _ in range(3):
            x[mask] = x[mask] + 1
            x[indices] = x[indices] + xp.bincount(indices)[1].astype("int32")

    for _ in range(3):  # a build may run a kernel, so only the last round counts
        x, indices = xp.arange(9, dtype="int32"), xp.asarray([1, 8, 1])
        operands = x, x % 2 == 0, indices
        counts = [reads(statements, *operands) for _ in range(2)]
    assert counts == [3, 0]
    assert_agrees(x, np.int32([6, 13, 8, 3, 10, 5, 12, 7, 26]))


def test_the_markers_of_the_thread_for_releases_are_no_writes(queue):
    x, indices = xp.arange(9, dtype="int32"), xp.asarray([1, 8, 1])
    x[indices]
    thread = threading.Thread(target=drains, args=(address_of(queue), lambda: False))
    thread.start()
    thread.join()
    assert reads(x.__getitem__, indices) == 0


def by_item(x):
    def write(value):
        x[1] = value

    return write


def by_operator(x):
    def write(value):
        xp.add(x * np.int32([1, 0, 1]), np.int32([0, value, 0]), out=x)

    return write


def by_index(x):
    one = xp.asarray([1])
    return lambda value: x.__setitem__(one, value)


def by_kernel(x):
    kernel = cl.Program(STORE).store
    return lambda value: kernel(x, value, global_size=1)


def by_bound_kernel(x):
    kernel = cl.Program(STORE).store
    bound = {value: kernel.bind(x, value, global_size=1) for value in (0, 2, 7)}
    return lambda value: bound[value]()


def by_another_queue(x):
    kernel, queue = cl.Program(STORE).store, cl.Queue()
    return lambda value: kernel(x, value, global_size=1, queue=queue)


def by_buffer(x):
    buffer = x.buffer
    return lambda value: cl.current_queue().write(buffer, np.int32([value]), offset=4)


def by_recording(x):
    kernel, recordings = cl.Program(STORE).store, {value: cl.Recording() for value in (0, 2, 7)}
    for value, recording in recordings.items():
        recording.launch(kernel, x, value, global_size=1)
    return lambda value: recordings[value].replay()


def by_mapping(x):
    mapping = x.buffer.map("int32")

    def write(value):
        with mapping as host:
            host[1] = value

    return write


def by_shared_memory(x):
    try:
        host = np.from_dlpack(x)
    except BufferError:
        pytest.skip("the device has its own memory")

    def write(value):
        x.queue.finish()
        # Older versions of NumPy make `host` read-only.
        ctypes.c_int32.from_address(host[1:].ctypes.data).value = value

    return write


def by_thread(x):
    def write(value):
        thread = threading.Thread(target=x.set, args=([1, value, 0],))
        thread.start()
        thread.join()

    return write


def by_late_thread(x):
    """As when a thread has announced a command, and enqueues it only after another's count."""
    queue, buffer = x._view.stream.queue, x._view.block.buffer

    def write(value):
        thread = threading.Thread(target=lambda: queue.write(buffer, np.int32([value]), offset=4))
        thread.start()
        thread.join()

    return write


@pytest.mark.parametrize(
    "writer",
    [
        *(by_item, by_operator, by_index, by_kernel, by_bound_kernel),
        *(by_another_queue, by_buffer, by_thread, by_recording, by_mapping, by_shared_memory),
        by_late_thread,
    ],
)
def test_any_write_is_noticed(writer):
    x, table = xp.asarray([1, 0, 0], "int32"), xp.asarray([10, 11, 12], "int32")
    write = writer(x)
    for value in (2, 7, 0) * 3:  # often enough to be replayed
        write(value)
        host = np.int32([1, value, 0])
        assert_agrees(xp.flatnonzero(x), np.flatnonzero(host))
        assert_agrees(xp.bincount(x), np.bincount(host))
        if value < 3:
            assert_agrees(table[x], host + 10)
        else:
            with pytest.raises(IndexError, match="index 7"):
                table[x]


def test_facts_are_of_one_view_and_one_length():
    indices, x = xp.asarray([0, 1, 5, 1]), xp.arange(6, dtype="int32")
    assert_agrees(x[:2][indices[:2]], np.int32([0, 1]))
    assert_agrees(x[indices], np.int32([0, 1, 5, 1]))
    for view in (indices, indices[2:], indices[::2]):
        with pytest.raises(IndexError, match="index 5"):
            x[:5][view]
        with pytest.raises(IndexError, match="index 5"):
            x[:5][view] = 0


@pytest.mark.parametrize(
    ("last", "is_unique"), [(70, True), (0, False), (2999, False), (-1, False), (-2930, False)]
)
def test_a_gpu_learns_from_the_range_check_that_no_index_repeats(device_kernels, last, is_unique):
    places = np.random.default_rng(0).permutation(3000)
    places = np.append(places[places != 70], last)
    values, host = np.arange(3000, dtype="int32"), np.zeros(3000, "int32")
    x, indices = xp.asarray(host), xp.asarray(places)
    for _ in range(2):
        with cl.profile(show=False) as profile:
            x[indices] = xp.asarray(values)
        host[places] = values
        assert_agrees(x, host)
        assert any("claim" in each.name for each in profile.records) != is_unique
    for outside in (3000, -3001):
        with pytest.raises(IndexError, match=f"index {outside}"):
            x[xp.asarray(np.append(places[:-1], outside))] = xp.asarray(-values)
    assert_agrees(x, host)


def test_facts_are_bounded_and_go_with_their_array():
    with cl.use(cl.Queue()):
        pool = cl.memory_pool()
        masks = xp.asarray(np.ones((80, 16), bool))
        in_use = []
        for row in range(80):
            xp.flatnonzero(masks[row])
            in_use.append(pool.in_use)
        assert max(in_use[40:]) == max(in_use[:40])
        del masks
        assert pool.in_use == 0


def test_a_replayed_scatter_comes_after_the_readers_of_its_target():
    host = np.arange(12, dtype="int32")
    x, places = xp.asarray(host), np.array([3, 0, 3, -1])
    indices = xp.asarray(places)
    for step in range(8):
        before, expected = x + 1, host + 1
        x[indices], host[places] = 2 * x[step : step + 4], 2 * host[step : step + 4]
        x[indices[:2]] = host[places[:2]] = step
        assert_agrees(before, expected)
        assert_agrees(x, host)
