"""Finding OpenCL drivers at run time, and telling the native module how to call each."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from pyocl._core.base import FIND_DRIVERS, TEXT, WORDS, before_exit, fetch_list, releases, threads
from pyocl._core.devices import quirks
from pyocl._imports import load
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, Error

LOADER = {
    "win32": "OpenCL.dll",
    "darwin": "/System/Library/Frameworks/OpenCL.framework/OpenCL",
}.get(sys.platform, "libOpenCL.so.1")
# macOS's framework reads no .icd files. An environment and Homebrew keep theirs under these.
OTHER_PREFIXES = (sys.prefix, "/opt/homebrew", "/usr/local") if sys.platform == "darwin" else ()
NVIDIA_DRIVER = "libnvidia-opencl.so.1"
EMBEDDED_PACKAGE = "intel-opencl-rt"
EMBEDDED_DRIVERS = ("libintelocl.so", "intelocl64.dll")
OLDEST_VERSION = (1, 2)

_lock = threading.RLock()
_search: Search | None = None
_has_framework = False


class Unusable(Exception):
    """A driver cannot be used; the message says why."""


class Sort(str, Enum):
    LOADER = "system loader"
    LISTED = "driver list"
    ADDED = "PYOCL_DRIVERS entry"
    NVIDIA = "NVIDIA driver"
    EMBEDDED = "embedded CPU runtime"


class Place(NamedTuple):
    """Where a driver may be: a library, an ``.icd`` file that names one, or a package."""

    sort: Sort
    name: str

    def __str__(self) -> str:
        return f"{self.sort.value} {self.name}"

    def library(self) -> str:
        """The name or path to open."""
        if self.sort is Sort.LISTED:
            if library := Path(self.name).read_text(encoding="utf-8-sig").strip():
                return library
            raise Unusable("the file is empty")
        if self.sort is Sort.EMBEDDED:
            metadata = load("importlib.metadata")
            with contextlib.suppress(metadata.PackageNotFoundError):
                for file in metadata.files(self.name) or ():
                    if file.name in EMBEDDED_DRIVERS:
                        path = Path(os.path.realpath(file.locate()))
                        if path.suffix == ".dll":  # pip leaves this setting of cl.cfg empty
                            os.environ.setdefault("CL_CONFIG_TBB_DLL_PATH", str(path.parent))
                        return str(path)
            raise Unusable("not installed")
        return self.name


def driver_list() -> Path:
    """The folder of ``.icd`` files, or the one such file, that a loader reads."""
    return Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")


def is_system_only() -> bool:
    return os.environ.get("PYOCL_SYSTEM_ONLY", "") not in ("", "0")


def places() -> Iterator[Place]:
    """Every place where a driver may be, in the order of the search."""
    yield Place(Sort.LOADER, LOADER)
    listing = driver_list()
    files = [listing] if listing.suffix == ".icd" else sorted(listing.glob("*.icd"))
    if not os.environ.get("OCL_ICD_VENDORS"):
        for prefix in dict.fromkeys(OTHER_PREFIXES):
            files += sorted(Path(prefix, "etc/OpenCL/vendors").glob("*.icd"))
    for file in files:
        yield Place(Sort.LISTED, str(file))
    for path in filter(None, os.environ.get("PYOCL_DRIVERS", "").split(os.pathsep)):
        yield Place(Sort.ADDED, path)
    if not is_system_only():
        yield Place(Sort.NVIDIA, NVIDIA_DRIVER)
        yield Place(Sort.EMBEDDED, EMBEDDED_PACKAGE)


class Search:
    """One pass over some places. The ``.icd`` files count unless a loader has read them."""

    def __init__(self, places: Iterable[Place]) -> None:
        self.platforms: list[Any] = []
        self.admitted: set[int] = set()
        """The platforms that only PyOpenCL has loaded."""
        self.outcomes: dict[Place, int | str] = {}
        """How many platforms each place had, or why it could not be opened."""
        self.refused: list[str] = []
        """Why platforms that were found are left out."""
        self.report: list[tuple[str, str]] = []
        """Each place that was tried, and what was there."""
        has_loader = False
        for place in places:
            if not (has_loader and place.sort is Sort.LISTED):
                self._try(place)
            has_loader |= place.sort is Sort.LOADER and bool(self.platforms) and not _has_framework
        if not has_loader and all(place.sort is not Sort.LISTED for place in self.outcomes):
            self.report.insert(1, (str(Place(Sort.LISTED, str(driver_list()))), "no .icd files"))
        if is_system_only():
            self.report.append(("NVIDIA driver and embedded runtime", "off: PYOCL_SYSTEM_ONLY"))

    def _try(self, place: Place) -> None:
        open_ = self._open_loader if place.sort is Sort.LOADER else self._open_driver
        lib.pyocl_note_signals()
        try:
            self.outcomes[place] = open_(place.library())
            outcome = f"{self.outcomes[place]} platform(s)"
        except (OSError, ValueError, Unusable, Error) as error:
            outcome = self.outcomes[place] = str(error)
        finally:
            lib.pyocl_restore_signals()
        self.report.append((str(place), outcome))

    def _open_loader(self, name: str) -> int:
        loader = ctypes.CDLL(name)
        return self._add(_symbol(loader, "clGetPlatformIDs"), loader)

    def _open_driver(self, name: str) -> int:
        lookup = _symbol(ctypes.CDLL(name), "clGetExtensionFunctionAddress")
        if not lookup:
            raise Unusable("not an OpenCL driver")
        return self._add(ffi.cast("void *(*)(const char *)", lookup)(b"clIcdGetPlatformIDsKHR"))

    def _add(self, list_platforms: Any, loader: ctypes.CDLL | None = None) -> int:
        if not list_platforms:
            raise Unusable("not an OpenCL driver")
        try:
            lister = _named(list_platforms, "clGetPlatformIDs")
            found = fetch_list("cl_platform_id", lister)
        except Error as error:
            if error.code == lib.CL_PLATFORM_NOT_FOUND_KHR:
                return 0
            raise
        for platform in found:
            if platform not in self.platforms:
                try:
                    _route(platform, loader)
                    self.platforms.append(platform)
                except (Unusable, Error) as error:
                    self.refused.append(str(error))
                    self.report.append(("one of the platforms below", str(error)))
        return len(found)


def _symbol(library: ctypes.CDLL, name: str) -> Any:
    function = getattr(library, name, 0)
    return ffi.cast("void *", ctypes.cast(function, ctypes.c_void_p).value or 0)


def _named(address: Any, name: str) -> Callable[..., int]:
    """The function at ``address``, with the signature and the name of ``lib``'s ``name``."""
    typed = ffi.cast(ffi.typeof(getattr(lib, name)), address)

    def function(*arguments: Any) -> int:
        return int(typed(*arguments))

    function.__name__ = name
    return function


