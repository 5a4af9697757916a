"""The private names in pickles of release 0.1.0, and the public names that they stand for.

Stored pickles must always open, so nothing ever leaves these tables.
"""

from __future__ import annotations

import inspect
import sys
from functools import partial, reduce
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pyocl._imports import load

_PACKAGES = {
    "pyocl._core": "pyocl",
    "pyocl._runtime": "pyocl",
    "pyocl.array": "pyocl.array",
    "pyocl.distributed": "pyocl.distributed",
    "pyocl.interop": "pyocl.interop",
    "pyocl.solvers": "pyocl.solvers",
    "pyocl.sparse": "pyocl.sparse",
}
"""Each old package, and the module that exports its names, unless `pyocl.types` does."""
_MODULES = {
    "pyocl._core": """buffer building context current device device_info device_queue event image
        image_format info kernel parameters pipe platform program queue recording region sampler
        signature sub_groups svm transfers user_event""",
    "pyocl._runtime": "pool profile profile_report stream",
    "pyocl.array": """_array _compaction _composite _conversion _coordinates _copying _creation
        _cumulative _data_types _diagonals _differences _distribution _fuse _inspection _joining
        _manipulation _methods _padding _pinned _products _ranges _reductions _sets _sorting
        _statistics _take _ufuncs _user_elementwise _user_reduction _user_scan""",
    "pyocl.distributed": "_assembly _devices _matrix _partition _root _vector",
    "pyocl.interop": "_from_pyopencl _scipy _to_pyopencl",
    "pyocl.solvers": """_bicgstab _block_jacobi _cg _chebyshev _gmres _jacobi _local _minres
        _operators _protocols _result _stationary""",
    "pyocl.sparse": "_convert _files _matrix",
}
_RENAMED = {
    "Alone": "_old_names._Unused",
    "Null": "NULL.__class__",
    "NumPyMethods": "Array",
    "Transfers": "Queue",
    "_CopyNeeded": "InvalidValue",
    "_named": "array.__getattribute__",
}
"""The names that are not public under the same spelling, as paths from `pyocl`."""


def _public(path: str) -> Any:
    return reduce(getattr, path.split("."), load("pyocl"))


def _find(package: str, name: str) -> Any:
    if name in ("_Function", "_FunctionWithDiagonal"):
        return _operator_class()
    if name in _RENAMED:
        return _public(_RENAMED[name])
    # The import system and `inspect` probe every module for private names.
    if not name.startswith("_") or name == "__array_namespace_info__":
        for module in map(load, (_PACKAGES[package], "pyocl.types")):
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"{package} has no public name {name!r}")


class Finder:
    """Makes an old module for pickle to import. It comes last, so a real one is found first."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if module in _MODULES.get(package, "").split():
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__.rpartition(".")[0])


def extend_real_modules(package: str) -> None:
    """Let those old modules of a package that still exist find the names that have left them."""
    for name in _MODULES.get(package, "").split():
        if module := sys.modules.get(f"{package}.{name}"):
            Finder().exec_module(module)
            # It may offer its neighbours a function that the public one only wraps.
            for key, public in vars(sys.modules[_PACKAGES[package]]).items():
                own: Any = vars(module).get(key)
                if inspect.isfunction(public) and inspect.unwrap(public) is inspect.unwrap(own):
                    setattr(module, key, public)


def load_array(*state: object) -> object:
    """Pickles know this as ``pyocl.array._load_pickle``."""
    array = object.__new__(_public("Array"))
    array.__setstate__(state)
    return array


def _operator_class() -> type:
    """One whose objects become what `pyocl.solvers.operator` returns, once pickle fills them in."""
    make = _public("solvers.operator")

    def set_state(self: object, state: dict[str, Any]) -> None:
        operator = make(*map(state.get, ("_function", "_size", "dtype", "_entries")))
        vars(self).update(vars(operator))
        object.__setattr__(self, "__class__", type(operator))

    return type("_Function", (type(make(print, 0, "float32")),), {"__setstate__": set_state})


class _Unused:
    """A part of an old object's state that nothing reads."""
