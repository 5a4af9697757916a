"""A profile's records in Chrome's trace event format."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from pyocl._runtime.profile_report import ProfileRecord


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
    return json.dumps(trace, separators=(",", ":")).encode()


def _place(lanes: list[int], begin: int, end: int) -> tuple[int, int]:
    """Take the first lane that is free, and return the slice's start and that lane."""
    # A nanosecond apart, or a viewer's rounding could make neighbours overlap.
    lane = next((at for at, busy in enumerate(lanes) if busy <= begin + 1), len(lanes))
    if lane < len(lanes):
        begin = max(begin, lanes[lane] + 1)
    lanes[lane : lane + 1] = [max(begin, end)]
    return begin, lane
