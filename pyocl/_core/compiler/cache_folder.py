"""The compile cache's files: private, checksummed, replaced whole and bounded in size.

There are no locks. A reader sees a whole entry or none, and writers of one key write the same.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import stat
from pathlib import Path

from pyocl._core.compiler.diagnostics import warn
from pyocl._imports import load
from pyocl.errors import CacheWarning, InvalidValue

DEFAULT_MEBIBYTES = 512
# Measuring a full folder takes longer than a small build, so it is done only about this often while
# the limit's bytes are written. A share is left free for what comes between two of those times.
_MEASUREMENTS, _FREE_SHARE = 256, 16
_MAGIC = b"pyocl cache 1\n"
_FILE_NAME = r"[0-9a-f]{64}\.(?:entry|[0-9a-f]{16}\.part)"
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_warned_about: dict[Path, object] = {}
_path = functools.lru_cache(Path)


def location() -> Path:
    chosen = os.environ.get("PYOCL_CACHE_DIR")
    return _path(os.path.expanduser(chosen)) if chosen else _default_location()  # noqa: PTH111


@functools.cache
def _default_location() -> Path:
    return Path(load("platformdirs").user_cache_dir("pyocl", appauthor=False))


def limit() -> int:
    """The most bytes that the entries may take; 0 if the cache is switched off."""
    setting = os.environ.get("PYOCL_CACHE_SIZE")
    if not setting:
        return DEFAULT_MEBIBYTES << 20
    if not re.fullmatch(r"\s*\d{1,12}(\.\d*)?\s*", setting):
        raise InvalidValue(
            f"PYOCL_CACHE_SIZE is {setting!r}; give a number of MiB, such as "
            f"{DEFAULT_MEBIBYTES}, or 0 to switch the cache off"
        )
    return int(float(setting) * (1 << 20))


def is_usable() -> bool:
    """Whether the cache is on and its folder can be trusted. This creates the folder."""
    if not limit():
        return False
    folder = location()
    try:
        if not folder.is_dir():
            folder.mkdir(0o700, parents=True, exist_ok=True)
        problem = why_unsafe(folder.stat())
    except OSError as error:
        problem = error.strerror
    if problem:
        _warn_once(folder, problem)
    return not problem


def read(key: str) -> bytes | None:
    """What was written under ``key``, or None if that is missing or not as it was written."""
    path = f"{location()}{os.sep}{key}.entry"
    try:
        with open(
            path, "rb", buffering=0, opener=lambda name, _: os.open(name, _READING)
        ) as stream:
            status = os.fstat(stream.fileno())
            if why_unsafe(status) or not stat.S_ISREG(status.st_mode) or status.st_size > limit():
                return None
            data = stream.read()
    except OSError:
        return None
    payload = data[len(_MAGIC) + hashlib.sha256().digest_size :]
    with contextlib.suppress(OSError):
        os.utime(path)  # the entries that were used longest ago go first
    return payload if data == with_checksum(key, payload) else None


def write(key: str, payload: bytes) -> None:
    folder, data = location(), with_checksum(key, payload)
    if len(data) > limit():
        return
    part = folder / f"{key}.{os.urandom(8).hex()}.part"
    try:
        with open(part, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(data)
        part.replace(folder / f"{key}.entry")
        _keep_within_limit(folder, key, len(data))
    except FileNotFoundError:  # another process cleared the cache meanwhile
        pass
    except OSError as error:
        _warn_once(folder, error.strerror)
    finally:
        with contextlib.suppress(OSError):
            part.unlink()


def _keep_within_limit(folder: Path, key: str, written: int) -> None:
    most = limit()
    # A key is as good as a random number, so processes need not share a count.
    if int(key[:8], 16) / 2**32 < _MEASUREMENTS * written / most:
        shrink_to(most - most // _FREE_SHARE, folder)


def with_checksum(key: str, payload: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(key.encode() + payload).digest() + payload


def files(folder: Path | None = None) -> list[tuple[float, int, str]]:
    """The time of last use, the size and the path of each file of ours."""
    found, folder = [], folder or location()
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as all_:
        for item in all_:
            if re.fullmatch(_FILE_NAME, item.name):
                with contextlib.suppress(FileNotFoundError):
                    status = item.stat(follow_symlinks=False)
                    found.append((status.st_mtime, status.st_size, item.path))
    return found


def shrink_to(nbytes: int, folder: Path | None = None) -> None:
    total = 0
    for _, size, path in sorted(files(folder), reverse=True):
        total += size
        if total > nbytes or not size:
            Path(path).unlink(missing_ok=True)


def why_unsafe(status: os.stat_result) -> str | None:
    """Whoever can write an entry can run code in this process."""
    if not hasattr(os, "geteuid"):
        return None
    if status.st_uid != os.geteuid():
        return "It belongs to another user"
    return "Others can write to it, which chmod 700 ends" if status.st_mode & 0o022 else None


def _warn_once(folder: Path, problem: str | None) -> None:
    token = object()
    if _warned_about.setdefault(folder, token) is token:
        warn(
            CacheWarning(
                f"programs are not cached in {folder}: {problem}. Set PYOCL_CACHE_DIR to a folder "
                "of your own, or PYOCL_CACHE_SIZE=0 to switch the cache off"
            )
        )
