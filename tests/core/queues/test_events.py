import asyncio
import contextlib
import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.devices.platform import has_version

BEHIND = cl.ExecStatusErrorForEventsInWaitList


@pytest.fixture(scope="module")
def add():
    return cl.Program("kernel void add(global int *a, int n) { *a += n; }").add


@pytest.fixture
def queue():
    """A queue of the test's own, so that a failure cannot hold up the next test."""
    with cl.use(cl.Queue()) as own:
        yield own


@pytest.fixture
def counter(queue):
    return cl.asarray(np.zeros(1, "int32"))


def test_a_user_event_holds_commands_back(add, counter, queue):
    before = add(counter, 1, global_size=1)
    gate = cl.UserEvent()
    events = [add(counter, 10, global_size=1, wait_for=gate), add(counter, 100, global_size=1)]
    queue.flush()
    before.wait()
    for waiting in (gate.wait, events[1].wait, queue.finish, lambda t: cl.wait_all(events, t)):
        with pytest.raises(TimeoutError):
            waiting(0.01)
    assert not any(event.done for event in [gate, *events])
    assert (gate.command_type, gate.queue) == (cl.CommandType.USER, None)
    threading.Timer(0.02, gate.complete).start()
    cl.wait_all(events)
    assert counter.get()[0] == 111
    with pytest.raises(cl.InvalidOperation, match="only once"):
        gate.fail()


def failing(gate):
    gate.pop().fail()


def dropping(gate):
    gate.clear()


def releasing(gate):
    gate[0].release()


def dropping_in_a_cycle(gate):
    cycle = [gate.pop()]
    cycle.append(cycle)


@pytest.mark.parametrize("end", [failing, dropping, dropping_in_a_cycle, releasing])
def test_whatever_is_behind_a_failed_event_raises(add, counter, queue, end):
    add(counter, 0, global_size=1)
    gate, other = [cl.UserEvent()], cl.Queue()
    direct = add(counter, 1, global_size=1, wait_for=gate)
    following = add(counter, 1, global_size=1)
    across = other.marker(following)
    end(gate)
    with pytest.raises(BEHIND, match="user event"):
        counter.get()
    for event in (direct, following, across):
        with pytest.raises(BEHIND):
            event.wait()
        assert event.done
        assert event.status < 0
        with pytest.raises(BEHIND):
            add(counter, 1, global_size=1, wait_for=event)
    counter.set(5)
    add(counter, 1, global_size=1).wait()
    assert counter.get()[0] == 6
    other.finish()


def test_a_wait_shows_what_kernels_have_printed(run_python):
    printed = run_python(r"""
        import os
        say = cl.Program('kernel void say(int n) { printf("%d\\n", n); }').say
        queue = cl.current_queue()
        waits = cl.Event.wait, lambda _: queue.finish(), lambda _: queue.finish(60)
        for n, wait in enumerate(waits):
            wait(say(n, global_size=1))
            os.write(1, b"waited\n")
    """)
    assert printed.split() == ["0", "waited", "1", "waited", "2", "waited"]


def test_one_wait_reports_all_failures_so_far(add, counter):
    gates = [cl.UserEvent() for _ in range(3)]
    for gate in gates:
        add(counter, 1, global_size=1, wait_for=gate)
    for gate in gates:
        gate.fail()
    with pytest.raises(BEHIND):
        counter.get()
    assert counter.get()[0] == 0


@pytest.mark.parametrize("wait", ["get", "finish"])
def test_each_thread_hears_of_a_failure_once(add, counter, queue, wait):
    look = counter.get if wait == "get" else queue.finish
    with ThreadPoolExecutor(1) as other:
        gate = cl.UserEvent()
        add(counter, 1, global_size=1, wait_for=gate)
        other.submit(add, counter, 0, global_size=1, queue=queue).result()
        gate.fail()
        with pytest.raises(BEHIND):
            queue.finish()
        with pytest.raises(BEHIND, match="user event"):
            other.submit(look).result()
        assert other.submit(counter.get).result()[0] == counter.get()[0] == 0


