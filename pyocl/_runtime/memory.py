"""Device memory for the arrays of one in-order queue."""

from __future__ import annotations

import mmap

import numpy as np

from pyocl._core.buffer import Buffer
from pyocl._core.context import Context
from pyocl._runtime.traits import Traits
from pyocl.errors import OutOfMemory

# Every reduction returns a scalar, and creating a buffer for it can cost more than the kernel.
SCALAR_BYTES = 16
MAX_REUSED_SCALARS = 64
# From this size NumPy asks for huge pages, which CPU drivers do not. Kernels stream faster there.
HUGE_PAGES_FROM = 1 << 22


class Block:
    """An allocation. The memory is the holder's for as long as the block lives.

    ``buffer`` is never released, which is what keeps ``address`` valid for unchecked launches.
    """

    __slots__ = ("__weakref__", "_lender", "address", "buffer")

    def __init__(self, buffer: Buffer, lender: Allocator | None = None) -> None:
        self._lender = lender
        self.buffer = buffer
        self.address = buffer._address

    def expose(self) -> Buffer:
        """Return a wrapper for code that may keep it, release it or use it on another queue."""
        lender, self._lender = self._lender, None
        if lender is not None:
            lender.reusable.discard(self.buffer)
        return self.buffer._share()

    def __del__(self) -> None:
        # The queue is in order, so the next owner's commands run after this one's.
        if self._lender is not None:
            self._lender.idle.append(self.buffer)


class Allocator:
    """Hands out blocks, reusing those that held a scalar."""

    def __init__(self, context: Context, traits: Traits) -> None:
        self._context = context
        self._traits = traits
        self.reusable: set[Buffer] = set()
        """Lent or idle. Held here, so that the cycle collector frees none along with its block."""
        self.idle: list[Buffer] = []

    def allocate(self, nbytes: int) -> Block:
        """Return at least ``nbytes`` of uninitialised memory; zero is allowed."""
        if nbytes > self._traits.max_allocation:
            raise OutOfMemory(
                f"cannot allocate {nbytes:,} bytes: the device allows at most "
                f"{self._traits.max_allocation:,} in one array; split the data"
            )
        if nbytes >= HUGE_PAGES_FROM and self._traits.is_cpu:
            return Block(self._on_huge_pages(nbytes))
        if nbytes > SCALAR_BYTES:
            return Block(Buffer(nbytes, context=self._context))
        try:
            return Block(self.idle.pop(), self)
        except IndexError:
            pass
        buffer = Buffer(SCALAR_BYTES, context=self._context)
        if len(self.reusable) >= MAX_REUSED_SCALARS:
            return Block(buffer)
        self.reusable.add(buffer)
        return Block(buffer, self)

    def _on_huge_pages(self, nbytes: int) -> Buffer:
        host = np.empty(nbytes + mmap.PAGESIZE, np.uint8)
        # Drivers use host memory in place only if it starts on a page.
        start = -host.ctypes.data % mmap.PAGESIZE
        return Buffer.from_host(host[start : start + nbytes], copy=False, context=self._context)
