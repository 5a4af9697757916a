import copy
import time
import weakref

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.base.info import offered
from pyocl._core.memory import svm_allocation
from pyocl.raw import ffi, lib

SOURCE = """
kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }
kernel void wide(global int4 *a) { a[get_global_id(0)] *= 2; }
kernel void follow(global const ulong *table) { *(global int *)table[get_global_id(0)] += 1; }
"""


def capabilities():
    return offered(cl.current_queue().device, "svm_capabilities") or cl.SVMCapability(0)


def need(name):
    if cl.SVMCapability[name] not in capabilities():
        pytest.skip(f"the device has no {name} SVM")


@pytest.fixture(scope="module")
def program():
    need("COARSE_GRAIN_BUFFER")
    return cl.Program(SOURCE)


@pytest.fixture(params=["COARSE_GRAIN_BUFFER", "FINE_GRAIN_BUFFER"])
def svm(request):
    need(request.param)
    return cl.SVM.from_host(np.arange(8, dtype="int32"), fine="FINE" in request.param)


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def calls(name):
    names = [lib.pyocl_slot_name(slot) for slot in range(lib.PYOCL_SLOTS)]
    return lib.pyocl_slot_calls([each and ffi.string(each).decode() for each in names].index(name))


def test_each_kind_works_or_is_refused(device):
    for name, make in {
        "COARSE_GRAIN_BUFFER": lambda host: cl.SVM.from_host(host),
        "FINE_GRAIN_BUFFER": lambda host: cl.SVM.from_host(host, fine=True),
        "ATOMICS": lambda host: cl.SVM.from_host(host, atomics=True),
        "FINE_GRAIN_SYSTEM": lambda host: cl.SVM.from_host(host, copy=False),
    }.items():
        if cl.SVMCapability[name] in capabilities():
            assert make(np.ones((1, 2))).get().tolist() == [[1, 1]]
        else:
            with pytest.raises(cl.UnsupportedError, match="does not support"):
                make(np.ones(2))


def test_kernels_views_and_slices(svm, program):
    with svm.map() as view:
        view[0] = 5
        with pytest.raises(cl.InvalidOperation, match="mapped"):
            program.twice(svm[1:], global_size=1)
    for _ in range(2):
        program.twice(svm, global_size=8)
    program.twice(svm[3:5], global_size=2)
    with svm[2:].map(mode="read") as view:
        assert view.tolist() == [8, 24, 32, 20, 24, 28]
    assert (svm[0].get(), svm[-1].int_ptr - svm.int_ptr) == (20, 28)
    if svm.fine:
        np.asarray(svm)[:] = 1
        program.twice(svm, global_size=8).wait()
        assert np.asarray(svm).tolist() == [2] * 8
    else:
        with pytest.raises(cl.InvalidOperation, match=r"svm\.map"):
            np.asarray(svm)


def test_commands(queue, svm):
    other = cl.SVM(8, "int32")
    queue.fill(other, -1)
    queue.copy(svm[1:3], other[4:])
    queue.write(other, np.int32([9]), offset=4, blocking=False)
    queue.fill(other[7:], 3)
    queue.fill(other[8:], 4)
    assert other.get().tolist() == [-1, 9, -1, -1, 1, 2, -1, 3]
    assert other.get(queue=cl.Queue(), wait_for=queue.fill(other, 6)).tolist() == [6] * 8
    records = cl.SVM(2, "i4,i4,f4")
    queue.fill(records, (1, 2, 0.5))
    assert records.get().tolist() == [(1, 2, 0.5)] * 2


def test_migration(queue, svm):
    buffer = cl.Buffer(4)
    for to_host in (True, False):
        queue.migrate(svm, buffer, to_host=to_host).wait()
    assert svm.get().tolist() == list(range(8))


