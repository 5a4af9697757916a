"""Living in one process with PyOpenCL, which brings an OpenCL loader of its own."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError

CONVERTER = "pyocl.interop.from_pyopencl"


def is_pyopencl(value: object) -> bool:
    return "pyopencl" in sys.modules and any(
        str(kind.__module__).partition(".")[0] == "pyopencl" for kind in type(value).__mro__
    )


def refuse_pyopencl(value: object, role: str) -> None:
    """Raise for one of PyOpenCL's objects, whose arrays NumPy would take apart."""
    if is_pyopencl(value):
        raise ArgumentError(
            f"{role} is a PyOpenCL {type(value).__name__}; convert it with {CONVERTER}, "
            "which copies nothing"
        )


def introduce(platform: int) -> None:
    """Before a context is made, let PyOpenCL's loader mark a platform whose objects need that.

    Under cl_khr_icd 2.0, a loader leaves its table with the platform and later objects inherit it.
    """
    if "pyopencl" in sys.modules and _lacks_loader_table(platform):
        _their_platforms()


def can_reach(platform: int, address: int) -> bool:
    """Whether PyOpenCL can call the driver of an object. Its loader would crash otherwise."""
    if not _lacks_loader_table(address):
        return True
    is_loaded = platform in _their_platforms()
    # A loader that has the platform and has left no table with it is too old to look for one.
    return not _lacks_loader_table(address) or (is_loaded and _lacks_loader_table(platform))


def _lacks_loader_table(address: int) -> bool:
    if sys.platform == "darwin":  # its objects have no tables
        return False
    head = ffi.cast("void ***", address)
    return bool(head[0][0] == ffi.cast("void *", lib.CL_ICD2_TAG_KHR) and not head[1])


def _their_platforms() -> list[int]:
    pyopencl: Any = sys.modules.get("pyopencl")
    # It raises if it has no platform, and may be in the middle of its import.
    with contextlib.suppress(Exception):
        return [platform.int_ptr for platform in pyopencl.get_platforms()]
    return []
