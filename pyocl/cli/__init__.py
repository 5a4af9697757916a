"""The ``pyocl`` command."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
import time
import traceback
from collections.abc import Sequence
from functools import partial

from pyocl._extras import require
from pyocl._version import __version__
from pyocl.cli import _check
from pyocl.cli._base import BAD_INPUT, Job, Launch, describe, exit_status, launch
from pyocl.cli._scripts import debug, profile
from pyocl.cli._solve import command as solve
from pyocl.cli._system import cache, doctor, info

__all__ = ["main"]

# A launcher may kill all processes once one fails, so the others let the first have its say.
_GRACE_SECONDS = 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return the exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Only `solve` shares its work. Under a launcher, each process runs any other command alone.
    place, job = launch() if words[:1] == ["solve"] else None, Job()
    is_first = place is None or place.rank == 0
    try:
        if place is not None:
            job = _join(place)
        with contextlib.ExitStack() as stack:
            if not is_first:
                stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
                stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
            options = _parse(words, job)
            status: int = options.run(options)
            if sys.stdout and not sys.stdout.closed:
                sys.stdout.flush()
    except BrokenPipeError as error:
        job.end_others(error, lambda: None, exit_status.PIPE_CLOSED)
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_status.PIPE_CLOSED
    except BAD_INPUT as error:
        report = partial(print, f"pyocl: error: {describe(error)}", file=sys.stderr, flush=True)
        job.end_others(error, report, exit_status.BAD_INPUT)
        if is_first:
            report()
        elif job.size == 1:
            time.sleep(_GRACE_SECONDS)
        return exit_status.BAD_INPUT
    except KeyboardInterrupt:
        if is_first:
            print("pyocl: interrupted", file=sys.stderr)
        return exit_status.INTERRUPTED
    except Exception as error:
        job.end_others(error, traceback.print_exc, exit_status.FAILED)
        raise
    return status


def _parse(words: list[str], job: Job) -> argparse.Namespace:
    parser = _parser()
    options, rest = parser.parse_known_args(words, argparse.Namespace(job=job))
    if options.run is _check.run:
        _check.take_rest(options, rest)
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pyocl", description="OpenCL for numerical Python.")
    parser.add_argument("--version", action="version", version=f"pyocl {__version__}")
    commands = parser.add_subparsers(
        title="commands",
        metavar="COMMAND",
        required=True,
        parser_class=partial(argparse.ArgumentParser, allow_abbrev=False),  # type: ignore[call-overload]
    )
    for command in (info, doctor, _check, cache, debug, profile, solve):
        command.add_to(commands)
    return parser


def _join(place: Launch) -> Job:
    require("mpi4py", extra="mpi", feature="running under mpiexec")
    from pyocl.cli._solve.mpi_job import MpiJob

    return MpiJob(place)


def __dir__() -> list[str]:
    return __all__
