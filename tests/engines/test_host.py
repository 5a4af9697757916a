"""NumPy's libraries on a CPU device's memory keep the queue's order."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import state_of
from pyocl._engines.base import View, host, on_host, on_host_now, planned
from pyocl._engines.dense import host_blas
from pyocl._runtime import stream_for

NUMBERS = np.arange(12, dtype="float32")


@pytest.fixture(autouse=True)
def _needs_host_libraries():
    if not stream_for(None).traits.uses_host_libraries:
        pytest.skip("NumPy cannot work in the device's memory")


@pytest.fixture
def own_queue(context):
    with cl.use(queue := cl.Queue(context)):
        yield queue


def negated(x):
    result = xp.empty_like(x)
    on_host(np.negative, [x._view], [result._view])
    return result


def negate(x):
    on_host(lambda values: np.negative(values, values), [], [x._view])


@pytest.mark.parametrize("part", [np.s_[:], np.s_[::-3], np.s_[5:], np.s_[12:], np.s_[3, ...]])
@pytest.mark.parametrize("is_exposed", [False, True])
def test_it_works_in_the_arrays_own_memory(part, is_exposed):
    x, expected = xp.asarray(NUMBERS), NUMBERS.copy()
    if is_exposed:
        assert x.buffer.nbytes == NUMBERS.nbytes
    negate(x[part])
    expected[part] *= -1
    np.testing.assert_array_equal(x.get(), expected)


def test_nothing_is_copied():
    x = xp.asarray(NUMBERS)
    address = on_host_now(lambda values: values.ctypes.data, [x._view], [])
    assert address == np.asarray(x, copy=False).ctypes.data


def test_pending_arrays_are_computed_before_it_reads_or_writes():
    x = xp.asarray(NUMBERS)
    doubled, tripled = x + x, x + x + x
    result = negated(doubled)
    negate(x)
    np.testing.assert_array_equal(result.get(), -2 * NUMBERS)
    np.testing.assert_array_equal(tripled.get(), 3 * NUMBERS)


def test_a_planned_function_is_never_replayed_without_it():
    @planned
    def function(x):
        result = View.empty(x._view.stream, x.dtype, x.shape)
        on_host(np.negative, [x._view], [result])
        return xp.Array._of(result)

    for shift in range(8):
        np.testing.assert_array_equal(function(xp.asarray(NUMBERS + shift)).get(), -NUMBERS - shift)


def test_it_runs_later_behind_a_user_event(own_queue):
    x, gate, calls = xp.asarray(NUMBERS), cl.UserEvent(), []
    own_queue.marker(gate)
    on_host(lambda _: calls.append(1), [x._view], [])
    # The temporaries' memory is reused before any of it is written.
    result = negated(negated(negated(x + x))[::-1]) + x
    assert not calls
    gate.complete()
    np.testing.assert_array_equal(result.get(), NUMBERS - 2 * NUMBERS[::-1])
    assert calls == [1]


def test_a_failed_event_cancels_it(run_python):
    run_python("""
        import pytest
        from pyocl._engines.base import on_host
        x, gate, calls = cl.asarray(np.ones(4, "float32")), cl.UserEvent(), []
        x.queue.marker(gate)
        on_host(lambda _: calls.append("before"), [], [x._view])
        gate.fail()
        on_host(lambda _: calls.append("after"), [], [x._view])
        with pytest.raises(cl.Error, match="a user event has failed"):
            x.queue.finish()
        on_host(lambda _: calls.append("told"), [], [x._view])
        x.queue.finish()
        assert calls == ["told"], calls
    """)


def test_it_does_not_wait_for_a_queue_that_waits_for_the_caller(own_queue, monkeypatch):
    monkeypatch.setattr(host, "PATIENCE_SECONDS", 0.01)
    x, go = xp.asarray(NUMBERS), threading.Event()
    own_queue.run_native(lambda: go.wait(60))
    result = negated(x)
    go.set()
    np.testing.assert_array_equal(result.get(), -NUMBERS)


@pytest.mark.parametrize("wait", [xp.Array.get, xp.Array.item, lambda x: x.queue.marker().wait()])
def test_a_late_error_is_raised_by_the_next_wait(own_queue, monkeypatch, wait):
    x, gate, reported = xp.asarray(NUMBERS[:1]), cl.UserEvent(), []
    monkeypatch.setattr(threading, "excepthook", reported.append)
    with pytest.raises(ZeroDivisionError):
        on_host(lambda _: 1 / 0, [], [x._view])
    own_queue.marker(gate)
    on_host(lambda _: 1 / 0, [], [x._view])
    gate.complete()
    with pytest.raises(ZeroDivisionError):
        wait(x)
    wait(x)
    assert [each.exc_type for each in reported] == [ZeroDivisionError]


def test_a_caller_can_wait_for_the_outcome(own_queue):
    x, gate = xp.asarray(NUMBERS), cl.UserEvent()
    own_queue.marker(gate)
    threading.Timer(0.02, gate.complete).start()
    assert on_host_now(np.sum, [x._view], []) == 66
    with pytest.raises(np.linalg.LinAlgError):
        on_host_now(np.linalg.inv, [x._view], [])


def test_threads_share_a_queue_and_an_operand():
    x = xp.asarray(NUMBERS)

    def work(count):
        total = x
        for _ in range(count):
            total = x + negated(negated(total))
        return total.get()

    with ThreadPoolExecutor(4) as pool:
        for count, total in enumerate(pool.map(work, range(20, 24)), 21):
            np.testing.assert_array_equal(total, count * NUMBERS)


def test_ctrl_c_ends_its_wait(run_python):
    run_python("""
        import _thread, signal, threading, pytest
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        from pyocl._engines.base import host
        host.PATIENCE_SECONDS = 100
        x, go, calls = cl.asarray(np.ones(4, "float32")), threading.Event(), []
        x.queue.run_native(lambda: go.wait(100))
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main).start()
            host.on_host(calls.append, [], [x._view])
        go.set()
        assert host.on_host_now(np.sum, [x._view], []) == 4 and not calls
    """)


def test_a_profile_names_and_times_it():
    x = xp.asarray(NUMBERS)
    with cl.profile(show=False) as profile:
        negated(x)
    [total] = [each for each in profile.totals if each.kind == "kernel"]
    assert (total.name, total.calls, total.untimed) == ("negative: NumPy", 1, 0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64", "int32"])
def test_large_products_go_to_blas(own_queue, monkeypatch, dtype):
    monkeypatch.setattr(host_blas, "WORK_PER_UNIT", 1)
    monkeypatch.setattr(host_blas, "SHORTEST_SIDE", 6)
    values = np.random.default_rng(0).integers(-4, 5, (2, 12, 12)).astype(dtype)
    x = xp.asarray(values)
    for product in (
        lambda x: x @ x.mT,
        lambda x: x[:, 1:8] @ x[0, :, 3:],
        lambda x: x[0, ::-1, ::2] @ x[:, :6],
    ):
        with cl.profile(show=False) as profile:
            result = product(x)
        assert any(t.name == "matmul: NumPy" for t in profile.totals) == (dtype != "int32")
        np.testing.assert_array_equal(result.get(), product(values), strict=True)


def test_a_product_has_the_same_bits_behind_a_user_event(own_queue, monkeypatch):
    monkeypatch.setattr(host_blas, "WORK_PER_UNIT", 1)
    x = xp.asarray(np.random.default_rng(0).standard_normal((200, 200), "float32"))
    expected, gate = (x @ x).get(), cl.UserEvent()
    own_queue.marker(gate)
    results = [x @ x for _ in range(6)]
    gate.complete()
    for result in results:
        np.testing.assert_array_equal(result.get(), expected)


def test_the_pool_still_frees_its_memory(own_queue):
    x = xp.asarray(NUMBERS)
    negate(x)
    buffer = weakref.ref(state_of(x._view.block.buffer))
    del x
    cl.memory_pool().release_idle()
    assert buffer() is None
