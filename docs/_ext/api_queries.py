"""The type and the C name of an `Info` property, read from its declaration."""

from __future__ import annotations

import ast
import inspect
import typing

from api_names import bindings, definitions
from api_signatures import annotation

from pyocl._core.base import info

# Decoders whose conversion is a lambda or `tuple`, and so does not tell its type.
_TYPES = {
    "BYTES": "bytes",
    "NAMED_VERSIONS": "tuple[tuple[str, Version], ...]",
    "NAMES": "tuple[str, ...]",
    "TEXT": "str",
    "WORDS": "frozenset[str]",
    "_NAME": "str",
    "_PCI_ADDRESS": "PCIAddress",
}
_FACTORIES = {
    "handle": "{}",
    "handles": "list[{}]",
    "open_member": "{} | int",
    "optional_handle": "{} | None",
}


def _declaration(cls: type, name: str) -> ast.Call:
    body = definitions(cls.__module__)[cls.__name__].body
    return dict(bindings(body))[name].value


def query_type(cls: type, name: str) -> str:
    query = vars(cls)[name]
    if declared := inspect.get_annotations(cls).get(name):
        return annotation(declared.removeprefix("Info[").removesuffix("]"), cls.__module__)
    if type(query) is not info.Info:
        return annotation(typing.get_args(query.__orig_bases__[0])[0], type(query).__module__)
    decoder, convert = _declaration(cls, name).args[1], query.decoder.convert
    if (known := ast.unparse(decoder)) in _TYPES:
        return annotation(_TYPES[known], cls.__module__ if known[0] == "_" else info.__name__)
    if isinstance(decoder, ast.Call) and (form := _FACTORIES.get(ast.unparse(decoder.func))):
        captured = inspect.getclosurevars(convert).nonlocals
        held = captured["cls"]() if "cls" in captured else ast.unparse(decoder.args[0])
        return form.format(annotation(held, cls.__module__))
    if convert is tuple:
        return "tuple[int, ...]"
    if inspect.isclass(convert):
        return annotation(convert, cls.__module__)
    if "return" not in convert.__annotations__:
        raise LookupError(f"the type of {cls.__name__}.{name} is unknown; add it to {__file__}")
    return annotation(convert.__annotations__["return"], convert.__module__)


def query_note(cls: type, name: str) -> str:
    """The query's name in the specification, and what a driver needs to answer it."""
    code = ast.unparse(_declaration(cls, name).args[0]).removeprefix("lib.")
    needs = vars(cls)[name].needs
    return f"``{code}``" + (f", needs {needs}" if needs else "")
