"""Putting included files in place, so that the driver gets one text and opens no file.

Conditions stay the compiler's business: an include is replaced wherever it stands, and one that
cannot be is replaced by ``#error``, which an inactive branch skips. Where only the compiler knows
whether or what to include, or how lines are numbered, the text gets a *question*: an error whose
message holds the answer. The build is then repeated with that answer.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyocl._core.compiler import lexer
from pyocl._core.compiler.lexer import Directive, c_string
from pyocl._core.compiler.source_files import MAX_CHARACTERS, File, fingerprint, read, too_large
from pyocl.errors import InvalidValue

MAX_DEPTH = 100
MAX_INCLUDES = 20_000
MAX_DIRECTIVES = 500_000
MAX_RECURSION = 8
"""How often a file may be open at once before that counts as a cycle."""
REPEAT_BUDGET = 1 << 18
"""Guarded headers are repeated up to this many characters, and after that only on demand."""

LIBRARY_FOLDER = str(Path(__file__).parents[2] / "include")
"""Searched last, for ``<pyocl/...>``."""

QUESTION = "pyocl-include"
_HEADER_NAME = r'"[^"\n]+"|<[^<>\n]+>'
_HAS_INCLUDE = rf"\b__has_include(_next)?\s*\(\s*({_HEADER_NAME})\s*\)"
_OPERATORS = frozenset({"__has_include", "__has_include_next"})
_DEFINED = r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))"
_LINE_NUMBER = r'(?:line )?(\d{1,9})\b\s*(?:"((?:\\.|[^"\\])*)".*)?'
_STRINGIZE = "#define PYOCL_QUOTE(x) #x\n#define PYOCL_TEXT(x) PYOCL_QUOTE(x)\n"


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
    has_includes: bool


class Expansion:
    """The text of ``roots``, one after the other, with their includes in place.

    ``answers`` maps the site of a question to the directive there with its macros expanded.
    A question that asks only whether its branch is active has an answer only if it is.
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
        self.has_questions = False
        self.files: dict[str, bytes | None] = {}
        """The `fingerprint` of each path at which a file was looked for."""
        self._parts: list[str] = []
        self._operators = lexer.MacrosLeadingTo(_OPERATORS)
        """Among the macros of the first ``_parts_read`` parts."""
        self._parts_read = 0
        self._has_operator_in_macro = False
        self._lines = self._size = self._includes = self._directives = self._repeated = 0
        self._found: dict[tuple[str, int | None, str, bool], File | None] = {}
        self._scans: dict[str, _Scan] = {}
        self._open: list[tuple[str, File, bool]] = []
        """Each open file's identity, and whether its current include is under a condition."""
        for index, root in enumerate(roots):
            self._expand(root, str(index))
        self.text = "".join(self._parts)
        del self._parts, self._found, self._scans, self._operators

    def answered(self, log: str) -> Expansion | None:
        """The expansion that a failed build's first question leads to, if there was one."""
        asked = re.findall(rf"{QUESTION} ([\d.]+)=(.*)", log)
        if not asked or asked[0][0] in self._answers:
            return None
        site = asked[0][0]
        names = {name.strip() for each, name in asked if each == site}
        if len(names) > 1:
            raise InvalidValue(
                f"one directive means {' and '.join(sorted(names))} on different devices; choose "
                "between them with #if"
            )
        answers = {**self._answers, site: names.pop()}
        return Expansion(self._roots, self._folders, self._headers, answers)

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._lines += text.count("\n")
        self._size += len(text)
        if self._size > MAX_CHARACTERS:
            raise too_large(f"{self._roots[-1].name}, with what it includes,")

    def _go_to(self, file: File, line: int) -> None:
        self._write(f"#line {line + file.shift} {c_string(file.shown_name)}\n")
        self.origins.append(Origin(self._lines + 1, file, line))

    def _expand(self, file: File, site: str) -> None:
        text = _padded(file)
        if not self._open and not re.search(r"include|once|#\s*(?:line|\d)", text):
            self._go_to(file, 1)
            self._write(text)
            return
        identity = file.identity
        scan = self._scan(identity, file)
        self._directives += len(scan.directives)
        if scan.is_once:
            self._write(f"#ifndef {scan.guard}\n")
        self._go_to(file, 1)
        done, is_rewritten, end_of_code = 0, False, len(text.rstrip())
        before_branch: list[File] = []
        for directive in scan.directives:
            word, rest = directive.word, directive.rest
            if word in ("import", "embed"):
                self.is_complete = False
            elif word == "define":
                self._has_operator_in_macro |= "__has_include" in rest
            elif word in ("if", "ifdef", "ifndef"):
                before_branch.append(file)
            is_condition = word in ("if", "elif") and (
                self._has_operator_in_macro or "__has_include" in rest
            )
            ends_branch = word in ("elif", "else", "endif")
            is_include = word in ("include", "include_next")
            is_once = (word, rest) == ("pragma", "once")
            is_line = word == "line" or word.isdecimal()
            if not (is_include or is_condition or is_once or ends_branch or is_line):
                continue
            self._write(text[done : directive.start])
            done, here = directive.end, f"{site}.{directive.line}"
            # Our own #line directives must follow the user's, if those were in an active branch.
            needs_numbers = scan.has_includes or scan.is_once or self._has_operator_in_macro
            if ends_branch and before_branch:
                if file != before_branch[-1] and needs_numbers and done < end_of_code:
                    is_rewritten = True
                    if self._is_active(f"{here}.0"):
                        before_branch[-1] = file
                file = before_branch.pop() if word == "endif" else before_branch[-1]
            if is_include:
                self._open.append((identity, file, bool(directive.depth or scan.is_once)))
                self._include(file, directive, here)
                self._open.pop()
            elif is_condition:
                self._condition(file, directive, here)
            elif is_once:
                self._write(f"\n#define {scan.guard}\n")
            elif is_line and (renumbered := self._renumbered(file, directive, here)):
                self._write(text[directive.start : directive.end])
                file = renumbered
                self.origins.append(Origin(self._lines + 1, file, directive.next_line))
                continue
            elif word == "line" and needs_numbers and here not in self._answers:
                self._ask(here, f"PYOCL_TEXT({rest})")
            else:
                self._write(text[directive.start : directive.end])
                # An inactive branch hides the #line directives in it, so one follows its end.
                if not (ends_branch and is_rewritten):
                    continue
            is_rewritten = True
            self._go_to(file, directive.next_line)
        self._write(text[done:])
        if scan.ends_in_comment:
            self._write("*/\n")
            self._refuse(file, file.text.rstrip().count("\n") + 1, "a /* comment is never closed")
        if scan.is_once:
            self._write("#endif\n")

    def _renumbered(self, file: File, directive: Directive, site: str) -> File | None:
        """The file after a ``#line`` of the user's; None if macros hide what that says."""
        operands = self._answers.get(site, f"{directive.word} {directive.rest}")
        operands = re.sub(r"^line __LINE__", str(directive.line + file.shift), operands)
        if not (found := re.fullmatch(_LINE_NUMBER, operands)):
            return None
        alias = re.sub(r"\\(.)", r"\1", found[2] or "") or file.alias
        return file._replace(alias=alias, shift=int(found[1]) - directive.next_line)

    def _is_active(self, site: str) -> bool:
        """Whether the compiler is known to take the current branch. If not, ask it."""
        if site not in self._answers:
            self._ask(site, '"active"')
        return site in self._answers

    def _condition(self, file: File, directive: Directive, site: str) -> None:
        """Write an ``#if`` or ``#elif`` with a number for each ``__has_include`` in it."""

        def is_found(found: re.Match[str]) -> str:
            return "1" if self._find(file, found[2], bool(found[1])) else "0"

        condition = re.sub(_HAS_INCLUDE, is_found, self._answers.get(site, directive.rest))
        # The operand of `defined` must not be expanded with the rest.
        hidden = re.sub(_DEFINED, r"PYOCL_DEFINED_\1\2", condition)
        if site not in self._answers and self._reaches_operator(hidden):
            self._write(f"#{directive.word} 1\n#undef __has_include\n#undef __has_include_next\n")
            self._ask(site, f"PYOCL_TEXT(({hidden}))")
            return self._refuse(file, directive.line, "give __has_include the file's name")
        self.is_complete &= not _OPERATORS & lexer.words(hidden)
        condition = re.sub(r"\bPYOCL_DEFINED_", "defined ", condition)
        return self._write(f"#{directive.word} {condition}\n")

    def _reaches_operator(self, condition: str) -> bool:
        if self._has_operator_in_macro:
            for name, body in lexer.macros("".join(self._parts[self._parts_read :])):
                self._operators.add(name, lexer.words(re.sub(_DEFINED, "", body)))
            self._parts_read = len(self._parts)
        return bool(lexer.words(condition) & self._operators.names)

    def _ask(self, site: str, answer: str) -> None:
        self.has_questions = True
        self._write(f'{_STRINGIZE}#pragma GCC error "{QUESTION} {site}=" {answer}\n')

    def _include(self, parent: File, directive: Directive, site: str) -> None:
        self._includes += 1
        if self._includes > MAX_INCLUDES or self._directives > MAX_DIRECTIVES:
            raise InvalidValue(
                f"{self._roots[-1].name} leads to more than {MAX_INCLUDES} includes or "
                f"{MAX_DIRECTIVES} directives; give its headers include guards"
            )
        spelt = re.match(_HEADER_NAME, self._answers.get(site, directive.rest))
        if spelt is None and (site in self._answers or not re.match(r"\w", directive.rest)):
            return self._refuse(parent, directive.line, 'expected "FILE" or <FILE>')
        if spelt is None:
            self._ask(site, f"PYOCL_TEXT({directive.rest})")
            return self._refuse(parent, directive.line, "write the file's name, not a macro")
        is_next = directive.word == "include_next"
        file = self._find(parent, spelt[0], is_next)
        if file is None:
            folders = (folder for folder, _ in self._search_path(parent, spelt[0], is_next))
            places = ", ".join(folders) or "any later folder"
            problem = f"'{spelt[0][1:-1]}' not found in {places}; add its folder to include_dirs"
            return self._refuse(parent, directive.line, problem)
        if file.read_error:
            problem = f"cannot read {file.path}: {file.read_error}; make it readable, or remove it"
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
            self._write(f"#ifndef {guard}\n" if guard else "#if 1\n")
            self._ask(site, c_string(spelt[0]))
            return self._write("#error\n#endif\n")
        if len(self._open) > MAX_DEPTH:
            raise InvalidValue(
                f"{parent.name}:{directive.line}: includes are nested more than {MAX_DEPTH} deep; "
                "include the inner files from further out"
            )
        return self._expand(file, site)

    def _refuse(self, file: File, line: int, problem: str) -> None:
        self._go_to(file, line)
        self._write(f"#error {c_string(problem)}\n")

    def _search_path(self, parent: File, spelt: str, is_next: bool) -> list[tuple[str, int | None]]:
        """Each folder, with the `File.next_folder` that Clang gives a file from there."""
        path: list[tuple[str, int | None]] = [(each, n) for n, each in enumerate(self._folders, 1)]
        if is_next and parent.next_folder is not None:
            searched = {*map(os.path.realpath, self._folders[: parent.next_folder])}
            path = [entry for entry in path if os.path.realpath(entry[0]) not in searched]
        else:
            beside = os.path.dirname(parent.path or "") or os.curdir  # noqa: PTH120
            path.insert(0 if spelt[0] == '"' else len(path), (beside, parent.next_folder))
        return [*path, (LIBRARY_FOLDER, None)] if spelt.startswith("pyocl/", 1) else path

    def _find(self, parent: File, spelt: str, is_next: bool) -> File | None:
        is_next = is_next and parent.next_folder is not None
        key = parent.name, parent.next_folder, spelt, is_next
        if key not in self._found:
            self._found[key] = self._look_for(parent, spelt, is_next)
        return self._found[key]

    def _look_for(self, parent: File, spelt: str, is_next: bool) -> File | None:
        name = spelt[1:-1]
        beside = posixpath.dirname(parent.name) if parent.path is None else ""
        for known in (posixpath.normpath(posixpath.join(beside, name)), name):
            if known in self._headers and not is_next:
                return self._headers[known]._replace(next_folder=0)
        for folder, next_folder in self._search_path(parent, spelt, is_next):
            path = name if folder == os.curdir else os.path.join(folder, name)  # noqa: PTH118
            # Taken first, so that an edit during the build leaves it out of date.
            if self.files.setdefault(path, fingerprint(path)) is not None:
                try:
                    return read(path)._replace(next_folder=next_folder)
                except OSError as error:
                    return File(path, "", path, read_error=error.strerror or str(error))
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
    if "_Pragma" in text:
        directives = sorted([*directives, *lexer.pragmas(text, "once")], key=lambda d: d.start)
    is_once = any((each.word, each.rest) == ("pragma", "once") for each in directives)
    guard = once_macro if is_once else _include_guard(text, directives)
    has_includes = any(
        "include" in each.word or "__has_include" in each.rest for each in directives
    )
    return _Scan(directives, guard, is_once, ends_in_comment, has_includes)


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
