"""Memory that both NumPy and a device reach: pinned blocks, and a CPU device's own memory."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import (
    HandleState,
    Kind,
    Reference,
    address_of,
    dispatcher,
    in_one_step,
    reference_of,
    to_completion,
)
from pyocl._core.devices import quirks_of
from pyocl._core.memory.buffer import Buffer
from pyocl._core.queues import (
    MapCommands,
    Queue,
    device_of,
    view_at,
    wait_or_hold,
)

_BYTE = np.dtype("uint8")


class _Pin(Reference):
    """Keeps a pinned buffer mapped. Its finalizer only asks the dispatcher for the unmap."""

    __slots__ = ()


def pinned_bytes(queue: Queue, nbytes: int) -> NDArray[np.uint8]:
    """Return host memory that the device transfers directly. It lasts as long as its views."""
    buffer = Buffer(nbytes, pinned=True, context=queue._context)
    # A queue of its own, so that neither the map nor the unmap waits for the caller's kernels.
    own = Queue(queue._context, device_of(queue))._share()  # sharing drops on_error
    commands = MapCommands(own, buffer)

    def unmap() -> None:
        if ended := commands.unmap_or_retry():
            wait_or_hold(own, ended, buffer, False)

    # The pin comes first, so that an interrupt after the map drops it.
    release = in_one_step([dispatcher.when_posted(unmap)])
    pin = _Pin(address_of(buffer), Kind("void *", None, None, release), HandleState())
    commands.map_whole_buffer().wait()
    return view_at(commands.address, _BYTE, (nbytes,), None, pin)


def is_pinned(host: NDArray[Any]) -> bool:
    """Whether ``host`` is a view of `pinned_bytes`."""
    root: Any = host
    while isinstance(root, np.ndarray):
        root = root.base
    return isinstance(getattr(root, "owner", None), _Pin)


def works_in_host_memory(queue: Queue) -> bool:
    """Whether the device's kernels and the host see the same bytes, without any copy."""
    return device_of(queue).is_cpu and quirks_of(queue).keeps_mapped_memory


def buffer_around(queue: Queue, host: NDArray[Any]) -> tuple[Buffer, int]:
    """Return a buffer over all that ``host`` spans, and the offset of its first element."""
    low, high = np.lib.array_utils.byte_bounds(host)
    # A driver copies memory that is not aligned. The bytes added are on the same page.
    start = low - low % (device_of(queue).mem_base_addr_align // 8)
    whole = view_at(start, _BYTE, (high - start,), None, host)
    return Buffer.from_host(whole, copy=False, context=queue._context), host.ctypes.data - start


def bytes_of(queue: Queue, buffer: Buffer) -> NDArray[np.uint8]:
    """Wait for the queue, and return the buffer's own memory. It `works_in_host_memory`."""
    with buffer.map(queue=queue) as window:
        return window[:]


def lasting_bytes(queue: Queue, buffer: Buffer) -> NDArray[np.uint8]:
    """The same for a buffer that nobody else has, without the wait, which the caller owes."""
    commands = MapCommands(queue, buffer)
    try:
        commands.map_whole_buffer()
    finally:
        to_completion(commands.unmap)
    return view_at(commands.address, _BYTE, (buffer.nbytes,), None, reference_of(buffer))
