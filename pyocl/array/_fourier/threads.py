"""NumPy's FFT uses one core, so the parts of a transform are shared among threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import main_thread
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# Its threads start when first needed, and stay: a start waits until the new thread gets a core.
_POOL = ThreadPoolExecutor(os.cpu_count(), "pyocl fft")


def for_each(function: Callable[[T], object], parts: Sequence[T], threads: int) -> None:
    """Call ``function`` on each part. Whichever thread is free takes the next."""
    remaining = deque([*parts, *[None] * threads])

    @np.errstate(all="ignore")
    def work() -> None:
        while (part := remaining.popleft()) is not None:
            function(part)

    # Python starts no thread once the main one has ended.
    others = min(threads, len(parts)) - 1 if main_thread().is_alive() else 0
    shares = [_POOL.submit(work) for _ in range(others)]
    try:
        work()
    finally:
        # A thread that has not got a core yet is not waited for, and no other may write later.
        wait(started := [share for share in shares if not share.cancel()])
    for share in started:
        share.result()
