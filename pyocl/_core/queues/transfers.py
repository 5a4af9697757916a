"""A queue's commands that move data. Each kind of storage carries them out itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast, runtime_checkable

from pyocl._core.base import Handle, refuse_pyopencl, shared
from pyocl._core.devices import (
    Context,
    has_version,
    platform_of,
    quirks_of,
    require_feature,
    require_same_context,
)
from pyocl._core.queues.event import Event, WaitFor, as_events
from pyocl._core.queues.native_kernel import PartOfBuffer, run_native
from pyocl._native import lib
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

Offset = int | Sequence[int]
"""Bytes into a buffer, or a pixel's index along each of an image's NumPy axes."""


class Extent(NamedTuple):
    """How much of a storage a command covers. With neither, all from the offset on."""

    nbytes: int | None
    shape: Sequence[int] | None

    def in_bytes(self) -> int | None:
        if self.shape is not None:
            raise ArgumentError(
                "shape= is for images; pass nbytes=, or a slice of buffer.region(dtype, shape)"
            )
        return self.nbytes


class CopyRange(NamedTuple):
    extent: Extent
    source_offset: Any
    target_offset: Any


Transfer = tuple[Event, object]
"""A read or write that has been enqueued, and the host array that it uses."""


class Storage:
    """A buffer, an image or shared virtual memory."""

    __slots__ = ()

    @property
    def _context(self) -> Context:
        raise NotImplementedError

    def _before_command(self, queue: Queue) -> None:
        raise NotImplementedError

    def _read(self, queue: Queue, out: Any, offset: Any, wait_for: WaitFor) -> Transfer:
        raise NotImplementedError

    def _write(self, queue: Queue, data: Any, offset: Any, wait_for: WaitFor) -> Transfer:
        raise NotImplementedError

    def _copy(self, queue: Queue, target: Any, part: CopyRange, wait_for: WaitFor) -> Event:
        raise NotImplementedError

    def _fill(
        self, queue: Queue, pattern: Any, offset: Any, extent: Extent, wait_for: WaitFor
    ) -> Event:
        raise NotImplementedError


@runtime_checkable
class SharedMemory(Protocol):
    """Shared virtual memory, which commands name by address."""

    def _pointer(self, queue: Queue) -> Any: ...


class Transfers(Handle):
    """The data commands of `Queue`."""

    __slots__ = ()

    def read(
        self,
        buffer: Storage,
        out: Any,
        blocking: bool = True,
        wait_for: WaitFor = (),
        *,
        offset: Offset = 0,
    ) -> Event:
        """Fill the host array ``out`` from ``buffer``, starting at ``offset`` in that."""
        queue = self._queue_for(buffer=buffer)
        return queue._transfer(buffer._read, out, offset, wait_for, blocking)

    def write(
        self,
        buffer: Storage,
        host: Any,
        blocking: bool = True,
        wait_for: WaitFor = (),
        *,
        offset: Offset = 0,
    ) -> Event:
        """Copy all of ``host`` into ``buffer``, starting at ``offset`` in that.

        Without ``blocking``, leave ``host`` unchanged until the event is done.
        """
        queue = self._queue_for(buffer=buffer)
        return queue._transfer(buffer._write, host, offset, wait_for, blocking)

    def copy(
        self,
        source: Storage,
        target: Storage,
        nbytes: int | None = None,
        *,
        source_offset: Offset = 0,
        target_offset: Offset = 0,
        shape: Sequence[int] | None = None,
        wait_for: WaitFor = (),
    ) -> Event:
        """Copy ``nbytes``, or an image region of ``shape``, or else the rest of ``source``."""
        queue = self._queue_for(source=source, target=target)
        part = CopyRange(Extent(nbytes, shape), source_offset, target_offset)
        return source._copy(queue, target, part, wait_for)

    def fill(
        self,
        buffer: Storage,
        pattern: Any,
        *,
        offset: Offset = 0,
        nbytes: int | None = None,
        shape: Sequence[int] | None = None,
        wait_for: WaitFor = (),
    ) -> Event:
        """Repeat ``pattern``, such as ``np.float32(1)``, over the buffer or a part of it."""
        queue = self._queue_for(buffer=buffer)
        return buffer._fill(queue, pattern, offset, Extent(nbytes, shape), wait_for)

    def migrate(
        self, *memory: Storage, to_host: bool = False, discard: bool = False, wait_for: WaitFor = ()
    ) -> Event:
        """Move buffers, images or SVM to this queue's device, or ``to_host``, ahead of their use.

        With ``discard`` their contents are not moved, and become undefined.
        """
        queue = self._queue_for(**{f"argument {n + 1}": each for n, each in enumerate(memory)})
        flags = lib.CL_MIGRATE_MEM_OBJECT_HOST if to_host else 0
        flags |= lib.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED if discard else 0
        return _migrate(queue, memory, flags, as_events(wait_for))

    def run_native(
        self, function: Callable[..., object], *data: object, wait_for: WaitFor = ()
    ) -> Event:
        """Have a CPU device call ``function`` with a NumPy view of each buffer or array.

        It runs on a thread of the driver's, in the queue's order, and must not wait for the device.
        What it raises goes to ``threading.excepthook``.
        """
        return run_native(self._queue_for(), function, data, wait_for)

    def _queue_for(self, **storages: Any) -> Queue:
        """This queue, once it is known to be in the context of each storage."""
        queue = cast("Queue", self)
        for role, storage in storages.items():
            if not isinstance(storage, Storage):
                refuse_pyopencl(storage, role)
                hint = "; an Array has get() and set()" * isinstance(storage, PartOfBuffer)
                raise ArgumentError(
                    f"{role} must be a Buffer, an Image or SVM, not {type(storage).__name__}{hint}"
                )
            require_same_context(queue._context, storage._context, "the queue", role)
            storage._before_command(queue)
        return queue


def _migrate(queue: Queue, storages: Sequence[Any], flags: int, after: list[Event]) -> Event:
    if not all(isinstance(each, Handle) for each in storages):
        raise ArgumentError("a region cannot migrate by itself; pass its buffer")
    objects = list(dict.fromkeys(each for each in storages if not isinstance(each, SharedMemory)))
    # To the driver, a size of 0 means the whole allocation.
    svms = [shared(each) for each in storages if each not in objects and each.nbytes]
    if svms:
        device = queue._device
        require_feature(device, has_version(platform_of(device), 2, 1), "migrating SVM")
    if quirks_of(queue).migrates_unsafely:
        return queue.marker(after)  # the driver moves the memory when a command needs it
    if objects:
        what = (len(objects), objects, flags)
        after = [queue._enqueue(lib.clEnqueueMigrateMemObjects, *what, wait_for=after)]
    if svms:
        ranges = ([svm._pointer(queue) for svm in svms], [svm.nbytes for svm in svms])
        return queue._enqueue(lib.clEnqueueSVMMigrateMem, len(svms), *ranges, flags, wait_for=after)
    return after[0] if objects else queue.marker(after)
