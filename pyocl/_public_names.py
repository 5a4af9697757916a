"""Gives classes and functions their public paths, which pickles and tracebacks then show."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from pyocl import _old_names

DEFINED_IN: dict[object, str] = {}
"""The module with each one's source, for the manual and the list of the public API."""


def set_module(public: str, *objects: Any) -> None:
    """Move those of ``objects`` that name a private module of pyocl to the module ``public``."""
    for each in objects:
        # A module's `__getattr__` may import others to explain what it lacks.
        module = "" if isinstance(each, ModuleType) else getattr(each, "__module__", "")
        if module.startswith("pyocl.") and "._" in module:
            DEFINED_IN[each], each.__module__ = module, public


def publish(package: str) -> None:
    """Do so for all that a package exports. Its ``__init__`` calls this last."""
    exports = vars(sys.modules[package])
    set_module(package, *(exports[name] for name in exports["__all__"]))
    _old_names.extend_real_modules(package)
