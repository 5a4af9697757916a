"""Loops, callbacks and limits under which memory must stay bounded, or run out with an error."""

import gc
import sys
import time
import weakref

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import dispatcher
from pyocl._core.queues import backlog
from pyocl._core.queues.event import internal_user_event
from pyocl._runtime import pool

SPIN = """
kernel void spin(global uint *x, int n) {
    uint value = *x;
    for (int i = 0; i < n; i++) value = value * value + 12345;
    *x = value;
}
"""


@pytest.mark.parametrize("producer", ["to_device", "buffer", "write", "raw fill", "raw launch"])
def test_the_host_does_not_run_far_ahead(context, small, monkeypatch, producer):
    monkeypatch.setattr(backlog, "MAX_BYTES", 4 << 16)
    monkeypatch.setattr(backlog, "BATCH_BYTES", 1 << 16)
    monkeypatch.setattr(pool, "REPORTED_FROM", 1 << 16)
    spin, slow = cl.Program(SPIN).spin, cl.Queue(context)
    x, state, events = xp.ones(1 << 16, "u1"), xp.ones(1, "u4", queue=slow), []
    target = cl.Buffer(1 << 16)
    for _ in range(30):
        events.append(spin(state, 10 if small else 2_000_000, global_size=1, queue=slow))
        if producer == "to_device":
            x.to_device(slow)
        elif producer == "write":
            slow.write(target, np.ones(1 << 16, "u1"), blocking=False)
        elif producer == "raw fill":
            slow.fill(cl.Buffer(1 << 16), 0)
        elif producer == "raw launch":
            spin(cl.Buffer.from_host(np.ones(1 << 14, "u4")), 1, global_size=1, queue=slow)
        else:
            slow.fill(xp.empty(1 << 16, "u1", queue=slow).buffer, 0)
        assert sum(not event.done for event in events) <= 8
    slow.finish()


def test_a_copy_behind_a_user_event_does_not_wait(context, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_BYTES", 0)
    x, other, gate = xp.ones(4, "u1"), cl.Queue(context), cl.UserEvent()
    other.barrier(gate)
    copies = [x.to_device(other) for _ in range(5)]
    gate.complete()
    assert [copy.get().tolist() for copy in copies] == [[1] * 4] * 5


@pytest.mark.parametrize("is_foreign", [False, True])
def test_transfers_behind_a_user_event_do_not_wait(context, monkeypatch, is_foreign):
    monkeypatch.setattr(backlog, "MAX_BYTES", 0)
    monkeypatch.setattr(backlog, "BATCH_BYTES", 0)
    queue, target, out = cl.Queue(context), cl.Buffer(4), np.zeros(1, "i4")
    if is_foreign and context._quirks.is_synchronous:
        pytest.skip("the driver's flush waits for a user event that pyocl does not track")
    start = internal_user_event(context) if is_foreign else cl.UserEvent()
    if is_foreign:
        start = cl.UserEvent.from_int_ptr(start.int_ptr)
    queue.barrier(start)
    for value in range(6):
        queue.write(target, np.int32(value), blocking=False)
        queue.fill(cl.Buffer(4), 0)
    start.complete()
    queue.read(target, out)
    assert out[0] == 5


class Model:
    def __init__(self, device, wrap):
        self.context = cl.Context(device, on_error=wrap(self.report))
        self.queue = cl.Queue(self.context)
        self.data = xp.ones(8, "f4", queue=self.queue)
        self.picked = self.data[xp.arange(2, queue=self.queue)].get()

    def report(self, text):
        pass


@pytest.mark.parametrize("wrap", [lambda method: method, lambda method: lambda text: method(text)])
def test_on_error_does_not_keep_its_owner(device, wrap):
    model = weakref.ref(Model(device, wrap))
    gc.collect()
    assert model() is None


@pytest.mark.parametrize("keeper", ["context", "queue", "array"])
def test_on_error_lasts_while_the_context_is_in_use(device, keeper):
    heard = []
    kept = cl.Context(device, on_error=lambda text: heard.append(text))
    token = kept._held().state.listener().user_data
    if keeper != "context":
        kept = cl.Queue(kept)
    if keeper == "array":
        kept = xp.asarray(np.ones(2, "f4"), queue=kept)
    gc.collect()
    dispatcher.c_callback("pyocl_on_error")(b"report", cl.raw.ffi.NULL, 0, token)
    deadline = time.monotonic() + 10
    while not heard and time.monotonic() < deadline:
        time.sleep(0.01)
    assert heard == ["report"]


# As when one live object lies at the top of malloc's heap, so that freed memory is never returned.
HEAP_NEVER_SHRINKS = {"MALLOC_TRIM_THRESHOLD_": 2**30, "MALLOC_MMAP_THRESHOLD_": 2**25}


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
@pytest.mark.parametrize(
    ("make", "malloc"), [("ones", {}), ("empty", {}), ("ones", HEAP_NEVER_SHRINKS)]
)
def test_small_arrays_that_fill_a_limit_raise(run_python, device, small, limit, make, malloc):
    if small or not device.is_cpu or sys.platform != "linux":
        pytest.skip("needs a fast CPU device on Linux")
    script = f"""
        import resource
        xp, arrays = cl.array, []
        xp.empty(2**18, "f4")[...] = 1  # built now, whatever earlier tests left in the cache
        assert xp.ones(2**18, "f4").sum() == 2**18
        pages = open("/proc/self/statm").read().split()[{0 if limit == "RLIMIT_AS" else 5}]
        resource.setrlimit(resource.{limit}, (int(pages) * resource.getpagesize() + 2**28, -1))
        try:
            while len(arrays) < 1000:
                arrays.append(xp.{make}(2**18, "f4"))
        except MemoryError:
            for array in arrays:
                array[...] = 1
            print(len(arrays))
        arrays.clear()
        assert xp.ones(2**18, "f4").sum() == 2**18
        arrays = [xp.empty(2**17, "f4") for _ in range(20)]  # a size that the pool does not hold
    """
    # A thread's own arena takes 64 MiB of addresses, so two late ones would leave no reserve.
    assert 20 < int(run_python(script, MALLOC_ARENA_MAX=1, **malloc)) < 512
