"""Transfers between arrays and NumPy, each size by its fastest route.

A few bytes move in one native call. For a discrete GPU, much pageable memory goes through pinned
blocks, which several threads fill and empty: its driver does the same with one thread, at a
fraction of the bus's speed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import address_of, state_of
from pyocl._core.memory import Buffer, is_pinned, pinned_bytes, slow_path_reasons
from pyocl._core.queues import Queue, transfer_now, write_copy
from pyocl._runtime.workers import in_parallel

Bytes = NDArray[np.uint8]

# Beyond this, the bytes take longer than the Python around a queue's own transfers.
SMALL_BYTES = 16 << 10
# Long enough that a chunk's copy outweighs the Python around it.
CHUNK_BYTES = 8 << 20
# Beyond this many, the host's memory is the limit.
MAX_THREADS = 8
# Below this, waking the threads costs more than they save.
STAGED_FROM = 16 << 20


class Staging:
    """One queue's transfers of contiguous host arrays."""

    def __init__(self, queue: Queue, is_discrete: bool) -> None:
        self._queue, self._is_discrete = queue, is_discrete
        self._threads = min(MAX_THREADS, os.cpu_count() or 1)
        self._idle: list[list[Bytes]] = []
        """At most one set of chunks, kept for the next transfer."""
        self._small_blocks: list[Bytes] = []

    def write(self, buffer: Buffer, host: NDArray[Any], offset: int) -> None:
        """Store ``host``, and wait."""
        if _is_small(buffer, host) and transfer_now(
            self._queue, address_of(buffer), offset, host, True
        ):
            return

        def send(part: Bytes, chunk: Bytes, start: int) -> None:
            np.copyto(chunk, part)
            self._queue.write(buffer, chunk, offset=offset + start)

        if self._is_staged(host):
            self._in_chunks(send, host)
        else:
            self._queue.write(buffer, host, offset=offset)

    def read(self, buffer: Buffer, host: NDArray[Any], offset: int) -> None:
        """Fill ``host``, and wait."""
        if _is_small(buffer, host) and self._read_small(address_of(buffer), host, offset):
            return

        def fetch(part: Bytes, chunk: Bytes, start: int) -> None:
            self._queue.read(buffer, chunk, offset=offset + start)
            np.copyto(part, chunk)

        if self._is_staged(host):
            self._in_chunks(fetch, host)
        else:
            self._queue.read(buffer, host, offset=offset)

    def fetch(self, buffer: Buffer, offset: int, nbytes: int) -> Bytes:
        """`read` into new bytes."""
        self.read(buffer, found := np.empty(nbytes, np.uint8), offset)
        return found

    def store(self, buffer: Buffer, offset: int, host: NDArray[Any]) -> None:
        """Store what ``host`` holds now. This waits only if that is too much to copy."""
        if host.nbytes >= STAGED_FROM:
            self.write(buffer, host, offset)
        elif not (
            _is_small(buffer, host) and write_copy(self._queue, address_of(buffer), offset, host)
        ):
            self._queue.write(buffer, host.copy(), offset=offset, blocking=False)

    def _read_small(self, buffer: int, host: NDArray[Any], offset: int) -> bool:
        if not self._is_discrete:
            return transfer_now(self._queue, buffer, offset, host, False)
        # After an exception the read may be pending, so then the block is not used again.
        try:
            block = self._small_blocks.pop()
        except IndexError:
            block = pinned_bytes(self._queue, SMALL_BYTES)
        part = block[: host.nbytes]
        if is_read := transfer_now(self._queue, buffer, offset, part, False):
            host.reshape(-1).view(np.uint8)[:] = part
        self._small_blocks.append(block)
        return is_read

    def _is_staged(self, host: NDArray[Any]) -> bool:
        return self._is_discrete and host.nbytes >= STAGED_FROM and not is_pinned(host)

    def _in_chunks(self, move: Callable[[Bytes, Bytes, int], None], host: NDArray[Any]) -> None:
        everything, chunks = host.reshape(-1).view(np.uint8), self._take_chunks()

        def move_from(start: int) -> None:
            part, chunk = everything[start : start + CHUNK_BYTES], chunks.pop()
            move(part, chunk[: part.size], start)
            chunks.append(chunk)

        # Waiting for earlier kernels here leaves the threads nothing long, should Ctrl-C come.
        self._queue.finish()
        in_parallel(move_from, range(0, everything.size, CHUNK_BYTES), self._threads)
        self._idle = [chunks]

    def _take_chunks(self) -> list[Bytes]:
        try:
            return self._idle.pop()
        except IndexError:
            return np.split(pinned_bytes(self._queue, self._threads * CHUNK_BYTES), self._threads)


def _is_small(buffer: Buffer, host: NDArray[Any]) -> bool:
    """A buffer that users have seen may be mapped, or forbid the host's access."""
    return 0 < host.nbytes <= SMALL_BYTES and not (slow_path_reasons or state_of(buffer).block)
