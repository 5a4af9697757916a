"""The wording that the commands share, and the errors that get one line instead of a traceback."""

from __future__ import annotations

from pyocl.errors import Error

BAD_INPUT = (Error, OSError, MemoryError)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'s' * (number != 1)}"
