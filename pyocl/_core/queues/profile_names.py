"""What a profile calls the library's own kernels: the operation that the user called for them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from pyocl._native import ffi, lib

F = TypeVar("F", bound=Callable[..., Any])

running_operation: ContextVar[str] = ContextVar("pyocl_operation", default="")
"""The outermost `profiled_as` function since the user's code. Set only while a profile is open."""
observers: list[Any] = []
"""The recorder, while any profile is open."""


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


def kernel_title(name: str, role: str) -> int:
    """The address of a C string for ``role`` in the running operation, or else in ``name``."""
    return _interned(": ".join(filter(None, (running_operation.get() or name, role))))


@functools.lru_cache(maxsize=4096)
def _interned(title: str) -> int:
    return int(ffi.cast("uintptr_t", lib.pyocl_intern(title.encode(errors="backslashreplace"))))
