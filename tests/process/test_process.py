"""Ctrl-C, fork, exit and finalizers: what happens to the process around pending commands."""

import platform
import textwrap

import pytest

import pyocl as cl

# `busy()` starts a kernel that runs for about `seconds`, on any device.
PRELUDE = """
import os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
queue, counter = cl.current_queue(), cl.asarray(np.zeros(2, "int32"))
spin = cl.Program('''kernel void spin(global int *a, long n) {
    int s = 0;
    for (long i = 0; i < n; i++) s = s * 3 + (s >> 2) + i;
    a[0] += 1; a[1] = s;
}''').spin
def busy(seconds):
    spin(counter, 0, global_size=1).wait()
    start = time.monotonic()
    spin(counter, 10**7, global_size=1).wait()
    return spin(counter, int(10**7 * seconds / (time.monotonic() - start)), global_size=1)
"""


@pytest.fixture
def run(run_python):
    return lambda code, **environment: run_python(PRELUDE + textwrap.dedent(code), **environment)


@pytest.fixture
def long_kernels(device, small):
    if small or "llvmpipe" in device.name:
        pytest.skip("the driver runs no long kernel in the background")


@pytest.fixture
def long_queues(device, long_kernels):
    if "NVIDIA" in device.platform.name:
        pytest.skip("a launch blocks once about a thousand commands are pending")


WAITS = """
# A simulator takes gigabytes and many seconds to shadow the larger size.
big = cl.Buffer(1 << (21 if "Oclgrind" in queue.device.name else 26))
waits = [
    event.wait, queue.finish, counter.get, lambda: cl.wait_all([event]),
    lambda: queue.read(big, np.empty(big.nbytes, "uint8")),
    lambda: queue.write(big, np.zeros(big.nbytes, "uint8")),
    lambda: big.map("uint8").__enter__(),
]
for wait in waits:
    try:
        threading.Timer(0.03, signal.raise_signal, [signal.SIGINT]).start()
        wait()
    except KeyboardInterrupt:
        print("pending" if not event.done else "late")
"""


def test_ctrl_c_ends_every_wait_behind_a_user_event(run):
    start = "gate = cl.UserEvent(); event = spin(counter, 1, global_size=1, wait_for=gate)"
    printed = run(start + WAITS + "gate.complete(); print(counter.get()[0])")
    assert printed.split() == ["pending"] * 7 + ["1"]


CANCELLING = """
from pyocl._core.base import releases
spare, other, third = cl.Buffer(8), cl.Queue(), cl.Queue()
first, second = cl.UserEvent(), cl.UserEvent()
def behind(*events, queue=queue):
    return spin(spare, 1, global_size=1, wait_for=events, queue=queue)
def fail(gate, queue=queue):
    gate.fail()
    try:
        queue.finish()
    except cl.ExecStatusErrorForEventsInWaitList:
        return queue
def count_on(queue):
    host = np.zeros(2, "int32")
    queue.read(counter.buffer, host)
    return host[0]
"""
# Each cancels commands that wait for the running `event`, and names the queue to read on.
CANCELLED = {
    "same queue": "behind(first); last = fail(first)",
    "other queue": "behind(first, event, queue=other); last = fail(first, other)",
    "later command": (
        "behind(first, queue=other); behind(event, queue=other); last = fail(first, other)"
    ),
    "through two queues": (
        "behind(behind(first, event, queue=other), queue=third); last = fail(first, third)"
    ),
    "one of two fails": "behind(first, second); last = fail(first); second.complete()",
    "both fail": "behind(first); behind(second); fail(first); last = fail(second)",
    "both fail, last first": "behind(first); behind(second); fail(second); last = fail(first)",
}


@pytest.mark.parametrize("cancel", CANCELLED.values(), ids=CANCELLED)
def test_cancelled_commands_let_none_pass_a_running_kernel(
    run, long_kernels, poisoned_heap, cancel
):
    steps = [CANCELLING, "event = busy(0.5)", cancel, "print(count_on(last))"]
    steps.append("while releases.blockers: time.sleep(0.01)")
    assert run("\n".join(steps), **poisoned_heap) == "3\n"


def test_a_failed_user_event_is_reported_before_earlier_kernels_end(run, long_kernels):
    printed = run(
        f"{CANCELLING}event = busy(100); behind(first); assert fail(first); print(event.done)"
    )
    assert printed == "False\n"


