"""Whatever is created or retained is released, for every class that owns something."""

import collections
import gc
import time

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.base import releases
from pyocl._core.base.handle import Handle
from pyocl._core.devices import discovery
from pyocl._core.memory import svm_allocation
from pyocl._native import lib

SOURCE = "kernel void k(global int *a) { a[get_global_id(0)] = 5; }"
ROUNDS = 12
SLOTS = {name: slot for slot, name in discovery.slot_names()}
# For each kind of object: how the names of the functions that give a reference start.
GIVERS = {
    "Device": ("clCreateSubDevices",),
    "Context": ("clCreateContext",),
    "CommandQueue": ("clCreateCommandQueue",),
    "MemObject": ("clCreateBuffer", "clCreateSubBuffer", "clCreateImage", "clCreatePipe"),
    "Sampler": ("clCreateSampler",),
    "Program": ("clCreateProgram", "clLinkProgram"),
    "Kernel": ("clCreateKernel", "clCloneKernel"),
    "Event": ("clCreateUserEvent", "clEnqueue"),
}
uncounted = collections.Counter()
"""References from extension functions, which pass no counter."""


def outstanding():
    """References taken less those given back, by kind, since the process began."""
    calls = {name: lib.pyocl_slot_calls(slot) for name, slot in SLOTS.items()}
    # These are called twice, first to count; here each second call gives one object.
    for name in ("clCreateSubDevices", "clCreateKernelsInProgram"):
        calls[name] /= 2
    held = {
        kind: sum(count for name, count in calls.items() if name.startswith(givers))
        + uncounted[kind]
        + calls[f"clRetain{kind}"]
        - calls[f"clRelease{kind}"]
        for kind, givers in GIVERS.items()
    }
    return held | {"SVM": uncounted["SVM"] - calls["clSVMFree"] - calls["clEnqueueSVMFree"]}


@pytest.fixture(autouse=True)
def _count_svm(monkeypatch):
    """By its results, since a call of clSVMAlloc may fail and be repeated."""
    invoke = svm_allocation.invoke

    def counting(function, *arguments):
        result = invoke(function, *arguments)
        uncounted["SVM"] += function is lib.clSVMAlloc and bool(result)
        return result

    monkeypatch.setattr(svm_allocation, "invoke", counting)


def twins(handle):
    """The object, and the ways to come by another wrapper of it."""
    return [handle, type(handle).from_int_ptr(handle.int_ptr), getattr(handle, "context", handle)]


def platform(queue, kernel):
    return [*twins(queue.device.platform), *cl.platforms()]


def device(queue, kernel):
    made = twins(queue.device)
    if cl.PartitionScheme.BY_COUNTS in queue.device.partition_properties:
        [part] = queue.device.partition_by_counts([1])
        made += [*twins(part), part.parent]
    return made


def context(queue, kernel):
    made = cl.Context(queue.device, on_error=print)
    return twins(made) + made.devices


def new_queue(queue, kernel):
    made = cl.Queue(profiling=True)
    made.finish()
    return [*twins(made), made.device]


def buffer(queue, kernel):
    whole = cl.Buffer.from_host(np.zeros(1024, "int32"), copy=False)
    part = whole.sub_buffer(0, 64)
    kernel(part, global_size=4)
    queue.read(part, np.empty(16, "int32"), blocking=False)
    with whole.map():
        pass
    return [*twins(part), part.parent, whole]


def image(queue, kernel):
    made = cl.Image.from_host(np.zeros((2, 3, 4), "uint8"))
    with made.map():
        pass
    return twins(made)


def svm(queue, kernel):
    made = cl.SVM.from_host(np.zeros(8, "int32"))
    kernel(made, global_size=4)
    return [*twins(made), made[2:], cl.SVM(4, "int32")]


def event(queue, kernel):
    made = kernel(cl.Buffer(16), global_size=4)
    made.add_callback(lambda event: None)
    later = queue.marker(made)
    later.wait()
    return [*twins(made), later, made.queue]


def user_event(queue, kernel):
    made, never_set = cl.UserEvent(), cl.UserEvent()
    behind = queue.marker(made)
    made.complete()
    behind.wait()
    return [*twins(made), never_set, behind]


