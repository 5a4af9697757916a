"""The one scanner of C text: what is a comment, a string, a directive or a token.

It expands no macro and evaluates no condition. A scan is one pass of a regular expression.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

# Compilers allow spaces between a backslash and the end of its line.
_SPLICE = r"\\[ \t]*\r?\n"
_OPENING = rf"/(?:{_SPLICE})*\*"
# An unclosed comment runs to the end of the text, and an unclosed string to the end of its line.
_COMMENT = rf"{_OPENING}.*?(?:\*(?:{_SPLICE})*/|\Z)|//(?:{_SPLICE}|[^\n])*"
_STRING = rf""""(?:{_SPLICE}|\\.|[^"\\\n])*"?|'(?:{_SPLICE}|\\.|[^'\\\n])*'?"""
_REST_OF_LINE = rf"""(?:[^\n/"'\\]+|{_COMMENT}|{_STRING}|{_SPLICE}|[^\n])*"""
_TOKEN = rf"{_COMMENT}|{_STRING}|\.?\d(?:[eEpP][+-]|[\w.])*|\w+|\s+|."
DIRECTIVE = rf"#{_REST_OF_LINE}"
"""For `substitute`: a directive, without the end of its line."""
ATTRIBUTE = r"\b__attribute(?:__)?\s*\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), *b'"\\?')}


class Directive(NamedTuple):
    word: str
    rest: str
    """Without comments, and with continued lines joined."""
    start: int
    end: int
    line: int
    next_line: int
    depth: int
    """How many conditions are open around it."""


def tokens(text: str) -> list[str]:
    """Comments and white space are tokens too, so joining them gives the text."""
    return re.findall(_TOKEN, text, re.S)


def words(text: str) -> set[str]:
    """The identifiers and numbers outside comments and strings."""
    return set(re.findall(r"\w+", re.sub(f"{_COMMENT}|{_STRING}", " ", text, flags=re.S)))


def substitute(pattern: str, replace: Callable[[re.Match[str]], str], text: str) -> str:
    """`re.sub` outside comments and strings. The groups of ``pattern`` must have names."""
    either = f"({_COMMENT}|{_STRING})|{pattern}"
    return re.sub(either, lambda found: found[1] or replace(found), text, flags=re.S)


def without_comments(text: str) -> str:
    return re.sub(f"{_COMMENT}|({_STRING})", lambda found: found[1] or " ", text, flags=re.S)


def only_code(text: str) -> str:
    """The text with a space for each character of its comments, strings and directives."""
    return re.sub(
        f"{_COMMENT}|{_STRING}|{DIRECTIVE}", lambda found: " " * len(found[0]), text, flags=re.S
    )


def ends_in_comment(text: str) -> bool:
    """Whether a ``/*`` is never closed."""
    found = re.findall(f"{_COMMENT}|{_STRING}", f"{text}\n", re.S) if "/*" in text else []
    return bool(found and re.match(_OPENING, found[-1]) and found[-1].endswith("\n"))


def directives(text: str) -> Iterator[Directive]:
    depth, line, counted = 0, 1, 0
    match_directive = re.compile(r"(?:#|%:)\s*(\w*)\s*(.*)", re.S).match
    for match in re.finditer(rf"{_REST_OF_LINE}\n?", text, re.S):
        raw = match[0]
        if "#" not in raw and "%:" not in raw:
            continue
        code = without_comments(raw) if "/" in raw else raw
        code = (re.sub(_SPLICE, "", code) if "\\" in code else code).strip()
        if found := match_directive(code):
            word, (start, end) = found[1], match.span()
            line, counted = line + text.count("\n", counted, start), start
            depth = max(0, depth - (word == "endif"))
            yield Directive(word, found[2], start, end, line, line + raw.count("\n"), depth)
            depth += word in ("if", "ifdef", "ifndef")


def pragmas(text: str, pragma: str) -> Iterator[Directive]:
    """Each ``_Pragma("pragma")`` outside a directive, as the directive that it stands for."""
    pattern = rf'{_COMMENT}|{_STRING}|{DIRECTIVE}|(\b_Pragma\s*\(\s*"\s*{pragma}\s*"\s*\))'
    line, counted = 1, 0
    for found in re.finditer(pattern, text, re.S):
        if found[1]:
            start, end = found.span()
            line, counted = line + text.count("\n", counted, start), start
            yield Directive("pragma", pragma, start, end, line, line + found[1].count("\n"), 0)


def macros(text: str) -> list[tuple[str, str]]:
    """The name of each ``#define``, and what follows that."""
    defined = (each.rest for each in directives(text) if each.word == "define")
    found = (re.match(r"(\w+)\s*(.*)", rest, re.S) for rest in defined)
    return [(each[1], each[2]) for each in found if each]


def reach(found: set[str], starts: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
    """Add ``starts`` to ``found``, with all that they lead to, as through macros. Return it."""
    new = set(starts) - found
    while new:
        found |= new
        new = {word for name in new for word in links.get(name, ())} - found
    return found


class MacrosLeadingTo:
    """Some words, and the macros whose expansion may hold one of them."""

    def __init__(self, words: Iterable[str]) -> None:
        self.names = set(words)
        self._users: dict[str, set[str]] = {}
        """The macros that have each word in their body."""

    def add(self, macro: str, body: set[str]) -> None:
        for word in body:
            self._users.setdefault(word, set()).add(macro)
        if body & self.names:
            reach(self.names, [macro], self._users)


def c_string(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
