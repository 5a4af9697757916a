"""``pyocl cache``: show or clear the compile cache."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from typing import Any

from pyocl._core.compiler import cache_folder
from pyocl._tables import Table, byte_size, one_line

FIX = "Set PYOCL_CACHE_DIR to a folder of your own, or PYOCL_CACHE_SIZE=0 to switch the cache off."


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "cache",
        help="show or clear the compile cache",
        description="Show the compile cache's folder, entries, size and limit. PYOCL_CACHE_DIR "
        "moves it. PYOCL_CACHE_SIZE bounds it in MiB, and 0 switches it off.",
        epilog="The exit status is 0, or 1 if the folder is not usable, or 2 for bad input.",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "action", nargs="?", choices=["clear"], help="remove every entry, and no other file"
    )


def run(options: argparse.Namespace) -> int:
    if options.action:
        return _clear()
    folder, limit = cache_folder.location(), cache_folder.limit()
    problem = trouble() if limit else None
    entries, size = _contents() if os.access(folder, os.R_OK | os.X_OK) else (0, 0)
    rows = [
        ["folder", str(folder)],
        ["entries", f"{entries:,}"],
        ["size", byte_size(size)],
        ["limit", byte_size(limit) if limit else "0, so the cache is off (PYOCL_CACHE_SIZE)"],
    ]
    print(Table(rows), flush=True)
    if problem:
        print(f"pyocl: the folder is not usable: {problem}. {FIX}", file=sys.stderr)
    return 1 if problem else 0


def _clear() -> int:
    folder = cache_folder.location()
    if os.path.lexists(folder) and not folder.is_dir():
        print(f"pyocl: {one_line(folder)} is not a folder. {FIX}", file=sys.stderr)
        return 1
    entries, size = _contents()
    cache_folder.shrink_to(0)
    counted = "1 entry" if entries == 1 else f"{entries:,} entries"
    print(f"removed {counted}, {byte_size(size)}, from {one_line(folder)}")
    return 0


def _contents() -> tuple[int, int]:
    files = cache_folder.files()
    return sum(path.endswith(".entry") for _, _, path in files), sum(size for _, size, _ in files)


def trouble() -> str | None:
    """Why programs cannot be cached in the folder. Unlike a build, this does not create it."""
    folder = cache_folder.location().absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        if not nearest.is_dir():
            return f"{one_line(nearest)} is not a folder"
        if nearest == folder and (why := cache_folder.why_unsafe(folder.stat())):
            return why[0].lower() + why[1:]
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as stream:
            stream.write(b"pyocl")
    except OSError as error:
        return f"{one_line(nearest)} cannot be written ({error.strerror})"
    return None
