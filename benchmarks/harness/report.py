"""The rows that a benchmark reports, and their verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyocl as cl

from ..targets import PEER_OPTIONS, Target, targets_of
from .peers import peer


class Unavailable(Exception):
    """A benchmark cannot run here. The message says why."""


def require(*modules: str, fp64: bool = True) -> None:
    """Skip the rest of the benchmark without these modules, or without double precision."""
    if fp64 and not cl.current_queue().device.has_fp64:
        raise Unavailable("the device has no double precision")
    for name in modules:
        if peer(name) is None:
            raise Unavailable(f"{name} is not installed")


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.2f} us"


@dataclass
class Row:
    """A line of the table: a time beside a peer's, or an amount."""

    benchmark: str
    name: str
    size: str = ""
    seconds: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    speed: float | None = None
    """The peer's time over ours."""
    amount: float | None = None
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    verdict: str = ""
    """met, missed, wrong, skipped or failed; empty for a right result that has no target."""
    reason: str = ""
    nbytes: int | None = None
    copy_share: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class Report:
    """Prints one benchmark's measurements as they arrive, and keeps them as rows."""

    benchmark: str = ""
    full: bool = False
    """Whether to measure other shapes too, and to shorten nothing."""
    files: Sequence[Path] = ()
    """Data files named on the command line."""
    is_cpu: bool = field(default_factory=lambda: cl.current_queue().device.is_cpu)
    copy_bandwidth: float | None = None
    released: Path | None = None
    """A built checkout of release 0.1.0, for the targets that are relative to it."""
    hypre: Path | None = None
    """An environment whose petsc4py has hypre."""
    rows: list[Row] = field(default_factory=list)

    def row(
        self,
        name: str,
        seconds: Mapping[str, float],
        *,
        correct: bool,
        subject: str = "pyocl",
        against: str | None = None,
        size: str = "",
        nbytes: int | None = None,
        at_most: float | None = None,
        **details: Any,
    ) -> None:
        """Record ``subject``'s time beside the peers of its targets, and beside ``against``.

        ``correct`` says whether the timed code gave the right result. ``nbytes`` is the least that
        one call must read and write in the device's memory. ``at_most`` limits the time relative
        to ``against``, for rows too many to list in ``targets.py``.
        """
        times = ", ".join(f"{who} {format_seconds(each)}" for who, each in seconds.items())
        _announce(name, size, times, correct, details)
        targets = self._targets(name)
        if all(each.peer != against for each in targets) and (against in seconds or not targets):
            targets.append(Target(name, against, at_most=at_most))
        for target in targets:
            row = self._add(target, size, {**details, "all_seconds": dict(seconds)})
            row.seconds, row.nbytes = seconds[subject], nbytes
            if nbytes and self.copy_bandwidth:
                row.copy_share = nbytes / row.seconds / self.copy_bandwidth
            if target.peer is not None and target.peer in seconds:
                row.peer_seconds = seconds[target.peer]
                row.speed = row.peer_seconds / row.seconds
                _judge(row, row.speed if target.at_most is None else 1 / row.speed)
            elif target.peer is not None:
                row.verdict = "skipped"
                row.reason = PEER_OPTIONS.get(
                    target.peer, f"{target.peer} is not installed, or cannot use this device"
                )
            if not correct:
                row.verdict = "wrong"

    def amount(
        self, name: str, value: float, unit: str, *, correct: bool, size: str = "", **details: Any
    ) -> None:
        """Record a quantity that has no peer."""
        _announce(name, size, f"{value:,.4g} {unit}", correct, details)
        for target in self._targets(name) or [Target(name)]:
            row = self._add(target, size, details)
            row.amount, row.unit = value, unit
            _judge(row, value)
            if not correct:
                row.verdict = "wrong"

    def skip(self, name: str, reason: str) -> None:
        """Record that something was not measured, and why."""
        self._omit(self._targets(name) or [Target(name)], "skipped", reason)

    def fail(self, name: str, reason: str) -> None:
        """Record that one row could not be measured, while the benchmark goes on."""
        self._omit([Target(name)], "failed", reason)

    def abandon(self, verdict: str, reason: str) -> None:
        """Record that the benchmark ended early, on each target that it did not reach."""
        self._omit(self.unreached() or [Target(self.benchmark)], verdict, reason)

    @property
    def all_correct(self) -> bool:
        return all(row.verdict not in ("wrong", "failed") for row in self.rows)

    def unreached(self) -> list[Target]:
        reached = {row.name for row in self.rows}
        return [each for each in targets_of(self.benchmark, self.is_cpu) if each.row not in reached]

    def _targets(self, name: str) -> list[Target]:
        return [each for each in targets_of(self.benchmark, self.is_cpu) if each.row == name]

    def _omit(self, targets: list[Target], verdict: str, reason: str) -> None:
        for target in targets:
            print(f"{target.row}: {verdict}, {reason}", flush=True)
            row = self._add(target, "", {})
            row.verdict, row.reason = verdict, reason

    def _add(self, target: Target, size: str, details: dict[str, Any]) -> Row:
        row = Row(self.benchmark, target.row, size, peer=target.peer, details=details)
        row.at_least, row.at_most = target.at_least, target.at_most
        self.rows.append(row)
        return row


def _judge(row: Row, figure: float) -> None:
    if row.at_least is not None:
        row.verdict = "met" if figure >= row.at_least else "missed"
    elif row.at_most is not None:
        row.verdict = "met" if figure <= row.at_most else "missed"


def _announce(name: str, size: str, figures: str, correct: bool, details: dict[str, Any]) -> None:
    notes = "".join(f"; {key} {value}" for key, value in details.items())
    title = f"{name} ({size})" if size else name
    print(f"{title}: {figures}{notes}{'' if correct else '; WRONG RESULT'}", flush=True)
