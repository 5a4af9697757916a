"""One table, as aligned text and as HTML."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from unicodedata import combining, east_asian_width

from pyocl._imports import load


class Table:
    """Rows of cells. ``str(table)`` is aligned text and ``table.html()`` is escaped HTML.

    ``numeric`` holds the indices of the columns that are aligned to the right. Every cell is
    shown as ``str(cell)`` on one line, and None as nothing. A row may be shorter than the rest.
    """

    def __init__(
        self,
        rows: Iterable[Sequence[object]],
        *,
        header: Sequence[str] = (),
        numeric: Collection[int] = (),
        title: str = "",
    ) -> None:
        self._header = [one_line(name) for name in header]
        self._rows = [["" if cell is None else one_line(cell) for cell in row] for row in rows]
        self._numeric = numeric
        self._title = one_line(title)
        self._columns = max(map(len, [self._header, *self._rows]))
        for row in [self._header, *self._rows] if header else self._rows:
            row += [""] * (self._columns - len(row))

    def __str__(self) -> str:
        rows = [self._header, *self._rows] if self._header else self._rows
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [self._title] if self._title else []
        for row in rows:
            cells = []
            for index, cell in enumerate(row):
                padding = " " * (widths[index] - _width(cell))
                cells.append(padding + cell if index in self._numeric else cell + padding)
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)

    def html(self) -> str:
        """A ``<table>`` in which no cell can become markup, or a formula in a notebook."""
        parts = ['<table class="tex2jax_ignore mathjax_ignore">']
        if self._title:
            style = "caption-side: top; text-align: left; font-weight: bold; color: inherit"
            parts.append(f'<caption style="{style}">{_escape(self._title)}</caption>')
        if self._header:
            parts.append(f"<thead>{self._html_row('th', self._header)}</thead>")
        parts += ["<tbody>", *(self._html_row("td", row) for row in self._rows), "</tbody>"]
        return "\n".join([*parts, "</table>"])

    def _html_row(self, tag: str, row: Sequence[str]) -> str:
        cells = []
        for index, cell in enumerate(row):
            style = "right; white-space: nowrap" if index in self._numeric else "left"
            cells.append(f'<{tag} style="text-align: {style}">{_escape(cell)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>"


def one_line(value: object) -> str:
    """``str(value)``, with line breaks and terminal controls spelt out as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def byte_size(count: float) -> str:
    """A number of bytes in binary units, such as ``512 B``, ``64 KiB`` or ``79.2 GiB``."""
    units = ["B", "KiB", "MiB", "GiB", "TiB"]
    while round(count, 1) >= 1024 and len(units) > 1:
        count /= 1024
        del units[0]
    return f"{f'{count:.1f}'.removesuffix('.0')} {units[0]}"


def _escape(text: str) -> str:
    escaped: str = load("html").escape(text)
    # JupyterLab looks for formulas between two dollar signs, but not across elements.
    return escaped.replace("$", "<span>$</span>")


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
