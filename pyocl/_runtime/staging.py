"""Transfers of pageable memory through pinned blocks, which several threads fill and empty.

A discrete GPU's driver does the same with one thread, at a fraction of the bus's speed.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import state_of
from pyocl._core.memory import SMALL_TRANSFER_BYTES, Buffer, PinnedBlock, is_pinned, pinned_bytes
from pyocl._core.queues import Queue

Bytes = NDArray[np.uint8]

# Long enough that a chunk's copy outweighs the Python around it.
CHUNK_BYTES = 8 << 20
# Beyond this many, the host's memory is the limit.
MAX_THREADS = 8
# Below this, starting the threads costs more than they save.
STAGED_FROM = 16 << 20


class Staging:
    """One queue's blocking transfers of contiguous host arrays."""

    def __init__(self, queue: Queue, is_discrete: bool) -> None:
        self._queue, self._is_discrete = queue, is_discrete
        self._threads = min(MAX_THREADS, os.cpu_count() or 1)
        self._idle: list[list[Bytes]] = []
        """At most one set of chunks, kept for the next transfer."""
        self._small_blocks: list[PinnedBlock] = []

    def write(self, buffer: Buffer, host: NDArray[Any], offset: int) -> None:
        def send(part: Bytes, chunk: Bytes, start: int) -> None:
            np.copyto(chunk, part)
            self._queue.write(buffer, chunk, offset=offset + start)

        if self._is_staged(host):
            self._in_chunks(send, host)
        else:
            self._queue.write(buffer, host, offset=offset)

    def read(self, buffer: Buffer, host: NDArray[Any], offset: int) -> None:
        def fetch(part: Bytes, chunk: Bytes, start: int) -> None:
            self._queue.read(buffer, chunk, offset=offset + start)
            np.copyto(part, chunk)

        if self._is_staged(host):
            self._in_chunks(fetch, host)
        else:
            self._queue.read(buffer, host, offset=offset)

    def fetch(self, buffer: Buffer, offset: int, nbytes: int) -> Bytes:
        """Wait for a few bytes. For a caller that does so often enough to pay for pinning."""
        small = self._take_small_block(nbytes)
        if small is None:
            self._queue.read(buffer, found := np.empty(nbytes, np.uint8), offset=offset)
            return found
        found = small.read(buffer, offset, nbytes)
        self._small_blocks.append(small)
        return found

    def store(self, buffer: Buffer, offset: int, data: Bytes) -> None:
        """The reverse of `fetch`."""
        small = self._take_small_block(data.size)
        if small is None:
            self._queue.write(buffer, data, offset=offset)
            return
        small.write(buffer, offset, data)
        self._small_blocks.append(small)

    def _take_small_block(self, nbytes: int) -> PinnedBlock | None:
        is_small = self._is_discrete and 0 < nbytes <= SMALL_TRANSFER_BYTES
        # Behind a user event, a command needs an event of its own to report a failure.
        if not is_small or state_of(self._queue).user_events.every:
            return None
        try:
            return self._small_blocks.pop()
        except IndexError:
            return PinnedBlock(self._queue)

    def _is_staged(self, host: NDArray[Any]) -> bool:
        is_large = self._is_discrete and host.nbytes >= STAGED_FROM
        # Python starts no thread pool once the main thread has ended.
        return is_large and not is_pinned(host) and threading.main_thread().is_alive()

    def _in_chunks(self, move: Callable[[Bytes, Bytes, int], None], host: NDArray[Any]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        everything, chunks = host.reshape(-1).view(np.uint8), self._take_chunks()

        def move_from(start: int) -> None:
            part, chunk = everything[start : start + CHUNK_BYTES], chunks.pop()
            move(part, chunk[: part.size], start)
            chunks.append(chunk)

        # Waiting for earlier kernels here leaves the threads nothing long, should Ctrl-C come.
        self._queue.finish()
        with ThreadPoolExecutor(self._threads, "pyocl transfers") as pool:
            list(pool.map(move_from, range(0, everything.size, CHUNK_BYTES)))
        self._idle = [chunks]

    def _take_chunks(self) -> list[Bytes]:
        try:
            return self._idle.pop()
        except IndexError:
            return np.split(pinned_bytes(self._queue, self._threads * CHUNK_BYTES), self._threads)
