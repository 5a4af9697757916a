import threading

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.memory.operand import slow_path_reasons

SOURCE = """
kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }
kernel void move(global const int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }
"""


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


@pytest.fixture(params=["plain", "pinned", "host-backed", "through a copy"])
def buffer(request, monkeypatch):
    if request.param == "through a copy":
        monkeypatch.setattr(cl.Buffer, "_maps_in_place", lambda self, device: False)
    options = {"pinned": request.param == "pinned", "copy": request.param != "host-backed"}
    return cl.Buffer.from_host(np.arange(6, dtype="int32"), **options)


def contents(buffer):
    out = np.empty(buffer.nbytes // 4, "int32")
    cl.current_queue().read(buffer, out)
    return out.tolist()


def test_views_follow_kernels_and_kernels_follow_views(buffer, program):
    program.twice(buffer, global_size=6)
    with buffer.map("int32", (2, 3)) as view:
        assert view.tolist() == [[0, 2, 4], [6, 8, 10]]
        view[1] = -1
    program.twice(buffer, global_size=6)
    assert contents(buffer) == [0, 4, 8, -2, -2, -2]
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 1


def test_modes_and_offsets(buffer):
    with buffer.map("int32", 2, offset=4, mode="discard") as view:
        view[:] = 7
    with buffer.map("int32", offset=8, mode="read", queue=cl.Queue()) as view:
        assert (view.tolist(), view.flags.writeable) == ([7, 3, 4, 5], False)
    with buffer.map("int32", offset=24) as view:
        assert view.shape == (0,)
    assert contents(buffer) == [0, 7, 7, 3, 4, 5]


def test_an_exception_unmaps_and_keeps_what_was_written(buffer):
    with pytest.raises(ZeroDivisionError), buffer.map("int32") as view:
        view[0] = 9
        raise ZeroDivisionError
    assert (contents(buffer)[0], slow_path_reasons) == (9, [])


def test_bad_requests_are_refused(device):
    buffer = cl.Buffer(10)
    for arguments, options, error, words in [
        (["int32"], {}, cl.InvalidValue, "whole number"),
        (["int32", 3], {}, cl.InvalidValue, "10 bytes"),
        (["int32", (-1, 2)], {}, cl.InvalidValue, "negative"),
        ([], {"offset": 11}, cl.InvalidValue, "10 bytes"),
        ([], {"mode": "w"}, cl.InvalidValue, "'discard'"),
        ([object], {}, cl.ArgumentError, "cannot hold"),
        (["floot"], {}, cl.ArgumentError, "floot"),
        ([], {"queue": cl.Queue(cl.Context(device))}, cl.ArgumentError, "context"),
    ]:
        with pytest.raises(error, match=words):
            buffer.map(*arguments, **options)


def test_mapped_memory_is_refused_to_the_device(queue, device, program):
    step = device.mem_base_addr_align // 8
    whole = cl.Buffer.from_host(np.ones(step // 2, "int32"))
    first, second = whole.sub_buffer(0, step), whole.sub_buffer(step, step)
    bound = program.twice.bind(whole, global_size=1)
    uses = [
        bound,
        lambda: program.twice(whole, global_size=1),
        lambda: queue.fill(first, 0),
        lambda: queue.copy(second, whole, 4),
        lambda: queue.read(whole.region("int32")[0], np.zeros((), "int32")),
        lambda: queue.migrate(whole),
    ]
    for use in uses:
        use()
    with first.map():
        for use in uses:
            with pytest.raises(cl.InvalidOperation, match="leave the `with"):
                use()
        assert contents(second)[0] == 1
    bound()
    assert contents(whole)[0] == 2


def test_an_array_over_mapped_memory_is_refused(program):
    array = cl.asarray(np.ones(8, "int32"))
    uses = [lambda: program.twice(array, global_size=8), array.get, array.copy]
    for use in uses:
        use()
    with array.buffer.map():
        for use in uses:
            with pytest.raises(cl.InvalidOperation, match="mapped"):
                use()


def test_mappings_may_share_only_what_none_writes(buffer):
    with buffer.map("int32", 3) as low, buffer.map("int32", offset=12) as high:
        low[:], high[:] = 1, 2
        with pytest.raises(cl.InvalidOperation, match="already mapped"), buffer.map(mode="read"):
            pass
    with buffer.map("int32", mode="read") as one, buffer.map("int32", mode="read") as other:
        assert one.tolist() == other.tolist() == [1, 1, 1, 2, 2, 2]


def test_a_failed_map_leaves_the_buffer_usable():
    buffer, gate = cl.Buffer.from_host(np.ones(1, "int32")), cl.UserEvent()
    gate.fail()
    with pytest.raises(cl.ExecStatusErrorForEventsInWaitList), buffer.map(wait_for=gate):
        pass
    assert contents(buffer) == [1]


def test_a_map_that_is_cancelled_while_it_waits_is_undone(device):
    if not device.is_cpu:
        pytest.skip("unmapping a copy that was never made would write garbage")
    buffer, gate = cl.Buffer.from_host(np.ones(1, "int32")), cl.UserEvent()
    with cl.use(cl.Queue()) as queue:
        queue.marker(gate)
        threading.Timer(0.05, gate.fail).start()
        with pytest.raises(cl.ExecStatusErrorForEventsInWaitList), buffer.map():
            pass
        assert (contents(buffer), buffer.map_count) == ([1], 0)


def test_views_outlive_the_unmap_and_the_release(run_python):
    script = """
        import gc
        n = 9 << 20  # large enough to go back to the system when freed
        for make in (
            lambda: cl.Buffer(4 * n),
            lambda: cl.Buffer(4 * n, pinned=True),
            lambda: cl.Buffer(8 * n).sub_buffer(4 * n, 4 * n),
            lambda: cl.Buffer.from_host(np.zeros(n, "int32"), copy=False),
        ):
            buffer = make()
            with buffer.map("int32", mode="discard") as view:
                view[:] = 3
                derived = view[::1024]
                buffer.release()
            del view, buffer
            gc.collect()
            cl.current_queue().finish()
            other = cl.Buffer.from_host(np.zeros(n, "int32"))
            assert (derived == 3).all()
            derived[:] = 4
    """
    run_python(script, OCLGRIND_DATA_RACES=None)  # no kernel runs, and shadow memory is slow


def test_the_last_view_frees_the_buffer(queue):
    buffer, freed = cl.Buffer.from_host(np.zeros(4096, "uint8"), copy=False), threading.Event()
    buffer.add_destructor_callback(freed.set)
    with buffer, buffer.map() as view:
        pass
    assert not freed.wait(0.1)
    del view
    queue.finish()
    assert freed.wait(10)


def test_kernel_access_is_checked_on_every_launch(program):
    source = cl.Buffer.from_host(np.arange(2, dtype="int32"), access="read")
    target = cl.Buffer(8, access="write")
    for _ in range(2):
        program.move(source, target, global_size=2)
        with pytest.raises(cl.ArgumentError, match="access='write'"):
            program.move(target, cl.Buffer(8), global_size=2)
    assert contents(target) == [0, 1]


@pytest.mark.parametrize("limit", ["read", "write", "none"])
def test_host_access_is_checked(queue, limit):
    buffer, host = cl.Buffer(4, host_access=limit), np.zeros(4, "uint8")

    def mapped(mode):
        with buffer.map(mode=mode):
            pass

    for needs, use in [
        ("read", lambda: queue.read(buffer, host)),
        ("read", lambda: queue.read(buffer.region("uint8"), host)),
        ("read", lambda: mapped("read")),
        ("write", lambda: queue.write(buffer, host)),
        ("write", lambda: mapped("discard")),
        ("both", lambda: mapped("read_write")),
    ]:
        if needs == limit:
            use()
        else:
            with pytest.raises(cl.InvalidOperation, match=f"host_access='{limit}'"):
                use()


def test_library_kernels_refuse_a_mapped_array():
    from pyocl import blas

    x = cl.asarray(np.ones(64, "float32"))
    with x.buffer.map("float32"), pytest.raises(cl.InvalidOperation, match="mapped"):
        blas.scale(2, x)
    blas.scale(2, x)
    assert x.get()[0] == 2
