"""Enqueueing a map, and showing the address that it gives to NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import as_address, create
from pyocl._core.queues.event import Event, WaitFor
from pyocl._dtypes import DType
from pyocl._native import ffi, lib

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

MAP_FLAGS = {
    "read_write": lib.CL_MAP_READ | lib.CL_MAP_WRITE,
    "read": lib.CL_MAP_READ,
    "discard": lib.CL_MAP_WRITE_INVALIDATE_REGION,
}


def enqueue_map(
    queue: Queue, function: Any, *arguments: Any, wait_for: WaitFor
) -> tuple[Event, int]:
    """Like `Queue._enqueue`, for the functions that return the mapped address."""
    made, addresses = ffi.new("cl_event *"), []

    def enqueue(events: list[Event]) -> int:
        addresses.append(as_address(create(function, queue, *arguments, len(events), events, made)))
        return as_address(made[0])

    return queue._submit(enqueue, wait_for), addresses[0]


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
