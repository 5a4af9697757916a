"""Typical work, and a sweep that fails each of its OpenCL calls in turn.

Each piece of work starts from a context of its own, so that no answer is remembered from before.
"""

import collections
import ctypes
import gc
import itertools
import os
import sys
import threading
import time
import traceback

import numpy as np

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import dispatcher, releases
from pyocl._core.memory import mapping, operand, svm_allocation
from pyocl._native import lib

SCALE = "kernel void scale(float a, global float *x) {}"
SAMPLE = "kernel void sample(read_only image2d_t image, sampler_t how) {}"
VALUES = np.arange(512, dtype="float32")  # too large for NumPy to cache the freed block
PIXELS = VALUES.view("uint8").reshape(16, 32, 4)


def contents(queue, storage):
    out = np.empty_like(VALUES)
    queue.read(storage, out)
    return out


def buffers(queue):
    source, target = cl.Buffer.from_host(VALUES), cl.Buffer(VALUES.nbytes)
    queue.fill(target, np.float32(1))
    queue.copy(source.sub_buffer(16, 16), target)
    assert contents(queue, target)[:5].tolist() == [4, 5, 6, 7, 1]
    queue.write(target, VALUES + 1, blocking=False)
    queue.read(target, np.empty_like(VALUES), blocking=False)
    queue.migrate(source, target)
    assert (contents(queue, cl.Buffer.from_int_ptr(target.int_ptr)) == VALUES + 1).all()
    queue.finish()


def host_memory(queue):
    part = cl.Buffer.from_host(VALUES.copy(), copy=False).sub_buffer(0, VALUES.nbytes)
    queue.fill(part, np.float32(3))
    assert (contents(queue, part) == 3).all()


def maps(queue):
    for buffer in cl.Buffer(VALUES.nbytes), cl.Buffer.from_host(VALUES * 0, copy=False):
        with buffer.map("float32") as view:
            view[:] = VALUES
        with buffer.map("float32", mode="read") as view:
            assert (view == VALUES).all()


def launches(queue):
    scale, buffer = cl.Program(SCALE).scale, cl.Buffer(64)
    scale(2, buffer, global_size=4)
    event = scale(3, buffer, global_size=4)
    scale.clone()(4, cl.Buffer(64), global_size=4, wait_for=event).wait()
    scale.bind(5, buffer, global_size=4)()
    queue.finish()


def events(queue):
    timed, go, called = cl.Queue(profiling=True), cl.UserEvent(), threading.Event()
    out = np.zeros_like(VALUES)
    read = timed.read(cl.Buffer.from_host(VALUES), out, blocking=False, wait_for=go)
    last = queue.barrier(read)
    last.add_callback(lambda event: called.set())
    assert not last.done
    go.complete()
    cl.wait_all([read, last])
    assert called.wait(30) and read.duration > 0 and (out == VALUES).all()


def dropped_user_event(queue):
    event = queue.write(cl.Buffer(VALUES.nbytes), VALUES + 1, False, cl.UserEvent())
    try:
        event.wait(30)
    except cl.ExecStatusErrorForEventsInWaitList:
        return
    raise AssertionError("the wait ended well")


def recordings(queue):
    first, second, recording = cl.Buffer(VALUES.nbytes), cl.Buffer(VALUES.nbytes), cl.Recording()
    recording.fill(first, np.float32(2))
    recording.launch(cl.Program(SCALE).scale, 1, first, global_size=4)
    recording.copy(first, second)
    recording.replay(recording.replay())
    assert (contents(queue, second) == 2).all()


def images(queue):
    image, buffer = cl.Image.from_host(PIXELS * 0, copy=False), cl.Buffer(PIXELS.nbytes)
    queue.write(image, PIXELS.copy(), blocking=False)
    cl.Program(SAMPLE).sample(image, cl.Sampler(), global_size=image.global_size)
    queue.copy(image, buffer)
    with image.map() as view:
        assert (view == PIXELS).all()
    assert (image.get() == PIXELS).all() and (contents(queue, buffer) == VALUES).all()


def svm(queue):
    first, second = cl.SVM.from_host(VALUES), cl.SVM(VALUES.shape, "float32")
    cl.Program(SCALE).scale(2, first, global_size=4)
    queue.copy(first, second)
    with second.map() as view:
        assert (view == VALUES).all()
    other = cl.Queue()
    other.fill(second, 5)
    assert (second.get(queue=other) == 5).all()


def arrays(queue):
    array = cl.asarray(VALUES)
    cl.Program(SCALE).scale(2, array[4:], global_size=4)
    cl.Program(SCALE).scale(2, array, global_size=4, queue=cl.Queue())
    assert (array.get() == VALUES).all() and (array[8:].get() == VALUES[8:]).all()
    array.set(VALUES + 1)
    del array
    assert (cl.asarray(VALUES + 2).get() == VALUES + 2).all()
    assert xp.empty(3, "int32").get().shape == (3,)


