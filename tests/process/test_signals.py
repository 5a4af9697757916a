"""Drivers leave the program's signal handlers, and the default actions, in force."""

import signal
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's struct sigaction")

PRELUDE = """
import ctypes, os, signal, time
def handlers():
    found = {}
    for number in set(range(1, 32)) - {signal.SIGFPE}:
        action = (ctypes.c_void_p * 32)()
        assert ctypes.CDLL(None).sigaction(number, None, action) == 0
        found[number] = action[0]
    return found
def build():
    return cl.Program("kernel void k(global int *a) { a[0] = a[1] / a[2]; a[3] = 7; }").k
def divide_by_zero(kernel):
    x = cl.asarray(np.int32([0, 1, 0, 0]))
    kernel(x, global_size=1)
    assert x.get()[3] == 7
"""


def test_no_step_changes_a_handler(run_python, tmp_path):
    steps = """
signal.signal(signal.SIGTERM, print)
before = handlers()
for step in cl.platforms, cl.devices, cl.current_queue, build, lambda: divide_by_zero(build()):
    step()
    assert handlers() == before, step
print("kept")
"""
    # The second run loads a binary, so that PoCL first uses LLVM at the launch.
    for _ in range(2):
        caches = {"PYOCL_CACHE_DIR": tmp_path / "cache", "POCL_KERNEL_CACHE": 0}
        assert run_python(PRELUDE + steps, **caches) == "kept\n"


@pytest.mark.parametrize("order", ["install(); kernel = build()", "kernel = build(); install()"])
def test_handlers_are_called_and_outlive_ctrl_c(run_python, order):
    steps = f"""
got, numbers = [], [signal.SIGINT, signal.SIGUSR1, signal.SIGTERM, signal.SIGHUP] * 2
def install():
    for number in numbers:
        signal.signal(number, lambda number, frame: got.append(number))
{order}
divide_by_zero(kernel)
for number in numbers:
    signal.raise_signal(number)
print(got == numbers)
"""
    assert run_python(PRELUDE + steps) == "True\n"


def test_a_handler_installed_during_a_build_stays(run_python):
    steps = """
cl.current_queue()
future = cl.Program.in_background("kernel void k(global int *a) { *a = 1; } // " + str(time.time()))
time.sleep(0.02)
signal.signal(signal.SIGUSR1, lambda *_: print("called"))
future.result()
signal.raise_signal(signal.SIGUSR1)
"""
    assert run_python(PRELUDE + steps) == "called\n"


@pytest.mark.parametrize("part", ["cl.Buffer", "cl.array.linalg", "cl.sparse"])
def test_ctrl_c_during_a_first_use_leaves_the_import_lock_free(run_python, part):
    steps = f"""
import _imp, sys
def press_with_the_lock_held(frame, event, function):
    if event == "c_return" and function is _imp.acquire_lock:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
before = handlers()
{part.rpartition(".")[0]}
try:
    sys.setprofile(press_with_the_lock_held)
    {part}
except KeyboardInterrupt:
    print(_imp.lock_held(), handlers() == before)
"""
    assert run_python(PRELUDE + steps) == "False True\n"


def test_an_import_may_install_a_handler_or_keep_the_one_it_found(run_python, tmp_path):
    (tmp_path / "library.py").write_text("""
import ctypes, signal
signal.signal(signal.SIGUSR1, lambda *_: print("new"))
found = (ctypes.c_void_p * 32)()
ctypes.CDLL(None).sigaction(signal.SIGUSR2, None, found)
""")
    steps = """
from pyocl._imports import load
for number in signal.SIGUSR1, signal.SIGUSR2:
    signal.signal(number, lambda *_: print("old"))
ctypes.CDLL(None).sigaction(signal.SIGUSR2, load("library").found, None)
cl.Buffer
signal.raise_signal(signal.SIGUSR1)
signal.raise_signal(signal.SIGUSR2)
"""
    assert run_python(PRELUDE + steps) == "new\nold\n"


def test_a_child_that_is_forked_during_a_first_use_gets_its_signals(run_python, tmp_path):
    (tmp_path / "library.py").write_text("""
import os, signal, threading, warnings
def fork():
    if (child := os.fork()) == 0:
        try:
            signal.raise_signal(signal.SIGINT)
            os._exit(0)
        except KeyboardInterrupt:
            os._exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
warnings.simplefilter("ignore")
thread = threading.Thread(target=fork)
thread.start()
thread.join()
""")
    steps = """
from pyocl._imports import load
signal.signal(signal.SIGINT, signal.default_int_handler)
load("library")
"""
    assert run_python(PRELUDE + steps) == "7\n"


def test_a_sigfpe_handler_gets_all_but_the_divisions_of_kernels(run_python):
    steps = """
signal.signal(signal.SIGFPE, lambda *_: print("called"))
for _ in range(2):
    divide_by_zero(build())
    signal.raise_signal(signal.SIGFPE)
"""
    assert run_python(PRELUDE + steps) == "called\n" * 2


def test_default_actions_end_the_process(run_python):
    steps = """
import resource, warnings
warnings.simplefilter("ignore")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
divide_by_zero(build())
def divide_on_host(number):
    if os.uname().machine != "x86_64":  # where it does not trap
        signal.raise_signal(number)
    ctypes.CDLL(None).div(1, 0)
send = signal.raise_signal
for act, number in (send, signal.SIGUSR1), (send, signal.SIGFPE), (divide_on_host, signal.SIGFPE):
    if (child := os.fork()) == 0:
        act(number)
        os._exit(0)
    print(-os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run_python(PRELUDE + steps) == f"{signal.SIGUSR1:d}\n" + f"{signal.SIGFPE:d}\n" * 2
