"""Declaring only the built-in functions that a text may call, for a driver that reads them all.

PoCL parses Clang's ``opencl-c.h`` for each program, which is nine tenths of a small build. Here its
include guard is defined, and the text gets that header's own lines for the names that it has. Each
name keeps all its overloads, so a call means what it would have meant.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

from pyocl._core.base import address_of
from pyocl._core.compiler import lexer
from pyocl._core.devices import Device
from pyocl._native import ffi

_GUARD = "_OPENCL_H_"
SKIP_OPTION = f"-D{_GUARD}"
_PLACE = "share/pocl/include/opencl-c.h"
_COMMENT = r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/|//.*"
_DIRECTIVE = r"(\n[ \t]*#(?:.*\\\n)*.*)"


def declarations_for(device: Device, text: str) -> str | None:
    """What to put before ``text`` under `SKIP_OPTION`, or None if the header was not found."""
    dispatch_table = int(ffi.cast("uintptr_t *", address_of(device))[0])
    if not (header := _header_of_library(dispatch_table)):
        return None
    parts, places = header
    words = lexer.words(text)
    by_initial: dict[str, list[str]] = {}
    for word in words:
        by_initial.setdefault(word[0], []).append(word)

    def can_be_spelt(name: str) -> bool:
        """Macros paste names together, such as ``vload`` and ``8``."""
        if name in words:
            return True
        starts = filter(name.startswith, by_initial.get(name[0], ()))
        return any(can_be_spelt(name[len(start) :]) for start in starts)

    wanted = [place for name in places if not name or can_be_spelt(name) for place in places[name]]
    return "".join([f"#undef {_GUARD}\n", *(parts[place] for place in sorted(wanted)), "\n"])


@functools.cache
def _header_of_library(address: int) -> tuple[list[str], dict[str, list[int]]] | None:
    """The header's parts, and their places by function. Those under "" are always needed."""
    # The library is in PREFIX/lib, or in a folder inside that.
    candidates = (prefix / _PLACE for prefix in _file_at(address).parents[1:3])
    found = next(filter(Path.is_file, candidates), None)
    if found is None:
        return None
    parts: list[str] = []
    places: dict[str, list[int]] = {}
    code = re.sub(_COMMENT, "", found.read_text(encoding="utf-8"))
    for index, piece in enumerate(re.split(_DIRECTIVE, code)):
        if index % 2:
            # What it includes, the driver has read already.
            named = [] if piece.startswith("\n#include") else [("", piece)]
        else:
            named = [(_function_in(each), each + ";") for each in piece.split(";")[:-1]]
        for name, part in named:
            places.setdefault(name, []).append(len(parts))
            parts.append(part)
    return parts, places


def _function_in(declaration: str) -> str:
    words = declaration.rpartition("(")[0].split()
    return words[-1].lstrip("*") if words else ""


def _file_at(address: int) -> Path:
    """The file that is mapped at an address, if the system tells."""
    maps = Path("/proc/self/maps")
    for line in maps.read_text(errors="replace").splitlines() if maps.exists() else ():
        start, end = line.partition(" ")[0].split("-")
        if int(start, 16) <= address < int(end, 16):
            return Path("".join(line.split(maxsplit=5)[5:]))
    return Path()