def sub_devices(queue):
    part = queue.device.partition_equally(1)[1]
    inner = cl.Queue(cl.Context(part))
    assert inner.device.parent == queue.device
    del part
    inner.fill(cl.Buffer(64, context=inner.context), 0)
    inner.finish()


# What is one call from Python makes several in C, and an error names the whole.
PART_OF = {
    "clWaitForEvents": {"clFlush", "clGetEventInfo", "clEnqueueMarkerWithWaitList"},
    "clSetKernelArg": {"clSetKernelArgSVMPointer"},
    "a recorded command": {
        "clSetKernelArg",
        *(f"clEnqueue{name}" for name in ("NDRangeKernel", "CopyBuffer", "FillBuffer")),
    },
}


class Sweep:
    def __init__(self, device):
        self.device, self.driver = device, ctypes.CDLL(os.environ["PYOCL_DRIVERS"])
        self.reported, self.kept_svm = [], False
        threading.excepthook = lambda report: self.reported.append(summary(report.exc_value))
        sys.unraisablehook = lambda report: os.abort()
        dispatcher.POLL_SECONDS = 0.001

    def variable(self, name):
        return ctypes.c_int.in_dll(self.driver, "fake_" + name)

    def attempt(self, work):
        try:
            with cl.use(queue := cl.Queue(cl.Context(self.device))):
                work(queue)
        except cl.Error as error:
            return summary(error)
        return None

    def leftovers(self):
        """What is still held once the device and pyocl's own threads have caught up."""
        deadline = time.monotonic() + 10
        while True:
            gc.collect()
            self.driver.fake_run_everything()
            if self.variable("references").value and has_caught_up():
                # Where it cannot tell whether commands still use SVM, pyocl leaves it allocated.
                svm_allocation._abandoned.clear()
                self.kept_svm |= self.driver.fake_forget_svm()
            held = {name: self.variable(name).value for name in ("references", "maps", "commands")}
            held["mappings"] = len(mapping.open_mappings) + len(operand.slow_path_reasons)
            held["blockers"], held["callbacks"] = len(releases.blockers), len(dispatcher._once)
            if not any(held.values()) or time.monotonic() > deadline:
                return {name: count for name, count in held.items() if count}
            time.sleep(0.001)

    def run(self, work, failure, elsewhere=False):
        """Fail the work's own calls, or those that pyocl's threads make ``elsewhere`` meanwhile.

        Returns the functions whose failure was "raised", "reported", "absorbed", "kept SVM" or
        "counted busy", which is how a queue's finalizer tells the exit.
        """
        assert not (raised := self.attempt(work)), raised[-1]
        self.kept_svm = False
        assert not (held := self.leftovers()) and not self.kept_svm, held
        gc.freeze()  # or each collection would walk all of NumPy
        self.variable("fault_status").value = failure.code
        self.variable("faults_elsewhere").value = elsewhere
        countdown, outcomes = self.variable("calls_to_fault"), collections.defaultdict(set)
        for turn in itertools.count(1):
            self.reported, self.kept_svm, countdown.value = [], False, turn
            busy = lib.pyocl_busy_dropped_queues(0)
            raised, held = self.attempt(work), self.leftovers()
            errors = list(filter(None, [raised, *self.reported]))
            if countdown.value:
                countdown.value = 0
                assert not (errors or held or self.kept_svm), (errors, held)
                return outcomes
            function = ctypes.c_char_p.in_dll(self.driver, "fake_failed_call").value.decode()
            where = f"{function}, call {turn} of {work.__name__},"
            for cls, code, name, trace in errors:
                is_named = name == function or function in PART_OF.get(name, ())
                assert (cls, code, is_named) == (failure, failure.code, True), f"{where} {trace}"
            assert not held, f"{where} left {held}"
            quietly = "kept SVM" if self.kept_svm else "reported" if errors else "absorbed"
            if not errors and lib.pyocl_busy_dropped_queues(0) > busy:
                quietly = "counted busy"
            outcomes["raised" if raised else quietly].add(function)


def has_caught_up():
    """Whether the dispatcher has nothing to do, and is not in the middle of anything."""
    was_idle, reached = not dispatcher._once, threading.Event()
    lib.pyocl_post(dispatcher.when_called(reached.set, lambda token: None))
    return reached.wait(30) and was_idle and not dispatcher._once


def summary(error):
    """An error without its traceback, which would keep objects alive."""
    trace = "".join(traceback.format_exception(error))
    return type(error), getattr(error, "code", None), getattr(error, "function", None), trace
