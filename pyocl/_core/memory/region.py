"""Rectangular parts of a buffer, chosen with NumPy's slices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import host_source, host_view, one_element
from pyocl._core.devices import Context
from pyocl._core.memory.boxes import Box, Side, cut
from pyocl._core.memory.mapping import Mappable, Span
from pyocl._core.queues import (
    CopyRange,
    Event,
    Extent,
    Transfer,
    WaitFor,
    as_events,
    hold_until_done,
    wait_or_hold,
)
from pyocl._dtypes import DType, is_native
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from pyocl._core.memory.buffer import Buffer
    from pyocl._core.queues import Queue


class Region(Mappable):
    """Elements of a buffer, which `Buffer.region` lays out and slices narrow down.

    A queue's ``read``, ``write``, ``copy`` and ``fill`` take one in place of a buffer.
    """

    def __init__(self, buffer: Buffer, dtype: DType, shape: tuple[int, ...], side: Side) -> None:
        self._buffer, self._dtype, self._shape, self._side = buffer, dtype, shape, side

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length along each axis."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self._dtype

    def __getitem__(self, key: Any) -> Region:
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
        before, after = parts[:at], parts[at + 1 :]
        skipped = len(self.shape) - len(before) - len(after)
        if skipped < 0:
            raise IndexError(f"too many indices for a region of shape {self.shape}")
        (start, strides, _), kept = self._side, []
        parts = [*before, *[slice(None)] * skipped, *after]
        for part, length, stride in zip(parts, self.shape, strides, strict=True):
            if isinstance(part, slice) and (chosen := range(length)[part]).step > 0:
                start += chosen.start * stride
                kept.append((len(chosen), chosen.step * stride))
            elif not isinstance(part, int | np.integer) or isinstance(part, bool):
                raise InvalidValue(
                    f"a region takes integers and slices with positive steps, not {part!r}"
                )
            elif -length <= part < length:
                start += int(part) % length * stride
            else:
                raise IndexError(f"index {part} is outside a region's axis of length {length}")
        shape, strides = tuple(axis[0] for axis in kept), tuple(axis[1] for axis in kept)
        return Region(self._buffer, self.dtype, shape, Side(start, strides))

    def __repr__(self) -> str:
        return f"<pyocl.Region {self.shape} of {self.dtype} in {self._buffer!r}>"

    @property
    def _context(self) -> Context:
        return self._buffer._context

    @property
    def _span(self) -> Span:
        return self._buffer._span

    @property
    def _whole(self) -> Buffer:
        """What commands name. PoCL crashes on a rectangular copy of a sub-buffer."""
        return self._buffer._parent or self._buffer

    def _before_command(self, queue: Queue) -> None:
        self._buffer._before_command(queue)

    def _read(self, queue: Queue, out: Any, offset: int, wait_for: WaitFor) -> Transfer:
        host = host_view(out, "out")
        self._buffer._require_host(reads=True, writes=False)
        self._require_like(host, "out")
        if not host.flags.writeable or not _runs_forward(host):
            raise ArgumentError(
                "out is read-only, reversed or broadcast; use np.empty(...) and assign from that"
            )
        return self._transfer(lib.clEnqueueReadBufferRect, queue, host, offset, wait_for), host

    def _write(self, queue: Queue, data: Any, offset: int, wait_for: WaitFor) -> Transfer:
        host = host_view(data, "host")
        self._buffer._require_host(reads=False, writes=True)
        if not (is_native(host.dtype) and _runs_forward(host) and _has_dense_rows(host)):
            host = host_source(host, "host")
        self._require_like(host, "host")
        return self._transfer(lib.clEnqueueWriteBufferRect, queue, host, offset, wait_for), host

    def _transfer(
        self, function: Any, queue: Queue, host: NDArray[Any], offset: int, wait_for: WaitFor
    ) -> Event:
        _require_no_range(offset)

        def commands() -> Iterator[tuple[Any, ...]]:
            for size, here, there in self._boxes(Side(host.ctypes.data, host.strides)):
                box = (here.origin(), [0, 0, 0], size, *here.pitches, *there.pitches)
                yield self._whole, False, *box, ffi.cast("void *", there.start)

        return _enqueue_all(queue, function, commands(), wait_for, host)

    def _copy(self, queue: Queue, target: Any, part: CopyRange, wait_for: WaitFor) -> Event:
        if not isinstance(target, Region):
            raise ArgumentError(
                f"a region is copied to a region, not to {target!r}; pass "
                f"buffer.region('{self.dtype}', {self.shape})"
            )
        _require_no_range(part.source_offset or part.target_offset, part.extent)
        self._require_like(target, "the target")
        nbytes = self.dtype.itemsize * math.prod(self.shape)
        if nbytes and self._span.allocation == target._span.allocation:
            # Within one buffer OpenCL demands equal pitches, and drivers see overlap where none is.
            spare = type(self._buffer)(nbytes, context=self._context).region(self.dtype, self.shape)
            return spare._copy(queue, target, part, self._copy(queue, spare, part, wait_for))
        buffers = (self._whole, target._whole)
        commands = (
            (*buffers, here.origin(), there.origin(), size, *here.pitches, *there.pitches)
            for size, here, there in self._boxes(target._bounded)
        )
        return _enqueue_all(queue, lib.clEnqueueCopyBufferRect, commands, wait_for)

    def _fill(
        self, queue: Queue, pattern: Any, offset: int, extent: Extent, wait_for: WaitFor
    ) -> Event:
        # OpenCL has no rectangular fill.
        _require_no_range(offset, extent)
        host = np.full(self.shape, one_element(pattern, self.dtype))
        return wait_or_hold(queue, *self._write(queue, host, 0, wait_for), False)

    @property
    def _bounded(self) -> Side:
        return self._side._replace(end=self._whole.nbytes)

    def _boxes(self, other: Side) -> Iterator[Box]:
        return cut(self.shape, self.dtype.itemsize, self._bounded, other)

    def _require_like(self, other: NDArray[Any] | Region, role: str) -> None:
        if other.dtype != self.dtype or other.shape != self.shape:
            raise ArgumentError(
                f"the region is {self.dtype} of shape {self.shape}, but {role} is {other.dtype} "
                f"of shape {other.shape}; make them agree"
            )


def dense_region(buffer: Buffer, dtype: DType, shape: tuple[int, ...], offset: int) -> Region:
    strides = (dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Region(buffer, dtype, shape, Side(buffer.offset + offset, tuple(strides)))


def _enqueue_all(
    queue: Queue,
    function: Any,
    commands: Iterator[tuple[Any, ...]],
    wait_for: WaitFor,
    host: object = None,
) -> Event:
    before, events = as_events(wait_for), []
    try:
        for command in commands:
            events.append(queue._enqueue(function, *command, wait_for=before))
        return events[0] if len(events) == 1 else queue.marker(events or before)
    except BaseException:
        for event in events:
            hold_until_done(event, host)
        raise


def _runs_forward(host: NDArray[Any]) -> bool:
    steps = [step for step, length in zip(host.strides, host.shape, strict=True) if length > 1]
    return not host.size or all(step >= host.itemsize for step in steps)


def _has_dense_rows(host: NDArray[Any]) -> bool:
    return not host.ndim or host.strides[-1] == host.itemsize


def _require_no_range(offset: object, extent: tuple[object, ...] = ()) -> None:
    if offset or any(size is not None for size in extent):
        raise ArgumentError("a region takes no offset, nbytes or shape; slice it instead")
