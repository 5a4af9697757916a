"""Options that are given as an enumeration's member, or as its name."""

from __future__ import annotations

from enum import IntEnum
from typing import TypeVar

from ..errors import InvalidValue

E = TypeVar("E", bound=IntEnum)


def choose(cls: type[E], value: object, role: str) -> E:
    if isinstance(value, str) and value.upper() in cls.__members__:
        return cls[value.upper()]
    if isinstance(value, int) and type(value) in (cls, int) and value in list(cls):
        return cls(value)
    names = ", ".join(repr(name.lower()) for name in cls.__members__)
    raise InvalidValue(f"{role} must be a pyocl.{cls.__name__} or one of {names}, not {value!r}")
