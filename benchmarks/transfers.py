"""Uploads and downloads of large arrays, pageable and pinned."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, measure, peer, pyopencl_queue


def run(report: Report) -> None:
    device = cl.current_queue().device
    mebibytes = 128 if device.is_cpu else 512
    host = np.arange(mebibytes << 18, dtype="int32")
    pinned, array = xp.empty_pinned(host.shape, host.dtype), xp.empty(host.shape, host.dtype)
    pinned[...] = host
    uploads: dict[str, Callable[[], object]] = {
        "pinned": lambda: array.set(pinned),
        "pyocl": lambda: array.set(host),
    }
    downloads: dict[str, Callable[[], object]] = {
        "pinned": lambda: array.get(out=pinned),
        "pyocl": array.get,
    }
    if (queue := pyopencl_queue(device)) is not None:
        theirs = peer("pyopencl.array").to_device(queue, host)
        uploads["PyOpenCL"], downloads["PyOpenCL"] = lambda: theirs.set(host), theirs.get
    for name, contenders in (("upload", uploads), ("download", downloads)):
        seconds = measure(contenders, rounds=5)
        report.row(
            f"{name} of {mebibytes} MiB, pageable",
            seconds,
            against="PyOpenCL",
            min_speedup=2.5 if name == "upload" and not device.host_unified_memory else None,
            correct=np.array_equal(array.get(), host) and np.array_equal(pinned, host),
            gigabytes_per_second={
                who: round(host.nbytes / t / 1e9, 1) for who, t in seconds.items()
            },
        )
