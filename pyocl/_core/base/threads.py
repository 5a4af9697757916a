"""Starting threads. None runs once Python is shutting down, and `Thread.start` would hang."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

from pyocl.errors import InvalidOperation


def start_service(name: str, serve: Callable[[], None]) -> threading.Thread:
    """Start a thread whose work may be left undone at exit."""
    thread = threading.Thread(target=serve, name=f"pyocl {name}", daemon=True)
    if not sys.is_finalizing():
        thread.start()
    return thread


def of_the_program() -> list[threading.Thread]:
    """The living threads, less pyocl's own."""
    return [thread for thread in threading.enumerate() if not thread.name.startswith("pyocl ")]


def start_task(name: str, work: Callable[[], None]) -> threading.Thread:
    """Start a thread that the exit waits for."""
    if sys.is_finalizing():
        raise InvalidOperation(
            f"this {name} needs a thread, and Python is shutting down; "
            "do it earlier, such as in an atexit handler"
        )
    thread = threading.Thread(target=work, name=f"pyocl {name}", daemon=False)
    thread.start()
    return thread
