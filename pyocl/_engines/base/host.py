"""Calls of NumPy's BLAS, LAPACK and FFT on the memory of a CPU device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pyocl._core.memory.host_memory import bytes_of
from pyocl._engines.base.view import View

T = TypeVar("T")


def on_host(function: Callable[..., object], reads: Sequence[View], writes: Sequence[View]) -> None:
    """Call ``function(*reads, *writes)`` with NumPy's views of their memory, in the queue's order.

    The device `Traits.uses_host_libraries`. The call may come later and on another thread, so
    the function gives its results only through ``writes``, which it may also read.
    """
    on_host_now(function, reads, writes)


def on_host_now(function: Callable[..., T], reads: Sequence[View], writes: Sequence[View]) -> T:
    """The same for a caller that needs the function's result or exception, and so must wait."""
    arrays = []
    for view in (*reads, *writes):
        memory = bytes_of(view.stream.queue, view.block.buffer)
        place = (memory, view.offset, view.strides) if view.size else ()
        arrays.append(np.ndarray(view.shape, view.dtype, *place))
    with np.errstate(all="ignore"):
        return function(*arrays)
