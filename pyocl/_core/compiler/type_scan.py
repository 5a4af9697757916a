"""The types that a source declares at file scope, and the words that its kernels' parameters use.

No macro is expanded and no condition is evaluated, so the result only says what to ask the
compiler. What is not plain C is left out.
"""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pyocl._core.compiler import lexer

_LINKAGE = r"\bextern\s+\{"  # extern "C" {, once strings are blank; what it holds is at file scope
_QUALIFIER = r"\b(?:__)?(?:const|volatile|restrict|global|constant|local|private)\b"
_DECLARATOR = r"([\w\s]*?)\s*(\*[\s*]*)?\b([A-Za-z_]\w*)\s*((?:\[[^\[\]]+\]\s*)*)"
_TAG = r"\b(struct|union|enum)(?:\s+(\w+))?\s*$"
_DEEPEST = 16
"""Braces that are nested deeper are not looked into."""


class Declaration(NamedTuple):
    """A typedef, a tagged type or a member."""

    name: str
    base: str
    """The type that it is declared with; empty if that is defined in place."""
    members: tuple[Declaration, ...] = ()
    """Those of a struct or union that is defined in place, if all of them were understood."""
    axes: int = 0
    is_pointer: bool = False
    conditional_end: int | None = None
    """Where it ends in the text, if it stands inside an ``#if``."""


class _Statement(NamedTuple):
    start: int
    end: int
    body: tuple[int, int] | None
    """What stands between its braces."""


def macros_of(text: str, options: str) -> dict[str, str]:
    """Each macro of the text or the options, with all its definitions joined."""
    macros: dict[str, str] = defaultdict(str)
    for name, value in (*lexer.macros(text), *re.findall(r"-D\s*(\w+)(\S*)", options)):
        macros[name] += f" {value}"
    return dict(macros)


