"""Show a file where a page has ``<!-- source: PATH -->``, a comment that GitHub hides."""

from __future__ import annotations

import re
from typing import Any

from sphinx.application import Sphinx

_COMMENT = re.compile(r"^<!-- source: (\S+) -->$", re.M)


def _listing(comment: re.Match[str]) -> str:
    path = comment[1]
    language = "c" if path.endswith(".cl") else "python"
    return (
        f"<details><summary>The source of {path.rpartition('/')[2]}</summary>\n\n"
        f"```{{literalinclude}} {path}\n:language: {language}\n```\n\n</details>\n"
    )


def include_sources(app: Sphinx, page: str, text: list[str]) -> None:
    text[0] = _COMMENT.sub(_listing, text[0])


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", include_sources)
    return {"parallel_read_safe": True}
