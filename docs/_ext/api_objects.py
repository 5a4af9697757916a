"""Prepares pyocl's objects for autodoc, in the process that builds the manual."""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
import re
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import numpy.typing

import pyocl
from pyocl._public_names import DEFINED_IN

UFUNC_METHODS = ("accumulate", "outer", "reduce", "reduceat")
# The types of the decoders whose conversion does not tell, by a word in a query's declaration.
_QUERY_TYPES = {
    "BYTES": "bytes",
    "NAMED_VERSIONS": "tuple[tuple[str, Version], ...]",
    "NAMES": "tuple[str, ...]",
    "SIZES|THREE_SIZES|integers": "tuple[int, ...]",
    "TEXT|_NAME": "str",
    "WORDS": "frozenset[str]",
    "_PCI_ADDRESS": "PCIAddress",
    "handle_to": "{}",
    "handles_to": "list[{}]",
    "open_member": "{} | int",
    "optional_handle": "{} | None",
}


def public_modules(package: ModuleType = pyocl) -> Iterator[ModuleType]:
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if not found.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def exports(module: ModuleType) -> dict[str, Any]:
    names = getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])
    return {name: getattr(module, name) for name in names}


def prepare() -> None:
    # `pyocl.distributed` would otherwise need an MPI library, and start it.
    sys.modules["mpi4py"] = MagicMock()
    mpi = sys.modules["mpi4py.MPI"] = sys.modules["mpi4py"].MPI
    mpi.Intracomm = type("Intracomm", (), {"__module__": "MPI"})
    # Spelt out, each of these would fill a screen.
    for name in ("ArrayLike", "DTypeLike", "NDArray"):
        members = {"__module__": "numpy.typing", "__class_getitem__": lambda cls, _: cls}
        setattr(numpy.typing, name, type(name, (), members))
    objects = {module: exports(module) for module in public_modules()}
    # autodoc looks for the docstrings of attributes in the source of a class's `__module__`.
    for each, module in DEFINED_IN.items():
        each.__module__ = module
    for name, module in list(sys.modules.items()):
        if name.startswith("pyocl.") and getattr(module, "__file__", "").endswith(".py"):
            _prepare_module(module)
    functions: dict[object, Any] = {}
    for module in (pyocl.array, pyocl.array.special):
        for name, each in objects[module].items():
            if callable(each) and not inspect.isroutine(each) and not inspect.isclass(each):
                setattr(module, name, functions.setdefault(each, _as_function(each)))


def _prepare_module(module: ModuleType) -> None:
    for node in ast.parse(Path(module.__file__).read_bytes()).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            # With these names, autodoc can evaluate annotations, and so spell out private aliases.
            exec(ast.unparse(node.body), vars(module))
        elif isinstance(node, ast.ClassDef):
            cls = getattr(module, node.name)
            for number, line in enumerate(node.body):
                if isinstance(line, ast.Assign | ast.AnnAssign):
                    name = re.match(r"\w*", text := ast.unparse(line))[0]
                    if hasattr(query := vars(cls).get(name), "decoder"):
                        setattr(cls, name, Query(query, text, node.body[number + 1 :]))


class Query(property):
    """An `Info`, with its type, its name in the specification and what a driver needs for it."""

    def __init__(self, query: Any, declaration: str, after: list[ast.stmt]) -> None:
        def get(self: object) -> None: ...

        get.__annotations__ = {"return": _query_type(query, declaration)}
        super().__init__(get)
        self.__doc__ = ast.get_docstring(ast.Module(after, []))
        named = re.search(r"CL_\w+", declaration)
        code = named[0] if named else f"CL_DEVICE_{query.name.upper()}"
        self.note = f"``{code}``" + (f", needs {query.needs}" if query.needs else "")


def _query_type(query: Any, declaration: str) -> Any:
    if declared := re.match(r"\w+: Info\[(.*)\] =", declaration):
        return declared[1]
    if type(query).__name__ not in ("Info", "_Query"):
        (held,) = typing.get_args(query.__orig_bases__[0])
        return getattr(held, "__forward_arg__", held)
    convert = query.decoder.convert
    for words, form in _QUERY_TYPES.items():
        if found := re.search(
            rf"(?:, |_Query\()(?:{words})\b(?:\((?:lambda: )?(\w+))?", declaration
        ):
            getter = inspect.isfunction(convert) and inspect.getclosurevars(convert).nonlocals.get(
                "cls"
            )
            return form.format(getter().__name__ if getter else found[1])
    return convert if inspect.isclass(convert) else convert.__annotations__["return"]


def _as_function(ufunc: Any) -> Any:
    """autodoc would take a ufunc for data."""

    def function() -> None: ...

    call = ufunc.__call__
    function.__name__, function.__doc__ = ufunc.__name__, ufunc.__doc__
    function.__module__, function.__signature__ = call.__module__, inspect.signature(call)
    function.__wrapped__, function.__annotations__ = call, dict(call.__annotations__)
    vars(function).update(
        {name: getattr(ufunc, name) for name in UFUNC_METHODS if hasattr(ufunc, name)}
    )
    return function
