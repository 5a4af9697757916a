"""Arrays as text, in NumPy's format and under its print options."""

from __future__ import annotations

import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import state_of
from pyocl._core.queues import Queue, device_of, driver_threads
from pyocl._engines.base import View
from pyocl.array._base.transfer import download
from pyocl.errors import Error

# Long enough for a driver that compiles a kernel when it first runs.
BUSY_SECONDS = 2.0
# Time for another thread to complete a user event.
BLOCKED_SECONDS = 0.2
POLL_SECONDS = 0.001
# Up to this size, fetching everything is quicker than building a kernel that gathers the edges.
FETCH_WHOLE_BYTES = 1 << 16


def as_repr(view: View) -> str:
    """Return the values and the dtype, or a description if the values are not to be had soon."""
    shown = _shown(view, BUSY_SECONDS)
    if isinstance(shown, str):
        return shown
    options = np.get_printoptions()
    is_summary = view.size > options["threshold"]
    digits = None if view.shape else "unique"  # all of them, as NumPy shows of a scalar
    values = _text(shown, is_summary, separator=", ", prefix="Array(", suffix=",", floatmode=digits)
    hides_shape = is_summary or (not view.size and view.shape != (0,))
    extras = f"{f'shape={view.shape}, ' if hides_shape else ''}dtype={view.dtype})"
    fits = len(f"Array({values}, ".rpartition("\n")[2] + extras) <= options["linewidth"]
    return f"Array({values}, {extras}" if fits else f"Array({values},\n      {extras}"


def as_str(view: View) -> str:
    """Return the values. ``print`` must show a result however long its kernels run."""
    shown = _shown(view, float("inf"))
    if isinstance(shown, str) or not view.shape:
        return str(shown)
    return _text(shown, view.size > np.get_printoptions()["threshold"])


def _text(shown: NDArray[Any], is_summary: bool, **style: Any) -> str:
    return np.array2string(shown, threshold=0 if is_summary else shown.size, **style)


def _shown(view: View, timeout: float) -> NDArray[Any] | str:
    """Return the elements that NumPy would print, or else a description of the array."""
    queue = view.stream.queue
    try:
        obstacle = _obstacle(queue, timeout) if view.size else ""
        if not obstacle:
            return _edges(view)
        obstacle = f"on {device_of(queue).name!r}, whose queue {obstacle}"
    except Error as error:
        obstacle = f"that cannot be read: {error}"
    return f"<Array shape={view.shape} dtype={view.dtype} {obstacle}>"


def _obstacle(queue: Queue, timeout: float) -> str:
    """Wait until the queue is empty, or say why it does not become so."""
    if threading.get_ident() in driver_threads:
        return "is running this native kernel"
    # A wait would report a failure here, and so keep it from the program's own next wait.
    marker, start = queue.marker(), time.monotonic()
    while not marker.done:
        waited = time.monotonic() - start
        if state_of(queue).user_events.any_unset and waited > BLOCKED_SECONDS:
            return "waits for a user event"
        if waited > timeout:
            return "is busy"
        time.sleep(min(waited / 2, POLL_SECONDS))
    return "has failed" if marker.status < 0 else ""


def _edges(view: View) -> NDArray[Any]:
    """Fetch a small array that has the same summary: the ends of each long axis around a filler."""
    options = np.get_printoptions()
    if view.size <= options["threshold"] or (view.contiguous and view.nbytes <= FETCH_WHOLE_BYTES):
        return download(view)
    kept = max(options["edgeitems"], 1)
    shape: list[int] = []
    strides: list[int] = []
    for n, stride in zip(view.shape, view.strides, strict=True):
        shape += (2, kept) if n > 2 * kept else (n,)
        strides += ((n - kept) * stride, stride) if n > 2 * kept else (stride,)
    ends = download(view.rearranged(tuple(shape), tuple(strides), view.offset))
    ends = ends.reshape([min(n, 2 * kept) for n in view.shape])
    for axis, n in enumerate(view.shape):
        if n > 2 * kept:
            ends = ends.take([*range(kept), 0, *range(kept, 2 * kept)], axis)
    return ends