def test_mistakes_are_named(queue, device, svm, program):
    program.twice(svm, global_size=1)
    elsewhere = cl.SVM(1, "int32", context=cl.Context(device))
    for command, error, words in [
        (lambda: program.twice(cl.SVM(1, "f4"), global_size=1), cl.ArgumentError, "float32"),
        (lambda: program.follow(svm, global_size=1), cl.ArgumentError, "int32"),
        (lambda: program.wide(svm[1:5], global_size=1), cl.ArgumentError, "multiple of 16"),
        (lambda: program.twice(elsewhere, global_size=1), cl.ArgumentError, "context"),
        (lambda: queue.write(svm, np.zeros(2)), cl.ArgumentError, "float64"),
        (lambda: queue.read(svm, np.zeros(9, "int32")), cl.InvalidValue, "32 bytes"),
        (lambda: queue.copy(svm[:4], svm[2:]), cl.MemCopyOverlap, "share 8"),
        (lambda: queue.copy(svm, cl.Buffer(32)), cl.ArgumentError, "copied to SVM"),
        (lambda: queue.fill(svm, 2**40), cl.ArgumentError, "int32 holds"),
        (lambda: svm[::2], cl.InvalidValue, "step"),
        (lambda: svm[8], IndexError, "outside"),
        (lambda: cl.SVM(0, "int32"), cl.InvalidBufferSize, "1 element"),
        (lambda: cl.SVM(2**70, "int32"), MemoryError, "split"),
        (lambda: copy.copy(svm), cl.ArgumentError, "cannot be copied"),
    ]:
        with pytest.raises(error, match=words):
            command()


def test_release(queue, svm, program):
    twin, part = cl.SVM.from_int_ptr(svm.int_ptr), svm[4:]
    assert svm == twin != part
    bound = program.twice.bind(svm, global_size=8)
    with svm:
        bound()
        program.twice(svm, global_size=8)
    svm.release()
    assert "released" in repr(svm)
    uses = [bound, lambda: program.twice(svm, global_size=8), svm.map, svm.get, lambda: svm[0]]
    names = ["shape", "dtype", "nbytes", "flags", "fine", "context", "int_ptr"]
    for use in [*uses, *(lambda name=name: getattr(svm, name) for name in names)]:
        with pytest.raises(cl.ReleasedError):
            use()
    twin.release()
    assert part.get().tolist() == [16, 20, 24, 28]


def test_foreign_memory(queue, context, program):
    home = ffi.cast("cl_context", context.int_ptr)
    pointer = next(filter(None, (lib.clSVMAlloc(home, 0, 8, 0) for _ in range(16))))
    address = int(ffi.cast("uintptr_t", pointer))
    with pytest.raises(cl.ArgumentError, match="shape and dtype"):
        cl.SVM.from_int_ptr(address)
    with cl.SVM.from_int_ptr(address, 2, "int32") as borrowed:
        queue.fill(borrowed, 4).wait()
    adopted = cl.SVM.adopt_int_ptr(address, 2, "int32")
    assert adopted.get().tolist() == [4, 4]
    with pytest.raises(cl.InvalidValue, match="already owns"):
        cl.SVM.adopt_int_ptr(address, 2, "int32")


@pytest.mark.parametrize("count", [0, 1, 2])
def test_dropped_memory_is_freed(program, count):
    function = "clEnqueueSVMFree" if count == 1 else "clSVMFree"
    svm = cl.SVM(4, "int32")
    allocation, before = weakref.ref(svm._held().state.allocation), calls(function)
    for _ in range(count):
        cl.Queue().fill(svm, 0).wait()
    del svm
    assert eventually(lambda: allocation() is None)
    assert calls(function) > before


