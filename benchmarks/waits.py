"""A launch and a wait, beside the same launch and ``clFinish``."""

from __future__ import annotations

from collections.abc import Callable

import pyocl as cl
import pyocl.array as xp
from pyocl.raw import ffi, lib

from .harness import Report, batch, measure
from .targets import WAITED_KERNELS, WAITS

SOURCE = """
kernel void busy(global float *x, global int *launches, int steps) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < steps; i++) value = cos(value);
    x[get_global_id(0)] = value;
    if (!get_global_id(0)) ++*launches;
}"""
ROUNDS, GROUP = 25, 64
# Work-items, steps and calls in a turn.
LENGTHS = ((GROUP, 1, 100), (4096, 20, 10), (4096, 200, 2))


def run(report: Report) -> None:
    kernel = cl.Program(SOURCE).busy
    for name, length in zip(WAITED_KERNELS, LENGTHS, strict=True):
        round_trips(report, name, kernel, *length)


def round_trips(
    report: Report, name: str, kernel: cl.Kernel, size: int, steps: int, calls: int
) -> None:
    queue, x, launches = cl.current_queue(), xp.zeros(size, "float32"), xp.zeros(1, "int32")
    handle = ffi.cast("cl_command_queue", queue.int_ptr)
    turns: list[int] = []

    def launch() -> cl.Event:
        return kernel(x, launches, steps, global_size=size, local_size=GROUP)

    ways: dict[str, Callable[[cl.Event], object]] = {
        "event.wait": lambda event: event.wait(),
        "queue.finish": lambda _: queue.finish(),
        "clFinish": lambda _: lib.clFinish(handle),
    }

    def contender(way: Callable[[cl.Event], object]) -> Callable[[], None]:
        return batch(lambda: way(launch()), calls, lambda: turns.append(calls))

    seconds = measure(
        {who: contender(way) for who, way in ways.items()}, rounds=ROUNDS, calls=calls
    )
    correct = int(launches[0]) == sum(turns)
    for wait in WAITS:
        title = f"{name} launch and {wait}"
        report.row(title, seconds, subject=wait, correct=correct, size=f"{size * steps:,} steps")
