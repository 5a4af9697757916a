"""What a profile calls the library's own work: the function that the user called for it.

Operations share their kernels, so the name comes from the stack, and only while a profile records.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, Literal, TypeVar

from pyocl._native import ffi, lib

F = TypeVar("F", bound=Callable[..., Any])

_ENGINES = ("contextlib", "pyocl._core.", "pyocl._runtime.", "pyocl._engines.")
_FRONTS = ("pyocl.array", "pyocl.blas", "pyocl.sparse", "pyocl.solvers", "pyocl.distributed")
_OPERATORS = {
    "__getitem__": "getitem",
    "__setitem__": "setitem",
    **dict.fromkeys(("__matmul__", "__rmatmul__", "__imatmul__"), "matmul"),
}
_NAMED_BY_SELF = ("__call__", "__init__", "_of_pair")
_variables: dict[CodeType, str] = {}


def titled_by(variable: str) -> Callable[[F], F]:
    """Have a closure go by the ``__name__`` of one of the variables that it uses."""

    def register(function: F) -> F:
        _variables[function.__code__] = variable
        return function

    return register


def operation() -> str:
    """The outermost array, sparse or solver function since the user's code, or else nothing."""
    frame: FrameType | None = sys._getframe(1)
    outermost = None
    while frame:
        code = frame.f_code
        part = _part(frame.f_globals.get("__name__"), code.co_name, code.co_flags)
        if part == "user":
            break
        if part == "function" or (part == "closure" and code in _variables):
            outermost = frame
        frame = frame.f_back
    return _title_of(outermost) if outermost else ""


def launch_as(role: str, enqueue: Callable[[bytes], int], packed: bytes) -> int:
    """Enqueue a kernel that has this ``role`` in the current operation."""
    title = _in_c(operation(), role)
    try:
        lib.pyocl_title_kernels(title)
        return enqueue(packed)
    finally:
        lib.pyocl_title_kernels(ffi.NULL)


@functools.lru_cache(maxsize=4096)
def _in_c(operation: str, role: str) -> Any:
    title = ": ".join(filter(None, (operation, role))) or "array operation"
    return lib.pyocl_intern(title.encode(errors="backslashreplace"))


@functools.lru_cache(maxsize=4096)
def _part(module: object, name: str, flags: int) -> Literal["user", "function", "closure", "inner"]:
    if str(module).startswith(_ENGINES):
        return "inner"
    if not str(module).startswith(_FRONTS):
        return "user"
    if flags & inspect.CO_NESTED:
        return "closure"
    is_public = name[0].isalpha() or name in (*_NAMED_BY_SELF, *_OPERATORS)
    return "function" if is_public else "inner"


def _title_of(frame: FrameType) -> str:
    name = frame.f_code.co_name
    if name in _NAMED_BY_SELF or frame.f_code.co_flags & inspect.CO_NESTED:
        named = frame.f_locals[_variables.get(frame.f_code, "self")]
        return str(getattr(named, "__name__", type(named).__name__))
    return _OPERATORS.get(name, name)