@pytest.mark.parametrize("outcome", ["complete", "fail"])
def test_an_out_of_order_queue_runs_no_cancelled_command(add, device, outcome):
    if cl.QueueFlags.OUT_OF_ORDER not in device.queue_on_host_properties:
        pytest.skip("the device has no out-of-order queues")
    queue, gate, out = cl.Queue(out_of_order=True), cl.UserEvent(), np.zeros(1, "int32")
    added, filled = (cl.Buffer.from_host(out) for _ in range(2))
    launch = add(added, 2, global_size=1, queue=queue, wait_for=gate)
    queue.fill(filled, np.int32(2), wait_for=gate)
    assert launch.queue == queue
    getattr(gate, outcome)()
    with pytest.raises(BEHIND) if outcome == "fail" else contextlib.nullcontext():
        queue.finish()
    queue.finish()
    for buffer in added, filled:
        queue.read(buffer, out)
        assert out[0] == (0 if outcome == "fail" else 2)


def test_await_notices_an_event_dropped_in_a_cycle(queue):
    async def main():
        gate = [cl.UserEvent()]
        event = queue.marker(gate)
        dropping_in_a_cycle(gate)
        await event

    with pytest.raises(BEHIND, match="dropped"):
        asyncio.run(asyncio.wait_for(main(), 30))


def test_a_cancelled_transfer_gives_its_host_memory_back_quietly(counter, queue, monkeypatch):
    reports, gate, host = [], cl.UserEvent(), np.zeros(1, "int32")
    monkeypatch.setattr(threading, "excepthook", reports.append)
    watched = weakref.ref(host)
    queue.read(counter.buffer, host, blocking=False, wait_for=gate)
    del host
    gate.fail()
    with pytest.raises(BEHIND):
        queue.finish()
    while watched() is not None and not reports:
        time.sleep(0.01)
    assert not reports


def test_an_event_that_has_failed_already_is_refused(add, counter, queue):
    gate = cl.UserEvent()
    gate.fail()
    with pytest.raises(BEHIND):
        queue.read(counter.buffer, np.zeros(1, "int32"), wait_for=[gate])
    with pytest.raises(BEHIND):
        cl.wait_all([queue.marker(), gate])
    assert counter.get()[0] == 0


def test_releases_wait_until_user_events_are_set(queue):
    freed, gate, buffer = threading.Event(), cl.UserEvent(), cl.Buffer(4)
    buffer.add_destructor_callback(freed.set)
    queue.marker(gate)
    buffer.release()
    assert not freed.wait(0.05)
    gate.complete()
    assert freed.wait(30)


def test_out_of_order_queues_follow_events_and_barriers(add, device):
    if cl.QueueFlags.OUT_OF_ORDER not in device.queue_on_host_properties:
        with pytest.raises(cl.UnsupportedError, match="out-of-order"):
            cl.Queue(out_of_order=True)
        return
    queue, gate = cl.Queue(out_of_order=True), cl.UserEvent()
    buffer, out = cl.Buffer(4), np.zeros(1, "int32")
    zeroed = queue.fill(buffer, 0, wait_for=gate)
    add(buffer, 2, global_size=1, queue=queue, wait_for=zeroed)
    queue.barrier()
    read = queue.read(buffer, out, blocking=False)
    with pytest.raises(cl.WaitTimeout, match="user event"):
        read.wait(0.01)
    gate.complete()
    queue.finish()
    assert (queue.out_of_order, out[0]) == (True, 2)


@pytest.mark.parametrize("outcome", ["complete", "fail"])
def test_callbacks_run_once_off_the_drivers_threads(add, counter, outcome):
    gate, seen, called = cl.UserEvent(), [], threading.Event()

    def callback(event):
        seen.append((event.status == 0, threading.current_thread().name))
        called.set()

    add(counter, 1, global_size=1, wait_for=gate).add_callback(callback)
    assert not called.wait(0.05)
    getattr(gate, outcome)()
    assert called.wait(30)
    time.sleep(0.05)
    assert seen == [(outcome == "complete", "pyocl callbacks")]


