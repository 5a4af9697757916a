"""OpenCL for numerical Python: checked kernel calls, device arrays and sparse solvers.

Importing the package loads no driver. (For pytest, whose plugin it holds: PYTEST_DONT_REWRITE.)
"""

import sys as _sys
import typing as _typing

from pyocl import _imports, _old_names, _public_names, constants, errors, raw as raw
from pyocl._version import __version__ as __version__
from pyocl.constants import *  # noqa: F403
from pyocl.errors import *  # noqa: F403

_sys.meta_path.append(_old_names.Finder())


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext pyocl`` calls. It adds the cell magic ``%%cl_program``."""
    _load("_notebook").load(shell)


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext pyocl`` calls."""
    _load("_notebook").unload(shell)


def _load(module: str) -> _typing.Any:
    return _imports.load(f"pyocl.{module}")


# Loaded on first use, which keeps `import pyocl` quick.
if _typing.TYPE_CHECKING:
    from pyocl import (
        array as array,
        blas as blas,
        cache as cache,
        distributed as distributed,
        dtypes as dtypes,
        interop as interop,
        solvers as solvers,
        sparse as sparse,
        types as types,
    )
    from pyocl._exports import *  # noqa: F403
    from pyocl._runtime import (
        MemoryPool as MemoryPool,
        Profile as Profile,
        memory_pool as memory_pool,
    )
    from pyocl._runtime.profiler import profile as profile
    from pyocl.array import Array as Array, asarray as asarray
else:
    _MODULES = ("array", "blas", "cache", "dtypes", "interop", "solvers", "sparse", "types")
    # Left out of dir(), since whatever fetches every name there would start MPI or need pytest.
    _UNLISTED_MODULES = ("cli", "distributed", "testing")
    # Not in `_exports`, since a program that only launches kernels starts sooner without them.
    _ELSEWHERE = {
        "Array": "array",
        "asarray": "array",
        "MemoryPool": "_runtime.pool",
        "memory_pool": "_runtime.stream",
        "Profile": "_runtime.profiler",
        "profile": "_runtime.profiler",
    }

    def __getattr__(name: str) -> object:
        if name in _MODULES or name in _UNLISTED_MODULES:
            return _load(name)
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'pyocl' has no attribute {name!r}")
        exported = _load("_exports").__all__
        if name == "__all__":
            value = [*sorted([*exported, *_ELSEWHERE]), "raw", *constants.__all__, *errors.__all__]
        elif name in exported or name in _ELSEWHERE:
            value = getattr(_load(_ELSEWHERE.get(name, "_exports")), name)
            _public_names.set_module(__name__, value)
        else:
            hint = _load("_hints").hint(name)
            raise AttributeError(f"module 'pyocl' has no attribute {name!r}{hint}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals(), *_MODULES})
