"""What is public in pyocl, and where each of those things is defined."""

from __future__ import annotations

import ast
import enum
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

import pyocl
from pyocl._public_names import DEFINED_IN


@cache
def public_modules() -> list[str]:
    """Every module with no underscore at the start of any part of its path."""

    def walk(package: Any) -> Iterator[str]:
        yield package.__name__
        for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
            if not found.name.startswith("_"):
                yield from walk(importlib.import_module(f"{package.__name__}.{found.name}"))

    return list(walk(pyocl))


@cache
def public_objects() -> dict[str, Any]:
    """Every public name by its full path, those of `pyocl` itself first."""
    objects = {}
    for path in public_modules():
        module = importlib.import_module(path)
        names = getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])
        objects.update({f"{path}.{name}": getattr(module, name) for name in names})
    # The source of a class is looked for in its `__module__`.
    for each, module in DEFINED_IN.items():
        each.__module__ = module
    return {path: each for path, each in objects.items() if type(each) is not ModuleType}


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "pyocl"


def home(thing: Any) -> str | None:
    """The path by which one of pyocl's own objects is known, if it is public."""
    paths = [path for path, each in public_objects().items() if each is thing]
    if not is_ours(thing):
        return None
    # A class belongs nearest to the top, and a function among its kin.
    if not inspect.isclass(thing):
        paths.reverse()
    own = [path for path in paths if path.endswith(f".{getattr(thing, '__name__', '')}")]
    return next(iter(own or paths), None)


def bindings(body: list[ast.stmt]) -> Iterator[tuple[str, Any]]:
    """Each name with the statement that binds it, also under ``if TYPE_CHECKING``."""
    for node in body:
        if isinstance(node, ast.If):
            yield from bindings(node.orelse + node.body)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, node) for alias in node.names)
        elif isinstance(node, ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield ast.unparse(target), node


@cache
def definitions(module: str) -> dict[str, Any]:
    return dict(bindings(ast.parse(inspect.getsource(importlib.import_module(module))).body))


def bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if is_ours(base)]


@cache
def _set_on_self(cls: type) -> list[str]:
    """The attributes that a class's methods assign to."""
    return [
        node.attr
        for node in ast.walk(definitions(cls.__module__)[cls.__name__])
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    ]


def _refuses(member: object) -> bool:
    """Whether a property is there only to say what to use instead."""
    getter = member.fget if isinstance(member, property) else None
    return getattr(getter, "__annotations__", {}).get("return") == "NoReturn"


def members(cls: type) -> dict[str, type]:
    """A class's public members, each with the class that defines it.

    Those of a public base class are left to that class.
    """
    found: dict[str, type] = {}
    inherited = {each for base in bases(cls)[1:] if home(base) for each in base.__mro__}
    for base in bases(cls):
        if base in inherited:
            continue
        names = [*inspect.get_annotations(base), *vars(base)]
        names += _set_on_self(base)
        for name in names:
            if name[0] != "_":
                found.setdefault(name, base)
    found = {name: base for name, base in found.items() if not _refuses(vars(base).get(name))}
    if issubclass(cls, Exception) and cls is not pyocl.Error:
        found.pop("code", None)
    return {} if issubclass(cls, enum.Enum) else found


def spelt_out(annotation: str, module: str) -> str:
    """An annotation of ``module``, with each of pyocl's aliases replaced by its definition."""

    def replace(word: re.Match[str]) -> str:
        found = definitions(module).get(word[0])
        if isinstance(found, ast.ImportFrom) and found.module.startswith("pyocl"):
            name = next(each.name for each in found.names if word[0] == (each.asname or each.name))
            return spelt_out(name, found.module)
        is_alias = isinstance(getattr(found, "value", None), ast.Subscript | ast.BinOp)
        return spelt_out(ast.unparse(found.value), module) if is_alias else word[0]

    return re.sub(r"""'[^']*'|"[^"]*"|\w+""", replace, annotation).replace('"', "'")
