"""Unchecked transfers of a few bytes, which make no `Event`.

Each returns False, with nothing enqueued, if only the queue's own `read` or `write` will do. The
buffer is not mapped, and the host array is contiguous and not empty.
"""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from pyocl._core.base import reference_of, user_events
from pyocl._core.queues.event import (
    WAIT_SLICE_SECONDS,
    hold_until_done,
    raise_unreported,
    start_waiters,
    wait_failure,
)
from pyocl._core.queues.queue import Queue
from pyocl._native import ffi, lib

_transfer, _write_copy, _pointer = lib.pyocl_transfer, lib.pyocl_write_copy, ffi.from_buffer
_IN_DRIVER, _NOT_ENQUEUED = lib.PYOCL_IN_DRIVER, lib.PYOCL_NOT_ENQUEUED


def transfer_now(queue: Queue, buffer: int, offset: int, host: NDArray[Any], writes: bool) -> bool:
    """Read or write the buffer with this address, and wait."""
    reference, style = reference_of(queue), queue._wait_style
    # Behind a user event, a command needs an event of its own to report a failure.
    if style == _IN_DRIVER or queue._user_events.every:
        return False
    what = (writes, buffer, offset, host.nbytes, _pointer(host))
    try:
        outcome = _transfer(reference.address, style, WAIT_SLICE_SECONDS, *what)
        if outcome == _NOT_ENQUEUED:
            return False
        if outcome > 0 or queue._user_events.every:
            start_waiters()
            queue.finish()
        if user_events.has_cancelled or reference.state.error:
            raise_unreported(reference)
        if outcome < 0:  # if it was a call that failed, the command may still be pending
            raise wait_failure(outcome)
    except BaseException:
        hold_until_done(queue.marker(), host)
        raise
    return True


def write_copy(queue: Queue, buffer: int, offset: int, host: NDArray[Any]) -> bool:
    """Write what ``host`` holds now, without waiting."""
    reference = reference_of(queue)
    if queue._wait_style == _IN_DRIVER or queue._user_events.every:
        return False
    return bool(_write_copy(reference.address, buffer, offset, host.nbytes, _pointer(host)))
