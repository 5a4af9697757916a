"""Profiles: what ran on the devices, and for how long."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from pyocl._core.queues import (
    PATIENCE_SECONDS,
    RECORDER,
    Timings,
    Track,
    flush_pending,
    name_at,
    now,
)
from pyocl._runtime import profile_report
from pyocl._runtime.profile_report import ProfileRecord, ProfileTotal
from pyocl.errors import ArgumentError, InvalidOperation

MAX_RECORDS = 200_000


class Profile:
    """The kernels, transfers and builds of a ``with cl.profile()`` block. It prints as a table.

    Inside the block it holds what has ended so far.
    """

    def __init__(self, *, show: bool = True) -> None:
        self._show, self._process = show, os.getpid()
        self._log = _Log()
        self._start: float | None = None
        self._end: float | None = None

    def __enter__(self) -> Profile:
        if self._start is not None:
            raise InvalidOperation("a profile records one block; call cl.profile() again")
        flush_pending(0, True)
        self._start, self._process = now(), os.getpid()
        RECORDER.start(self._log)
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if os.getpid() == self._process:
            stop_profile(self, is_hurried=kind is not None)
            if self._show:
                print(self)

    @property
    def totals(self) -> list[ProfileTotal]:
        """A row for each name and kind: kernels, then transfers, then builds, longest first."""
        with RECORDER.lock:
            RECORDER.collect()
            return profile_report.in_order(self._log.totals.values())

    @property
    def records(self) -> list[ProfileRecord]:
        """Each of the first 200,000 commands and builds, in the order in which they started."""
        with RECORDER.lock:
            RECORDER.collect()
            return self._log.records(self._start or 0.0)

    @property
    def seconds(self) -> float:
        """How long the block took, with the wait for its commands at the end."""
        return 0.0 if self._start is None else (self._end or now()) - self._start

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Save the `records` as a Chrome trace, for https://ui.perfetto.dev or chrome://tracing."""
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"path must be the name of a file, not {path!r}")
        Path(path).write_bytes(trace_of(self))

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Profile cannot be copied or pickled; use its totals or records")

    def __str__(self) -> str:
        tables, notes = self._report()
        return "\n\n".join([*map(str, tables), "\n".join(notes)])

    def __repr__(self) -> str:
        calls = sum(total.calls for total in self.totals)
        return f"<pyocl.Profile of {calls} commands and builds>"

    def _repr_html_(self) -> str:
        tables, notes = self._report()
        return "\n".join([*(table.html() for table in tables), *(f"<p>{n}</p>" for n in notes)])

    def _report(self) -> profile_report.Report:
        with RECORDER.lock:
            return profile_report.report(self.totals, self.seconds, self._log.kept)


def stop_profile(profile: Profile, *, is_hurried: bool) -> None:
    """End the recording, without printing. In a hurry, wait only briefly for pending commands."""
    try:
        if not is_hurried:
            flush_pending(0, True)
    finally:
        try:
            RECORDER.stop(profile._log, PATIENCE_SECONDS if is_hurried else math.inf)
        finally:
            profile._end = now()


def trace_of(profile: Profile, process: str = "pyocl", number: int = 1) -> bytes:
    """The Chrome trace of a profile, under a process's name and number."""
    with RECORDER.lock:
        records = profile.records
        devices = [track.device for track in profile._log.tracks.values()]
    return profile_report.chrome_trace(records, devices, process, number)


def profile(*, show: bool = True) -> Profile:
    """Record the kernels, transfers and builds of all threads and queues in a ``with`` block.

    The end of the block waits for its commands, and with ``show`` prints a table of them.
    """
    return Profile(show=show)


class _Log:
    """What the recorder tells one profile: totals of everything, and the first records."""

    def __init__(self) -> None:
        self.totals: dict[tuple[str, str], ProfileTotal] = {}
        self.tracks: dict[int, Track] = {}
        """The queues of the records, in the order of their first."""
        self.kept = 0
        self._batches: list[Timings] = []
        self._builds: list[ProfileRecord] = []

    def hear(self, timings: Timings, tracks: Callable[[int], Track]) -> None:
        keys = timings["name"] << np.uint64(1) | timings["is_kernel"]
        names, groups = np.unique(keys, return_inverse=True)
        columns = (
            timings["started"] == 0,
            timings["ended"] - timings["started"],
            timings["nbytes"],
        )
        sums = [np.bincount(groups, each).astype(np.int64).tolist() for each in (None, *columns)]
        for key, calls, untimed, nanoseconds, nbytes in zip(names.tolist(), *sums, strict=True):
            self._add(
                ProfileTotal(*_named(key >> 1, key & 1), calls, nanoseconds * 1e-9, nbytes, untimed)
            )
        if self.kept < MAX_RECORDS:
            self._batches.append(kept := timings[: MAX_RECORDS - self.kept].copy())
            self.kept += len(kept)
            for number in dict.fromkeys(kept["track"].tolist()):
                self.tracks.setdefault(number, tracks(number))

    def note_build(self, name: str, kind: str, start: float, end: float) -> None:
        self._add(ProfileTotal(name, kind, 1, end - start, 0, 0))
        if self.kept < MAX_RECORDS:
            self.kept += 1
            self._builds.append(ProfileRecord(name, kind, None, start, end - start, 0))

    def _add(self, total: ProfileTotal) -> None:
        key = total.name, total.kind
        if known := self.totals.get(key):
            total = profile_report.summed(*key, [known, total])
        self.totals[key] = total

    def records(self, origin: float) -> list[ProfileRecord]:
        numbers: dict[int | None, int] = {
            track: number for number, track in enumerate(self.tracks, 1)
        }
        busy_until = {track: origin for track, each in self.tracks.items() if each.is_in_order}
        commands = [command for batch in self._batches for command in _on_the_host_clock(batch)]
        records = []
        for name, kind, track, start, seconds, nbytes in [*self._builds, *commands]:
            if seconds is not None and track in busy_until:
                # Two batches may disagree by microseconds on how the clocks are set.
                start = max(start, busy_until[track])
                busy_until[track] = start + seconds
            records.append(
                ProfileRecord(name, kind, numbers.get(track), start - origin, seconds, nbytes)
            )
        return sorted(records, key=lambda record: record.start)


def _named(address: int, is_kernel: int) -> tuple[str, str]:
    name = name_at(address, is_kernel)
    return name, "kernel" if is_kernel else name.split()[0]


def _on_the_host_clock(timings: Timings) -> list[ProfileRecord]:
    """Records whose ``queue`` is still a track. The clocks do not drift within a short batch."""
    timings = timings[np.argsort(timings["started"], kind="stable")]
    starts = timings["enqueued"].copy()
    for track in np.unique(timings["track"]):
        chosen = (timings["track"] == track) & (timings["started"] != 0)
        if chosen.any():
            own = timings[chosen]
            queued, started = ((own[at] - own["queued"][0]) * 1e-9 for at in ("queued", "started"))
            # A command is queued after the host's reading, so the shortest lag is the truest.
            starts[chosen] = started + (own["enqueued"] - queued).max()
    fields = ["name", "is_kernel", "track", "started", "ended", "nbytes"]
    rows = timings[fields].tolist()
    names = {key: _named(*key) for key in {row[:2] for row in rows}}
    return [
        ProfileRecord(
            *names[name, is_kernel], track, start, (end - begin) * 1e-9 if begin else None, size
        )
        for (name, is_kernel, track, begin, end, size), start in zip(
            rows, starts.tolist(), strict=True
        )
    ]
