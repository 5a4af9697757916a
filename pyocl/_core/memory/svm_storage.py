"""Where shared virtual memory lies, and the commands that move it: the `Storage` side of `SVM`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import (
    Handle,
    Reference,
    as_address,
    byte_range,
    host_source,
    host_target,
    one_element,
    state_of,
    wrap_reference,
)
from pyocl._core.devices import Context
from pyocl._core.memory.buffer import PATTERN_SIZES, host_pointer, require_whole_patterns
from pyocl._core.memory.mapping import Span, require_unmapped
from pyocl._core.memory.svm_allocation import Allocation, SVMState
from pyocl._core.queues import Event, Extent, Queue, WaitFor, copying_as, wait_or_hold
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, MemCopyOverlap

if TYPE_CHECKING:
    from typing_extensions import Self

Typed = TypeVar("Typed", NDArray[Any], "SVMStorage")


class Layout(NamedTuple):
    offset: int
    """In bytes, from the start of the allocation."""
    dtype: DType
    shape: tuple[int, ...]


class SVMStorage(Handle):
    """Typed elements at an offset in one allocation."""

    __slots__ = ("__dict__", "_layout")
    _layout: Layout
    _state_type = SVMState

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length along each axis."""
        self._held()
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        self._held()
        return self._layout.dtype

    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
        return self.dtype.itemsize * math.prod(self._layout.shape)

    @classmethod
    def _over(cls, reference: Reference, layout: Layout) -> Self:
        wrapper = wrap_reference(cls, reference)
        wrapper._layout = layout
        return wrapper

    def _share(self) -> Self:
        return self._over(self._held(), self._layout)

    _clone = _share

    @property
    def _address(self) -> int:
        return int(self._held().address) + self._layout.offset

    @property
    def _allocation(self) -> Allocation:
        return state_of(self).allocation

    @property
    def _context(self) -> Context:
        return self._allocation.context

    @property
    def _span(self) -> Span:
        return Span(0, self._address, self._address + self.nbytes)

    def _before_command(self, queue: Queue) -> None:
        require_unmapped(self)

    def _pointer(self, queue: Queue, offset: int = 0) -> Any:
        """The address for a command on ``queue``. Hold a `shared` one until it is enqueued."""
        self._allocation.note(queue)
        return ffi.cast("void *", self._address + offset)

    def _read(self, queue: Queue, out: Any, offset: int, wait_for: WaitFor) -> tuple[Event, object]:
        svm, host = self._share(), host_target(out, "out")
        offset, nbytes = byte_range(offset, svm._checked(host, "out").nbytes, svm.nbytes, "the SVM")
        return _memcpy(
            queue, host_pointer(host), svm._pointer(queue, offset), nbytes, wait_for, b"read SVM"
        ), host

    def _write(
        self, queue: Queue, data: Any, offset: int, wait_for: WaitFor
    ) -> tuple[Event, object]:
        svm, host = self._share(), host_source(data, "host")
        offset, nbytes = byte_range(
            offset, svm._checked(host, "host").nbytes, svm.nbytes, "the SVM"
        )
        return _memcpy(
            queue, svm._pointer(queue, offset), host_pointer(host), nbytes, wait_for, b"write SVM"
        ), host

    def _copy(
        self,
        queue: Queue,
        target: Any,
        extent: Extent,
        source_offset: int,
        target_offset: int,
        wait_for: WaitFor,
    ) -> Event:
        if not isinstance(target, SVMStorage):
            raise ArgumentError(
                f"SVM is copied to SVM, not to {target!r}; write svm.get() to that instead"
            )
        source, target = self._share(), self._checked(target, "the target")._share()
        start, nbytes = byte_range(source_offset, extent.in_bytes(), source.nbytes, "the source")
        end, nbytes = byte_range(target_offset, nbytes, target.nbytes, "the target")
        return _memcpy(
            queue, target._pointer(queue, end), source._pointer(queue, start), nbytes, wait_for
        )

    def _fill(
        self, queue: Queue, pattern: Any, offset: int, extent: Extent, wait_for: WaitFor
    ) -> Event:
        svm = self._share()
        element = one_element(pattern, svm.dtype).tobytes()
        offset, nbytes = byte_range(offset, extent.in_bytes(), svm.nbytes, "the SVM")
        require_whole_patterns(element, offset, nbytes)
        if not nbytes:
            return queue.marker(wait_for)
        if len(element) not in PATTERN_SIZES or (svm._address + offset) % len(element):
            repeated = np.frombuffer(element * (nbytes // len(element)), svm.dtype)
            return wait_or_hold(queue, *svm._write(queue, repeated, offset, wait_for), False)
        what = (svm._pointer(queue, offset), element, len(element), nbytes)
        return queue._enqueue(lib.clEnqueueSVMMemFill, *what, wait_for=wait_for)

    def _checked(self, other: Typed, role: str) -> Typed:
        if other.dtype not in (self.dtype, np.uint8) and self.dtype != np.uint8:
            raise ArgumentError(
                f"the SVM is {self.dtype}, but {role} is {other.dtype}; make them agree, or pass "
                "uint8 to move plain bytes"
            )
        return other


def _memcpy(
    queue: Queue,
    target: Any,
    source: Any,
    nbytes: int,
    wait_for: WaitFor,
    title: bytes = b"copy SVM",
) -> Event:
    if not nbytes:
        return queue.marker(wait_for)
    distance = abs(as_address(target) - as_address(source))
    if distance < nbytes:
        raise MemCopyOverlap(
            f"source and target share {nbytes - distance} bytes; copy through other memory"
        )
    with copying_as(title):
        return queue._enqueue(
            lib.clEnqueueSVMMemcpy, False, target, source, nbytes, wait_for=wait_for
        )
