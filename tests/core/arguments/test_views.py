"""Views to which no pointer can point, and arguments that say how they are passed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import state_of

SOURCE = """
#define I get_global_id(0)
kernel void add(global const float *x, global float *y) { y[I] += x[I]; }
kernel void count(global float *y) { y[I] += 1 + I; }
kernel void both(global float *a, global float *b) { a[I] += 1; b[I] *= 2; }
kernel void sum(global const float *a, global const float *b, global float *y) {
    y[I] = a[I] + b[I];
}
kernel void bits(global uint *y, float a, float2 b) { y[0] = as_uint(a); y[1] = as_uint(b.y); }
"""


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


def called(kernel, *args, **keywords):
    return lambda: kernel(*args, **keywords)


def bound(kernel, *args, **keywords):
    return kernel.bind(*args, **keywords)


def recorded(kernel, *args, queue=None, **keywords):
    recording = cl.Recording(queue)
    recording.launch(kernel, *args, **keywords)
    return recording.replay


WAYS = pytest.mark.parametrize("way", [called, bound, recorded])


def numbers(*shape):
    host = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    return host, cl.asarray(host)


@WAYS
@pytest.mark.parametrize("is_own_queue", [True, False])
@pytest.mark.parametrize("key", [np.s_[1], np.s_[1:], np.s_[1, 2:4], np.s_[:, 1], np.s_[::-1, ::2]])
def test_the_kernel_sees_the_view_and_writes_to_it(program, way, is_own_queue, key):
    host, x = numbers(3, 5)
    part = host[key]
    view = x[key] if part.flags.c_contiguous else cl.write_back(x[key])
    launch = way(
        program.count, view, global_size=part.size, queue=None if is_own_queue else cl.Queue()
    )
    for _ in range(2):
        x *= 2
        host *= 2
        launch()
        part += 1 + np.arange(part.size).reshape(part.shape)
    np.testing.assert_array_equal(x.get(), host)


def test_a_recording_keeps_its_order_around_a_view(program):
    (_, x), (_, y) = numbers(4), numbers(4)
    recording = cl.Recording()
    recording.fill(x, 1)
    recording.launch(program.count, x[1:], global_size=3)
    recording.launch(program.add, x[2:], y[1:3], global_size=2)
    recording.copy(y, x)
    recording.replay().wait()
    assert x.get().tolist() == [0, 4, 6, 3]


def test_the_copies_lie_between_wait_for_and_the_event(program):
    (_, x), writer, reader, go = numbers(4), cl.Queue(), cl.Queue(), cl.UserEvent()
    buffer, out = x.buffer, np.zeros(4, "float32")
    program.count(x[1:], global_size=3).wait()
    filled = writer.fill(buffer, np.float32(10), wait_for=go)
    event = program.count(x[1:], global_size=3, wait_for=filled)
    go.complete()
    reader.read(buffer, out, wait_for=event)
    assert out.tolist() == [10, 11, 12, 13]


def test_a_cancelled_launch_leaves_the_view_alone(program):
    queue, go = cl.Queue(), cl.UserEvent()
    x = xp.arange(4, dtype="float32", queue=queue)
    buffer, out = x.buffer, np.zeros(4, "float32")
    queue.finish()
    event = program.count(x[1:], global_size=3, queue=queue, wait_for=go)
    go.fail()
    with pytest.raises(cl.Error):
        event.wait()
    cl.Queue().read(buffer, out)
    assert out.tolist() == [0, 1, 2, 3]


def test_threads_lose_no_write(program):
    x = xp.zeros(2, "float32")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: program.count(x[1:], global_size=1), range(40)))
    assert x.get().tolist() == [0, 40]


def test_views_that_share_no_written_element(program):
    _, x = numbers(5)
    program.both(x[1:3], x[3:], global_size=2)
    assert x.get().tolist() == [0, 2, 3, 6, 8]
    program.both(cl.write_back(x[:4:2]), cl.write_back(x[1::2]), global_size=2)
    assert x.get().tolist() == [1, 4, 4, 12, 8]
    y = xp.zeros(4, "float32")
    program.sum(x[1:], x[:-1], y, global_size=4)
    assert y.get().tolist() == [5, 8, 16, 20]


def test_a_view_that_is_passed_twice_is_one_memory(program):
    _, x = numbers(3)
    program.both(x[1:], x[1:], global_size=2)
    assert x.get().tolist() == [0, 4, 6]


@WAYS
def test_other_overlaps_are_refused_with_the_fix(program, way):
    _, x = numbers(4)
    for pair in (x[1:], x), (x[:-1], x[1:]), (x.buffer, x[1:]), (x, cl.write_back(x[::-1])):
        with pytest.raises(cl.ArgumentError, match=r"overlaps .* a .copy\(\) of the one"):
            way(program.add, *pair, global_size=3)()
    way(program.add, x[:-1].copy(), x[1:], global_size=3)()
    assert x.get().tolist() == [0, 1, 3, 5]


def test_writes_that_would_be_lost_are_refused(program):
    _, x = numbers(4)
    repeated = xp.broadcast_to(x[1:2], (4,))
    with pytest.raises(cl.ArgumentError, match=r"pass y.copy\(\)"):
        program.count(cl.write_back(repeated), global_size=4)
    for wrap in cl.write_back, cl.unchecked:
        with pytest.raises(cl.ArgumentError, match="read-only"):
            program.count(wrap(x[1]), global_size=1)
    with pytest.raises(cl.ArgumentError, match="write_back"):
        program.count(cl.unchecked(x[::2]), global_size=2)
    with pytest.raises(cl.ArgumentError, match="pyocl.asarray"):
        cl.write_back(np.zeros(2))


def test_tuning_leaves_a_view_as_it_was(program):
    host, x = numbers(17)
    for view in x[1:9], cl.write_back(x[1::2]):
        assert program.count.tune(view, global_size=8, candidates=[1, 2]) in (1, 2)
    np.testing.assert_array_equal(x.get(), host)


@WAYS
def test_unchecked_passes_the_bytes(program, way):
    y, pair = xp.zeros(4, "int32"), cl.unchecked(np.int32([0, 7]))
    for view in y[1:3], cl.write_back(y[::3]):
        way(program.bits, cl.unchecked(view), cl.unchecked(np.int32(2)), pair, global_size=1)()
    assert y.get().tolist() == [2, 2, 7, 7]
    way(program.bits, cl.unchecked(y), cl.unchecked(1), cl.unchecked(bytes(8)), global_size=1)()
    assert y.get().tolist() == [0x3F800000, 0, 7, 7]


def test_unchecked_is_for_one_argument_of_one_call(program):
    y = xp.zeros(2, "int32")
    program.bits(cl.unchecked(y), 0, (0, 0), global_size=1)
    for arguments, message in [
        ((y, 0, (0, 0)), "the array is int32"),
        ((cl.unchecked(y), cl.unchecked(np.float64(1)), (0, 0)), "has 8 bytes; pass one of 4"),
        ((cl.unchecked(np.zeros(1, "int64")), 0, (0, 0)), "host memory"),
        ((cl.unchecked(4096), 0, (0, 0)), "pass a pyocl.Array"),
    ]:
        with pytest.raises(cl.ArgumentError, match=message):
            program.bits(*arguments, global_size=1)


def test_the_event_has_the_times_of_the_kernel(program):
    timed = cl.Queue(profiling=True)
    x = xp.zeros(3, "float32", queue=timed)
    event = program.count(x[1:], global_size=2, queue=timed)
    kernel = state_of(event).timed_by
    assert kernel.command_type is cl.CommandType.NDRANGE_KERNEL
    if timed.device.profiling_timer_resolution:
        assert (event.time_started, event.time_ended) == (kernel.time_started, kernel.time_ended)