def parse_version(text: str) -> tuple[int, int]:
    """The numbers in a version string such as ``OpenCL 3.0 CUDA``."""
    found = re.search(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _route(platform: Any, loader: ctypes.CDLL | None) -> None:
    """Register what each OpenCL function means for this platform's objects."""
    global _has_framework
    get_info, has_table = lib.clGetPlatformInfo, True
    if loader:
        get_info = _named(_symbol(loader, "clGetPlatformInfo"), "clGetPlatformInfo")
        has_table = "cl_khr_icd" in WORDS.fetch(get_info, platform, lib.CL_PLATFORM_EXTENSIONS)
    elif _has_framework:  # which would get the call, as long as this platform has no route
        get_info = _named(ffi.cast("void ***", platform)[0][1], "clGetPlatformInfo")
    version_text = TEXT.fetch(get_info, platform, lib.CL_PLATFORM_VERSION)
    major, minor = parse_version(version_text)
    if (major, minor) < OLDEST_VERSION:
        raise Unusable(f"{version_text} is older than OpenCL 1.2")
    # Tables end with the platform's version and may have holes; a loader jumps into either.
    table = ffi.cast("void ***", platform)[0] if has_table else None
    trust_loader = table is None or table[0] == ffi.cast("void *", lib.CL_ICD2_TAG_KHR)
    functions = ffi.new("void *[]", lib.PYOCL_SLOTS)
    for slot, name in slot_names():
        if lib.pyocl_slot_version(slot) <= 10 * major + minor:
            own = ffi.NULL if table is None else table[slot]
            through_loader = _symbol(loader, name) if loader and (own or trust_loader) else None
            functions[slot] = through_loader or own
    platform_name = TEXT.fetch(get_info, platform, lib.CL_PLATFORM_NAME)
    if table is None:
        lib.pyocl_route_the_rest(functions)
        _has_framework = True
    elif not lib.pyocl_add_route(platform, functions, _traits(quirks.named(platform_name))):
        raise Unusable("too many platforms")


def _traits(known: quirks.Quirks) -> int:
    if known.waits_for_device or known.releases_wait:
        releases.expect_slow_releases()
    if known.hides_resets:  # now, because whoever only polls starts none
        threads.start_service("waits", lib.pyocl_run_waiter)
    return int(
        known.is_synchronous * lib.PYOCL_SERIAL
        | known.waits_for_device * (lib.PYOCL_SLOW_RELEASE | lib.PYOCL_ENQUEUE_LOCK)
        | known.overtakes_after_failure * lib.PYOCL_ENQUEUE_LOCK
        | known.releases_wait * lib.PYOCL_SLOW_RELEASE
        | known.hides_resets * lib.PYOCL_HIDES_RESETS
    )


def slot_names() -> Iterator[tuple[int, str]]:
    """Each OpenCL function's place in a dispatch table, and its name."""
    for slot in range(lib.PYOCL_SLOTS):
        if name := lib.pyocl_slot_name(slot):
            yield slot, ffi.string(name).decode()


def search(chosen: Iterable[Place] | None = None) -> Search:
    """Look for drivers, once per process: by default in all `places`."""
    global _search
    if _search is None:
        with _lock:
            if _search is None:
                _search = Search(places() if chosen is None else chosen)
                if _search.platforms:
                    _guard_process()
    return _search


def admit(platform: int) -> None:
    """Give a platform that only PyOpenCL has loaded the version checks and locks of pyocl's own."""
    pointer, known = ffi.cast("cl_platform_id", platform), search()
    with _lock:
        if pointer not in known.platforms and platform not in known.admitted:
            try:
                _route(pointer, None)
            except Unusable as error:
                raise ArgumentError(f"pyocl cannot use this platform: {error}") from None
            _guard_process()
            known.admitted.add(platform)


@functools.cache
def _guard_process() -> None:
    atexit.register(before_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lib.pyocl_freeze)


def pyocl_list_platforms(room: int, found: Any, count: Any) -> int:
    """What the raw ``clGetPlatformIDs`` does."""
    if (found and not room) or not (found or count):
        return int(lib.CL_INVALID_VALUE)
    platforms = search().platforms
    if found:
        found[0 : min(room, len(platforms))] = platforms[:room]
    if count:
        count[0] = len(platforms)
    return int(lib.CL_SUCCESS if platforms else lib.CL_PLATFORM_NOT_FOUND_KHR)


ffi.def_extern(error=lib.CL_OUT_OF_HOST_MEMORY)(pyocl_list_platforms)
FIND_DRIVERS.value = search
