"""A driver's build log, rewritten to name the user's files and lines."""

from __future__ import annotations

import bisect
import functools
import inspect
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence

from pyocl._core.compiler.includes import Origin
from pyocl._core.compiler.source_files import File
from pyocl._core.devices import quirks
from pyocl.errors import BuildWarning

_SEVERITY = r"(?:fatal )?error|warning|note|remark"
_LOCATED = (
    rf"(?:(?P<before>{_SEVERITY}): )?(?P<name>.{{1,1000}}?)"
    r":(?P<line>\d{1,9}):(?P<column>\d{1,9})"
    rf"(?: <Spelling=.{{1,1000}}?:\d+:\d+>)?: (?:(?P<after>{_SEVERITY}): )?(?P<message>.*)"
)
_CARET = r"[ \t~]*\^[ \t~]*"
_NUMBERED_EXCERPT = r" *(?:\d+ )?\|"
_WIDEST_EXCERPT = 200


def readable(log: str, origins: Sequence[Origin]) -> str:
    """The log without chatter, each message with the user's file, line and source text."""
    return "\n".join(text for _, text in messages(log, origins)) or log


def warnings_in(logs: Iterable[str], origins: Sequence[Origin]) -> list[str]:
    """The warnings that point into the user's source."""
    return [
        text
        for log in logs
        if "warning" in log
        for severity, text in messages(log, origins)
        if severity == "warning"
    ]


def warn_about(logs: Iterable[str], origins: Sequence[Origin]) -> None:
    """Make a `BuildWarning` of each different one of `warnings_in`."""
    for text in dict.fromkeys(warnings_in(logs, origins)):
        warn(BuildWarning(text))


def warn(warning: Warning) -> None:
    """Warn from the first caller outside the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "pyocl":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def messages(log: str, origins: Sequence[Origin]) -> Iterator[tuple[str, str]]:
    """Each message's severity and text. One that is not about the user's source has no severity."""
    names = {origin.file.shown_name for origin in origins}
    starts = [origin.start for origin in origins]
    lines_of = functools.cache(lambda text: text.split("\n"))
    lines, is_rewritten = log.split("\n"), False
    for previous, text, following in zip(["", *lines[:-1]], lines, [*lines[1:], ""], strict=True):
        found = re.fullmatch(_LOCATED, text)
        if not found:
            is_fix_it = re.fullmatch(_CARET, previous) and text[:1].isspace()
            is_marked = re.fullmatch(_CARET, text) or re.fullmatch(_CARET, following)
            is_excerpt = is_marked or is_fix_it or re.match(_NUMBERED_EXCERPT, text)
            if text.strip() and not (is_rewritten and is_excerpt) and not quirks.is_chatter(text):
                yield "", text
            continue
        name, line, column = found["name"], int(found["line"]), int(found["column"])
        if name in quirks.NAMES_OF_THE_WHOLE_TEXT and origins:
            start, file, first = origins[max(0, bisect.bisect_right(starts, line) - 1)]
            name, line = file.shown_name, first + max(0, line - start) + file.shift
            files = [file]
        else:
            files = _files_with(name, line, origins)
        is_rewritten = name in names
        if not is_rewritten:
            if not quirks.is_chatter(text):
                yield "", text
            continue
        severity = found["before"] or found["after"] or "note"
        heading = f"{name}:{line}:{column}: {severity}: {found['message']}"
        texts = {each for file in files for each in _line(lines_of(file.text), line - file.shift)}
        yield severity, heading + (_excerpt(texts.pop(), line, column) if len(texts) == 1 else "")


def _files_with(name: str, line: int, origins: Sequence[Origin]) -> list[File]:
    """The files with a line that the compiler calls so. ``#line`` can give several one number."""
    ends = [*(origin.start - 1 for origin in origins[1:]), math.inf]
    return [
        file
        for (start, file, first), end in zip(origins, ends, strict=False)
        if file.shown_name == name and 0 <= line - file.shift - first < end - start
    ]


def _line(lines: list[str], number: int) -> list[str]:
    return lines[number - 1 : number]


def _excerpt(text: str, line: int, column: int) -> str:
    # Compilers count columns in bytes.
    before = text.encode(errors="replace")[: max(0, column - 1)].decode(errors="ignore")
    start = max(0, len(before) - _WIDEST_EXCERPT // 2) if len(text) > _WIDEST_EXCERPT else 0
    indent = re.sub(r"[^\t]", " ", before[start:])
    is_misread = "\N{REPLACEMENT CHARACTER}" in re.split("/[/*]", text)[0]
    advice = " this line is not UTF-8; save the file as UTF-8" if is_misread else ""
    return f"\n{line:5} | {text[start : start + _WIDEST_EXCERPT]}\n      | {indent}^{advice}"
