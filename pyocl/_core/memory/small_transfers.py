"""Blocking transfers of a few bytes, for callers whose speed depends on them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import call
from pyocl._core.memory.buffer import Buffer
from pyocl._core.memory.host_memory import pinned_bytes
from pyocl._core.queues import Queue, hold_until_done
from pyocl._native import ffi, lib

SMALL_TRANSFER_BYTES = 4096


class PinnedBlock:
    """A pinned block, for one thread at a time. Its transfers are unchecked and make no event.

    After an exception a transfer may still be pending, so drop the block.
    """

    def __init__(self, queue: Queue) -> None:
        self._queue, self._bytes = queue, pinned_bytes(queue, SMALL_TRANSFER_BYTES)
        self._pointer = ffi.cast("void *", self._bytes.ctypes.data)

    def read(self, buffer: Buffer, offset: int, nbytes: int) -> NDArray[np.uint8]:
        self._move(lib.clEnqueueReadBuffer, buffer, offset, nbytes)
        return self._bytes[:nbytes].copy()

    def write(self, buffer: Buffer, offset: int, data: NDArray[np.uint8]) -> None:
        self._bytes[: data.size] = data
        self._move(lib.clEnqueueWriteBuffer, buffer, offset, data.size)

    def _move(self, function: Any, buffer: Buffer, offset: int, nbytes: int) -> None:
        queue = self._queue
        try:
            call(function, queue, buffer, False, offset, nbytes, self._pointer, 0, None, None)
            queue.finish()
        except BaseException:
            hold_until_done(queue.marker(), self._bytes)
            raise
