"""Files that a command writes: checked before the work, and replaced whole after it."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from pyocl.errors import InvalidValue


def check_target(
    option: str, path: Path, suffixes: Collection[str], inputs: Iterable[Path | None]
) -> None:
    """Refuse a file that could not be written, or must not be."""
    folder = path.resolve().parent
    if path.suffix.lower() not in suffixes:
        problem = f"must end in {'one of ' * (len(suffixes) > 1)}{', '.join(suffixes)}"
    elif not folder.is_dir():
        problem = f"is in {folder}, which is not a folder; create it first"
    elif path.exists() and not path.is_file():
        problem = "is not an ordinary file; choose another name"
    elif not all(os.access(each, os.W_OK) for each in (folder, path) if each.exists()):
        problem = "cannot be written for lack of permission; choose another"
    elif path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        problem = "is also an input, and would be lost; choose another name"
    else:
        return
    raise InvalidValue(f"{option} {path} {problem}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a stream whose contents take the place of ``path`` only if the block succeeds."""
    target = path.resolve()
    draft = target.with_name(f".pyocl-{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
