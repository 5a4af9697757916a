"""Functions that make arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._algorithms.view import View
from pyocl._core.queue import Queue
from pyocl._runtime.stream import stream_for
from pyocl.array._array import Array, from_host
from pyocl.array._checks import array_shape, element_dtype, host_array

__all__ = ["asarray", "empty", "zeros"]


def asarray(
    data: Array | ArrayLike, dtype: DTypeLike | None = None, *, queue: Queue | None = None
) -> Array:
    """Return ``data`` as a device array.

    Host data is copied, in C order, before the call returns. An ``Array`` is returned as it is
    unless ``dtype`` or ``queue`` asks for another; a move between queues goes through the host.
    """
    if isinstance(data, Array) and (queue is None or stream_for(queue) is data._view.stream):
        return data if dtype is None else data.astype(dtype, copy=False)
    stream = stream_for(queue)
    wanted = None if dtype is None else element_dtype(dtype, stream)
    return from_host(host_array(data, wanted), stream)


def empty(
    shape: int | Sequence[int], dtype: DTypeLike | None = None, *, queue: Queue | None = None
) -> Array:
    """Return an array whose elements are not initialised. The default dtype is float64."""
    stream = stream_for(queue)
    element = element_dtype(np.float64 if dtype is None else dtype, stream)
    return Array._of(View.empty(stream, element, array_shape(shape)))


def zeros(
    shape: int | Sequence[int], dtype: DTypeLike | None = None, *, queue: Queue | None = None
) -> Array:
    """Return an array of zeros. The default dtype is float64."""
    array = empty(shape, dtype, queue=queue)
    view = array._view
    if view.size:
        # Drivers fill faster with a wider pattern.
        pattern = np.dtype(f"u{math.gcd(view.dtype.itemsize, 8)}").type(0)
        view.stream.queue.fill(view.block.buffer, pattern, nbytes=view.nbytes)
    return array
