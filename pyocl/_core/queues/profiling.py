"""Where the rest of the core meets the profiler. Nothing here does any work while that is off."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pyocl._core.base import native
from pyocl._core.devices import quirks
from pyocl._native import ffi, lib

if TYPE_CHECKING:
    from pyocl._core.queues.recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
PROBE_PREFIX = "pyocl_probe_"
PROBE_NAME = "(argument types)"


observers: list[Recorder] = []
"""The recorder, while any profile is open."""
running_operation: ContextVar[str] = ContextVar("pyocl_operation", default="")
"""The outermost `profiled_as` function since the user's code. Set only while a profile is open."""
native["connect_to"]("running_operation", running_operation.get)


def profiled_as(name: str) -> Callable[[F], F]:
    """Decorate a function whose kernels and builds go by ``name``, unless its caller's has one.

    An empty name marks a user's callback, inside which operations go by their own names again.
    """

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def named(*args: Any, **kwargs: Any) -> Any:
            if not observers or (name and running_operation.get()):
                return function(*args, **kwargs)
            outer = running_operation.get()
            try:
                running_operation.set(name)
                return function(*args, **kwargs)
            finally:
                running_operation.set(outer)

        return cast(F, named)

    return decorate


def under_title(
    title: Callable[[], str], function: Callable[..., T], *args: Any, is_last: bool = False
) -> T:
    """Call a function whose kernels go by ``title()``, and by the caller's name if `is_last`."""
    if not observers:
        return function(*args)
    context = copy_context()
    if not is_last:
        context.run(running_operation.set, "")
    context.run(add_to_title, title)
    return context.run(function, *args)


def add_to_title(title: Callable[[], str]) -> None:
    """Put ``title()`` before the name of the running `profiled_as` function, until that returns."""
    if observers:
        names = dict.fromkeys(f"{title()}+{running_operation.get()}".split("+"))
        running_operation.set("+".join(filter(None, names)))


def kernel_title(name: str, role: str) -> int:
    """The address of a C string for ``role`` in the running operation, or else in ``name``."""
    return _interned(": ".join(filter(None, (running_operation.get() or name, role))))


@functools.lru_cache(maxsize=4096)
def _interned(title: str) -> int:
    return int(ffi.cast("uintptr_t", lib.pyocl_intern(title.encode(errors="backslashreplace"))))


def reported_title(reported: str) -> str:
    return PROBE_NAME if reported.startswith(PROBE_PREFIX) else quirks.kernel_name(reported)


@contextlib.contextmanager
def commands_titled(title: bytes) -> Iterator[None]:
    """Name a native kernel or a copy of shared memory, which C cannot tell from addresses."""
    try:
        if observers:
            lib.pyocl_title_commands(lib.pyocl_intern(title))
        yield
    finally:
        lib.pyocl_title_commands(ffi.NULL)
