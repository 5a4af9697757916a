"""NumPy's FFT uses one core, so the parts of a transform are shared among threads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import main_thread
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def for_each(function: Callable[[T], object], parts: Sequence[T], threads: int) -> None:
    """Call ``function`` on each part. Whichever thread is free takes the next."""
    remaining = deque([*parts, *[None] * threads])

    @np.errstate(all="ignore")
    def work() -> None:
        while (part := remaining.popleft()) is not None:
            function(part)

    # Python starts no thread once the main one has ended.
    others = min(threads, len(parts)) - 1 if main_thread().is_alive() else 0
    with ThreadPoolExecutor(threads, "pyocl fft") as pool:
        shares = [pool.submit(work) for _ in range(others)]
        work()
    for share in shares:
        share.result()
