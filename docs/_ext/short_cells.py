"""Keep a short table cell, such as a figure with its unit, on one line."""

from __future__ import annotations

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

LONGEST = 16


def mark_short_cells(app: Sphinx, tree: nodes.document) -> None:
    for cell in tree.findall(nodes.entry):
        if len(cell.astext()) <= LONGEST:
            cell["classes"].append("short")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("doctree-read", mark_short_cells)
    return {"parallel_read_safe": True}
