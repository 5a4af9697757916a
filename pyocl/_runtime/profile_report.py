"""A profile's data, and the tables and the Chrome trace that show it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pyocl._imports import load
from pyocl._public_names import set_module
from pyocl._tables import Table, byte_size

MAX_ROWS = 30
_WITH_A_RATE = ("read", "write", "copy", "fill")
Report = tuple[list[Table], list[str]]
"""Tables, and sentences that hold none of the user's text."""


class ProfileRecord(NamedTuple):
    """One command or build."""

    name: str
    kind: str
    """kernel, read, write, copy, fill, map, unmap, migrate, build, cached build or failed build."""
    queue: int | None
    """The queues of a profile are numbered from 1. A build has none."""
    start: float
    """Seconds since the block began."""
    seconds: float | None
    """None if the command has no time; ``start`` is then when it was enqueued."""
    nbytes: int


class ProfileTotal(NamedTuple):
    """All commands or builds of one name and kind."""

    name: str
    kind: str
    calls: int
    seconds: float
    nbytes: int
    untimed: int
    """How many of the calls have no time, and so are not in ``seconds``."""


def summed(name: str, kind: str, totals: Iterable[ProfileTotal]) -> ProfileTotal:
    sums = map(sum, zip(*(total[2:] for total in totals), strict=True))
    return ProfileTotal._make((name, kind, *sums))


def in_order(totals: Iterable[ProfileTotal]) -> list[ProfileTotal]:
    return sorted(totals, key=lambda t: (_is_build(t), t.kind != "kernel", -t.seconds, t.name))


def report(totals: Sequence[ProfileTotal], elapsed: float, records: int) -> Report:
    kernels = [total for total in totals if total.kind == "kernel"]
    builds = [total for total in totals if _is_build(total)]
    transfers = [total for total in totals if total.kind != "kernel" and not _is_build(total)]
    busy = sum(total.seconds for total in kernels + transfers)
    tables = []
    if kernels or transfers:
        header = ["command", "calls", "device time", "share", "mean", "bytes", "rate"]
        rows = [_command_row(total, busy) for total in _shortened(kernels) + transfers]
        width = len(header) if transfers else header.index("bytes")
        rows = [row[:width] for row in rows]
        tables.append(Table(rows, header=header[:width], numeric=range(1, width)))
    if builds:
        rows = [
            [name, _SOURCES.get(kind, kind), calls, _time(seconds)]
            for name, kind, calls, seconds, _, _ in _shortened(builds)
        ]
        tables.append(Table(rows, header=["build", "how", "calls", "host time"], numeric=(2, 3)))
    if not totals:
        return [], [f"No kernel, transfer or build in {_time(elapsed)}."]
    building = sum(total.seconds for total in builds)
    notes = [f"In {_time(elapsed)}: {_time(busy)} on devices, {_time(building)} building."]
    if untimed := sum(total.untimed for total in totals):
        notes.append(
            f"No time for {untimed} of the commands: they failed, had not ended, were enqueued "
            "while a user event was unset, or the driver has no clock."
        )
    if records < (calls := sum(total.calls for total in totals)):
        notes.append(f"Records and the trace hold the first {records} of {calls}; totals hold all.")
    return tables, notes


_SOURCES = {"build": "compiled", "cached build": "cached", "failed build": "failed"}


def _is_build(total: ProfileTotal) -> bool:
    return total.kind in _SOURCES


def _shortened(totals: list[ProfileTotal]) -> list[ProfileTotal]:
    rest = totals[MAX_ROWS - 1 :]
    if len(rest) < 2:
        return totals
    return [*totals[: MAX_ROWS - 1], summed(f"({len(rest)} others)", "", rest)]


def _command_row(total: ProfileTotal, busy: float) -> list[object]:
    name, kind, calls, seconds, nbytes, untimed = total
    size = byte_size(nbytes) if nbytes else None
    if untimed == calls:
        return [name, calls, None, None, None, size, None]
    has_rate = kind in _WITH_A_RATE and nbytes and seconds and not untimed
    return [
        name,
        calls,
        _time(seconds),
        f"{seconds / (busy or 1):.1%}",
        _time(seconds / (calls - untimed)),
        size,
        _rate(nbytes / seconds) if has_rate else None,
    ]


def _rate(per_second: float) -> str:
    """In the largest unit that leaves two significant digits."""
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if per_second >= size / 10:
            return f"{per_second / size:.2f} {unit}/s"
    return f"{per_second:.2f} B/s"


def _time(seconds: float) -> str:
    """In ASCII, which every terminal can print."""
    if seconds >= 1 or not seconds:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def chrome_trace(
    records: Sequence[ProfileRecord], devices: Sequence[str], process: str, number: int
) -> bytes:
    """``devices`` names the device of each queue, and the rest the process."""
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", "pid": number, "args": {"name": process}}
    ]
    # A viewer takes slices that overlap on one track for nested ones, so those get further tracks.
    tracks: dict[tuple[int | None, int], int] = {}
    lanes: dict[int | None, list[int]] = {}
    for name, kind, queue, start, seconds, nbytes in records:
        begin, end = round(start * 1e9), round((start + (seconds or 0)) * 1e9)
        lane = 0
        if seconds is not None:
            begin, lane = _place(lanes.setdefault(queue, [begin]), begin, end)
        if (queue, lane) not in tracks:
            track = tracks[queue, lane] = len(tracks) + 1
            title = "host: builds" if queue is None else f"queue {queue}: {devices[queue - 1]}"
            about = {"name": f"{title} (overlap {lane})" if lane else title}
            events.append(
                {"ph": "M", "name": "thread_name", "pid": number, "tid": track, "args": about}
            )
        event: dict[str, Any] = {
            "name": name,
            "cat": kind,
            "pid": number,
            "tid": tracks[queue, lane],
        }
        if seconds is None:
            event.update(ph="i", s="t", ts=begin / 1e3)
        else:
            event.update(ph="X", ts=begin / 1e3, dur=max(end - begin, 0) / 1e3)
        if nbytes:
            event["args"] = {"bytes": nbytes}
        events.append(event)
    trace = {"traceEvents": events, "displayTimeUnit": "ns"}
    text: str = load("json").dumps(trace, separators=(",", ":"))
    return text.encode()


def _place(lanes: list[int], begin: int, end: int) -> tuple[int, int]:
    """Take the first lane that is free, and return the slice's start and that lane."""
    # A nanosecond apart, or a viewer's rounding could make neighbours overlap.
    lane = next((at for at, busy in enumerate(lanes) if busy <= begin + 1), len(lanes))
    if lane < len(lanes):
        begin = max(begin, lanes[lane] + 1)
    lanes[lane : lane + 1] = [max(begin, end)]
    return begin, lane


set_module("pyocl.types", ProfileRecord, ProfileTotal)
