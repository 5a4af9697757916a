"""Arguments that say how they are to be passed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from pyocl._core.memory import DeviceData
from pyocl.errors import ArgumentError


@dataclass(frozen=True, eq=False)
class WrappedArgument:
    """A kernel's argument from `unchecked` or `write_back`."""

    _value: Any
    _is_unchecked: bool = False
    _writes_back: bool = False

    def __repr__(self) -> str:
        text = f"pyocl.write_back({self._value!r})" if self._writes_back else repr(self._value)
        return f"pyocl.unchecked({text})" if self._is_unchecked else text

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a wrapped argument cannot be pickled; pickle its value, and wrap that")


def unchecked(value: object) -> WrappedArgument:
    """Pass one argument of a kernel without comparing its type with the parameter's.

    A pointer takes an array of any dtype. Any other parameter takes the bytes of a NumPy value or
    a ``bytes`` of its size.
    """
    if isinstance(value, np.ndarray):
        value = value.copy()
    return replace(_wrapped(value), _is_unchecked=True)


def write_back(view: object) -> WrappedArgument:
    """Pass a strided view to a kernel: it gets a copy in C order, which is then copied back."""
    if not isinstance(unwrapped(view), DeviceData):
        raise ArgumentError(
            f"write_back() takes a pyocl.Array, not {type(unwrapped(view)).__name__}; "
            "make one with pyocl.asarray"
        )
    return replace(_wrapped(view), _writes_back=True)


def _wrapped(argument: object) -> WrappedArgument:
    return argument if isinstance(argument, WrappedArgument) else WrappedArgument(argument)


def unwrapped(argument: object) -> Any:
    return argument._value if isinstance(argument, WrappedArgument) else argument


def rewrapped(argument: object, value: object) -> object:
    """``value``, to be passed in the way that ``argument`` is."""
    return replace(argument, _value=value) if isinstance(argument, WrappedArgument) else value


def is_unchecked(argument: object) -> bool:
    return isinstance(argument, WrappedArgument) and argument._is_unchecked


def writes_back(argument: object) -> bool:
    return isinstance(argument, WrappedArgument) and argument._writes_back


def unchecked_bytes(argument: object) -> bytes | None:
    """The bytes of an `unchecked` value that has its own, which a Python number has not."""
    value = unwrapped(argument)
    if is_unchecked(argument) and isinstance(value, bytes | np.ndarray | np.generic):
        return value if isinstance(value, bytes) else value.tobytes()
    return None
