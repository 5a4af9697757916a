"""What follows once a failed user event has cancelled commands.

With the quirk ``overtakes_after_failure``, only ``clFinish`` shows that the commands before those
have ended. It cannot be interrupted, so other threads call it.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable

from .._native import ffi, lib
from . import releases
from .context import Context
from .handle import Reference, background_queues

_POLL_SECONDS = 0.02

has_happened = False
"""From then on, a marker's end does not prove a queue idle."""
_is_sweep_due = False


def note(context: Context, lock: threading.RLock) -> None:
    """Keep cancelled commands' events for as long as the driver may touch them. Hold ``lock``."""
    global has_happened, _is_sweep_due
    has_happened = True
    if not context._quirks.overtakes_after_failure:
        return
    _is_sweep_due = True
    if _sweep not in releases.blockers:
        releases.block(_sweep)
        with contextlib.suppress(RuntimeError):  # Python 3.12 starts no thread at exit
            _start(lambda: _sweep(lock))


def _sweep(lock: threading.RLock) -> None:
    global _is_sweep_due
    while True:
        with lock:
            if not _is_sweep_due:
                releases.unblock(_sweep)
                break
            _is_sweep_due = False
        for address, state in background_queues().items():
            if state["context"]._quirks.overtakes_after_failure:
                _finish(address)
    releases.resume()


def regains_order(queue: Reference, deadline: float) -> bool:
    """Wait until new commands cannot pass old ones. Return False if ``deadline`` comes first."""
    gates = queue.state["queue_gates"]
    if gates.are_closed or not queue.state["context"]._quirks.overtakes_after_failure:
        return True
    ended = threading.Event()

    def finish() -> None:
        _finish(queue.address)
        ended.set()

    _start(finish)
    while not (gates.are_closed or ended.wait(_POLL_SECONDS)):
        if time.monotonic() > deadline:
            return False
    return True


def _finish(queue: int) -> None:
    lib.clFinish(ffi.cast("cl_command_queue", queue))


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="pyocl waits", daemon=True).start()
