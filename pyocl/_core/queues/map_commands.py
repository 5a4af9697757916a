"""Enqueueing a map and its unmap, and showing the mapped address to NumPy."""

from __future__ import annotations

from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import as_address, check, invoke
from pyocl._core.queues.event import Event, WaitFor
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

MAP_FLAGS = {
    "read_write": lib.CL_MAP_READ | lib.CL_MAP_WRITE,
    "read": lib.CL_MAP_READ,
    "discard": lib.CL_MAP_WRITE_INVALIDATE_REGION,
}


class MapCommands:
    """A map and its unmap. What the driver returns is kept in C, so no interrupt can lose it."""

    def __init__(self, queue: Queue, storage: Any) -> None:
        self._queue, self.storage = queue, storage
        self.mapped, self.unmapped = ffi.new("cl_event *"), ffi.new("cl_event *")
        """The two events, each null until the driver has the command."""
        self._pointers: list[Any] = []

    @property
    def address(self) -> int:
        return as_address(self._pointers[-1]) if self._pointers else 0

    def map(self, function: Any, *arguments: Any, wait_for: WaitFor = ()) -> Event:
        """Like `Queue._enqueue`, for the functions that take the storage and return an address."""
        status = ffi.new("cl_int *")

        def keep_result(*given: Any) -> None:
            self._pointers.extend(starmap(function, [given]))  # with no bytecode in between

        def enqueue(events: list[Event]) -> int:
            rest = (len(events), events, self.mapped, status)
            invoke(keep_result, self._queue, self.storage, False, *arguments, *rest)
            check(status[0], function)
            return as_address(self.mapped[0])

        return self._queue._submit(enqueue, wait_for)

    def map_whole_buffer(self, wait_for: WaitFor = ()) -> Event:
        whole = MAP_FLAGS["read_write"], 0, self.storage.nbytes
        return self.map(lib.clEnqueueMapBuffer, *whole, wait_for=wait_for)

    def unmap(self, wait_for: WaitFor = ()) -> Event | None:
        """Enqueue the unmap, if one is owed. This is safe to repeat."""
        if not self.mapped[0] or self.unmapped[0]:
            return None
        ended: Event = self.storage._unmap(self._queue, self.address, wait_for, self.unmapped)
        return ended

    def unmap_or_retry(self) -> Event | None:
        """For the last caller, after whom nobody could try again."""
        try:
            return self.unmap()
        except Error:
            return self.unmap()


class _Bytes:
    """Foreign memory as NumPy takes it, with whatever keeps that memory allocated."""

    def __init__(self, address: int, nbytes: int, owner: object, writable: bool) -> None:
        self.owner = owner
        data = (address, not writable)
        self.__array_interface__ = {"data": data, "shape": (nbytes,), "typestr": "u1", "version": 3}


def view_at(
    address: int,
    dtype: DType,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    owner: object,
    writable: bool = True,
) -> NDArray[Any]:
    """An array over foreign memory. It, and every view of it, keeps ``owner`` alive."""
    nbytes = dtype.itemsize
    for axis, length in reversed(list(enumerate(shape))):
        nbytes = nbytes + (length - 1) * strides[axis] if strides else nbytes * length
    memory: Any = np.asarray(_Bytes(address, nbytes, owner, writable))
    return np.ndarray(shape, dtype, memory, strides=strides)
