"""``pyocl profile``: run a script, and show where the devices' time went."""

from __future__ import annotations

import argparse
import atexit
import os
import sys
import threading
from pathlib import Path
from typing import Any

from pyocl._core.queues import RECORDER
from pyocl._runtime import Profile, stop_profile, trace_of
from pyocl.cli._base import describe, exit_status, launch, output
from pyocl.cli._scripts.script import USAGE, Script, add_script_arguments
from pyocl.errors import InvalidValue


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "profile",
        help="time a script's kernels, transfers and builds",
        description="Run a Python script, and print a table of its kernels, transfers and builds.",
        usage=f"%(prog)s [--trace OUT.json] {USAGE}",
        epilog="The exit status is the script's own.",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "--trace",
        type=Path,
        metavar="OUT.json",
        help="also write a timeline for ui.perfetto.dev; under mpiexec, OUT.RANK.json",
    )
    add_script_arguments(parser)


def run(options: argparse.Namespace) -> int:
    trace = options.trace
    if trace and trace.suffix == ".py":
        raise InvalidValue(f"--trace needs a file's name before the script: --trace t.json {trace}")
    script, place = Script.of(options), launch()
    if trace:
        output.check_target("--trace", trace, [".json"], [Path(script.target)])
        trace = trace.absolute()  # the script may change the folder
        if place:
            trace = trace.with_suffix(f".{place.rank}{trace.suffix}")
    return _Run(script, trace, f"rank {place.rank}" if place else "").run()


class _Run:
    """A script under a profile."""

    def __init__(self, script: Script, trace: Path | None, rank: str) -> None:
        self._script, self._trace, self._rank = script, trace, rank
        self._process, self._stdout = os.getpid(), sys.stdout
        self._profile = Profile(show=False).__enter__()
        self._status = self._returned = exit_status.INTERRUPTED

    def run(self) -> int:
        earlier = set(threading.enumerate())
        atexit.register(self._correct_exit_status)  # runs after the script's own handlers
        RECORDER.times_new_queues = True
        self._status = self._returned = self._script.run()
        has_threads = any(not each.daemon for each in set(threading.enumerate()) - earlier)
        if has_threads and self._status != exit_status.INTERRUPTED:
            # Only Python's exit can wait for them: a join would hang on an executor's idle workers.
            atexit.register(self._finish)
        else:
            atexit.unregister(self._correct_exit_status)
            self._finish()
        return self._status

    def _correct_exit_status(self) -> None:
        if self._status != self._returned:
            for stream in (sys.stdout, sys.stderr):
                if stream and not stream.closed:
                    stream.flush()
            os._exit(self._status)

    def _finish(self) -> None:
        RECORDER.times_new_queues = False
        try:
            stop_profile(self._profile, is_hurried=bool(self._status))
        except KeyboardInterrupt:  # the script has ended, but a kernel has not
            self._status = exit_status.INTERRUPTED
        if os.getpid() != self._process:  # a child that the script forked
            return
        heading = [f"{self._rank}:"] * bool(self._rank)
        # One write, so that the tables of several ranks do not mix.
        text = "\n".join(["", *heading, str(self._profile), *self._write_trace(), ""])
        if self._stdout and not self._stdout.closed:
            encoding = self._stdout.encoding or "utf-8"
            self._stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))

    def _write_trace(self) -> list[str]:
        """Return the lines that tell of it."""
        if not self._trace:
            if any(word.partition("=")[0] == "--trace" for word in self._script.arguments):
                return ["No trace was written: --trace is the script's own unless it comes first."]
            return []
        title = f"{self._script.target} {self._rank}".strip()
        try:
            with output.replacing(self._trace) as file:
                file.write(trace_of(self._profile, title, self._process))
        except OSError as error:
            print(f"pyocl: error: no trace was written: {describe(error)}", file=sys.stderr)
            self._status = self._status or exit_status.BAD_INPUT
            return []
        return [f"The trace is in {self._trace}; open it at https://ui.perfetto.dev"]
