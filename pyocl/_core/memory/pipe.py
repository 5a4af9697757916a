"""Pipes: packets that one kernel writes and another reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from numpy.typing import DTypeLike

from pyocl._core.base import UINT, Info, create, integers, offered, state_of, whole_number
from pyocl._core.devices import Context, Device, devices_of, require_feature
from pyocl._core.memory.memory_object import Memory, MemoryState
from pyocl._core.queues import resolve_context
from pyocl._dtypes import DType, c_name, canonical
from pyocl._native import lib
from pyocl.errors import InvalidPipeSize

MOST_PACKETS = 2**32 - 2  # drivers add a spare packet to a 32-bit count


def has_pipes(device: Device) -> bool:
    answer = offered(device, "pipe_support")
    return bool(offered(device, "max_pipe_args") if answer is None else answer)


@dataclass(eq=False, repr=False, kw_only=True)
class PipeState(MemoryState):
    dtype: DType | None = None


class Pipe(Memory):
    """Room for ``max_packets`` packets of ``dtype``, which only kernels can write and read."""

    _state_type = PipeState

    packet_size = Info(lib.CL_PIPE_PACKET_SIZE, UINT, function=lib.clGetPipeInfo)
    """The bytes in one packet."""
    max_packets = Info(lib.CL_PIPE_MAX_PACKETS, UINT, function=lib.clGetPipeInfo)
    """How many packets it holds."""
    pipe_properties = Info(
        lib.CL_PIPE_PROPERTIES,
        integers("cl_pipe_properties"),
        function=lib.clGetPipeInfo,
        needs="OpenCL 3.0",
    )
    """The list of pipe properties that it was created with."""

    def __init__(
        self, dtype: DTypeLike, max_packets: int, *, context: Context | None = None
    ) -> None:
        context = resolve_context(context)
        able = [device for device in devices_of(context) if has_pipes(device)]
        require_feature(devices_of(context)[0], able, "pipes")
        dtype, count = canonical(dtype), whole_number(max_packets, "max_packets")
        if not dtype.names or dtype.hasobject:
            c_name(dtype)  # refuses what OpenCL has no type for
        device = min(able, key=lambda device: device.pipe_max_packet_size)
        if not 1 <= dtype.itemsize <= device.pipe_max_packet_size:
            raise InvalidPipeSize(
                f"a packet on {device.name} has 1 to {device.pipe_max_packet_size} bytes, not "
                f"{dtype.itemsize}; send an index into a buffer instead"
            )
        most = min(device.max_mem_alloc_size // dtype.itemsize, MOST_PACKETS)
        if not 1 <= count <= most:
            raise InvalidPipeSize(
                f"a pipe on {device.name} holds 1 to {most} packets of {dtype}, not {count}"
            )
        make = partial(create, lib.clCreatePipe, context, 0, dtype.itemsize, count, None)
        self._create(context, dtype.itemsize * count, 0, make, partial(PipeState, dtype=dtype))

    @property
    def dtype(self) -> DType | None:
        """The packets' dtype; None if another library made the pipe."""
        return state_of(self).dtype

    def _summary(self) -> str:
        return f"for {self.max_packets} packets of {self.packet_size} bytes"
