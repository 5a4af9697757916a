"""Host arrays that a device transfers at full speed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._core.memory import pinned_bytes
from pyocl._core.queues import Queue
from pyocl.array._base import Place, array_shape, element_or_default, stream_at

__all__ = ["empty_pinned"]


def empty_pinned(
    shape: int | Sequence[int],
    dtype: DTypeLike | None = None,
    *,
    device: Place = None,
    queue: Queue | None = None,
) -> NDArray[Any]:
    """Return an uninitialised *NumPy* array in page-locked memory.

    ``array.set(pinned)`` and ``array.get(out=pinned)`` then run at the speed of the bus. Pinning is
    slow, so keep the array for many transfers.
    """
    stream, extents = stream_at(device, queue), array_shape(shape)
    element = element_or_default(dtype, stream)
    nbytes = math.prod(extents) * element.itemsize
    return np.ndarray(extents, element, pinned_bytes(stream.queue, max(nbytes, 1)))