def test_a_failed_user_event_leaves_earlier_kernels_their_time_at_exit(run, long_kernels):
    start = "busy(0.1).add_callback(lambda event: print('called'))"
    assert run(f"{CANCELLING}{start}; behind(first); first.fail()") == "called\n"


def test_a_user_event_fails_with_very_many_commands_behind_it(run, long_queues):
    steps = "behind(first)\nfor _ in range(60_000): behind()\nprint(count_on(fail(first)))"
    assert run(CANCELLING + steps) == "0\n"


def test_an_exit_handler_can_fail_a_user_event_with_many_commands_behind_it(run, long_queues):
    steps = "behind(first)\nfor _ in range(1500): behind()\n"
    handler = "import atexit; atexit.register(lambda: print(count_on(fail(first))))"
    assert run(CANCELLING + steps + handler) == "0\n"


AT_THE_END = """
class Last:
    def __del__(self):
        try:
            {}
        except cl.InvalidOperation as error:
            print(error)
last = Last()
"""


def test_a_finalizer_at_the_end_waits_for_no_new_thread(run):
    step = "print(cl.Buffer.from_host(np.ones(1024), copy=False).nbytes)"
    assert run("cl.Buffer(8)" + AT_THE_END.format(step)) == "8192\n"


def test_a_finalizer_at_the_end_is_told_what_needs_a_thread(run, long_queues):
    steps = "last.gate = cl.UserEvent(); behind(last.gate)\nfor _ in range(1500): behind()"
    printed = run(CANCELLING + AT_THE_END.format("self.gate.fail(); print('failed')") + steps)
    needs_thread = cl.current_queue().context._quirks.overtakes_after_failure
    assert ("such as in an atexit handler" if needs_thread else "failed") in printed


def test_ctrl_c_ends_every_wait_behind_a_running_kernel(run, long_kernels):
    printed = run("event = busy(60)" + WAITS)
    assert printed.split() == ["pending"] * 7


def test_other_threads_run_and_finalizers_return_while_a_kernel_does(run, long_kernels):
    printed = run("""
        buffer, other = cl.Buffer(1 << 24), cl.Queue()
        program = cl.Program("kernel void k(global int *a) { *a = 1; }")
        program.k(buffer, global_size=1, queue=other).wait()
        event = busy(60)
        threading.Thread(target=event.wait, daemon=True).start()
        queue.read(buffer, np.empty(4, "uint8"), blocking=False)
        other.marker(event)
        del buffer, program, other
        time.sleep(0.05)  # a background release has begun
        spin(counter, 1, global_size=1)
        try:
            event.wait(0.1)
        except TimeoutError:
            print("still running")
    """)
    assert printed == "still running\n"


def test_host_memory_is_held_until_commands_end(run):
    printed = run("""
        import gc, weakref
        gate, buffer, out = cl.UserEvent(), cl.Buffer(1 << 22), np.zeros(1 << 20, "int32")
        host, lent = np.full(1 << 20, 5, "int32"), np.zeros(1 << 20, "int32")
        watched = [weakref.ref(host), weakref.ref(lent)]
        queue.write(buffer, host, blocking=False, wait_for=gate)
        queue.copy(buffer, cl.Buffer.from_host(lent, copy=False))
        queue.read(buffer, out, blocking=False)
        del host, lent
        gc.collect()
        time.sleep(0.1)
        print([each() is None for each in watched])
        gate.complete()
        queue.finish()
        while any(each() is not None for each in watched):
            time.sleep(0.01)
        print(out.min())
    """)
    assert printed == "[False, False]\n5\n"


@pytest.mark.parametrize(
    "pending",
    [
        "gate = cl.UserEvent(); spin(counter, 1, global_size=1, wait_for=gate).add_callback(id)",
        "for _ in range(99): spin(counter, 9, global_size=1).add_callback(lambda e: print(end=''))",
        "spin(counter, 9, global_size=1, queue=cl.Queue())",
        "threading.excepthook = lambda report: 0; queue.marker().add_callback(lambda event: 0)",
    ],
    ids=["user event", "callbacks", "dropped queue", "globals outlive the modules"],
)
def test_exit_is_clean(run, capfd, pending):
    read = "; queue.read(counter.buffer, np.empty(2, 'int32'), blocking=False)"
    assert run(pending + "\nprint('end')" + read) == "end\n"
    assert "Error" not in capfd.readouterr().err