def test_memory_outlives_pending_commands_and_views(program, run_python):
    run_python(f"""
        import time
        program, n = cl.Program({SOURCE!r}), 9 << 20
        for count in (1, 2):
            queues = [cl.Queue() for _ in range(count)]
            svm, out, gate = cl.SVM(n, "int32"), np.zeros(n, "int32"), cl.UserEvent()
            queues[0].fill(svm, 1).wait()
            program.twice(svm, global_size=n, queue=queues[-1], wait_for=gate)
            read = queues[-1].read(svm, out, blocking=False)
            del svm, queues
            time.sleep(0.1)
            gate.complete()
            read.wait()
            assert (out == 2).all()
        with cl.SVM(n, "int32") as svm, svm.map() as view:
            view[:] = 3
        derived = view[::1024]
        del svm, view
        time.sleep(0.1)
        cl.current_queue().finish()
        assert (derived == 3).all()
        program.twice(cl.SVM(n, "int32"), global_size=n)  # pending at exit
    """)


def test_dropped_queues_are_let_go_but_still_awaited(program):
    blocks, gate = [cl.SVM.from_host(np.int32([1])) for _ in range(2)], cl.UserEvent()
    allocation = weakref.ref(blocks[0]._held().state.allocation)
    for _ in range(20):
        with cl.Queue() as queue:
            cl.wait_all([program.twice(each, global_size=1, queue=queue) for each in blocks])
    assert len(allocation().queues) <= 3
    assert blocks[0].get()[0] == 2**20
    program.twice(blocks[0], global_size=1, queue=cl.Queue(), wait_for=gate)
    blocks[0].get(queue=cl.Queue())
    blocks.clear()
    time.sleep(0.1)
    assert allocation() is not None
    gate.complete()
    assert eventually(lambda: allocation() is None)


def test_pointers_that_a_kernel_follows(program):
    targets = [cl.SVM.from_host(np.int32([n, n])) for n in (10, 20)]
    table = cl.SVM.from_host(np.uint64([each[1].int_ptr for each in targets]))
    follow, queue = program.follow.with_svm(*targets), cl.Queue()
    follow(table, global_size=2).wait()
    follow.clone()(table, global_size=2, queue=queue).wait()
    assert [each.get().tolist() for each in targets] == [[10, 12], [20, 22]]
    assert queue in targets[0]._held().state.allocation.queues.values()
    kept = weakref.ref(targets.pop())
    assert kept().get()[0] == 20
    targets[0].release()
    with pytest.raises(cl.ReleasedError):
        follow(table, global_size=2)


def test_system_memory(program):
    need("FINE_GRAIN_SYSTEM")
    host = np.ones(4, "int32")
    program.twice(cl.SVM.from_host(host, copy=False), global_size=4)
    table = cl.SVM.from_host(np.uint64([host.ctypes.data]))
    program.follow.with_svm(system=True)(table, global_size=1).wait()
    assert host.tolist() == [3, 2, 2, 2]


def test_a_kernel_takes_buffers_after_its_svm_is_freed(program, context, monkeypatch):
    workaround = context._quirks._replace(remembers_svm_arguments=True)
    monkeypatch.setattr("pyocl._core.devices.quirks.of", lambda platform: workaround)
    svm = cl.SVM.from_host(np.int32([1]))
    allocation = weakref.ref(svm._held().state.allocation)
    program.twice.bind(svm, global_size=1)()
    assert svm.get()[0] == 2
    del svm
    assert eventually(lambda: allocation() is None)
    array = cl.asarray(np.int32([4]))
    program.twice(array, global_size=1)
    assert array.get()[0] == 8


def test_making_blocks_does_not_outrun_freeing_them(svm, monkeypatch):
    free = svm_allocation.Allocation._free_behind_commands
    monkeypatch.setattr(svm_allocation, "CATCH_UP_SECONDS", 30)
    monkeypatch.setattr(
        svm_allocation.Allocation, "_free_behind_commands", lambda it: (time.sleep(0.005), free(it))
    )
    for _ in range(40):
        cl.SVM(1, "int32")
        assert len(svm_allocation._dropped) <= svm_allocation.MAX_DROPPED + 2
