"""The table that ends a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .report import Row, format_seconds

HEADINGS = ("Row", "Size", "pyocl", "Peer", "Ratio", "Target", "Verdict", "Of copy")


def table(rows: Sequence[Row]) -> str:
    cells = [HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    lines.insert(1, "  ".join("-" * width for width in widths))
    reasons = [f"{row.verdict}: {row.name}: {row.reason}" for row in rows if row.reason]
    counts = Counter(row.verdict or "without a target" for row in rows)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    return "\n".join([*lines, "", *reasons, summary])


def _cells(row: Row) -> tuple[str, ...]:
    ours = ratio = target = ""
    peer = row.peer or ""
    if row.seconds is not None:
        ours = format_seconds(row.seconds)
    elif row.amount is not None:
        ours = f"{round(row.amount, 2):,g} {row.unit}"
    if row.speed is not None and row.peer_seconds is not None:
        peer += f" {format_seconds(row.peer_seconds)}"
        ratio = f"{row.speed:.2f}x speed" if row.at_most is None else f"{1 / row.speed:.2f}x time"
    if row.at_least is not None:
        target = f">= {row.at_least:g}"
    elif row.at_most is not None:
        target = f"<= {row.at_most:g}"
    verdict = row.verdict if row.verdict in ("met", "skipped") else row.verdict.upper()
    share = "" if row.copy_share is None else f"{row.copy_share:.0%}"
    return row.name, row.size, ours, peer, ratio, target, verdict, share
