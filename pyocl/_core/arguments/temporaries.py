"""Temporary arrays that a kernel gets in place of views to which no pointer can point.

A buffer argument carries neither strides nor an offset, and a sub-buffer must be aligned.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.arguments.parameters import Parameter
from pyocl._core.arguments.pointer_parameter import PointerParameter
from pyocl._core.arguments.wrapped import rewrapped, unwrapped, writes_back
from pyocl._core.base import address_of, state_of
from pyocl._core.memory import (
    Buffer,
    DeviceData,
    Image,
    copy_elements,
    empty_like,
    in_parent,
    locate,
    sub_buffer_alignment,
)
from pyocl._core.queues import Queue
from pyocl.constants import MemoryFlags

# NumPy's exact test for common elements may take exponential time; past this they are assumed.
_OVERLAP_WORK: Any = 100_000


@dataclass(eq=False)
class Temporary:
    """A contiguous array in place of ``view``. Its copies run on ``queue``, the view's own."""

    view: DeviceData
    array: DeviceData
    queue: Queue
    is_written: bool = False

    def copy_in(self) -> None:
        copy_elements(self.view, self.array)

    def copy_back(self) -> None:
        if self.is_written:
            copy_elements(self.array, self.view)


def with_temporaries(
    parameters: Sequence[Parameter], arguments: Sequence[object]
) -> tuple[list[object], list[Temporary]]:
    """The arguments with temporaries where they are needed, and those. Nothing is copied yet."""
    passed = list(arguments)
    temporaries: dict[object, Temporary] = {}
    for at, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if not (isinstance(parameter, PointerParameter) and _needs_one(parameter, argument)):
            continue
        view = unwrapped(argument)
        for other, value in zip(parameters, arguments, strict=True):
            if not (other is parameter or (parameter.only_reads and other.only_reads)):
                _require_apart(parameter, view, other, unwrapped(value))
        # A view that is passed twice is one memory to the kernel too.
        if (key := _identity(view)) not in temporaries:
            temporaries[key] = Temporary(view, empty_like(view), parameter.locate(view).queue)
        temporaries[key].is_written |= not parameter.only_reads
        passed[at] = rewrapped(argument, temporaries[key].array)
    return passed, list(temporaries.values())


def _needs_one(parameter: PointerParameter, argument: object) -> bool:
    view = unwrapped(argument)
    if not isinstance(view, DeviceData):
        return False
    place = parameter.locate(view)
    if not place.contiguous:
        return writes_back(argument) and not parameter.would_lose_writes(view)
    return bool(place.offset and place.offset % sub_buffer_alignment(place.buffer))


def _identity(view: Any) -> object:
    place = locate(view, only_reads=True)
    return address_of(place.buffer), place.offset, place.dtype, view.shape, view.strides


def _require_apart(parameter: Parameter, view: DeviceData, other: Parameter, value: object) -> None:
    """Refuse an argument through which the kernel would miss, or lose, a write to the other."""
    if isinstance(value, Image):
        value = state_of(value).parent
    if not isinstance(value, DeviceData | Buffer):
        return
    if isinstance(value, DeviceData) and (
        not isinstance(other, PointerParameter) or _identity(value) == _identity(view)
    ):
        return
    (memory, mine), (other_memory, theirs) = _addresses(view), _addresses(value)
    try:
        if memory != other_memory or not np.shares_memory(mine, theirs, max_work=_OVERLAP_WORK):
            return
    except np.exceptions.TooHardError:
        pass
    raise parameter.refuse(
        f"the view is strided or unaligned, so the kernel gets a copy, and it overlaps "
        f"{other.info.name!r}; pass a .copy() of the one that is only read, or pass the whole "
        "array and the start as another argument"
    )


def _addresses(data: Any) -> tuple[int, NDArray[Any]]:
    """Which memory holds ``data``, and an array that lies as it does there. Never read that."""
    if isinstance(data, Buffer):
        (buffer, offset), shape, strides, itemsize = in_parent(data, 0), (data.nbytes,), (1,), 1
    else:
        place = locate(data, only_reads=True)
        buffer, offset = in_parent(place.buffer, place.offset)
        shape, strides, itemsize = data.shape, data.strides, place.dtype.itemsize
    # Different buffers may lie over the same host memory.
    host = buffer.host_ptr if MemoryFlags.USE_HOST_PTR in buffer.flags else 0
    # Strings of bytes, since NumPy 2.1 crashes on a void type here.
    layout = {"shape": shape, "strides": strides, "typestr": f"|S{itemsize}", "version": 3}
    # NumPy refuses the address 0.
    interface = {**layout, "data": (1 + host + offset, True)}
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    return 0 if host else address_of(buffer), array
