"""The compile cache, which keeps built programs from one process to the next.

``PYOCL_CACHE_DIR`` moves it. ``PYOCL_CACHE_SIZE`` bounds it in MiB, and 0 switches it off.
"""

from pathlib import Path

from pyocl._core.compiler import cache_folder

__all__ = ["clear", "location", "size"]


def location() -> Path:
    """The cache's folder, which need not exist yet."""
    return cache_folder.location()


def size() -> int:
    """The bytes that its entries take."""
    return sum(nbytes for _, nbytes, _ in cache_folder.files())


def clear() -> None:
    """Remove every entry, and no other file. Programs in use are unharmed."""
    cache_folder.shrink_to(0)


def __dir__() -> list[str]:
    return __all__
