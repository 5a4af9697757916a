"""Where the rest of the core meets the profiler. Nothing here does any work while that is off."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

from pyocl._core.devices import quirks
from pyocl._core.queues import titles
from pyocl._native import ffi, lib
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.kernels.program import Program
    from pyocl._core.queues.queue import Queue

_NAMED_KERNELS = 3
_PROBE = "(argument types)"


class Observer(Protocol):
    times_new_queues: bool
    """Whether a new queue is to have profiling in secret, and keep it for good."""

    def watch(self, queue: Queue) -> None: ...
    def note_build(self, name: str, kind: str, start: float, end: float) -> None: ...


observers: list[Observer] = titles.observers
"""The recorder, while any profile is open."""


@contextlib.contextmanager
def timed_build() -> Iterator[Callable[[Program], Program]]:
    """Surround a build, and pass its program through the function that this gives."""
    start, built = lib.pyocl_now(), list["Program"]()

    def note(program: Program) -> Program:
        built.append(program)
        return program

    try:
        yield note
    finally:
        for observer in observers:
            end, kind = lib.pyocl_now(), "failed build"
            if built:
                kind = "cached build" if built[0]._saved else "build"
            name = titles.running_operation.get() or _kernels_in(built)
            observer.note_build(name, kind, start, end)


def kernel_title(reported: str) -> str:
    return _PROBE if reported == "pyocl_probe" else quirks.kernel_name(reported)


def _kernels_in(built: list[Program]) -> str:
    names = []
    with contextlib.suppress(Error):  # an object or a library has none yet
        names = sorted(kernel_title(name) for each in built for name in each.kernel_names)
    if _PROBE in names:
        return _PROBE
    more = ["..."] * (len(names) > _NAMED_KERNELS)
    return ", ".join(names[:_NAMED_KERNELS] + more) or "program"


@contextlib.contextmanager
def copying_as(title: bytes) -> Iterator[None]:
    """Say what a copy of shared memory is, which C cannot tell from two addresses."""
    try:
        if observers:
            lib.pyocl_title_copies(lib.pyocl_intern(title))
        yield
    finally:
        lib.pyocl_title_copies(ffi.NULL)
