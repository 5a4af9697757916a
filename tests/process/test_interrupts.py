"""Ctrl-C arrives wherever it lands, and leaves every object whole."""

import contextlib
import gc
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl import sparse
from pyocl._core.base import releases
from pyocl._core.devices import discovery
from pyocl._core.memory import lasting_bytes, pressure, works_in_host_memory
from pyocl._native import lib


def interrupts(action, exception=KeyboardInterrupt):
    """Run ``action`` again and again, with Ctrl-C at each call and each C call's return in turn.

    Those are where Python runs a signal's handler. Yields while the traceback is still alive.
    """
    for chosen in itertools.count():
        places = itertools.count()

        def interrupt(frame, event, argument, chosen=chosen, places=places):
            # A profiler also sees a generator being closed, where no handler runs.
            is_generator = event == "call" and frame.f_code.co_name == "<genexpr>"
            if event in ("call", "c_return") and not is_generator and next(places) == chosen:
                raise exception

        try:
            sys.setprofile(interrupt)
            action()
            sys.setprofile(None)
        except exception:
            yield
        else:
            assert chosen > 1
            assert next(places) <= chosen, "the interrupt was swallowed"
            return
        finally:
            sys.setprofile(None)


@pytest.fixture(autouse=True)
def _no_collections():
    """Other tests' garbage may have finalizers of its own."""
    gc.disable()
    yield
    gc.enable()


def test_no_finalizer_is_written_in_python():
    pattern = r"def __del__|weakref\.(finalize|Weak)|import .*Weak(Key|ValueD|Set|Method)"
    files = Path(cl.__file__).parent.rglob("*.py")
    codes = {file.name: re.sub("`.*`", "", file.read_text("utf-8")) for file in files}
    assert [name for name, code in codes.items() if re.search(pattern, code)] == []


def test_dropping_objects_runs_no_bytecode(context, device):
    with cl.use(queue := cl.Queue(cl.Context(device, on_error=lambda text: context))):
        things = [queue, xp.ones(8), xp.empty(1 << 22, "u1"), cl.Buffer(8).sub_buffer(0, 4)]
        things += cl.UserEvent(), queue.marker(), cl.Buffer.from_host(np.ones(8), copy=False)
        things += xp.empty_pinned(8), cl.Program("kernel void f(int x) {}").f
        with contextlib.suppress(cl.UnsupportedError):
            things.append(cl.SVM(8, "u1"))
        cl.memory_pool().idle_limit = 1 << 22
    queue.finish()
    del queue
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    things.clear()
    sys.setprofile(None)
    assert calls == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_what_a_handler_raises_always_arrives(run_python):
    run_python("""
        import random, signal, time
        class Late(Exception):
            pass
        def time_out(*_):
            raise Late
        signal.signal(signal.SIGALRM, time_out)
        x, random = cl.array.ones(8), random.Random(0)
        x + x, cl.Buffer(8)
        pool = cl.memory_pool()
        before = pool.in_use
        for _ in range(200):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 1e-3))
                end = time.monotonic() + 10
                while time.monotonic() < end:
                    x + x, cl.Buffer(8)
                raise AssertionError("swallowed")
            except Late:
                x.queue.finish()
        assert pool.in_use == before
    """)


@pytest.mark.parametrize("is_reused", [True, False])
def test_the_pool_keeps_its_counts(context, is_reused):
    queue = cl.Queue(context)
    pool, usage = cl.memory_pool(queue), pressure.usage_of(context)
    pool.idle_limit = 1024 * is_reused
    xp.empty(64, "u1", queue=queue)
    before = usage.allocated
    for _ in interrupts(lambda: xp.empty(64, "u1", queue=queue)):
        pass
    assert (pool.in_use, pool.idle) == (0, 64 * is_reused)
    releases.settle()
    assert usage.allocated <= before


@pytest.mark.parametrize("format", ["csr", "sell"])
def test_a_matrix_and_its_transpose_keep_the_same_values(format, small):
    if small:
        pytest.skip("takes hundreds of products")
    rows = np.arange(65)
    A = sparse.asmatrix((np.ones(64, "f4"), rows[:-1], rows), shape=(64, 64), format=format)
    x, values = xp.ones(64, "f4"), xp.ones(64, "f4")
    A.T @ x
    A.set_values(values)
    for _ in interrupts(lambda: A.set_values(values)):
        assert (A @ x).get().tolist() == (A.T @ x).get().tolist()
        values[...] += 1


def test_converting_an_argument_hides_no_exception():
    kernel = cl.Program("kernel void f(float2 x) {}").f
    kernel((1, 2), global_size=1)
    assert list(interrupts(lambda: kernel((1, 2), global_size=1), TimeoutError))


def test_use_puts_the_queue_back(queue):
    other = cl.Queue(queue.context)

    def enter():
        with cl.use(other):
            assert cl.current_queue() == other

    for _ in interrupts(enter):
        assert cl.current_queue() == queue


def test_use_also_decorates_and_stacks(queue):
    other = cl.Queue(queue.context)
    assert cl.use(other)(cl.current_queue)() == other
    with contextlib.ExitStack() as stack:
        assert stack.enter_context(cl.use(other)) == cl.current_queue() == other
    assert cl.current_queue() == queue

    async def coroutine():
        pass

    for runs_later in (coroutine, lambda: (yield)):
        with pytest.raises(cl.ArgumentError, match="inside it"):
            cl.use(other)(runs_later)


def test_releases_are_not_left_held_back():
    def enter():
        with releases.held_back():
            pass

    before = set(releases.blockers)
    for _ in interrupts(enter):
        assert releases.blockers <= before


def look(queue, buffer):
    with buffer.map(mode="read", queue=queue):
        pass


def run_native(queue, buffer):
    if cl.ExecutionCapability.NATIVE_KERNEL not in queue.device.execution_capabilities:
        pytest.skip("the device has no native kernels")
    queue.run_native(len, buffer)


def find_address(queue, buffer):
    if not works_in_host_memory(queue):
        pytest.skip("the device has memory of its own")
    lasting_bytes(queue, buffer)


@pytest.mark.parametrize("use", [look, run_native, find_address])
def test_every_map_is_unmapped(queue, use):
    buffer, out = cl.Buffer.from_host(np.full(4, 7, "u1")), np.zeros(4, "u1")
    use(queue, buffer)
    for _ in interrupts(lambda: use(queue, buffer)):
        queue.read(buffer, out)
        assert (out.tolist(), buffer.map_count) == ([7] * 4, 0)


@pytest.mark.parametrize("is_in_place", [True, False])
def test_leaving_a_map_keeps_the_writes_and_unmaps_once(queue, monkeypatch, is_in_place):
    if not is_in_place:
        monkeypatch.setattr(cl.Buffer, "_maps_in_place", lambda self, device: False)
    buffer, out, values = cl.Buffer(4), np.zeros(1, "i4"), itertools.count(1)
    slot = {name: slot for slot, name in discovery.slot_names()}["clEnqueueUnmapMemObject"]
    last = {}

    def write():
        interrupt = sys.getprofile()
        sys.setprofile(None)
        with buffer.map("i4") as view:
            view[0] = last["value"] = next(values)
            last["unmaps"] = lib.pyocl_slot_calls(slot)
            sys.setprofile(interrupt)

    write()
    for _ in interrupts(write):
        queue.read(buffer, out)
        assert (out[0], lib.pyocl_slot_calls(slot)) == (last["value"], last["unmaps"] + 1)
