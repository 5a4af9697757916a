"""The ``pyocl`` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from pyocl.cli import _solve
from pyocl.errors import Error

__all__ = ["main"]

_BAD_INPUT, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return the exit status."""
    from pyocl import __version__

    parser = argparse.ArgumentParser(prog="pyocl", description="OpenCL for numerical Python.")
    parser.add_argument("--version", action="version", version=f"pyocl {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _solve.add_to(commands)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (Error, OSError, MemoryError) as error:
        print(f"pyocl: error: {_describe(error)}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("pyocl: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return status


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"
