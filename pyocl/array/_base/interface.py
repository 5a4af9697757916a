"""The base classes that give arrays their operators and methods.

Those call the namespace's functions, which are built on `Array`. So the classes start empty, and
`_operators` and `_methods` fill them in. Type checkers read the filled ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pyocl.array._methods import NumPyMethods
    from pyocl.array._operators import Operators
else:

    class Operators:
        __slots__ = ()

    class NumPyMethods:
        __slots__ = ()


__all__ = ["NumPyMethods", "Operators", "attached_to"]

_Class = TypeVar("_Class", bound=type)


def attached_to(base: type) -> Callable[[_Class], _Class]:
    """Decorate a class whose members ``base`` receives. Its name then stands for ``base``."""

    def attach(members: _Class) -> _Class:
        for name, member in vars(members).items():
            setattr(base, name, member)
        return base  # type: ignore[return-value]

    return attach