class TypeScan:
    def __init__(self, text: str, options: str) -> None:
        self.macros = macros_of(text, options)
        self._lists = {name for name, value in self.macros.items() if re.search("[;,]", value)}
        """The macros that may stand for several members."""
        self.types: dict[str, list[Declaration]] = defaultdict(list)
        """Several for one name if they are in different branches of an ``#if``."""
        self._conditions: list[tuple[int, int]] = [(0, 0)]
        code = lexer.only_code(text)
        self._defined_at: dict[str, int] = {}
        for each in lexer.directives(text):
            if each.word == "define" and (name := re.match(r"\w+", each.rest)):
                self._defined_at.setdefault(name[0], each.start)
            self._conditions.append((each.end, each.depth + each.word.startswith("if")))
        self._code = re.sub(
            f"{lexer.ATTRIBUTE}|{_LINKAGE}", lambda found: " " * len(found[0]), code
        )
        self._heads: list[set[str]] = []
        for statement in self._statements(0, len(code)):
            head = self._head(statement)
            self._heads.append(set(re.findall(r"\w+", head)))
            if "template" not in self._heads[-1]:
                self._add_types(statement, head, tags_are_names="++" in options)

    def in_parameters(self) -> set[str]:
        """The words that kernels' parameter lists may have once macros are expanded."""
        inside = {name: set(re.findall(r"\w+|##", value)) for name, value in self.macros.items()}
        kernel = lexer.MacrosLeadingTo(["kernel", "__kernel"])
        for name, words in inside.items():
            kernel.add(name, words)
        written = (word for words in self._heads if words & kernel.names for word in words)
        found = lexer.reach(set(), written, inside)
        names = [name.split()[-1] for name in self.types] if "##" in found else []
        ends = tuple(found)  # a pasted name starts with one word and ends with another
        return found | {name for name in names if name.startswith(ends) and name.endswith(ends)}

    def beside_kernels_in_namespaces(self) -> set[str]:
        """The types of namespaces that hold kernels. Argument info omits their namespace."""
        found: set[str] = set()
        bodies = [(0, len(self._code))]
        for _ in range(_DEEPEST):
            statements, bodies = [each for body in bodies for each in self._statements(*body)], []
            for statement in statements:
                if statement.body and re.search(r"\bnamespace\b", self._head(statement)):
                    bodies.append(statement.body)
                    text = self._code[slice(*statement.body)]
                    if re.search(r"\b(?:__)?kernel\b", text):
                        found |= TypeScan(text, "-cl-std=CLC++").types.keys()
                        found.update(re.findall(r"\busing\s+(?:\w*::)*(\w+)\s*[=;]", text))
        return found

    def _statements(self, start: int, end: int) -> Iterator[_Statement]:
        depth, opened, body = 0, start, None
        for mark in re.compile("[;{}]").finditer(self._code, start, end):
            depth = max(0, depth + (mark[0] == "{") - (mark[0] == "}"))
            if mark[0] == "{" and depth == 1:
                opened = mark.end()
            elif mark[0] == "}" and not depth:
                body = (opened, mark.start())
            is_type = body and not depth and re.search(_TAG, self._code[start : body[0] - 1])
            if not depth and (mark[0] == ";" or not is_type):
                yield _Statement(start, mark.end(), body)
                start, opened, body = mark.end(), mark.end(), None

    def _may_be_macro(self, name: str, statement: _Statement) -> bool:
        return name in self.macros and self._defined_at.get(name, 0) < statement.end

    def _head(self, statement: _Statement) -> str:
        return self._code[statement.start : (statement.body or [statement.end])[0] - 1]

    def _add_types(self, statement: _Statement, head: str, tags_are_names: bool) -> None:
        found = []
        if statement.body and (tag := re.search(_TAG, head)) and tag[2]:
            if self._may_be_macro(tag[2], statement):
                return
            whole = self._in_place(statement)
            names = [f"{tag[1]} {tag[2]}", *[tag[2]] * tags_are_names]
            found += [whole._replace(name=name) for name in names]
        if keyword := re.search(r"\btypedef\b", head):
            found += self._declared(statement._replace(start=statement.start + keyword.end()))
        for each in found:
            if each.name:
                self.types[each.name].append(each)

    def _in_place(self, statement: _Statement, depth: int = 0) -> Declaration:
        """The nameless declaration of a statement, with the members between its braces."""
        place = bisect.bisect_left(self._conditions, (statement.end, 0)) - 1
        whole = Declaration("", "")
        if self._conditions[place][1]:
            whole = whole._replace(conditional_end=statement.end)
        if not statement.body:
            return whole
        text = self._code[slice(*statement.body)]
        if depth >= _DEEPEST or self._lists.intersection(re.findall(r"\w+", text)):
            return whole
        parts = [self._declared(each, depth + 1) for each in self._statements(*statement.body)]
        is_understood = all(parts) and text.rstrip().endswith(";")
        members = tuple(each for part in parts for each in part)
        return whole._replace(members=members) if is_understood else whole

    def _declared(self, statement: _Statement, depth: int = 0) -> list[Declaration]:
        """What one statement declares, or nothing if any of it is not understood."""
        whole, start = self._in_place(statement, depth), statement.start
        if statement.body:
            if not re.search(_TAG, self._head(statement)):
                return []
            start = statement.body[1] + 1
        text = re.sub(_QUALIFIER, " ", self._code[start : statement.end - 1])
        if statement.body and not text.strip():  # a nameless struct or union inside another
            end = whole.conditional_end
            return [m._replace(conditional_end=m.conditional_end or end) for m in whole.members]
        found: list[Declaration] = []
        for part in text.split(","):
            match = re.fullmatch(_DECLARATOR, " ".join(part.split()))
            if not match or self._may_be_macro(match[3], statement) or "static" in match[1].split():
                return []
            base = found[0].base if found else match[1]
            if not (base or statement.body):
                return []
            axes, is_pointer = match[4].count("["), bool(match[2])
            found.append(whole._replace(name=match[3], base=base, axes=axes, is_pointer=is_pointer))
        return found
