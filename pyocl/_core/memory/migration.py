"""Moving memory to a device, or to the host, before a command needs it there."""

from __future__ import annotations

from collections.abc import Sequence

from pyocl._core.devices.context import quirks_of
from pyocl._core.devices.device import platform_of, require_feature
from pyocl._core.devices.platform import has_version
from pyocl._core.memory.memory_object import Memory
from pyocl._core.memory.svm import SVM
from pyocl._core.queues.event import Event, WaitFor, as_events
from pyocl._core.queues.queue import Queue, device_of
from pyocl._native import lib
from pyocl.errors import ArgumentError


def migrate(
    queue: Queue, storages: Sequence[object], to_host: bool, discard: bool, wait_for: WaitFor
) -> Event:
    flags = lib.CL_MIGRATE_MEM_OBJECT_HOST if to_host else 0
    flags |= lib.CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED if discard else 0
    objects = [each for each in storages if isinstance(each, Memory)]
    shared = [each._share() for each in storages if isinstance(each, SVM)]
    if len(objects) + len(shared) < len(storages):
        raise ArgumentError("a region cannot migrate by itself; pass its buffer")
    # To the driver, a size of 0 means the whole allocation.
    shared = [svm for svm in shared if svm.nbytes]
    if shared:
        require_feature(
            device_of(queue), has_version(platform_of(device_of(queue)), 2, 1), "migrating SVM"
        )
    after = as_events(wait_for)
    if quirks_of(queue).migrates_unsafely:
        return queue.marker(after)  # the driver moves the memory when a command needs it
    if objects:
        objects = list(dict.fromkeys(objects))
        what = (len(objects), objects, flags)
        after = [queue._enqueue(lib.clEnqueueMigrateMemObjects, *what, wait_for=after)]
    if shared:
        ranges = ([svm._pointer(queue) for svm in shared], [svm.nbytes for svm in shared])
        return queue._enqueue(
            lib.clEnqueueSVMMigrateMem, len(shared), *ranges, flags, wait_for=after
        )
    return after[0] if objects else queue.marker(after)
