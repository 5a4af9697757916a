"""Finding where in a Python file a place in a kernel's source string was written."""

from __future__ import annotations

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# What `str.format`, `%` and `string.Template` fill in.
_PLACEHOLDER = re.compile(r"\{[\w.\[\]!:]*\}|%(?:\(\w+\))?[\d.]*[sdrfge]|\$\{\w+\}|\$\w+")
_HOLE = "\0"


class Place(NamedTuple):
    path: str
    line: int
    text: str
    """That line of the Python file."""


def find(text: str, line: int, column: int, files: Sequence[tuple[str, int]]) -> Place | None:
    """The place in the literal that makes up most of ``text`` around ``line`` and ``column``.

    ``files`` are paths, each with the line that is running there, which decides between equals.
    Whitespace is ignored, so that a string may have been dedented or stripped.
    """
    lines = text.split("\n")
    source = _squeezed(text)
    spot = len(_squeezed("".join(lines[: line - 1]) + lines[line - 1][: max(column - 1, 0)]))
    least = len(_squeezed(lines[line - 1])) // 2
    found = []
    for order, (path, running) in enumerate(files):
        python = _read(path)
        for node, template in _templates(python):
            pieces = [piece for piece in _squeezed(template).split(_HOLE) if piece]
            size = sum(map(len, pieces))
            if size > least and (match := _match(pieces, source, spot)):
                is_literal, characters = match
                is_later = node.lineno > running
                distance = abs(running - (node.end_lineno or 0))
                row = _row_of(python, node, template, characters)
                rank = (not is_literal, -size, order, is_later, distance)
                found.append((rank, Place(path, row, python[row - 1])))
    return min(found)[1] if found else None


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _read(path: str) -> list[str]:
    try:
        with tokenize.open(path) as stream:
            return stream.read().split("\n")
    except (OSError, SyntaxError, UnicodeError):
        return []


def _templates(python: list[str]) -> Iterator[tuple[ast.expr, str]]:
    """Each string in a file, with holes where something may have been filled in."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the script's own run has shown them
            waiting: list[ast.AST] = [ast.parse("\n".join(python))]
    except (SyntaxError, ValueError):
        return
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.JoinedStr):
            parts = (
                part.value if isinstance(part, ast.Constant) else _HOLE for part in node.values
            )
            yield node, "".join(map(str, parts))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node, node.value
            holed = _PLACEHOLDER.sub(_HOLE, node.value)
            if holed != node.value:
                yield node, holed.replace("%%", "%")
                yield node, holed.replace("{{", "{").replace("}}", "}")
        else:
            waiting += ast.iter_child_nodes(node)


def _match(pieces: list[str], source: str, spot: int) -> tuple[bool, int] | None:
    """Whether ``spot`` is in a piece rather than a hole, and how much of the pieces precedes it.

    None unless all the pieces are in ``source``, in order and around ``spot``.
    """
    end = source.rfind(pieces[0], 0, spot + len(pieces[0]))
    if end < 0:
        return None
    is_literal, before = False, 0
    for piece in pieces:
        start = source.find(piece, end)
        if start < 0:
            return None
        end = start + len(piece)
        is_literal |= start <= spot < end
        before += min(max(spot - start, 0), len(piece))
    return (is_literal, before) if spot < end else None


def _row_of(python: list[str], node: ast.expr, template: str, characters: int) -> int:
    """The line with a literal's character, counted without whitespace and holes.

    Escapes, continuations and adjacent literals all shift lines, so this follows the text itself.
    """
    rows = python[node.lineno - 1 : node.end_lineno]
    rows[0] = rows[0].encode()[node.col_offset :].decode()
    written = re.sub(r"\\[ntr]", "  ", "\n".join(rows))
    position = 0
    for token in re.findall(r"\w+|[^\s\0]", template):
        position = max(position, written.find(token, position) + len(token))
        characters -= len(token)
        if characters < 0:
            break
    return node.lineno + written.count("\n", 0, position)