def program(queue, kernel):
    made = cl.Program.from_binaries(kernel.program.binaries)
    return [*twins(made), made.k]


def new_kernel(queue, kernel):
    made, data = kernel.clone(), cl.Buffer(16)
    made(data, global_size=4).wait()
    made.bind(data, global_size=4)
    return [*twins(made), made.program]


def recording(queue, kernel):
    made, data = cl.Recording(), cl.Buffer(16)
    made.launch(kernel, data, global_size=4)
    made.replay().wait()
    uncounted["Event"] += made.uses_command_buffer
    return [made]


USES = {
    cl.Platform: platform,
    cl.Device: device,
    cl.Context: context,
    cl.Queue: new_queue,
    cl.DeviceQueue: lambda queue, kernel: twins(cl.DeviceQueue()),
    cl.Buffer: buffer,
    cl.Image: image,
    cl.Sampler: lambda queue, kernel: twins(cl.Sampler()),
    cl.Pipe: lambda queue, kernel: twins(cl.Pipe("int32", 4)),
    cl.SVM: svm,
    cl.Event: event,
    cl.UserEvent: user_event,
    cl.Program: program,
    cl.Kernel: new_kernel,
    cl.Recording: recording,
}


@pytest.fixture(scope="module")
def kernel():
    return cl.Program(SOURCE).k


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()
    gc.collect()
    gc.freeze()  # as conftest.py left it


def census():
    gc.collect()
    return collections.Counter(type(each).__name__ for each in gc.get_objects())


def growth(use, queue, kernel, *, release, timeout=3):
    """What a number of rounds leave behind: references in the driver, and Python objects."""

    def play(rounds):
        for _ in range(rounds):
            for each in use(queue, kernel):
                if release:
                    each.release()
        queue.finish()

    def settled():
        # Some references go back on pyocl's own threads, a poll or two later.
        last = None
        while (now := (gc.collect(), releases.settle(), outstanding())) != last:
            last = now
            time.sleep(0.05)
        return now[-1]

    play(2)
    census()  # the first one fills caches of its own
    before, objects = settled(), census()
    play(ROUNDS)
    deadline = time.monotonic() + timeout
    while True:
        held = {kind: count - before[kind] for kind, count in settled().items()}
        # A leak grows with the rounds. Anything less is a straggler of an earlier test.
        found = {
            name: n
            for name, n in (*held.items(), *(census() - objects).items())
            if abs(n) >= ROUNDS
        }
        if not found or time.monotonic() > deadline:
            return found


@pytest.mark.parametrize("release", [False, True], ids=["dropped", "released"])
@pytest.mark.parametrize("cls", USES)
def test_nothing_piles_up(cls, release, queue, kernel):
    try:
        assert cls in map(type, USES[cls](queue, kernel))
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    assert growth(USES[cls], queue, kernel, release=release) == {}


def test_a_leak_is_noticed(queue, kernel):
    kept = []

    def leak(*_):
        kept.append(cl.Buffer(4))
        return ()

    found = growth(leak, queue, kernel, release=False, timeout=0.3)
    assert found["MemObject"] == found["Buffer"] == ROUNDS


def test_every_class_has_a_leak_test():
    def family(cls):
        return {cls}.union(*map(family, cls.__subclasses__()))

    ours = {cls for cls in family(Handle) if cls.__module__.partition(".")[0] == "pyocl"}
    ours = {cls for cls in ours if not cls.__name__.startswith("_")}
    is_concrete = {cls: cls.__name__ in cl.__all__ or not cls.__subclasses__() for cls in ours}
    assert {cls for cls in ours if is_concrete[cls]} | {cl.Recording} == set(USES)


def test_background_releases_never_fall_far_behind(run_python):
    printed = run_python("""
        import time
        from pyocl._core.base import releases; from pyocl._core.devices import quirks
        named = quirks.named
        quirks.named = lambda name: named(name)._replace(waits_for_device=True)
        releases.MAX_BACKLOG, carry_out = 20, releases._carry_out
        releases._carry_out = lambda errand: (time.sleep(0.002), carry_out(errand))
        print(max((cl.Buffer(4), releases._slow.qsize())[1] for _ in range(200)))
    """)
    assert 10 < int(printed) <= 21