def test_a_callback_may_raise_or_wait(add, counter, queue, monkeypatch):
    reported, seen, ended, gate = [], [], threading.Event(), cl.UserEvent()
    monkeypatch.setattr(threading, "excepthook", lambda report: reported.append(report.exc_type))
    first = queue.marker()
    first.wait()
    add(counter, 3, global_size=1, wait_for=gate)

    def waits(event):
        first.add_callback(lambda event: gate.complete())
        seen.append(counter.get()[0])
        ended.set()

    first.add_callback(lambda event: 1 / 0)
    first.add_callback(waits, cl.ExecutionStatus.SUBMITTED)
    assert ended.wait(30)
    assert (reported, seen) == ([ZeroDivisionError], [3])


def test_await(add, counter):
    async def main():
        gate = cl.UserEvent()
        asyncio.get_running_loop().call_later(0.02, gate.complete)
        await add(counter, 4, global_size=1, wait_for=gate)
        gate = cl.UserEvent()
        asyncio.get_running_loop().call_soon(gate.fail)
        with pytest.raises(BEHIND):
            await gate

    asyncio.run(main())
    assert counter.get()[0] == 4


def test_profiling(add, counter, device):
    with pytest.raises(cl.ProfilingInfoNotAvailable, match="profiling=True"):
        _ = add(counter, 1, global_size=1).duration
    if "rusticl" in device.platform.name:
        pytest.skip("the driver reports no times")
    start = time.monotonic()
    event = add(counter, 1, global_size=1, queue=cl.Queue(profiling=True))
    assert 0 < event.duration <= time.monotonic() - start
    assert event.time_queued <= event.time_started < event.time_ended


def test_timers(device):
    try:
        before = device.host_timer()
    except cl.UnsupportedError as error:
        assert device.name in str(error)
        pytest.skip("the device has no timers")
    device_time, host_time = device.device_and_host_timer()
    assert device_time > 0
    assert before <= host_time <= device.host_timer()


def test_context_from_type_and_its_destructor(device):
    context = cl.Context.from_type("gpu" if device.is_gpu else "cpu", device.platform)
    assert device in context.devices
    if not has_version(device.platform, 3, 0):
        with pytest.raises(cl.UnsupportedError, match="destructor"):
            context.add_destructor_callback(print)
        return
    freed, buffer = threading.Event(), cl.Buffer(4, context=context)
    context.add_destructor_callback(freed.set)
    context.release()
    assert not freed.wait(0.05)
    del buffer
    gc.collect()
    assert freed.wait(30)


@pytest.mark.parametrize("timeout", [-1, "1", float("nan")])
def test_bad_timeouts(queue, timeout):
    with pytest.raises(cl.InvalidValue, match="seconds"):
        queue.finish(timeout)


def test_failing_with_no_event_kept(run_python):
    printed = run_python("""
        queue, x = cl.current_queue(), cl.asarray(np.zeros(4, "int32"))
        kernel = cl.Program("kernel void k(global int *a) { *a += 1; }").k
        bound, recording = kernel.bind(x, global_size=1), cl.Recording()
        for _ in range(2):
            recording.launch(kernel, x, global_size=1)
            recording.fill(x, 1)
        gate = cl.UserEvent()
        queue.fill(x.buffer, 0, wait_for=gate)
        commands = [bound, recording.replay, queue.marker, lambda: kernel(x, global_size=1)]
        for command in commands * 2:
            command()
        gate.fail()
        try:
            queue.finish()
        except cl.ExecStatusErrorForEventsInWaitList:
            x.set(3)
            print(x.get())
    """)
    assert printed == "[3 3 3 3]\n"


def test_a_user_event_can_hold_one_queue_back_through_another():
    first, second, gate = cl.Queue(), cl.Queue(), cl.UserEvent()
    first.barrier(gate)
    last = second.marker(first.marker())
    gate.complete()
    last.wait(timeout=20)
    assert last.status == cl.ExecutionStatus.COMPLETE