# A C-level exit handler, which speaks only if the process ends in the usual way.
FAREWELL = """
import ctypes
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
libc.__cxa_atexit(libc.puts, ctypes.c_void_p(libc.strdup(b"handled")), None)
def on_own_queue(seconds):
    global counter
    with cl.Queue() as own, cl.use(own):
        counter = cl.Buffer(8)
        busy(seconds)
"""
BEHIND_A_GATE = "gate = cl.UserEvent(); spin(counter, 1, global_size=1, wait_for=gate)"
UNFINISHED = {
    "kept queue": "busy(100)",
    "dropped queue": "on_own_queue(100)",
    "ahead of a user event": f"busy(100); {BEHIND_A_GATE}",
    "ahead of a failed one": f"busy(100); {BEHIND_A_GATE}; gate.fail()",
    "release put off": f"{BEHIND_A_GATE}; on_own_queue(100)",
}
on_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


@on_glibc
@pytest.mark.parametrize("start", UNFINISHED.values(), ids=UNFINISHED)
def test_a_running_kernel_does_not_hold_up_the_exit(run, long_kernels, start):
    assert run(f"{FAREWELL}{start}; print('end')", timeout=40) == "end\n"


@on_glibc
def test_exit_handlers_run_once_a_dropped_queue_has_finished(run, long_kernels):
    assert run(f"{FAREWELL}on_own_queue(0.02); print('end')") == "end\nhandled\n"


def test_a_forked_child_is_told_to_spawn(run):
    printed = run(
        """
        import warnings
        warnings.simplefilter("ignore")
        buffer, gate, recording = cl.Buffer(8), cl.UserEvent(), cl.Recording()
        event, bound = spin(counter, 1, global_size=1), spin.bind(counter, 1, global_size=1)
        recording.launch(spin, counter, 1, global_size=1)
        recording.replay()
        queue.finish()
        if (child := os.fork()) == 0:
            uses = [
                event.wait, gate.wait, gate.complete, bound, recording.replay, queue.finish,
                counter.get, counter.copy, cl.devices, cl.UserEvent, cl.Queue,
                lambda: spin(counter, 1, global_size=1), lambda: event.add_callback(print),
                lambda: cl.Buffer(4), lambda: cl.Program(""),
                lambda: buffer.map("int8").__enter__(),
            ]
            for use in uses:
                try:
                    print(use, use())
                except cl.ForkError as error:
                    assert "spawn" in str(error)
            del buffer, event, recording, bound, uses
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), counter.get()[0])
        """,
        timeout=60,
    )
    assert printed == "3 2\n"


@on_glibc
@pytest.mark.parametrize("pending", ["busy(0.5)", "queue.barrier(gate)"])
def test_a_child_forked_amid_commands_can_exit(run, long_kernels, pending):
    printed = run(
        f"""
        import warnings
        warnings.simplefilter("ignore")
        gate = cl.UserEvent()
        {pending}
        queue.flush()
        if (child := os.fork()) == 0:
            signal.alarm(10)  # so that a child that hangs is not left behind
            print("child")
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        gate.complete()
        queue.finish()
        """
    )
    assert printed == "child\n3\n"


def test_a_fork_before_any_driver_is_loaded_is_fine(run_python):
    printed = run_python("""
        import os
        if (child := os.fork()) == 0:
            print(cl.asarray(np.int32([4])).get())
        else:
            os.waitpid(child, 0)
    """)
    assert printed == "[4]\n"


def test_a_driver_without_its_linker_says_so(run_python, device):
    if not cl.current_queue().context._quirks.links_through_path:
        pytest.skip("the driver needs no linker")
    printed = run_python(
        """
        try:
            out = cl.asarray(np.zeros(1, "int64"))
            cl.Program("kernel void k(global long *a) { *a = 7; }").k(out, global_size=1)
            print(out.get()[0])
        except cl.UnsupportedError as error:
            print(error)
        """,
        PATH="/nonexistent",
        POCL_KERNEL_CACHE=0,
    )
    assert printed == "7\n" or "binutils" in printed


def test_host_memory_outlives_launches_that_nothing_has_flushed(run):
    printed = run("""
        import weakref
        other = cl.Buffer(8)
        for bind in (False, True):
            host = np.zeros(2, "int32")
            watched, buffer = weakref.ref(host), cl.Buffer.from_host(host, copy=False)
            for _ in range(2):
                if bind:
                    spin.bind(buffer, 0, global_size=1)()
                else:
                    spin(buffer, 0, global_size=1)
            event = spin(other, 0, global_size=1)
            del host, buffer
            time.sleep(0.1)
            print(watched() is not None or event.status < cl.ExecutionStatus.QUEUED)
            queue.finish()
    """)
    assert printed == "True\nTrue\n"
