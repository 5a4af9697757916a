"""Clean-up that Ctrl-C, or any other exception from a signal handler, cannot interrupt.

Python runs a handler between bytecodes, and discards what it raises in a finalizer. So the library
has no ``__del__`` and no weak reference's callback in Python. It builds them from the functions
here, which are in ``finalizers.c``, and from *steps*: callables that run no bytecode either, such
as a `functools.partial` of a built-in method.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pyocl._native import lib

T = TypeVar("T")
Step = Callable[[], object]

native: dict[str, Any] = {}
"""The functions and types that C makes for Python, by name."""
lib.pyocl_export_finalizers(id(native))

on_drop: Callable[..., object] = native["on_drop"]
"""``on_drop(step, kept=None)`` returns a token that holds both, and takes the step as it dies.

The cycle collector cannot see into a token. So one dies only when it is beyond the reach of other
finalizers, and never if what it holds leads back to it.
"""
in_one_step: Callable[[list[Step]], Callable[..., None]] = native["in_one_step"]
"""Returns a step that ignores its arguments, and takes those that the list has by then."""
add_to: Callable[[object, str, int], None] = native["add_to"]
"""Adds to an integer attribute."""
to_completion: Callable[[Step], object] = native["to_completion"]
"""Calls a function that is safe to repeat. What it raises is passed on after it has ended once."""


class UninterruptibleExit:
    """For ``with``: runs the method ``_exit`` as `to_completion` does."""

    if TYPE_CHECKING:

        def __exit__(self, *exception: object) -> None: ...
    else:
        __exit__ = native["exit_block"]


class UninterruptibleBlock(UninterruptibleExit, Generic[T]):
    """For ``with``: gives ``value``, and takes the step ``leave`` whenever it took ``enter``."""

    def __init__(self, enter: Step, leave: Step, value: T) -> None:
        self._enter, self._exit = (enter, value), leave

    if TYPE_CHECKING:

        def __enter__(self) -> T: ...
    else:
        __enter__ = native["enter_block"]


class WeakValues(Generic[T]):
    """A `weakref.WeakValueDictionary` by integers, whose callbacks are in C."""

    def __init__(self) -> None:
        self._references: dict[int, weakref.ref[T]] = {}

    def __setitem__(self, key: int, value: T) -> None:
        self._references[key] = weakref.ref(value, partial(_forget, self._references, key))

    def __contains__(self, key: int) -> bool:
        return self.get(key) is not None

    def get(self, key: int) -> T | None:
        reference = self._references.get(key)
        return None if reference is None else reference()

    def items(self) -> list[tuple[int, T]]:
        known = self._references.copy()
        return [(key, value) for key in known if (value := known[key]()) is not None]


_forget = native["forget"]
