"""Oclgrind's messages, gathered by mistake and pointed at the user's own lines."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyocl._core.compiler import LABEL_MARK
from pyocl.cli._scripts import literals

# The second line quotes the compiler's whole text at that number, which is seldom the right line.
_LOCATION = re.compile(r"At line (\d+)(?: \(column (\d+)\))? of (.*):\n\t  (.*)")
_KERNEL = re.compile(r"^\tKernel: *(.*)", re.M)
_MESSAGE_START = re.compile(rb"\n(?<=\n\n)(?=\S)|\n(?<=\t\n)(?=\S)")
_PARTICULARS = re.compile(r" address 0x\w+| \(-?\d+\)(?= exceeds)")
_ACCESSES = ("Invalid read", "Invalid write", "Invalid memory", "Index ")
_WIDEST_QUOTE = 200


class _Place(NamedTuple):
    name: str
    line: int
    column: int
    """0 if it is not known."""
    text: str

    def __str__(self) -> str:
        column = f" (column {self.column})" if self.column else ""
        return f"At line {self.line}{column} of {self.name}:\n\t  {self.text[:_WIDEST_QUOTE]}"


@dataclass
class _Mistake:
    first: str
    """The first message about it."""
    counts: Counter[str] = field(default_factory=Counter)
    """How often each headline came."""

    def __str__(self) -> str:
        (_, count), *others = self.counts.items()
        lines = [self.first.rstrip()]
        if count > 1:
            lines.append(f"\tReported {count:,} times; this is the first.")
        lines += [f"\tAlso here: {headline}, {_times(count)}." for headline, count in others]
        return re.sub(r"(?m)^\t", "    ", re.sub(r"(?m)\n\t$", "\n", "\n".join(lines)))


class Findings:
    """Takes the log as it comes. ``sources`` is where the library leaves what it has built."""

    def __init__(self, sources: Path) -> None:
        self._sources = sources
        self._pending = b""
        self._places: dict[tuple[str, ...], _Place] = {}
        self._mistakes: dict[object, _Mistake] = {}

    def feed(self, data: bytes) -> None:
        *whole, self._pending = _MESSAGE_START.split(self._pending + data)
        for message in whole:
            self._add(message)

    def reports(self) -> list[str]:
        """One for each mistake. Call this when the log has ended."""
        self._add(self._pending)
        self._pending = b""
        return [str(mistake) for mistake in self._mistakes.values()]

    def _add(self, raw: bytes) -> None:
        message = raw.decode(errors="replace").strip("\n")
        if not message.strip():
            return
        headline = _PARTICULARS.sub("", message.partition("\n")[0])
        places = [self._place(found) for found in _LOCATION.finditer(message)]
        kind = headline.removeprefix("Read-write ").removeprefix("Write-write ")
        if headline.startswith(_ACCESSES) and places:
            kind = "access"
            headline += f" (column {places[0].column})" if places[0].column else ""
        lines = frozenset((place.name, place.line) for place in places)
        key = (kind, *_KERNEL.findall(message), lines)
        if key not in self._mistakes:
            self._mistakes[key] = _Mistake(_LOCATION.sub(lambda at: str(self._place(at)), message))
        self._mistakes[key].counts[headline] += 1

    def _place(self, found: re.Match[str]) -> _Place:
        key = found.groups("0")
        if key not in self._places:
            self._places[key] = self._look_up(int(key[0]), int(key[1]), key[2], key[3])
        return self._places[key]

    def _look_up(self, line: int, column: int, name: str, quoted: str) -> _Place:
        label = re.search(rf"{LABEL_MARK}([0-9a-f]+)$", name)
        try:
            record = json.loads((self._sources / label[1]).read_text()) if label else None
        except (OSError, ValueError):
            record = None
        lines = record["text"].split("\n") if record else []
        if not record or not 1 <= line <= len(lines):
            # Another library's program is quoted rightly, and one with its own #line is not.
            text = quoted if name == "input.cl" else "(source not available)"
            return _Place(record["name"] if record else name, line, column, text)
        text = lines[line - 1]
        if "path" in record:
            return _Place(_short(record["path"]), line, column, text.strip())
        # Compilers count columns in bytes.
        before = len(text.encode(errors="replace")[: max(column - 1, 0)].decode(errors="ignore"))
        callers = [(path, number) for path, number in record["callers"]]
        files = list(dict.fromkeys([*callers, *((path, 0) for path in record["holders"])]))
        if place := literals.find(record["text"], line, before + 1, files):
            shift = place.text.find(text.strip()) - text.find(text.strip())
            column = before + 1 + shift if column and text.strip() in place.text else 0
            return _Place(_short(place.path), place.line, column, text.strip())
        name = "the source" if record["name"] == "<source>" else record["name"]
        name += " that pyocl generated" if record["is_ours"] else " built"
        if callers:
            name += f" at {_short(callers[0][0])}:{callers[0][1]}"
        return _Place(name, line, column, text.strip())


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _short(path: str) -> str:
    """The path from the working folder, if it is in there."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")
