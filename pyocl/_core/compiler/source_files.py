"""Reading a source file as users save it, into text that every compiler takes."""

from __future__ import annotations

import hashlib
import os
import re
from itertools import islice
from typing import NamedTuple

from pyocl._core.compiler import lexer
from pyocl.errors import InvalidValue

MAX_CHARACTERS = 32 << 20
_PART = 1 << 16
_OTHER_SPACE = "[\xa0\u2000-\u200a\u202f\u205f\u3000]"
_NOT_UTF_8 = "[\udc80-\udcff]"


class File(NamedTuple):
    name: str
    """What messages call it, until a ``#line``."""
    text: str
    path: str | None = None
    """None for text from memory."""
    real_path: str | None = None
    next_folder: int | None = None
    """Where in the include folders its ``#include_next`` starts; None for a plain ``#include``."""
    read_error: str | None = None
    """Why it has no text. That matters only if an active branch includes it."""
    alias: str | None = None
    shift: int = 0
    """The name that a ``#line`` of the user's gives it, and what that adds to line numbers."""

    @property
    def shown_name(self) -> str:
        return self.alias or self.name

    @property
    def identity(self) -> str:
        return self.real_path or f"\0{self.name}"


def read(path: str) -> File:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:  # noqa: PTH123
        # In parts, since a read allocates all that it asks for.
        parts = islice(iter(lambda: stream.read(_PART), ""), MAX_CHARACTERS // _PART + 1)
        return checked(path, "".join(parts), path)


def fingerprint(path: str) -> bytes | None:
    """A hash of a file's content; empty if it cannot be read, and None if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    try:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
            # A longer file is refused, whatever follows.
            size = min(os.fstat(stream.fileno()).st_size, 4 * MAX_CHARACTERS + _PART)
            return hashlib.sha256(stream.read(size)).digest()
    except OSError:
        return b""


def checked(name: str, text: str, path: str | None = None) -> File:
    if len(text) > MAX_CHARACTERS:
        raise too_large(name)
    if "\0" in text:
        raise InvalidValue(f"{name} holds NUL bytes; if it is UTF-16, save it as UTF-8")
    # Some drivers call the whole text input.cl, and a log must tell the two apart.
    name = f"./{name}" if name == "input.cl" else name
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return File(name, with_plain_spaces(_as_utf_8(text)), path, path and os.path.realpath(path))


def _as_utf_8(text: str) -> str:
    """Other bytes become escapes in literals, where they are data, and U+FFFD elsewhere."""
    if text.isascii() or not re.search(_NOT_UTF_8, text):
        return text

    def escaped(found: re.Match[str]) -> str:
        return f"\\{ord(found[1]) & 0xFF:o}" if found[1] else found[0]

    return "".join(
        re.sub(rf"\\\\|\\?({_NOT_UTF_8})", escaped, token)
        if token[0] in "\"'"
        else re.sub(_NOT_UTF_8, "\N{REPLACEMENT CHARACTER}", token)
        for token in lexer.tokens(text)
    )


def with_plain_spaces(text: str) -> str:
    """Code from web pages has no-break spaces, which only some compilers take for spaces."""
    if text.isascii() or not re.search(_OTHER_SPACE, text):
        return text
    return lexer.substitute(_OTHER_SPACE, lambda _: " ", text)


def too_large(name: str) -> InvalidValue:
    return InvalidValue(
        f"{name} is longer than {MAX_CHARACTERS >> 20} MiB; pass large tables in a buffer"
    )
