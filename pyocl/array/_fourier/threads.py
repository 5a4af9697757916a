"""NumPy's FFT uses one core, so the parts of a transform are shared among threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pyocl._runtime import in_parallel

T = TypeVar("T")


def for_each(function: Callable[[T], object], parts: Sequence[T], threads: int) -> None:
    """Call ``function`` on each part. Each thread has its own setting for NumPy's warnings."""
    in_parallel(np.errstate(all="ignore")(function), parts, threads)
