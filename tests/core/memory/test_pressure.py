"""Running short of memory: garbage and idle memory go before any allocation fails."""

import gc
import re
import sys

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import releases
from pyocl._core.devices import quirks
from pyocl._core.memory import memory_object as memory, pressure

MB = 1 << 20
MAKERS = {
    "buffer": lambda: cl.Buffer(MB),
    "image": lambda: cl.Image((512, 512, 4), "uint8"),
    "pipe": lambda: cl.Pipe("int32", MB // 4),
    "svm": lambda: cl.SVM(MB, "uint8"),
    "array": lambda: xp.empty(MB, "uint8"),
}


@pytest.fixture(params=MAKERS)
def make(request):
    try:
        MAKERS[request.param]()
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    return MAKERS[request.param]


@pytest.fixture
def usage(context):
    """The device's usage, with no garbage in it, and no collection unless pyocl asks for one."""
    usage = pressure.usage_of(context)
    pressure._free_unused()
    usage.wait_for_frees()
    releases.settle()
    gc.disable()
    yield usage
    gc.enable()


def litter(thing):
    cycle = [thing]
    cycle.append(cycle)


def fail_beyond(monkeypatch, usage, most):
    """Make allocations fail as a full device's do, which no driver that overcommits will."""
    retrying = usage.retrying

    def limited(nbytes, attempt):
        def attempt_within_limit():
            if usage.allocated + nbytes > most:
                raise cl.MemObjectAllocationFailure
            return attempt()

        return retrying(nbytes, attempt_within_limit)

    monkeypatch.setattr(usage, "retrying", limited)


def test_a_full_device_is_cleared_of_cycles_and_then_reported(make, usage, monkeypatch):
    most = usage.allocated + 4 * MB
    fail_beyond(monkeypatch, usage, most)
    for _ in range(10):
        litter(make())
    kept = [make() for _ in range(4)]
    with pytest.raises(MemoryError, match=f"{MB:,} bytes .* {most:,} .* {usage.capacity:,}"):
        make()
    kept.pop()
    make()


def test_every_pool_is_emptied_for_an_allocation(make, usage, monkeypatch, context):
    fail_beyond(monkeypatch, usage, usage.allocated + 2 * MB)
    other = cl.Queue(context)
    xp.empty(2 * MB, "uint8", queue=other)
    assert cl.memory_pool(other).idle == 2 * MB
    make()
    assert cl.memory_pool(other).idle == 0


def test_live_data_does_not_cause_a_collection_for_each_allocation(usage, monkeypatch):
    collections = []
    monkeypatch.setattr(pressure, "_free_unused", lambda: collections.append(1))
    monkeypatch.setattr(usage, "capacity", usage.allocated + MB)
    kept = [cl.Buffer(MB), *(cl.Buffer(64) for _ in range(50))]
    assert (len(kept), len(collections)) == (51, 1)


def test_cycles_are_collected_before_an_overcommitted_device_is_full(run_python):
    printed = run_python(
        """
        import gc
        from pyocl._core.memory.pressure import usage_of
        gc.disable()
        usage, most = usage_of(cl.current_queue().context), 0
        size = usage.capacity // 16
        for step in range(48 if usage.capacity <= 2**30 else 0):
            cycle = [cl.Buffer(size) if step % 2 else cl.array.empty(size, "u1")]
            cycle.append(cycle)
            most = max(most, usage.allocated)
        print(most / usage.capacity)
        """,
        POCL_MEMORY_LIMIT=1,
        OCLGRIND_DATA_RACES=None,  # no kernel runs, and shadow memory is slow
    )
    if not float(printed):
        pytest.skip("needs a device with little memory")
    assert 0.5 < float(printed) <= 0.8


def test_a_host_without_room_for_an_array_gives_the_sizes(run_python, device):
    if not device.is_cpu or device.max_mem_alloc_size < 512 * MB or sys.platform != "linux":
        pytest.skip("needs a large CPU device on Linux")
    printed = run_python("""
        import resource
        cl.array.empty(2**23, "u1")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 3 * 2**28, -1))
        for _ in range(4):
            cycle = [cl.array.empty(2**29, "u1")]
            cycle.append(cycle)
            del cycle
        kept = cl.array.empty(2**29, "u1")
        try:
            cl.array.empty(2**29, "u1")
        except cl.OutOfMemory as error:
            print(error)
    """)
    assert f"cannot allocate {2**29:,} bytes" in printed


@pytest.fixture
def lazy_context(device, monkeypatch):
    lazy = quirks.of(device.platform)._replace(allocates_lazily=True)
    monkeypatch.setitem(quirks._BY_PLATFORM_NAME, device.platform.name, lazy)
    return cl.Context(device)


def test_committed_memory_keeps_its_contents(lazy_context):
    queue, host, out = cl.Queue(lazy_context), np.arange(1000), np.zeros(1000, int)
    for _ in range(2):
        queue.read(cl.Buffer.from_host(host, context=lazy_context), out)
        assert out.tolist() == host.tolist()
    assert lazy_context._held().state.first_use


def test_a_failed_eager_allocation_is_retried_and_leaves_nothing(usage, lazy_context, monkeypatch):
    tried = []

    def refuse(buffer, *_):
        tried.append(buffer._held().state)
        raise cl.MemObjectAllocationFailure

    monkeypatch.setattr(memory, "_force_allocation", refuse)
    before = usage.allocated
    with pytest.raises(cl.MemObjectAllocationFailure, match="cannot allocate 64 bytes"):
        cl.Buffer(64, context=lazy_context)
    assert ([state.owners for state in tried], usage.allocated) == ([0, 0], before)


@pytest.mark.gpu_only
def test_a_gpu_filled_through_cycles_recovers(run_python):
    printed = run_python("""
        import gc
        from pyocl._core.memory import pressure
        gc.disable()
        pressure.NEARLY_FULL = float("inf")  # so that only the driver's refusal starts a collection
        queue = cl.current_queue()
        size = queue.device.global_mem_size // 2**24 * 2**20

        def filled(as_array):
            if as_array:
                return cl.array.zeros(size // 8, "u8")
            buffer = cl.Buffer(size)
            queue.fill(buffer, np.uint64(1))
            return buffer

        for step in range(48):
            cycle = [filled(step % 2)]
            cycle.append(cycle)
        queue.finish()
        kept = []
        try:
            while len(kept) < 20:
                kept.append(cl.Buffer(size))
        except cl.OutOfMemory as error:
            print(error)
        print(len(kept), size)
        kept.clear()
        assert not filled(True)[-8:].get().any()
    """)
    # Other processes decide how many fit. Beside those, only the last cycle may be left.
    kept, size = map(int, printed.split()[-2:])
    [in_use] = re.findall(r"([\d,]+) bytes in use of the device's", printed)
    assert kept <= 16
    assert int(in_use.replace(",", "")) // size <= kept + 1
