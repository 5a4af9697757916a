"""The cost of one launch with five arguments, beside raw C and PyOpenCL."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl

from .harness import Report, batch, measure, peer, pyopencl_queue, raw_c

SOURCE = """
kernel void saxpy(global float *x, global float *y, global float *z, float a, int n) {
    int i = get_global_id(0);
    if (i < n) z[i] = a * x[i] + y[i];
}"""
CALLS, RECORDED, ROUNDS, N = 500, 100, 61, 64
FACTORS = [float(index) for index in range(CALLS)]
X, Y = np.arange(N, dtype="float32"), np.ones(N, dtype="float32")
Entry = tuple[Callable[[], object], Any]
"""A contender that makes `CALLS` launches, and the array in which it leaves the last result."""


def run(report: Report) -> None:
    entries = {"checked": checked(), "bound": bound(), "replay": replay()}
    entries |= {"by name": by_name(), "new array": with_new_arrays()}
    if raw_c.library() is not None:
        entries["raw C"] = from_c()
    if (theirs := pyopencl_queue(cl.current_queue().device)) is not None:
        entries["PyOpenCL unchecked"] = from_pyopencl(theirs)
    seconds = measure({who: each for who, (each, _) in entries.items()}, rounds=ROUNDS, calls=CALLS)
    last = {who: FACTORS[RECORDED - 1 if who == "replay" else -1] for who in entries}
    correct = all(np.array_equal(z.get(), last[who] * X + Y) for who, (_, z) in entries.items())
    row = partial(report.row, correct=correct, size="5 arguments")
    row("checked launch", seconds, subject="checked")
    row("launch by name", seconds, subject="by name")
    row("launch with a new array", seconds, subject="new array")
    row("bound launch", seconds, subject="bound")
    row(f"replay of {RECORDED} launches", seconds, subject="replay", size="per launch")


def fresh() -> tuple[cl.Kernel, cl.Array, cl.Array, cl.Array]:
    """A program each, so that no contender finds its arguments set by another."""
    return cl.Program(SOURCE).saxpy, cl.asarray(X), cl.asarray(Y), cl.asarray(Y)


def checked() -> Entry:
    kernel, x, y, z = fresh()

    def contender() -> None:
        for a in FACTORS:
            kernel(x, y, z, a, N, global_size=N)
        z.queue.finish()

    return contender, z


def by_name() -> Entry:
    kernel, x, y, z = fresh()

    def contender() -> None:
        for a in FACTORS:
            kernel(x=x, y=y, z=z, a=a, n=N, global_size=N)
        z.queue.finish()

    return contender, z


def with_new_arrays() -> Entry:
    """Each launch gets an array that none has had before. Making those is not timed."""
    kernel, x, y, z = fresh()
    kernel(x, y, z, 0, N, global_size=N)
    arrays = iter([x.view() for _ in range(CALLS * (2 * ROUNDS + 1))])

    def contender() -> None:
        for a, new in zip(FACTORS, arrays, strict=False):
            kernel(new, y, z, a, N, global_size=N)
        z.queue.finish()

    return contender, z


def bound() -> Entry:
    kernel, x, y, z = fresh()
    return batch(kernel.bind(x, y, z, FACTORS[-1], N, global_size=N), CALLS, z.queue.finish), z


def replay() -> Entry:
    (kernel, x, y, z), recording = fresh(), cl.Recording()
    for a in FACTORS[:RECORDED]:
        recording.launch(kernel, x, y, z, a, N, global_size=N)
    return batch(recording.replay, CALLS // RECORDED, z.queue.finish), z


def from_c() -> Entry:
    kernel, x, y, z = fresh()
    objects = z.queue, kernel, x.buffer, y.buffer, z.buffer
    return lambda: raw_c.library().launch_many(*(each.int_ptr for each in objects), CALLS), z


def from_pyopencl(queue: Any) -> Entry:
    """PyOpenCL's fastest form, which checks no argument."""
    pyopencl, size = peer("pyopencl"), (N,)
    kernel = pyopencl.Kernel(pyopencl.Program(queue.context, SOURCE).build(), "saxpy")
    kernel.set_scalar_arg_dtypes([None, None, None, np.float32, np.int32])
    flags = pyopencl.mem_flags.READ_WRITE | pyopencl.mem_flags.COPY_HOST_PTR
    x, y, z = (pyopencl.Buffer(queue.context, flags, hostbuf=host) for host in (X, Y, Y))

    def contender() -> None:
        for a in FACTORS:
            kernel(queue, size, None, x, y, z, a, N)
        queue.finish()

    return contender, peer("pyopencl.array").Array(queue, size, "float32", data=z)
