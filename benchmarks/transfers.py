"""Uploads and downloads of large arrays, pageable and pinned."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl.array as xp

from .harness import Report, measure, pyopencl_library, require, uniform


def run(report: Report) -> None:
    require()
    host, pyopencl = uniform(), pyopencl_library()
    theirs: Any = pyopencl and pyopencl.put(host)

    def row(name: str, mine: Callable[[], Any], other: Callable[[], Any], result: Any) -> None:
        contenders = {"pyocl": mine, **({"PyOpenCL": other} if pyopencl else {})}
        seconds = measure(contenders, rounds=5)
        report.row(
            name,
            seconds,
            against="PyOpenCL",
            size=f"{host.nbytes >> 20} MiB",
            correct=np.array_equal(result(), host),
            gb_per_s=round(host.nbytes / seconds["pyocl"] / 1e9, 1),
        )

    def upload(name: str, source: Any) -> None:
        array = xp.zeros(host.shape, host.dtype)
        row(name, partial(array.set, source), lambda: theirs.set(source), array.get)

    upload("upload, pageable", host)
    if report.full:
        array = xp.asarray(host)
        row("download, pageable", array.get, lambda: theirs.get(), array.get)
        pinned, spare = (xp.empty_pinned(host.shape, host.dtype) for _ in range(2))
        pinned[...] = host
        upload("upload, pinned", pinned)
        pinned[...] = 0
        download = partial(array.get, out=pinned)
        row("download, pinned", download, lambda: theirs.get(ary=spare), lambda: pinned)
