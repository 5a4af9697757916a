"""Putting included files in place, so that the driver gets one text and opens no file.

Conditions stay the compiler's business: an include is replaced wherever it stands, and one that
cannot be is replaced by ``#error``, which an inactive branch skips. Where only the compiler knows
whether or what to include, the ``#error`` is a question, and the build is repeated with its answer.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pyocl._core.compiler import lexer
from pyocl._core.compiler.lexer import Directive, c_string
from pyocl.errors import InvalidValue

MAX_CHARACTERS = 32 << 20
_PART = 1 << 16
MAX_DEPTH = 100
MAX_INCLUDES = 20_000
MAX_RECURSION = 8
"""How often a file may be open at once before that counts as a cycle."""
REPEAT_BUDGET = 1 << 18
"""Guarded headers are repeated up to this many characters, and after that only on demand."""

LIBRARY_FOLDER = str(Path(__file__).parents[2] / "include")
"""Searched last, for ``<pyocl/...>``."""

QUESTION = "pyocl-include"
_OTHER_SPACE = "[\xa0\u2000-\u200a\u202f\u205f\u3000]"
_HEADER_NAME = re.compile(r'"[^"\n]+"|<[^<>\n]+>')
_HAS_INCLUDE = re.compile(rf"\b__has_include\s*\(\s*({_HEADER_NAME.pattern})\s*\)")


class File(NamedTuple):
    name: str
    """What messages call it."""
    text: str
    path: str | None = None
    """None for text from memory."""
    real_path: str | None = None

    @property
    def identity(self) -> str:
        return self.real_path or f"\0{self.name}"


class Origin(NamedTuple):
    """From line ``start`` on, the compiler's text is ``file`` from ``line`` on."""

    start: int
    file: File
    line: int


class _Scan(NamedTuple):
    directives: list[Directive]
    guard: str | None
    """The macro that, once defined, makes the whole file empty."""
    is_once: bool
    ends_in_comment: bool


