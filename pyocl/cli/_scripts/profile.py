"""``pyocl profile``: run a script, and show where the devices' time went."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from pyocl.cli._base import exit_status as _exit
from pyocl.cli._base import output as _output
from pyocl.cli._base.job import describe, launch
from pyocl.cli._scripts import script as _script
from pyocl.errors import InvalidValue


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "profile",
        help="time a script's kernels, transfers and builds",
        description="Run a Python script, and print a table of its kernels, transfers and builds.",
        usage=f"%(prog)s [--trace OUT.json] {_script.USAGE}",
        epilog="The exit status is the script's own.",
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "--trace",
        type=Path,
        metavar="OUT.json",
        help="also write a timeline for ui.perfetto.dev; under mpiexec, OUT.RANK.json",
    )
    _script.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from pyocl._core.queues.recorder import recorder
    from pyocl._runtime.profiler import Profile, stop_profile, trace_of

    trace = options.trace
    if trace and trace.suffix == ".py":
        raise InvalidValue(f"--trace needs a file's name before the script: --trace t.json {trace}")
    script, place = _script.Script.of(options), launch()
    if trace:
        _output.check_target("--trace", trace, [".json"], [Path(script.target)])
        trace = trace.absolute()  # the script may change the folder
        if place:
            trace = trace.with_suffix(f".{place.rank}{trace.suffix}")
    process, stdout = os.getpid(), sys.stdout
    profile = Profile(show=False).__enter__()
    recorder.times_new_queues = True
    status = _exit.INTERRUPTED
    try:
        status = script.run()
    finally:
        recorder.times_new_queues = False
        try:
            stop_profile(profile, is_hurried=bool(status))
        except KeyboardInterrupt:  # the script has ended, but a kernel has not
            status = _exit.INTERRUPTED
    if os.getpid() != process:  # a child that the script forked
        return status
    rank = f"rank {place.rank}" if place else ""
    notes = []
    if trace:
        try:
            with _output.replacing(trace) as file:
                file.write(trace_of(profile, f"{script.target} {rank}".strip(), process))
            notes.append(f"The trace is in {trace}; open it at https://ui.perfetto.dev")
        except OSError as error:
            print(f"pyocl: error: no trace was written: {describe(error)}", file=sys.stderr)
            status = status or _exit.BAD_INPUT
    elif any(word.partition("=")[0] == "--trace" for word in script.arguments):
        notes.append("No trace was written: --trace is the script's own unless it comes first.")
    if stdout and not stdout.closed:
        # One write, so that the tables of several ranks do not mix.
        text = "\n".join(["", *[f"{rank}:"] * bool(rank), str(profile), *notes, ""])
        encoding = stdout.encoding or "utf-8"
        stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    return status
