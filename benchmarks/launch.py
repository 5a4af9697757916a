"""The cost of one launch with five arguments, beside raw C and PyOpenCL."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
from pyocl.raw import ffi, lib

from . import raw_c
from .harness import Report, batch, measure, peer, pyopencl_queue

SOURCE = """
kernel void saxpy(global float *x, global float *y, global float *z, float a, int n) {
    int i = get_global_id(0);
    if (i < n) z[i] = a * x[i] + y[i];
}"""
BUSY = """
kernel void busy(global float *x, int steps) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < steps; i++) value = cos(value);
    x[get_global_id(0)] = value;
}"""
SETTLED = 0.7390851  # where cos(x) = x
CALLS, RECORDED, ROUNDS, N = 500, 100, 61, 64
FACTORS = [float(index) for index in range(CALLS)]
X, Y = np.arange(N, dtype="float32"), np.ones(N, dtype="float32")


def run(report: Report) -> None:
    queue = cl.current_queue()
    x, y = cl.asarray(X), cl.asarray(Y)
    outputs = {name: cl.asarray(np.zeros(N, "float32")) for name in ("checked", "bound", "raw C")}
    # A program each, so that no contender finds its arguments set by another.
    kernel, for_binding, for_c = (cl.Program(SOURCE).saxpy for _ in range(3))
    z = outputs["checked"]
    relaunch = for_binding.bind(x, y, outputs["bound"], FACTORS[-1], N, global_size=N)
    buffers = [x.buffer, y.buffer, outputs["raw C"].buffer]
    handles = [queue.int_ptr, for_c.int_ptr, *(buffer.int_ptr for buffer in buffers)]

    def checked() -> None:
        for a in FACTORS:
            kernel(x, y, z, a, N, global_size=N)
        queue.finish()

    def bound() -> None:
        for _ in FACTORS:
            relaunch()
        queue.finish()

    contenders: dict[str, Callable[[], object]] = {
        "checked": checked,
        "bound": bound,
        "raw C": lambda: raw_c.library().launch_many(*handles, CALLS, False),
    }
    if (theirs := pyopencl_queue(queue.device)) is not None:
        contenders["PyOpenCL unchecked"] = pyopencl_contender(theirs)
    seconds = measure(contenders, rounds=ROUNDS, calls=CALLS)
    correct = all(np.array_equal(out.get(), FACTORS[-1] * X + Y) for out in outputs.values())
    for name, subject, against, limit in (
        ("checked launch", "checked", "PyOpenCL unchecked", 1.15),
        ("bound launch", "bound", "raw C", 1.25),
    ):
        report.row(name, seconds, subject=subject, against=against, max_cost=limit, correct=correct)
    replay(report, kernel, handles, x, y, z)
    round_trips(report)


def round_trips(report: Report) -> None:
    """A launch and a wait, for a kernel of no length and for two of some."""
    queue, x = cl.current_queue(), cl.asarray(np.zeros(4096, "float32"))
    kernel, handle = cl.Program(BUSY).busy, ffi.cast("cl_command_queue", queue.int_ptr)

    def times(size: int, steps: int, calls: int) -> dict[str, float]:
        def launch() -> cl.Event:
            return kernel(x, steps, global_size=size, local_size=N)

        def launch_and_finish() -> None:
            launch()
            queue.finish()

        ways: dict[str, Callable[[], object]] = {
            "event.wait": lambda: launch().wait(),
            "queue.finish": launch_and_finish,
            "clFinish": lambda: launch() and lib.clFinish(handle),
        }
        contenders = {name: batch(way, calls, queue.flush) for name, way in ways.items()}
        return measure(contenders, rounds=31, calls=calls)

    for size, steps, calls in ((N, 1, 100), (x.size, 20, 20), (x.size, 200, 3)):
        seconds = times(size, steps, calls)
        correct = np.isclose(x.get()[0], SETTLED)
        for subject in ("event.wait", "queue.finish"):
            name = f"launch and {subject}, {size * steps:,} steps"
            report.row(
                name,
                seconds,
                subject=subject,
                against="clFinish",
                max_cost=1.2,
                correct=bool(correct),
            )


def replay(report: Report, kernel: cl.Kernel, handles: list[int], *arrays: cl.Array) -> None:
    queue, recording, repeats = cl.current_queue(), cl.Recording(), CALLS // RECORDED
    for a in FACTORS[:RECORDED]:
        recording.launch(kernel, *arrays, a, N, global_size=N)
    contenders = {
        "pyocl": batch(recording.replay, repeats, queue.finish),
        "raw C": lambda: raw_c.library().launch_many(*handles, CALLS, False),
    }
    report.row(
        f"replay of {RECORDED} launches",
        measure(contenders, rounds=ROUNDS, calls=repeats),
        against="raw C",
        max_cost=1.1,
        correct=np.array_equal(arrays[2].get(), FACTORS[RECORDED - 1] * X + Y),
        command_buffer=recording.uses_command_buffer,
    )


def pyopencl_contender(queue: Any) -> Callable[[], None]:
    """PyOpenCL's fastest form, which checks no argument."""
    pyopencl = peer("pyopencl")
    kernel = pyopencl.Kernel(pyopencl.Program(queue.context, SOURCE).build(), "saxpy")
    kernel.set_scalar_arg_dtypes([None, None, None, np.float32, np.int32])
    flags = pyopencl.mem_flags.READ_WRITE | pyopencl.mem_flags.COPY_HOST_PTR
    x, y, z = (pyopencl.Buffer(queue.context, flags, hostbuf=host) for host in (X, Y, Y))
    size = (N,)

    def contender() -> None:
        for a in FACTORS:
            kernel(queue, size, None, x, y, z, a, N)
        queue.finish()

    return contender
