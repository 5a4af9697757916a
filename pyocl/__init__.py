"""OpenCL for numerical Python: checked kernel calls, device arrays and sparse solvers.

Importing the package loads no driver. (For pytest, whose plugin it holds: PYTEST_DONT_REWRITE.)
"""

import importlib as _importlib
import typing as _typing

from pyocl import constants, errors, raw
from pyocl.constants import *  # noqa: F403
from pyocl.errors import *  # noqa: F403

__version__ = "0.1.0"

__all__ = [
    "NULL",
    "SVM",
    "Array",
    "Buffer",
    "Context",
    "Device",
    "DeviceQueue",
    "Event",
    "Image",
    "ImageFormat",
    "Kernel",
    "MemoryPool",
    "Pipe",
    "Platform",
    "Profile",
    "Program",
    "Queue",
    "Recording",
    "Region",
    "Sampler",
    "Struct",
    "UserEvent",
    "asarray",
    "current_queue",
    "devices",
    "local",
    "memory_pool",
    "platforms",
    "profile",
    "raw",
    "use",
    "wait_all",
]
__all__ += constants.__all__
__all__ += errors.__all__


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext pyocl`` calls. It adds the cell magic ``%%cl_program``."""
    _importlib.import_module("._notebook", __name__).load(shell)


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext pyocl`` calls."""
    _importlib.import_module("._notebook", __name__).unload(shell)


# Loaded on first use, which keeps `import pyocl` quick.
if _typing.TYPE_CHECKING:
    from pyocl import array as array
    from pyocl import blas as blas
    from pyocl import cache as cache
    from pyocl import distributed as distributed
    from pyocl import dtypes as dtypes
    from pyocl import interop as interop
    from pyocl import solvers as solvers
    from pyocl import sparse as sparse
    from pyocl import types as types
    from pyocl._objects import (
        NULL,
        SVM,
        Buffer,
        Context,
        Device,
        DeviceQueue,
        Event,
        Image,
        ImageFormat,
        Kernel,
        Pipe,
        Platform,
        Program,
        Queue,
        Recording,
        Region,
        Sampler,
        Struct,
        UserEvent,
        current_queue,
        devices,
        local,
        platforms,
        use,
        wait_all,
    )
    from pyocl._runtime.pool import MemoryPool
    from pyocl._runtime.profiler import Profile, profile
    from pyocl._runtime.stream import memory_pool
    from pyocl.array import Array, asarray
else:
    _MODULES = ("array", "blas", "cache", "dtypes", "interop", "solvers", "sparse", "types")
    # Left out of dir(), since whatever fetches every name there would start MPI or need pytest.
    _UNLISTED_MODULES = ("cli", "distributed", "testing")

    def __getattr__(name: str) -> object:
        if name in ("Array", "asarray"):
            value = globals()[name] = getattr(_importlib.import_module(".array", __name__), name)
            return value
        if name in ("Profile", "profile"):
            return getattr(_importlib.import_module("._runtime.profiler", __name__), name)
        if name in ("MemoryPool", "memory_pool"):
            return getattr(_importlib.import_module("._runtime.stream", __name__), name)
        if name in _MODULES or name in _UNLISTED_MODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name in __all__:
            value = globals()[name] = getattr(_importlib.import_module("._objects", __name__), name)
            return value
        hint = "" if name[:1] == "_" else _importlib.import_module("._hints", __name__).hint(name)
        raise AttributeError(f"module 'pyocl' has no attribute {name!r}{hint}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, *_MODULES})