def read(path: str) -> File:
    with open(path, encoding="utf-8-sig", errors="replace") as stream:  # noqa: PTH123
        # In parts, since a read allocates all that it asks for.
        parts = islice(iter(lambda: stream.read(_PART), ""), MAX_CHARACTERS // _PART + 1)
        return checked(path, "".join(parts), path)


def checked(name: str, text: str, path: str | None = None) -> File:
    if len(text) > MAX_CHARACTERS:
        raise _too_large(name)
    if "\0" in text:
        raise InvalidValue(f"{name} holds NUL bytes; if it is UTF-16, save it as UTF-8")
    # Some drivers call the whole text input.cl, and a log must tell the two apart.
    name = f"./{name}" if name == "input.cl" else name
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return File(name, with_plain_spaces(text), path, path and os.path.realpath(path))


def with_plain_spaces(text: str) -> str:
    """Code from web pages has no-break spaces, which only some compilers take for spaces."""
    if text.isascii() or not re.search(_OTHER_SPACE, text):
        return text
    return lexer.substitute(_OTHER_SPACE, lambda _: " ", text)


class Expansion:
    """The text of ``roots``, one after the other, with their includes in place.

    ``answers`` maps the site of a question to the header that the compiler wants there.
    """

    def __init__(
        self,
        roots: Sequence[File],
        folders: Sequence[str] = (),
        headers: Mapping[str, File] | None = None,
        answers: Mapping[str, str] | None = None,
    ) -> None:
        self._roots, self._folders = roots, folders
        self._headers, self._answers = headers or {}, answers or {}
        self.origins: list[Origin] = []
        self.is_complete = True
        """Whether the compiler is left no file to open."""
        self._parts: list[str] = []
        self._lines = self._size = self._includes = self._repeated = 0
        self._found: dict[tuple[str, str], File | None] = {}
        self._scans: dict[str, _Scan] = {}
        self._open: list[tuple[str, File, bool]] = []
        """Each open file's identity, and whether its current include is under a condition."""
        for index, root in enumerate(roots):
            self._expand(root, str(index))
        self.text = "".join(self._parts)
        del self._parts, self._found, self._scans

    def answered(self, log: str) -> Expansion | None:
        """The expansion that a failed build's first question leads to, if there was one."""
        asked = re.findall(rf"{QUESTION} ([\d.]+)=(.*)", log)
        if not asked or asked[0][0] in self._answers:
            return None
        site = asked[0][0]
        names = {name.strip() for each, name in asked if each == site}
        if len(names) > 1:
            raise InvalidValue(
                f"one #include means {' and '.join(sorted(names))} on different devices; choose "
                "between them with #if"
            )
        answers = {**self._answers, site: names.pop()}
        return Expansion(self._roots, self._folders, self._headers, answers)

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._lines += text.count("\n")
        self._size += len(text)
        if self._size > MAX_CHARACTERS:
            raise _too_large(f"{self._roots[-1].name}, with what it includes,")

    def _go_to(self, file: File, line: int) -> None:
        self._write(f"#line {line} {c_string(file.name)}\n")
        self.origins.append(Origin(self._lines + 1, file, line))

    def _expand(self, file: File, site: str) -> None:
        text = _padded(file)
        if not self._open and "include" not in text and "once" not in text:
            self._go_to(file, 1)
            self._write(text)
            return
        identity = file.identity
        scan = self._scan(identity, file)
        if scan.is_once:
            self._write(f"#ifndef {scan.guard}\n")
        self._go_to(file, 1)
        done = 0
        for directive in scan.directives:
            word, rest = directive.word, directive.rest
            if word in ("include_next", "import", "embed"):
                self.is_complete = False
            asks_for_file = word in ("if", "elif") and "__has_include" in rest
            is_once = (word, rest) == ("pragma", "once")
            # An inactive branch hides the #line directives in it, so one follows its end.
            ends_branch = word in ("elif", "else", "endif") and done
            if not (word == "include" or asks_for_file or is_once or ends_branch):
                continue
            self._write(text[done : directive.start])
            if word == "include":
                self._open.append((identity, file, bool(directive.depth or scan.is_once)))
                self._include(file, directive, f"{site}.{directive.line}")
                self._open.pop()
            elif asks_for_file:
                rest = _HAS_INCLUDE.sub(lambda m: "1" if self._find(file, m[1]) else "0", rest)
                self.is_complete &= not re.search(r"__has_include\w*\s*\(", rest)
                self._write(f"#{word} {rest}\n")
            elif is_once:
                self._write(f"#define {scan.guard}\n")
            else:
                self._write(text[directive.start : directive.end])
            self._go_to(file, directive.next_line)
            done = directive.end
        self._write(text[done:])
        if scan.ends_in_comment:
            self._write("*/\n")
            self._refuse(file, file.text.rstrip().count("\n") + 1, "a /* comment is never closed")
        if scan.is_once:
            self._write("#endif\n")

    def _include(self, parent: File, directive: Directive, site: str) -> None:
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise InvalidValue(
                f"{self._roots[-1].name} leads to more than {MAX_INCLUDES} includes; give its "
                "headers include guards"
            )
        spelt = _HEADER_NAME.match(self._answers.get(site, directive.rest))
        if spelt is None and (site in self._answers or not re.match(r"\w", directive.rest)):
            return self._refuse(parent, directive.line, 'expected "FILE" or <FILE>')
        if spelt is None:
            self._write("#define PYOCL_QUOTE(x) #x\n#define PYOCL_TEXT(x) PYOCL_QUOTE(x)\n")
            self._write(f'#pragma GCC error "{QUESTION} {site}=" PYOCL_TEXT({directive.rest})\n')
            return self._refuse(parent, directive.line, "write the file's name, not a macro")
        file = self._find(parent, spelt[0])
        if file is None:
            places = ", ".join(self._search_path(parent, spelt[0]))
            problem = f"'{spelt[0][1:-1]}' not found in {places}; add its folder to include_dirs"
            return self._refuse(parent, directive.line, problem)
        identity = file.identity
        is_repeat = identity in self._scans
        guard = self._scan(identity, file).guard
        visits = [index for index, entry in enumerate(self._open) if entry[0] == identity]
        if visits:
            cycle = self._open[visits[-1] :]
            if len(visits) >= MAX_RECURSION or not any(entry[2] for entry in cycle):
                names = " -> ".join([*(entry[1].name for entry in cycle), file.name])
                return self._refuse(parent, directive.line, f"include cycle: {names}; add guards")
        if guard and is_repeat:
            self._repeated += len(file.text) + 256
        if site not in self._answers and (
            visits or (guard and is_repeat and self._repeated > REPEAT_BUDGET)
        ):
            question = f'#pragma GCC error "{QUESTION} {site}=" {c_string(spelt[0])}\n#error\n'
            return self._write(f"#ifndef {guard}\n{question}#endif\n" if guard else question)
        if len(self._open) > MAX_DEPTH:
            raise InvalidValue(
                f"{parent.name}:{directive.line}: includes are nested more than {MAX_DEPTH} deep; "
                "include the inner files from further out"
            )
        return self._expand(file, site)

    def _refuse(self, file: File, line: int, problem: str) -> None:
        self._go_to(file, line)
        self._write(f"#error {c_string(problem)}\n")

    def _search_path(self, parent: File, spelt: str) -> list[str]:
        beside = os.path.dirname(parent.path or "") or os.curdir  # noqa: PTH120
        folders = [beside, *self._folders] if spelt[0] == '"' else [*self._folders, beside]
        return [*folders, LIBRARY_FOLDER] if spelt.startswith("pyocl/", 1) else folders

    def _find(self, parent: File, spelt: str) -> File | None:
        if (parent.name, spelt) not in self._found:
            self._found[parent.name, spelt] = self._look_for(parent, spelt)
        return self._found[parent.name, spelt]

    def _look_for(self, parent: File, spelt: str) -> File | None:
        name = spelt[1:-1]
        beside = posixpath.dirname(parent.name) if parent.path is None else ""
        for known in (posixpath.normpath(posixpath.join(beside, name)), name):
            if known in self._headers:
                return self._headers[known]
        for folder in self._search_path(parent, spelt):
            path = name if folder == os.curdir else os.path.join(folder, name)  # noqa: PTH118
            if os.path.isfile(path):  # noqa: PTH113
                return read(path)
        return None

    def _scan(self, identity: str, file: File) -> _Scan:
        if identity not in self._scans:
            self._scans[identity] = _scan(_padded(file), f"PYOCL_ONCE_{len(self._scans)}")
        return self._scans[identity]


def _padded(file: File) -> str:
    """The empty line ends a last line that has a backslash."""
    return file.text.removesuffix("\n") + "\n\n"


def _scan(text: str, once_macro: str) -> _Scan:
    ends_in_comment = lexer.ends_in_comment(text)
    directives = list(lexer.directives(text))
    if ends_in_comment and directives and directives[-1].end == len(text):
        directives.pop()  # the comment starts in it
    is_once = any((each.word, each.rest) == ("pragma", "once") for each in directives)
    guard = once_macro if is_once else _include_guard(text, directives)
    return _Scan(directives, guard, is_once, ends_in_comment)


def _include_guard(text: str, directives: list[Directive]) -> str | None:
    """The macro of an ``#ifndef`` that is around the whole text, and has no ``#else``."""
    outer = [each for each in directives if each.depth == (each.word in ("else", "elif"))]
    if [each.word for each in outer] not in (["ifndef", "endif"], ["if", "endif"]):
        return None
    first, last = outer
    pattern = r"(\w+)" if first.word == "ifndef" else r"!\s*defined[\s(]+(\w+)[\s)]*"
    named = re.fullmatch(pattern, first.rest)
    outside = lexer.without_comments(text[: first.start] + text[last.end :])
    return named[1] if named and not outside.strip() else None


def _too_large(name: str) -> InvalidValue:
    return InvalidValue(
        f"{name} is longer than {MAX_CHARACTERS >> 20} MiB; pass large tables in a buffer"
    )
