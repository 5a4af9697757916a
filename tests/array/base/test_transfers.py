import gc
from concurrent.futures import thread

import numpy as np
import pytest
from agreement import assert_agrees, values

import pyocl as cl
import pyocl.array as xp
from pyocl._core.memory.host_memory import is_pinned, works_in_host_memory
from pyocl._runtime import staging


@pytest.fixture
def staged_queue(context, monkeypatch):
    """A queue that stages even small transfers, whatever its device."""
    monkeypatch.setattr(staging, "STAGED_FROM", 1000)
    monkeypatch.setattr(staging, "SMALL_BYTES", 100)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 384)
    queue = cl.Queue(context)
    xp.empty(0, "int8", queue=queue)._view.stream.staging._is_discrete = True
    return queue


@pytest.fixture
def sharing(queue):
    if not works_in_host_memory(queue):
        pytest.skip("the device has memory of its own")


def test_a_pinned_array_is_a_numpy_array_for_both_directions():
    pinned, expected = xp.empty_pinned((5, 7), "int32"), values("int32", (5, 7))
    assert type(pinned) is np.ndarray and is_pinned(pinned[1:].T) and not is_pinned(expected)
    pinned[...] = expected
    array = cl.asarray(pinned)
    pinned[...] = 0
    assert array.get(out=pinned) is pinned
    np.testing.assert_array_equal(pinned, expected)
    assert xp.empty_pinned(0, "int8").shape == (0,)


def test_pinned_memory_lasts_as_long_as_a_view_and_no_longer(run_python):
    printed = run_python("""
        import gc, time, pyocl.array as xp
        from pyocl._core.base.handle import living_states
        def buffers():
            return sum(getattr(state, "nbytes", 0) == 123_456 for _, state in living_states())
        row = xp.empty_pinned((2, 61_728), "uint8")[1]
        gc.collect(); time.sleep(0.1)
        row[:] = 7
        print(buffers(), int(cl.asarray(row)[-1]))
        del row
        deadline = time.monotonic() + 20
        while buffers() and time.monotonic() < deadline:
            time.sleep(0.01)
        print(buffers())
        kept_to_the_exit = xp.empty_pinned(9, "uint8")
    """)
    assert printed.split() == ["1", "7", "0"]


@pytest.mark.parametrize("count", [250, 1003, 1152])
def test_staged_transfers_move_every_byte_and_no_other(staged_queue, count):
    expected = np.arange(count + 9, dtype="int32")
    array = cl.asarray(expected, queue=staged_queue)
    array[4:-5] = expected[4:-5] = -expected[4:-5]
    assert_agrees(array, expected)
    assert_agrees(array[3:-6], expected[3:-6])
    assert array._view.stream.staging._idle


def test_staged_transfers_go_on_when_pools_take_no_work(staged_queue, monkeypatch):
    expected = np.arange(1003, dtype="int32")
    with monkeypatch.context() as patch:
        patch.setattr(thread, "_shutdown", True)  # as while Python waits for a program's own pool
        found = cl.asarray(expected, queue=staged_queue).get()
    np.testing.assert_array_equal(found, expected)


@pytest.mark.gpu_only
def test_a_large_transfer_works_while_python_exits(run_python):
    printed = run_python("""
        import atexit
        host = np.arange(10_000_001, dtype="int32")
        array = cl.asarray(host)
        print((array.get() == host).all())
        atexit.register(lambda: print((array.get() == host).all()))
    """)
    assert printed.split() == ["True", "True"]


def test_hosts_of_any_layout_go_both_ways():
    host = values("int32", (4, 6))
    array = cl.asarray(np.asfortranarray(host))
    assert_agrees(array, host)
    np.testing.assert_array_equal(array.get(out=np.empty((6, 4), "int32").T), host)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        ([0, 0], TypeError),
        (np.empty(2, "int64"), TypeError),
        (np.empty(3, "int32"), ValueError),
        (np.broadcast_to(np.int32(0), 2), ValueError),
    ],
)
def test_an_unsuitable_target_is_refused(out, error):
    with pytest.raises(error, match=r"np.empty\(\(2,\), 'int32'\)"):
        xp.empty(2, "int32").get(out=out)


def test_a_cpu_device_works_in_numpys_memory(sharing, queue):
    host = np.arange(40, dtype="int32")
    array = xp.asarray(host[::-1][3:9], copy=False)
    array[1:] = array[:-1]
    queue.finish()
    assert host[30:38].tolist() == [30, 32, 33, 34, 35, 36, 36, 37]
    host[36] = -1
    del host
    gc.collect()
    assert array.get().tolist() == [-1, 36, 35, 34, 33, 32]


def test_numpy_works_in_a_cpu_devices_memory(sharing):
    array = cl.asarray(np.arange(6, dtype="int32"))
    host = np.asarray(array[::-2], copy=False)
    host[0] = 50
    assert array.get().tolist() == [0, 1, 2, 3, 4, 50]
    del array
    cl.asarray(np.zeros(6, "int32")).get()  # would take the memory, were it back in the pool
    assert host.tolist() == [50, 3, 1]


def test_two_arrays_over_one_host_array_may_overlap(sharing):
    host = np.arange(5000, dtype="int32")
    later, earlier = xp.asarray(host[1:], copy=False), xp.asarray(host[:-1], copy=False)
    later[...] = earlier
    assert later.get().tolist() == list(range(4999))
    later[...] = host[:-1]
    assert later.get().tolist() == [0, *range(4998)]


def test_a_copy_that_cannot_be_avoided_is_refused():
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(np.frombuffer(bytes(8), "int32"), copy=False)


def test_a_fetch_is_not_overwritten_by_the_next(staged_queue):
    view = cl.asarray(np.arange(9, dtype="uint8"), queue=staged_queue)._view
    view.stream.staging.store(view.block.buffer, 7, np.uint8([70, 80]))
    parts = [view.stream.staging.fetch(view.block.buffer, offset, 2) for offset in (1, 6)]
    assert [part.tolist() for part in parts] == [[1, 2], [6, 70]]


def test_a_small_host_operand_is_copied_at_once():
    x, host = xp.zeros(3, "int32"), np.zeros(3, "int32")
    sums = []
    for step in range(50):
        host[:] = step
        sums.append(x + host)
    assert [each.tolist() for each in sums] == [[step] * 3 for step in range(50)]
