"""Benchmarks run in a second process, so that even a crash loses only one of them."""

from __future__ import annotations

import gc
import importlib
import multiprocessing
import os
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import pyocl as cl

from .peers import cupy_for
from .report import Report, Unavailable

T = TypeVar("T")

# The first two hold NumPy back, and an installed package has its bytecode.
UNFAIR_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


class Worker:
    def __init__(self, device: str | None) -> None:
        for name in UNFAIR_VARIABLES:
            os.environ.pop(name, None)
        if device is not None:
            os.environ["PYOCL_DEVICE"] = device
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self._pool.submit(function, *arguments).result()

    def fill(self, report: Report) -> Report:
        """Run the report's benchmark, and return the report with its rows."""
        try:
            return self.call(_run, report)
        except BrokenProcessPool:
            self.close()
            report.abandon("failed", "the process crashed")
            return report

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None


def _run(report: Report) -> Report:
    # A queue of its own, because nothing is fused on one whose handle has been given out.
    with cl.use(cl.Queue()):
        try:
            importlib.import_module(f"benchmarks.{report.benchmark}").run(report)
        except Unavailable as reason:
            report.abandon("skipped", str(reason))
        except Exception as error:
            traceback.print_exc()
            report.abandon("failed", repr(error))
        if report.unreached():
            report.abandon("failed", "the benchmark has no row of this name")
        gc.collect()
        cl.memory_pool().release_idle()
    if cupy := cupy_for(cl.current_queue().device):
        cupy.get_default_memory_pool().free_all_blocks()
    return report
