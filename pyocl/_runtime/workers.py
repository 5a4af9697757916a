"""Threads that share the host's part of a transfer or an FFT."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

from pyocl._core.base import to_completion
from pyocl._imports import load

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")


@cache
def _pool() -> Executor:
    """Its threads start when first needed, and stay: a start waits until the thread gets a core."""
    threads = load("concurrent.futures.thread")
    pool: Executor = threads.ThreadPoolExecutor(os.cpu_count(), "pyocl worker")
    return pool


def in_parallel(function: Callable[[T], object], parts: Sequence[T], threads: int) -> None:
    """Call ``function`` on each part. Whichever thread is free takes the next."""
    remaining = deque([*parts, *[None] * threads])
    started: list[Lock] = []
    errors: list[Exception] = []

    def work() -> None:
        while (part := remaining.popleft()) is not None:
            function(part)

    def assist() -> None:
        with (lock := Lock()):
            started.append(lock)
            try:
                work()
            except Exception as error:
                errors.append(error)

    def finish() -> None:
        """See that no thread writes later. One that has not got a core yet is not waited for."""
        remaining.extendleft([None] * threads)
        for lock in started:
            with lock:
                pass

    try:
        with suppress(RuntimeError):  # There is no pool once Python has begun to exit.
            for _ in range(min(threads, len(parts)) - 1):
                _pool().submit(assist)
        work()
    finally:
        to_completion(finish)
    if errors:
        raise errors.pop()
