"""Where the rest of the core meets the profiler. Nothing here does any work while that is off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from pyocl._core.devices import quirks
from pyocl._core.queues import profile_names as titles
from pyocl._native import ffi, lib

if TYPE_CHECKING:
    from pyocl._core.queues.queue import Queue

PROBE_NAME = "(argument types)"


class Observer(Protocol):
    times_new_queues: bool
    """Whether a new queue is to have profiling in secret, and keep it for good."""

    def watch(self, queue: Queue) -> None: ...
    def note_build(self, name: str, kind: str, start: float, end: float) -> None: ...


observers: list[Observer] = titles.observers
"""The recorder, while any profile is open."""


def kernel_title(reported: str) -> str:
    return PROBE_NAME if reported == "pyocl_probe" else quirks.kernel_name(reported)


@contextlib.contextmanager
def copying_as(title: bytes) -> Iterator[None]:
    """Say what a copy of shared memory is, which C cannot tell from two addresses."""
    try:
        if observers:
            lib.pyocl_title_copies(lib.pyocl_intern(title))
        yield
    finally:
        lib.pyocl_title_copies(ffi.NULL)
