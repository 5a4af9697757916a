import threading

import numpy as np
import pytest

import pyocl as cl


@pytest.fixture
def native(queue, device):
    if cl.ExecutionCapability.NATIVE_KERNEL not in device.execution_capabilities:
        with pytest.raises(cl.UnsupportedError, match="native kernels"):
            queue.run_native(print)
        pytest.skip("the device has no native kernels")
    return queue


@pytest.mark.parametrize("in_place", [True, False])
def test_a_function_runs_in_order_on_views(native, monkeypatch, in_place):
    if not in_place:
        monkeypatch.setattr(cl.Buffer, "_maps_in_place", lambda self, device: False)
    array, buffer = cl.asarray(np.arange(6, dtype="int32").reshape(3, 2)), cl.Buffer(4)
    seen = []

    def add(rows, raw):
        rows += raw.view("int32")
        seen.append(rows)

    native.fill(buffer, np.int32(10))
    native.run_native(add, array[1:], buffer)
    buffer.release()
    assert array.get().tolist() == [[0, 1], [12, 13], [14, 15]]
    del array
    assert (seen[0].tolist(), seen[0].flags.writeable) == ([[12, 13], [14, 15]], False)


def test_a_sub_buffer_starts_at_its_offset(native, device):
    step, seen = device.mem_base_addr_align // 8, []
    part = cl.Buffer.from_host(np.repeat(np.uint8([1, 2]), step)).sub_buffer(step, 2)
    native.run_native(lambda view: seen.extend(view), part).wait()
    assert seen == [2, 2]


def test_exceptions_are_reported(native, monkeypatch):
    reported = []
    monkeypatch.setattr(threading, "excepthook", lambda what: reported.append(what.exc_type))
    native.run_native(lambda: 1 / 0).wait()
    assert reported == [ZeroDivisionError]


def test_mistakes_are_named(native):
    with pytest.raises(cl.ArgumentError, match="callable"):
        native.run_native(3)
    with pytest.raises(cl.ArgumentError, match="partial"):
        native.run_native(print, 3)
    with pytest.raises(cl.ArgumentError, match="C order"):
        native.run_native(print, cl.asarray(np.zeros(4, "int32"))[::2])


def test_kept_views_and_exit(native, run_python):
    run_python("""
        import time
        queue, kept = cl.current_queue(), []
        queue.run_native(kept.append, cl.Buffer.from_host(np.ones(36 << 20, "uint8"))).wait()
        time.sleep(0.1)
        assert kept[0][::4096].all()
        for _ in range(20):
            queue.run_native(lambda: time.sleep(0.05))
    """)


def test_a_wait_inside_is_an_error(native, run_python):
    printed = run_python("""
        import threading
        threading.excepthook = lambda report: print(report.exc_type.__name__)
        queue, x = cl.current_queue(), cl.asarray(np.zeros(4, "int32"))
        queue.run_native(lambda view: x.get(), x).wait()
        print(x.get())
    """)
    assert printed == "InvalidOperation\n[0 0 0 0]\n"
