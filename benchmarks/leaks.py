"""Growth of resident memory over cycles of creating and dropping each kind of handle."""

from __future__ import annotations

import gc
import mmap
import time
from collections.abc import Callable
from pathlib import Path

import pyocl as cl
import pyocl.array as xp
from pyocl._core.base import releases
from pyocl._core.memory import pressure

from .harness import Report, Unavailable

SOURCE = "kernel void count(global int *n) { ++*n; }"
STATM = Path("/proc/self/statm")
CYCLES, BATCH = 1_000_000, 500
# On NVIDIA dropped objects queue up for release, and the heap keeps the room that they took.
BACKLOG = 20
# Even a full run needs a limit: a million contexts would take a GPU's driver days.
SHORT_SECONDS, FULL_SECONDS = 0.8, 600.0


def run(report: Report) -> None:
    if not STATM.exists():
        raise Unavailable("resident memory is read from /proc")
    queue, seconds = cl.current_queue(), FULL_SECONDS if report.full else SHORT_SECONDS
    kernel, counter, parent = cl.Program(SOURCE).count, xp.zeros(1, "int32"), cl.Buffer(64)
    works: dict[str, Callable[[], object]] = {
        "launch": lambda: kernel(counter, global_size=1),
        "array": lambda: xp.empty(64, "float32"),
        "Buffer": lambda: cl.Buffer(64),
        "sub-buffer": lambda: parent.sub_buffer(0, 16),
        "Image": lambda: cl.Image((4, 4, 4), "uint8"),
        "Pipe": lambda: cl.Pipe("int32", 4),
        "SVM": lambda: cl.SVM(16, "int32"),
        "Sampler": cl.Sampler,
        "Event": queue.marker,
        "UserEvent": lambda: cl.UserEvent().complete(),
        "Kernel": kernel.clone,
        "Queue": cl.Queue,
        "Context": lambda: cl.Context(queue.device),
        "Program": lambda: cl.Program(SOURCE),
    }
    for name, work in works.items():
        title = f"memory grown: {name}"
        try:
            warm_up = repeat(work, CYCLES // 10, seconds / 4)
        except cl.UnsupportedError as error:
            report.skip(title, str(error))
            continue
        before = resident_bytes()
        count = repeat(work, CYCLES, seconds)
        grown = (resident_bytes() - before) / 1024
        # The others have no result; they raise if they fail.
        correct = name != "launch" or int(counter[0]) == warm_up + count
        report.amount(title, grown, "KiB", size=f"{count:,} cycles", correct=correct)


def repeat(work: Callable[[], object], most: int, seconds: float) -> int:
    """Do ``work`` at least once, until either limit is reached, and return how often."""
    queue, deadline, done = cl.current_queue(), time.perf_counter() + seconds, 0
    while not done or (done < most and time.perf_counter() < deadline):
        work()
        done += 1
        if not done % BATCH:
            queue.finish()
        if not done % BACKLOG:
            releases.settle()
    queue.finish()
    releases.settle()
    pressure.usage_of(queue.context).wait_for_frees()
    return done


def resident_bytes() -> int:
    gc.collect()
    return int(STATM.read_text().split()[1]) * mmap.PAGESIZE
